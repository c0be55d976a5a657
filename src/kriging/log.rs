//! The bounded part of a sensor log that training looks at.

use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;

use super::{Filter, GainCache, Process};

/// The readings in one segment of the likelihood. Few sensors need long segments, and can afford them.
const SEGMENT_READINGS: usize = 8192;
const SEGMENT_ROWS: std::ops::RangeInclusive<usize> = 256..=2048;
/// A log of more than this many stretches' rows is sampled by that many, evenly spread.
const STRETCHES: usize = 6;
const SEGMENTS_IN_A_STRETCH: usize = 3;

/// Stretches of a scaled log. A NaN is a missing reading.
#[derive(Clone, Debug)]
pub(crate) struct TrainingLog {
    pub stretches: Vec<Array2<f64>>,
    /// Each sensor's, in radians.
    pub angles: Vec<f64>,
    /// Whether each sensor gave enough readings to learn from.
    pub live: Vec<bool>,
    /// The rows in a segment of the likelihood.
    pub segment_rows: usize,
}

/// The first rows of `count` windows of `length`, spread from the start of `rows` to its end.
pub(super) fn spread(rows: usize, length: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| (rows - length) * index / (count - 1).max(1))
}

impl TrainingLog {
    /// `scale` maps a reading to zero mean and unit variance.
    pub(crate) fn new(
        readings: ArrayView2<f64>,
        angles: Vec<f64>,
        live: Vec<bool>,
        scale: impl Fn(f64) -> f64,
    ) -> Self {
        let rows = readings.nrows();
        let working = live.iter().filter(|&&live| live).count();
        let segment_rows = (SEGMENT_READINGS / working)
            .next_power_of_two()
            .clamp(*SEGMENT_ROWS.start(), *SEGMENT_ROWS.end())
            .min(rows);
        let length = SEGMENTS_IN_A_STRETCH * segment_rows;
        let (length, count) =
            if rows <= STRETCHES * length { (rows, 1) } else { (length, STRETCHES) };
        let stretch = |first: usize| {
            let part = readings.slice(s![first..first + length, ..]);
            Array2::from_shape_fn(
                part.dim(),
                |at| if live[at.1] { scale(part[at]) } else { f64::NAN },
            )
        };
        Self {
            stretches: spread(rows, length, count).map(stretch).collect(),
            angles,
            live,
            segment_rows,
        }
    }

    /// The angles of the live sensors.
    pub(crate) fn live_angles(&self) -> Vec<f64> {
        self.angles
            .iter()
            .zip(&self.live)
            .filter(|(_, live)| **live)
            .map(|(angle, _)| *angle)
            .collect()
    }

    pub(crate) fn rows(&self) -> usize {
        self.stretches.iter().map(Array2::nrows).sum()
    }

    /// The share of the live sensors' readings that is missing.
    pub(crate) fn gap_share(&self) -> f64 {
        let present = self.stretches.iter().flatten().filter(|reading| !reading.is_nan()).count();
        1.0 - present as f64 / (self.rows() * self.live_angles().len()) as f64
    }

    /// The stretches, with short gaps bridged by straight lines and long ones by the mean.
    pub(super) fn bridged(&self) -> Vec<Array2<f64>> {
        const LONGEST_BRIDGE: usize = 8;
        let mut stretches = self.stretches.clone();
        for mut column in stretches.iter_mut().flat_map(|stretch| stretch.columns_mut()) {
            let known: Vec<_> = (0..column.len()).filter(|&row| !column[row].is_nan()).collect();
            for pair in known.windows(2).filter(|pair| pair[1] - pair[0] <= LONGEST_BRIDGE) {
                let slope = (column[pair[1]] - column[pair[0]]) / (pair[1] - pair[0]) as f64;
                (pair[0] + 1..pair[1]).for_each(|row| column[row] = column[row - 1] + slope);
            }
            column.mapv_inplace(|value| if value.is_nan() { 0.0 } else { value });
        }
        stretches
    }

    /// The stretches, with each gap filled by the process's estimate.
    pub(super) fn imputed(&self, process: &Process) -> Vec<Array2<f64>> {
        const LOOK_AHEAD: usize = 3;
        let gains = GainCache::new(process, &self.angles);
        let fill = |stretch: &Array2<f64>| {
            let (mut filter, mut filled) =
                (Filter::new(&gains, &self.live, LOOK_AHEAD), stretch.clone());
            for row in 0..stretch.nrows() + LOOK_AHEAD {
                filter.push(&if row < stretch.nrows() {
                    stretch.row(row).to_vec()
                } else {
                    vec![f64::NAN; self.angles.len()]
                });
                if let Some(row) = row
                    .checked_sub(LOOK_AHEAD)
                    .filter(|&row| stretch.row(row).iter().any(|value| value.is_nan()))
                {
                    let estimate = gains.at_sensors(&filter.state(LOOK_AHEAD));
                    filled
                        .row_mut(row)
                        .iter_mut()
                        .zip(estimate)
                        .filter(|(value, _)| value.is_nan())
                        .for_each(|(value, guess)| *value = guess);
                }
            }
            filled
        };
        self.stretches.par_iter().map(fill).collect()
    }

    /// An upper bound on the standard deviation of the sensors' noise. Third differences remove what
    /// is smooth, and their median ignores the fronts.
    pub(crate) fn noise_ceiling(&self) -> f64 {
        let mut sizes = Vec::new();
        for column in self.stretches.iter().flat_map(|stretch| stretch.columns()) {
            let differences =
                column.windows(4).into_iter().map(|y| (y[3] - y[0] - 3.0 * (y[2] - y[1])).abs());
            sizes.extend(differences.filter(|size| !size.is_nan()));
        }
        if sizes.is_empty() {
            return 0.0;
        }
        let middle = sizes.len() / 2;
        // The median of |N(0, 1)|, and the gain of a third difference on white noise.
        *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 / (0.6745 * 20f64.sqrt())
    }
}
