//! The map between a log's units and the networks' range.

use ndarray::{Array2, ArrayView2};

use crate::error::{Result, ensure};

/// `scaled = (value − offset) / span`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Scaling {
    pub offset: f64,
    pub span: f64,
}

impl Scaling {
    /// Maps the smallest value to 0 and the largest to 1. `what` names the data in an error.
    pub(super) fn min_max(values: ArrayView2<f64>, what: &str) -> Result<Self> {
        let (low, high) = values
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        ensure!(low < high, "{what} is constant, so there is nothing to learn from it");
        ensure!((high - low).is_finite(), "{what} spans more than a number can hold");
        Ok(Self { offset: low, span: high - low })
    }

    /// Maps values, which are not all the same, to zero mean and unit variance.
    pub(super) fn standard<I: Iterator<Item = f64>>(values: impl Fn() -> I) -> Result<Self> {
        let count = values().count() as f64;
        let offset = values().sum::<f64>() / count;
        let span = (values().map(|value| (value - offset).powi(2)).sum::<f64>() / count).sqrt();
        ensure!(span.is_normal(), "the readings are too large or too small to square");
        Ok(Self { offset, span })
    }

    pub(super) fn scale(self, values: ArrayView2<f64>) -> Array2<f32> {
        Array2::from_shape_fn(values.dim(), |at| ((values[at] - self.offset) / self.span) as f32)
    }

    pub(super) fn restore(self, scaled: ArrayView2<f32>) -> Array2<f64> {
        self.restore_difference(scaled) + self.offset
    }

    /// For a correction or a spread, which has no offset.
    pub(super) fn restore_difference(self, scaled: ArrayView2<f32>) -> Array2<f64> {
        scaled.mapv(|value| f64::from(value) * self.span)
    }
}
