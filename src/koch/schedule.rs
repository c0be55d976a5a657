//! The clock that a batch of runs shares.
//!
//! Time is cut into short segments at the start-up events and at the diagnostics' samples. Steps
//! land on the segments' ends, and the switches are constant within one. Frames cut nothing: they
//! are interpolated within a step, so a run does not depend on what is saved from it.

use super::Params;

/// Waves pass a point every 3 or 4 time units, so this resolves them many times over.
const SAMPLE_INTERVAL: f64 = 0.125;
/// The diagnostics cover the last sixth of a run, and to tell whether it has settled, the sixth before.
pub(super) const WINDOWS: usize = 2;
/// The samples in a window.
const SAMPLES: std::ops::RangeInclusive<f64> = 16.0..=2400.0;
/// Keeps an f32 offset into a segment far finer than a step.
const LONGEST_SEGMENT: f64 = 1.0;
/// An f32 counts whole steps exactly up to 2²⁴.
const LONGEST_FIXED_SEGMENT: f64 = 1e6;

/// A stretch with constant switches. `span` is in time, or in steps where they are fixed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Segment {
    pub start: f64,
    pub span: f64,
    pub spark: bool,
    pub running: bool,
    /// The window of the diagnostics that takes a sample at its end, if one does.
    pub window: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub fixed_dt: Option<f64>,
    pub segments: Vec<Segment>,
    /// For each saved row, its segment and its offset into it.
    pub frames: Vec<(usize, f64)>,
    pub sample_interval: f64,
}

impl Schedule {
    /// Whether two runs have the same grid and clock, so that one dispatch can take both.
    pub(super) fn is_shared(a: &Params, b: &Params) -> bool {
        let key = |p: &Params| {
            (
                p.cells,
                p.t_end,
                p.dt,
                p.frames,
                p.save_from,
                p.save_until,
                p.spark_start,
                p.spark_end,
                p.on_time,
            )
        };
        key(a) == key(b)
    }

    pub(super) fn new(p: &Params, with_frames: bool) -> Self {
        // Positions on the clock are times, or whole steps where those are fixed.
        let unit = p.dt.unwrap_or(1.0);
        let nearest = |time: f64| p.dt.map_or(time, |dt| (time / dt).round());
        // The margins keep 0.3 / 0.1 from counting as less than 3.
        let first_after = |time: f64| p.dt.map_or(time, |dt| (time / dt + 1e-7).floor() + 1.0);
        let first_from = |time: f64| p.dt.map_or(time, |dt| (time / dt - 1e-7).ceil());
        let end = nearest(p.t_end);
        let spark = first_after(p.spark_start)..first_from(p.spark_end);
        let on = if p.on_time > 0.0 { first_after(p.on_time) } else { 0.0 };

        let window = p.t_end / 6.0;
        let interval = nearest(SAMPLE_INTERVAL.min(window / SAMPLES.start()));
        let interval = if p.dt.is_some() { interval.max(1.0) } else { interval };
        let intervals = (window / (interval * unit)).round().min(*SAMPLES.end()) as usize;
        let samples = (0..WINDOWS * (intervals + 1))
            .map(|back| (end - back as f64 * interval, Some(back / (intervals + 1))));

        let longest = p
            .dt
            .map_or(LONGEST_SEGMENT, |dt| (LONGEST_SEGMENT / dt).ceil().min(LONGEST_FIXED_SEGMENT));
        let ticks = (1..(end / longest).ceil() as usize).map(|tick| tick as f64 * longest);
        let events = ticks.chain([spark.start, spark.end, on]).map(|stop| (stop, None));

        let mut stops: Vec<_> =
            samples.chain(events).filter(|&(stop, _)| 0.0 < stop && stop <= end).collect();
        stops.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        stops.dedup_by_key(|stop| stop.0);

        let start_of = |index: usize| index.checked_sub(1).map_or(0.0, |before| stops[before].0);
        let segments = stops.iter().enumerate().map(|(index, &(stop, window))| {
            let start = start_of(index);
            Segment {
                start: start * unit,
                span: stop - start,
                spark: spark.contains(&start),
                running: start >= on,
                window,
            }
        });
        let frames = (0..if with_frames { p.frames + 1 } else { 0 }).map(|frame| {
            let position = nearest(
                p.save_from
                    + (p.save_until.unwrap_or(p.t_end) - p.save_from) * frame as f64
                        / p.frames as f64,
            )
            .min(end);
            let segment = stops.partition_point(|stop| stop.0 < position);
            (segment, position - start_of(segment))
        });
        Self {
            fixed_dt: p.dt,
            segments: segments.collect(),
            frames: frames.collect(),
            sample_interval: interval * unit,
        }
    }

    /// The time at an offset into a segment. One past the last segment is the end of the run.
    pub(super) fn time(&self, segment: usize, offset: f64) -> f64 {
        let unit = self.fixed_dt.unwrap_or(1.0);
        match self.segments.get(segment) {
            Some(segment) => segment.start + offset * unit,
            None => self.segments.last().map_or(0.0, |last| last.start + last.span * unit),
        }
    }

    pub(super) fn frame_times(&self) -> Vec<f64> {
        self.frames.iter().map(|&(segment, offset)| self.time(segment, offset)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fixed_steps_switch_on_whole_steps() {
        let schedule = Schedule::new(&Params { dt: Some(0.0009), ..Params::default() }, true);
        let steps = |keep: fn(&Segment) -> bool| -> (f64, f64) {
            let kept = || schedule.segments.iter().filter(|segment| keep(segment));
            (
                (kept().next().unwrap().start / 0.0009).round(),
                kept().map(|segment| segment.span).sum(),
            )
        };
        assert_eq!(steps(|_| true), (0.0, 200_000.0));
        assert_eq!(steps(|segment| segment.spark), (112.0, 444.0));
        assert_eq!(steps(|segment| segment.running).0, 11_112.0);
    }

    #[test]
    fn frames_span_the_saved_window_and_leave_the_segments_alone() {
        let few = Schedule::new(&Params { frames: 7, save_from: 110.0, ..Params::default() }, true);
        assert_eq!(few.frame_times(), [110.0, 120.0, 130.0, 140.0, 150.0, 160.0, 170.0, 180.0]);
        assert_eq!(few.segments, Schedule::new(&Params::default(), false).segments);
        assert_eq!(few.segments.iter().filter(|segment| segment.window == Some(0)).count(), 241);
    }
}
