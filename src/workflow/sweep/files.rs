//! A sweep that is safe to leave running: it resumes after any interruption, and splits into shards.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use super::result::{Saved, SweepResult};
use crate::error::{Error, Result, ensure, invalid};
use crate::io::{Identity, Kind, Output, SweepFile, SweepWriter};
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
    let part = checkpoints::list(output).iter().find_map(|path| SweepFile::open_part(path).ok())?;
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
    let checkpoints = Checkpoints::open(output, Kind::Sweep, restart)?;
    let missing = checkpoints.missing(&identity, &runs, monitor)?;
    let mut done = runs.len() - missing.iter().map(Range::len).sum::<usize>();
    if done > 0 {
        monitor.step(format!("resuming after {done} finished runs"))?;
    }
    monitor.count("runs", done, runs.len())?;

    // The runs that have no checkpoint yet, and the number of the first.
    let (mut waiting, mut first) = (Vec::new(), runs.start);
    let (mut since, mut interval) = (Instant::now(), CHECKPOINT_INTERVAL);
    let solved = missing.into_iter().try_for_each(|gap| {
        first = gap.start;
        sweep.run_part(gap.clone(), solver, |batch| {
            done += batch.len();
            waiting.extend(batch);
            let fills_a_gap = first + waiting.len() == gap.end && gap.end < runs.end;
            let is_due =
                since.elapsed() >= interval || !sweep.plan().save.is_empty() || fills_a_gap;
            // A sweep of one batch goes straight to its output.
            if is_due && waiting.len() < runs.len() {
                let (started, points) = (Instant::now(), std::mem::take(&mut waiting));
                checkpoints.save(&identity, first, &points)?;
                interval = (WORK_PER_CHECKPOINT * started.elapsed())
                    .clamp(CHECKPOINT_INTERVAL, LONGEST_INTERVAL);
                (first, since) = (first + points.len(), Instant::now());
            }
            monitor.count("runs", done, runs.len())
        })
    });
    let written = solved.and_then(|()| {
        let mut writer = SweepWriter::create(&checkpoints.output, &identity, runs.clone())?;
        checkpoints::list(output)
            .iter()
            .try_for_each(|path| writer.copy(&SweepFile::open_part(path)?))?;
        waiting.iter().try_for_each(|point| writer.push(point))?;
        finish(writer, output, &identity, runs.start)
    });
    if written.is_ok() {
        checkpoints.discard()?;
    } else if !waiting.is_empty() {
        // The first error is the one to report, whether or not these runs can still be kept.
        let _ = checkpoints.save(&identity, first, &waiting);
    }
    written
}

impl Checkpoints {
    /// Those of `runs` that no good checkpoint has. Checkpoints of any other sweep are an error.
    fn missing(
        &self,
        identity: &Identity,
        runs: &Range<usize>,
        monitor: &mut dyn Monitor,
    ) -> Result<Vec<Range<usize>>> {
        let read = |path: &Path| {
            SweepFile::open_part(path)
                .map(|part| (part.runs(), part.identity().difference(identity)))
        };
        let (mut missing, mut next) = (Vec::new(), runs.start);
        let (good, damaged) = self.read("h5", read)?;
        for (own, difference) in good {
            let is_in_place = own.start >= next && own.end <= runs.end;
            if let Some(how) = difference.or((!is_in_place).then(|| "as another shard".to_owned()))
            {
                return Err(self.refusal(&format!("sweep that was started {how}")));
            }
            missing.push(next..own.start);
            next = own.end;
        }
        missing.push(next..runs.end);
        missing.retain(|gap| !gap.is_empty());
        Self::forget(&damaged, monitor).map(|()| missing)
    }

    fn save(&self, identity: &Identity, first: usize, points: &[Point]) -> Result<()> {
        let mut writer =
            SweepWriter::create(&self.part(first, "h5"), identity, first..first + points.len())?;
        points.iter().try_for_each(|point| writer.push(point))?;
        writer.finish().map(drop)
    }
}

fn finish(
    writer: SweepWriter,
    output: &Output,
    identity: &Identity,
    first: usize,
) -> Result<SweepResult> {
    let saved = Saved::File(output.path().to_owned());
    Ok(SweepResult { identity: identity.clone(), first, rows: writer.finish()?, saved })
}

/// Joins a sweep's shards, given in any order.
///
/// Damaged shards, those of different sweeps or devices, and runs that are missing or given twice, are errors.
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
        let shard = SweepFile::open_part(path)?;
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
    finish(writer, output, &identity, 0)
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
            probes: "uniform:32".parse().ok(),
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
