//! Runs cases on a device, in batches of bounded size.

use std::borrow::Cow;

use rayon::prelude::*;

use super::backend::{Backend, Saved};
use super::batch::{self, OnProgress};
use super::ensemble::{MAX_VALUES, check_shared};
use super::gpu::{self, GpuSolver};
use super::schedule::Schedule;
use super::{Case, Ensemble, Params, Quantity, Run, cpu};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::words::words;

/// A batch holds more than this only to give every core a run.
const BATCH_VALUES: usize = 1 << 24;
/// Long enough that cores rarely wait for a batch's last run.
const RUNS_PER_THREAD: usize = 64;

words! {
    /// The floating-point type that the solver computes in.
    #[derive(Default)]
    pub enum Precision: "precision" {
        /// Single precision, on any device.
        #[default]
        F32 = "f32",
        /// Double precision, on the CPU only.
        F64 = "f64",
    }
}

/// Solves the Koch model. A run's result does not depend on the other runs in its batch.
///
/// ```
/// use cheap2rich::device::Device;
/// use cheap2rich::koch::{Params, Solver};
///
/// let run = Solver::new(&Device::Cpu).simulate(Params { s: 0.06, ..Params::default() })?;
/// assert_eq!(run.summary.unwrap().wave_count, 2);
/// # Ok::<(), cheap2rich::Error>(())
/// ```
#[derive(Debug)]
pub struct Solver {
    gpu: Option<GpuSolver>,
    precision: Precision,
}

impl Solver {
    /// A single-precision solver on `device`.
    pub fn new(device: &Device) -> Self {
        match device {
            Device::Cpu => Self::cpu(Precision::F32),
            Device::Gpu(gpu) => Self { gpu: Some(GpuSolver::new(gpu)), precision: Precision::F32 },
        }
    }

    /// A CPU solver in either precision.
    pub fn cpu(precision: Precision) -> Self {
        Self { gpu: None, precision }
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        self.gpu.as_ref().map_or(Device::Cpu, |solver| Device::Gpu(solver.gpu.clone()))
    }

    /// The precision that it computes in.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Makes one run, to t = 180 unless it has a `t_end`, and saves every field. A run that does not
    /// finish is an error.
    pub fn simulate(&mut self, case: impl Into<Case>) -> Result<Run> {
        self.simulate_watched(case.into(), None)
    }

    /// As [`Self::simulate`], to the same result, with reports of its progress.
    pub(crate) fn simulate_watched(&self, mut case: Case, tell: Option<OnProgress>) -> Result<Run> {
        case.params.t_end =
            if case.params.t_end == 0.0 { case.params.end() } else { case.params.t_end };
        let all = Saved::whole(&Quantity::ALL);
        let (case, cores) = (checked(&case, all)?, rayon::current_num_threads());
        batch::solve(self, &[&case], cores, all, tell)?.remove(0).finished()
    }

    /// Makes the runs and returns them in order. One without a `t_end` goes on until it has settled.
    /// One that blows up is marked, and is not an error.
    pub fn solve(&mut self, cases: &[Case], save: &[Quantity]) -> Result<Vec<Run>> {
        self.solve_saving(cases, Saved::whole(save))
    }

    pub(super) fn solve_saving(&self, cases: &[Case], save: Saved) -> Result<Vec<Run>> {
        let cases = cases.iter().map(|case| checked(case, save)).collect::<Result<Vec<_>>>()?;
        let cases = Vec::from_iter(cases.iter().map(|case| &**case));
        let cores = rayon::current_num_threads() / cases.len().max(1);
        let solve = |batch: &[&Case]| batch::solve(self, batch, cores, save, None);
        if self.gpu.is_none() {
            // A core keeps one run in its cache from start to end, and waits for no other.
            let alone = |case: &&Case| solve(&[case]).map(|mut runs| runs.remove(0));
            return cases.par_iter().with_max_len(1).map(alone).collect();
        }
        let mut runs = Vec::with_capacity(cases.len());
        for group in groups(&cases) {
            for batch in group.chunks(self.batch_size(cases[group[0]], save)) {
                let members = Vec::from_iter(batch.iter().map(|&index| cases[index]));
                runs.extend(batch.iter().copied().zip(solve(&members)?));
            }
        }
        runs.sort_by_key(|(index, _)| *index);
        Ok(runs.into_iter().map(|(_, run)| run).collect())
    }

