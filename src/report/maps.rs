//! Tables of values as colours: angle–time pictures, spectrograms and the like.

use std::ops::Range;

use ndarray::Array2;
use plotters::element::BitMapElement;
use plotters::prelude::*;

use super::canvas::{Backend, Canvas, Drawn, LABEL, axes, extent, grid_size, panels, tick};
use crate::number::{evenly, quantile};
use crate::ring::Field;

const COLOUR_BAR_WIDTH: u32 = 120;
/// A map keeps at most this many values along either axis.
const MOST_VALUES: usize = 1024;

/// One panel.
pub(crate) struct Map {
    pub title: String,
    /// The axis across, and the one up.
    pub names: [String; 2],
    /// The outer edges of the values along each.
    pub spans: [Range<f64>; 2],
    /// `[up, across]`.
    pub values: Array2<f64>,
}

impl Map {
    pub(crate) fn of_field(title: &str, field: &Field) -> Self {
        let (name, times) = match field.times() {
            Some(times) => ("time", extent(times.iter().copied())),
            None => ("row", 0.0..field.rows() as f64),
        };
        // Twice the cells, so that the edges of cells centred on 0° fall between values.
        let (across, cells) = ((2 * field.cells()).min(MOST_VALUES), field.cells() as f64);
        let cell = |index: usize| {
            (((index as f64 + 0.5) / across as f64 - field.first_angle / 360.0) * cells)
                .round()
                .rem_euclid(cells) as usize
        };
        let mut rows = Vec::from_iter(evenly(field.rows(), MOST_VALUES));
        if let Some(known) = field.times().filter(|known| crate::ring::even_step(known).is_none()) {
            let at = |step: usize| {
                times.start + (times.end - times.start) * step as f64 / MOST_VALUES as f64
            };
            rows = (0..MOST_VALUES)
                .map(|step| known.partition_point(|&time| time <= at(step)).max(1) - 1)
                .collect();
        }
        Self {
            title: title.to_owned(),
            names: ["angle (degrees)".to_owned(), name.to_owned()],
            spans: [0.0..360.0, times],
            values: Array2::from_shape_fn((rows.len(), across), |(row, index)| {
                field.values[[rows[row], cell(index)]]
            }),
        }
    }
}

/// Panels on one colour scale.
pub(super) struct Maps {
    quantity: String,
    panels: Vec<Map>,
    scale: Range<f64>,
    is_signed: bool,
}

impl Maps {
    /// Values that are `is_signed` get colours that part from white at 0.
    pub(super) fn new(quantity: &str, panels: Vec<Map>, is_signed: bool) -> Self {
        let values = panels.iter().flat_map(|map| map.values.iter().copied());
        let mirrored = values.flat_map(|value| [value, if is_signed { -value } else { value }]);
        let (whole, bulk) = (
            extent(mirrored.clone()),
            [1e-3, 1.0 - 1e-3].map(|share| quantile(mirrored.clone(), share)),
        );
        // A spike, as at ignition, would leave all else one colour.
        let (scale, quantity) =
            if bulk[0] < bulk[1] && 2.0 * (bulk[1] - bulk[0]) < whole.end - whole.start {
                (bulk[0]..bulk[1], format!("{quantity} (extremes clipped)"))
            } else {
                (whole, quantity.to_owned())
            };
        Self { quantity, panels, scale, is_signed }
    }

    pub(super) fn size(&self) -> (u32, u32) {
        let (width, height) = grid_size(self.panels.len());
        (width + COLOUR_BAR_WIDTH, height)
    }

    pub(super) fn draw(&self, canvas: &Canvas<impl Backend>) -> Drawn {
        let (grid, bar) = canvas.split_horizontally(grid_size(self.panels.len()).0);
        for (area, map) in panels(&grid, self.panels.len()).iter().zip(&self.panels) {
            let chart = axes(
                area,
                Some(&map.title),
                map.names.each_ref().map(String::as_str),
                map.spans.clone(),
                false,
            )?;
            let (rows, columns) = map.values.dim();
            self.shade(&chart.plotting_area().strip_coord_spec(), |right, up| {
                let value =
                    map.values[[(up * rows as f64) as usize, (right * columns as f64) as usize]];
                (value - self.scale.start) / (self.scale.end - self.scale.start)
            })?;
        }
        let mut chart = ChartBuilder::on(&bar)
            .margin_top(46)
            .margin_bottom(62)
            .margin_right(8)
            .right_y_label_area_size(92)
            .build_cartesian_2d(0.0..1.0, self.scale.clone())?;
        chart
            .configure_mesh()
            .disable_mesh()
            .disable_x_axis()
            .label_style(LABEL)
            .y_desc(&self.quantity)
            .y_label_formatter(&|value| format!("\u{a0}{}", tick(&self.scale)(value)))
            .draw()?;
        self.shade(&chart.plotting_area().strip_coord_spec(), |_, up| up)
    }

    /// Colours each pixel of a plotting area by `share(right, up)`, all three from 0 to 1.
    fn shade(&self, area: &Canvas<impl Backend>, share: impl Fn(f64, f64) -> f64) -> Drawn {
        const MISSING: RGBColor = RGBColor(200, 200, 200);
        // ColorBrewer's RdBu, whose lightness falls evenly to either side.
        let signed = DerivedColorMap::new(&[
            RGBColor(5, 48, 97),
            RGBColor(67, 147, 195),
            RGBColor(247, 247, 247),
            RGBColor(214, 96, 77),
            RGBColor(103, 0, 31),
        ]);
        let (width, height) = area.dim_in_pixel();
        let colour = |(x, y): (u32, u32)| {
            let share = share(
                (f64::from(x) + 0.5) / f64::from(width),
                1.0 - (f64::from(y) + 0.5) / f64::from(height),
            );
            let RGBColor(red, green, blue) = match (share.clamp(0.0, 1.0) as f32, self.is_signed) {
                (share, _) if share.is_nan() => MISSING,
                (share, true) => signed.get_color(share),
                (share, false) => ViridisRGB.get_color(share),
            };
            [red, green, blue]
        };
        let pixels =
            (0..height).flat_map(|y| (0..width).map(move |x| (x, y))).flat_map(colour).collect();
        let image: BitMapElement<_> =
            BitMapElement::with_owned_buffer((0, 0), (width, height), pixels)
                .ok_or("the picture has no room")?;
        Ok(area.draw(&image)?)
    }
}
