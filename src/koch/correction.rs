//! Equations as an extra source on temperature, in the solver's units (the paper's appendix G.3).
//!
//! A run tracks what each equation has added so far: `du` from a direct or LF equation, and `hf`
//! from an HF one. `u` is the temperature in the equation's units, and `lf` is `u` − `hf`.

use super::{Case, Params, Precision, Quantity, Solver};
use crate::equation::{Anchors, Equation, Problem, Term, Variable};
use crate::error::{Result, ensure, invalid};
use crate::number::{bounds, figure};
use crate::ring::Regime;

/// The most terms in all of a correction's equations.
pub(super) const MAX_TERMS: usize = 24;
/// The stencil reaches two cells either way.
const MAX_ORDER: usize = 4;
/// Temperatures over which an equation in the solver's own units must not be anti-diffusive.
const USUAL_TEMPERATURES: [f64; 2] = [0.5, 10.0];
/// A given start is followed for this long to measure its waves.
const MEASURING_TIME: f64 = 30.0;

/// One or two equations, ready for the solver. [`Case::corrected`] makes it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Correction {
    /// With the solver's x and t.
    equations: Vec<Equation>,
    /// T = offset + span · u.
    pub(super) offset: f64,
    pub(super) span: f64,
    /// The speed of the equations' frame, with which the tracked fields move.
    pub(super) frame_speed: f64,
    /// Of u.
    range: [f64; 2],
}

/// A term as a kernel sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct KernelTerm {
    /// Of u, du, lf and hf.
    pub powers: [usize; 4],
    pub coefficient: f64,
    /// Its one differentiated factor, if `order` is not 0.
    pub variable: usize,
    pub order: usize,
    /// The tracked field that it feeds: 0 for du, and 1 for hf.
    pub channel: usize,
}

/// What the plain model does, for an equation's anchors to be tied to.
struct Reference {
    speed: f64,
    temperatures: [f64; 2],
}

impl Case {
    /// This case with a source on temperature: one equation, or an LF and an HF one.
    ///
    /// An equation with [`Anchors`] is converted by a run of the plain model: the ring to the ring, a
    /// revolution to a revolution, its range to the temperature's, and its waves' direction to the
    /// run's. A case with no start then starts where that run ended, so that the direction holds.
    pub fn corrected(mut self, equations: &[Equation]) -> Result<Self> {
        let mut equations = equations.to_vec();
        equations.sort_by_key(|equation| equation.problem == Problem::Hf);
        let problems: Vec<_> = equations.iter().map(|equation| equation.problem).collect();
        ensure!(
            matches!(problems[..], [_] | [Problem::Lf, Problem::Hf]),
            "a correction is one equation, or an LF and an HF one"
        );
        ensure!(
            equations
                .iter()
                .all(|equation| equation.anchors.is_some() == equations[0].anchors.is_some()),
            "one equation is in the solver's units, and the other is not"
        );
        let mut correction = Correction {
            equations,
            offset: 0.0,
            span: 1.0,
            frame_speed: 0.0,
            range: USUAL_TEMPERATURES,
        };
        if let Some(anchors) = correction.equations[0].anchors {
            let reference = self.measure_plain()?;
            correction.convert(anchors, &reference, self.params.length)?;
        }
        self.correction = Some(correction);
        Ok(self)
    }

    fn measure_plain(&mut self) -> Result<Reference> {
        let t_end = if self.start.is_some() { MEASURING_TIME } else { Params::default().end() };
        let params = Params {
            cells: self.cells(),
            t_end,
            save_from: t_end * 5.0 / 6.0,
            save_until: None,
            frames: 100,
            ..self.params.without_factors()
        };
        let plain = Self { start: self.start.clone(), keep_state: true, ..params.into() };
        let run = Solver::cpu(Precision::F32)
            .solve(&[plain], &[Quantity::Temperature])?
            .remove(0)
            .finished()?;
        let waves = run.summary.filter(|summary| summary.regime == Regime::CoRotating);
        let waves = waves.ok_or_else(|| {
            invalid!("the plain model has no co-rotating waves at these parameters, and an equation's time is converted by their revolution")
        })?;
        if self.start.is_none() {
            (self.start, self.params) = (run.state, self.params.running());
        }
        Ok(Reference {
            speed: waves.wave_speed,
            temperatures: bounds(run.fields[0].1.values.iter().copied()),
        })
    }
}

