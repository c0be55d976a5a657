//! `simulate`, `sweep` and `merge`.

use std::path::PathBuf;

use cheap2rich::io::{Row, RunRecord};
use cheap2rich::prelude::*;
use cheap2rich::report::{Table, tables};
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator};

/// A sweep's table shows at most this many lines. The file has every run.
const MAX_LINES: usize = 60;

#[derive(Args)]
#[command(after_help = glossary())]
struct Files {
    /// A TOML file of `name = value` lines
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Set a parameter, over the file's value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// Continue from the last row of a file from `simulate`, with its parameters as the defaults
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Or start from a table of density, velocity, pressure and progress, with a row for each cell
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Add an equation from `discover` as a source on temperature. Repeat it for an LF and an HF file
    #[arg(long, value_name = "FILE")]
    equation: Vec<PathBuf>,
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
    Table::new(&["Parameters:", "", ""], rows).to_string()
}

impl Files {
    /// Reads them into the settings, and checks the output.
    fn read(&self, settings: &mut RunSettings) -> Result<Output> {
        settings.start = self.start.as_deref().map(io::read_start).transpose()?;
        settings.state = self.state.as_deref().map(io::read_state).transpose()?;
        settings.params = self.config.as_deref().map_or(Ok(<_>::default()), io::read_params)?;
        for setting in &self.params {
            settings.params.extend([Params::parse_setting(setting)?]);
        }
        for path in &self.equation {
            match io::read_discoveries(path) {
                Ok(found) => settings.discoveries.extend(found),
                // A file written by hand has no scores.
                Err(_) => settings.equations.extend(io::read_equations(path)?),
            }
        }
        let inputs = self.start.iter().chain(&self.state).chain(&self.config).chain(&self.equation);
        Output::for_arrays(&self.out)?.apart_from(inputs.map(PathBuf::as_path))
    }
}

#[derive(Args)]
pub struct Simulate {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    settings: RunSettings,
}

impl Simulate {
    pub fn run(mut self, device: DeviceChoice) -> Result<Answer> {
        let output = self.files.read(&mut self.settings)?.reserve(io::Kind::Run)?;
        let run = simulate(&RunSettings { device, ..self.settings }, &mut Narrator::default())?;
        io::write_run(&output, &run)?;
        let record = RunRecord::of(&run);
        Ok(Answer::wrote(tables::run(&record), &output, json!(record)))
    }
}

#[derive(Args)]
pub struct Sweep {
    /// A table with a run on each row, and parameters' names as its header
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    #[command(flatten)]
    settings: SweepSettings,
    #[command(flatten)]
    files: Files,
}

impl Sweep {
    pub fn run(mut self, device: DeviceChoice) -> Result<Answer<Report>> {
        let output = self
            .files
            .read(&mut self.settings.base)?
            .apart_from(self.cases.as_deref())?
            .reserve(io::Kind::Sweep)?;
        self.settings.cases = self.cases.as_deref().map_or(Ok(Vec::new()), io::read_cases)?;
        self.settings.base.device = device;
        Ok(answer(sweep_to(&self.settings, &output, &mut Narrator::default())?, &output))
    }
}

#[derive(Args)]
pub struct Merge {
    /// Every shard's .h5 file, in any order
    #[arg(required = true)]
    shards: Vec<PathBuf>,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Merge {
    pub fn run(self) -> Result<Answer<Report>> {
        let output = Output::for_arrays(self.out)?
            .apart_from(self.shards.iter().map(PathBuf::as_path))?
            .reserve(io::Kind::Sweep)?;
        Ok(answer(merge(&self.shards, &output, &mut Narrator::default())?, &output))
    }
}

#[derive(serde::Serialize)]
pub struct Report {
    #[serde(serialize_with = "runs")]
    runs: SweepResult,
    failed: usize,
    unsettled: usize,
}

/// Each run's JSON is made as it is printed, because all of it would be ten times the table.
fn runs<S: serde::Serializer>(result: &SweepResult, to: S) -> Result<S::Ok, S::Error> {
    let sweep = &result.identity.sweep;
    to.collect_seq((result.first..).zip(&result.rows).map(|(run, row)| {
        let mut entry = json!(row.run);
        sweep
            .axes()
            .zip(sweep.coordinates(run))
            .for_each(|(axis, value)| entry[&axis.name] = json!(value));
        if let Some(refined) = &row.refined {
            (entry["refined"], entry["grid_sensitive"]) =
                (json!(refined), json!(row.is_grid_sensitive()));
        }
        entry
    }))
}

fn answer(result: SweepResult, output: &Output) -> Answer<Report> {
    let (sweep, rows) = (&result.identity.sweep, &result.rows);
    let count = |keep: fn(&Row) -> bool| rows.iter().filter(|row| keep(row)).count();
    let (failed, unsettled) = (count(|row| row.run.status != "ok"), count(Row::is_unsettled));
    let moved = sweep
        .plan()
        .refine
        .map(|_| format!(", {} moved by the finer grid", count(Row::is_grid_sensitive)));
    let (table, moved) = (
        tables::regimes(sweep, result.first, rows).shortened(MAX_LINES),
        moved.unwrap_or_default(),
    );
    let text =
        format!("{table}{} runs: {failed} failed, {unsettled} not settled{moved}; ", rows.len());
    Answer::wrote(text, output, Report { runs: result, failed, unsettled })
}
