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
    /// Large marks, of a shape and colour that no other series of them has.
    Marks,
    /// The outlines of the next series' marks.
    Rings,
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
    has_legend_beside: bool,
    series: Vec<Series>,
}

impl Chart {
    pub(crate) fn new(title: &str, across: &str, up: &str) -> Self {
        Self {
            title: title.to_owned(),
            names: [across, up].map(str::to_owned),
            is_logarithmic: false,
            has_legend_beside: false,
            series: Vec::new(),
        }
    }

    /// Makes the upright axis logarithmic, for the series that are added after.
    pub(crate) fn logarithmic(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// Gives the legend room beside the data, not above it.
    pub(crate) fn with_legend_beside(self) -> Self {
        Self { has_legend_beside: true, ..self }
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
        let mut across = extent(corners().map(|point| point.0));
        if self.has_legend_beside {
            across = padded(across);
            across.end += 0.3 * (across.end - across.start);
        } else {
            up.end += (up.end - up.start) * 0.1 * named as f64;
        }
        let (spans, mut marks) = ([across, up], 0);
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
                Style::Rings => colours.peek().unwrap_or(&BLACK).to_rgba(),
                Style::Band => colours.peek().unwrap_or(&BLACK).mix(0.2),
                _ => colours.next().unwrap_or(BLACK).to_rgba(),
            };
            let (points, outline) = (points.iter().copied(), mark(marks));
            marks += usize::from(*style == Style::Marks);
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
                    Style::Marks => chart.draw_series(points.map(|point| {
                        EmptyElement::at(point) + Polygon::new(outline.clone(), colour.filled())
                    })),
                    Style::Rings => chart.draw_series(points.map(|point| {
                        EmptyElement::at(point)
                            + PathElement::new(outline.clone(), colour.stroke_width(2))
                    })),
                    Style::Bars => chart.draw_series(points.map(|(x, y)| {
                        Rectangle::new([(x - BAR, 0.0), (x + BAR, y)], colour.filled())
                    })),
                    Style::Band => {
                        chart.draw_series([Polygon::new(Vec::from_iter(points), colour.filled())])
                    }
                }?;
            if !name.is_empty() {
                let bar = |length: i32, width: i32| {
                    vec![(-length, -width), (length, -width), (length, width), (-length, width)]
                };
                let corners = match style {
                    Style::Line | Style::Reference => bar(9, 1),
                    Style::Dots => bar(3, 3),
                    Style::Marks => outline,
                    _ => bar(9, 5),
                };
                drawn.label(name).legend(move |(x, y)| {
                    EmptyElement::at((x + 9, y)) + Polygon::new(corners.clone(), colour.filled())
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

/// The closed outline of a circle, a triangle, a square or a pentagon, in pixels.
fn mark(index: usize) -> Vec<(i32, i32)> {
    let (sides, radius) = [(24, 9.0), (3, 12.0), (4, 11.0), (5, 10.0)][index % 4];
    let corner = |corner: i32| {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(corner) / f64::from(sides)).sin_cos();
        ((radius * sin).round() as i32, (-radius * cos).round() as i32)
    };
    (0..=sides).map(corner).collect()
}
