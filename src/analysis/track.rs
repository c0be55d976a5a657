//! Following a spectral line through the log, cycle by cycle, for as long as its waveform lasts.
//!
//! A track knows nothing of counts or directions. Each gauge has a waveform of its own, which takes
//! up its gain, sign, delay and resonance.

use std::ops::Range;

use rayon::prelude::*;

use super::lines::Line;
use super::signal::Signal;
use super::waveform::{
    Frame, HARMONICS, Harmonics, Waveform, advanced, bicoherence, demodulate, steadiness,
};
use crate::number::{mean, median};

/// Frames are a whole number of cycles apart, and at least this many rows; or, to save time in a long
/// log, this many.
const FEWEST_ROWS: (f64, f64) = (3.0, 8.0);
const LONG_LOG: usize = 20_000;
/// How far a frame's phase is expected to miss its forecast, in cycles, and the share of a miss that
/// corrects the frequency.
const PHASE_SPREAD: f64 = 0.04;
const FREQUENCY_GAIN: f64 = 0.15;
/// The frames that the waveform remembers while it is followed.
const MEMORY: f64 = 64.0;
/// A waveform has gone from a gauge below this share of its usual amplitude, once Page's CUSUM test
/// has this much evidence.
const GONE: f64 = 0.45;
const ALARM: f64 = 18.0;
/// The log of the odds against noise that a component needs.
pub(super) const CONVINCING: f64 = 20.0;
/// A line is followed beyond its window if it has this much evidence there, or if the log has fewer
/// frames than this.
const PROMISING: f64 = 3.0;
pub(super) const SHORT_LOG: usize = 12;
/// The fewest frames that give a waveform.
const FEW_FRAMES: usize = 6;
/// A gauge is silent below this share of its usual power.
const SILENT: f64 = 0.05;
/// A gauge counts if it shows this share of the clearest one's harmonics.
const LEAST_CLARITY: f64 = 0.2;

#[derive(Clone)]
pub(super) struct Track {
    /// The row at which each frame's phase is 0.
    pub knots: Vec<f64>,
    /// The cycles from one frame to the next.
    pub stride: f64,
    pub rows: Range<usize>,
    pub waveforms: Vec<Waveform>,
    /// Each gauge's amplitude in each frame, as `[frame][gauge]`. NaN in a gap.
    pub amplitudes: Vec<Vec<f64>>,
    /// The log of the odds against noise.
    pub evidence: f64,
}

/// One frame, as it was forecast and once it is in phase.
struct Step {
    knot: f64,
    period: f64,
    forecast: Frame,
    frame: Frame,
}

/// A phase-locked loop.
struct Follower<'a> {
    signal: &'a Signal,
    stride: f64,
}

/// Watches the amplitude at a gauge, or the mean of all.
#[derive(Clone, Copy)]
struct Cusum {
    variance: f64,
    sum: f64,
    /// The steps before the sum left 0.
    since: usize,
}

