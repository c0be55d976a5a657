//! Which rows of a log to learn from: a steady stretch for each mode, with most gauges alive.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use super::options::MIN_ROWS;
use crate::analysis::{Alias, Analysis, Direction, Hints, Phase, Stretch};

/// The most modes that get networks of their own.
const MOST_MODES: usize = 3;
/// Waves must pass this often in a log for it to be cut up, and this often in a stretch for it to be used.
const FEWEST_WAVES: (f64, f64) = (30.0, 20.0);
/// A mode must fill this share of the steady rows.
const LEAST_SHARE: f64 = 0.05;
/// Waves that are left out at either end of a stretch, while the engine and the gauges' means settle.
const MARGINS: (f64, f64) = (20.0, 3.0);
/// The parts of a stretch in which live gauges are counted.
const PARTS: usize = 8;

/// One mode's rows, and what is known of its waves.
pub(super) struct Segment {
    pub rows: Range<usize>,
    pub hints: Hints,
    /// Where the rows may be too far apart for them: the waves as the analysis reads them, in revolutions
    /// a row, and its other readings.
    pub undersampled: Option<(Alias, Vec<Alias>)>,
}

impl Segment {
    /// The count that is known, or else the least that the main waves in these rows can be read as.
    pub(super) fn fewest_waves(&self, analysis: Option<&Analysis>) -> Option<usize> {
        let middle = self.rows.start + self.rows.len() / 2;
        let found = || {
            let stretch =
                analysis?.timeline.iter().find(|stretch| stretch.rows.contains(&middle))?;
            let mode = &analysis?.modes[*stretch.modes.first()?];
            mode.aliases.iter().map(|alias| alias.count).chain([mode.count]).min()
        };
        self.hints.count.or_else(found)
    }
}

/// The longest mode comes first. A log too short to be cut up, or without steady waves, is used whole.
pub(super) fn choose(
    analysis: Option<&Analysis>,
    readings: ArrayView2<f64>,
    hints: Hints,
) -> Vec<Segment> {
    let whole = || vec![Segment { rows: 0..readings.nrows(), hints, undersampled: None }];
    let Some(analysis) = analysis else { return whole() };
    let period = |stretch: &Stretch| analysis.period(stretch, 0);
    let waves = |stretch: &Stretch| stretch.rows.len() as f64 / period(stretch);
    let mut steady: Vec<_> =
        analysis.timeline.iter().filter(|stretch| stretch.phase == Phase::Steady).collect();
    if steady.iter().map(|stretch| waves(stretch)).sum::<f64>() < FEWEST_WAVES.0 {
        // Rows before ignition and after shutdown would still spoil the fit.
        let firing = || analysis.timeline.iter().filter(|stretch| stretch.phase != Phase::Quiet);
        let rows = firing()
            .next()
            .zip(firing().next_back())
            .map(|(first, last)| first.rows.start..last.rows.end);
        return rows
            .filter(|rows| rows.len() >= MIN_ROWS && !steady.is_empty())
            .map_or_else(whole, |rows| vec![Segment { rows, hints, undersampled: None }]);
    }
    let is_alike = |a: &Stretch, b: &Stretch| {
        a.modes.len() == b.modes.len() && a.modes.iter().all(|mode| b.modes.contains(mode))
    };
    let filled = |like: &Stretch, among: &[&Stretch]| {
        among
            .iter()
            .filter(|other| is_alike(like, other))
            .map(|other| other.rows.len())
            .sum::<usize>()
    };
    let (all, total) =
        (steady.clone(), steady.iter().map(|stretch| stretch.rows.len()).sum::<usize>());
    steady.sort_by_cached_key(|stretch| {
        std::cmp::Reverse((filled(stretch, &all), stretch.rows.len()))
    });
    let mut chosen: Vec<&Stretch> = Vec::new();
    for stretch in steady {
        let matters = waves(stretch) >= FEWEST_WAVES.1
            && filled(stretch, &all) as f64 >= LEAST_SHARE * total as f64;
        if matters
            && chosen.len() < MOST_MODES
            && chosen.iter().all(|known| !is_alike(known, stretch))
        {
            chosen.push(stretch);
        }
    }
    let segment = |(place, stretch): (usize, &&Stretch)| {
        let margin = |waves: f64, is_a_change: bool| {
            ((waves * period(stretch)) as usize).min(stretch.rows.len() / 5)
                * usize::from(is_a_change)
        };
        let Range { start, end } = stretch.rows;
        let rows =
            start + margin(MARGINS.0, start > 0)..end - margin(MARGINS.1, end < readings.nrows());
        let mode = &analysis.modes[stretch.modes[0]];
        let waves =
            Alias { frequency: mode.frequency * analysis.interval.unwrap_or(1.0), ..mode.waves() };
        // The rows show waves as moving less than half a wavelength, and so are they modelled.
        let passing = waves.frequency * waves.count as f64;
        let direction =
            if passing > passing.round() { Direction::Positive } else { Direction::Negative };
        let found = Hints { count: Some(mode.count), direction: Some(direction) };
        let skips = passing.abs() > 0.5;
        let undersampled = (skips || !mode.frame_rate_aliases.is_empty())
            .then(|| (waves, mode.frame_rate_aliases.clone()));
        let is_certain = mode.aliases.is_empty();
        let contradicts =
            hints.count.is_some_and(|count| count != mode.count) || !hints.allows(mode.frequency);
        let hints = match (is_certain, contradicts) {
            (_, true) if place == 0 && chosen.len() == 1 => hints,
            (true, _) => found,
            (false, false) if skips => Hints { direction: None, ..hints },
            (false, false) => hints,
            (false, true) => Hints::default(),
        };
        Segment {
            rows: with_most_gauges(readings, rows, FEWEST_WAVES.1 * period(stretch)),
            hints,
            undersampled,
        }
    };
    if chosen.is_empty() { whole() } else { chosen.iter().enumerate().map(segment).collect() }
}

/// The longest run of parts of `rows` with the most live gauges, if it has `fewest` rows.
fn with_most_gauges(readings: ArrayView2<f64>, rows: Range<usize>, fewest: f64) -> Range<usize> {
    let edge = |part: usize| rows.start + rows.len() * part / PARTS;
    let live = |part: usize| {
        let part = readings.slice(s![edge(part)..edge(part + 1), ..]);
        let is_live = |column: &ndarray::ArrayView1<f64>| {
            4 * column.iter().filter(|reading| reading.is_nan()).count() < column.len()
        };
        part.columns().into_iter().filter(is_live).count()
    };
    let counts: Vec<_> = (0..PARTS).map(|part| (part, live(part))).collect();
    let runs = counts
        .chunk_by(|a, b| a.1 == b.1)
        .map(|run| (run[0].1, edge(run[0].0)..edge(run[run.len() - 1].0 + 1)));
    runs.filter(|run| run.1.len() as f64 >= fewest)
        .max_by_key(|(live, rows)| (*live, rows.len()))
        .map_or(rows.clone(), |run| run.1)
}
