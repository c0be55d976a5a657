//! `simulate` and `sweep`.

use std::path::PathBuf;

use cheap2rich::device::DeviceChoice;
use cheap2rich::io::{self, Output, RunRecord};
use cheap2rich::koch::{Axis, Params, Precision, Quantity, Solver, Sweep};
use cheap2rich::{Error, Result, workflow};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::open;
use super::print::{Answer, bar, figure, table};

/// A sweep's table shows at most this many lines. The file has every run.
const MAX_LINES: usize = 60;

#[derive(Clone, Copy, ValueEnum)]
enum Bits {
    F32,
    F64,
}

#[derive(Args)]
#[command(after_help = glossary())]
struct Setup {
    /// A TOML file of `name = value` lines
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Set a parameter, over the file's value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
    /// f64 runs on the CPU
    #[arg(long, value_enum, default_value = "f32", ignore_case = true)]
    precision: Bits,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

fn glossary() -> String {
    let rows = Params::GLOSSARY.iter().map(|(name, meaning)| {
        let default = Params::default().values().find(|(known, _)| known == name);
        vec![
            format!("  {name}"),
            default.map_or(String::new(), |(_, value)| value.to_string()),
            meaning.to_string(),
        ]
    });
    table(&["Parameters:", "", ""], rows)
}

impl Setup {
    fn params(&self) -> Result<Params> {
        let mut params = self.config.as_deref().map_or(Ok(Params::default()), io::read_params)?;
        self.settings.iter().try_for_each(|setting| params.assign(setting))?;
        Ok(params)
    }

    fn solver(&self, choice: DeviceChoice) -> Result<Solver> {
        match (self.precision, choice) {
            (Bits::F32, _) => Ok(Solver::new(&open(choice)?)),
            (Bits::F64, DeviceChoice::Auto | DeviceChoice::Cpu) => {
                open(DeviceChoice::Cpu).map(|_| Solver::cpu(Precision::F64))
            }
            (Bits::F64, _) => {
                Err(Error::Invalid("--precision f64 runs only on the CPU".to_owned()))
            }
        }
    }
}

#[derive(Args)]
pub struct Simulate {
    #[command(flatten)]
    setup: Setup,
}

impl Simulate {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let params = self.setup.params()?;
        params.validate()?;
        let output = Output::for_arrays(&self.setup.out)?;
        let mut solver = self.setup.solver(choice)?;
        let run = solver.simulate(params)?;
        io::write_run(&output, &run, &solver.device().to_string(), solver.precision())?;

        let record = RunRecord::of(&run);
        let row = vec![
            record.regime.to_owned(),
            record.wave_count.to_string(),
            figure(record.wave_speed),
            record.steps.to_string(),
        ];
        let text = format!(
            "{}wrote {}",
            table(&["regime", "waves", "speed", "steps"], [row]),
            output.path().display()
        );
        Ok(Answer { text, json: json!(record) })
    }
}

#[derive(Args)]
pub struct SweepArgs {
    /// A parameter and its values, as START:STOP:COUNT (ends included) or A,B,C. Repeat it for a grid
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    vary: Vec<Axis>,
    /// Fields to save: density, velocity, pressure, temperature, progress
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',')]
    save: Vec<Quantity>,
    #[command(flatten)]
    setup: Setup,
}

impl SweepArgs {
    pub fn run(self, choice: DeviceChoice) -> Result<Answer> {
        let sweep = Sweep::new(self.setup.params()?, self.vary, &self.save)?;
        let output = Output::for_arrays(&self.setup.out)?;
        let mut solver = self.setup.solver(choice)?;
        let bar = bar("runs", sweep.runs());
        let records = workflow::sweep_to_file(&sweep, &mut solver, &output, &mut |done| {
            bar.set_position(done as u64)
        })?;

        let failed = records.iter().filter(|record| record.status != "ok").count();
        let runs = records.iter().enumerate().map(|(run, record)| {
            let mut row = json!(record);
            for (axis, value) in sweep.axes().iter().zip(sweep.coordinates(run)) {
                row[axis.name] = json!(value);
            }
            row
        });
        Ok(Answer {
            text: format!(
                "{}{} runs, {failed} failed; wrote {}",
                stretches(&sweep, &records),
                records.len(),
                output.path().display()
            ),
            json: json!({ "runs": Vec::from_iter(runs), "failed": failed }),
        })
    }
}

/// A line for each stretch of the last axis over which the regime holds.
fn stretches(sweep: &Sweep, records: &[RunRecord]) -> String {
    let span =
        |low: String, high: String| if low == high { low } else { format!("{low} to {high}") };
    let line_length = sweep.axes().last().map_or(1, |axis| axis.values.len());
    let key = |run: usize| (run / line_length, records[run].regime, records[run].wave_count);
    let runs = Vec::from_iter(0..records.len());
    let stretches: Vec<_> = runs.chunk_by(|&a, &b| key(a) == key(b)).collect();
    let rows = stretches.iter().take(MAX_LINES).map(|stretch| {
        let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
        let ends = sweep.coordinates(first).zip(sweep.coordinates(last));
        let speed = |run: usize| figure(records[run].wave_speed.abs());
        let found = [
            stretch.len().to_string(),
            key(first).1.to_owned(),
            key(first).2.to_string(),
            span(speed(first), speed(last)),
        ];
        ends.map(|(low, high)| span(figure(low), figure(high))).chain(found).collect()
    });
    let header: Vec<_> = sweep
        .axes()
        .iter()
        .map(|axis| axis.name)
        .chain(["runs", "regime", "waves", "|speed|"])
        .collect();
    let more = stretches.len().saturating_sub(MAX_LINES);
    table(&header, rows)
        + &if more > 0 { format!("… and {more} more lines\n") } else { String::new() }
}
