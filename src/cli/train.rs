//! `train`.

use std::path::PathBuf;

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::gauges::{Calibration, Trust};
use cheap2rich::io::{Output, Source};
use cheap2rich::koch::{Quantity, Solver};
use cheap2rich::learn::twin;
use cheap2rich::learn::{Progress, koch_prior, paper};
use cheap2rich::report::Page;
use cheap2rich::ring::{Angles, Field};
use cheap2rich::workflow::{Event, Recipe, TrainJob};
use cheap2rich::{Error, Result};
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use serde_json::json;

use super::analyze::{GaugeArgs, HintArgs};
use super::input::{LayoutArgs, Window};
use super::open_for;
use super::print::{Answer, bar, figure, say};

const DEFAULT_CELLS: usize = 100;
/// The paper's engine has this many waves.
const PAPER_WAVES: usize = 3;

#[derive(Clone, Copy, ValueEnum)]
enum RecipeName {
    /// Kriging, corrected by networks trained on twins of the engine. For any sensors
    Twin,
    /// The published method, for many sensors that ride with the waves
    Paper,
}

#[derive(Args)]
pub struct Train {
    /// A [time, sensor] table; FILE:NAME picks a variable
    sensors: Source,
    /// Degrees, one for each column, as 0,50,170 or uniform:N. Not needed if the file records them
    #[arg(long, allow_hyphen_values = true)]
    angles: Option<Angles>,
    #[command(flatten)]
    window: Window,
    /// Cells around the rebuilt ring [default: 100, or the prior's for the paper recipe]
    #[arg(long, value_parser = clap::value_parser!(u16).range(4..=4096))]
    cells: Option<u16>,
    /// How to train
    #[arg(long, value_enum, default_value = "twin", ignore_case = true)]
    recipe: RecipeName,
    /// A field from the cheap model [default: Koch runs]
    #[arg(long, value_name = "FIELD")]
    prior: Option<Source>,
    /// What the sensors measure: pressure, temperature, density, velocity or progress [default: the
    /// better of the first two, or temperature for the paper recipe]
    #[arg(long, conflicts_with = "prior")]
    quantity: Option<Quantity>,
    #[command(flatten)]
    hints: HintArgs,
    /// Whether gains, offsets and drift are evened out: auto, trusted (never) or suspect (always)
    #[arg(long, default_value = "auto")]
    gauges: Trust,
    #[command(flatten)]
    known: GaugeArgs,
    /// Decides everything random in training
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Multiplies the length of training; below 1 for a quick look
    #[arg(long, default_value_t = 1.0, value_parser = effort)]
    effort: f64,
    #[command(flatten)]
    layout: LayoutArgs,
    /// The windows in a step of the paper recipe [default: 32]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Discard an unfinished training at this output, in place of resuming it
    #[arg(long)]
    restart: bool,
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
        let sensors =
            self.window.of(self.layout.of(&self.sensors).read_sensors(self.angles.as_ref())?)?;
        let prior = self.prior.as_ref().map(Source::read_field).transpose()?;

        let recipe = match self.recipe {
            RecipeName::Twin => self.twin(prior)?,
            RecipeName::Paper => self.paper(prior)?,
        };
        let job =
            TrainJob { sensors: &sensors, recipe, output: output.clone(), restart: self.restart };
        let model =
            job.run(&open_for(choice, job.workload(), job.started_on())?, &mut narrator())?;
        let (mut page, mut json) = (Page::default(), json!(model.training().report));
        page.training(&model.training());
        (json["recipe"], json["parameters"]) =
            (json!(model.recipe()), json!(model.parameter_count()));
        json["gauges"] = json!(model.training().conditioning);
        Ok(Answer { text: format!("{page}wrote {}", output.path().display()), json })
    }

    fn twin(&self, prior: Option<Field>) -> Result<Recipe> {
        if self.batch.is_some() {
            return Err(Error::Invalid("--batch is only for the paper recipe".to_owned()));
        }
        let options = twin::Options {
            seed: self.seed,
            cells: self.cells.map_or(DEFAULT_CELLS, usize::from),
            hints: self.hints.hints(),
            quantity: self.quantity,
            calibration: self.known.calibration(self.gauges),
            prior,
            effort: self.effort,
        };
        Ok(Recipe::Twin(options))
    }

    fn paper(&self, prior: Option<Field>) -> Result<Recipe> {
        if self.known.calibration(self.gauges) != Calibration::default() {
            return Err(Error::Invalid("only the twin recipe mends gauges".to_owned()));
        }
        if self.hints.hints().direction.is_some() {
            return Err(Error::Invalid(
                "--direction means nothing to the paper recipe, whose waves stand still".to_owned(),
            ));
        }
        let prior = match (prior, self.cells.map(usize::from)) {
            (Some(prior), Some(cells)) if cells != prior.cells() => {
                prior.check_finite("the prior")?;
                say(format!("interpolating the prior from {} cells to {cells}", prior.cells()));
                prior.regrid(cells, 0.0)
            }
            (Some(prior), _) => prior,
            (None, cells) => koch_prior(
                &mut Solver::new(&Device::Cpu),
                self.quantity.unwrap_or(Quantity::Temperature),
                self.hints.hints().count.unwrap_or(PAPER_WAVES),
                cells.unwrap_or(DEFAULT_CELLS),
            )?,
        };
        let defaults = paper::Options::default();
        let epochs = defaults.epochs.map(|epochs| (epochs as f64 * self.effort).ceil() as usize);
        let batch = self.batch.unwrap_or(defaults.batch);
        Ok(Recipe::Paper(paper::Options { seed: self.seed, epochs, batch, ..defaults }, prior))
    }
}

/// Says each step, with a bar for the current stage of training and a line for each finished one.
pub fn narrator() -> impl FnMut(Event) {
    let mut current: Option<ProgressBar> = None;
    move |event| match event {
        Event::Step(step) => say(step),
        Event::Training(Progress { stage, done, total, loss }) => {
            let bar = current.get_or_insert_with(|| bar(stage, total));
            let loss = loss.map_or(String::new(), |loss| format!("loss {}", figure(loss)));
            bar.set_position(done as u64);
            bar.set_message(loss.clone());
            if done == total {
                let seconds = bar.elapsed().as_secs_f64();
                current = None;
                say(format!("{stage:>10}: {seconds:4.1} s  {loss}").trim_end());
            }
        }
    }
}
