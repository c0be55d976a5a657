//! A sweep that is safe to leave running: it resumes after any interruption, and splits into shards.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::checkpoints::{self, Checkpoints};
use crate::error::{Error, Result, ensure, invalid};
use crate::io::{Identity, Output, Row, SweepFile, SweepWriter};
use crate::koch::{Point, Solver, Sweep};

/// One of several equal parts of a sweep. Parses from `I/N`, where I counts from 0 or from 1: `N/N`
/// is `0/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Default for Shard {
    /// The whole sweep.
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse::<u32>().ok()?, count.trim().parse::<u32>().ok()?))
        });
        let (index, count) = numbers
            .filter(|&(index, count)| 0 < count && index <= count)
            .ok_or_else(|| invalid!("{text:?} is not a shard such as 3/8"))?;
        Ok(Self { index: (index % count) as usize, count: count as usize })
    }
}

impl Shard {
    /// Its runs.
    pub fn of(self, sweep: &Sweep) -> Result<Range<usize>> {
        let lines = sweep.runs() / sweep.line_length();
        ensure!(
            self.count <= lines,
            "the sweep splits into at most {lines} shards, not {}",
            self.count
        );
        let edge = |index: usize| lines * index / self.count * sweep.line_length();
        Ok(edge(self.index)..edge(self.index + 1))
    }
}

/// What a sweep is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SweepEvent {
    /// It found this many runs already done.
    Resumed(usize),
    /// This many runs are done.
    Done(usize),
    /// The output held another finished sweep, which was moved here.
    SetAside(PathBuf),
}

/// A sweep and where it goes. Until it ends, its finished runs are kept in `OUTPUT.parts`.
#[derive(Clone, Debug)]
pub struct SweepJob<'a> {
    sweep: &'a Sweep,
    output: Output,
    /// The part to make.
    pub shard: Shard,
    /// Discards what an earlier job left unfinished at this output.
    pub restart: bool,
    /// Finished runs wait at most about this long for a checkpoint. Runs with fields never wait.
    pub checkpoint_interval: Duration,
}

impl<'a> SweepJob<'a> {
    /// The whole sweep, with a checkpoint every second.
    pub fn new(sweep: &'a Sweep, output: Output) -> Self {
        Self {
            sweep,
            output,
            shard: Shard::default(),
            restart: false,
            checkpoint_interval: Duration::from_secs(1),
        }
    }

    /// The fingerprint of the device that this same sweep was started on, if it is unfinished.
    pub fn started_on(&self) -> Option<String> {
        let first = checkpoints::list(&checkpoints::folder_of(&self.output))
            .into_iter()
            .next()
            .filter(|_| !self.restart)?;
        let part = SweepFile::open(&first).ok()?;
        (part.identity().sweep == *self.sweep).then(|| part.identity().device.clone())
    }

    /// Makes the runs that are not done yet, writes the output, and returns its table.
    pub fn run(&self, solver: &mut Solver, tell: &mut dyn FnMut(SweepEvent)) -> Result<Vec<Row>> {
        let (identity, runs) = (Identity::new(self.sweep, solver), self.shard.of(self.sweep)?);
        SweepWriter::check(&self.output, &identity, &runs)?;
        let checkpoints = Checkpoints::open(&self.output)?;
        if self.restart {
            checkpoints.discard()?;
        }
        let mut saved = checkpoints.progress(&identity, &runs)?;
        if saved > runs.start {
            tell(SweepEvent::Resumed(saved - runs.start));
        }

        let (mut waiting, mut since) = (Vec::new(), Instant::now());
        let solved = self.sweep.run_part(saved..runs.end, solver, |batch| {
            waiting.extend(batch);
            let done = saved + waiting.len();
            // A sweep of one batch goes straight to its output.
            let is_due =
                since.elapsed() >= self.checkpoint_interval || !self.sweep.plan().save.is_empty();
            if is_due && waiting.len() < runs.len() {
                checkpoints.save(&identity, saved, &std::mem::take(&mut waiting))?;
                (saved, since) = (done, Instant::now());
            }
            tell(SweepEvent::Done(done - runs.start));
            Ok(())
        });
        let written = solved.and_then(|()| {
            let mut writer = SweepWriter::create(
                &self.output.staged_in(&checkpoints.folder),
                &identity,
                runs.clone(),
            )?;
            checkpoints::list(&checkpoints.folder)
                .iter()
                .try_for_each(|path| writer.copy(&SweepFile::open(path)?))?;
            waiting.iter().try_for_each(|point| writer.push(point))?;
            set_aside(&self.output, &identity, &runs)?
                .into_iter()
                .for_each(|path| tell(SweepEvent::SetAside(path)));
            writer.finish()
        });
        if written.is_ok() {
            checkpoints.discard()?;
        } else if !waiting.is_empty() {
            // The first error is the one to report, whether or not these runs can still be kept.
            let _ = checkpoints.save(&identity, saved, &waiting);
        }
        written
    }
}

