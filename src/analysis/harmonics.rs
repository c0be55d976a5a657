//! Telling the frequency with which fronts pass from its harmonics, and from the lines below it.

use std::f64::consts::TAU;
use std::ops::Range;

use rustfft::num_complex::Complex;

use super::lines::{Line, sum};
use super::signal::Signal;
use super::track::{CONVINCING, Track};
use super::waveform::{HARMONICS, Waveform};
use crate::number::mean;

/// A line is checked for being up to this harmonic of a lower one.
const HIGHEST_HARMONIC: usize = 12;
/// The cycles on which one line's power is measured against another's.
const SAMPLED_CYCLES: f64 = 256.0;

/// Some of a signal's cycles, tapered, in which the power of lines that follow a track is measured.
pub(super) struct Excerpt {
    /// The middle of each block of rows.
    pub rows: Vec<f64>,
    columns: Vec<Vec<f64>>,
}

impl Excerpt {
    /// At most [`SAMPLED_CYCLES`] of the longer of two periods from the middle of `rows`, in blocks
    /// that resolve the shorter one's low harmonics.
    pub(super) fn new(signal: &Signal, rows: &Range<usize>, [shorter, longer]: [f64; 2]) -> Self {
        let (rows, block) = (
            super::middle(rows, (SAMPLED_CYCLES * longer) as usize),
            (shorter / 12.0).max(1.0) as usize,
        );
        let count = rows.len() / block;
        let taper = Vec::from_iter((0..count).map(|index| {
            (1.0 - (TAU * (index as f64 + 0.5) / count as f64).cos()) / (count * block) as f64
        }));
        let tapered = |column: &Vec<f32>| {
            let sums = Vec::from_iter(
                column[rows.clone()].chunks_exact(block).map(|block| f64::from(sum(block))),
            );
            let level = mean(sums.iter().copied());
            sums.iter()
                .zip(&taper)
                .map(|(sum, weight)| if sum.is_nan() { 0.0 } else { weight * (sum - level) })
                .collect()
        };
        Self {
            rows: (0..count)
                .map(|index| (rows.start + index * block) as f64 + 0.5 * (block - 1) as f64)
                .collect(),
            columns: signal.columns.iter().map(tapered).collect(),
        }
    }

    /// Half the complex amplitude, at each gauge, of the line with these phases.
    pub(super) fn amplitudes(&self, phases: impl Iterator<Item = f64>) -> Vec<Complex<f64>> {
        let basis = Vec::from_iter(phases.map(|phase| Complex::cis(-TAU * phase)));
        self.columns
            .iter()
            .map(|column| basis.iter().zip(column).map(|(basis, value)| basis * value).sum())
            .collect()
    }
}

/// A harmonic that is a line in its own right: it outweighs the track's fundamental, or has nothing
/// beside it, as when the waves happen to keep step with a slow oscillation.
fn overtone(track: &Track) -> Option<Line> {
    let powers = track.harmonic_powers();
    let h = (1..HARMONICS).max_by(|&a, &b| powers[a].total_cmp(&powers[b]))?;
    let beside = mean(
        [h - 1, h + 1]
            .into_iter()
            .filter(|&other| other > 0)
            .filter_map(|other| powers.get(other).copied()),
    );
    let rows = super::middle(&track.rows, (4.0 * track.stride * track.period()) as usize + 32);
    (powers[h] > 3.0 * powers[0] || (powers[h] > 0.1 * powers[0] && beside < 0.02 * powers[h]))
        .then(|| track.line(rows, (h + 1) as f64))
}

/// Which harmonic the track may follow, if the mounts amplify one, and whether that is the likelier case.
///
/// Unequal or unevenly spaced waves also have lines below their passing frequency. But those are weak,
/// and every gauge shows them alike, where no two resonant mounts do.
fn fundamental(signal: &Signal, track: &Track) -> Option<(usize, bool)> {
    let excerpt = Excerpt::new(signal, &track.rows, [track.period(); 2]);
    let phases = Vec::from_iter(excerpt.rows.iter().map(|&row| track.phase_at(row)));
    let cycles = phases.last()? - phases[0];
    let line = |order: f64| excerpt.amplitudes(phases.iter().map(|phase| order * phase));
    let power = |order: f64| 2.0 * mean(line(order).iter().map(Complex::norm_sqr));
    let own = power(1.0);
    let verdict = |divisor: usize| {
        let (order, lower) = ((divisor as f64).recip(), power((divisor as f64).recip()));
        let is_a_line = || {
            lower
                > 10.0
                    * [-3.0, 3.0]
                        .map(|bins| power(order + bins / cycles))
                        .into_iter()
                        .fold(0.0, f64::max)
        };
        let has_harmonics = || power(if divisor == 2 { 1.5 } else { 2.0 * order }) > 0.01 * lower;
        // Past a resonance, little is left.
        let ends_here = || {
            lower
                > 2.0
                    * [(1.5 * divisor as f64).ceil() * order, 2.0]
                        .map(power)
                        .into_iter()
                        .fold(0.0, f64::max)
        };
        let gauges_differ = || {
            let biphases = line(1.0)
                .into_iter()
                .zip(line(order))
                .map(|(own, lower)| 2.0 * (own.arg() - divisor as f64 * lower.arg()));
            signal.columns.len() == 1
                || biphases.map(Complex::cis).sum::<Complex<f64>>().norm()
                    < 0.97 * signal.columns.len() as f64
        };
        let is_strong = lower > 0.3 * own;
        (lower > 0.02 * own && has_harmonics() && (is_strong || (is_a_line() && ends_here())))
            .then(|| (divisor, is_strong || gauges_differ()))
    };
    (2..=HIGHEST_HARMONIC.min((cycles / 6.0) as usize)).rev().find_map(verdict)
}

/// The track at the frequency with which fronts pass, if that is not the one that it follows; and any
/// multiple or fraction of that frequency at which they may pass instead.
pub(super) fn at_passing_frequency(signal: &Signal, track: Track) -> (Track, Option<f64>) {
    let instead = |line: Option<Line>, track: Track| {
        let other = line.and_then(|line| Track::follow(signal, &line));
        other
            .filter(|other| other.evidence > CONVINCING && other.power() > 0.01 * track.power())
            .unwrap_or(track)
    };
    let track = instead(overtone(&track), track);
    let Some((divisor, is_likely)) = fundamental(signal, &track) else { return (track, None) };
    let (order, period) = ((divisor as f64).recip(), track.period());
    let rows = super::middle(&track.rows, (16.0 * divisor as f64 * period) as usize);
    let track = instead(is_likely.then(|| track.line(rows, order)), track);
    if track.period() < 1.5 * period {
        return (track, Some(order));
    }
    // One gauge that shows the lower line as the stronger settles it.
    let is_weak = |own: &Waveform| {
        own.mean.get(divisor - 1).is_none_or(|harmonic| {
            harmonic.norm_sqr() > 3.0 * own.mean[0].norm_sqr() || *harmonic == Complex::ZERO
        })
    };
    let is_open = track.waveforms.iter().all(is_weak);
    (track, is_open.then_some(divisor as f64))
}
