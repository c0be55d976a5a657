//! A picture of any kind, and its formats.

use std::sync::Once;

use plotters::prelude::*;

use super::canvas::{Backend, Drawn, grid_size, panels};
use super::charts::Chart;
use super::maps::{Map, Maps};
use super::regimes::Regimes;
use crate::error::{Result, ensure, invalid};
use crate::io::{Kind, Output, Row};
use crate::koch::Sweep;
use crate::ring::Field;

enum Content {
    Maps(Maps),
    /// Two to a row.
    Charts(Vec<Chart>),
    /// At the size of a page.
    Chart(Chart),
    Regimes(Regimes),
}

/// A picture, which can be saved as PNG or SVG.
pub struct Figure(Content);

impl Figure {
    /// Fields over angle and time, each with its title, on one colour scale.
    pub fn of_fields(quantity: &str, panels: &[(&str, &Field)]) -> Result<Self> {
        let has_values = panels.iter().all(|(_, field)| !field.values.is_empty());
        ensure!(!panels.is_empty() && has_values, "there is nothing to plot");
        let maps = panels.iter().map(|(title, field)| Map::of_field(title, field));
        Ok(Self::of_maps(quantity, maps.collect(), false))
    }

    /// A whole sweep's regimes. Seeds do not count among its one or two parameters.
    pub fn of_regimes(sweep: &Sweep, rows: &[Row]) -> Result<Self> {
        Regimes::new(sweep, rows).map(|regimes| Self(Content::Regimes(regimes)))
    }

    pub(super) fn of_maps(quantity: &str, maps: Vec<Map>, is_signed: bool) -> Self {
        Self(Content::Maps(Maps::new(quantity, maps, is_signed)))
    }

    pub(super) fn of_charts(charts: Vec<Chart>) -> Self {
        Self(Content::Charts(charts))
    }

    pub(super) fn of_one_chart(chart: Chart) -> Self {
        Self(Content::Chart(chart))
    }

    /// Saves it in the format that the extension names.
    pub fn save(&self, output: &Output) -> Result<()> {
        match output.extension().as_str() {
            "png" => output
                .write_with(Kind::Picture, |path| self.draw(BitMapBackend::new(path, self.size()))),
            "svg" => {
                output.write_with(Kind::Picture, |path| Ok(std::fs::write(path, self.svg()?)?))
            }
            _ => Err(invalid!(
                "{}: a picture's name must end in .png or .svg",
                output.path().display()
            )),
        }
    }

    pub(super) fn svg(&self) -> Drawn<String> {
        let mut text = String::new();
        self.draw(SVGBackend::with_string(&mut text, self.size()))?;
        // XML has no place for control characters, which a user's label may hold.
        Ok(text.replace(|letter: char| letter.is_control() && letter != '\n', " "))
    }

    pub(super) fn size(&self) -> (u32, u32) {
        match &self.0 {
            Content::Maps(maps) => maps.size(),
            Content::Charts(charts) => grid_size(charts.len()),
            Content::Chart(_) => (900, 600),
            Content::Regimes(_) => (1240, 760),
        }
    }

    fn draw(&self, backend: impl Backend) -> Drawn {
        // The font is built in, so pictures are the same on a machine that has none.
        static FONT: Once = Once::new();
        FONT.call_once(|| {
            drop(plotters::style::register_font(
                "sans-serif",
                FontStyle::Normal,
                dejavu::sans::regular(),
            ))
        });
        let canvas = backend.into_drawing_area();
        canvas.fill(&WHITE)?;
        match &self.0 {
            Content::Maps(maps) => maps.draw(&canvas)?,
            Content::Charts(charts) => {
                panels(&canvas, charts.len())
                    .iter()
                    .zip(charts)
                    .try_for_each(|(area, chart)| chart.draw(area))?;
            }
            Content::Chart(chart) => chart.draw(&canvas)?,
            Content::Regimes(regimes) => regimes.draw(&canvas)?,
        }
        Ok(canvas.present()?)
    }
}
