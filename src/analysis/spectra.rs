//! The spectra that an analysis shows.

use std::f64::consts::TAU;
use std::ops::Range;

use ndarray::Array2;
use rustfft::num_complex::Complex;

use super::lines::{Periodogram, tiling};
use super::signal::Signal;
use crate::number::evenly;

/// The most times and frequencies in a picture.
const MOST_TIMES: usize = 600;
const MOST_FREQUENCIES: usize = 128;
/// The windows that the wavenumber–frequency plot is the mean of.
const AVERAGED: usize = 48;
/// The cycles of the leading waves in a window.
const CYCLES: f64 = 16.0;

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
    /// The leading waves pass every `period` rows, within `active`. `time_at` gives a row's time.
    pub(super) fn of(
        signal: &Signal,
        period: Option<f64>,
        active: Range<usize>,
        top: i32,
        interval: f64,
        time_at: impl Fn(f64) -> f64,
    ) -> Self {
        let length = period
            .map_or(256, |period| (CYCLES * period) as usize)
            .next_multiple_of(32)
            .min(active.len());
        let (mut periodogram, bins) =
            (Periodogram::new(length), (length / 2 + 1).min(MOST_FREQUENCIES));
        let some = |rows, most| {
            let windows = Vec::from_iter(tiling(rows, length));
            Vec::from_iter(evenly(windows.len(), most).map(|index| windows[index].clone()))
        };
        let windows = some(0..signal.rows(), MOST_TIMES);
        let powers =
            Vec::from_iter(windows.iter().map(|rows| periodogram.power(signal, rows, bins)));

        let (gauges, averaged) = (signal.columns.len(), some(active, AVERAGED));
        let steering = Array2::from_shape_fn((gauges, 2 * top as usize + 1), |(gauge, k)| {
            Complex::cis(TAU * (k as f64 - f64::from(top)) * signal.channels[gauge].place)
                / gauges as f64
        });
        let mut plane = Array2::zeros((bins, steering.ncols()));
        for rows in &averaged {
            let mut spectra = Array2::<Complex<f64>>::zeros((bins, gauges));
            for (column, mut own) in signal.columns.iter().zip(spectra.columns_mut()) {
                let found = periodogram.of(&column[rows.clone()]).unwrap_or_default();
                own.iter_mut()
                    .zip(found)
                    .for_each(|(slot, bin)| *slot = Complex::new(bin.re.into(), bin.im.into()));
            }
            plane += &spectra.dot(&steering).mapv(|beam| beam.norm_sqr() / averaged.len() as f64);
        }
        Self {
            frequencies: (0..bins).map(|bin| bin as f64 / (length as f64 * interval)).collect(),
            times: windows
                .iter()
                .map(|rows| time_at(rows.start.midpoint(rows.end) as f64))
                .collect(),
            spectrogram: Array2::from_shape_fn((powers.len(), bins), |(time, bin)| {
                powers[time][bin]
            }),
            wavenumber_frequency: plane,
        }
    }
}
