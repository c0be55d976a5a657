//! `sweep` and `merge`.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::device::{DeviceChoice, Workload};
use cheap2rich::io::{self, Output, Row};
use cheap2rich::koch::{Axis, Plan, Quantity, Sweep};
use cheap2rich::report::tables;
use cheap2rich::ring::Angles;
use cheap2rich::workflow::{self, Shard, SweepEvent, SweepJob};
use clap::Args;
use serde_json::json;

use super::print::{Answer, bar, say};
use super::solve::Setup;

/// A sweep's table shows at most this many lines. The file has every run.
const MAX_LINES: usize = 60;

#[derive(Args)]
pub struct SweepArgs {
    /// A parameter and its values, as START:STOP:COUNT (ends included) or A,B,C. Repeat it for a grid
    #[arg(long, value_name = "NAME=VALUES", required_unless_present = "cases")]
    vary: Vec<Axis>,
    /// A table with a run on each row, and parameters' names as its header
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Take the last varied parameter up and back down within one run, for t_end at each value
    #[arg(long)]
    ramp: bool,
    /// Repeat each run on a finer grid, and mark those whose regime or speed moves
    #[arg(long, value_name = "FACTOR", num_args = 0..=1, default_missing_value = "2")]
    refine: Option<usize>,
    /// Fields to save: density, velocity, pressure, temperature, progress
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',')]
    save: Vec<Quantity>,
    /// Save those fields only at these angles, as 0,50,170 or uniform:N
    #[arg(long, value_name = "ANGLES", allow_hyphen_values = true)]
    probes: Option<Angles>,
    /// Make only part I of N, for `merge`. I may count from 0 or from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Discard an unfinished sweep at this output, in place of resuming it
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    setup: Setup,
}

impl SweepArgs {
    pub fn run(self, choice: DeviceChoice, as_json: bool) -> Result<Answer> {
        let case = self.setup.case()?;
        let sweep = Sweep::try_from(Plan {
            base: case.params,
            start: case.start,
            correction: case.correction,
            tracked: case.tracked,
            cases: self.cases.as_deref().map_or(Ok(Vec::new()), io::read_cases)?,
            grid: self.vary,
            ramp: self.ramp,
            refine: self.refine,
            save: self.save,
            probes: self.probes,
        })?;
        let output = self.setup.output()?.apart_from(self.cases.as_deref())?;
        let mut job = SweepJob::new(&sweep, output.clone());
        (job.shard, job.restart) = (self.shard.unwrap_or_default(), self.restart);
        let runs = job.shard.of(&sweep)?;

        // Shards must agree whatever their machines' cores, so they leave the size out of the choice.
        let workload = Workload {
            core_seconds: if self.shard.is_some() {
                f64::INFINITY
            } else {
                sweep.workload().core_seconds
            },
            ..sweep.workload()
        };
        let mut solver =
            self.setup.solver(choice, || super::open_for(choice, workload, job.started_on()))?;
        let bar = bar("runs", runs.len());
        let rows = job.run(&mut solver, &mut |event| match event {
            SweepEvent::Done(done) => bar.set_position(done as u64),
            other => bar.suspend(|| mention(other)),
        })?;
        Ok(answer(&sweep, runs.start, &rows, &output, as_json))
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
    pub fn run(self, as_json: bool) -> Result<Answer> {
        let output =
            Output::for_arrays(self.out)?.apart_from(self.shards.iter().map(PathBuf::as_path))?;
        let (sweep, rows) = workflow::merge(&self.shards, &output, &mut mention)?;
        Ok(answer(&sweep, 0, &rows, &output, as_json))
    }
}

fn mention(event: SweepEvent) {
    match event {
        SweepEvent::Resumed(done) => say(format!("resuming after {done} finished runs")),
        SweepEvent::SetAside(path) => {
            say(format!("the output held another sweep, which is now {}", path.display()))
        }
        SweepEvent::Done(_) => {}
    }
}

/// `rows` are the sweep's runs from `first`. Their JSON is large, and is built only if it is wanted.
fn answer(sweep: &Sweep, first: usize, rows: &[Row], output: &Output, as_json: bool) -> Answer {
    let count = |keep: fn(&Row) -> bool| rows.iter().filter(|row| keep(row)).count();
    let [failed, unsettled, sensitive] = [
        count(|row| row.run.status != "ok"),
        count(|row| row.run.status == "ok" && row.run.settled == 0),
        count(Row::is_grid_sensitive),
    ];
    let runs = (first..).zip(rows).filter(|_| as_json).map(|(run, row)| {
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
    });
    let moved = sweep.plan().refine.map(|_| format!(", {sensitive} moved by the finer grid"));
    Answer {
        text: format!(
            "{}{} runs: {failed} failed, {unsettled} not settled{}; wrote {}",
            tables::regimes(sweep, first, rows).shortened(MAX_LINES),
            rows.len(),
            moved.unwrap_or_default(),
            output.path().display()
        ),
        json: json!({ "runs": Vec::from_iter(runs), "failed": failed, "unsettled": unsettled }),
    }
}
