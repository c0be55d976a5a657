//! `sweep` and `merge`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::device::{Device, DeviceChoice};
use cheap2rich::io::{self, Output, Row};
use cheap2rich::koch::{Axis, Plan, Precision, Quantity, Solver, Sweep};
use cheap2rich::ring::Angles;
use cheap2rich::workflow::{self, Shard, SweepEvent, SweepJob};
use clap::Args;
use serde_json::json;

use super::print::{Answer, bar, figure, say, table};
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

        let mut solver = match job
            .started_on()
            .filter(|_| choice == DeviceChoice::Auto && self.setup.precision() == Precision::F32)
        {
            Some(fingerprint) => Solver::new(
                &Device::reopen(&fingerprint).inspect(|device| say(format!("device: {device}")))?,
            ),
            None => self.setup.solver(choice)?,
        };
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
    let seed = sweep.axes().position(|axis| axis.name == "seed");
    let (header, lines) =
        seed.map_or_else(|| stretches(sweep, first, rows), |seed| odds(sweep, seed, first, rows));
    let more = Some(lines.len().saturating_sub(MAX_LINES))
        .filter(|&more| more > 0)
        .map(|more| format!("… and {more} more lines\n"));
    let moved = sweep.plan().refine.map(|_| format!(", {sensitive} moved by the finer grid"));
    Answer {
        text: format!(
            "{}{}{} runs: {failed} failed, {unsettled} not settled{}; wrote {}",
            table(&header, lines.into_iter().take(MAX_LINES)),
            more.unwrap_or_default(),
            rows.len(),
            moved.unwrap_or_default(),
            output.path().display()
        ),
        json: json!({ "runs": Vec::from_iter(runs), "failed": failed, "unsettled": unsettled }),
    }
}

type Lines<'a> = (Vec<&'a str>, Vec<Vec<String>>);

/// A line for each stretch of the last axis over which the regime holds.
fn stretches<'a>(sweep: &'a Sweep, first: usize, rows: &[Row]) -> Lines<'a> {
    let span =
        |low: String, high: String| if low == high { low } else { format!("{low} to {high}") };
    let points: Vec<_> = (first..)
        .zip(rows)
        .map(|(run, row)| (sweep.coordinates(run), sweep.is_returning(run), &row.run))
        .collect();
    let held = sweep.axes().count() - usize::from(!sweep.plan().grid.is_empty());
    let stretches = points.chunk_by(|a, b| {
        (&a.0[..held], a.1, &a.2.regime, a.2.wave_count)
            == (&b.0[..held], b.1, &b.2.regime, b.2.wave_count)
    });
    let lines = stretches.map(|stretch| {
        let ((from, _, start), (to, _, end)) = (&stretch[0], &stretch[stretch.len() - 1]);
        let speeds = span(figure(start.wave_speed.abs()), figure(end.wave_speed.abs()));
        let found =
            [stretch.len().to_string(), start.regime.clone(), start.wave_count.to_string(), speeds];
        from.iter()
            .zip(to)
            .map(|(&low, &high)| span(figure(low), figure(high)))
            .chain(found)
            .collect()
    });
    (
        sweep
            .axes()
            .map(|axis| axis.name.as_str())
            .chain(["runs", "regime", "waves", "|speed|"])
            .collect(),
        lines.collect(),
    )
}

/// A line for each outcome at each point, with its share of the seeds.
fn odds<'a>(sweep: &'a Sweep, seed: usize, first: usize, rows: &[Row]) -> Lines<'a> {
    let mut points = BTreeMap::<Vec<u64>, BTreeMap<_, usize>>::new();
    for (run, row) in (first..).zip(rows) {
        let mut point = sweep.coordinates(run);
        point.remove(seed);
        // No parameter is negative, so their bits sort as they do.
        *points
            .entry(point.into_iter().map(f64::to_bits).collect())
            .or_default()
            .entry((row.run.wave_count, &row.run.regime))
            .or_default() += 1;
    }
    let lines = points.iter().flat_map(|(point, outcomes)| {
        let total: usize = outcomes.values().sum();
        outcomes.iter().map(move |(&(count, regime), &seeds)| {
            let share = format!("{:.0}% ({seeds} of {total})", 100.0 * seeds as f64 / total as f64);
            point
                .iter()
                .map(|&bits| figure(f64::from_bits(bits)))
                .chain([regime.clone(), count.to_string(), share])
                .collect()
        })
    });
    let names = sweep.axes().map(|axis| axis.name.as_str()).filter(|&name| name != "seed");
    (names.chain(["regime", "waves", "odds"]).collect(), lines.collect())
}
