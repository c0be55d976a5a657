//! A log in short, overlapping windows: each one's spectra, and their parts with each wavenumber.
//!
//! Frequencies are cycles per row at a sensor. A wavenumber is positive toward larger angles.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;
use rustfft::num_complex::Complex;

use crate::number::{evenly, median, quantile};
use crate::ring::RingFft;

/// The rows of the spectrum in which the strongest peak is looked for, and the most of its segments.
const SURVEY: (usize, usize) = (8192, 64);
/// A window holds an eighth of the strongest peak's cycles, within these bounds.
const CYCLES: (f64, f64) = (6.0, 16.0);
const MIN_WINDOW: usize = 64;
/// Windows that overlap each row.
pub(super) const OVERLAP: usize = 4;
/// A sensor that lacks more than this share of a window is left out of it.
const MOST_MISSING: f64 = 0.5;
/// In white noise, one frequency in a billion has this many times the median power.
const STANDS_OUT: f64 = 30.0;

/// `[sensor, frequency]`, scaled so that their squares sum to each sensor's variance.
pub(super) type Spectra = Array2<Complex<f64>>;

pub(super) struct Scan<'a> {
    pub readings: ArrayView2<'a, f64>,
    /// Each sensor's, in radians.
    pub angles: Vec<f64>,
    /// What evens out the sensors' gains; 0 for one that reads only faint noise.
    pub scales: Vec<f64>,
    /// The rows in a window.
    pub length: usize,
    taper: Vec<f64>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(readings: ArrayView2<'a, f64>, angles: Vec<f64>) -> Self {
        let rows = readings.nrows();
        let unscaled = Self {
            readings,
            scales: vec![1.0; angles.len()],
            angles,
            length: 0,
            taper: Vec::new(),
        };
        let survey = unscaled.with_length(rows.min(SURVEY.0));
        let peak = survey.strongest_tone();
        let wanted = (rows as f64 * peak / 8.0).clamp(CYCLES.0, CYCLES.1) / peak;
        survey.with_length((wanted as usize).max(MIN_WINDOW).next_multiple_of(32).min(rows))
    }

    fn with_length(mut self, length: usize) -> Self {
        let hann = |row: usize| (PI * (row as f64 + 0.5) / length as f64).sin().powi(2);
        (self.length, self.taper) = (length, (0..length).map(hann).collect());
        // Each sensor's power, and whether that is spread as evenly as noise's.
        let beamformed = self.sample(SURVEY.1, |spectra| {
            spectra.map_axis(ndarray::Axis(1), |bins| {
                let powers = bins.iter().skip(2).map(Complex::norm_sqr);
                let top = powers.clone().fold(0.0, f64::max);
                (powers.clone().sum::<f64>(), top < STANDS_OUT * median(powers))
            })
        });
        for (sensor, scale) in self.scales.iter_mut().enumerate() {
            // A gauge may be dead, or the engine off, for most of the log.
            let usual =
                quantile(beamformed.iter().map(|beamformed| beamformed[sensor].0), 0.9).sqrt();
            *scale = if usual.is_normal() { *scale / usual } else { *scale };
        }
        // A masked pixel or an unplugged gauge must not have its noise raised to the waves' size.
        let is_noise = |sensor: usize| beamformed.iter().all(|beamformed| beamformed[sensor].1);
        let sensors = (0..self.scales.len())
            .filter(|&sensor| beamformed.iter().any(|beamformed| beamformed[sensor].0 > 0.0));
        let usual = median(
            sensors.clone().filter(|&sensor| !is_noise(sensor)).map(|sensor| self.scales[sensor]),
        );
        for sensor in sensors.filter(|&sensor| is_noise(sensor)) {
            if self.scales[sensor] > 4.0 * usual {
                self.scales[sensor] = 0.0;
            }
        }
        self
    }

    pub(super) fn windows(&self) -> usize {
        ((self.readings.nrows() - self.length) * OVERLAP).div_ceil(self.length) + 1
    }

    pub(super) fn rows_of(&self, window: usize) -> Range<usize> {
        let first = (self.readings.nrows() - self.length) * window / (self.windows() - 1).max(1);
        first..first + self.length
    }

    pub(super) fn middle_of(&self, window: usize) -> usize {
        self.rows_of(window).start + self.length / 2
    }

    /// What `read` makes of the spectra of each of these windows.
    pub(super) fn map<T: Send>(
        &self,
        windows: Vec<usize>,
        read: impl Fn(Spectra) -> T + Sync,
    ) -> Vec<T> {
        windows
            .into_par_iter()
            .map_init(|| RingFft::new(self.length), |fft, window| read(self.spectra(window, fft)))
            .collect()
    }

    fn sample<T: Send>(&self, most: usize, read: impl Fn(Spectra) -> T + Sync) -> Vec<T> {
        self.map(evenly(self.windows(), most).collect(), read)
    }

    fn spectra(&self, window: usize, fft: &mut RingFft<f64>) -> Spectra {
        let rows = self.readings.slice(s![self.rows_of(window), ..]);
        let mut spectra = Spectra::zeros((self.angles.len(), self.length / 2 + 1));
        let mut series = vec![0.0; self.length];
        // Hann's window keeps 3/8 of the power, and a real series has half of it on this side.
        let size = (16.0f64 / 3.0).sqrt() / self.length as f64;
        for ((column, mut bins), scale) in
            rows.columns().into_iter().zip(spectra.rows_mut()).zip(&self.scales)
        {
            series.iter_mut().zip(column).for_each(|(slot, reading)| *slot = *reading);
            if self.detrend(&mut series) {
                bins.iter_mut()
                    .zip(fft.forward(&series))
                    .for_each(|(bin, value)| *bin = *value * (scale * size));
            }
        }
        spectra
    }

    /// Takes out the mean and the slope, zeroes the gaps and tapers. False if nothing is left to use.
    fn detrend(&self, series: &mut [f64]) -> bool {
        let Some(&first) = series.iter().find(|value| value.is_finite()) else { return false };
        let (middle, mut sums, mut present) = (0.5 * (series.len() - 1) as f64, [0.0; 5], 0);
        for (row, (value, weight)) in
            series.iter().zip(&self.taper).enumerate().filter(|(_, (value, _))| value.is_finite())
        {
            let (time, value) = (row as f64 - middle, value - first);
            sums.iter_mut()
                .zip([1.0, time, time * time, value, time * value])
                .for_each(|(sum, part)| *sum += weight * part);
            present += 1;
        }
        let [weight, time, square, value, product] = sums;
        let slope = (product * weight - time * value) / (square * weight - time * time);
        let level = (value - slope * time) / weight;
        for (row, (value, weight)) in series.iter_mut().zip(&self.taper).enumerate() {
            *value = if value.is_finite() {
                weight * (*value - first - level - slope * (row as f64 - middle))
            } else {
                0.0
            };
        }
        present as f64 >= (1.0 - MOST_MISSING) * series.len() as f64
    }

    /// The frequency whose power stands furthest above that around it. Drift has much power, but no peak.
    fn strongest_tone(&self) -> f64 {
        let parts = self
            .sample(SURVEY.1, |spectra| spectra.map(Complex::norm_sqr).sum_axis(ndarray::Axis(0)));
        let power = parts.iter().skip(1).fold(parts[0].clone(), |sum, part| sum + part).to_vec();
        let last = power.len() - 1;
        let prominence = |bin: usize| {
            let (near, far) = (1 + bin / 30, 3 + bin / 3);
            let sides = [bin.saturating_sub(far)..=bin, bin..=(bin + far).min(last)];
            let floor = sides
                .map(|side| median(power[side].iter().copied()))
                .into_iter()
                .fold(0.0, f64::max);
            power[bin.saturating_sub(near)..=(bin + near).min(last)]
                .iter()
                .map(|power| power - floor)
                .sum::<f64>()
        };
        let bins = std::iter::successors(Some(3.min(last)), |bin| Some(bin + 1 + bin / 60))
            .take_while(|&bin| bin <= last);
        let best = bins.map(|bin| (prominence(bin), bin)).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(1, |(_, bin)| bin) as f64 / self.length as f64
    }

    /// A wave's complex amplitude at each of `rows`, smoothed over two of its cycles, with its steady
    /// turning since row 0 taken out. A wave cos(kθ − 2πft − φ) has the argument φ.
    pub(super) fn follow(
        &self,
        wavenumber: i32,
        frequency: f64,
        rows: Range<usize>,
    ) -> Vec<Complex<f64>> {
        let part = self.readings.slice(s![rows.clone(), ..]);
        let cycle = (frequency.recip().round() as usize).max(4);
        let mut series = vec![Complex::<f64>::default(); rows.len()];
        for ((column, angle), scale) in
            part.columns().into_iter().zip(&self.angles).zip(&self.scales)
        {
            let (values, steer) =
                (column.to_vec(), Complex::cis(f64::from(wavenumber) * angle) * scale);
            for ((sum, value), level) in
                series.iter_mut().zip(&values).zip(moving_mean(&values, 4 * cycle))
            {
                if (value - level).is_finite() {
                    *sum += steer * (value - level);
                }
            }
        }
        let turned = series
            .iter()
            .zip(rows)
            .map(|(sum, row)| sum * Complex::cis(-TAU * frequency * row as f64));
        let (real, imaginary): (Vec<_>, Vec<_>) = turned.map(|value| (value.re, value.im)).unzip();
        let [real, imaginary] =
            [real, imaginary].map(|part| moving_mean(&moving_mean(&part, cycle), cycle | 1));
        real.into_iter()
            .zip(imaginary)
            .map(|(real, imaginary)| Complex::new(real, imaginary))
            .collect()
    }
}

/// The mean of the finite values among `width` about each. At the ends the span stays whole.
pub(super) fn moving_mean(values: &[f64], width: usize) -> Vec<f64> {
    let (width, mut running) = (width.min(values.len()), (0.0, 0.0));
    let mut totals = vec![running];
    totals.extend(values.iter().map(|&value| {
        running = if value.is_finite() { (running.0 + value, running.1 + 1.0) } else { running };
        running
    }));
    let mean = |index: usize| {
        let first = index.saturating_sub(width / 2).min(values.len() - width);
        (totals[first + width].0 - totals[first].0) / (totals[first + width].1 - totals[first].1)
    };
    (0..values.len()).map(mean).collect()
}
