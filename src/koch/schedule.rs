//! The clock that an ensemble's runs share.
//!
//! Time is cut into short segments at whole time units, at the start-up events and at the
//! diagnostics' samples. Steps land on the segments' ends, and the switches are constant within one.
//! Nothing else cuts a step, so a run depends neither on what is read from it nor on where it pauses.
//!
//! A position on the clock is a time, or a number of steps where those are fixed.

use std::ops::Range;

use super::Params;
use super::observer::MAX_LEVELS;

/// Waves pass a point every 3 or 4 time units, so this resolves them many times over.
const SAMPLE_INTERVAL: f64 = 0.125;
/// A run that goes on until it has settled is sampled throughout, and so less often.
const OPEN_SAMPLE_INTERVAL: f64 = 0.25;
/// Its first window opens this long after the start-up, once the first explosion has passed.
const IGNITION_TIME: f64 = 20.0;
/// Each of its windows is a sixth of the time so far, but lasts at least this long: a few revolutions.
const SHORTEST_WINDOW: f64 = 30.0;
/// Such a run needs this long after its start-up, for two windows.
pub(super) const SHORTEST_OPEN_RUN: f64 = IGNITION_TIME + 2.0 * SHORTEST_WINDOW;
/// A window of the diagnostics is `t_end` over this.
const WINDOWS_IN_A_RUN: f64 = 6.0;
/// The intervals in a window.
const INTERVALS: std::ops::RangeInclusive<f64> = 16.0..=2400.0;
/// Keeps an f32 offset into a segment far finer than a step.
const LONGEST_SEGMENT: f64 = 1.0;
/// An f32 counts whole steps exactly up to 2²⁴.
const LONGEST_FIXED_SEGMENT: f64 = 1e6;
/// In steps. It keeps 0.3 / 0.1 from counting as less than 3.
const ROUNDING_MARGIN: f64 = 1e-7;

/// A stretch with constant switches, from the position `start`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Segment {
    pub start: f64,
    pub span: f64,
    pub spark: bool,
    pub running: bool,
    /// Whether the diagnostics take a sample at its end.
    pub sampled: bool,
    /// Whether they take peaks at each of its steps.
    pub watched: bool,
}

/// The diagnostics' samples, in windows. Sample n lies at `origin + n · interval`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sampling {
    origin: f64,
    pub interval: f64,
    /// The sample before the first, and then the last of each planned window. Later ones repeat the last.
    edges: Vec<i64>,
    watches_steps: bool,
}

/// Consecutive samples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Window {
    /// The positions of its first sample and its last.
    pub first: f64,
    pub close: f64,
    /// The step between the samples whose levels are kept.
    pub stride: usize,
}

impl Sampling {
    fn position(&self, sample: i64) -> f64 {
        self.origin + sample as f64 * self.interval
    }

    /// Each sample's position from about `from` on.
    fn from(&self, from: f64) -> impl Iterator<Item = f64> {
        let first = (((from - self.origin) / self.interval) as i64 - 1).max(self.edges[0] + 1);
        (first..).map(|sample| self.position(sample))
    }

    /// The first window that is still open at `position`.
    pub(super) fn window(&self, position: f64) -> Window {
        let [.., before, last] = self.edges[..] else { unreachable!("two windows are planned") };
        let planned = self.edges.windows(2).map(|pair| [pair[0], pair[1]]);
        let later = (0..).map(|index| [index, index + 1].map(|edge| last + edge * (last - before)));
        let [before, last] = planned
            .chain(later)
            .find(|edges| self.position(edges[1]) > position)
            .expect("the windows never end");
        let stride = ((last - before) as usize).div_ceil(MAX_LEVELS);
        Window { first: self.position(before + 1), close: self.position(last), stride }
    }

    /// Where each planned window closes, from the second on.
    pub(super) fn closes(&self) -> impl Iterator<Item = f64> {
        self.edges[2..].iter().map(|&sample| self.position(sample))
    }
}

/// Where the segments end. Runs with equal schedules can be stepped together.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Schedule {
    pub fixed_dt: Option<f64>,
    spark: Range<f64>,
    on: f64,
    pub sampling: Option<Sampling>,
}

/// The part of a schedule that one advance covers.
#[derive(Clone, Debug)]
pub(super) struct Leg {
    pub fixed_dt: Option<f64>,
    pub segments: Vec<Segment>,
    /// The offset into the last segment at which it ends. A step that would pass it is not kept.
    pub stop: f64,
    /// For each row to read, its segment and its offset into it. It is interpolated within a step.
    pub frames: Vec<(usize, f64)>,
    /// That of the diagnostics' window, which a leg does not outlast.
    pub stride: usize,
}

impl Schedule {
    pub(super) fn new(p: &Params, with_diagnostics: bool) -> Self {
        let first_after =
            |time: f64| p.dt.map_or(time, |dt| (time / dt + ROUNDING_MARGIN).floor() + 1.0);
        let first_from = |time: f64| p.dt.map_or(time, |dt| (time / dt - ROUNDING_MARGIN).ceil());
        let mut schedule = Self {
            fixed_dt: p.dt,
            spark: first_after(p.spark_start)..first_from(p.spark_end),
            on: if p.on_time > 0.0 { first_after(p.on_time) } else { 0.0 },
            sampling: None,
        };
        let sampling = if p.t_end > 0.0 { Self::last_two_sixths } else { Self::growing_windows };
        schedule.sampling = with_diagnostics.then(|| sampling(&schedule, p));
        schedule
    }

