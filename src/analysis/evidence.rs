//! What one periodic component says for each way of explaining it.

use std::f64::consts::TAU;

use rayon::prelude::*;
use rustfft::num_complex::Complex;

use super::aliases::{SAME, likeness};
use super::component::Component;
use super::passages::{Correlations, Fronts, Passages};
use super::shape::{ShapeFit, Shapes, skewness};
use super::signal::Signal;
use super::timing::{MEASURED_STAND, Timing, Tolerance, UNKNOWN_STAND};
use super::track::{Track, live};
use super::waveform::{Harmonics, advanced};
use crate::number::{evenly, mean};

/// The most gauges whose fronts' strengths are compared.
const COMPARED: usize = 8;
/// The log of the most that strengths can count against an explanation. Their model is a rough one.
const STRENGTHS: f64 = 5.5;
/// Delays are judged as if waves passed at these hertz, since the time may be a solver's; and at the
/// usual frequency where there is no time.
const FREQUENCIES: std::ops::RangeInclusive<f64> = 300.0..=30_000.0;
const USUAL_FREQUENCY: f64 = 5000.0;

/// What makes a component.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Motion {
    /// This many waves, signed by their direction as the rows show it.
    Waves(i32),
    /// The same, and as many of this relative size that run against them at their speed.
    Opposed(i32, f64),
    /// The whole ring fires at once.
    Pulsing,
    /// It repeats, but with no order among the gauges.
    Uneven,
}

impl Motion {
    pub(super) fn wavenumber(self) -> i32 {
        match self {
            Self::Waves(count) | Self::Opposed(count, _) => count,
            Self::Pulsing | Self::Uneven => 0,
        }
    }
}

pub(super) struct Candidate {
    pub motion: Motion,
    /// With no delay known.
    pub timing: Timing,
    /// The logs of the likelihoods of the waveforms' shapes and of the fronts' strengths.
    pub shape: f64,
    pub strengths: f64,
    /// The whole cycles that the strengths add to each gauge's lag.
    pub whole_lags: Vec<i32>,
    fit: ShapeFit,
}

pub(super) struct Evidence {
    /// The live gauges, by their place in the signal, and their angles in revolutions.
    pub gauges: Vec<usize>,
    pub places: Vec<f64>,
    pub candidates: Vec<Candidate>,
    pub period: f64,
    pub tolerance: Tolerance,
    /// The phase at which each live gauge's front rises, and its sign.
    pub fronts: Vec<(f64, f64)>,
    /// Whether the waves fall more steeply than they rise, as no detonation does.
    pub is_backward: bool,
}

impl Evidence {
    /// `signal` holds this component and no other. Counts go up to `top`.
    pub(super) fn of(
        component: &Component,
        signal: &Signal,
        top: i32,
        interval: Option<f64>,
        may_be_a_pair: bool,
    ) -> Self {
        let (track, period) = (&component.track, component.track.period());
        let gauges = Vec::from_iter(
            live(&track.waveforms)
                .into_iter()
                .enumerate()
                .filter_map(|(gauge, is_live)| is_live.then_some(gauge)),
        );
        let places = Vec::from_iter(gauges.iter().map(|&gauge| signal.channels[gauge].place));
        let waveforms = Vec::from_iter(gauges.iter().map(|&gauge| &track.waveforms[gauge]));
        let scatter =
            waveforms.iter().map(|own| (own.power[0] / own.mean[0].norm_sqr() - 1.0) / own.frames);
        // Rows in step with the waves always fall at the same few places in them.
        let strobing = 0.25 / period
            * (0.5 / (super::timing::wrapped(period).abs() * track.cycles())).min(1.0);
        let hertz = interval.map(|interval| {
            (period * interval).recip().clamp(*FREQUENCIES.start(), *FREQUENCIES.end())
        });
        let tolerance = Tolerance {
            microsecond: 1e-6 * hertz.unwrap_or(USUAL_FREQUENCY),
            measurement: (crate::number::median(scatter).max(0.0).sqrt() / TAU)
                .hypot(strobing)
                .hypot(0.08 / track.cycles()),
        };
        let shapes = Shapes::new(&waveforms);
        let one_way = shapes.one_way();

        let arrival = |both: &[super::shape::Arrival; 2]| {
            if both[0].weight >= both[1].weight {
                (both[0].turn, 1.0)
            } else {
                (both[1].turn, -1.0)
            }
        };
        let arrivals = Vec::from_iter(one_way.arrivals.iter().map(arrival));
        let aligned = Vec::from_iter(
            waveforms
                .iter()
                .zip(&arrivals)
                .map(|(own, &(turn, sign))| advanced(&own.mean, turn).map(|part| sign * part)),
        );
        let common: Harmonics = std::array::from_fn(|h| aligned.iter().map(|own| own[h]).sum());
        let slope: Harmonics =
            std::array::from_fn(|h| common[h] * Complex::new(0.0, (h + 1) as f64));
        let rise = super::waveform::peak(&slope, 0.5, f64::INFINITY).0;
        let fronts = Vec::from_iter(arrivals.iter().map(|(turn, sign)| (turn + rise, *sign)));
        let mut evidence = Self {
            gauges,
            places,
            candidates: Vec::new(),
            period,
            tolerance,
            fronts,
            is_backward: skewness(&common) < -0.4,
        };
        let motions = (-top..=top)
            .map(|count| if count == 0 { Motion::Pulsing } else { Motion::Waves(count) });
        evidence.candidates =
            motions.map(|motion| evidence.candidate(motion, one_way.clone())).collect();
        evidence.weigh_strengths(&evidence.passages(signal, track), rise);
        let opposed =
            if may_be_a_pair { evidence.opposed(&shapes, &waveforms, top) } else { Vec::new() };
        for mut pair in opposed {
            // Where one way is much the stronger, the fronts' strengths are its own.
            let strengths =
                evidence.candidates[(top + pair.motion.wavenumber()) as usize].strengths;
            pair.strengths = if matches!(pair.motion, Motion::Opposed(_, 0.55..)) {
                strengths.max(-0.7)
            } else {
                strengths
            };
            evidence.candidates.push(pair);
        }
        let mut uneven = evidence.candidate(Motion::Uneven, one_way);
        (uneven.shape, uneven.timing.evidence) = ((uneven.shape - 1.0).max(0.0), 0.0);
        uneven.strengths = evidence.candidates[top as usize].strengths.max(-3.0);
        evidence.candidates.push(uneven);
        evidence
    }

