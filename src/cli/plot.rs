//! `plot`.

use std::path::PathBuf;

use cheap2rich::device::Device;
use cheap2rich::io::{Output, Source, SweepFile};
use cheap2rich::koch::{Precision, Quantity, Solver};
use cheap2rich::report::Figure;
use cheap2rich::ring::Field;
use cheap2rich::{Error, Result};
use clap::Args;
use serde_json::json;

use super::input::LayoutArgs;
use super::print::{Answer, say};

#[derive(Args)]
pub struct Plot {
    /// A sweep, or any [time, angle] array; FILE:NAME picks a variable
    file: Source,
    /// Draw this run of a sweep, counted from 0. If it saved no field, it is made again
    #[arg(long)]
    run: Option<usize>,
    /// That run's field
    #[arg(long, default_value = "temperature", requires = "run")]
    field: Quantity,
    #[command(flatten)]
    layout: LayoutArgs,
    /// A .png or .svg file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Plot {
    pub fn run(self) -> Result<Answer> {
        let path = self.file.path();
        let output = Output::new(&self.out)?.apart_from([path])?;
        let figure = if let Some(run) = self.run {
            let file = SweepFile::open(path)?;
            let field = field_of(&file, run, self.field)?;
            Figure::of_fields(self.field.name(), &[(&file.identity().sweep.title(run), &field)])
        } else if SweepFile::is_at(path) {
            let file = SweepFile::open(path)?;
            Figure::of_regimes(&file.identity().sweep, &file.rows()?)
        } else {
            let field = self.layout.of(&self.file).read_field()?;
            let title = path.file_name().unwrap_or_default().to_string_lossy();
            Figure::of_fields(field.units.as_deref().unwrap_or("value"), &[(&title, &field)])
        };
        figure?.save(&output)?;
        Ok(Answer {
            text: format!("wrote {}", output.path().display()),
            json: json!({ "file": output.path().display().to_string() }),
        })
    }
}

fn field_of(file: &SweepFile, run: usize, quantity: Quantity) -> Result<Field> {
    let (identity, plan) = (file.identity(), file.identity().sweep.plan());
    if plan.save.contains(&quantity) && plan.probes.is_none() {
        return file.saved_field(run, quantity);
    }
    if plan.ramp || !file.runs().contains(&run) {
        let cause = if plan.ramp {
            "a ramp's runs can be drawn only if the sweep saved that field"
        } else {
            "the file has no such run"
        };
        return Err(Error::Invalid(format!("cannot draw run {run}: {cause}")));
    }
    // Only the same device is sure to break the symmetry the same way.
    let device = Device::reopen(&identity.device)?;
    say(format!("making run {run} again on {device}"));
    let mut solver = if identity.precision == Precision::F64 {
        Solver::cpu(Precision::F64)
    } else {
        Solver::new(&device)
    };
    Ok(solver.solve(&[identity.sweep.case(run)?], &[quantity])?.remove(0).fields.remove(0).1)
}
