//! A sweep that is safe to leave running: it resumes after any interruption, and splits into shards.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use super::result::{Saved, SweepResult};
use crate::error::{Error, Result, ensure, invalid};
use crate::io::{Identity, Output, SweepFile, SweepWriter};
use crate::koch::{Point, Solver, Sweep};
use crate::progress::Monitor;
use crate::workflow::checkpoints::{self, Checkpoints};

/// Finished runs wait at most about this long for a checkpoint. Runs with fields never wait.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// Each holds the whole plan. So a huge sweep works this many times as long as one takes, up to a limit.
const WORK_PER_CHECKPOINT: u32 = 30;
const LONGEST_INTERVAL: Duration = Duration::from_secs(5);

/// The fingerprint of the device that this same sweep was started on, if it is unfinished.
pub(super) fn started_on(sweep: &Sweep, output: &Output) -> Option<String> {
    let part = SweepFile::open(&checkpoints::first(output)?).ok()?;
    (part.identity().sweep == *sweep).then(|| part.identity().device.clone())
}

/// Makes the runs that are not done yet, and writes the output.
pub(super) fn resume(
    sweep: &Sweep,
    runs: Range<usize>,
    solver: &mut Solver,
    output: &Output,
    restart: bool,
    monitor: &mut dyn Monitor,
) -> Result<SweepResult> {
    let identity = Identity::new(sweep, solver);
    SweepWriter::check(output, &identity, &runs)?;
    let checkpoints = Checkpoints::open(output, restart)?;
    let mut saved = checkpoints.progress(&identity, &runs)?;
    if saved > runs.start {
        monitor.step(format!("resuming after {} finished runs", saved - runs.start))?;
    }
    monitor.count("runs", saved - runs.start, runs.len())?;

    let (mut waiting, mut since, mut interval) = (Vec::new(), Instant::now(), CHECKPOINT_INTERVAL);
    let solved = sweep.run_part(saved..runs.end, solver, |batch| {
        waiting.extend(batch);
        let done = saved + waiting.len();
        let is_due = since.elapsed() >= interval || !sweep.plan().save.is_empty();
        // A sweep of one batch goes straight to its output.
        if is_due && waiting.len() < runs.len() {
            let started = Instant::now();
            checkpoints.save(&identity, saved, &std::mem::take(&mut waiting))?;
            interval = (WORK_PER_CHECKPOINT * started.elapsed())
                .clamp(CHECKPOINT_INTERVAL, LONGEST_INTERVAL);
            (saved, since) = (done, Instant::now());
        }
        monitor.count("runs", done - runs.start, runs.len())
    });
    let written = solved.and_then(|()| {
        let mut writer =
            SweepWriter::create(&output.staged_in(&checkpoints.folder), &identity, runs.clone())?;
        checkpoints.list().iter().try_for_each(|path| writer.copy(&SweepFile::open(path)?))?;
        waiting.iter().try_for_each(|point| writer.push(point))?;
        finish(writer, output, &identity, runs, monitor)
    });
    if written.is_ok() {
        checkpoints.discard()?;
    } else if !waiting.is_empty() {
        // The first error is the one to report, whether or not these runs can still be kept.
        let _ = checkpoints.save(&identity, saved, &waiting);
    }
    written
}

impl Checkpoints {
    /// The first of `runs` that is not done yet. Checkpoints of any other sweep are an error.
    fn progress(&self, identity: &Identity, runs: &Range<usize>) -> Result<usize> {
        let mut next = runs.start;
        for path in self.list() {
            let part = SweepFile::open(&path)?;
            let is_in_place = part.runs().start == next && part.runs().end <= runs.end;
            if let Some(how) = part
                .identity()
                .difference(identity)
                .or((!is_in_place).then(|| "as another shard".to_owned()))
            {
                let cause = format!(
                    "it holds an unfinished sweep that was started {how}; finish that, choose another output, or discard it with `restart`"
                );
                return Err(Error::file(&self.folder, cause));
            }
            next = part.runs().end;
        }
        Ok(next)
    }

    fn save(&self, identity: &Identity, first: usize, points: &[Point]) -> Result<()> {
        let output = Output::new(self.path(first, "h5"))?;
        let mut writer = SweepWriter::create(&output, identity, first..first + points.len())?;
        points.iter().try_for_each(|point| writer.push(point))?;
        writer.finish().map(drop)
    }
}

