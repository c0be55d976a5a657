//! Taking a log apart into periodic components, by matching pursuit (Mallat and Zhang 1993, IEEE
//! Transactions on Signal Processing 41, 3397): follow the strongest line, subtract it, and repeat.

use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use rayon::prelude::*;
use rustfft::num_complex::Complex;

use super::component::Component;
use super::harmonics::at_passing_frequency;
use super::lines::{Line, Periodogram, windows};
use super::prior::Speedometer;
use super::signal::Signal;
use super::track::{CONVINCING, SHORT_LOG, Track};
use crate::number::mean;

/// A line needs this share of the power of a component that runs at the same time, and this share
/// of any component's.
const FAINTEST: (f64, f64) = (0.008, 0.002);
/// A track must hold this share of its line's power, or it has strayed to another's harmonics.
const HELD: f64 = 0.05;
/// A weak tone that has come this often, for fewer cycles than this, is not followed again.
const RECURRING: (usize, f64) = (16, 150.0);
/// The lines that may fail in one window, and the components that may run at one time.
const MOST_FAILURES: usize = 3;
const MOST_AT_ONCE: usize = 4;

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
    let mut bursts = Vec::<f64>::new();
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
            let is_weak = beside().any(|track| line.power < 0.3 * track.power());
            let is_alike = |frequency: &&f64| (line.frequency / *frequency - 1.0).abs() < 0.08;
            if is_weak && bursts.iter().filter(is_alike).count() >= RECURRING.0 {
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
                    bursts.extend(
                        (is_weak && component.track.cycles() < RECURRING.1)
                            .then_some(line.frequency),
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
    // Pulses may come half as often as the slowest laps. Far slower still, the time's unit is wrong.
    let is_chugging = !track.has_fronts()
        && speedometer.is_too_slow(2.0 / track.period())
        && !speedometer.is_too_slow(30.0 / track.period());
    is_chugging
        || is_multiple(50.0)
        || is_multiple(60.0)
        || (hertz < SLOWEST && interval * FAST_LOG < 1.0)
}
