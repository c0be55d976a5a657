//! The spectra and the wave profiles that an analysis shows.

use std::f64::consts::TAU;
use std::ops::Range;

use ndarray::{Array2, Axis, s};
use rustfft::num_complex::Complex;

use super::peaks::Beams;
use super::scan::{Scan, moving_mean};
use crate::number::{evenly, median};

/// The most times and frequencies in a picture.
const MOST_TIMES: usize = 600;
const MOST_FREQUENCIES: usize = 128;
/// The windows that the wavenumber–frequency plot is the mean of.
const AVERAGED: usize = 96;
pub(super) const PROFILE_BINS: usize = 64;
const PROFILE_READINGS: usize = 400_000;

/// Power, with the sensors' gains evened out, so that a firing engine's sums to about 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spectra {
    /// Cycles at a sensor, per second or per row.
    pub frequencies: Vec<f64>,
    /// The middle of each column of the spectrogram.
    pub times: Vec<f64>,
    /// `[time, frequency]`.
    pub spectrogram: Array2<f64>,
    /// `[frequency, wavenumber]`, with wavenumber 0 in the middle, and positive toward larger angles.
    pub wavenumber_frequency: Array2<f64>,
}

impl Spectra {
    /// `active` are the windows with waves, and `time_at` gives a row's time.
    pub(super) fn of(
        scan: &Scan,
        beams: &Beams,
        active: &[usize],
        interval: f64,
        time_at: impl Fn(usize) -> f64,
    ) -> Self {
        let bins = (scan.length / 2 + 1).min(MOST_FREQUENCIES);
        let columns: Vec<_> = evenly(scan.windows(), MOST_TIMES).collect();
        let powers = scan.map(columns.clone(), |spectra| {
            spectra.slice(s![.., ..bins]).map(Complex::norm_sqr).sum_axis(Axis(0))
        });
        let (all, wavenumbers) =
            (Vec::from_iter(0..scan.angles.len()), Vec::from_iter(beams.wavenumbers()));
        let chosen: Vec<_> = match active.len() {
            0 => evenly(scan.windows(), AVERAGED).collect(),
            count => evenly(count, AVERAGED).map(|index| active[index]).collect(),
        };
        let planes = scan.map(chosen, |spectra| {
            Array2::from_shape_fn((bins, wavenumbers.len()), |(bin, k)| {
                beams.amplitude(&spectra, &all, wavenumbers[k], bin).norm_sqr()
            })
        });
        Self {
            frequencies: (0..bins)
                .map(|bin| bin as f64 / (scan.length as f64 * interval))
                .collect(),
            times: columns.iter().map(|&window| time_at(scan.middle_of(window))).collect(),
            spectrogram: Array2::from_shape_fn((powers.len(), bins), |(time, bin)| {
                powers[time][bin] / all.len() as f64
            }),
            wavenumber_frequency: planes
                .iter()
                .skip(1)
                .fold(planes[0].clone(), |sum, plane| sum + plane)
                / planes.len() as f64,
        }
    }
}

/// One wave as it passes a sensor: the mean of the readings at each phase, less their slow mean,
/// with its steepest change a quarter of the way along. Readings at a sensor's `rails` are left out.
pub(super) fn profile(
    scan: &Scan,
    live: &[usize],
    rails: &[[f64; 2]],
    wavenumber: i32,
    frequency: f64,
    rows: Range<usize>,
) -> Vec<f64> {
    let length = rows.len().min((PROFILE_READINGS / scan.angles.len()).max(scan.length));
    let first = rows.start + (rows.len() - length) / 2;
    let (rows, mut sums) = (first..first + length, [(0.0, 0.0); PROFILE_BINS]);
    let amplitudes = scan.follow(wavenumber, frequency, rows.clone());
    let phases: Vec<_> = amplitudes
        .iter()
        .zip(rows.clone())
        .map(|(amplitude, row)| frequency * row as f64 + amplitude.arg() / TAU)
        .collect();
    let usual_scale = median(live.iter().map(|&sensor| scan.scales[sensor]));
    for &sensor in live {
        let values = scan.readings.slice(s![rows.clone(), sensor]).to_vec();
        let (lag, [low, high]) = (f64::from(wavenumber) * scan.angles[sensor] / TAU, rails[sensor]);
        for ((value, mean), phase) in
            values.iter().zip(moving_mean(&values, (16.0 / frequency) as usize)).zip(&phases)
        {
            if low < *value && *value < high {
                let (sum, count) = &mut sums
                    [((phase - lag).rem_euclid(1.0) * PROFILE_BINS as f64) as usize % PROFILE_BINS];
                (*sum, *count) =
                    (*sum + (value - mean) * scan.scales[sensor] / usual_scale, *count + 1.0);
            }
        }
    }
    // A phase that no reading fell on takes the last one that has some.
    let filled = |bin: usize| {
        (0..PROFILE_BINS)
            .map(|back| sums[(bin + PROFILE_BINS - back) % PROFILE_BINS])
            .find(|sums| sums.1 > 0.0)
    };
    let mut profile: Vec<_> =
        (0..PROFILE_BINS).map(|bin| filled(bin).map_or(0.0, |(sum, count)| sum / count)).collect();
    let steps = steps(&profile);
    let steepest =
        (0..PROFILE_BINS).max_by(|&a, &b| steps[a].abs().total_cmp(&steps[b].abs())).unwrap_or(0);
    profile.rotate_left((steepest + 1 + PROFILE_BINS * 3 / 4) % PROFILE_BINS);
    profile
}

fn steps(profile: &[f64]) -> Vec<f64> {
    (0..profile.len()).map(|bin| profile[(bin + 2) % profile.len()] - profile[bin]).collect()
}

/// Whether a profile falls far more steeply than it rises, as no detonation does.
pub(super) fn is_backward(profile: &[f64]) -> bool {
    let [fall, rise] = crate::number::bounds(steps(profile));
    -fall > 1.5 * rise
}
