//! Whether rows are evenly spaced in time.

use crate::error::{Result, invalid};

/// The mean step of rising values.
pub(super) fn mean_step(values: &[f64]) -> Option<f64> {
    Some((values.last()? - values[0]) / (values.len() - 1) as f64).filter(|step| *step > 0.0)
}

/// The step of values that rise evenly but for their rounding.
pub(crate) fn even_step(values: &[f64]) -> Option<f64> {
    mean_step(values).filter(|_| check_even(values).is_ok())
}

pub(super) fn check_present(times: &[f64]) -> Result<()> {
    match times.iter().position(|time| !time.is_finite()) {
        Some(row) => Err(invalid!("row {row}, counted from 0, has no time")),
        None => Ok(()),
    }
}

/// Times may be rounded. A step half as long again as the mean is a missing row, and a time half a
/// step from its place is a change of rate.
pub(crate) fn check_even(times: &[f64]) -> Result<()> {
    check_present(times)?;
    let mean = mean_step(times).unwrap_or(0.0);
    let step = |row: usize| times[row] - times[row - 1];
    let odd_step =
        (1..times.len()).find(|&row| (step(row) - mean).abs() > 0.5 * mean || mean == 0.0);
    let astray = || {
        (1..times.len()).find(|&row| (times[row] - times[0] - mean * row as f64).abs() > 0.5 * mean)
    };
    if let Some(row) = odd_step.or_else(astray) {
        return Err(invalid!(
            "the rows are unevenly spaced in time: the step to row {row} is {}, and the mean is {mean}; use --resample, or --rate if the times are only coarsely rounded",
            step(row)
        ));
    }
    Ok(())
}
