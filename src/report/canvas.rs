//! What every picture shares: its axes, its lettering and its colours.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::number::bounds;

pub(super) type Canvas<B> = DrawingArea<B, Shift>;
pub(super) type Drawn<T = ()> = Result<T, Box<dyn std::error::Error>>;
pub(super) type Axes<'a, B> = ChartContext<'a, B, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// A plotters backend whose errors can be boxed.
pub(super) trait Backend: DrawingBackend<ErrorType: 'static> {}
impl<B: DrawingBackend<ErrorType: 'static>> Backend for B {}

pub(super) const LABEL: (&str, u32) = ("sans-serif", 18);
pub(super) const TITLE: (&str, u32) = ("sans-serif", 21);
const PANEL_WIDTH: u32 = 620;
const PANEL_HEIGHT: u32 = 440;
/// Okabe and Ito's colours, which stay apart under colour blindness.
pub(super) const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

pub(super) fn grid_size(count: usize) -> (u32, u32) {
    (count.min(2) as u32 * PANEL_WIDTH, count.div_ceil(2) as u32 * PANEL_HEIGHT)
}

pub(super) fn panels<B: Backend>(canvas: &Canvas<B>, count: usize) -> Vec<Canvas<B>> {
    canvas.split_evenly((count.div_ceil(2), count.min(2)))
}

/// Draws a pair of labelled axes. On one that `is_logarithmic`, the upright values are powers of ten.
pub(super) fn axes<'a, B: Backend>(
    area: &'a Canvas<B>,
    title: Option<&str>,
    names: [&str; 2],
    [across, up]: [Range<f64>; 2],
    is_logarithmic: bool,
) -> Drawn<Axes<'a, B>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(14).margin_right(24).x_label_area_size(48).y_label_area_size(84);
    if let Some(title) = title {
        builder.caption(title, TITLE);
    }
    let (across_tick, plain_tick) = (tick(&across), tick(&up));
    let up_tick = |value: &f64| match is_logarithmic {
        true => tick(&(0.0..0.0))(&format!("{:.1e}", 10f64.powf(*value)).parse().unwrap_or(0.0)),
        false => plain_tick(value),
    };
    let mut chart = builder.build_cartesian_2d(across, up)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(LABEL)
        .x_labels(8)
        .x_desc(names[0])
        .y_desc(names[1])
        .x_label_formatter(&across_tick)
        .y_label_formatter(&up_tick)
        .draw()?;
    Ok(chart)
}

/// The smallest and largest finite values, kept apart so that an axis can span them.
pub(super) fn extent(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    match bounds(values.into_iter().filter(|value| value.abs() < 1e150)) {
        [low, high] if high - low > 1e-9 * high.abs().max(1e-140) => low..high,
        [low, high] if low <= high => {
            low - 0.5 * low.abs().max(1.0)..high + 0.5 * high.abs().max(1.0)
        }
        _ => 0.0..1.0,
    }
}

/// A range with a little room at both ends.
pub(super) fn padded(range: Range<f64>) -> Range<f64> {
    let room = 0.05 * (range.end - range.start);
    range.start - room..range.end + room
}

/// Spells the ticks of an axis, without the noise of their last bits.
pub(super) fn tick(span: &Range<f64>) -> impl Fn(&f64) -> String + use<> {
    let noise = 1e-9 * (span.end - span.start);
    move |value| {
        let tidy: f64 = format!("{value:.8e}").parse().unwrap_or(*value);
        match tidy.abs() {
            size if size <= noise => "0".to_owned(),
            1e-4..1e6 => tidy.to_string(),
            _ => format!("{tidy:e}"),
        }
    }
}
