//! The networks' inputs: short histories of the sensors.

use burn::tensor::{Device, Tensor};
use ndarray::{Array3, ArrayView2, Axis, s};

use crate::ops::upload;

/// The rows in a window, which ends at the row to rebuild.
pub(super) const LAGS: usize = 25;

/// `[lag, window, sensor]`, oldest lag first.
pub(super) struct Windows(Array3<f32>);

impl Windows {
    /// The windows that end at `ends`. Rows before the log's first repeat it.
    pub(super) fn new(readings: ArrayView2<f32>, ends: &[usize]) -> Self {
        let mut windows = Array3::zeros((LAGS, ends.len(), readings.ncols()));
        for (lag, mut rows) in windows.outer_iter_mut().enumerate() {
            for (mut row, end) in rows.outer_iter_mut().zip(ends) {
                row.assign(&readings.row((end + lag + 1).saturating_sub(LAGS)));
            }
        }
        Self(windows)
    }

    /// Each window's last row.
    pub(super) fn current(&self) -> ArrayView2<'_, f32> {
        self.0.index_axis(Axis(0), LAGS - 1)
    }

    /// The residuals from each window's current LF estimate at the sensors (equation 32), beside
    /// their first and second differences in time (equations 13 and 14).
    pub(super) fn embed_residuals(&self, lf_at_sensors: ArrayView2<f32>) -> Self {
        let (_, count, sensors) = self.0.dim();
        let at = |lag: usize| self.0.index_axis(Axis(0), lag);
        let mut embedded = Array3::zeros((LAGS, count, 3 * sensors));
        for (lag, mut rows) in embedded.outer_iter_mut().enumerate() {
            // At the ends, the first difference is one-sided and the second repeats its neighbour.
            let (before, after, centre) =
                (lag.max(1) - 1, (lag + 1).min(LAGS - 1), lag.clamp(1, LAGS - 2));
            rows.slice_mut(s![.., ..sensors]).assign(&(&at(lag) - &lf_at_sensors));
            rows.slice_mut(s![.., sensors..2 * sensors])
                .assign(&((&at(after) - &at(before)) / (after - before) as f32));
            rows.slice_mut(s![.., 2 * sensors..])
                .assign(&(&at(centre + 1) - &at(centre) * 2.0 + at(centre - 1)));
        }
        Self(embedded)
    }

    pub(super) fn upload(&self, device: &Device) -> Tensor<3> {
        let (lags, count, width) = self.0.dim();
        let flat = self
            .0
            .view()
            .into_shape_with_order((lags * count, width))
            .expect("windows are contiguous");
        upload(flat, device).reshape([lags, count, width])
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::*;

    #[test]
    fn windows_end_at_their_row_and_the_embedding_differentiates_them() {
        let squares = Array2::from_shape_fn((40, 1), |(row, _)| (row * row) as f32);
        let windows = Windows::new(squares.view(), &[30, 2]);
        assert_eq!(windows.current(), array![[900.0], [4.0]]);
        assert_eq!(windows.0.slice(s![0, .., 0]), array![36.0, 0.0]);

        let embedded = windows.embed_residuals(array![[100.0], [0.0]].view()).0;
        assert_eq!(embedded.slice(s![0, 0, ..]), array![-64.0, 13.0, 2.0]);
        assert_eq!(embedded.slice(s![4, 0, ..]), array![0.0, 20.0, 2.0]);
        assert_eq!(embedded.slice(s![LAGS - 1, 0, ..]), array![800.0, 59.0, 2.0]);
    }
}
