//! A reconstruction beside its baselines and, where there is one, its truth.

use std::ops::Range;

use super::charts::{Chart, Style};
use super::maps::Map;
use super::{Figure, Page};
use crate::error::Result;
use crate::learn::Reconstruction;
use crate::ring::{Field, NINETY_PERCENT, Scoreboard};

/// The same rows of a reconstruction and of what it is compared with.
pub struct Comparison<'a> {
    /// The estimate.
    pub rebuilt: &'a Reconstruction,
    /// The true field, where known.
    pub truth: Option<&'a Field>,
    /// The cheap model's field, where known.
    pub prior: Option<&'a Field>,
}

impl Comparison<'_> {
    /// Scores some rows against `truth`, beside the baselines.
    pub fn scoreboard(&self, truth: &Field, rows: Range<usize>) -> Result<Scoreboard> {
        let Reconstruction { field, kriging, std, .. } = self.rebuilt;
        Scoreboard::new(
            field,
            kriging.as_ref(),
            std.as_ref(),
            Some(&self.rebuilt.sensors),
            truth,
            rows,
        )
    }

    /// The paper's figure 6. The simple estimates stand in for a prior or a truth that is not known.
    pub fn panels(&self) -> Result<Figure> {
        let Reconstruction { field, lf, hf, kriging, .. } = self.rebuilt;
        let [low, high] = crate::number::bounds(self.truth.unwrap_or(field).values.iter().copied());
        let mapped = self.prior.and_then(|prior| prior.in_units_of([low, high]));
        let prior = match (&mapped, self.prior) {
            (Some(mapped), _) => Some(("Prior, on this colour scale", mapped)),
            (None, prior) => prior.map(|prior| ("Prior", prior)),
        };
        let lines = self.rebuilt.sensors.interpolate(field.cells());
        let simple = [
            Some(("Lines between the sensors", &lines)),
            kriging.as_ref().map(|kriging| ("Kriging alone", kriging)),
        ];
        let known = [prior, self.truth.map(|truth| ("Truth", truth))];
        let mut panels: Vec<_> = simple
            .into_iter()
            .flatten()
            .take(known.iter().filter(|known| known.is_none()).count())
            .collect();
        panels.extend(known.into_iter().flatten());
        let maps =
            panels.into_iter().chain([("LF", lf), ("LF + HF", field)]).map(|(title, other)| {
                // Every panel has the reconstruction's time axis.
                Map::of_field(
                    title,
                    &Field {
                        times: hf.times.clone().filter(|_| other.rows() == hf.rows()),
                        ..other.clone()
                    },
                )
            });
        Ok(Figure::of_maps(&field.label(), maps.collect(), false))
    }

    /// The paper's figure 7, at one row.
    fn slices(&self, row: usize) -> Figure {
        let Reconstruction { field, lf, hf, std, .. } = self.rebuilt;
        let truth = self.truth.map(|truth| {
            truth
                .slice_rows(row..row + 1)
                .regrid(field.cells(), field.first_angle)
                .values
                .row(0)
                .to_owned()
        });
        let along = |values: ndarray::Array1<f64>| field.angles().into_iter().zip(values);
        let slice = |of: &Field| of.values.row(row).to_owned();
        let chart = |title: &str, reference: Option<ndarray::Array1<f64>>, name: &str| {
            let chart = Chart::new(title, "angle (degrees)", &field.label());
            reference
                .into_iter()
                .fold(chart, |chart, values| chart.with(name, Style::Reference, along(values)))
        };
        let readings = || {
            self.rebuilt
                .sensors
                .angles()
                .degrees()
                .iter()
                .copied()
                .zip(self.rebuilt.sensors.readings().row(row).to_vec())
        };
        let mut whole = chart("LF + HF", truth.clone(), "truth");
        if let Some(std) = std {
            let edge = |way: f64| {
                along(slice(field) + slice(std) * (way * NINETY_PERCENT)).collect::<Vec<_>>()
            };
            whole = whole.with(
                "90% interval",
                Style::Band,
                edge(1.0).into_iter().chain(edge(-1.0).into_iter().rev()),
            );
        }
        let spectrum = (0..).map(f64::from).zip(hf.spectrum()).take(51);
        Figure::of_charts(vec![
            chart("LF", truth.clone(), "truth").with("LF", Style::Line, along(slice(lf))).with(
                "sensors",
                Style::Dots,
                readings(),
            ),
            whole.with("LF + HF", Style::Line, along(slice(field))).with(
                "sensors",
                Style::Dots,
                readings(),
            ),
            chart("HF", truth.map(|truth| truth - slice(lf)), "truth − LF").with(
                "HF",
                Style::Line,
                along(slice(hf)),
            ),
            Chart::new("Spectrum of HF", "wavenumber", "mean amplitude").with(
                "",
                Style::Bars,
                spectrum,
            ),
        ])
    }
}

impl Page {
    /// Adds a reconstruction's scores and figures.
    pub fn reconstruction(&mut self, comparison: &Comparison) -> Result<()> {
        let Reconstruction { field, std, .. } = comparison.rebuilt;
        if let Some(truth) = comparison.truth {
            self.heading("Scores against the truth");
            self.scoreboard(&comparison.scoreboard(truth, 0..field.rows())?);
        }
        self.heading("The ring");
        let unfamiliar = comparison.rebuilt.unfamiliar.iter().filter(|&&flag| flag).count();
        if unfamiliar > 0 {
            self.text(format!("{unfamiliar} of these rows are unlike anything in training, and have wider error bars."));
        }
        self.figure("panels", comparison.panels()?, "The ring over angle and time. LF is the part that the cheap model explains, and HF the rest.");
        let row = field.rows() * 9 / 10;
        self.figure("slices", comparison.slices(row), "The ring nine tenths of the way through these rows, and the spectrum of HF over all of them.");
        if let Some(truth) = comparison.truth {
            let error = field
                .with_values(&field.values - truth.regrid(field.cells(), field.first_angle).values);
            let map = Figure::of_maps(
                &field.label(),
                vec![Map::of_field("LF + HF − truth", &error)],
                true,
            );
            self.figure("error", map, "The error.");
        }
        if let Some(std) = std {
            let map = Figure::of_fields(&field.label(), &[("Standard deviation", std)])?;
            self.figure("uncertainty", map, "The error that the model expects.");
        }
        Ok(())
    }
}
