//! `reconstruct` and `place`: using a trained model.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::device::DeviceChoice;
use cheap2rich::io::{self, Output, ReconstructionWriter, Source};
use cheap2rich::learn::twin;
use clap::Args;
use serde_json::json;

use super::input::LayoutArgs;
use super::open;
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
        let sensors = self.layout.of(&self.sensors).read_sensors(Some(model.angles()))?;
        let device = open(choice)?;

        let mut writer = ReconstructionWriter::create(
            &output,
            &model,
            &sensors,
            self.look_ahead,
            &device.to_string(),
        )?;
        let bar = bar("rows", sensors.rows());
        model.reconstruct_in_blocks(&sensors, self.look_ahead, &device, |block| {
            bar.inc(block.field.rows() as u64);
            writer.append(&block)
        })?;
        writer.finish()?;
        Ok(Answer {
            text: format!(
                "{} rows of {} cells; wrote {}",
                sensors.rows(),
                model.cells(),
                output.path().display()
            ),
            json: json!({ "rows": sensors.rows(), "cells": model.cells(), "recipe": model.recipe() }),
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
