//! How close an estimate is to the truth.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{ArrayView2, Zip, s};

use super::{Angles, Field, Sensors};
use crate::error::{Result, ensure};

/// SSIM's window is this many rows and cells.
const WINDOW: usize = 7;
/// Its K₁ and K₂, which keep it finite where the means or the variances vanish.
const STABILISERS: [f64; 2] = [0.01, 0.03];

/// A 90% interval reaches this many standard deviations either way.
pub(crate) const NINETY_PERCENT: f64 = 1.645;

/// An estimate's scores over some rows.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Scores {
    /// The root of the mean squared error, in the fields' units.
    pub rmse: f64,
    /// Structural similarity, as scikit-image computes it by default, with the truth's range.
    /// `None` for fewer than seven rows or cells, or a constant truth.
    pub ssim: Option<f64>,
}

/// An estimate's scores beside those of the simple answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Scoreboard {
    /// The estimate, as `field`, then `kriging`, `interpolation` and `constant` where they are known.
    pub scores: Vec<(&'static str, Scores)>,
    /// The rows that were scored.
    pub rows: Range<usize>,
    /// See [`coverage`].
    pub coverage: Option<f64>,
}

impl Scoreboard {
    /// Scores `rows` of an estimate, and of all that can be had from what came with it.
    pub fn new(
        field: &Field,
        kriging: Option<&Field>,
        std: Option<&Field>,
        sensors: Option<&Sensors>,
        truth: &Field,
        rows: Range<usize>,
    ) -> Result<Self> {
        let [lines, constant] = [Sensors::interpolate, Sensors::constant]
            .map(|simple| sensors.map(|sensors| simple(sensors, truth.cells())));
        let estimates = [
            ("field", Some(field)),
            ("kriging", kriging),
            ("interpolation", lines.as_ref()),
            ("constant", constant.as_ref()),
        ];
        let scores = estimates.into_iter().filter_map(|(name, estimate)| {
            Some(score(estimate?, truth, rows.clone()).map(|scores| (name, scores)))
        });
        Ok(Self {
            scores: scores.collect::<Result<_>>()?,
            rows: rows.clone(),
            coverage: std.zip(sensors).map_or(Ok(None), |(std, sensors)| {
                coverage(field, std, truth, sensors.angles(), rows)
            })?,
        })
    }

    /// The scores, by name.
    pub fn by_name(&self) -> std::collections::BTreeMap<&'static str, Scores> {
        self.scores.iter().copied().collect()
    }
}

/// Scores `rows` of an estimate against the same rows of the truth.
///
/// The two must have one shape. If their cells lie at different angles, the estimate is
/// interpolated to the truth's.
pub fn score(estimate: &Field, truth: &Field, rows: Range<usize>) -> Result<Scores> {
    let estimate = aligned(estimate, truth, &rows)?;
    let (estimate, truth) =
        (estimate.values.slice(s![rows.clone(), ..]), truth.values.slice(s![rows, ..]));
    let squares = Zip::from(estimate).and(truth).fold(0.0, |sum, a, b| sum + (a - b) * (a - b));
    Ok(Scores { rmse: (squares / truth.len() as f64).sqrt(), ssim: ssim(estimate, truth) })
}

/// The share of the cells between sensors, over `rows`, whose truth lies within ±1.645 `std` of the
/// estimate. `None` if every cell has a sensor.
pub fn coverage(
    estimate: &Field,
    std: &Field,
    truth: &Field,
    sensors: &Angles,
    rows: Range<usize>,
) -> Result<Option<f64>> {
    let (estimate, std) = (aligned(estimate, truth, &rows)?, aligned(std, truth, &rows)?);
    let angles = truth.angles();
    let is_between =
        |&cell: &usize| sensors.degrees().iter().all(|sensor| (sensor - angles[cell]).abs() > 1e-6);
    let cells: Vec<_> = (0..truth.cells()).filter(is_between).collect();
    let places = rows.clone().flat_map(|row| cells.iter().map(move |&cell| [row, cell]));
    let covered = places
        .filter(|&at| {
            (estimate.values[at] - truth.values[at]).abs() <= NINETY_PERCENT * std.values[at]
        })
        .count();
    Ok((!cells.is_empty()).then(|| covered as f64 / (rows.len() * cells.len()) as f64))
}

