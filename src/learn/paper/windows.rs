//! The networks' inputs: short histories of the sensors.
//!
//! Neighbouring windows share all but one of their rows. So they are kept as a table of distinct rows,
//! and an LSTM multiplies each row by its input weights once.

use std::collections::BTreeSet;

use burn::tensor::Device;
use ndarray::{Array2, ArrayView2, Axis, s};

use crate::learn::layers::Sequences;
use crate::ops::{Matrix, indices, upload};

/// The rows in a window, which ends at the row to rebuild.
pub(super) const LAGS: usize = 25;

pub(super) struct Windows {
    rows: Array2<f32>,
    /// The row at each `[lag, window]`, oldest lag first.
    places: Array2<usize>,
    /// `[window, sensor]`: taken from the first columns of each of a window's rows.
    offsets: Option<Array2<f32>>,
}

/// Each distinct key in order, and the place of every key among them.
fn distinct<K: Ord + Copy>(keys: &Array2<K>) -> (Vec<K>, Array2<usize>) {
    let known = Vec::from_iter(BTreeSet::from_iter(keys.iter().copied()));
    let places = keys.map(|key| known.partition_point(|known| known < key));
    (known, places)
}

impl Windows {
    /// The windows of `lags` rows that end at `ends`. Rows before the log's first repeat it.
    pub(super) fn new(readings: ArrayView2<f32>, ends: &[usize], lags: usize) -> Self {
        let (rows, places) =
            distinct(&Array2::from_shape_fn((lags, ends.len()), |(lag, window)| {
                (ends[window] + lag + 1).saturating_sub(lags)
            }));
        Self { rows: readings.select(Axis(0), &rows), places, offsets: None }
    }

    /// Each window's last row.
    pub(super) fn current(&self) -> Array2<f32> {
        self.rows.select(Axis(0), &self.places.row(self.places.nrows() - 1).to_vec())
    }

    /// The residuals from each window's current LF estimate at the sensors (equation 32), beside
    /// their first and second differences in time (equations 13 and 14).
    pub(super) fn embed_residuals(&self, lf_at_sensors: Array2<f32>) -> Self {
        // At the ends, the first difference is one-sided and the second repeats its neighbour.
        let stencil = |(lag, window): (usize, usize)| {
            let centre = lag.clamp(1, LAGS - 2);
            (
                [centre - 1, centre, centre + 1].map(|lag| self.places[[lag, window]]),
                lag + 1 - centre,
            )
        };
        let ((stencils, places), sensors) =
            (distinct(&Array2::from_shape_fn(self.places.dim(), stencil)), self.rows.ncols());
        let mut rows = Array2::zeros((stencils.len(), 3 * sensors));
        for (mut row, (three, own)) in rows.rows_mut().into_iter().zip(stencils) {
            let (values, [before, after]) =
                (three.map(|row| self.rows.row(row)), [own.max(1) - 1, (own + 1).min(2)]);
            row.slice_mut(s![..sensors]).assign(&values[own]);
            for sensor in 0..sensors {
                row[sensors + sensor] =
                    (values[after][sensor] - values[before][sensor]) / (after - before) as f32;
                row[2 * sensors + sensor] =
                    values[2][sensor] - 2.0 * values[1][sensor] + values[0][sensor];
            }
        }
        Self { rows, places, offsets: Some(lf_at_sensors) }
    }

    pub(super) fn upload(&self, device: &Device) -> Resident {
        let offsets = self.offsets.as_ref().map(|offsets| upload(offsets.view(), device));
        Resident { rows: upload(self.rows.view(), device), places: self.places.clone(), offsets }
    }
}

/// Windows on a device.
pub(super) struct Resident {
    rows: Matrix,
    places: Array2<usize>,
    offsets: Option<Matrix>,
}

impl Resident {
    pub(super) fn all(&self) -> Sequences {
        Sequences {
            rows: self.rows.clone(),
            places: self.places.iter().copied().collect(),
            offsets: self.offsets.clone(),
            steps: self.places.nrows(),
        }
    }

    /// Some windows, with only the rows that they have.
    pub(super) fn batch(&self, windows: &[usize]) -> Sequences {
        let (device, mut rows) = (self.rows.device(), Vec::new());
        let mut known = vec![usize::MAX; self.rows.dims()[0]];
        let mut places = Vec::with_capacity(self.places.nrows() * windows.len());
        for of_lag in self.places.rows() {
            for row in windows.iter().map(|&window| of_lag[window]) {
                if known[row] == usize::MAX {
                    known[row] = rows.len();
                    rows.push(row);
                }
                places.push(known[row]);
            }
        }
        // A GPU compiles a shader for each size, so there are few.
        rows.resize(rows.len().next_multiple_of(Sequences::GROUP), 0);
        Sequences {
            rows: self.rows.clone().select(0, indices(&rows, &device)),
            places,
            offsets: self
                .offsets
                .clone()
                .map(|offsets| offsets.select(0, indices(windows, &device))),
            steps: self.places.nrows(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_has_its_residuals_and_their_differences() {
        let squares = Array2::from_shape_fn((40, 1), |(row, _)| (row * row) as f32);
        let windows = Windows::new(squares.view(), &[2, 30, 31], LAGS);
        assert_eq!(windows.current().column(0).to_vec(), [4.0, 900.0, 961.0]);
        let embedded = windows.embed_residuals(Array2::zeros((3, 1)));
        let at = |lag, window| embedded.rows.row(embedded.places[[lag, window]]).to_vec();
        assert_eq!(
            [at(0, 1), at(4, 1), at(24, 1)],
            [[36.0, 13.0, 2.0], [100.0, 20.0, 2.0], [900.0, 59.0, 2.0]]
        );
        assert_eq!([at(0, 0), at(22, 0)], [[0.0; 3], [0.0, 0.5, 1.0]]);
        assert_eq!(embedded.places[[5, 1]], embedded.places[[4, 2]]);
    }
}