/// Puts the output in place. If it held other runs than these, they move to a free name beside it.
fn finish(
    writer: SweepWriter,
    output: &Output,
    identity: &Identity,
    runs: Range<usize>,
    monitor: &mut dyn Monitor,
) -> Result<SweepResult> {
    let is_same = |old: SweepFile| old.identity() == identity && old.runs() == runs;
    let mut moved = None;
    if SweepFile::is_at(output.path()) && !SweepFile::open(output.path()).is_ok_and(is_same) {
        let mut names = (1..).map(|number| output.sibling(&format!(".old{number}.h5")));
        let free = moved.insert(names.find(|path| !path.exists()).unwrap_or_default());
        std::fs::rename(output.sibling(""), &free).map_err(|cause| Error::file(free, cause))?;
    }
    let rows = writer.finish();
    if let Some(path) = moved {
        // It is too late to cancel.
        let _ =
            monitor.step(format!("the output held another sweep, which is now {}", path.display()));
    }
    let saved = Saved::File(output.path().to_owned());
    Ok(SweepResult { identity: identity.clone(), first: runs.start, rows: rows?, saved })
}

/// Joins a sweep's shards, given in any order.
///
/// Shards of different sweeps or devices, and runs that are missing or given twice, are errors.
pub fn merge(
    shards: &[impl AsRef<Path>],
    output: &Output,
    monitor: &mut dyn Monitor,
) -> Result<SweepResult> {
    let leader = shards.first().ok_or_else(|| invalid!("there are no shards to merge"))?.as_ref();
    let identity = SweepFile::open(leader)?.identity().clone();
    // Files are opened one at a time, because a job array can make more than a process may hold.
    let mut parts = Vec::new();
    for path in shards.iter().map(AsRef::as_ref) {
        let shard = SweepFile::open(path)?;
        if let Some(how) = shard.identity().difference(&identity) {
            return Err(Error::file(
                path,
                format!("it does not match {}: it was made {how}", leader.display()),
            ));
        }
        parts.push((shard.runs(), path));
    }
    parts.sort_by_key(|(runs, _)| runs.start);
    let (all, mut next) = (0..identity.sweep.runs(), 0);
    for (runs, path) in parts.iter().cloned().chain([(all.end..all.end, leader)]) {
        ensure!(
            runs.start >= next,
            "run {} is in more than one shard, among them {}",
            runs.start,
            path.display()
        );
        ensure!(
            runs.start == next,
            "a shard is missing: none has runs {next} to {} of {}",
            runs.start - 1,
            all.end
        );
        next = runs.end;
    }

    let mut writer = SweepWriter::create(output, &identity, all.clone())?;
    for (runs, path) in parts {
        writer.copy(&SweepFile::open(path)?)?;
        monitor.count("runs", runs.end, all.end)?;
    }
    finish(writer, output, &identity, all, monitor)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Device, DeviceChoice};
    use crate::koch::{Params, Plan, Quantity};
    use crate::progress::Event;

    #[test]
    fn after_a_lost_device_the_finished_runs_survive_and_the_sweep_resumes() {
        // Each run saves so much that a batch holds only a few.
        let base = Params { cells: 64, frames: 70_000, t_end: 1.0, ..Params::default() };
        let plan = Plan {
            base,
            grid: vec!["da=100:300:5".parse().unwrap()],
            save: vec![Quantity::Pressure],
            probes: "0,9".parse().ok(),
            ..Plan::default()
        };
        let (sweep, folder) = (Sweep::try_from(plan).unwrap(), tempfile::tempdir().unwrap());
        let output = |name| Output::new(folder.path().join(name)).unwrap();
        let job = |name, device: &Device, tell: &mut (dyn FnMut(Event) + Send)| {
            let mut monitor = |event| {
                tell(event);
                std::ops::ControlFlow::Continue(())
            };
            resume(&sweep, 0..5, &mut Solver::new(device), &output(name), false, &mut monitor)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();

        let doomed = Device::open(DeviceChoice::Gpu).unwrap();
        let Device::Gpu(gpu) = &doomed else { panic!("asked for a GPU") };
        let mut destroy = |event| {
            if matches!(event, Event::Progress(progress) if progress.done > 0) {
                gpu.device.destroy()
            }
        };
        let error = pool.install(|| job("a.h5", &doomed, &mut destroy)).unwrap_err();
        assert!(matches!(error, Error::Device(_)) && !output("a.h5").path().exists(), "{error}");

        let on_cpu = job("a.h5", &Device::Cpu, &mut drop).unwrap_err();
        assert!(on_cpu.to_string().contains("not cpu"), "{on_cpu}");
        let device = Device::reopen(&started_on(&sweep, &output("a.h5")).unwrap()).unwrap();
        let mut events = Vec::new();
        let resumed = job("a.h5", &device, &mut |event| events.push(event)).unwrap();
        assert_eq!(events[0], Event::Step("resuming after 3 finished runs".to_owned()));
        assert_eq!(resumed.rows, job("b.h5", &device, &mut drop).unwrap().rows);
        let [a, b] =
            ["a.h5", "b.h5"].map(|name| SweepFile::open(&folder.path().join(name)).unwrap());
        assert!((0..5).all(|run| a.saved(run, Quantity::Pressure).unwrap()
            == b.saved(run, Quantity::Pressure).unwrap()));
    }
}
