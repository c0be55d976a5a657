//! The working copy of a log: some of its columns, on one scale, with short gaps bridged.

use std::f64::consts::TAU;
use std::ops::Range;

use rayon::prelude::*;
use rustfft::num_complex::Complex;

use crate::number::{median, quantile};
use crate::ring::{Glitches, Sensors};

/// Gaps up to this many rows are bridged by a straight line. Longer ones stay NaN.
const BRIDGED: usize = 64;
/// A column's scale is the RMS of its louder blocks of this many rows.
const BLOCK: usize = 2048;

#[derive(Clone)]
pub(super) struct Signal {
    pub columns: Vec<Vec<f32>>,
    pub channels: Vec<Channel>,
}

/// Where a column came from: reading = `level` + `scale` × value.
#[derive(Clone, Copy)]
pub(super) struct Channel {
    pub sensor: usize,
    /// Its angle, in revolutions.
    pub place: f64,
    pub level: f64,
    pub scale: f64,
    /// The readings that were left out as glitches.
    pub glitches: usize,
}

impl Signal {
    /// Constant and empty columns are left out.
    pub(super) fn new(log: &Sensors) -> Self {
        let sensors = (0..log.angles().count()).into_par_iter();
        let (columns, channels) = sensors.filter_map(|sensor| column(log, sensor)).unzip();
        Self { columns, channels }
    }

    /// Some of the columns. The golden ratio spaces them, so that no two counts of waves look alike.
    pub(super) fn at_most(&self, most: usize) -> Self {
        let (count, mut turn) = (self.columns.len(), 0.0);
        let mut chosen = std::collections::BTreeSet::new();
        while chosen.len() < count.min(most) {
            chosen.insert((turn * count as f64) as usize);
            turn = (turn + std::f64::consts::GOLDEN_RATIO).fract();
        }
        let (columns, channels) = chosen
            .into_iter()
            .map(|index| (self.columns[index].clone(), self.channels[index]))
            .unzip();
        Self { columns, channels }
    }

    pub(super) fn rows(&self) -> usize {
        self.columns.first().map_or(0, Vec::len)
    }

    /// The power of the columns' complex amplitudes, summed in the phases of the travelling wave that
    /// fits them best.
    pub(super) fn strongest_beam(&self, amplitudes: &[Complex<f64>]) -> f64 {
        let beam = |count: i32| {
            let parts = self.channels.iter().zip(amplitudes);
            parts
                .map(|(channel, own)| own * Complex::cis(TAU * f64::from(count) * channel.place))
                .sum::<Complex<f64>>()
        };
        (-16..=16)
            .filter(|&count| count != 0)
            .map(|count| beam(count).norm_sqr())
            .fold(0.0, f64::max)
    }

    /// Each column's variance within blocks of about `width` rows, which leaves out slow drift.
    pub(super) fn variances(&self, rows: Range<usize>, width: usize) -> Vec<f64> {
        let of = |column: &Vec<f32>| {
            let blocks = column[rows.clone()].chunks(width.max(4));
            let (sum, count) = blocks
                .map(|block| (variance(block), block.len() as f64))
                .filter(|(variance, _)| variance.is_finite())
                .fold((0.0, 0.0), |sums, (variance, rows)| {
                    (sums.0 + variance * rows, sums.1 + rows)
                });
            sum / f64::max(count, 1.0)
        };
        self.columns.iter().map(of).collect()
    }
}

pub(super) fn variance(values: &[f32]) -> f64 {
    let first = values.first().copied().unwrap_or(0.0);
    let (sum, square) = values
        .iter()
        .map(|value| f64::from(value - first))
        .fold((0.0, 0.0), |(sum, square), value| (sum + value, square + value * value));
    let count = values.len() as f64;
    square / count - (sum / count).powi(2)
}

fn column(log: &Sensors, sensor: usize) -> Option<(Vec<f32>, Channel)> {
    let mut values = log.readings().column(sensor).to_vec();
    let glitches = Glitches::of(ndarray::aview1(&values)).rows;
    glitches.iter().for_each(|&row| values[row] = f64::NAN);
    bridge(&mut values);
    let level = median(values.iter().copied().step_by((values.len() / 4096) | 1));
    let [low, high] = crate::number::bounds(values.iter().copied());
    let mut column =
        Vec::from_iter(values.iter().map(|value| ((value - level) / (high - low)) as f32));
    let width = BLOCK.min(column.len().div_ceil(2));
    let rms_of = |width| quantile(column.chunks(width).map(variance), 0.98).sqrt();
    // Long gaps may touch every long block.
    let rms = [width, 16].into_iter().map(rms_of).find(|rms| rms.is_normal())?;
    column.iter_mut().for_each(|value| *value /= rms as f32);
    let place = log.angles().degrees()[sensor] / 360.0;
    Some((
        column,
        Channel { sensor, place, level, scale: rms * (high - low), glitches: glitches.len() },
    ))
}

fn bridge(values: &mut [f64]) {
    let mut last: Option<usize> = None;
    for row in 0..=values.len() {
        if values.get(row).is_some_and(|value| value.is_nan()) {
            continue;
        }
        let first = last.map_or(0, |last| last + 1);
        if (1..=BRIDGED).contains(&(row - first)) {
            let ends = [last.map(|last| values[last]), values.get(row).copied()];
            let [from, to] =
                [ends[0].or(ends[1]), ends[1].or(ends[0])].map(|end| end.unwrap_or(f64::NAN));
            let step = (to - from) / (row - first + 1) as f64;
            (first..row).for_each(|gap| values[gap] = from + step * (gap + 1 - first) as f64);
        }
        last = Some(row);
    }
}
