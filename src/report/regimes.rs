//! A sweep's regimes: the bifurcation diagram for one parameter, and the map for two.

use std::collections::BTreeMap;

use plotters::prelude::*;

use super::Figure;
use super::canvas::{Backend, COLOURS, Canvas, Content, Drawn, LABEL, TITLE, axes, extent, padded};
use crate::error::{Result, ensure};
use crate::io::{Row, RunRecord};
use crate::koch::{Axis, Sweep};

/// A run, where it lies, and whether it is on the way back of a ramp.
struct Mark {
    place: Vec<f64>,
    run: RunRecord,
    is_returning: bool,
}

pub(super) struct Regimes {
    varied: Vec<Axis>,
    marks: Vec<Mark>,
}

impl Figure {
    /// A whole sweep's regimes. Seeds do not count among its one or two parameters.
    pub fn of_regimes(sweep: &Sweep, rows: &[Row]) -> Result<Self> {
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
                    run: row.run.clone(),
                    is_returning: sweep.is_returning(run),
                }
            })
            .collect();

        Ok(Self(Content::Regimes(Regimes { varied: axes.into_iter().cloned().collect(), marks })))
    }
}

impl Regimes {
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
    match run.regime.as_str() {
        "co_rotating" => RGBColor(red, green, blue),
        "counter_rotating" => RGBColor(red / 2 + 127, green / 2 + 127, blue / 2 + 127),
        "pulsing" => RGBColor(240, 200, 40),
        "no_waves" => RGBColor(190, 190, 190),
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
            extent(marks.iter().map(|mark| measure(&mark.run))),
        ]
        .map(padded);
        // A failed run has no measures, and is marked along the bottom.
        let floor = spans[1].start;
        let point = |mark: &Mark| (mark.place[0], measure(&mark.run).max(floor));
        let dot = |mark: &Mark| match mark.is_returning {
            true => Circle::new(point(mark), 7, colour(&mark.run).stroke_width(2)),
            false => Circle::new(point(mark), 3, colour(&mark.run).filled()),
        };
        axes(area, None, [&axis.name, name], spans.clone(), false)?
            .draw_series(marks.iter().map(dot))?;
    }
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
            .entry((&mark.run.regime, mark.run.wave_count))
            .or_insert((0, mark))
            .0 += 1;
    }
    let patch = |(_, mark): &(usize, &Mark)| {
        let [across, up] = [0, 1].map(|axis| edges(&levels[axis], mark.place[axis]));
        Rectangle::new([(across[0], up[0]), (across[1], up[1])], colour(&mark.run).filled())
    };
    let commonest =
        patches.values().filter_map(|outcomes| outcomes.values().max_by_key(|(count, _)| *count));
    axes(area, None, varied.map(|axis| axis.name.as_str()), spans, false)?
        .draw_series(commonest.map(patch))?;
    Ok(())
}

fn draw_legend(area: &Canvas<impl Backend>, marks: &[Mark]) -> Drawn {
    let kinds: BTreeMap<_, _> = marks
        .iter()
        .map(|mark| ((mark.run.wave_count, mark.run.regime.as_str()), colour(&mark.run)))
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
    for ((name, style), top) in entries.into_iter().zip((60..).step_by(28)) {
        area.draw(&Circle::new((12, top + 8), 7, style))?;
        area.draw(&Text::new(name, (28, top), LABEL))?;
    }
    Ok(())
}
