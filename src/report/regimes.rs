//! A sweep's regimes: the bifurcation diagram for one parameter, and the map for two.

use std::collections::BTreeMap;

use plotters::prelude::*;

use super::canvas::{Axes, Backend, COLOURS, Canvas, Drawn, LABEL, TITLE, axes, extent, padded};
use crate::error::{Result, ensure};
use crate::io::{Row, RunRecord};
use crate::koch::{Axis, Sweep};

/// A run, where it lies, and whether it is on the way back of a ramp.
struct Mark {
    place: Vec<f64>,
    row: Row,
    is_returning: bool,
}

pub(super) struct Regimes {
    varied: Vec<Axis>,
    marks: Vec<Mark>,
}

impl Regimes {
    pub(super) fn new(sweep: &Sweep, rows: &[Row]) -> Result<Self> {
        ensure!(
            rows.len() == sweep.runs(),
            "only {} of the sweep's {} runs are here; merge its shards first",
            rows.len(),
            sweep.runs()
        );
        let is_shown = |axis: &Axis| {
            (axis.name != "seed" && axis.values.len() > 1) || sweep.axes().count() == 1
        };
        let axes: Vec<_> = sweep.axes().filter(|axis| is_shown(axis)).collect();
        ensure!(
            matches!(axes.len(), 1 | 2),
            "a picture shows one or two varied parameters, and the sweep has {}",
            axes.len()
        );
        ensure!(
            axes.len() == 1 || !sweep.plan().ramp,
            "a ramp can be drawn only where nothing else varies"
        );
        let marks: Vec<_> = rows
            .iter()
            .enumerate()
            .map(|(run, row)| {
                let place = sweep
                    .axes()
                    .zip(sweep.coordinates(run))
                    .filter(|(axis, _)| is_shown(axis))
                    .map(|(_, value)| value);
                Mark {
                    place: place.collect(),
                    row: row.clone(),
                    is_returning: sweep.is_returning(run),
                }
            })
            .collect();

        Ok(Self { varied: axes.into_iter().cloned().collect(), marks })
    }

    pub(super) fn draw(&self, canvas: &Canvas<impl Backend>) -> Drawn {
        let (plots, legend) = canvas.split_horizontally(960);
        let names: Vec<_> = self.varied.iter().map(|axis| axis.name.as_str()).collect();
        let plots = plots
            .titled(&format!("Regimes of the Koch model over {}", names.join(" and ")), TITLE)?;
        match &self.varied[..] {
            [across, up] => draw_map(&plots, [across, up], &self.marks)?,
            varied => draw_diagram(&plots, &varied[0], &self.marks)?,
        }
        draw_legend(&legend, &self.marks)
    }
}

/// The same regime has the same colour in every picture. Opposed waves get paler ones.
fn colour(run: &RunRecord) -> RGBColor {
    let RGBColor(red, green, blue) = COLOURS[(run.wave_count - 1).rem_euclid(5) as usize];
    match run.label() {
        "co_rotating" => RGBColor(red, green, blue),
        "counter_rotating" => RGBColor(red / 2 + 127, green / 2 + 127, blue / 2 + 127),
        "pulsing" => RGBColor(240, 200, 40),
        "no_waves" | "uniform" => RGBColor(190, 190, 190),
        "not_lit" => RGBColor(90, 90, 110),
        "bulk_pulsing" => RGBColor(230, 150, 0),
        "irregular" => RGBColor(110, 80, 50),
        _ => BLACK,
    }
}

fn draw_diagram(area: &Canvas<impl Backend>, axis: &Axis, marks: &[Mark]) -> Drawn {
    type Measure = fn(&RunRecord) -> f64;
    let measures: [(&str, Measure); 2] = [
        ("wave speed", |run| run.wave_speed.abs()),
        ("peak temperature", |run| run.peak_temperature),
    ];
    for (area, (name, measure)) in area.split_evenly((2, 1)).iter().zip(measures) {
        let spans = [
            extent(axis.values.iter().copied()),
            extent(
                marks
                    .iter()
                    .flat_map(|mark| mark.row.refined.as_deref().into_iter().chain([&mark.row.run]))
                    .map(measure),
            ),
        ]
        .map(padded);
        // A failed run has no measures, and is marked along the bottom.
        let floor = spans[1].start;
        let point = |mark: &Mark| (mark.place[0], measure(&mark.row.run).max(floor));
        let dot = |mark: &Mark| match mark.is_returning {
            true => Circle::new(point(mark), 7, colour(&mark.row.run).stroke_width(2)),
            false => Circle::new(point(mark), 3, colour(&mark.row.run).filled()),
        };
        let refined = marks.iter().filter_map(|mark| {
            let fine = mark.row.refined.as_deref()?;
            Some(TriangleMarker::new(
                (mark.place[0], measure(fine).max(floor)),
                6,
                colour(fine).mix(0.55).filled(),
            ))
        });
        let mut chart = axes(area, None, [&axis.name, name], spans.clone(), false)?;
        chart.draw_series(refined)?;
        chart.draw_series(marks.iter().map(dot))?;
        draw_doubts(&mut chart, marks.iter().map(|mark| (point(mark), &mark.row)))?;
    }
    Ok(())
}