impl Follower<'_> {
    fn step(&self, waveforms: &[Waveform], knot: f64, period: f64) -> Step {
        let forecast = demodulate(self.signal, knot, period, self.stride * period);
        let lag = Waveform::lag(waveforms, &forecast, PHASE_SPREAD * self.stride.sqrt());
        let frame = forecast.iter().map(|own| own.map(|own| advanced(&own, lag))).collect();
        Step { knot: knot + lag * period, period, forecast, frame }
    }

    /// Steps away from `from`, within `rows`, until `accept` says to stop.
    fn run(
        &self,
        waveforms: &mut [Waveform],
        from: &Step,
        way: f64,
        rows: &Range<usize>,
        mut accept: impl FnMut(&mut [Waveform], &Step) -> bool,
    ) -> Vec<Step> {
        let (mut knot, mut period, mut steps) = (from.knot, from.period, Vec::new());
        loop {
            let next = knot + way * self.stride * period;
            if next < rows.start as f64 || next >= rows.end as f64 || period < 2.0 {
                return steps;
            }
            let step = self.step(waveforms, next, period);
            period += FREQUENCY_GAIN * way * (step.knot - next) / self.stride;
            knot = step.knot;
            let goes_on = accept(waveforms, &step);
            steps.push(step);
            if !goes_on {
                return steps;
            }
        }
    }

    /// Follows the waveform of some steps both ways, from where they show it best.
    fn grow(&self, known: &[Step]) -> Option<Vec<Step>> {
        let (waveforms, gauges) = (waveforms_of(known), self.signal.columns.len());
        let amplitudes =
            Vec::from_iter(known.iter().map(|step| watched(&waveforms, &step.frame)[gauges]));
        let around = |&index: &usize| {
            median(
                amplitudes[index.saturating_sub(3)..(index + 4).min(known.len())].iter().copied(),
            )
        };
        let inner = known.len() / 4..known.len() - known.len() / 4;
        let best = &known[inner
            .filter(|index| around(index) > 0.0)
            .max_by(|a, b| around(a).total_cmp(&around(b)))?];
        let middle = self.step(&waveforms, best.knot, best.period);
        // A short window may hold two families. The first run settles on one, and the second must keep to it.
        let way = if 2.0 * middle.knot < self.signal.rows() as f64 { 1.0 } else { -1.0 };
        let first = self.run_out(known, &middle, way);
        let known = if first.len() > 2 * known.len() {
            &first[..first.len().min(2 * MEMORY as usize)]
        } else {
            known
        };
        let second = self.run_out(known, &middle, -way);
        Some(if way > 0.0 { joined(second, middle, first) } else { joined(first, middle, second) })
    }

    /// Runs to the end of the waveform, at any gauge that shows it well.
    fn run_out(&self, known: &[Step], from: &Step, way: f64) -> Vec<Step> {
        let gauges = self.signal.columns.len();
        let mut waveforms = waveforms_of(known);
        let seen = Vec::from_iter(known.iter().map(|step| watched(&waveforms, &step.frame)));
        let start = |channel: usize| {
            let misses =
                seen.iter().map(|all| (all[channel] - 1.0).powi(2)).filter(|miss| miss.is_finite());
            // The first frames made the waveform, and so fit it too well.
            Cusum { variance: 1.5 * misses.sum::<f64>() / seen.len() as f64, sum: 0.0, since: 0 }
        };
        let (mut tests, mut count) = (Vec::from_iter((0..gauges + 2).map(start)), 0);
        let mut steps =
            self.run(&mut waveforms, from, way, &(0..self.signal.rows()), |waveforms, step| {
                count += 1;
                let frame = without_the_dead(waveforms, &step.frame);
                let amplitudes = watched(waveforms, &frame);
                for (test, amplitude) in tests.iter_mut().zip(&amplitudes) {
                    let deficit = (GONE - amplitude.clamp(-0.1, 2.0)) / test.variance.max(0.06);
                    // A gap, or a death, clears it.
                    test.sum = (test.sum + deficit).max(0.0);
                    test.since = if test.sum == 0.0 { count } else { test.since };
                }
                if tests.iter().all(|test| test.sum < 0.25 * ALARM) {
                    Waveform::add_frame(waveforms, &frame, MEMORY);
                    for (test, amplitude) in tests
                        .iter_mut()
                        .zip(&amplitudes)
                        .filter(|(_, amplitude)| amplitude.is_finite())
                    {
                        test.variance +=
                            ((amplitude - 1.0).powi(2).min(4.0) - test.variance) / 32.0;
                    }
                }
                tests.iter().all(|test| test.sum < ALARM)
            });
        let failed = tests.iter().filter(|test| test.sum > 0.4 * ALARM);
        steps.truncate(failed.map(|test| test.since).min().unwrap_or(count));
        steps
    }
}

/// Which gauges show their waveform well enough to count.
pub(super) fn live(waveforms: &[Waveform]) -> Vec<bool> {
    let clearest = waveforms.iter().map(Waveform::clarity).fold(0.0, f64::max);
    waveforms.iter().map(|own| own.clarity() > LEAST_CLARITY * clearest.min(2.0)).collect()
}

/// The amplitude at each clear gauge, with NaN for the others. Then their mean; and last that of the
/// odd harmonics alone, which twice as many waves lack.
fn watched(waveforms: &[Waveform], frame: &Frame) -> Vec<f64> {
    let clearest = waveforms.iter().map(Waveform::clarity).fold(0.0, f64::max);
    // A dead gauge's noise may seem to repeat for a few frames.
    let live = Vec::from_iter(waveforms.iter().map(|own| own.clarity() > LEAST_CLARITY * clearest));
    let amplitudes = |step: usize| {
        let gauges = waveforms.iter().zip(frame).zip(&live);
        gauges.map(move |((own, harmonics), &is_live)| {
            harmonics
                .filter(|_| is_live)
                .map_or(f64::NAN, |harmonics| own.amplitude_in(&harmonics, step))
        })
    };
    let mut all = Vec::from_iter(amplitudes(1));
    all.extend([mean(all.iter().copied()), mean(amplitudes(2))]);
    all
}

