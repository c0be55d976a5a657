//! Where to put sensors so that a process's field is best seen.

use std::f64::consts::{PI, TAU};

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side, c64};
use rayon::prelude::*;

use super::{Mode, Process};

/// The angles tried for each sensor.
const POSITIONS: usize = 120;
const ROUNDS: usize = 3;
/// The frequencies at which the error is summed.
const FREQUENCIES: usize = 96;
/// Other counts of waves are given this share of the waves' power at the same frequencies, so that a
/// layout which confuses them with the true count pays for it.
const RIVAL_SHARE: f64 = 0.03;
const MAX_RIVAL: i64 = 6;

/// The power at each signed wavenumber, at a frequency that stands for a band of some width.
struct Band {
    width: f64,
    power: Vec<(f64, f64)>,
}

/// Returns `count` angles, and the expected mean squared error with them and with even spacing.
///
/// The error is that of the best linear estimate from the whole log. It is a sum over frequencies,
/// and far cheaper than the causal filter's.
pub(crate) fn place_sensors(process: &Process, count: usize) -> (Vec<f64>, [f64; 2]) {
    let bands = bands(process);
    let error = |angles: &[f64]| {
        bands.iter().map(|band| band.width * band.error(angles, process.noise)).sum::<f64>()
    };
    let even: Vec<_> = (0..count).map(|sensor| TAU * sensor as f64 / count as f64).collect();
    let even_error = error(&even);

    // Each sensor in turn moves to its best place between its neighbours, or beyond them.
    let (mut angles, mut least) = (even, even_error);
    let reach = (2 * POSITIONS / count).clamp(3, POSITIONS / 2) as i64;
    for sensor in (0..count).cycle().take(ROUNDS * count) {
        let moved = |step: i64| {
            let mut moved = angles.clone();
            moved[sensor] = (moved[sensor] + TAU * step as f64 / POSITIONS as f64).rem_euclid(TAU);
            (error(&moved), moved)
        };
        let trials: Vec<_> = (-reach..=reach).into_par_iter().map(moved).collect();
        if let Some(better) = trials
            .into_iter()
            .filter(|trial| trial.0 < least * (1.0 - 1e-4))
            .min_by(|a, b| a.0.total_cmp(&b.0))
        {
            (least, angles) = better;
        }
    }
    angles.sort_by(f64::total_cmp);
    (angles, [least, even_error])
}

/// The share of a mode's power below a frequency in [−π, π], up to a constant.
fn power_below(mode: &Mode, frequency: f64) -> f64 {
    let (offset, step) = (frequency - mode.turn, (-mode.decay).exp());
    (offset + 2.0 * (step * offset.sin()).atan2(1.0 - step * offset.cos())) / TAU
}

/// Cuts [0, π] into bands that are narrow where the spectrum has peaks.
fn bands(process: &Process) -> Vec<Band> {
    let modes = process.strong_modes();
    let folded =
        |mode: &Mode, frequency: f64| power_below(mode, frequency) - power_below(mode, -frequency);
    // Equal shares of the modes' amplitudes, so that weak harmonics get bands too.
    let cumulative = |frequency: f64| {
        modes.iter().map(|mode| mode.variance.sqrt() * folded(mode, frequency)).sum::<f64>()
    };
    let edge = |index: usize| {
        let wanted = cumulative(PI) * index as f64 / FREQUENCIES as f64;
        (0..40)
            .fold((0.0, PI), |(low, high), _| {
                let middle = 0.5 * (low + high);
                if cumulative(middle) < wanted { (middle, high) } else { (low, middle) }
            })
            .1
    };
    let edges: Vec<_> = (0..=FREQUENCIES).map(edge).collect();

    let top = process.top.max(MAX_RIVAL as usize) as i64;
    let band = |edges: &[f64]| {
        let width = (edges[1] - edges[0]).max(1e-12) / PI;
        let mut power = vec![0.0; 2 * top as usize + 1];
        for (mode, sign) in modes.iter().flat_map(|mode| [(mode, 1), (mode, -1)]) {
            let share = (power_below(mode, sign as f64 * edges[1])
                - power_below(mode, sign as f64 * edges[0]))
            .abs();
            let (term, density) = (&process.terms[mode.term], mode.variance * share / width);
            power[(top + sign * mode.wavenumber as i64) as usize] += density;
            if term.is_wave && mode.wavenumber == term.count {
                (-MAX_RIVAL..=MAX_RIVAL)
                    .filter(|&k| k != 0)
                    .for_each(|k| power[(top + k) as usize] += RIVAL_SHARE * density);
            }
        }
        let faint = 1e-4 * power.iter().sum::<f64>();
        Band {
            width,
            power: (-top..=top)
                .map(|k| k as f64)
                .zip(power)
                .filter(|(_, power)| *power > faint)
                .collect(),
        }
    };
    edges.windows(2).map(band).collect()
}

impl Band {
    /// The power that Wiener's filter misses.
    fn error(&self, angles: &[f64], noise: f64) -> f64 {
        let seen = Mat::from_fn(angles.len(), self.power.len(), |sensor, wave| {
            let (k, power) = self.power[wave];
            c64::from_polar(power.sqrt(), k * angles[sensor])
        });
        let mut spectral = &seen * seen.adjoint();
        (0..angles.len()).for_each(|sensor| spectral[(sensor, sensor)] += noise);
        let Ok(factor) = spectral.llt(Side::Lower) else { return f64::INFINITY };
        let weighed = factor.inverse() * &seen;
        let missed = |(wave, (_, power)): (usize, &(f64, f64))| {
            power * (1.0 - (seen.col(wave).adjoint() * weighed.col(wave)).re)
        };
        self.power.iter().enumerate().map(missed).sum()
    }
}