impl Correction {
    /// `shared` gives the range and the frame of both equations.
    fn convert(&mut self, shared: Anchors, plain: &Reference, length: f64) -> Result<()> {
        let ([low, high], [cold, hot]) = (shared.range, plain.temperatures);
        ensure!(
            low < high && shared.length > 0.0,
            "the equation's anchors need a positive length and a rising range"
        );
        // Kelvins cubed would strain an f32, so u is measured in its own largest size.
        let size = low.abs().max(high.abs());
        self.range = [low / size, high / size];
        self.span = (hot - cold) / (self.range[1] - self.range[0]);
        self.offset = cold - self.span * self.range[0];
        self.frame_speed = if shared.is_co_rotating { plain.speed } else { 0.0 };
        for equation in &mut self.equations {
            let own = equation.anchors.take().unwrap_or(shared);
            let revolution = own.revolution.or(shared.revolution).filter(|time| *time != 0.0).ok_or_else(|| {
                invalid!("the equation does not say how long a revolution takes, so its time cannot be converted; discover it again with `revolution` for a field in the waves' frame, or with `wall_frame`")
            })?;
            let stretch = (length / own.length).copysign(plain.speed * revolution);
            let pace = (revolution * plain.speed / length).abs();
            for (term, coefficient) in &mut equation.terms.0 {
                *coefficient *=
                    pace * stretch.powi(term.order() as i32) * size.powi(term.degree() as i32 - 1);
            }
        }
        Ok(())
    }

    /// Its equations with the solver's x and t, for u = (T − offset) / span, and that offset and span.
    pub fn converted(&self) -> (&[Equation], [f64; 2]) {
        (&self.equations, [self.offset, self.span])
    }

    fn has(&self, problem: Problem) -> bool {
        self.equations.iter().any(|equation| equation.problem == problem)
    }

    /// What multiplies each channel.
    pub(super) fn factors(&self, params: &Params) -> [f64; 2] {
        [
            if self.has(Problem::Lf) { params.lf_factor } else { params.direct_factor },
            params.hf_factor,
        ]
    }

    pub(super) fn terms(&self) -> impl Iterator<Item = KernelTerm> {
        self.equations.iter().flat_map(|equation| {
            let channel = usize::from(equation.problem == Problem::Hf);
            equation.terms.0.iter().map(move |&(term, coefficient)| {
                let (variable, order) = term.derivatives().pop().unwrap_or((Variable::U, 0));
                KernelTerm {
                    powers: term.plain_powers(),
                    coefficient,
                    variable: variable as usize,
                    order,
                    channel,
                }
            })
        })
    }

    /// Fails if a factor is set that has no equation to act on, or the solver cannot take the terms.
    pub(super) fn validate(correction: Option<&Self>, params: &Params) -> Result<()> {
        let has = |problem| correction.is_some_and(|correction| correction.has(problem));
        let has_direct = correction.is_some() && !has(Problem::Lf) && !has(Problem::Hf);
        for (name, factor, is_used) in [
            ("direct", params.direct_factor, has_direct),
            ("lf", params.lf_factor, has(Problem::Lf)),
            ("hf", params.hf_factor, has(Problem::Hf)),
        ] {
            ensure!(
                is_used || factor == 1.0,
                "{name}_factor is set, but there is no {name} equation; give one with `equation`"
            );
        }
        let Some(correction) = correction else { return Ok(()) };
        let terms = || correction.equations.iter().flat_map(|equation| &equation.terms.0);
        ensure!(
            terms().count() <= MAX_TERMS,
            "a correction has at most {MAX_TERMS} terms, not {}",
            terms().count()
        );
        for (term, coefficient) in terms() {
            ensure!(
                term.derivatives().len() <= 1 && term.order() <= MAX_ORDER,
                "the solver cannot take the term {term}: a term may have one derivative, up to the fourth"
            );
            ensure!(
                coefficient.abs() < 1e30,
                "the coefficient of {term} is too large for the solver"
            );
        }
        correction.check_diffusive(params)
    }

    /// A second derivative must never have a negative weight, nor a fourth a positive one.
    fn check_diffusive(&self, params: &Params) -> Result<()> {
        const STEPS: usize = 16;
        let [low, high] = self.range;
        let active = || self.terms().filter(|term| self.factors(params)[term.channel] > 0.0);
        for term in active().filter(|term| matches!(term.order, 2 | 4)) {
            let kind = |term: &KernelTerm| (term.channel, term.variable, term.order);
            let alike: Vec<_> = active().filter(|other| kind(other) == kind(&term)).collect();
            let levels = (0..=STEPS).map(|step| low + (high - low) * step as f64 / STEPS as f64);
            let swings = [-0.5, 0.0, 0.5].map(|share| share * (high - low));
            let states = levels.flat_map(|u| {
                swings.into_iter().flat_map(move |du| swings.map(|hf| [u, du, u, hf]))
            });
            for state in states {
                let value = |term: &KernelTerm| {
                    let powers = state
                        .iter()
                        .zip(term.powers)
                        .map(|(value, power)| value.powi(power as i32));
                    term.coefficient * powers.product::<f64>()
                };
                ensure!(
                    alike.iter().map(value).sum::<f64>() * if term.order == 2 { 1.0 } else { -1.0 }
                        >= 0.0,
                    "the correction is anti-diffusive: at a temperature of {}, its terms in {} sharpen the shortest waves without bound; discover it again without them",
                    figure(self.offset + self.span * state[0]),
                    Term::ONE.times(Variable::ALL[term.variable], term.order, 1)
                );
            }
        }
        Ok(())
    }
}
