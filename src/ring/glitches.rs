//! Readings far outside all others: a spark, an overflow, or a logger's mark for no value.

use std::borrow::Cow;

use ndarray::ArrayView1;
use rayon::prelude::*;

use super::Sensors;

/// A glitch lies this many of a sensor's usual ranges outside that range.
const REACH: f64 = 4.0;

/// What one sensor's readings show.
#[derive(Clone, Default)]
pub(crate) struct Glitches {
    /// What a reading must lie within, if the log can tell.
    pub bounds: Option<[f64; 2]>,
    pub rows: Vec<usize>,
}

pub(crate) fn is_outside(reading: f64, bounds: Option<[f64; 2]>) -> bool {
    bounds.is_some_and(|[low, high]| reading < low || reading > high)
}

impl Glitches {
    fn bounds_of(readings: ArrayView1<f64>) -> Option<[f64; 2]> {
        let mut present = Vec::from_iter(readings.iter().copied().filter(|value| !value.is_nan()));
        // A logger's mark for no value may repeat any number of times.
        let extremes = crate::number::bounds(present.iter().copied());
        present.retain(|value| !extremes.contains(value));
        let last = present.len().checked_sub(1)?;
        // More than this at either end could be all the peaks of a brief firing.
        let left_out = (present.len() / 200).min(20).max(present.len() / 10_000);
        let [low, high] = [left_out, last - left_out]
            .map(|rank| *present.select_nth_unstable_by(rank, f64::total_cmp).1);
        let margin = REACH * (high - low);
        margin.is_normal().then_some([low - margin, high + margin])
    }

    pub(crate) fn of(readings: ArrayView1<f64>) -> Self {
        let bounds = Self::bounds_of(readings);
        let is_glitch = |&row: &usize| is_outside(readings[row], bounds);
        Self { bounds, rows: (0..readings.len()).filter(is_glitch).collect() }
    }
}

impl Sensors {
    /// The log with its glitches missing, and each sensor's.
    pub(crate) fn screened(&self) -> (Cow<'_, Self>, Vec<Glitches>) {
        let of_sensor = |sensor| Glitches::of(self.readings.column(sensor));
        let found: Vec<_> = (0..self.angles.count()).into_par_iter().map(of_sensor).collect();
        let mut log = Cow::Borrowed(self);
        for (sensor, glitches) in found.iter().enumerate() {
            glitches.rows.iter().for_each(|&row| log.to_mut().readings[[row, sensor]] = f64::NAN);
        }
        (log, found)
    }
}
