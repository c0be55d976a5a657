//! Speed and peak, revolution by revolution.

use std::ops::Range;

use ndarray::{Array1, s};

use super::families::Family;
use super::signal::Signal;
use super::{Gauge, Lap, LapStatistics};
use crate::number::mean;

/// A stretch's speed is a ramp if a straight line through its laps changes by this share, and by this
/// many times their scatter about it.
const RAMP: (f64, f64) = (0.03, 2.5);

/// A family's laps within `rows`, with times in rows and speeds in revolutions a row.
pub(super) fn measure(
    family: &Family,
    mode: usize,
    rows: &Range<usize>,
    signal: &Signal,
    gauges: &[Gauge],
) -> Vec<Lap> {
    let mut laps = Vec::new();
    for (component, reading) in &family.components {
        let track = &component.track;
        let live = super::track::live(&track.waveforms);
        // The peaks are read where they are whole, or else where they can be.
        let flaws = |&column: &usize| {
            let Gauge { inverted, clipped, .. } = gauges[signal.channels[column].sensor];
            (!live[column], inverted, clipped)
        };
        let least = (0..live.len()).map(|column| flaws(&column)).min();
        let shown = Vec::from_iter((0..live.len()).filter(|column| Some(flaws(column)) == least));
        let (mut start, end) = (
            track.knots[0].max(rows.start as f64),
            track.knots[track.knots.len() - 1].min(rows.end as f64),
        );
        let mut length = family.waves().frequency.abs().recip();
        loop {
            for _ in 0..3 {
                let passing = (track.phase_at(start + length) - track.phase_at(start)) / length;
                length = reading.waves(passing).frequency.abs().recip();
            }
            if !(length >= 1.0 && start + length <= end) {
                break;
            }
            let highest = |&column: &usize| {
                let values = &signal.columns[column]
                    [start as usize..((start + length) as usize + 1).min(signal.rows())];
                let channel = signal.channels[column];
                channel.level
                    + channel.scale * f64::from(values.iter().copied().fold(f32::NAN, f32::max))
            };
            let peak = mean(shown.iter().map(highest));
            laps.extend(peak.is_finite().then_some(Lap {
                time: start + 0.5 * length,
                speed: length.recip(),
                peak,
                mode,
            }));
            start += length;
        }
    }
    laps.sort_by(|a, b| a.time.total_cmp(&b.time));
    laps
}

pub(super) fn statistics<'a>(laps: impl Iterator<Item = &'a Lap>) -> Option<LapStatistics> {
    let (speeds, peaks): (Vec<_>, Vec<_>) = laps.map(|lap| (lap.speed, lap.peak)).unzip();
    let [speeds, peaks] = [speeds, peaks].map(Array1::from);
    // Squares of the readings could overflow.
    let spread = |values: &Array1<f64>| {
        values.mean().map(|mean| {
            values.fold(0.0, |sum: f64, value| sum.hypot(value - mean))
                / (values.len() as f64).sqrt()
        })
    };
    Some(LapStatistics {
        count: speeds.len(),
        speed: speeds.mean()?,
        speed_std: spread(&speeds)?,
        peak: peaks.mean()?,
        peak_std: spread(&peaks)?,
    })
}

/// The speeds at the first lap and the last, where they clearly differ.
pub(super) fn ramp(laps: &[Lap]) -> Option<[f64; 2]> {
    let times = Array1::from_iter(laps.iter().map(|lap| lap.time));
    let speeds = Array1::from_iter(laps.iter().map(|lap| lap.speed));
    let (times, usual) = (&times - times.mean()?, speeds.mean()?);
    let line = &times * (times.dot(&speeds) / times.dot(&times)) + usual;
    let ends = line.slice(s![..;(laps.len() - 1).max(1)]);
    let change = (ends[ends.len() - 1] - ends[0]).abs();
    (laps.len() >= 20 && change > (RAMP.0 * usual).max(RAMP.1 * (&speeds - &line).std(0.0)))
        .then(|| [ends[0], ends[1]])
}