/// A gauge that falls silent while most do not has died, and says nothing about the waves.
fn without_the_dead(waveforms: &[Waveform], frame: &Frame) -> Frame {
    let is_silent = |(own, harmonics): (&Waveform, &Option<Harmonics>)| {
        harmonics.is_some_and(|all| {
            all.iter().map(|part| part.norm_sqr()).sum::<f64>()
                < SILENT * own.power.iter().sum::<f64>()
        })
    };
    let silent = Vec::from_iter(waveforms.iter().zip(frame).map(is_silent));
    let are_few = 2 * silent.iter().filter(|&&is_silent| is_silent).count() <= silent.len();
    frame
        .iter()
        .zip(silent)
        .map(|(own, is_silent)| own.filter(|_| !(is_silent && are_few)))
        .collect()
}

/// The log of the odds against noise. Frames that were turned into phase would flatter noise, so the
/// forecasts are judged. Those follow it a little too, since each frame overlaps the last.
fn odds(steps: &[Step]) -> f64 {
    let gauges = steps[0].forecast.len();
    let chance = 3.0 + (gauges as f64 / 4.0).max(1.0).ln() + 0.05 * steps.len() as f64;
    let at_gauge = |gauge: usize| {
        let frames = Vec::from_iter(steps.iter().filter_map(|step| step.forecast[gauge].as_ref()));
        steadiness(&frames)
            .into_iter()
            .chain(bicoherence(&frames))
            .map(|odds| (odds - chance).max(0.0))
    };
    let (sum, most) = (0..gauges)
        .flat_map(at_gauge)
        .fold((0.0, 0f64), |all, odds| (all.0 + odds, all.1.max(odds)));
    // The loop can lock on to one band of noise at one gauge.
    sum - most.min(0.2 * steps.len() as f64)
}

fn waveforms_of(steps: &[Step]) -> Vec<Waveform> {
    Waveform::of(steps.iter().map(|step| &step.frame), steps[0].frame.len())
}

fn clarity(steps: &[Step]) -> f64 {
    mean(waveforms_of(steps).iter().map(Waveform::clarity))
}

/// A few steps that repeat much better than all do, as those on one side of a change of mode would.
fn purest(steps: &[Step]) -> Option<&[Step]> {
    let parts =
        steps.windows(FEW_FRAMES).step_by(steps.len() / 32 + 1).map(|part| (clarity(part), part));
    let (best, part) = parts.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best > 1.2 * clarity(steps) + 1.0).then_some(part)
}

fn joined(mut before: Vec<Step>, middle: Step, after: Vec<Step>) -> Vec<Step> {
    before.reverse();
    before.extend(std::iter::once(middle).chain(after));
    before
}

impl Track {
    /// `None` if the line does not repeat even in its own window.
    pub(super) fn follow(signal: &Signal, line: &Line) -> Option<Self> {
        let (period, gauges) = (line.frequency.recip(), signal.columns.len());
        // A window must also be long enough to tell the line from its image about half the row rate.
        let fewest = if signal.rows() < LONG_LOG { FEWEST_ROWS.0 } else { FEWEST_ROWS.1 };
        let follower = Follower {
            signal,
            stride: (fewest / period).max(1.25 / (period - 2.0).max(0.15)).ceil(),
        };
        // The line's power comes from the middle of its window.
        let margin = if line.rows.len() as f64 > 8.0 * period { line.rows.len() / 6 } else { 0 };
        let rows = line.rows.start + margin..line.rows.end - margin;
        let count = (rows.len() as f64 / (follower.stride * period)).round().max(2.0) as usize;
        let knot = |index: usize| {
            0.5 * (rows.start + rows.end) as f64
                + (index as f64 - 0.5 * (count - 1) as f64) * follower.stride * period
        };
        let frames = Vec::from_iter(
            (0..count)
                .map(|index| demodulate(signal, knot(index), period, follower.stride * period)),
        );
        let mut waveforms = Waveform::of(&frames, gauges);

        let middle = follower.step(&waveforms, knot(count / 2), period);
        let [before, after] =
            [-1.0, 1.0].map(|way| follower.run(&mut waveforms, &middle, way, &rows, |_, _| true));
        let window = joined(before, middle, after);
        let is_short = 2 * line.rows.len() > signal.rows() && window.len() < SHORT_LOG;
        if !is_short && odds(&window) < PROMISING {
            return None;
        }
        let mut steps = follower.grow(purest(&window).unwrap_or(&window))?;
        // A waveform that is a mix of two modes' is found in both, and never ends.
        let purer = purest(&steps).and_then(|part| follower.grow(part));
        if let Some(purer) =
            purer.filter(|purer| purer.len() > FEW_FRAMES && clarity(purer) > clarity(&steps) + 2.0)
        {
            steps = purer;
        }
        let mut track = Self {
            knots: steps.iter().map(|step| step.knot).collect(),
            stride: follower.stride,
            rows: 0..0,
            waveforms: waveforms_of(&steps),
            amplitudes: Vec::new(),
            evidence: odds(&steps),
        };
        (steps.len() >= 2).then(|| {
            track.rows = track.span(signal.rows());
            track
        })
    }

