//! `reconstruct` and `place`: using a trained model.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::device::DeviceChoice;
use cheap2rich::io::{self, Output, ReconstructionWriter, Source};
use cheap2rich::learn::{Request, twin};
use clap::Args;
use serde_json::json;

use super::input::{LayoutArgs, Window};
use super::open_for;
use super::print::{Answer, bar, figure};

#[derive(Args)]
pub struct Reconstruct {
    /// A file from `train`
    model: PathBuf,
    /// A [time, sensor] table with the columns that the model was trained on
    sensors: Source,
    /// Let each row use this many later rows too. Without it, the result is causal
    #[arg(long, value_name = "ROWS", default_value_t = 0)]
    look_ahead: usize,
    #[command(flatten)]
    window: Window,
    /// Keep one row in this many
    #[arg(long, value_name = "N", default_value_t = 1)]
    stride: usize,
    #[command(flatten)]
    layout: LayoutArgs,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Reconstruct {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let output =
            Output::for_arrays(self.out)?.apart_from([&self.model, self.sensors.path()])?;
        let model = io::read_model(&self.model)?;
        let source = self.layout.of(&self.sensors).preferring(model.names().unwrap_or_default());
        let sensors = source.read_sensors(Some(model.angles()))?;
        let request = Request {
            look_ahead: self.look_ahead,
            rows: self.window.rows(sensors.times.as_deref(), sensors.rows())?,
            stride: self.stride,
        };
        let (rows, cells) = (request.chosen(sensors.rows()).len(), model.cells());
        let device = open_for(choice, model.workload(rows), None)?;
        let mut writer =
            ReconstructionWriter::create(&output, &model, &sensors, &request, &device.to_string())?;
        let (bar, mut unfamiliar) = (bar("rows", rows), 0);
        model.reconstruct_in_blocks(&sensors, &request, &device, |block| {
            bar.inc(block.field.rows() as u64);
            unfamiliar += block.unfamiliar.iter().filter(|&&flag| flag).count();
            writer.append(&block)
        })?;
        writer.finish()?;
        let flagged = if unfamiliar > 0 {
            format!(", {unfamiliar} of them unlike anything in training")
        } else {
            String::new()
        };
        Ok(Answer {
            text: format!(
                "{rows} rows of {cells} cells{flagged}; wrote {}",
                output.path().display()
            ),
            json: json!({ "rows": rows, "cells": cells, "recipe": model.recipe(), "unfamiliar_rows": unfamiliar }),
        })
    }
}

#[derive(Args)]
pub struct Place {
    /// A file from `train`, with the twin recipe
    model: PathBuf,
    /// The number of sensors to place
    #[arg(long)]
    count: usize,
}

impl Place {
    pub fn run(self) -> Result<Answer> {
        let placement = twin::suggest_angles(&io::read_model(&self.model)?, self.count)?;
        let angles: Vec<_> = placement.angles.degrees().iter().map(f64::to_string).collect();
        let [expected, even] = [placement.expected_rmse, placement.even_rmse].map(figure);
        let text = format!(
            "--angles {}\nexpected RMSE {expected}, against {even} with even spacing",
            angles.join(",")
        );
        Ok(Answer { text, json: json!(placement) })
    }
}
