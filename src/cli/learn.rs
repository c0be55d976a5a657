//! `train`, `reconstruct` and `demo`.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::device::DeviceChoice;
use cheap2rich::io::{self, Output, ReconstructionWriter, Source};
use cheap2rich::koch::Solver;
use cheap2rich::learn::{Progress, koch_prior, paper};
use cheap2rich::ring::{Angles, Rows};
use cheap2rich::workflow::demo;
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use serde_json::json;

use super::open;
use super::print::{Answer, bar, figure, say, score_table};

const DEFAULT_CELLS: usize = 100;

#[derive(Clone, Copy, ValueEnum)]
enum Recipe {
    /// The published method, for many sensors that ride with the waves
    Paper,
}

#[derive(Args)]
pub struct Train {
    /// A [time, sensor] table; FILE:NAME picks an HDF5 dataset
    sensors: Source,
    /// Degrees, one for each column, as 0,50,170 or uniform:N. Not needed if the file records them
    #[arg(long, allow_hyphen_values = true)]
    angles: Option<Angles>,
    /// The rows to train on, as START:END
    #[arg(long, default_value = ":", allow_hyphen_values = true)]
    rows: Rows,
    /// Cells around the rebuilt ring [default: the prior's, or 100]
    #[arg(long, value_parser = clap::value_parser!(u16).range(4..=4096))]
    cells: Option<u16>,
    /// How to train
    #[arg(long, value_enum, default_value = "paper", ignore_case = true)]
    recipe: Recipe,
    /// The cheap model's field, in the sensors' frame [default: a Koch run in the waves' frame]
    #[arg(long, value_name = "FIELD")]
    prior: Option<Source>,
    /// The number of waves in the Koch prior
    #[arg(long, default_value_t = 3)]
    waves: usize,
    /// Decides everything random in training
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Multiplies the length of training; below 1 for a quick look
    #[arg(long, default_value_t = 1.0, value_parser = effort)]
    effort: f64,
    /// The model file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

fn effort(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|effort| 0.0 < *effort && *effort <= 100.0)
        .ok_or("it must be above 0 and at most 100")
}

impl Train {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let inputs = [Some(&self.sensors), self.prior.as_ref()];
        let output =
            Output::new(&self.out)?.apart_from(inputs.into_iter().flatten().map(Source::path))?;
        let sensors = self.sensors.read_sensors(self.angles.as_ref())?;
        let sensors = sensors.slice_rows(self.rows.within(sensors.rows())?);
        let prior = self.prior.as_ref().map(Source::read_field).transpose()?;
        let cells = self.cells.map(usize::from);

        let device = open(choice)?;
        let prior = match (prior, cells) {
            (Some(prior), Some(cells)) if cells != prior.cells() => {
                prior.check_finite("the prior")?;
                say(format!("interpolating the prior from {} cells to {cells}", prior.cells()));
                prior.regrid(cells, 0.0)
            }
            (Some(prior), _) => prior,
            (None, cells) => {
                koch_prior(&mut Solver::new(&device), self.waves, cells.unwrap_or(DEFAULT_CELLS))?
            }
        };
        let defaults = paper::Options::default();
        let epochs = defaults.epochs.map(|epochs| (epochs as f64 * self.effort).ceil() as usize);
        let mut bars = TrainingBars::default();
        let (model, report) = match self.recipe {
            Recipe::Paper => paper::train(
                &sensors,
                &prior,
                &paper::Options { seed: self.seed, epochs, ..defaults },
                &device,
                &mut |progress| bars.show(progress),
            )?,
        };
        io::write_model(&output, &model)?;

        let text = format!(
            "RMSE on held-out rows of the prior, scaled to [0, 1]: {}\nRMSE at the sensors, on the training rows: {}\nleading HF wavenumbers: {:?}\nwrote {}",
            figure(report.prior_rmse),
            figure(report.sensor_rmse),
            report.hf_wavenumbers,
            output.path().display()
        );
        let mut json = json!(report);
        json["recipe"] = json!(model.recipe());
        json["parameters"] = json!(model.parameter_count());
        Ok(Answer { text, json })
    }
}

/// A bar for the current stage, and a line for each finished one.
#[derive(Default)]
struct TrainingBars(Option<ProgressBar>);

impl TrainingBars {
    fn show(&mut self, Progress { stage, done, total, loss }: Progress) {
        let current = self.0.get_or_insert_with(|| bar(stage, total));
        current.set_position(done as u64);
        current.set_message(format!("loss {}", figure(loss)));
        if done == total {
            let seconds = current.elapsed().as_secs_f64();
            self.0 = None;
            say(format!("{stage:>10}: loss {} after {total} rounds, {seconds:.1} s", figure(loss)));
        }
    }
}

#[derive(Args)]
pub struct Reconstruct {
    /// A file from `train`
    model: PathBuf,
    /// A [time, sensor] table with the columns that the model was trained on
    sensors: Source,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Reconstruct {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let output =
            Output::for_arrays(self.out)?.apart_from([&self.model, self.sensors.path()])?;
        let model = io::read_model(&self.model)?;
        let sensors = self.sensors.read_sensors(Some(model.angles()))?;
        let device = open(choice)?;

        let mut writer =
            ReconstructionWriter::create(&output, &model, &sensors, &device.to_string())?;
        let bar = bar("rows", sensors.rows());
        model.reconstruct_in_blocks(&sensors, &device, |block| {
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
pub struct Demo {
    /// The folder for its files and pictures
    #[arg(long, value_name = "DIR", default_value = "demo")]
    out: PathBuf,
    /// Decides everything random in training
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Demo {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let mut bars = TrainingBars::default();
        let outcome = demo::run(&self.out, &open(choice)?, self.seed, &mut |event| match event {
            demo::Event::Step(step) => say(step),
            demo::Event::Training(progress) => bars.show(progress),
        })?;
        let files: Vec<_> = outcome.files.iter().map(|path| path.display().to_string()).collect();
        let scores: serde_json::Map<_, _> =
            outcome.scores.iter().map(|(name, scores)| (name.to_string(), json!(scores))).collect();
        Ok(Answer {
            text: format!(
                "The engine is synthetic: these scores say nothing about a real one.\nOn the rows that training never saw:\n{}wrote {}",
                score_table(&outcome.scores),
                files.join("\n      ")
            ),
            json: json!({ "synthetic": true, "scores": scores, "files": files }),
        })
    }
}