/// The estimate on the truth's cells, once both are found fit to compare.
fn aligned<'a>(estimate: &'a Field, truth: &Field, rows: &Range<usize>) -> Result<Cow<'a, Field>> {
    ensure!(
        estimate.values.dim() == truth.values.dim(),
        "the shapes differ: the field has {} rows of {} cells, and the truth {} rows of {}",
        estimate.rows(),
        estimate.cells(),
        truth.rows(),
        truth.cells()
    );
    ensure!(
        !rows.is_empty() && rows.end <= truth.rows(),
        "rows {rows:?} are not within the {} rows",
        truth.rows()
    );
    estimate.check_finite("the field")?;
    truth.check_finite("the truth")?;
    Ok(if (estimate.first_angle - truth.first_angle).abs() < 1e-6 {
        Cow::Borrowed(estimate)
    } else {
        Cow::Owned(estimate.regrid(truth.cells(), truth.first_angle))
    })
}

/// Wang, Bovik, Sheikh and Simoncelli (2004), IEEE Transactions on Image Processing 13, 600.
fn ssim(estimate: ArrayView2<f64>, truth: ArrayView2<f64>) -> Option<f64> {
    let (low, high) = truth.fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
    let (rows, cells) = truth.dim();
    if rows < WINDOW || cells < WINDOW || low == high {
        return None;
    }
    let [c1, c2] = STABILISERS.map(|k| (k * (high - low)).powi(2));
    let count = (WINDOW * WINDOW) as f64;
    let add = |a: [f64; 5], b: &[f64; 5]| std::array::from_fn(|moment| a[moment] + b[moment]);

    let mut total = 0.0;
    let mut columns = vec![[0.0; 5]; cells];
    for top in 0..=rows - WINDOW {
        columns.fill([0.0; 5]);
        for row in top..top + WINDOW {
            for ((sums, x), y) in columns.iter_mut().zip(estimate.row(row)).zip(truth.row(row)) {
                // Measured from the lowest value, a large offset costs the variances no digits.
                let (x, y) = (x - low, y - low);
                *sums = add(*sums, &[x, y, x * x, y * y, x * y]);
            }
        }
        for window in columns.windows(WINDOW) {
            let [x, y, xx, yy, xy] = window.iter().fold([0.0; 5], add);
            let covariance = |a: f64, b: f64, ab: f64| (ab - a * b / count) / (count - 1.0);
            let (mean_x, mean_y) = (low + x / count, low + y / count);
            total += (2.0 * mean_x * mean_y + c1) * (2.0 * covariance(x, y, xy) + c2)
                / ((mean_x * mean_x + mean_y * mean_y + c1)
                    * (covariance(x, x, xx) + covariance(y, y, yy) + c2));
        }
    }
    Some(total / ((rows - WINDOW + 1) * (cells - WINDOW + 1)) as f64)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn a_perfect_estimate_scores_perfectly_and_an_offset_shows_in_full() {
        let truth =
            Field::new(Array2::from_shape_fn((9, 12), |(t, i)| (t as f64 + 0.7 * i as f64).sin()));
        let perfect = score(&truth, &truth, 0..9).unwrap();
        assert!(perfect.rmse == 0.0 && (perfect.ssim.unwrap() - 1.0).abs() < 1e-12);
        let offset = score(&Field::new(&truth.values + 0.25), &truth, 6..9).unwrap();
        assert!((offset.rmse - 0.25).abs() < 1e-12 && offset.ssim.is_none());
    }
}
