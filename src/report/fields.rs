//! Angle–time pictures of fields.

use std::ops::Range;

use plotters::prelude::*;

use super::canvas::{Canvas, Drawn, LABEL, TITLE, draw, extent, tick};
use crate::error::{Result, ensure};
use crate::io::Output;
use crate::ring::Field;

const PANEL: (u32, u32) = (620, 460);
const COLOUR_BAR_WIDTH: u32 = 110;

/// Draws titled fields as a PNG, two to a row, on one colour scale that `quantity` names.
pub fn plot_fields(output: &Output, quantity: &str, panels: &[(&str, &Field)]) -> Result<()> {
    ensure!(
        !panels.is_empty() && panels.iter().all(|(_, field)| !field.values.is_empty()),
        "there is nothing to plot"
    );
    let scale = extent(panels.iter().flat_map(|(_, field)| field.values.iter().copied()));
    let (down, across) = (panels.len().div_ceil(2), panels.len().min(2));
    let width = across as u32 * PANEL.0;
    draw(output, (width + COLOUR_BAR_WIDTH, down as u32 * PANEL.1), |canvas| {
        let (grid, bar) = canvas.split_horizontally(width);
        for (area, (title, field)) in grid.split_evenly((down, across)).iter().zip(panels) {
            draw_field(area, title, field, &scale)?;
        }
        draw_colour_bar(&bar, quantity, &scale)
    })
}

/// Colours each pixel of a plotting area by `share(right, up)`, all three from 0 to 1.
fn shade(area: &Canvas, share: impl Fn(f64, f64) -> f64) -> Drawn {
    let (width, height) = area.dim_in_pixel();
    for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
        let share = share(
            (f64::from(x) + 0.5) / f64::from(width),
            1.0 - (f64::from(y) + 0.5) / f64::from(height),
        );
        if share.is_finite() {
            area.draw_pixel(
                (x as i32, y as i32),
                &ViridisRGB.get_color(share.clamp(0.0, 1.0) as f32),
            )?;
        }
    }
    Ok(())
}

fn draw_field(area: &Canvas, title: &str, field: &Field, scale: &Range<f64>) -> Drawn {
    let (axis, times) = match &field.times {
        Some(times) => ("time", extent(times.iter().copied())),
        None => ("row", 0.0..field.rows() as f64),
    };
    let mut chart = ChartBuilder::on(area)
        .caption(title, TITLE)
        .margin(14)
        .x_label_area_size(48)
        .y_label_area_size(66)
        .build_cartesian_2d(0.0..360.0, times)?;
    chart
        .configure_mesh()
        .disable_mesh()
        .label_style(LABEL)
        .x_desc("angle (degrees)")
        .y_desc(axis)
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .draw()?;
    let cells = field.cells() as f64;
    shade(&chart.plotting_area().strip_coord_spec(), |right, up| {
        let cell = ((right - field.first_angle / 360.0) * cells).round().rem_euclid(cells) as usize;
        (field.values[[(up * field.rows() as f64) as usize, cell]] - scale.start)
            / (scale.end - scale.start)
    })
}

fn draw_colour_bar(area: &Canvas, quantity: &str, scale: &Range<f64>) -> Drawn {
    let mut chart = ChartBuilder::on(area)
        .margin_top(46)
        .margin_bottom(62)
        .margin_right(8)
        .right_y_label_area_size(80)
        .build_cartesian_2d(0.0..1.0, scale.clone())?;
    chart
        .configure_mesh()
        .disable_mesh()
        .disable_x_axis()
        .label_style(LABEL)
        .y_desc(quantity)
        .y_label_formatter(&|value| format!("  {}", tick(value)))
        .draw()?;
    shade(&chart.plotting_area().strip_coord_spec(), |_, up| up)
}