    fn sampling(&self, p: &Params, origin: f64, interval: f64) -> Sampling {
        let interval = self.position(interval).max(self.fixed_dt.map_or(0.0, |_| 1.0));
        Sampling {
            origin: self.position(origin),
            interval,
            edges: Vec::new(),
            watches_steps: p.sampled_measures == 0,
        }
    }

    fn last_two_sixths(&self, p: &Params) -> Sampling {
        let window = p.t_end / WINDOWS_IN_A_RUN;
        let sampling = self.sampling(p, p.t_end, SAMPLE_INTERVAL.min(window / INTERVALS.start()));
        let samples =
            (window / self.time(sampling.interval)).round().min(*INTERVALS.end()) as i64 + 1;
        Sampling { edges: vec![-2 * samples, -samples, 0], ..sampling }
    }

    fn growing_windows(&self, p: &Params) -> Sampling {
        let origin = p.started() + IGNITION_TIME;
        let sampling = self.sampling(p, origin, OPEN_SAMPLE_INTERVAL);
        let interval = self.time(sampling.interval);
        let limit = ((p.t_max - origin) / interval).floor().max(2.0) as i64;
        let next = |&edge: &i64| {
            let time = ((origin + edge as f64 * interval) / (WINDOWS_IN_A_RUN - 1.0)).floor();
            let samples =
                (time.max(SHORTEST_WINDOW) / interval).ceil().min(*INTERVALS.end()) as i64;
            // The last window takes in what would be too short for another.
            let is_last = edge > 0 && edge + samples + samples / 2 > limit;
            (edge < limit).then_some(if is_last { limit } else { edge + samples.min(limit / 2) })
        };
        Sampling { edges: std::iter::successors(Some(0), next).collect(), ..sampling }
    }

    /// The position nearest to a time.
    pub(super) fn position(&self, time: f64) -> f64 {
        self.fixed_dt.map_or(time, |dt| (time / dt).round())
    }

    pub(super) fn time(&self, position: f64) -> f64 {
        position * self.fixed_dt.unwrap_or(1.0)
    }

    /// From the segment that starts at `from` to the one that holds `to`, with rows read at `frames`.
    pub(super) fn leg(&self, from: f64, to: f64, frames: &[f64]) -> Leg {
        let steps_in = |dt: f64| (LONGEST_SEGMENT / dt).ceil().min(LONGEST_FIXED_SEGMENT);
        let longest = self.fixed_dt.map_or(LONGEST_SEGMENT, steps_in);
        let [first, last] = [from, to].map(|position| (position / longest) as u64 + 1);
        let ticks = (first..=last).map(|tick| tick as f64 * longest);
        let events = ticks.chain([self.spark.start, self.spark.end, self.on]);
        let samples = self.sampling.iter().flat_map(|sampling| sampling.from(from));
        let past = self.sampling.iter().flat_map(|sampling| sampling.from(to).find(|&at| at > to));
        let samples = samples.take_while(|&at| at <= to).chain(past).map(|at| (at, true));
        let mut ends: Vec<_> =
            samples.chain(events.map(|at| (at, false))).filter(|end| end.0 > from).collect();
        ends.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        ends.dedup_by_key(|end| end.0);
        ends.truncate(ends.partition_point(|end| end.0 <= to) + 1);

        let watching = self.sampling.as_ref().filter(|sampling| sampling.watches_steps);
        let watched_from = watching.map_or(f64::INFINITY, |own| own.position(own.edges[0] + 1));
        let starts = std::iter::once(from).chain(ends.iter().map(|end| end.0));
        let segment = |(start, &(end, sampled)): (f64, &(f64, bool))| {
            let (spark, running) = (self.spark.contains(&start), start >= self.on);
            Segment {
                start,
                span: end - start,
                spark,
                running,
                sampled,
                watched: start >= watched_from,
            }
        };
        let segments: Vec<_> = starts.zip(&ends).map(segment).collect();
        let locate = |&position: &f64| {
            let index = ends.partition_point(|end| end.0 < position);
            (index, position - segments[index].start)
        };
        let frames = frames.iter().map(locate).collect();
        let stride = self.sampling.as_ref().map_or(1, |sampling| sampling.window(from).stride);
        let stop = to - segments[ends.len() - 1].start;
        Leg { fixed_dt: self.fixed_dt, stop, segments, frames, stride }
    }
}

impl Leg {
    /// The time at an offset into a segment.
    pub(super) fn time(&self, segment: usize, offset: f64) -> f64 {
        let unit = self.fixed_dt.unwrap_or(1.0);
        self.segments[segment].start * unit + offset * unit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fixed_steps_switch_on_whole_steps() {
        let schedule = Schedule::new(&Params { dt: Some(0.0009), ..Params::paper() }, true);
        let leg = schedule.leg(0.0, schedule.position(180.0), &[]);
        let (last, segments) = leg.segments.split_last().unwrap();
        let steps = |keep: fn(&&Segment) -> bool| -> (f64, f64) {
            let kept = || segments.iter().filter(keep);
            (kept().next().unwrap().start, kept().map(|segment| segment.span).sum())
        };
        assert_eq!((last.start, leg.stop), (200_000.0, 0.0));
        assert_eq!(steps(|segment| segment.spark), (112.0, 444.0));
        assert_eq!(steps(|segment| segment.running).0, 11_112.0);
    }
}
