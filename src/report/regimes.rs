//! The regimes of a sweep along one parameter.

use std::collections::BTreeMap;

use plotters::prelude::*;

use super::canvas::{LABEL, PALETTE, TITLE, draw, extent, padded, tick};
use crate::error::{Result, ensure};
use crate::io::{Output, RunRecord};
use crate::koch::Axis;

/// Draws wave speed and peak temperature along `axis` as a PNG, coloured by regime.
pub fn plot_regimes(output: &Output, axis: &Axis, runs: &[RunRecord]) -> Result<()> {
    ensure!(
        axis.values.len() == runs.len(),
        "{} values of {} do not match {} runs",
        axis.values.len(),
        axis.name,
        runs.len()
    );
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (&value, run) in axis.values.iter().zip(runs) {
        groups.entry((run.wave_count, run.regime)).or_default().push((value, run));
    }
    type Measure = fn(&RunRecord) -> f64;
    let measures: [(&str, Measure); 2] = [
        ("wave speed", |run| run.wave_speed.abs()),
        ("peak temperature", |run| run.peak_temperature),
    ];

    draw(output, (1200, 760), |canvas| {
        let (plots, legend) = canvas.split_horizontally(940);
        let plots =
            plots.titled(&format!("Regimes of the Koch model along {}", axis.name), TITLE)?;
        let colours = || PALETTE.iter().cycle();
        for (area, (name, measure)) in plots.split_evenly((2, 1)).iter().zip(measures) {
            let mut chart = ChartBuilder::on(area)
                .margin(14)
                .x_label_area_size(48)
                .y_label_area_size(66)
                .build_cartesian_2d(
                    padded(extent(axis.values.iter().copied())),
                    padded(extent(runs.iter().map(measure))),
                )?;
            chart
                .configure_mesh()
                .max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08))
                .label_style(LABEL)
                .x_desc(axis.name)
                .y_desc(name)
                .x_label_formatter(&tick)
                .y_label_formatter(&tick)
                .draw()?;
            for (members, colour) in groups.values().zip(colours()) {
                let points = members
                    .iter()
                    .map(|&(value, run)| (value, measure(run)))
                    .filter(|point| point.1.is_finite());
                chart.draw_series(points.map(|point| Circle::new(point, 3, colour.filled())))?;
            }
        }
        for ((&(count, regime), colour), top) in
            groups.keys().zip(colours()).zip((60..).step_by(28))
        {
            let name = match (count, regime.replace('_', if count > 0 { "-" } else { " " })) {
                (0, regime) => regime,
                (1, _) if regime == "co_rotating" => "1 wave".to_owned(),
                (_, regime) => format!("{count} {regime}"),
            };
            legend.draw(&Circle::new((12, top + 8), 6, colour.filled()))?;
            legend.draw(&Text::new(name, (28, top), LABEL))?;
        }
        Ok(())
    })
}