impl Checkpoints {
    /// The first of `runs` that is not done yet. Checkpoints of any other sweep are an error.
    fn progress(&self, identity: &Identity, runs: &Range<usize>) -> Result<usize> {
        let mut next = runs.start;
        for path in checkpoints::list(&self.folder) {
            let part = SweepFile::open(&path)?;
            let is_in_place = part.runs().start == next && part.runs().end <= runs.end;
            if let Some(how) = part
                .identity()
                .difference(identity)
                .or((!is_in_place).then(|| "as another shard".to_owned()))
            {
                let cause = format!(
                    "it holds an unfinished sweep that was started {how}; finish that, choose another output, or discard it with --restart"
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

/// If the output holds other runs than these, moves it to a free name beside it.
fn set_aside(output: &Output, identity: &Identity, runs: &Range<usize>) -> Result<Option<PathBuf>> {
    let is_same = || {
        SweepFile::open(output.path())
            .is_ok_and(|old| old.identity() == identity && old.runs() == *runs)
    };
    if !SweepFile::is_at(output.path()) || is_same() {
        return Ok(None);
    }
    let mut names = (1..).map(|number| output.sibling(&format!(".old{number}.h5")));
    let free = names.find(|path| !path.exists()).unwrap_or_default();
    std::fs::rename(output.sibling(""), &free).map_err(|cause| Error::file(&free, cause))?;
    Ok(Some(free))
}

/// Joins a sweep's shards, given in any order, and returns the whole sweep with its table.
///
/// Shards of different sweeps or devices, and runs that are missing or given twice, are errors.
pub fn merge(
    shards: &[impl AsRef<Path>],
    output: &Output,
    tell: &mut dyn FnMut(SweepEvent),
) -> Result<(Sweep, Vec<Row>)> {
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
    parts.iter().try_for_each(|(_, path)| writer.copy(&SweepFile::open(path)?))?;
    set_aside(output, &identity, &all)?
        .into_iter()
        .for_each(|path| tell(SweepEvent::SetAside(path)));
    let rows = writer.finish()?;
    Ok((identity.sweep, rows))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Device, DeviceChoice};
    use crate::koch::{Params, Plan, Quantity};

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
        let job = |name| SweepJob::new(&sweep, Output::new(folder.path().join(name)).unwrap());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();

        let doomed = Device::open(DeviceChoice::Gpu).unwrap();
        let Device::Gpu(gpu) = &doomed else { panic!("asked for a GPU") };
        let error = pool
            .install(|| job("a.h5").run(&mut Solver::new(&doomed), &mut |_| gpu.device.destroy()))
            .unwrap_err();
        assert!(
            matches!(error, Error::Device(_)) && !folder.path().join("a.h5").exists(),
            "{error}"
        );

        let on_cpu = job("a.h5").run(&mut Solver::new(&Device::Cpu), &mut |_| ()).unwrap_err();
        assert!(on_cpu.to_string().contains("not cpu"), "{on_cpu}");
        let (mut solver, mut events) =
            (Solver::new(&Device::reopen(&job("a.h5").started_on().unwrap()).unwrap()), Vec::new());
        let resumed = job("a.h5").run(&mut solver, &mut |event| events.push(event)).unwrap();
        assert_eq!(events[0], SweepEvent::Resumed(3));
        assert_eq!(resumed, job("b.h5").run(&mut solver, &mut |_| ()).unwrap());
        let [a, b] =
            ["a.h5", "b.h5"].map(|name| SweepFile::open(&folder.path().join(name)).unwrap());
        assert!((0..5).all(|run| a.saved(run, Quantity::Pressure).unwrap()
            == b.saved(run, Quantity::Pressure).unwrap()));
    }
}
