//! Lines, dots, bars and bands on a pair of axes.

use plotters::prelude::*;

use super::canvas::{Backend, COLOURS, Canvas, Drawn, LABEL, axes, extent, padded};

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Line,
    /// A black line, for what the others are compared with.
    Reference,
    Dots,
    /// A thick line between each two points.
    Spans,
    /// From 0, and centred on whole numbers.
    Bars,
    /// The inside of the points' outline, in the next series' colour.
    Band,
}

struct Series {
    name: String,
    style: Style,
    points: Vec<(f64, f64)>,
}

/// One panel.
pub(crate) struct Chart {
    title: String,
    names: [String; 2],
    is_logarithmic: bool,
    series: Vec<Series>,
}

impl Chart {
    pub(crate) fn new(title: &str, across: &str, up: &str) -> Self {
        Self {
            title: title.to_owned(),
            names: [across, up].map(str::to_owned),
            is_logarithmic: false,
            series: Vec::new(),
        }
    }

    /// Makes the upright axis logarithmic, for the series that are added after.
    pub(crate) fn logarithmic(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// Adds a series. One without a name stays out of the legend.
    pub(crate) fn with(
        mut self,
        name: &str,
        style: Style,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let scaled =
            points.into_iter().map(|(x, y)| (x, if self.is_logarithmic { y.log10() } else { y }));
        let points = scaled.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        self.series.push(Series { name: name.to_owned(), style, points });
        self
    }

    pub(super) fn draw(&self, area: &Canvas<impl Backend>) -> Drawn {
        const BAR: f64 = 0.4;
        let corners = || {
            self.series.iter().flat_map(|series| {
                let is_bar = series.style == Style::Bars;
                series.points.iter().flat_map(move |&(x, y)| {
                    if is_bar { [(x - BAR, 0.0), (x + BAR, y)] } else { [(x, y); 2] }
                })
            })
        };
        let has_legend = self.series.iter().any(|series| !series.name.is_empty());
        let mut up = padded(extent(corners().map(|point| point.1)));
        // The legend gets room of its own above the data.
        let named = self.series.iter().filter(|series| !series.name.is_empty()).count();
        up.end += (up.end - up.start) * 0.1 * named as f64;
        let spans = [extent(corners().map(|point| point.0)), up];
        let mut chart = axes(
            area,
            Some(&self.title),
            self.names.each_ref().map(String::as_str),
            spans,
            self.is_logarithmic,
        )?;
        let mut colours =
            [0, 2, 1, 3, 4].map(|index| COLOURS[index]).into_iter().cycle().peekable();
        for Series { name, style, points } in &self.series {
            let colour = match style {
                Style::Reference => BLACK.to_rgba(),
                Style::Band => colours.peek().unwrap_or(&BLACK).mix(0.2),
                _ => colours.next().unwrap_or(BLACK).to_rgba(),
            };
            let points = points.iter().copied();
            let drawn =
                match style {
                    Style::Line | Style::Reference => {
                        chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))
                    }
                    Style::Spans => chart.draw_series(
                        Vec::from_iter(points)
                            .chunks(2)
                            .map(|ends| PathElement::new(ends, colour.stroke_width(10))),
                    ),
                    Style::Dots => chart
                        .draw_series(points.map(|point| Circle::new(point, 3, colour.filled()))),
                    Style::Bars => chart.draw_series(points.map(|(x, y)| {
                        Rectangle::new([(x - BAR, 0.0), (x + BAR, y)], colour.filled())
                    })),
                    Style::Band => {
                        chart.draw_series([Polygon::new(Vec::from_iter(points), colour.filled())])
                    }
                }?;
            if !name.is_empty() {
                let [length, width] = match style {
                    Style::Line | Style::Reference => [9, 1],
                    Style::Dots => [3, 3],
                    _ => [9, 5],
                };
                drawn.label(name).legend(move |(x, y)| {
                    Rectangle::new(
                        [(x + 9 - length, y - width), (x + 9 + length, y + width)],
                        colour.filled(),
                    )
                });
            }
        }
        if has_legend {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .margin(4)
                .label_font(LABEL)
                .background_style(WHITE.mix(0.8))
                .draw()?;
        }
        Ok(())
    }
}
