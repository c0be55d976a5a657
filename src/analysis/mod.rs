//! Naming the waves in a sensor log or a full field, and following them through a firing. Nothing is
//! trained.
//!
//! ```
//! use cheap2rich::analysis::{Options, analyze};
//! use cheap2rich::ndarray::Array2;
//! use cheap2rich::ring::{Angles, Sensors};
//!
//! // Three waves, which go round toward smaller angles once in 100 rows.
//! let angles: Angles = "0,50,170,260".parse()?;
//! let readings = Array2::from_shape_fn((2000, 4), |(row, sensor)| {
//!     let turn = angles.degrees()[sensor] / 360.0 + row as f64 / 100.0;
//!     (3.0 * std::f64::consts::TAU * turn).sin().exp()
//! });
//! let found = analyze(&Sensors::new(readings, angles)?, &Options::default())?;
//! assert_eq!(found.modes[0].count, 3);
//! assert!((found.modes[0].frequency + 0.01).abs() < 1e-5);
//! # Ok::<(), cheap2rich::Error>(())
//! ```

mod aliases;
mod modes;
mod peaks;
mod pictures;
mod scan;
mod timeline;

use std::ops::Range;

pub use aliases::{Alias, Direction, Hints};
#[cfg(feature = "learn")]
pub(crate) use aliases::{SAME, likeness};
pub use modes::Mode;
pub use pictures::Spectra;
pub use timeline::Phase;

use self::peaks::Beams;
use self::scan::Scan;
use self::timeline::Span;
use crate::error::{Result, ensure};
use crate::ring::{Regime, Sensors};

const MIN_ROWS: usize = 16;
const MAX_DIAMETER: f64 = 5.0;
/// The most waves that are looked for, where there are sensors enough to count them.
const MOST_WAVES: usize = 32;
/// With too few sensors for that, a second look goes up to this many, in at most this many rows.
const SECOND_LOOK: (usize, usize) = (16, 16_384);
/// The rows of a stretch that the sweep's classifier is shown.
const CLASSIFIED_ROWS: usize = 4096;

/// What is known about the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// Settles what the sensors cannot, for each family that can be read that way.
    pub hints: Hints,
    /// The ring's, in metres. With a time base in seconds, it gives speeds.
    pub diameter: Option<f64>,
    /// The Chapman–Jouguet speed in m/s. With the diameter, it also rules out readings that are too fast.
    pub cj_speed: Option<f64>,
}

/// Consecutive rows in which the engine does one thing.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stretch {
    /// What it does.
    pub phase: Phase,
    /// Its rows.
    pub rows: Range<usize>,
    /// The time of its first row, or that row's number.
    pub from: f64,
    /// The same for the row after its last.
    pub to: f64,
    /// Its families, strongest first, by their place in [`Analysis::modes`].
    pub modes: Vec<usize>,
    /// Each one's frequency over this stretch.
    pub frequencies: Vec<f64>,
}

/// A moment at which the engine changes.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Event {
    /// `ignition`, `change_of_mode` or `shutdown`.
    pub event: String,
    /// Its row.
    pub row: usize,
    /// That row's time, or its number.
    pub time: f64,
}

/// What a log says about its engine.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Analysis {
    /// Each family of waves, strongest over the whole log first.
    pub modes: Vec<Mode>,
    /// The whole log, in order.
    pub timeline: Vec<Stretch>,
    /// Its changes.
    pub events: Vec<Event>,
    /// The time between rows. With it, frequencies are per second; without, per row.
    pub interval: Option<f64>,
    /// What else a reader must know.
    pub notes: Vec<String>,
    /// The spectrogram and the wavenumber–frequency plot.
    #[serde(skip)]
    pub spectra: Spectra,
}

