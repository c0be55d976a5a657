//! What one wave of a family looks like, measured from the log.
//!
//! Kriging says where each wave is. The raw readings, sorted by their place in a wave, then give its
//! mean shape.

use std::f64::consts::TAU;

use ndarray::Array1;

use crate::kriging::{Family, Filter, GainCache, Process, TrainingLog};
use crate::ring::RingFft;

/// The rows of the log that are measured.
const SAMPLES: usize = 3000;
const LONGEST_LOOK_AHEAD: usize = 150;
/// A place in the wave needs about this many readings to overrule kriging.
const PRIOR_READINGS: f64 = 12.0;
/// The width over which readings are averaged, in bins.
const SMOOTHING: f64 = 0.7;

/// One wavelength, toward larger angles from a front.
pub(super) struct Profile {
    pub shape: Array1<f64>,
    /// How far a wave strays from even spacing: a standard deviation, in wavelengths.
    pub straying: f64,
    /// A short log shows each wave only a few times. The speeds may then be off by this share, and
    /// the spacing by this many wavelengths.
    pub doubt: f64,
    /// The share of the log in which the family is there at all.
    pub presence: f64,
}

/// The family at one row.
struct Snapshot {
    /// Kriged, on `count × bins` points.
    field: Vec<f64>,
    /// The readings, less the other families.
    readings: Vec<f64>,
    strength: f64,
    /// Where each wave's profile starts, in points.
    starts: Vec<usize>,
}

impl Profile {
    /// `clips` says which sensors do.
    pub(super) fn measure(
        family: &Family,
        process: &Process,
        gains: &GainCache,
        log: &TrainingLog,
        clips: &[bool],
        cells: usize,
        horizon: usize,
    ) -> Self {
        let bins = (2 * cells / family.count).next_power_of_two().clamp(64, 512);
        let mut snapshots =
            snapshots(family, process, gains, log, bins, horizon.min(LONGEST_LOOK_AHEAD));
        snapshots.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        let (total, usual) = (snapshots.len(), snapshots[snapshots.len() / 5].strength);
        snapshots.retain(|snapshot| snapshot.strength >= 0.4 * usual);

        for round in 0..3 {
            let shape = average(&snapshots, bins);
            let steepness =
                |bin: usize| (shape[(bin + 1) % bins] - shape[(bin + bins - 1) % bins]).abs();
            let front =
                (0..bins).max_by(|&a, &b| steepness(a).total_cmp(&steepness(b))).unwrap_or(0);
            snapshots.iter_mut().for_each(|snapshot| {
                snapshot.align(&shape, front, if round < 2 { bins / 5 } else { 0 })
            });
        }
        let kriged = average(&snapshots, bins);

        // At a peak, a sensor that clips leaves only its low readings.
        let sees_peaks = |sensor: usize| log.live[sensor] && !clips[sensor];
        let all = 0..log.angles.len();
        let is_any_whole = all.clone().any(sees_peaks);
        let sensors = Vec::from_iter(all.filter(|&sensor| sees_peaks(sensor) || !is_any_whole));
        let placed = snapshots.iter().flat_map(|snapshot| {
            let present = sensors.iter().filter(|&&sensor| !snapshot.readings[sensor].is_nan());
            present.map(|&sensor| {
                (snapshot.bin_at(log.angles[sensor], bins), snapshot.readings[sensor])
            })
        });
        let shape =
            &kriged + local_mean(placed.map(|(bin, reading)| (bin, reading - kriged[bin])), bins);

        let gaps = snapshots.iter().flat_map(|snapshot| {
            (0..family.count).map(|wave| snapshot.gap_after(wave) as f64 / bins as f64 - 1.0)
        });
        Self {
            straying: (0.5 * gaps.map(|gap| gap * gap).sum::<f64>()
                / (snapshots.len() * family.count) as f64)
                .sqrt(),
            doubt: (0.4 / (log.rows() as f64 * family.frequency.abs() * family.count as f64))
                .min(0.15),
            presence: snapshots.len() as f64 / total as f64,
            shape,
        }
    }
}

