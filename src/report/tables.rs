//! The tables that the command line prints and a page shows.

use std::collections::BTreeMap;

use crate::io::Row;
use crate::koch::Sweep;
use crate::number::figure;
use crate::ring::Scores;
use crate::sindy::Discovery;

/// Rows of words under a header. It prints as aligned columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
}

impl Table {
    /// Each row must have a word for each column of the header.
    pub fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self {
            header: header.iter().map(ToString::to_string).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Keeps the first `most` rows, and says how many more there were.
    pub fn shortened(mut self, most: usize) -> Self {
        if self.rows.len() > most {
            let mut last = vec![String::new(); self.header.len()];
            last[0] = format!("… and {} more", self.rows.len() - most);
            self.rows.truncate(most);
            self.rows.push(last);
        }
        self
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lines = || std::iter::once(&self.header).chain(&self.rows);
        let width =
            |column: usize| lines().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        lines().try_for_each(|row| {
            let cells: String =
                row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            writeln!(f, "{}", cells.trim_end())
        })
    }
}

/// Each estimate's RMSE and SSIM.
pub fn scores(scores: &[(&str, Scores)]) -> Table {
    let row = |(name, scores): &(&str, Scores)| {
        vec![
            name.to_string(),
            figure(scores.rmse),
            scores.ssim.map_or("none".to_owned(), |ssim| format!("{ssim:.4}")),
        ]
    };
    Table::new(&["", "RMSE", "SSIM"], scores.iter().map(row))
}

/// An equation's terms, and the others that a tenth or more of the resamples chose.
pub(super) fn terms(found: &Discovery) -> Table {
    let line = |&(term, survival): &(_, f64)| {
        let coefficient = found.equation.terms.0.iter().find(|known| known.0 == term);
        let shown = coefficient
            .map(|known| figure(known.1))
            .or((survival >= 0.1).then(|| "not chosen".to_owned()));
        Some(vec![term.to_string(), shown?, format!("{:.0}%", 100.0 * survival)])
    };
    Table::new(
        &["term", "coefficient", "survives resampling"],
        found.survival.0.iter().filter_map(line),
    )
}

/// The regimes of a sweep's runs from `first`: their odds if seeds vary, and otherwise their stretches.
pub fn regimes(sweep: &Sweep, first: usize, rows: &[Row]) -> Table {
    let seed = sweep.axes().position(|axis| axis.name == "seed");
    let (header, lines) =
        seed.map_or_else(|| stretches(sweep, first, rows), |seed| odds(sweep, seed, first, rows));
    Table::new(&header, lines)
}

/// One run's regime.
pub fn run(record: &crate::io::RunRecord) -> Table {
    let family = |count: i64, speed: f64, amplitude: f64| {
        format!("{count} at {}, amplitude {}", figure(speed), figure(amplitude))
    };
    let (is_opposed, is_known) =
        (record.positive_count * record.negative_count > 0, record.cells_used > 0);
    let columns = [
        ("regime", Some(record.label().to_owned())),
        ("waves", Some(record.wave_count.to_string())),
        ("speed", Some(figure(record.wave_speed))),
        ("pulse frequency", (record.pulse_frequency > 0.0).then(|| figure(record.pulse_frequency))),
        (
            "positive",
            is_opposed.then(|| {
                family(record.positive_count, record.positive_speed, record.positive_amplitude)
            }),
        ),
        (
            "negative",
            is_opposed.then(|| {
                family(record.negative_count, record.negative_speed, record.negative_amplitude)
            }),
        ),
        ("settled", Some(if record.settled == 1 { "yes" } else { "no" }.to_owned())),
        ("cells", is_known.then(|| record.cells_used.to_string())),
        ("steps", Some(record.steps.to_string())),
    ];
    let (header, row): (Vec<_>, _) =
        columns.into_iter().filter_map(|(name, value)| Some((name, value?))).unzip();
    Table::new(&header, [row])
}

type Lines<'a> = (Vec<&'a str>, Vec<Vec<String>>);

/// A line for each stretch of the last axis over which the regime holds.
fn stretches<'a>(sweep: &'a Sweep, first: usize, rows: &[Row]) -> Lines<'a> {
    let span =
        |low: String, high: String| if low == high { low } else { format!("{low} to {high}") };
    let held = sweep.axes().count() - usize::from(!sweep.plan().grid.is_empty());
    let key = |index: usize| {
        let (run, mut place) = (&rows[index].run, sweep.coordinates(first + index));
        place.truncate(held);
        (place, sweep.is_returning(first + index), run.label(), run.wave_count)
    };
    let indices = Vec::from_iter(0..rows.len());
    let lines = indices.chunk_by(|&a, &b| key(a) == key(b)).map(|stretch| {
        let ends = [stretch[0], stretch[stretch.len() - 1]];
        let ([start, end], [from, to]) = (
            ends.map(|index| &rows[index].run),
            ends.map(|index| sweep.coordinates(first + index)),
        );
        let count = |keep: fn(&Row) -> bool| {
            stretch.iter().filter(|&&index| keep(&rows[index])).count().to_string()
        };
        let between = |low: f64, high: f64| span(figure(low), figure(high));
        let found = [
            stretch.len().to_string(),
            start.label().to_owned(),
            start.wave_count.to_string(),
            between(start.wave_speed.abs(), end.wave_speed.abs()),
            between(start.pulse_frequency, end.pulse_frequency),
            count(Row::is_unsettled),
        ];
        let refined = rows[ends[0]].refined.as_ref().zip(rows[ends[1]].refined.as_ref());
        let refined = refined.map(|(low, high)| {
            [between(low.wave_speed.abs(), high.wave_speed.abs()), count(Row::is_grid_sensitive)]
        });
        from.into_iter()
            .zip(to)
            .map(|(low, high)| between(low, high))
            .chain(found)
            .chain(refined.into_iter().flatten())
            .collect()
    });
    let names = ["runs", "regime", "waves", "|speed|", "pulse frequency", "not settled"];
    let refined = sweep.plan().refine.map(|_| ["refined |speed|", "grid-sensitive"]);
    let header = sweep
        .axes()
        .map(|axis| axis.name.as_str())
        .chain(names)
        .chain(refined.into_iter().flatten());
    (header.collect(), lines.collect())
}

/// A line for each outcome at each point, with its share of the seeds.
fn odds<'a>(sweep: &'a Sweep, seed: usize, first: usize, rows: &[Row]) -> Lines<'a> {
    let mut points = BTreeMap::<Vec<u64>, BTreeMap<_, usize>>::new();
    for (run, row) in (first..).zip(rows) {
        let mut point = sweep.coordinates(run);
        point.remove(seed);
        // No parameter is negative, so their bits sort as they do.
        *points
            .entry(point.into_iter().map(f64::to_bits).collect())
            .or_default()
            .entry((row.run.wave_count, row.run.label()))
            .or_default() += 1;
    }
    let lines = points.iter().flat_map(|(point, outcomes)| {
        let total: usize = outcomes.values().sum();
        outcomes.iter().map(move |(&(count, regime), &seeds)| {
            let share = format!("{:.0}% ({seeds} of {total})", 100.0 * seeds as f64 / total as f64);
            point
                .iter()
                .map(|&bits| figure(f64::from_bits(bits)))
                .chain([regime.to_owned(), count.to_string(), share])
                .collect()
        })
    });
    let names = sweep.axes().map(|axis| axis.name.as_str()).filter(|&name| name != "seed");
    (names.chain(["regime", "waves", "odds"]).collect(), lines.collect())
}
