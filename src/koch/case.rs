//! One run as a kernel sees it: derived constants, what each cell is fed, and the first state.

use std::borrow::Cow;
use std::f64::consts::{LN_2, TAU};

use rand::prelude::*;
use rand_distr::StandardNormal;

use super::params::MIN_CELLS;
use super::{Correction, MAX_CELLS, Params, State};
use crate::error::{Result, ensure};
use crate::ring::taps;
use crate::simd::{Lanes, Real};

/// The wavenumbers in a seeded perturbation.
const PERTURBED_MODES: usize = 12;

/// A run to make.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The model, the grid and the clock.
    pub params: Params,
    /// Conserved (ρ, ρu, E, ρz) for each cell at t = 0, in place of the standard start.
    /// It is interpolated if it has another number of cells.
    pub start: Option<Vec<[f64; 4]>>,
    /// With `false`, injection, exhaust, mixing and reaction are off: plain Euler equations.
    pub sources: bool,
    /// An extra source on temperature, which acts from `on_time`.
    pub correction: Option<Correction>,
    /// Its tracked (du, hf) for each cell at t = 0, in place of zeros.
    pub tracked: Option<Vec<[f64; 2]>>,
    /// Whether the run returns its last state, to be continued from.
    pub keep_state: bool,
}

impl From<Params> for Case {
    fn from(params: Params) -> Self {
        Self {
            params,
            start: None,
            sources: true,
            correction: None,
            tracked: None,
            keep_state: false,
        }
    }
}

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// The parameters in the form that the scheme uses. Matches the WGSL struct.
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub(super) struct Constants<T> {
            $($(#[$doc])* pub $name: T,)+
        }

        impl Constants<f64> {
            #[cfg(test)]
            pub(super) const NAMES: &[&str] = &[$(stringify!($name),)+];

            pub(super) fn to_words(self) -> impl Iterator<Item = f32> {
                [$(self.$name as f32,)+].into_iter()
            }

            pub(super) fn narrow<T: Real>(&self) -> Constants<T> {
                Constants { $($name: T::of(self.$name),)+ }
            }
        }

        impl<T: Real> Constants<T> {
            #[inline(always)]
            pub(super) fn splat<V: Lanes<Scalar = T>>(&self, lanes: V) -> Constants<V> {
                Constants { $($name: lanes.splat(self.$name),)+ }
            }
        }
    };
}

constants! {
    gamma,
    gamma_less_one,
    /// α, the choked mass flux.
    outflow,
    /// α / (γ − 1).
    outflow_heat,
    /// 1 / (1 − r), where r is the pressure below which the injector chokes.
    blocking,
    da,
    /// Ea / ln 2, for powers of two.
    activation,
    /// Ea / (T_ign ln 2).
    ignition,
    hv,
    s,
    /// hv (γ − 1) Ea: how strongly burning speeds itself up.
    runaway,
    cells_per_length,
    /// 1 / (CFL · Δx).
    courant_rate,
    /// 1 / θ.
    stiffness_rate,
    limiter,
    feed_frequency,
    feed_phase,
    /// Multiply the correction's two channels.
    du_factor,
    hf_factor,
}

impl Case {
    /// This case from a given state, in place of the standard start. For an engine that is already
    /// running, use [`Params::running`] too.
    pub fn starting_from(self, state: &State) -> Result<Self> {
        let start = Some(state.conserved(self.params.gamma)?);
        let case = Self { start, tracked: state.tracked.clone(), ..self };
        case.validate().map(|()| case)
    }

    /// Checks the parameters, the start and the correction.
    pub fn validate(&self) -> Result<()> {
        let (periods, cells) = (self.params.start_periods, self.cells());
        let given = if self.start.is_some() { cells } else { self.params.cells };
        Params { cells: given, ..self.params.clone() }.validate()?;
        ensure!(
            self.start.is_some() || 2 * periods < cells,
            "{periods} start_periods need at least {} cells, not {cells}",
            2 * periods + 1
        );
        ensure!(
            self.start.as_ref().is_none_or(|start| !start.is_empty())
                && self.tracked.as_ref().is_none_or(|tracked| !tracked.is_empty()),
            "the starting state has no cells"
        );
        Correction::validate(self.correction.as_ref(), &self.params)
    }

    /// Automatic cells are those of a given start.
    pub(super) fn cells(&self) -> usize {
        let own = self
            .start
            .as_ref()
            .map(Vec::len)
            .filter(|count| self.params.cells == 0 && (MIN_CELLS..=MAX_CELLS).contains(count));
        own.unwrap_or_else(|| self.params.cell_count())
    }

