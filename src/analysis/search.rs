//! Taking a log apart into periodic components, by matching pursuit (Mallat and Zhang 1993, IEEE
//! Transactions on Signal Processing 41, 3397): follow the strongest line, subtract it, and repeat.

use std::collections::{BTreeMap, BinaryHeap};
use std::f64::consts::TAU;
use std::ops::Range;

use rayon::prelude::*;
use rustfft::num_complex::Complex;

use super::lines::{Line, Periodogram, sum, windows};
use super::prior::Speedometer;
use super::signal::Signal;
use super::track::{SHORT_LOG, Track};
use super::waveform::{HARMONICS, Waveform, advanced};
use crate::number::mean;

/// The log of the odds against noise that a component needs.
const CONVINCING: f64 = 20.0;
/// A line needs this share of the power of a component that runs at the same time, and this share
/// of any component's.
const FAINTEST: (f64, f64) = (0.008, 0.002);
/// A track must hold this share of its line's power, or it has strayed to another's harmonics.
const HELD: f64 = 0.05;
/// The lines that may fail in one window, and the components that may run at one time.
const MOST_FAILURES: usize = 3;
const MOST_AT_ONCE: usize = 4;
/// A line is checked for being up to this harmonic of a lower one.
const HIGHEST_HARMONIC: usize = 12;
/// The cycles on which one line's power is measured against another's.
const SAMPLED_CYCLES: f64 = 256.0;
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
    fn measure(mut track: Track, signal: &Signal, is_background: bool) -> Self {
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
fn at_passing_frequency(signal: &Signal, track: Track) -> (Track, Option<f64>) {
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

/// A log of a few cycles cannot show that they repeat, but many gauges can show that they travel.
fn spatial_evidence(signal: &Signal, track: &Track) -> f64 {
    let seen = Vec::from_iter(track.waveforms.iter().map(|own| own.mean[0]));
    let coherence = signal.strongest_beam(&seen)
        / (seen.len() as f64 * seen.iter().map(Complex::norm_sqr).sum::<f64>());
    let variance = mean(signal.variances(track.rows.clone(), (2.0 * track.period()) as usize));
    let is_short = track.knots.len() < SHORT_LOG && 4 * track.rows.len() > 3 * signal.rows();
    let odds = -(seen.len() as f64 - 1.5)
        * (1.01 - coherence).ln()
        * (4.0 * track.power() / variance).min(2.0);
    if is_short { odds.max(0.0) } else { 0.0 }
}

type Plans = BTreeMap<usize, Periodogram>;

fn strongest(
    plans: &mut Plans,
    signal: &Signal,
    rows: &Range<usize>,
    tried: &[f64],
) -> Option<Line> {
    plans
        .entry(rows.len())
        .or_insert_with(|| Periodogram::new(rows.len()))
        .strongest(signal, rows, tried)
}

struct Window {
    rows: Range<usize>,
    line: Option<Line>,
    tried: Vec<f64>,
    /// The components that had been subtracted when its line was found.
    seen: usize,
}

impl Window {
    /// Positive floats sort as their bits do.
    fn priority(&self) -> Option<u64> {
        self.line.as_ref().map(|line| (line.power / line.frequency).to_bits())
    }
}

/// Finds the components, and leaves what they do not explain in `signal`. `interval` is in seconds.
pub(super) fn components(
    signal: &mut Signal,
    interval: Option<f64>,
    speedometer: Speedometer,
) -> Vec<Component> {
    let mut windows: Vec<_> = windows(signal.rows())
        .into_par_iter()
        .map_init(Plans::new, |plans, rows| Window {
            line: strongest(plans, signal, &rows, &[]),
            rows,
            tried: Vec::new(),
            seen: 0,
        })
        .filter(|window| window.line.is_some())
        .collect();
    let mut queue = BinaryHeap::from_iter(
        windows.iter().enumerate().map(|(index, window)| (window.priority(), index)),
    );
    let (mut found, mut plans) = (Vec::<Component>::new(), Plans::new());
    let mut refuted = Vec::<(Range<usize>, f64)>::new();
    while let Some((Some(_), index)) = queue.pop() {
        let window = &mut windows[index];
        let touches =
            |rows: &Range<usize>| rows.start < window.rows.end && window.rows.start < rows.end;
        let is_stale = found[window.seen..].iter().any(|known| touches(&known.track.rows));
        window.seen = found.len();
        if let Some(line) = window.line.take().filter(|_| !is_stale) {
            let centre = line.rows.start.midpoint(line.rows.end);
            let waves =
                || found.iter().filter(|known| !known.is_background).map(|known| &known.track);
            let beside = || waves().filter(|track| track.rows.contains(&centre));
            let least = beside()
                .map(|track| FAINTEST.0 * track.power())
                .chain(waves().map(|track| FAINTEST.1 * track.power()))
                .fold(0.0, f64::max);
            if line.power < least || beside().count() >= MOST_AT_ONCE {
                continue;
            }
            let is_refuted = refuted.iter().rev().take(64).any(|(rows, frequency)| {
                rows.start <= line.rows.start
                    && line.rows.end <= rows.end
                    && (line.frequency / frequency - 1.0).abs() < 0.05
            });
            let track = (!is_refuted).then(|| Track::follow(signal, &line)).flatten();
            let is_real = |track: &Track| {
                track.power() > least.max(HELD * line.power)
                    && track.evidence + spatial_evidence(signal, track) > CONVINCING
            };
            match track {
                Some(track) if is_real(&track) => {
                    let (track, other_order) = at_passing_frequency(signal, track);
                    let is_background = interval
                        .is_some_and(|interval| is_background(&track, interval, speedometer));
                    let component = Component {
                        other_order,
                        ..Component::measure(track, signal, is_background)
                    };
                    component.add_to(signal, -1.0);
                    // A component elsewhere leaves this window's line as it was.
                    window.tried.extend(
                        (!component.track.rows.contains(&centre)).then_some(line.frequency),
                    );
                    found.push(component);
                }
                _ => {
                    refuted.extend(track.map(|track| (track.rows, line.frequency)));
                    window.tried.push(line.frequency);
                }
            }
        }
        if window.tried.len() < MOST_FAILURES {
            window.line = strongest(&mut plans, signal, &window.rows, &window.tried);
            window.seen = found.len();
            queue.push((window.priority(), index));
        }
    }
    // A sine beside much quicker waves is chugging, whatever the time's unit.
    for index in 0..found.len() {
        let track = &found[index].track;
        let is_quicker = |other: &Component| {
            let Component { track: other, is_background, .. } = other;
            !is_background
                && other.has_fronts()
                && 4.0 * other.period() < track.period()
                && other.power() > 0.1 * track.power()
                && 4 * other.overlap(track).len() > track.rows.len()
        };
        found[index].is_background |= !track.has_fronts() && found.iter().any(is_quicker);
    }
    separate(&mut found, signal);
    found
}

/// Measures components that run together again, now that each can be seen without the others.
fn separate(found: &mut [Component], residual: &mut Signal) {
    for index in 0..found.len() {
        let Component { track, is_background, .. } = &found[index];
        let others = || {
            found.iter().enumerate().filter(|(other, own)| {
                *other != index
                    && !own.is_background
                    && 4 * own.track.overlap(track).len() > track.rows.len()
            })
        };
        if *is_background || others().next().is_none() {
            continue;
        }
        // Two families at nearly one frequency may each have drawn the other's loop after them.
        let is_rival = |other: &Track| {
            (other.period() / track.period()).ln().abs() < 0.1
                && other.power() > 0.2 * track.power()
        };
        let was_drawn = others().any(|(_, other)| is_rival(&other.track));
        found[index].add_to(residual, 1.0);
        let rows = super::middle(&track.rows, (24.0 * track.stride * track.period()) as usize);
        let again = was_drawn.then(|| Track::follow(residual, &track.line(rows, 1.0))).flatten();
        let again = again.filter(|again| {
            again.evidence > track.evidence
                && 10 * again.overlap(track).len() > 9 * track.rows.len()
        });
        found[index] = Component {
            other_order: found[index].other_order,
            ..Component::measure(again.unwrap_or_else(|| track.clone()), residual, false)
        };
        found[index].add_to(residual, -1.0);
    }
}

/// A line that holds much of what is left in a log with few of its cycles. It may be waves that have
/// too little time to show that they repeat.
pub(super) fn unproven_line(residual: &Signal) -> Option<Line> {
    const FEW_CYCLES: f64 = 400.0;
    let windows = windows(residual.rows());
    let mut plans = Plans::new();
    let long = windows.iter().filter(|rows| 8 * rows.len() > residual.rows());
    let lines = long.filter_map(|rows| strongest(&mut plans, residual, rows, &[])).filter(|line| {
        let cycles = line.frequency * residual.rows() as f64;
        let variance = mean(residual.variances(line.rows.clone(), (4.0 / line.frequency) as usize));
        (8.0..FEW_CYCLES).contains(&cycles) && line.power > 0.2 * variance
    });
    lines.max_by(|a, b| a.power.total_cmp(&b.power))
}

/// Whether it is the mains or a low harmonic of it, or too slow for any engine that is logged so fast.
fn is_background(track: &Track, interval: f64, speedometer: Speedometer) -> bool {
    /// In hertz: the slowest waves, and the row rate above which the time is surely in seconds.
    const SLOWEST: f64 = 250.0;
    const FAST_LOG: f64 = 10_000.0;
    let hertz = (track.period() * interval).recip();
    let tolerance = 0.01 + 0.2 / track.cycles();
    let is_multiple = |mains: f64| {
        (1..=7).any(|order| (hertz / (mains * f64::from(order)) - 1.0).abs() < tolerance)
    };
    // Far slower still, it is the time's unit that is wrong.
    let is_chugging = !track.has_fronts()
        && speedometer.is_too_slow(track.period().recip())
        && !speedometer.is_too_slow(30.0 / track.period());
    is_chugging
        || is_multiple(50.0)
        || is_multiple(60.0)
        || (hertz < SLOWEST && interval * FAST_LOG < 1.0)
}