fn snapshots(
    family: &Family,
    process: &Process,
    gains: &GainCache,
    log: &TrainingLog,
    bins: usize,
    look_ahead: usize,
) -> Vec<Snapshot> {
    let (own, points) = (process.terms[family.term], family.count * bins);
    let is_ours = |term: usize| {
        process.terms[term].is_wave && process.terms[term].keeps_pace_with(&own, log.segment_rows)
    };
    let (mut fft, mut snapshots) = (RingFft::new(points), Vec::new());
    for stretch in &log.stretches {
        let look_ahead = look_ahead.min(stretch.nrows() / 4);
        let mut filter = Filter::new(gains, &log.live, look_ahead);
        for (row, readings) in stretch.rows().into_iter().enumerate() {
            filter.push(&readings.to_vec());
            if row < look_ahead || !row.is_multiple_of((log.rows() / SAMPLES) | 1) {
                continue;
            }
            let mut state = filter.state(look_ahead);
            let mut field = vec![0.0; points];
            gains.on_cells(
                &state,
                |_, mode| f64::from(is_ours(mode.term)).into(),
                &mut fft,
                &mut field,
            );
            let harmonic = fft.forward(&field)[family.count];
            let first = (-harmonic.arg() / TAU * bins as f64).rem_euclid(bins as f64) as usize;

            let is_other_family =
                |part: usize| part / 2 < gains.wave_modes && !is_ours(gains.modes[part / 2].term);
            state
                .iter_mut()
                .enumerate()
                .filter(|(part, _)| !is_other_family(*part))
                .for_each(|(_, value)| *value = 0.0);
            let readings = stretch
                .row(row - look_ahead)
                .into_iter()
                .zip(gains.at_sensors(&state))
                .map(|(reading, others)| reading - others);
            let starts = (0..family.count).map(|wave| first + wave * bins).collect();
            snapshots.push(Snapshot {
                field,
                readings: readings.collect(),
                strength: harmonic.norm(),
                starts,
            });
        }
    }
    snapshots
}

fn average(snapshots: &[Snapshot], bins: usize) -> Array1<f64> {
    let waves = || {
        snapshots
            .iter()
            .flat_map(|snapshot| snapshot.starts.iter().map(move |&start| (snapshot, start)))
    };
    Array1::from_shape_fn(bins, |bin| {
        waves().map(|(snapshot, start)| snapshot.at(start + bin)).sum::<f64>()
            / waves().count() as f64
    })
}

/// A smooth mean of binned values, drawn toward 0 where they are few.
fn local_mean(values: impl Iterator<Item = (usize, f64)>, bins: usize) -> Array1<f64> {
    let mut totals = vec![(0.0, 0.0); bins];
    values.for_each(|(bin, value)| totals[bin] = (totals[bin].0 + value, totals[bin].1 + 1.0));
    Array1::from_shape_fn(bins, |bin| {
        let weigh = |(sum, count), (other, total): (usize, &(f64, f64))| {
            let distance = bin.abs_diff(other).min(bins - bin.abs_diff(other)) as f64 / SMOOTHING;
            let weight = (-0.5 * distance * distance).exp();
            (sum + weight * total.0, count + weight * total.1)
        };
        let (sum, count) = totals.iter().enumerate().fold((0.0, PRIOR_READINGS), weigh);
        sum / count
    })
}

impl Snapshot {
    fn at(&self, point: usize) -> f64 {
        self.field[point % self.field.len()]
    }

    /// Moves each wave's start to its front, looking `reach` points either side of where `shape`
    /// has it.
    fn align(&mut self, shape: &Array1<f64>, front: usize, reach: usize) {
        let (bins, points) = (shape.len(), self.field.len());
        let window =
            || (0..bins / 2).map(|step| (step, (TAU * step as f64 / bins as f64).sin().powi(2)));
        let around = |step: usize| shape[(front + step + bins - bins / 4) % bins];
        let level = window().map(|(step, weight)| weight * around(step)).sum::<f64>()
            / window().map(|(_, weight)| weight).sum::<f64>();
        let pattern: Vec<_> =
            window().map(|(step, weight)| weight * (around(step) - level)).collect();
        for wave in 0..self.starts.len() {
            let expected = self.starts[wave] + front + points;
            let fit = |start: usize| {
                pattern
                    .iter()
                    .enumerate()
                    .map(|(step, part)| part * self.at(start + step - bins / 4))
                    .sum::<f64>()
            };
            let fits = (expected - reach..=expected + reach).map(|start| (fit(start), start));
            self.starts[wave] =
                fits.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(expected, |best| best.1) % points;
        }
    }

    fn gap_after(&self, wave: usize) -> usize {
        let points = self.field.len();
        (self.starts[(wave + 1) % self.starts.len()] + points - self.starts[wave] - 1) % points + 1
    }

    /// Where an angle lies between the fronts on either side of it.
    fn bin_at(&self, angle: f64, bins: usize) -> usize {
        let points = self.field.len() as f64;
        let past =
            |wave: usize| (angle / TAU * points - self.starts[wave] as f64).rem_euclid(points);
        let wave = (0..self.starts.len()).min_by(|&a, &b| past(a).total_cmp(&past(b))).unwrap_or(0);
        (past(wave) / self.gap_after(wave) as f64 * bins as f64).round() as usize % bins
    }
}