/// Finds the waves. Drift, offsets, unequal gains, clipping, glitches, gaps and dead sensors are allowed for.
pub fn analyze(sensors: &Sensors, options: &Options) -> Result<Analysis> {
    let (rows, count) = sensors.readings().dim();
    ensure!(
        rows >= MIN_ROWS && count >= 2,
        "the log has {rows} rows of {count} sensors, and analysis needs at least {MIN_ROWS} of 2"
    );
    sensors.check()?;
    options.validate(sensors.interval())?;
    let (sensors, glitches) = sensors.screened();
    let top = ((count - 1) / 2)
        .clamp(aliases::MAX_ALIAS, MOST_WAVES)
        .max(options.hints.count.unwrap_or(0));
    let mut analysis = analyze_up_to(top, &sensors, options)?;
    let glitchy = Vec::from_iter((0..count).filter(|&sensor| !glitches[sensor].rows.is_empty()));
    if !glitchy.is_empty() {
        let names = sensors.listing(&glitchy);
        analysis.notes.push(format!("Lone readings far outside the rest are left out: {names}."));
    }
    if options.hints.count.is_none() && top < SECOND_LOOK.0 {
        analysis.notes.extend(better_with_more_waves(&analysis, top, &sensors, options));
    }
    Ok(analysis)
}

/// Among many counts, one may fit a few sensors by chance. So such a count is only offered.
fn better_with_more_waves(
    analysis: &Analysis,
    top: usize,
    sensors: &Sensors,
    options: &Options,
) -> Option<String> {
    let firing = analysis.timeline.iter().filter(|stretch| stretch.phase != Phase::Quiet);
    let stretch = firing.max_by_key(|stretch| stretch.rows.len())?;
    let rows = middle(&stretch.rows, SECOND_LOOK.1);
    let part = (rows.len() >= MIN_ROWS).then(|| sensors.slice_rows(rows))?;
    let other = analyze_up_to(SECOND_LOOK.0, &part, options).ok()?.modes.into_iter().next()?;
    let known = stretch.modes.first().map_or(0.0, |&mode| analysis.modes[mode].share);
    (other.count > top && other.share > (1.1 * known).max(0.5)).then(|| {
        format!(
            "Only up to {top} waves are looked for, but {} fit better, with {:.0}% of the variance. If the engine can have so many, give --waves {}.",
            other.waves(), 100.0 * other.share, other.count
        )
    })
}

fn analyze_up_to(top: usize, sensors: &Sensors, options: &Options) -> Result<Analysis> {
    let scan = Scan::new(sensors.readings().view(), sensors.angles().radians());
    let beams = Beams::new(&scan.angles, top, scan.length);
    let beamformed = scan.map((0..scan.windows()).collect(), |spectra| beams.beamform(spectra));
    ensure!(
        beamformed.iter().any(|beamformed| beamformed.variance > 0.0)
            || sensors.as_field(0..sensors.rows()).is_some(),
        "the readings are constant, or mostly missing"
    );
    let tracks = timeline::follow(&beamformed, &beams);
    let mut spans = timeline::spans(&scan, &beamformed, &tracks);
    let mut phases: Vec<_> = spans.iter().map(|span| phase_of(span, &tracks, sensors)).collect();
    for (span, phase) in spans.iter_mut().zip(&phases) {
        span.tracks.retain(|&track| *phase == Phase::Steady && tracks[track].wavenumber != 0);
    }
    let firing = timeline::firing(&scan, &beamformed, &spans);
    split_off_quiet(&mut spans, &mut phases, firing);

    let interval = sensors.interval();
    let time_at = |row: usize| {
        sensors
            .times
            .as_ref()
            .zip(interval)
            .map_or(row as f64, |(times, step)| times[0] + step * row as f64)
    };
    let reader = modes::Reader {
        scan: &scan,
        beams: &beams,
        beamformed: &beamformed,
        options,
        interval,
        rails: crate::ring::rails(sensors.readings().view()),
    };
    let mut found: Vec<_> = tracks
        .iter()
        .enumerate()
        .filter_map(|(index, track)| {
            let own: Vec<_> = spans
                .iter()
                .filter(|span| span.tracks.contains(&index))
                .map(|span| span.rows.clone())
                .collect();
            (!own.is_empty()).then(|| (index, reader.read(track, &own)))
        })
        .collect();
    found.sort_by(|a, b| b.1.energy.total_cmp(&a.1.energy));
    let stretch = |(span, &phase): (&Span, &Phase)| {
        let modes: Vec<_> = span
            .tracks
            .iter()
            .filter_map(|track| found.iter().position(|found| found.0 == *track))
            .collect();
        let frequency = |&mode: &usize| {
            found[mode].1.frequency_at(
                tracks[found[mode].0].frequency(&scan, std::slice::from_ref(&span.rows)),
            )
        };
        let frequencies = modes.iter().map(frequency).collect();
        Stretch {
            phase,
            rows: span.rows.clone(),
            from: time_at(span.rows.start),
            to: time_at(span.rows.end),
            modes,
            frequencies,
        }
    };
    let timeline: Vec<_> = spans.iter().zip(&phases).map(stretch).collect();
    let active: Vec<_> =
        (0..beamformed.len()).filter(|&window| !beamformed[window].peaks.is_empty()).collect();
    let mut analysis = Analysis {
        modes: found.into_iter().map(|(_, reading)| reading.mode).collect(),
        events: events(&timeline),
        timeline,
        interval,
        notes: Vec::new(),
        spectra: Spectra::of(&scan, &beams, &active, interval.unwrap_or(1.0), time_at),
    };
    analysis.add_notes(sensors, options, &reader.rails);
    let noisy = Vec::from_iter((0..scan.scales.len()).filter(|&sensor| scan.scales[sensor] == 0.0));
    if !noisy.is_empty() {
        analysis
            .notes
            .push(format!("Only faint noise, and left out: {}.", sensors.listing(&noisy)));
    }
    Ok(analysis)
}