    /// Whether two signed counts give the live gauges nearly the same phases.
    pub(super) fn cannot_tell(&self, one: i32, other: i32) -> bool {
        likeness(&self.places, TAU * f64::from(one - other)) > SAME
    }

    fn candidate(&self, motion: Motion, fit: ShapeFit) -> Candidate {
        let count = motion.wavenumber();
        let expected = Vec::from_iter(self.places.iter().map(|place| f64::from(count) * place));
        let timing = self.tolerance.judge(count, &fit.arrivals, &expected, UNKNOWN_STAND);
        Candidate {
            motion,
            timing,
            shape: fit.evidence,
            strengths: -0.7,
            whole_lags: vec![0; self.places.len()],
            fit,
        }
    }

    /// A candidate's timing, where each of the signal's gauges is known to be this many rows late.
    pub(super) fn timing_with(&self, candidate: &Candidate, delays: &[f64]) -> f64 {
        let count = candidate.motion.wavenumber();
        let expected = Vec::from_iter(
            self.places
                .iter()
                .zip(&self.gauges)
                .map(|(place, &gauge)| f64::from(count) * place + delays[gauge] / self.period),
        );
        match candidate.motion {
            Motion::Uneven => 0.0,
            _ => {
                self.tolerance
                    .judge(count, &candidate.fit.arrivals, &expected, MEASURED_STAND)
                    .evidence
            }
        }
    }

    /// The best fit for each count of waves that run both ways at one speed, and so stand.
    fn opposed(
        &self,
        shapes: &Shapes,
        waveforms: &[&super::waveform::Waveform],
        top: i32,
    ) -> Vec<Candidate> {
        const LEADS: i32 = 24;
        let beam = |count: i32| {
            let parts = waveforms.iter().zip(&self.places);
            parts
                .map(|(own, place)| own.mean[0] * Complex::cis(TAU * f64::from(count) * place))
                .sum::<Complex<f64>>()
                .norm_sqr()
        };
        // Many gauges show the count in their fundamentals alone.
        let mut counts = Vec::from_iter(
            (1..=if self.places.len() > COMPARED { top } else { 6 })
                .filter(|_| self.places.len() > 1),
        );
        counts.sort_by(|&a, &b| (beam(b) + beam(-b)).total_cmp(&(beam(a) + beam(-a))));
        counts.truncate(if self.places.len() > COMPARED { 2 } else { 6 });
        let best = |count: i32| {
            // `balance` is the log of the ratio of the two ways' sizes.
            let trial = |balance: f64, lead: f64| {
                let (count, ratio) =
                    (if balance < 0.0 { -count } else { count }, (-balance.abs()).exp());
                let fit =
                    shapes.opposed(&self.places, count, ratio, lead * f64::from(count.signum()));
                let lags = fit.arrivals.iter().zip(&self.places).map(|(both, place)| {
                    Complex::cis(TAU * (both[0].turn - f64::from(count) * place))
                });
                let in_step =
                    lags.sum::<Complex<f64>>().norm_sqr() / (self.places.len() as f64).powi(2);
                let score =
                    fit.evidence - 0.25 * (self.places.len() - 1) as f64 * (1.02 - in_step).ln();
                (score, [balance, lead], Motion::Opposed(count, ratio), fit)
            };
            let coarse = [-0.5, 0.5].into_iter().flat_map(|balance| {
                (0..LEADS).map(move |lead| trial(balance, f64::from(lead) / f64::from(LEADS)))
            });
            let mut best = coarse.max_by(|a, b| a.0.total_cmp(&b.0))?;
            for [more, later] in [[0.45, 0.0], [0.0, 0.02], [0.25, 0.0], [0.0, 0.01], [0.12, 0.0]] {
                let [balance, lead] = best.1;
                let near = [-1.0, 1.0].map(|way| trial(balance + way * more, lead + way * later));
                best = near
                    .into_iter()
                    .fold(best, |best, other| if other.0 > best.0 { other } else { best });
            }
            let (_, _, motion, mut fit) = best;
            // It is the best of many fits.
            fit.evidence -= f64::from(LEADS).ln();
            Some(self.candidate(motion, fit))
        };
        counts.into_par_iter().filter_map(best).collect()
    }