    /// Half a frame past each end, or to the log's end where no further frame would fit.
    fn span(&self, rows: usize) -> Range<usize> {
        let step = self.stride * self.period();
        let [first, last] = [self.knots[0], self.knots[self.knots.len() - 1]];
        (if first < 2.0 * step { 0 } else { (first - 0.5 * step) as usize })
            ..if last + 2.0 * step > rows as f64 { rows } else { (last + 0.5 * step) as usize }
    }

    /// Puts every frame in phase with the whole track's waveform, and measures that again.
    pub(super) fn refine(&mut self, signal: &Signal) {
        let (follower, last) = (Follower { signal, stride: self.stride }, self.knots.len() - 1);
        let step = |index: usize| {
            let [from, to] = [index.saturating_sub(2), (index + 2).min(last)];
            let period = (self.knots[to] - self.knots[from]) / ((to - from) as f64 * self.stride);
            let step = follower.step(&self.waveforms, self.knots[index], period.max(2.0));
            (step.knot, step.frame)
        };
        let (knots, frames): (Vec<_>, Vec<_>) =
            (0..last + 1).into_par_iter().with_min_len(64).map(step).unzip();
        self.waveforms = Waveform::of(&frames, signal.columns.len());
        self.amplitudes = frames.iter().map(|frame| watched(&self.waveforms, frame)).collect();
        self.knots = knots;
    }

    /// The mean rows in a cycle.
    pub(super) fn period(&self) -> f64 {
        (self.knots[self.knots.len() - 1] - self.knots[0])
            / (self.stride * (self.knots.len() - 1) as f64)
    }

    pub(super) fn cycles(&self) -> f64 {
        self.rows.len() as f64 / self.period()
    }

    /// Each harmonic's variance at the mean gauge.
    pub(super) fn harmonic_powers(&self) -> [f64; HARMONICS] {
        std::array::from_fn(|h| mean(self.waveforms.iter().map(|own| 0.5 * own.mean[h].norm_sqr())))
    }

    /// The fundamental's.
    pub(super) fn power(&self) -> f64 {
        mean(self.waveforms.iter().map(|own| 0.5 * own.mean[0].norm_sqr()))
    }

    /// Whether it is more than a sine.
    pub(super) fn has_fronts(&self) -> bool {
        self.harmonic_powers()[1..3].iter().sum::<f64>() > 0.03 * self.power()
    }

    /// The cycles from the first knot to a row.
    pub(super) fn phase_at(&self, row: f64) -> f64 {
        let index = self.knots.partition_point(|&knot| knot <= row).clamp(1, self.knots.len() - 1);
        let [from, to] = [self.knots[index - 1], self.knots[index]];
        self.stride * ((index - 1) as f64 + (row - from) / (to - from))
    }

    /// The inverse of [`Self::phase_at`].
    pub(super) fn row_at(&self, phase: f64) -> f64 {
        let frames = phase / self.stride;
        let index = (frames.max(0.0) as usize).min(self.knots.len() - 2);
        self.knots[index] + (frames - index as f64) * (self.knots[index + 1] - self.knots[index])
    }

    /// The phase at each row from `first` on.
    pub(super) fn phases(&self, first: usize) -> impl Iterator<Item = f64> {
        let mut index =
            self.knots.partition_point(|&knot| knot <= first as f64).clamp(1, self.knots.len() - 1);
        let line = |index: usize| {
            (
                self.knots[index - 1],
                self.stride * (index - 1) as f64,
                self.stride / (self.knots[index] - self.knots[index - 1]),
            )
        };
        let mut piece = line(index);
        (first as i64..).map(move |row| {
            while index + 1 < self.knots.len() && self.knots[index] <= row as f64 {
                index += 1;
                piece = line(index);
            }
            piece.1 + piece.2 * (row as f64 - piece.0)
        })
    }

    /// The line at `order` times its frequency in some of its rows.
    pub(super) fn line(&self, rows: Range<usize>, order: f64) -> Line {
        let turned = self.phase_at(rows.end as f64) - self.phase_at(rows.start as f64);
        Line { frequency: order * turned / rows.len() as f64, rows, power: self.power() }
    }

    /// The rows that both tracks fill.
    pub(super) fn overlap(&self, other: &Self) -> Range<usize> {
        self.rows.start.max(other.rows.start)..self.rows.end.min(other.rows.end)
    }
}