    /// Puts runs on the device at t = 0, to be stepped together. It takes up to 8,192, and fewer of
    /// over 512 cells. Automatic cells are the most that any of them needs.
    pub fn ensemble(&self, cases: &[Case]) -> Result<Ensemble> {
        self.checked_start(cases, false)
    }

    /// The same, with the diagnostics behind [`Ensemble::summary`]. Two windows lead up to
    /// `t_end`; without one, they follow each other from the start-up on. Steps land on their samples, as in [`Self::solve`].
    pub fn ensemble_with_diagnostics(&self, cases: &[Case]) -> Result<Ensemble> {
        self.checked_start(cases, true)
    }

    fn checked_start(&self, cases: &[Case], with_diagnostics: bool) -> Result<Ensemble> {
        cases.iter().try_for_each(Case::validate)?;
        let most = cases.iter().map(Case::cells).max().unwrap_or(0);
        let mut cases = cases.to_vec();
        cases
            .iter_mut()
            .filter(|case| case.params.cells == 0)
            .for_each(|case| case.params.cells = most);
        cases.iter().try_for_each(|case| check_shared(&cases[0], case, with_diagnostics))?;
        // The GPU's limit holds everywhere, so that a program runs on any device.
        let (count, most) = (cases.len(), cases.first().map_or(1, gpu::batch_limit));
        ensure!((1..=most).contains(&count), "this ensemble takes 1 to {most} runs, not {count}");
        self.start(&Vec::from_iter(&cases), with_diagnostics, rayon::current_num_threads() / count)
    }

    /// Each run may use this many `cores`.
    pub(super) fn start(
        &self,
        cases: &[&Case],
        with_diagnostics: bool,
        cores: usize,
    ) -> Result<Ensemble> {
        let backend: Box<dyn Backend> = match (&self.gpu, self.precision) {
            (Some(gpu), _) => Box::new(gpu.upload(cases)?),
            (None, Precision::F32) => Box::new(cpu::Batch::<f32>::new(cases, cores)),
            (None, Precision::F64) => Box::new(cpu::Batch::<f64>::new(cases, cores)),
        };
        Ok(Ensemble::new(backend, cases, Schedule::new(&cases[0].params, with_diagnostics)))
    }

    /// How many runs like this one keep the device busy within bounded memory.
    pub(super) fn batch_size(&self, case: &Case, save: Saved) -> usize {
        let busy = match self.gpu {
            None => RUNS_PER_THREAD * rayon::current_num_threads(),
            Some(_) => gpu::batch_limit(case),
        };
        let values = save.values(&case.params).max(1);
        (BATCH_VALUES / values)
            .max(rayon::current_num_threads().min(MAX_VALUES / values))
            .clamp(1, busy)
    }
}

/// The numbers of the cases that share a grid, a clock, their saved rows and a correction.
fn groups(cases: &[&Case]) -> impl Iterator<Item = Vec<usize>> {
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (index, Case { params: p, correction, .. }) in cases.iter().enumerate() {
        let times =
            [p.t_end, p.t_max, p.save_from, p.spark_start, p.spark_end, p.on_time, p.started()]
                .map(f64::to_bits);
        let unset = [p.dt, p.save_until].map(|time| time.map(f64::to_bits));
        let correction = correction.as_ref().map(|correction| format!("{correction:?}"));
        groups
            .entry((p.cells, p.frames, p.sampled_measures, times, unset, correction))
            .or_default()
            .push(index);
    }
    groups.into_values()
}

pub(super) fn checked<'a>(case: &'a Case, save: Saved) -> Result<Cow<'a, Case>> {
    let case = case.resolved()?;
    let Params { frames, cells, .. } = case.params;
    ensure!(
        save.values(&case.params) <= MAX_VALUES,
        "{frames} frames of {cells} cells are too many: a run saves at most {MAX_VALUES} values over all its fields"
    );
    Ok(case)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_batched_by_what_they_share_in_any_order() {
        let case =
            |run: usize| Params { s: run as f64, cells: 100 + run % 2, ..Params::default() }.into();
        let cases: Vec<Case> = (0..6).map(case).collect();
        assert_eq!(Vec::from_iter(groups(&Vec::from_iter(&cases))), [[0, 2, 4], [1, 3, 5]]);
    }
}
