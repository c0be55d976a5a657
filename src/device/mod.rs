//! Where work runs: the CPU, or one wgpu device that the solver and the networks share.

mod choice;
mod fault;
mod gpu;
mod shader;
mod speed;

use std::fmt;
use std::sync::{Arc, LazyLock};

use fearless_simd::Level;

pub use choice::DeviceChoice;
#[cfg(feature = "learn")]
pub(crate) use fault::Fault;
pub(crate) use gpu::Download;
pub use gpu::{Adapter, Gpu, adapters, missing_driver};
pub(crate) use shader::Shader;
#[cfg(test)]
pub(crate) use shader::testing;
pub(crate) use speed::CORE_SECONDS_PER_CELL_STEP;
pub use speed::{Speeds, Workload};

use crate::error::{Error, Result};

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
            DeviceChoice::Auto => return Ok(choice::best_hardware().map_or(Self::Cpu, Self::open_or_cpu)),
            DeviceChoice::Gpu => Some(adapters().into_iter().next().ok_or_else(|| {
                let advice = "no GPU adapter was found; install a Vulkan, Metal or DX12 driver, or use the CPU";
                Error::device(missing_driver(&[]).unwrap_or(advice))
            })?),
            DeviceChoice::Index(index) => {
                let all = adapters();
                let count = all.len();
                Some(all.into_iter().nth(index).ok_or_else(|| {
                    Error::device(format!("there is no GPU adapter {index}; {count} found, numbered from 0"))
                })?)
            }
        };
        adapter.map_or(Ok(Self::Cpu), Self::on)
    }

    fn on(adapter: Adapter) -> Result<Self> {
        Ok(Self::Gpu(Arc::new(Gpu::open(adapter)?)))
    }

    fn open_or_cpu(adapter: Adapter) -> Self {
        Self::on(adapter)
            .inspect_err(|cause| log::warn!("{cause}; the CPU is used"))
            .unwrap_or(Self::Cpu)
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

    /// Does some work, and gives the GPU's own failure in place of any error or panic that follows from it.
    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self {
            Self::Cpu => work(),
            Self::Gpu(gpu) => gpu.fault.guard(work),
        }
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