    /// At some of the gauges. There are none if the rows are too few or too far apart.
    pub(super) fn passages(&self, signal: &Signal, track: &Track) -> Vec<Passages> {
        let of = |own: usize| {
            Passages::measure(
                &signal.columns[self.gauges[own]],
                self.fronts[own].1,
                track,
                self.fronts[own].0,
            )
        };
        evenly(self.gauges.len(), COMPARED).map(of).collect::<Option<_>>().unwrap_or_default()
    }

    fn weigh_strengths(&mut self, passages: &[Passages], rise: f64) {
        let compared = Vec::from_iter(evenly(self.gauges.len(), COMPARED));
        if passages.is_empty() {
            return;
        }
        let (correlations, places) = (
            Correlations::of(passages),
            Vec::from_iter(compared.iter().map(|&own| self.places[own])),
        );
        let best = self
            .candidates
            .iter()
            .map(|candidate| candidate.timing.evidence)
            .fold(f64::NEG_INFINITY, f64::max);
        let fronts_of = |Candidate { motion, timing, .. }: &Candidate| {
            let count = motion.wavenumber();
            let first = |&own: &usize| {
                (self.fronts[own].0
                    - rise
                    - timing.origin
                    - f64::from(count) * self.places[own]
                    - timing.lags[own])
                    .round() as i32
            };
            Fronts { count, places: &places, first: compared.iter().map(first).collect() }
        };
        let all = Vec::from_iter(self.candidates.iter().map(fronts_of));
        let variance = correlations.variance(&all);
        let weigh = |(candidate, mut fronts): (&Candidate, Fronts)| {
            let (mut evidence, mut whole) =
                (correlations.evidence(&fronts, variance), vec![0; self.places.len()]);
            // A delay may be longer than half a cycle. Each gauge is tried one front earlier and later.
            let is_open = candidate.timing.in_step < 0.999
                && candidate.timing.evidence > best - 15.0
                && fronts.count.abs() <= 8;
            let mut cost = 0.0;
            for (index, &own) in
                compared.iter().enumerate().cycle().take(2 * compared.len()).filter(|_| is_open)
            {
                let density = |whole: i32| {
                    let stands = self
                        .tolerance
                        .density(fronts.count, candidate.timing.lags[own] + f64::from(whole));
                    (stands[1] + stands[2] + 1e-9).ln()
                };
                let before = whole[own];
                let changes = [-1, 0, 1].map(|later| (later, density(before) - density(later)));
                for (later, extra) in changes
                    .into_iter()
                    .filter(|&(later, extra)| later != before && extra < 2.0 * STRENGTHS)
                {
                    let extra = extra
                        - if whole[own] == before {
                            0.0
                        } else {
                            changes[(whole[own] + 1) as usize].1
                        };
                    fronts.first[index] -= later - whole[own];
                    let found = correlations.evidence(&fronts, variance);
                    if found - extra > evidence {
                        (evidence, whole[own], cost) = (found, later, cost + extra);
                    } else {
                        fronts.first[index] += later - whole[own];
                    }
                }
            }
            (evidence - cost, whole)
        };
        let weighed: Vec<_> = self.candidates.par_iter().zip(all).map(weigh).collect();
        let best = weighed.iter().map(|own| own.0).fold(f64::NEG_INFINITY, f64::max);
        for (candidate, (evidence, whole)) in self.candidates.iter_mut().zip(weighed) {
            (candidate.strengths, candidate.whole_lags) =
                ((evidence - best).max(-STRENGTHS), whole);
        }
    }

    /// The rows by which a candidate makes each of `count` gauges later than the earliest. Gauges
    /// that are in step with it, or dead, get 0.
    pub(super) fn delays(&self, candidate: &Candidate, count: usize) -> Vec<f64> {
        let mut delays = vec![0.0; count];
        if candidate.timing.in_step < 0.5 && candidate.motion != Motion::Uneven {
            let lags = Vec::from_iter(
                candidate
                    .timing
                    .lags
                    .iter()
                    .zip(&candidate.whole_lags)
                    .map(|(lag, &whole)| lag + f64::from(whole)),
            );
            let (earliest, spread) = (
                crate::number::bounds(lags.iter().copied())[0],
                self.tolerance.spread(candidate.motion.wavenumber()),
            );
            let is_early = |lag: &f64| *lag < earliest + 2.0 * spread;
            let origin = mean(lags.iter().copied().filter(is_early));
            for (&gauge, lag) in self.gauges.iter().zip(&lags).filter(|(_, lag)| !is_early(lag)) {
                delays[gauge] = (lag - origin) * self.period;
            }
        }
        delays
    }
}
