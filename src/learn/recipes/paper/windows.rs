//! The networks' inputs: short histories of the sensors.
//!
//! Neighbouring windows share all but one of their rows. So they are kept as a table of distinct rows,
//! and an LSTM multiplies each row by its input weights once.

use burn::tensor::Device;
use ndarray::{Array2, ArrayView2, Axis, s};

use crate::learn::layers::Sequences;
use crate::ops::{Matrix, pick_rows, upload};

/// The rows in a window, which ends at the row to rebuild.
pub(super) const LAGS: usize = 25;
/// In training, a batch's rows are a multiple of this.
const GROUP: usize = 64;

pub(super) struct Windows {
    rows: Array2<f32>,
    /// The row at each `[lag, window]`, oldest lag first.
    places: Array2<usize>,
    /// `[window, sensor]`: taken from the first columns of each of a window's rows.
    offsets: Option<Array2<f32>>,
}

/// The distinct keys in the order of their first use, and the place of every key among them.
fn distinct(keys: impl Iterator<Item = usize>, limit: usize) -> (Vec<usize>, Vec<usize>) {
    let (mut known, mut place_of) = (Vec::new(), vec![usize::MAX; limit]);
    let places = keys.map(|key| {
        if place_of[key] == usize::MAX {
            place_of[key] = known.len();
            known.push(key);
        }
        place_of[key]
    });
    let places = places.collect();
    (known, places)
}

fn by_lag(places: Vec<usize>, lags: usize) -> Array2<usize> {
    Array2::from_shape_vec((lags, places.len() / lags), places).expect("every window has each lag")
}

impl Windows {
    /// The windows of `lags` rows that end at `ends`. Rows before the log's first repeat it.
    pub(super) fn new(readings: ArrayView2<f32>, ends: &[usize], lags: usize) -> Self {
        let keys =
            (1..=lags).flat_map(|lag| ends.iter().map(move |end| (end + lag).saturating_sub(lags)));
        let (rows, places) = distinct(keys, readings.nrows());
        Self { rows: readings.select(Axis(0), &rows), places: by_lag(places, lags), offsets: None }
    }

    /// Each window's last row.
    pub(super) fn current(&self) -> Array2<f32> {
        self.rows.select(Axis(0), &self.places.row(self.places.nrows() - 1).to_vec())
    }

    /// The residuals from each window's current LF estimate at the sensors (equation 32), beside
    /// their first and second differences in time (equations 13 and 14).
    pub(super) fn embed_residuals(&self, lf_at_sensors: Array2<f32>) -> Self {
        let mut earlier = vec![0; self.rows.nrows()];
        for (&row, &before) in self.places.slice(s![1.., ..]).iter().zip(&self.places) {
            earlier[row] = before;
        }
        // A stencil is known by the last of its three rows, and by which of them is its own. At the ends,
        // the first difference is one-sided and the second repeats its neighbour.
        let keys = (0..LAGS).flat_map(|lag| {
            let last = lag.clamp(1, LAGS - 2) + 1;
            self.places.row(last).into_iter().map(move |row| 3 * row + lag + 2 - last)
        });
        let ((stencils, places), sensors) = (distinct(keys, 3 * earlier.len()), self.rows.ncols());
        let mut rows = Array2::zeros((stencils.len(), 3 * sensors));
        for (mut row, stencil) in rows.rows_mut().into_iter().zip(stencils) {
            let (last, own) = (stencil / 3, stencil % 3);
            let three = [earlier[earlier[last]], earlier[last], last];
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
        Self { rows, places: by_lag(places, LAGS), offsets: Some(lf_at_sensors) }
    }

    pub(super) fn upload(&self, device: &Device) -> Resident {
        let (first, count) =
            (self.rows.nrows(), self.offsets.as_ref().map_or(0, |offsets| offsets.nrows() + 1));
        let mut rows = Array2::zeros((first + count, self.rows.ncols()));
        rows.slice_mut(s![..first, ..]).assign(&self.rows);
        self.offsets.as_ref().inspect(|offsets| {
            rows.slice_mut(s![first..first + offsets.nrows(), ..offsets.ncols()]).assign(offsets)
        });
        Resident {
            rows: upload(rows.view(), device),
            places: self.places.clone(),
            offsets: (count > 0).then_some(first),
        }
    }
}

/// Windows on a device.
pub(super) struct Resident {
    rows: Matrix,
    places: Array2<usize>,
    /// As in [`Sequences`].
    offsets: Option<usize>,
}

impl Resident {
    pub(super) fn all(&self) -> Sequences {
        Sequences {
            rows: self.rows.clone(),
            places: self.places.iter().copied().collect(),
            offsets: self.offsets,
            steps: self.places.nrows(),
        }
    }

    /// Some windows, with only the rows that they have.
    pub(super) fn batch(&self, windows: &[usize]) -> Sequences {
        let keys = self
            .places
            .rows()
            .into_iter()
            .flat_map(|of_lag| windows.iter().map(move |&window| of_lag[window]));
        let count = self.rows.dims()[0];
        let (mut rows, places) = distinct(keys, count);
        let offsets = self.offsets.map(|first| {
            rows.extend(windows.iter().map(|window| first + window).chain([count - 1]));
            rows.len() - windows.len() - 1
        });
        // A GPU compiles a shader for each size, so there are few.
        rows.resize(rows.len().next_multiple_of(GROUP), 0);
        Sequences {
            rows: pick_rows(&self.rows, &rows),
            places,
            offsets,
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