impl Options {
    fn validate(&self, interval: Option<f64>) -> Result<()> {
        ensure!(
            self.hints.count.is_none_or(|count| (1..=256).contains(&count)),
            "the number of waves must be from 1 to 256"
        );
        let is_positive =
            |value: Option<f64>| value.is_none_or(|value| value.is_normal() && value > 0.0);
        ensure!(
            is_positive(self.diameter) && is_positive(self.cj_speed),
            "the diameter and the Chapman–Jouguet speed must be positive"
        );
        ensure!(
            self.diameter.is_none_or(|diameter| diameter <= MAX_DIAMETER),
            "the diameter is in metres, and at most {MAX_DIAMETER}; write millimetres as 76mm"
        );
        ensure!(
            self.diameter.is_none() || interval.is_some(),
            "speeds need a time base; give the rows per second with `rate`"
        );
        ensure!(
            self.cj_speed.is_none() || self.diameter.is_some(),
            "a Chapman–Jouguet speed needs the ring's diameter too"
        );
        Ok(())
    }
}

/// At most `most` of the rows, from their middle.
fn middle(rows: &Range<usize>, most: usize) -> Range<usize> {
    let first = rows.start + rows.len().saturating_sub(most) / 2;
    first..rows.end.min(first + most)
}

/// A whole ring is also shown to the sweep's classifier, which knows pulses and ripples from waves.
fn phase_of(span: &Span, tracks: &[timeline::Track], sensors: &Sensors) -> Phase {
    let Some(&leading) = span.tracks.first() else { return Phase::Unsteady };
    let ring = sensors.as_field(middle(&span.rows, CLASSIFIED_ROWS));
    match ring.map(|field| field.waves().regime) {
        Some(Regime::NoWaves) => Phase::Unsteady,
        Some(Regime::Pulsing) if span.tracks.len() > 1 => Phase::Pulsing,
        _ if tracks[leading].wavenumber == 0 => Phase::Pulsing,
        _ => Phase::Steady,
    }
}

