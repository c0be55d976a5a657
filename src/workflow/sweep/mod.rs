//! Many runs, each with its regime.

mod files;
mod result;
mod shard;

pub use self::files::merge;
use self::result::Saved;
pub use self::result::SweepResult;
pub use self::shard::Shard;
use super::RunSettings;
use super::simulate::note_doubts;
use crate::error::{Result, ensure};
use crate::io::{Identity, MAX_VALUES, Output, Row};
use crate::koch::{Axis, Case, Plan, Quantity, Solver, Sweep};
use crate::progress::Monitor;
use crate::ring::Angles;

/// What to [`sweep`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SweepSettings {
    /// A parameter and its values, as START:STOP:COUNT (ends included) or A,B,C. Several make a grid.
    #[arg(long, value_name = "NAME=VALUES")]
    pub vary: Vec<Axis>,
    /// Columns of parameters that vary together. The grid is made for each of their rows.
    #[arg(skip)]
    pub cases: Vec<Axis>,
    /// Take the last varied parameter up and back down within one run, settling at each value.
    #[arg(long)]
    pub ramp: bool,
    /// Repeat each run on a finer grid, and mark those whose regime or speed moves.
    #[arg(long, value_name = "FACTOR", num_args = 0..=1, default_missing_value = "2")]
    pub refine: Option<usize>,
    /// Fields to save: density, velocity, pressure, temperature, progress.
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',')]
    pub save: Vec<Quantity>,
    /// Save those fields only at these angles, as 0,50,170 or uniform:N.
    #[arg(long, value_name = "ANGLES", allow_hyphen_values = true)]
    pub probes: Option<Angles>,
    /// Make only part I of N, for `merge`. I may count from 0 or from 1.
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Discard an unfinished sweep at the output, in place of resuming it.
    #[arg(long)]
    pub restart: bool,
    /// What the runs share.
    #[command(flatten)]
    pub base: RunSettings,
}

/// Makes every run, and keeps the table and any saved fields in memory.
pub fn sweep(settings: &SweepSettings, monitor: &mut dyn Monitor) -> Result<SweepResult> {
    let sweep = settings.plan(monitor)?;
    let (runs, plan) = (settings.shard.unwrap_or_default().of(&sweep)?, sweep.plan());
    let across = plan.probes.as_ref().map_or(sweep.saved_cells(), Angles::count);
    let values = (runs.len() * plan.save.len()).saturating_mul((plan.base.frames + 1) * across);
    ensure!(
        values <= MAX_VALUES,
        "{values} values are more than the {MAX_VALUES} that a sweep keeps in memory; use `sweep_to`"
    );
    let mut solver = settings.solver(&sweep, None, monitor)?;
    let (mut rows, mut times, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    sweep.run_part(runs.clone(), &mut solver, |batch| {
        rows.extend(batch.iter().map(Row::of));
        for (_, field) in batch.into_iter().flat_map(|point| point.run.fields) {
            times = field.times().unwrap_or_default().to_vec();
            tables.push(field.values);
        }
        monitor.count("runs", rows.len(), runs.len())
    })?;
    let (identity, saved) = (Identity::new(&sweep, &solver), Saved::Memory(times, tables));
    with_notes(SweepResult { identity, first: runs.start, rows, saved }, monitor)
}

/// As [`sweep`], into a file. Finished runs wait in `OUTPUT.parts`, so the same call resumes after
/// any interruption.
pub fn sweep_to(
    settings: &SweepSettings,
    output: &Output,
    monitor: &mut dyn Monitor,
) -> Result<SweepResult> {
    let sweep = settings.plan(monitor)?;
    let runs = settings.shard.unwrap_or_default().of(&sweep)?;
    let started_on = files::started_on(&sweep, output).filter(|_| !settings.restart);
    let mut solver = settings.solver(&sweep, started_on, monitor)?;
    with_notes(
        files::resume(&sweep, runs, &mut solver, output, settings.restart, monitor)?,
        monitor,
    )
}

fn with_notes(result: SweepResult, monitor: &mut dyn Monitor) -> Result<SweepResult> {
    let sweep = &result.identity.sweep;
    let place = sweep.axes().position(|axis| axis.name == "on_time");
    let on_time =
        |run| place.map_or(sweep.plan().base.on_time, |place| sweep.coordinates(run)[place]);
    note_doubts(
        (result.first..).zip(&result.rows).map(|(run, row)| (&row.run, on_time(run))),
        monitor,
    );
    Ok(result)
}

impl SweepSettings {
    fn plan(&self, monitor: &mut dyn Monitor) -> Result<Sweep> {
        ensure!(
            !(self.vary.is_empty() && self.cases.is_empty()),
            "a sweep needs `vary` or `cases`"
        );
        let Case { params: base, start, correction, tracked, .. } =
            self.base.case(true, monitor)?;
        let Self { vary: grid, cases, ramp, refine, save, probes, .. } = self.clone();
        Plan { base, start, correction, tracked, cases, grid, ramp, refine, save, probes }
            .try_into()
    }

    fn solver(
        &self,
        sweep: &Sweep,
        started_on: Option<String>,
        monitor: &mut dyn Monitor,
    ) -> Result<Solver> {
        self.base.solver(monitor, |monitor| match self.shard {
            Some(shard) => self.base.device.open_for_shard(shard.index(), started_on, monitor),
            None => self.base.device.open_for(sweep.workload(), started_on, monitor),
        })
    }
}
