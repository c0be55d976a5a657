//! Where work runs: the CPU, or one wgpu device that the solver and the networks share.

mod gpu;
mod shader;

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use fearless_simd::Level;

pub(crate) use gpu::Download;
pub use gpu::{Adapter, Gpu, adapters};
pub(crate) use shader::Shader;
#[cfg(test)]
pub(crate) use shader::testing;

use crate::error::{Error, Result, invalid};
use crate::progress::{Event, Monitor};

crate::words::parsed!(DeviceChoice);

/// Which device to open. Parses from `auto`, `cpu`, `gpu` or an index into [`adapters`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The best hardware GPU, or else the CPU. Never a software adapter.
    #[default]
    Auto,
    /// The native CPU code.
    Cpu,
    /// The best adapter, a software one included.
    Gpu,
    /// The adapter at this position in [`adapters`].
    Index(usize),
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            other => other.parse().map(Self::Index).map_err(|_| {
                invalid!("{text:?} is not a device; use auto, cpu, gpu or an adapter's index")
            }),
        }
    }
}

/// About what a job costs. The GPU's side of it is an estimate that no hardware has confirmed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Workload {
    /// The time that one core would take.
    pub core_seconds: f64,
    /// The most cores that can share it.
    pub most_cores: usize,
    /// What a GPU must do one after another, in dispatches.
    pub dispatches: f64,
}

impl Workload {
    /// Whether a GPU should finish it before this many cores would.
    pub fn suits_a_gpu(self, cores: usize) -> bool {
        const SECONDS_TO_OPEN_AND_COMPILE: f64 = 1.0;
        const SECONDS_PER_DISPATCH: f64 = 2e-5;
        self.core_seconds / self.most_cores.min(cores).max(1) as f64
            > SECONDS_TO_OPEN_AND_COMPILE + SECONDS_PER_DISPATCH * self.dispatches
    }
}

impl DeviceChoice {
    /// The CPU in place of `Auto`, if this machine's cores should be the faster for a job.
    pub fn for_job(self, workload: Workload) -> Self {
        if self == Self::Auto && !workload.suits_a_gpu(rayon::current_num_threads()) {
            Self::Cpu
        } else {
            self
        }
    }

    /// Opens the device for a job. `Auto` takes the one that it was `started_on`, or else the faster.
    pub(crate) fn open_for(
        self,
        workload: Workload,
        started_on: Option<String>,
        monitor: &mut dyn Monitor,
    ) -> Result<Device> {
        let (device, reason) = match (self, started_on) {
            (Self::Auto, Some(known)) => {
                (Device::reopen(&known)?, ", on which the job was started")
            }
            (Self::Auto, None) => {
                (Device::open(self.for_job(workload))?, ", the best here for a job of this size")
            }
            _ => return self.open(monitor),
        };
        monitor.tell(Event::Device(format!("{device}{reason}"))).map(|()| device)
    }

    /// Opens the device, and says which it is.
    pub fn open(self, monitor: &mut dyn Monitor) -> Result<Device> {
        let device = Device::open(self)?;
        monitor.tell(Event::Device(device.to_string())).map(|()| device)
    }
}

/// An open device. Clones share it.
#[derive(Clone, Debug)]
pub enum Device {
    /// Native SIMD code on all cores.
    Cpu,
    /// WGSL shaders on a wgpu adapter.
    Gpu(Arc<Gpu>),
}

impl Device {
    /// Opens the chosen device.
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        let adapter = match choice {
            DeviceChoice::Cpu => None,
            DeviceChoice::Auto => adapters().into_iter().find(|adapter| !adapter.is_software()),
            DeviceChoice::Gpu => Some(adapters().into_iter().next().ok_or_else(|| {
                Error::device("no GPU adapter was found; install a Vulkan, Metal or DX12 driver, or use the CPU")
            })?),
            DeviceChoice::Index(index) => {
                let all = adapters();
                let count = all.len();
                Some(all.into_iter().nth(index).ok_or_else(|| {
                    Error::device(format!("there is no GPU adapter {index}; {count} found, numbered from 0"))
                })?)
            }
        };
        adapter.map_or(Ok(Self::Cpu), |adapter| Ok(Self::Gpu(Arc::new(Gpu::open(adapter)?))))
    }

    /// The same for devices that give the same bits: one model of GPU, or any CPU with fused
    /// multiply-add, whatever the width of its vectors.
    pub fn fingerprint(&self) -> String {
        match self {
            Self::Cpu if !instruction_set().starts_with("SSE") => "cpu".to_owned(),
            other => other.to_string(),
        }
    }

    /// Opens the device that has this [fingerprint](Self::fingerprint).
    pub fn reopen(fingerprint: &str) -> Result<Self> {
        if fingerprint == Self::Cpu.fingerprint() {
            return Ok(Self::Cpu);
        }
        let index = adapters().iter().position(|adapter| adapter.to_string() == fingerprint);
        Self::open(DeviceChoice::Index(index.ok_or_else(|| {
            Error::device(format!("the job was started on {fingerprint}, which this machine lacks"))
        })?))
    }

    /// The bytes that a GPU has set aside for this process, on Vulkan and DX12.
    pub fn memory_held(&self) -> Option<u64> {
        let Self::Gpu(gpu) = self else { return None };
        gpu.device.generate_allocator_report().map(|report| report.total_reserved_bytes)
    }

    /// Fails if a GPU has reported an error or was lost.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Cpu => Ok(()),
            Self::Gpu(gpu) => gpu.check(),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => write!(f, "cpu ({})", instruction_set()),
            Self::Gpu(gpu) => gpu.adapter.fmt(f),
        }
    }
}

/// The best instruction set that the CPU has, unless `CHEAP2RICH_SIMD` names an older one.
pub(crate) fn simd_level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        match std::env::var("CHEAP2RICH_SIMD").as_deref() {
            Ok("avx2") => return best.as_avx2().map_or(best, Level::Avx2),
            Ok("sse2") => return best.as_sse2().map_or(best, Level::Sse2),
            _ => {}
        }
        best
    });
    *LEVEL
}

fn instruction_set() -> String {
    let level = format!("{:?}", simd_level());
    level.split('(').next().unwrap_or_default().to_uppercase()
}
