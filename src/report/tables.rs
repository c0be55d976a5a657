//! The tables that the command line prints and a page shows.

use std::collections::BTreeMap;

use super::Table;
use crate::io::Row;
use crate::koch::Sweep;
use crate::number::figure;
use crate::ring::Scores;
use crate::sindy::Discovery;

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
    let row = vec![
        record.regime.clone(),
        record.wave_count.to_string(),
        figure(record.wave_speed),
        if record.settled == 1 { "yes" } else { "no" }.to_owned(),
        record.steps.to_string(),
    ];
    Table::new(&["regime", "waves", "speed", "settled", "steps"], [row])
}

type Lines<'a> = (Vec<&'a str>, Vec<Vec<String>>);

/// A line for each stretch of the last axis over which the regime holds.
fn stretches<'a>(sweep: &'a Sweep, first: usize, rows: &[Row]) -> Lines<'a> {
    let span =
        |low: String, high: String| if low == high { low } else { format!("{low} to {high}") };
    let points: Vec<_> = (first..)
        .zip(rows)
        .map(|(run, row)| (sweep.coordinates(run), sweep.is_returning(run), &row.run))
        .collect();
    let held = sweep.axes().count() - usize::from(!sweep.plan().grid.is_empty());
    let stretches = points.chunk_by(|a, b| {
        (&a.0[..held], a.1, &a.2.regime, a.2.wave_count)
            == (&b.0[..held], b.1, &b.2.regime, b.2.wave_count)
    });
    let lines = stretches.map(|stretch| {
        let ((from, _, start), (to, _, end)) = (&stretch[0], &stretch[stretch.len() - 1]);
        let speeds = span(figure(start.wave_speed.abs()), figure(end.wave_speed.abs()));
        let found =
            [stretch.len().to_string(), start.regime.clone(), start.wave_count.to_string(), speeds];
        from.iter()
            .zip(to)
            .map(|(&low, &high)| span(figure(low), figure(high)))
            .chain(found)
            .collect()
    });
    (
        sweep
            .axes()
            .map(|axis| axis.name.as_str())
            .chain(["runs", "regime", "waves", "|speed|"])
            .collect(),
        lines.collect(),
    )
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
            .entry((row.run.wave_count, &row.run.regime))
            .or_default() += 1;
    }
    let lines = points.iter().flat_map(|(point, outcomes)| {
        let total: usize = outcomes.values().sum();
        outcomes.iter().map(move |(&(count, regime), &seeds)| {
            let share = format!("{:.0}% ({seeds} of {total})", 100.0 * seeds as f64 / total as f64);
            point
                .iter()
                .map(|&bits| figure(f64::from_bits(bits)))
                .chain([regime.clone(), count.to_string(), share])
                .collect()
        })
    });
    let names = sweep.axes().map(|axis| axis.name.as_str()).filter(|&name| name != "seed");
    (names.chain(["regime", "waves", "odds"]).collect(), lines.collect())
}
