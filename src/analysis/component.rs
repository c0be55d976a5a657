//! One periodic part of a log: measuring it at each gauge, and adding or subtracting it.

use rayon::prelude::*;

use super::lines::sum;
use super::signal::Signal;
use super::track::Track;
use super::waveform::{Waveform, advanced};
use crate::number::mean;

const FEWEST_BINS: usize = 64;
/// A gauge's gain is the mean of this many frames to each side.
const GAIN_FRAMES: usize = 24;

/// A track, with its part of each gauge's readings.
#[derive(Clone)]
pub(super) struct Component {
    pub track: Track,
    /// Each gauge's mean over the phase, as `[gauge][bin]`.
    pub profiles: Vec<Vec<f32>>,
    /// Whether it is hum, or another slow oscillation that is not the waves'.
    pub is_background: bool,
    /// A multiple or a fraction of its frequency at which its fronts may pass instead.
    pub other_order: Option<f64>,
}

impl Component {
    pub(super) fn measure(mut track: Track, signal: &Signal, is_background: bool) -> Self {
        track.refine(signal);
        if is_background {
            // It has few cycles, so a fine profile would hold much of the waves.
            let profile = |own: &Waveform| {
                (0..FEWEST_BINS)
                    .map(|bin| {
                        advanced(&own.mean, bin as f64 / FEWEST_BINS as f64)
                            .iter()
                            .map(|part| part.re as f32)
                            .sum()
                    })
                    .collect()
            };
            return Self {
                profiles: track.waveforms.iter().map(profile).collect(),
                track,
                is_background,
                other_order: None,
            };
        }
        let bins = (2 * track.period() as usize)
            .clamp(FEWEST_BINS, 512)
            .min((track.rows.len() / 2).max(8));
        let (places, width) =
            (places(&track, bins), (track.stride * track.period()).round() as usize);
        let profile = |column: &Vec<f32>| fold(&column[track.rows.clone()], &places, width, bins);
        Self {
            profiles: signal.columns.par_iter().map(profile).collect(),
            track,
            is_background,
            other_order: None,
        }
    }

    /// Adds it to a signal, `times` over.
    pub(super) fn add_to(&self, signal: &mut Signal, times: f32) {
        let Track { rows, knots, amplitudes, .. } = &self.track;
        let places = places(&self.track, self.profiles[0].len());
        let edge = |frame: usize| match frame {
            0 => 0,
            _ => knots.get(frame).map_or(rows.len(), |&knot| {
                (knot as usize).clamp(rows.start, rows.end) - rows.start
            }),
        };
        signal.columns.par_iter_mut().zip(&self.profiles).enumerate().for_each(
            |(gauge, (column, profile))| {
                let (values, profile) =
                    (&mut column[rows.clone()], [&profile[..], &profile[..1]].concat());
                for frame in (0..knots.len()).step_by(4) {
                    let near = &amplitudes[frame.saturating_sub(GAIN_FRAMES)
                        ..(frame + GAIN_FRAMES + 4).min(knots.len())];
                    let gain = mean(near.iter().map(|all| all[gauge].clamp(-1.0, 3.0))) as f32;
                    let gain = times * if gain.is_nan() || self.is_background { 1.0 } else { gain };
                    let own = edge(frame)..edge(frame + 4).max(edge(frame));
                    for (value, &(bin, share)) in values[own.clone()].iter_mut().zip(&places[own]) {
                        let bin = bin as usize;
                        *value += gain * (profile[bin] + share * (profile[bin + 1] - profile[bin]));
                    }
                }
            },
        );
    }

    pub(super) fn value_at(&self, gauge: usize, phase: f64) -> f32 {
        let profile = &self.profiles[gauge];
        let (bin, share) = place(phase, profile.len());
        let [from, to] = [0, 1].map(|step| profile[(bin as usize + step) % profile.len()]);
        from + share * (to - from)
    }

    /// Its variance at the mean gauge, times its rows.
    pub(super) fn energy(&self) -> f64 {
        mean(self.variances()) * self.track.rows.len() as f64
    }

    /// Its variance at each gauge.
    pub(super) fn variances(&self) -> Vec<f64> {
        self.profiles.iter().map(|profile| super::signal::variance(profile)).collect()
    }
}

/// The bin before a phase, and the share of the way to the next.
fn place(phase: f64, bins: usize) -> (u32, f32) {
    // Phases may start a few frames below 0, and a cast is quicker than `floor`.
    let lifted = phase + 64.0;
    let place = ((lifted - lifted as i64 as f64) * bins as i32 as f64) as f32;
    let bin = (place as i32).clamp(0, bins as i32 - 1);
    (bin as u32, place - bin as f32)
}

/// The [`place`] of each of a track's rows.
fn places(track: &Track, bins: usize) -> Vec<(u32, f32)> {
    let mut places = vec![(0, 0.0); track.rows.len()];
    places.par_chunks_mut(1 << 14).enumerate().for_each(|(chunk, places)| {
        let phases = track.phases(track.rows.start + (chunk << 14));
        places.iter_mut().zip(phases).for_each(|(slot, phase)| *slot = place(phase, bins));
    });
    places
}

/// The mean of the values at each phase, less their level over a few times `width` rows.
fn fold(values: &[f32], places: &[(u32, f32)], width: usize, bins: usize) -> Vec<f32> {
    let (mut sums, width) = (vec![(0f32, 0f32); bins + 1], (4 * width).min(values.len()));
    for (block, (own, places)) in values.chunks(width).zip(places.chunks(width)).enumerate() {
        let whole = &values[(block * width).min(values.len() - width)..][..width];
        let level = sum(whole) / width as f32;
        for (value, &(bin, share)) in own.iter().zip(places).filter(|_| level.is_finite()) {
            for (bin, weight) in [(bin as usize, 1.0 - share), (bin as usize + 1, share)] {
                sums[bin] = (sums[bin].0 + weight * (value - level), sums[bin].1 + weight);
            }
        }
    }
    sums[0] = (sums[0].0 + sums[bins].0, sums[0].1 + sums[bins].1);
    // A phase that no row fell on takes the last one that has some.
    let filled = |bin: usize| {
        (0..bins).map(|back| sums[(bin + bins - back) % bins]).find(|sums| sums.1 > 0.0)
    };
    (0..bins).map(|bin| filled(bin).map_or(0.0, |(sum, weight)| sum / weight)).collect()
}
