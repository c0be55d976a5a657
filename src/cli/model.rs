//! `train`, `reconstruct` and `place`.

use std::path::PathBuf;

use cheap2rich::figure;
use cheap2rich::gauges::Trust;
use cheap2rich::io::{Kind, Layout};
use cheap2rich::learn::twin;
use cheap2rich::prelude::*;
use cheap2rich::report::Page;
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator};

#[derive(Args)]
pub struct Train {
    /// A [time, sensor] table; FILE:NAME picks a variable
    sensors: Source,
    /// Degrees, one for each column, as 0,50,170 or uniform:N. Not needed if the file records them
    #[arg(long, allow_hyphen_values = true)]
    angles: Option<Angles>,
    /// A field from the cheap model, in place of Koch runs
    #[arg(long, value_name = "FIELD")]
    prior: Option<Source>,
    /// A file from `analyze` about the same rows, in place of an analysis of its own
    #[arg(long, value_name = "FILE")]
    analysis: Option<PathBuf>,
    /// The model file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    settings: TrainSettings,
    /// Whether gains, offsets and drift are evened out: auto, trusted (never) or suspect (always)
    #[arg(long, default_value = "auto")]
    gauges: Trust,
    #[command(flatten)]
    layout: Layout,
}

impl Train {
    pub fn run(mut self, device: DeviceChoice) -> Result<Answer> {
        let sources = self.prior.iter().chain([&self.sensors]).map(Source::path);
        let output = Output::new(&self.out)?
            .apart_from(sources.chain(self.analysis.as_deref()))?
            .reserve(Kind::Model)?;
        let log = self.sensors.with_layout(self.layout).read_sensors(self.angles.as_ref())?;
        let prior = self.prior.as_ref().map(Source::read_field).transpose()?;
        let analysis = self.analysis.as_deref().map(io::read_analysis).transpose()?;
        self.settings.calibration.trust = self.gauges;
        let settings = TrainSettings { prior, analysis, device, ..self.settings };
        let model = train_to(&log, &settings, &output, &mut Narrator::default())?;

        let (mut page, mut json) = (Page::default(), json!(model.training().report));
        page.training(&model.training());
        (json["recipe"], json["parameters"]) =
            (json!(model.recipe()), json!(model.parameter_count()));
        json["gauges"] = json!(model.training().conditioning);
        Ok(Answer::wrote(page, &output, json))
    }
}

#[derive(Args)]
pub struct Reconstruct {
    /// A file from `train`
    model: PathBuf,
    /// A [time, sensor] table with the columns that the model was trained on
    sensors: Source,
    #[command(flatten)]
    settings: ReconstructSettings,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    layout: Layout,
}

impl Reconstruct {
    pub fn run(self, device: DeviceChoice) -> Result<Answer> {
        let output = Output::for_arrays(self.out)?
            .apart_from([&self.model, self.sensors.path()])?
            .reserve(Kind::Reconstruction)?;
        let model = io::read_model(&self.model)?;
        let source =
            self.sensors.with_layout(self.layout).preferring(model.names().unwrap_or_default());
        let (log, cells) = (source.read_sensors(Some(model.angles()))?, model.cells());
        let settings = ReconstructSettings { device, ..self.settings };
        let Written { rows, unfamiliar_rows } =
            reconstruct_to(&model, &log, &settings, &output, &mut Narrator::default())?;
        let flagged = (unfamiliar_rows > 0)
            .then(|| format!(", {unfamiliar_rows} of them unlike anything in training"));
        let json = json!({ "rows": rows, "cells": cells, "recipe": model.recipe(), "unfamiliar_rows": unfamiliar_rows });
        Ok(Answer::wrote(
            format!("{rows} rows of {cells} cells{}; ", flagged.unwrap_or_default()),
            &output,
            json,
        ))
    }
}

#[derive(Args)]
pub struct Place {
    /// A file from `train`, with the twin recipe
    model: PathBuf,
    /// The number of sensors to place
    #[arg(long = "count", value_name = "COUNT")]
    sensors: usize,
}

impl Place {
    pub fn run(self) -> Result<Answer> {
        let placement = twin::suggest_angles(&io::read_model(&self.model)?, self.sensors)?;
        let angles: Vec<_> = placement.angles.degrees().iter().map(f64::to_string).collect();
        let [expected, even] = [placement.expected_rmse, placement.even_rmse].map(figure);
        let text = format!(
            "--angles {}\nexpected RMSE {expected}, against {even} with even spacing",
            angles.join(",")
        );
        Ok(Answer { text, json: json!(placement) })
    }
}
