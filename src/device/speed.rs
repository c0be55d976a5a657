//! What a job costs, and how fast this machine's CPU and a GPU are.

use std::path::PathBuf;
use std::time::Instant;

use etcetera::BaseStrategy;

use super::{Adapter, Device, instruction_set};
use crate::error::Result;
use crate::koch::{Case, Params, Solver, gpu};

/// What a cell-step takes the core by which jobs are sized.
pub(crate) const CORE_SECONDS_PER_CELL_STEP: f64 = 3e-9;
/// Each measurement grows until it takes this long.
const LEAST_SECONDS: f64 = 0.02;
const CELLS: usize = 384;
/// Enough to fill a large GPU.
const MANY_RUNS: usize = 2048;

/// About what a job costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Workload {
    /// The time that one core of a recent workstation would take.
    pub core_seconds: f64,
    /// The most cores that can share it.
    pub most_cores: usize,
    /// A network's dispatches.
    pub dispatches: f64,
    /// The solver's cell-steps that one lane of a GPU must take, one after another.
    pub cell_steps_in_turn: f64,
}

impl Workload {
    /// On such cores.
    pub(super) fn usual_seconds(self, cores: usize) -> f64 {
        self.core_seconds / self.most_cores.min(cores).max(1) as f64
    }
}

/// The CPU beside a GPU. All are seconds.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Speeds {
    /// For a cell-step on one core, while all work.
    pub core: f64,
    /// For a cell-step on the GPU, when it is full.
    pub gpu: f64,
    /// For a cell-step on one of its lanes.
    pub lane: f64,
    /// For a small dispatch of a network.
    pub dispatch: f64,
    /// To open it, and compile a shader.
    pub start: f64,
}

impl Speeds {
    /// Measures both in about a second, unless that was done before for this adapter and driver.
    pub fn of(adapter: &Adapter) -> Result<Self> {
        let kept = kept_at(adapter)
            .and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        kept.map_or_else(|| Self::anew(adapter), Ok)
    }

    /// Measures both, and keeps the result for later jobs.
    pub fn anew(adapter: &Adapter) -> Result<Self> {
        let (speeds, path) = (Self::measure(adapter)?, kept_at(adapter));
        // Where this fails, or another job reads it half written, they are only measured again.
        if let Some((path, json)) = path.zip(serde_json::to_vec(&speeds).ok()) {
            let _ = path.parent().map(std::fs::create_dir_all);
            let _ = std::fs::write(path, json);
        }
        Ok(speeds)
    }

    /// Whether the GPU should finish a job before this many cores would.
    pub fn favour_the_gpu(self, job: Workload, cores: usize) -> bool {
        let on_cpu = job.usual_seconds(cores) / CORE_SECONDS_PER_CELL_STEP * self.core;
        let arithmetic = job.core_seconds / CORE_SECONDS_PER_CELL_STEP * self.gpu;
        let waiting = job.dispatches * self.dispatch + job.cell_steps_in_turn * self.lane;
        self.start + arithmetic.max(waiting) < on_cpu
    }

    fn measure(adapter: &Adapter) -> Result<Self> {
        let (cores, started) = (rayon::current_num_threads(), Instant::now());
        let device = Device::on(adapter.clone())?;
        let solver = Solver::new(&device);
        solver.ensemble(&runs(1))?;
        let start = started.elapsed().as_secs_f64();
        Ok(Self {
            core: step_seconds(&Solver::new(&Device::Cpu), cores)? / CELLS as f64,
            gpu: step_seconds(&solver, MANY_RUNS)? / (MANY_RUNS * CELLS) as f64,
            lane: step_seconds(&solver, 1)? / gpu::step_turns(CELLS) as f64,
            #[cfg(feature = "learn")]
            dispatch: device
                .guard(|| seconds_each(|count| crate::ops::dispatch_many(&device, count)))?,
            #[cfg(not(feature = "learn"))]
            dispatch: 0.0,
            start,
        })
    }
}

fn kept_at(adapter: &Adapter) -> Option<PathBuf> {
    let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = &adapter.info;
    let release = (env!("CARGO_PKG_VERSION"), cfg!(feature = "learn"));
    let key = (
        release,
        name,
        backend,
        driver,
        driver_info,
        instruction_set(),
        rayon::current_num_threads(),
    );
    let name = format!("speeds-{:08x}.json", crc32fast::hash(format!("{key:?}").as_bytes()));
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("cheap2rich").join(name))
}

const DT: f64 = 1e-3;

fn runs(count: usize) -> Vec<Case> {
    vec![Params { cells: CELLS, dt: Some(DT), ..Params::default() }.into(); count]
}

/// For one step of this many runs.
fn step_seconds(solver: &Solver, count: usize) -> Result<f64> {
    let mut ensemble = solver.ensemble(&runs(count))?;
    seconds_each(|steps| ensemble.advance_to(ensemble.time() + DT * steps as f64))
}

/// Asks for ever more of something until that takes long enough to time.
fn seconds_each(mut work: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    /// A run that has failed takes no time.
    const MOST: usize = 1 << 16;
    let mut time = |count: usize| {
        let started = Instant::now();
        work(count).map(|()| started.elapsed().as_secs_f64())
    };
    let mut count = 1;
    // The better of two, since the first may compile, and either may wait for another job.
    loop {
        match time(count)?.min(time(count)?) {
            seconds if seconds > LEAST_SECONDS || count == MOST => {
                return Ok(seconds / count as f64);
            }
            _ => count *= 2,
        }
    }
}