/// Parts the stretches before the first waves, and after the last, where the engine lights and goes out.
fn split_off_quiet(spans: &mut Vec<Span>, phases: &mut Vec<Phase>, firing: Range<usize>) {
    let bare = |rows| Span { rows, tracks: Vec::new() };
    let has_waves = phases.iter().any(|phase| *phase != Phase::Unsteady);
    if let (Some(Span { rows, .. }), Some(Phase::Unsteady)) = (spans.last(), phases.last()) {
        let (start, edge, end) = (rows.start, firing.end.clamp(rows.start, rows.end), rows.end);
        spans.splice(spans.len() - 1.., [bare(start..edge), bare(edge..end)]);
        phases.splice(
            phases.len() - 1..,
            [if has_waves && edge < end { Phase::Shutdown } else { Phase::Unsteady }, Phase::Quiet],
        );
    }
    if phases[0] == Phase::Unsteady {
        let (edge, end) = (firing.start.min(spans[0].rows.end), spans[0].rows.end);
        spans.splice(..1, [bare(0..edge), bare(edge..end)]);
        phases
            .splice(..1, [Phase::Quiet, if has_waves { Phase::Ignition } else { Phase::Unsteady }]);
    }
    (*spans, *phases) = std::mem::take(spans)
        .into_iter()
        .zip(phases.iter().copied())
        .filter(|(span, _)| !span.rows.is_empty())
        .unzip();
}

fn events(timeline: &[Stretch]) -> Vec<Event> {
    let mut events = Vec::new();
    let mut last_settled: Option<&Stretch> = None;
    for (index, stretch) in timeline.iter().enumerate() {
        let before = index.checked_sub(1).map(|before| timeline[before].phase);
        let is_settled = matches!(stretch.phase, Phase::Steady | Phase::Pulsing);
        let mut mark =
            |event: &str, row, time| events.push(Event { event: event.to_owned(), row, time });
        match (before, stretch.phase) {
            (Some(Phase::Quiet), _) | (None, Phase::Ignition) => {
                mark("ignition", stretch.rows.start, stretch.from)
            }
            (Some(Phase::Shutdown), _) => {}
            (Some(_), Phase::Shutdown | Phase::Quiet) => {
                mark("shutdown", stretch.rows.start, stretch.from)
            }
            _ => {
                if let Some(last) =
                    last_settled.filter(|last| is_settled && last.modes != stretch.modes)
                {
                    mark(
                        "change_of_mode",
                        (last.rows.end + stretch.rows.start) / 2,
                        0.5 * (last.to + stretch.from),
                    );
                }
            }
        }
        last_settled = if is_settled { Some(stretch) } else { last_settled };
    }
    events
}

impl Analysis {
    /// The rows from one wave to the next at a sensor, for one of a stretch's families.
    pub(crate) fn period(&self, stretch: &Stretch, family: usize) -> f64 {
        let passing = stretch.frequencies[family] * self.modes[stretch.modes[family]].count as f64;
        (passing * self.interval.unwrap_or(1.0)).abs().recip()
    }

    fn add_notes(&mut self, sensors: &Sensors, options: &Options, rails: &[[f64; 2]]) {
        if self
            .timeline
            .iter()
            .all(|stretch| !matches!(stretch.phase, Phase::Steady | Phase::Pulsing))
            && let Some(mode) =
                sensors.as_field(0..sensors.rows()).as_ref().and_then(Mode::standing)
        {
            self.modes.push(mode);
            let unsteady =
                self.timeline.iter_mut().filter(|stretch| stretch.phase == Phase::Unsteady);
            unsteady.for_each(|stretch| stretch.phase = Phase::Standing);
            self.notes.push("The pattern stands still: waves seen from their own frame, a frame rate in step with them, or something fixed to the wall.".to_owned());
        }
        let Hints { count, direction } = options.hints;
        let fits = |mode: &Mode| {
            count.is_none_or(|count| count == mode.count) && options.hints.allows(mode.frequency)
        };
        if (count.is_some() || direction.is_some()) && !self.modes.iter().any(fits) {
            self.notes.push("No family can be read with the count and direction that were given, so they were not used.".to_owned());
        }
        let clipped: Vec<_> = (0..rails.len())
            .filter(|&sensor| rails[sensor].iter().any(|rail| rail.is_finite()))
            .collect();
        if !clipped.is_empty() {
            self.notes.push(format!(
                "Clipped, and left out of the profiles there: {}.",
                sensors.listing(&clipped)
            ));
        }
    }
}
