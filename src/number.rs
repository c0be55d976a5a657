//! Numbers as people read them, and the few statistics that every module needs.

/// A number to four significant digits, whatever its units.
pub fn figure(value: f64) -> String {
    // Rounding may carry into another digit.
    let value = format!("{value:.3e}")
        .parse()
        .ok()
        .filter(|rounded: &f64| rounded.abs() <= 1e3)
        .unwrap_or(value);
    match value.abs() {
        1e-4..1e6 => format!("{value:.*}", (3.0 - value.abs().log10().floor()).max(0.0) as usize),
        0.0 => "0".to_owned(),
        _ => format!("{value:.3e}"),
    }
}

/// The value that `share` of those that are not NaN lie below. NaN if there are none.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().filter(|value| !value.is_nan()).collect();
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The least and the greatest of the values that are not NaN; ∞ and −∞ if there are none.
pub(crate) fn bounds(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}

/// At most `count` of `0..total`, evenly spread, ends included.
pub(crate) fn evenly(total: usize, count: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    let count = count.min(total);
    (0..count).map(move |index| index * (total - 1) / (count - 1).max(1))
}

/// The largest difference, as a share of the largest expected value or of 1. It is infinite if the
/// lengths differ or a value is NaN.
pub(crate) fn worst_difference(found: &[f64], expected: &[f64]) -> f64 {
    let scale = expected.iter().fold(1f64, |scale, value| scale.max(value.abs()));
    let gaps = found
        .iter()
        .zip(expected)
        .map(|(found, expected)| ((found - expected).abs() / scale).min(f64::INFINITY));
    gaps.fold(if found.len() == expected.len() { 0.0 } else { f64::INFINITY }, f64::max)
}

/// The mean of the finite values. NaN if there are none.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let (sum, count) = finite.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
