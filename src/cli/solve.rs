//! `simulate`, and the options that it shares with `sweep`.

use std::path::PathBuf;

use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::equation::{Equation, Problem};
use cheap2rich::io::{self, Output, RunRecord};
use cheap2rich::koch::{Case, Params, Precision, Solver};
use cheap2rich::report::{Table, tables};
use cheap2rich::{Error, Result};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::open;
use super::print::{Answer, say};

#[derive(Clone, Copy, ValueEnum)]
enum Bits {
    F32,
    F64,
}

#[derive(Args)]
#[command(after_help = glossary())]
pub struct Setup {
    /// A TOML file of `name = value` lines
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Set a parameter, over the file's value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
    /// Continue from the last row of a file from `simulate`, with its parameters as the defaults
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Add an equation from `discover` as a source on temperature. Repeat it for an LF and an HF file
    #[arg(long, value_name = "FILE")]
    equation: Vec<PathBuf>,
    /// From a file with all of the paper's equations, take LF and HF in place of the direct one
    #[arg(long, requires = "equation")]
    hierarchical: bool,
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
    Table::new(&["Parameters:", "", ""], rows).to_string()
}

impl Setup {
    pub fn case(&self) -> Result<Case> {
        let mut case =
            self.start.as_deref().map_or(Ok(Params::default().into()), io::read_start)?;
        if let Some(config) = &self.config {
            case.params = io::read_params(config, case.params)?;
        }
        self.settings.iter().try_for_each(|setting| case.params.assign(setting))?;
        let mut equations = Vec::new();
        for path in &self.equation {
            equations.extend(io::read_equations(path)?);
        }
        let is_part = |equation: &Equation| matches!(equation.problem, Problem::Lf | Problem::Hf);
        if self.hierarchical || !equations.iter().all(is_part) {
            equations.retain(|equation| is_part(equation) == self.hierarchical);
        }
        if self.equation.is_empty() {
            return Ok(case);
        }
        let case = Case { tracked: None, ..case }.corrected(&equations)?;
        if equations.iter().any(|equation| equation.problem != Problem::Source)
            && case.validate().is_ok()
        {
            say(
                "note: this equation describes data, and does not identify a source; check what it does to the waves",
            );
        }
        // A file written by hand has no scores.
        let scored = self.equation.iter().flat_map(|path| io::read_discoveries(path)).flatten();
        for found in scored
            .filter(|found| found.is_noted("nothing_fits") && equations.contains(&found.equation))
        {
            say(format!(
                "note: the {} equation does not fit its own data (R² {:.2}), so runs with it may blow up",
                found.equation.problem.name(),
                found.r2
            ));
        }
        Ok(case)
    }

    pub fn output(&self) -> Result<Output> {
        Output::for_arrays(&self.out)?
            .apart_from(self.start.iter().chain(&self.equation).map(PathBuf::as_path))
    }

    /// `open` gives the device for single precision.
    pub fn solver(
        &self,
        choice: DeviceChoice,
        open: impl FnOnce() -> Result<Device>,
    ) -> Result<Solver> {
        match (self.precision, choice) {
            (Bits::F32, _) => Ok(Solver::new(&open()?)),
            (Bits::F64, DeviceChoice::Auto | DeviceChoice::Cpu) => {
                super::open(DeviceChoice::Cpu).map(|_| Solver::cpu(Precision::F64))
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
        let case = self.setup.case()?;
        case.validate()?;
        let output = self.setup.output()?;
        // One run fills one workgroup of a GPU, which a core outruns.
        let choice = if choice == DeviceChoice::Auto { DeviceChoice::Cpu } else { choice };
        let mut solver = self.setup.solver(choice, || open(choice))?;
        let run = solver.simulate(case)?;
        io::write_run(&output, &run, &solver.device().to_string(), solver.precision())?;

        let record = RunRecord::of(&run);
        let text = format!("{}wrote {}", tables::run(&record), output.path().display());
        Ok(Answer { text, json: json!(record) })
    }
}
