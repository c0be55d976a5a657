//! A time axis that has been checked.

use crate::error::{Result, ensure, invalid};

/// Finite times that never fall.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Times {
    values: Vec<f64>,
    /// A part of an even axis is even, though its rounding alone might not show it.
    is_even: bool,
}

impl Times {
    pub(crate) fn new(values: Vec<f64>, rows: usize) -> Result<Self> {
        ensure!(values.len() == rows, "there are {} times for {rows} rows", values.len());
        if let Some(row) = values.iter().position(|time| !time.is_finite()) {
            return Err(invalid!("row {row}, counted from 0, has no time"));
        }
        if let Some(row) = (1..rows).find(|&row| values[row] < values[row - 1]) {
            return Err(invalid!(
                "the time does not rise at row {row}, counted from 0; `rate` replaces the times"
            ));
        }
        Ok(Self { is_even: first_uneven(&values).is_none(), values })
    }

    /// Some rows, in rising order and evenly spaced.
    pub(crate) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let values = Vec::from_iter(rows.into_iter().map(|row| self.values[row]));
        Self { is_even: self.is_even || first_uneven(&values).is_none(), values }
    }

    pub(crate) fn check_even(&self) -> Result<()> {
        let uneven = (!self.is_even).then(|| first_uneven(self)).flatten();
        uneven.map_or(Ok(()), |row| Err(invalid!(
            "the rows are unevenly spaced in time: the step to row {row} is {}, and the mean is {}; use `resample`, or `rate` if the times are only coarsely rounded",
            self[row] - self[row - 1],
            mean_step(self).unwrap_or(0.0)
        )))
    }
}

impl std::ops::Deref for Times {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values
    }
}

/// The mean step of rising values.
pub(super) fn mean_step(values: &[f64]) -> Option<f64> {
    Some((values.last()? - values[0]) / (values.len() - 1) as f64).filter(|step| *step > 0.0)
}

/// The step of values that rise evenly but for their rounding.
pub(crate) fn even_step(values: &[f64]) -> Option<f64> {
    mean_step(values).filter(|_| first_uneven(values).is_none())
}

/// Times may be rounded. A step half as long again as the mean is a missing row, and a time half a
/// step from its place is a change of rate.
fn first_uneven(times: &[f64]) -> Option<usize> {
    let mean = mean_step(times).unwrap_or(0.0);
    let is_off = |gap: f64| gap.is_nan() || gap.abs() > 0.5 * mean || mean == 0.0;
    let odd_step = (1..times.len()).find(|&row| is_off(times[row] - times[row - 1] - mean));
    odd_step
        .or_else(|| (1..times.len()).find(|&row| is_off(times[row] - times[0] - mean * row as f64)))
}
