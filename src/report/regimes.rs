//! A sweep's regimes: the bifurcation diagram for one parameter, and the map for two.

use std::collections::BTreeMap;

use plotters::prelude::*;

use super::canvas::{Canvas, Drawn, LABEL, TITLE, draw, extent, padded, tick};
use crate::error::{Result, ensure};
use crate::io::{Output, Row, RunRecord};
use crate::koch::{Axis, Sweep};

/// A run, where it lies, and whether it is on the way back of a ramp.
struct Mark<'a> {
    place: Vec<f64>,
    run: &'a RunRecord,
    is_returning: bool,
}

/// Draws a whole sweep as a PNG. Seeds do not count among its one or two parameters.
pub fn plot_regimes(output: &Output, sweep: &Sweep, rows: &[Row]) -> Result<()> {
    ensure!(
        rows.len() == sweep.runs(),
        "only {} of the sweep's {} runs are here; merge its shards first",
        rows.len(),
        sweep.runs()
    );
    let is_shown =
        |axis: &Axis| (axis.name != "seed" && axis.values.len() > 1) || sweep.axes().count() == 1;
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
            Mark { place: place.collect(), run: &row.run, is_returning: sweep.is_returning(run) }
        })
        .collect();

    draw(output, (1240, 760), |canvas| {
        let (plots, legend) = canvas.split_horizontally(960);
        let names: Vec<_> = axes.iter().map(|axis| axis.name.as_str()).collect();
        let plots = plots
            .titled(&format!("Regimes of the Koch model over {}", names.join(" and ")), TITLE)?;
        match axes[..] {
            [across, up] => draw_map(&plots, [across, up], &marks)?,
            _ => draw_diagram(&plots, axes[0], &marks)?,
        }
        draw_legend(&legend, &marks)
    })
}

/// The same regime has the same colour in every picture. Counts go round Okabe and Ito's colours,
/// which stay apart under colour blindness, and opposed waves get paler ones.
fn colour(run: &RunRecord) -> RGBColor {
    const COUNTS: [RGBColor; 5] = [
        RGBColor(0, 114, 178),
        RGBColor(0, 158, 115),
        RGBColor(213, 94, 0),
        RGBColor(204, 121, 167),
        RGBColor(86, 180, 233),
    ];
    let RGBColor(red, green, blue) = COUNTS[(run.wave_count - 1).rem_euclid(5) as usize];
    match run.regime.as_str() {
        "co_rotating" => RGBColor(red, green, blue),
        "counter_rotating" => RGBColor(red / 2 + 127, green / 2 + 127, blue / 2 + 127),
        "pulsing" => RGBColor(240, 200, 40),
        "no_waves" => RGBColor(190, 190, 190),
        "irregular" => RGBColor(110, 80, 50),
        _ => BLACK,
    }
}

type Chart<'a, 'b> = ChartContext<
    'a,
    BitMapBackend<'b>,
    Cartesian2d<plotters::coord::types::RangedCoordf64, plotters::coord::types::RangedCoordf64>,
>;

fn chart<'a, 'b: 'a>(
    area: &'a Canvas<'b>,
    names: [&str; 2],
    [across, up]: [std::ops::Range<f64>; 2],
) -> Result<Chart<'a, 'b>, Box<dyn std::error::Error>> {
    let mut chart = ChartBuilder::on(area)
        .margin(14)
        .x_label_area_size(48)
        .y_label_area_size(72)
        .build_cartesian_2d(across, up)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(LABEL)
        .x_desc(names[0])
        .y_desc(names[1])
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .draw()?;
    Ok(chart)
}

fn draw_diagram(area: &Canvas, axis: &Axis, marks: &[Mark]) -> Drawn {
    type Measure = fn(&RunRecord) -> f64;
    let measures: [(&str, Measure); 2] = [
        ("wave speed", |run| run.wave_speed.abs()),
        ("peak temperature", |run| run.peak_temperature),
    ];
    for (area, (name, measure)) in area.split_evenly((2, 1)).iter().zip(measures) {
        let spans = [
            extent(axis.values.iter().copied()),
            extent(marks.iter().map(|mark| measure(mark.run))),
        ]
        .map(padded);
        // A failed run has no measures, and is marked along the bottom.
        let floor = spans[1].start;
        let point = |mark: &Mark| (mark.place[0], measure(mark.run).max(floor));
        let dot = |mark: &Mark| match mark.is_returning {
            true => Circle::new(point(mark), 7, colour(mark.run).stroke_width(2)),
            false => Circle::new(point(mark), 3, colour(mark.run).filled()),
        };
        chart(area, [&axis.name, name], spans.clone())?.draw_series(marks.iter().map(dot))?;
    }
    Ok(())
}

fn draw_map(area: &Canvas, axes: [&Axis; 2], marks: &[Mark]) -> Drawn {
    let levels = axes.map(|axis| {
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
        Rectangle::new([(across[0], up[0]), (across[1], up[1])], colour(mark.run).filled())
    };
    let commonest =
        patches.values().filter_map(|outcomes| outcomes.values().max_by_key(|(count, _)| *count));
    chart(area, axes.map(|axis| axis.name.as_str()), spans)?.draw_series(commonest.map(patch))?;
    Ok(())
}

fn draw_legend(area: &Canvas, marks: &[Mark]) -> Drawn {
    let kinds: BTreeMap<_, _> = marks
        .iter()
        .map(|mark| ((mark.run.wave_count, mark.run.regime.as_str()), colour(mark.run)))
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
