//! Runs cases on a device, in batches of bounded size.

use fearless_simd::Level;
use rayon::prelude::*;

use super::gpu::GpuSolver;
use super::schedule::Schedule;
use super::{Case, Params, Quantity, Run, cpu};
use crate::device::Device;
use crate::error::{Result, ensure};

/// The most values that one run may save, or a batch hold: 0.7 GB of them.
pub(super) const MAX_VALUES: usize = 90_000_000;
/// A batch holds more than this only to give every core a run.
const BATCH_VALUES: usize = 1 << 24;
/// Long enough that cores rarely wait for a batch's last run.
const RUNS_PER_THREAD: usize = 64;

/// The floating-point type that the solver computes in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Single precision, on any device.
    #[default]
    F32,
    /// Double precision, on the CPU only.
    F64,
}

#[derive(Debug)]
enum Backend {
    Cpu(Level, Precision),
    Gpu(GpuSolver),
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
    backend: Backend,
}

impl Solver {
    /// A single-precision solver on `device`.
    pub fn new(device: &Device) -> Self {
        match device {
            Device::Cpu => Self::cpu(Precision::F32),
            Device::Gpu(gpu) => Self { backend: Backend::Gpu(GpuSolver::new(gpu.clone())) },
        }
    }

    /// A CPU solver in either precision.
    pub fn cpu(precision: Precision) -> Self {
        Self { backend: Backend::Cpu(crate::device::simd_level(), precision) }
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        match &self.backend {
            Backend::Cpu(..) => Device::Cpu,
            Backend::Gpu(solver) => Device::Gpu(solver.gpu.clone()),
        }
    }

    /// The precision that it computes in.
    pub fn precision(&self) -> Precision {
        match self.backend {
            Backend::Cpu(_, precision) => precision,
            Backend::Gpu(_) => Precision::F32,
        }
    }

    /// Makes one run and saves every field. A run that does not finish is an error.
    pub fn simulate(&mut self, case: impl Into<Case>) -> Result<Run> {
        self.solve(&[case.into()], &Quantity::ALL)?.remove(0).finished()
    }

    /// Makes the runs and returns them in order. One that blows up is marked, and is not an error.
    pub fn solve(&mut self, cases: &[Case], save: &[Quantity]) -> Result<Vec<Run>> {
        cases.iter().try_for_each(|case| validate(case, save))?;
        let mut runs = Vec::with_capacity(cases.len());
        for group in cases.chunk_by(|a, b| Schedule::is_shared(&a.params, &b.params)) {
            let schedule = Schedule::new(&group[0].params, !save.is_empty());
            match &mut self.backend {
                &mut Backend::Cpu(level, precision) => {
                    let solve = match precision {
                        Precision::F32 => cpu::solve::<f32>,
                        Precision::F64 => cpu::solve::<f64>,
                    };
                    runs.par_extend(
                        group
                            .par_iter()
                            .with_max_len(1)
                            .map(|case| solve(level, case, &schedule, save)),
                    );
                }
                Backend::Gpu(gpu) => {
                    let alike = group.chunk_by(|a, b| a.correction == b.correction);
                    for batch in
                        alike.flat_map(|cases| cases.chunks(GpuSolver::batch_limit(&cases[0])))
                    {
                        runs.extend(gpu.solve(batch, &schedule, save)?);
                    }
                }
            }
        }
        Ok(runs)
    }

    /// How many runs like this one keep the device busy within bounded memory.
    pub(super) fn batch_size(&self, case: &Case, save: &[Quantity]) -> usize {
        let busy = match self.backend {
            Backend::Cpu(..) => RUNS_PER_THREAD * rayon::current_num_threads(),
            Backend::Gpu(_) => GpuSolver::batch_limit(case),
        };
        let values = saved_values(&case.params, save).max(1);
        (BATCH_VALUES / values)
            .max(rayon::current_num_threads().min(MAX_VALUES / values))
            .clamp(1, busy)
    }
}

pub(super) fn saved_values(params: &Params, save: &[Quantity]) -> usize {
    save.len() * (params.frames + 1) * params.cells
}

pub(super) fn validate(case: &Case, save: &[Quantity]) -> Result<()> {
    case.validate()?;
    let Params { frames, cells, .. } = case.params;
    ensure!(
        saved_values(&case.params, save) <= MAX_VALUES,
        "{frames} frames of {cells} cells are too many: a run saves at most {MAX_VALUES} values over all its fields"
    );
    Ok(())
}
