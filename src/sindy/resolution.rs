//! How much of a field is signal: its noise, and the scales at which it varies.

use std::f64::consts::TAU;

use ndarray::{Array1, ArrayView2, Axis};

use crate::number::{evenly, median};
use crate::ring::RingFft;

/// The rows that these estimates look at.
const SAMPLED_ROWS: usize = 256;
/// Signal stands this many of its mean's standard errors above the noise, and is this many times it.
const CLEAR_DEVIATIONS: f64 = 8.0;
const CLEAR_RATIO: f64 = 2.0;

/// A field's spectrum around the ring, told apart from white noise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resolution {
    /// The noise's variance.
    pub noise: f64,
    /// The highest wavenumber that stands clear of it.
    pub cut: usize,
    /// The typical wavenumber of the field's slope, in radians a cell.
    pub typical: f64,
}

impl Resolution {
    /// A field taken as it is.
    pub(super) fn exact(cells: usize) -> Self {
        Self { noise: 0.0, cut: cells / 2, typical: 1.0 }
    }

    pub(super) fn of(values: ArrayView2<f64>) -> Self {
        let (cells, rows) = (values.ncols(), evenly(values.nrows(), SAMPLED_ROWS));
        let (mut fft, mut power) = (RingFft::new(cells), vec![0.0; cells / 2 + 1]);
        let count = rows.len() as f64;
        for row in rows {
            for (mean, coefficient) in power.iter_mut().zip(fft.forward(values.row(row))) {
                *mean += coefficient.norm_sqr() / (count * cells as f64);
            }
        }
        let noise = median(power[power.len() * 3 / 4..].iter().copied());
        let clear = noise * (1.0 + CLEAR_DEVIATIONS / count.sqrt()).max(CLEAR_RATIO);
        let cut = power.iter().rposition(|&power| power > clear).unwrap_or(0).max(1);
        let moment = |order: i32| -> f64 {
            let part = |k: usize| {
                (TAU * k as f64 / cells as f64).powi(order) * (power[k] - noise).max(0.0)
            };
            (1..=cut).map(part).sum()
        };
        Self { noise, cut, typical: (moment(4) / moment(2)).sqrt().max(TAU / cells as f64) }
    }
}

/// About how many rows a field takes to change by half of all that it does, up to `longest`.
pub(super) fn memory(values: ArrayView2<f64>, longest: usize) -> usize {
    let sample = values.select(Axis(0), &Vec::from_iter(evenly(values.nrows(), SAMPLED_ROWS)));
    let variance = sample.var_axis(Axis(0), 0.0).sum();
    let change = |lag: usize| {
        let rows = evenly(values.nrows() - lag, SAMPLED_ROWS / 4);
        let step = |row: usize| -> Array1<f64> { &values.row(row + lag) - &values.row(row) };
        rows.clone().map(step).map(|step| step.dot(&step)).sum::<f64>() / rows.len() as f64
    };
    // Noise changes fully from one row to the next, so that first step does not count.
    let first = change(1);
    let lags = std::iter::successors(Some(2), |lag| Some(lag + lag / 2));
    lags.take_while(|&lag| lag < longest)
        .find(|&lag| change(lag) > variance + 0.5 * first)
        .unwrap_or(longest)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn noise_is_measured_and_told_from_the_signal() {
        let mut rng = StdRng::seed_from_u64(0);
        let values = ndarray::Array2::from_shape_fn((300, 128), |(row, cell)| {
            (5.0 * TAU * cell as f64 / 128.0 - 0.1 * row as f64).sin() + rng.random_range(-0.3..0.3)
        });
        let Resolution { noise, cut, typical } = Resolution::of(values.view());
        assert!((noise / 0.03 - 1.0).abs() < 0.05 && cut == 5, "{noise}, {cut}");
        assert!((typical * 128.0 / TAU - 5.0).abs() < 0.01);
    }
}