    /// The checked case, with its cells settled.
    pub(super) fn resolved(&self) -> Result<Cow<'_, Self>> {
        self.validate()?;
        Ok(match self.params.cells {
            0 => Cow::Owned(Self {
                params: Params { cells: self.cells(), ..self.params.clone() },
                ..self.clone()
            }),
            _ => Cow::Borrowed(self),
        })
    }

    pub(super) fn constants(&self) -> Constants<f64> {
        let p = &self.params;
        let on = f64::from(u8::from(self.sources));
        let choked = 2.0 / (p.gamma + 1.0);
        let outflow = on * p.gamma.sqrt() * choked.powf((p.gamma + 1.0) / (2.0 * (p.gamma - 1.0)));
        let [du_factor, hf_factor] =
            self.correction.as_ref().map_or([0.0; 2], |correction| correction.factors(p));
        Constants {
            du_factor,
            hf_factor,
            gamma: p.gamma,
            gamma_less_one: p.gamma - 1.0,
            outflow,
            outflow_heat: outflow / (p.gamma - 1.0),
            blocking: 1.0 / (1.0 - choked.powf(p.gamma / (p.gamma - 1.0))),
            da: on * p.da,
            activation: p.ea / LN_2,
            ignition: p.ea / (p.t_ign * LN_2),
            hv: p.hv,
            s: on * p.s,
            runaway: p.hv * (p.gamma - 1.0) * p.ea,
            cells_per_length: 1.0 / p.dx(),
            courant_rate: 1.0 / (p.cfl * p.dx()),
            stiffness_rate: 1.0 / p.theta,
            limiter: p.limiter,
            feed_frequency: if p.feed_depth > 0.0 { 1.0 / p.feed_period } else { 0.0 },
            feed_phase: p.feed_phase,
        }
    }

    /// Per cell: the spark's rate, then the injector area's mean, cosine and sine parts.
    pub(super) fn sites(&self) -> impl Iterator<Item = [f64; 4]> {
        // Stepping the feed's phase by the golden angle keeps it from forming a travelling pattern
        // that fits the ring.
        const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;
        let p = &self.params;
        let depth = if p.injectors > 0 { p.injector_depth } else { 0.0 };
        self.centres().map(move |turn| {
            let spark = if turn * p.length < p.spark_width { p.spark_rate } else { 0.0 };
            let injector = turn * p.injectors as f64;
            let area = p.area_ratio * (1.0 - depth * (TAU * injector).cos());
            let (sin, cos) = (GOLDEN_ANGLE * injector.floor()).sin_cos();
            [spark, area, area * p.feed_depth * cos, area * p.feed_depth * sin]
        })
    }

    pub(super) fn first_state(&self) -> Vec<[f64; 4]> {
        let p = &self.params;
        let at_rest = |turn: f64| {
            let progress = 0.5 + 0.5 * (TAU * p.start_periods as f64 * turn).sin();
            [1.0, 0.0, 1.0 / (p.gamma - 1.0), progress]
        };
        let mut state: Vec<_> = self
            .centres()
            .map(|turn| {
                self.start.as_ref().map_or_else(|| at_rest(turn), |start| resampled(start, turn))
            })
            .collect();
        if let Some(seed) = p.seed {
            // Smooth, so that a finer grid gets the same perturbation.
            let mut rng = StdRng::seed_from_u64(seed as u64);
            let size = p.perturbation / (PERTURBED_MODES as f64).sqrt();
            let modes = [(); PERTURBED_MODES]
                .map(|()| [(); 2].map(|()| size * rng.sample::<f64, _>(StandardNormal)));
            for ([density, _, _, burnt], turn) in state.iter_mut().zip(self.centres()) {
                let waves = (1..).zip(modes).map(|(k, [a, b])| {
                    a * (TAU * f64::from(k) * turn).cos() + b * (TAU * f64::from(k) * turn).sin()
                });
                *burnt = *density * (*burnt / *density + waves.sum::<f64>()).clamp(0.0, 1.0);
            }
        }
        state
    }

    pub(super) fn first_tracked(&self) -> Vec<[f64; 2]> {
        let at = |turn| self.tracked.as_ref().map_or([0.0; 2], |tracked| resampled(tracked, turn));
        self.centres().map(at).collect()
    }

    /// The cells' centres, as fractions of the ring.
    fn centres(&self) -> impl Iterator<Item = f64> + use<> {
        let cells = self.params.cells;
        (0..cells).map(move |cell| (cell as f64 + 0.5) / cells as f64)
    }
}

/// Values at cells' centres, interpolated to a fraction of the ring.
fn resampled<const N: usize>(cells: &[[f64; N]], turn: f64) -> [f64; N] {
    let [(left, near), (right, far)] = taps(360.0 * turn - 180.0 / cells.len() as f64, cells.len());
    std::array::from_fn(|part| near * cells[left][part] + far * cells[right][part])
}
