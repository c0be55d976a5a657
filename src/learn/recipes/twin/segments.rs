//! Which rows of a log to learn from: a steady stretch for each mode, with most gauges alive.

use std::ops::Range;

use ndarray::{ArrayView2, s};

use super::options::MIN_ROWS;
use crate::analysis::{Alias, Analysis, Hints, Phase, Stretch};
use crate::kriging::{KnownWaves, Start};

/// The most modes that get networks of their own.
const MOST_MODES: usize = 3;
/// Waves must pass this often in a log for it to be cut up, and this often in a stretch for it to be used.
const FEWEST_WAVES: (f64, f64) = (30.0, 20.0);
/// With fewer waves than this, the analysis says too little, and the covariance is searched for them.
const NAMED_WAVES: f64 = 6.0;
/// A mode must fill this share of the steady rows.
const LEAST_SHARE: f64 = 0.05;
/// Waves that are left out at either end of a stretch, while the engine and the gauges' means settle.
const MARGINS: (f64, f64) = (20.0, 3.0);
/// The parts of a stretch in which live gauges are counted.
const PARTS: usize = 8;

/// One mode's rows, and what is known of its waves.
pub(super) struct Segment {
    pub rows: Range<usize>,
    pub start: Start,
    /// Where the rows may be too far apart for them: the waves as the analysis reads them, in revolutions
    /// a row, and its other readings.
    pub undersampled: Option<(Alias, Vec<Alias>)>,
}

impl Segment {
    /// What the analysis says of a stretch, for these rows.
    fn of(analysis: &Analysis, stretch: &Stretch, rows: Range<usize>) -> Self {
        let interval = analysis.interval.unwrap_or(1.0);
        // The rows show waves as moving less than half a wavelength, and so are they modelled.
        let shown = |Alias { count, frequency }: Alias| {
            let passing = frequency * interval * count as f64;
            Alias { count, frequency: (passing - passing.round()) / count as f64 }
        };
        let family = |(&mode, &frequency): (&usize, &f64)| {
            let mode = &analysis.modes[mode];
            let here = |alias: &Alias| {
                shown(Alias { frequency: alias.frequency * frequency / mode.frequency, ..*alias })
            };
            KnownWaves {
                waves: here(&mode.waves()),
                aliases: mode
                    .aliases
                    .iter()
                    .map(|alias| (here(alias), mode.likelihood_of(alias)))
                    .collect(),
            }
        };
        let undersampled =
            stretch.modes.first().map(|&mode| &analysis.modes[mode]).and_then(|mode| {
                let waves = Alias { frequency: mode.frequency * interval, ..mode.waves() };
                let skips = (waves.frequency * waves.count as f64).abs() > 0.5;
                (skips || !mode.frame_rate_aliases.is_empty())
                    .then(|| (waves, mode.frame_rate_aliases.clone()))
            });
        let start = match stretch.phase {
            Phase::Pulsing => Start::Pulses(stretch.frequencies[0] * interval),
            _ => Start::Waves(stretch.modes.iter().zip(&stretch.frequencies).map(family).collect()),
        };
        Self { rows, start, undersampled }
    }

    /// The least that the main waves in these rows can be read as, where that is known.
    pub(super) fn fewest_waves(&self) -> Option<usize> {
        match &self.start {
            Start::Waves(all) => all[0]
                .aliases
                .iter()
                .map(|(alias, _)| alias.count)
                .chain([all[0].waves.count])
                .min(),
            Start::Pulses(_) => None,
            Start::Search(hints) => hints.count,
        }
    }
}

/// The longest mode comes first. A log too short to be cut up, or without steady waves, is used whole.
pub(super) fn choose(
    analysis: Option<&Analysis>,
    readings: ArrayView2<f64>,
    hints: Hints,
) -> Vec<Segment> {
    let searched = |rows| vec![Segment { rows, start: Start::Search(hints), undersampled: None }];
    let Some(analysis) = analysis else { return searched(0..readings.nrows()) };
    let period = |stretch: &Stretch| analysis.period(stretch, 0);
    let waves = |stretch: &Stretch| stretch.rows.len() as f64 / period(stretch);
    let mut steady = Vec::from_iter(analysis.timeline.iter().filter(|stretch| {
        matches!(stretch.phase, Phase::Steady | Phase::Pulsing) && !stretch.frequencies.is_empty()
    }));
    // Rows before ignition and after shutdown would spoil the fit.
    let firing = || analysis.timeline.iter().filter(|stretch| stretch.phase != Phase::Quiet);
    let burning = firing()
        .next()
        .zip(firing().next_back())
        .map(|(first, last)| first.rows.start..last.rows.end);
    let burning = burning
        .filter(|rows| rows.len() >= MIN_ROWS && !steady.is_empty())
        .unwrap_or(0..readings.nrows());
    let longest = steady.iter().copied().max_by_key(|stretch| stretch.rows.len());
    let whole = || match longest {
        Some(stretch)
            if waves(stretch) >= NAMED_WAVES && 2 * stretch.rows.len() > burning.len() =>
        {
            vec![Segment::of(analysis, stretch, burning.clone())]
        }
        _ => searched(burning.clone()),
    };
    if steady.iter().map(|stretch| waves(stretch)).sum::<f64>() < FEWEST_WAVES.0 {
        return whole();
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
    let segment = |stretch: &Stretch| {
        let margin = |waves: f64, is_a_change: bool| {
            ((waves * period(stretch)) as usize).min(stretch.rows.len() / 5)
                * usize::from(is_a_change)
        };
        let Range { start, end } = stretch.rows;
        let rows =
            start + margin(MARGINS.0, start > 0)..end - margin(MARGINS.1, end < readings.nrows());
        Segment::of(
            analysis,
            stretch,
            with_most_gauges(readings, rows, FEWEST_WAVES.1 * period(stretch)),
        )
    };
    if chosen.is_empty() { whole() } else { chosen.into_iter().map(segment).collect() }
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