/// Crosses the runs that have not settled, and boxes those that a finer grid moves.
fn draw_doubts<'a>(
    chart: &mut Axes<impl Backend>,
    runs: impl Iterator<Item = ((f64, f64), &'a Row)> + Clone,
) -> Drawn {
    let unsettled = runs.clone().filter(|(_, row)| row.is_unsettled());
    chart.draw_series(unsettled.map(|(at, _)| Cross::new(at, 5, BLACK)))?;
    let sensitive = runs.filter(|(_, row)| row.is_grid_sensitive());
    chart.draw_series(
        sensitive.map(|(at, _)| EmptyElement::at(at) + Rectangle::new([(-7, -7), (7, 7)], BLACK)),
    )?;
    Ok(())
}

fn draw_map(area: &Canvas<impl Backend>, varied: [&Axis; 2], marks: &[Mark]) -> Drawn {
    let levels = varied.map(|axis| {
        let mut levels = axis.values.clone();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        levels
    });
    // A run's patch reaches half way to its neighbours.
    let edges = |levels: &[f64], value: f64| {
        let index = levels.partition_point(|&level| level < value);
        let (below, above) = (
            index.checked_sub(1).map(|below| value - levels[below]),
            levels.get(index + 1).map(|above| above - value),
        );
        [value - 0.5 * below.or(above).unwrap_or(1.0), value + 0.5 * above.or(below).unwrap_or(1.0)]
    };
    let spans = levels
        .each_ref()
        .map(|levels| edges(levels, levels[0])[0]..edges(levels, levels[levels.len() - 1])[1]);
    // Where seeds differ, a patch shows the most common outcome.
    let mut patches = BTreeMap::<_, BTreeMap<_, (usize, &Mark)>>::new();
    for mark in marks {
        patches
            .entry([0, 1].map(|axis| mark.place[axis].to_bits()))
            .or_default()
            .entry((mark.row.run.label(), mark.row.run.wave_count))
            .or_insert((0, mark))
            .0 += 1;
    }
    let patch = |(_, mark): &(usize, &Mark)| {
        let [across, up] = [0, 1].map(|axis| edges(&levels[axis], mark.place[axis]));
        Rectangle::new([(across[0], up[0]), (across[1], up[1])], colour(&mark.row.run).filled())
    };
    let commonest =
        patches.values().filter_map(|outcomes| outcomes.values().max_by_key(|(count, _)| *count));
    let mut chart = axes(area, None, varied.map(|axis| axis.name.as_str()), spans, false)?;
    chart.draw_series(commonest.clone().map(patch))?;
    let runs = commonest.map(|(_, mark)| ((mark.place[0], mark.place[1]), &mark.row));
    let refined = runs.clone().filter_map(|(at, row)| {
        Some(TriangleMarker::new(at, 6, colour(row.refined.as_deref()?).filled()))
    });
    chart.draw_series(refined)?;
    draw_doubts(&mut chart, runs)?;
    Ok(())
}

fn draw_legend(area: &Canvas<impl Backend>, marks: &[Mark]) -> Drawn {
    let kinds: BTreeMap<_, _> = marks
        .iter()
        .flat_map(|mark| mark.row.refined.as_deref().into_iter().chain([&mark.row.run]))
        .map(|run| ((run.wave_count, run.label()), colour(run)))
        .collect();
    let mut entries: Vec<_> = kinds
        .into_iter()
        .map(|(kind, colour)| {
            let name = match kind {
                (0, regime) => regime.replace('_', " "),
                (1, "co_rotating") => "1 wave".to_owned(),
                (count, regime) => format!("{count} {}", regime.replace('_', "-")),
            };
            (name, colour.filled())
        })
        .collect();
    if marks.iter().any(|mark| mark.is_returning) {
        entries.push(("on the way back".to_owned(), BLACK.stroke_width(2)));
    }
    let mut tops = (60..).step_by(28);
    for ((name, style), top) in entries.into_iter().zip(&mut tops) {
        area.draw(&Circle::new((12, top + 8), 7, style))?;
        area.draw(&Text::new(name, (28, top), LABEL))?;
    }
    let mut entry = |name: &str, is_used: fn(&Row) -> bool| -> Drawn<Option<(i32, i32)>> {
        let top = marks.iter().any(|mark| is_used(&mark.row)).then(|| tops.next()).flatten();
        top.map_or(Ok(()), |top| area.draw(&Text::new(name, (28, top), LABEL)))?;
        Ok(top.map(|top| (12, top + 8)))
    };
    if let Some(at) = entry("not settled", Row::is_unsettled)? {
        area.draw(&Cross::new(at, 5, BLACK))?;
    }
    if let Some(at) = entry("on the finer grid", |row| row.refined.is_some())? {
        area.draw(&TriangleMarker::new(at, 6, BLACK.mix(0.55).filled()))?;
    }
    if let Some(at) = entry("grid-sensitive", Row::is_grid_sensitive)? {
        area.draw(&(EmptyElement::at(at) + Rectangle::new([(-7, -7), (7, 7)], BLACK)))?;
    }
    Ok(())
}
