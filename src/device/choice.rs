//! Choosing a device for a job.

use std::str::FromStr;

use super::{Adapter, Device, Speeds, Workload, adapters, missing_driver};
use crate::error::{Error, Result, invalid};
use crate::progress::{Event, Monitor};

/// No GPU opens and compiles so fast that it would repay a shorter job.
const SHORTEST_GPU_JOB: f64 = 0.5;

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

pub(super) fn best_hardware() -> Option<Adapter> {
    let all = adapters();
    missing_driver(&all).inspect(|advice| log::warn!("{advice}"));
    all.into_iter().find(|adapter| !adapter.is_software())
}

/// The best hardware, if it has been measured to be faster than the CPU for this job.
fn faster_adapter(workload: Workload) -> Option<Adapter> {
    let cores = rayon::current_num_threads();
    let adapter = (workload.usual_seconds(cores) > SHORTEST_GPU_JOB).then(best_hardware)??;
    let speeds =
        Speeds::of(&adapter).inspect_err(|cause| log::warn!("{cause}; the CPU is used")).ok()?;
    speeds.favour_the_gpu(workload, cores).then_some(adapter)
}

impl DeviceChoice {
    /// The CPU in place of `Auto`, if this machine's cores should be the faster for a job.
    pub fn for_job(self, workload: Workload) -> Self {
        if self == Self::Auto && faster_adapter(workload).is_none() { Self::Cpu } else { self }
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
            (Self::Auto, None) => (
                faster_adapter(workload).map_or(Device::Cpu, Device::open_or_cpu),
                ", the best here for a job of this size",
            ),
            _ => return self.open(monitor),
        };
        monitor.tell(Event::Device(format!("{device}{reason}"))).map(|()| device)
    }

    /// Opens the device for a shard, which counts round any cards that are alike to its own.
    ///
    /// All shards must have one kind of device, so `Auto` goes by no timing and does not fall back.
    pub(crate) fn open_for_shard(
        self,
        shard: usize,
        started_on: Option<String>,
        monitor: &mut dyn Monitor,
    ) -> Result<Device> {
        let is_card = |adapter: &Adapter| adapter.info.device_type == wgpu::DeviceType::DiscreteGpu;
        let kind = match self {
            Self::Auto => started_on.or_else(|| Some(best_hardware().filter(is_card)?.to_string())),
            Self::Gpu if let Some(best) = adapters().first() => Some(best.to_string()),
            _ => return self.open(monitor),
        };
        let Some(kind) = kind else { return Self::Cpu.open(monitor) };
        let alike =
            Vec::from_iter(adapters().into_iter().filter(|adapter| adapter.to_string() == kind));
        let own = alike.get(shard % alike.len().max(1)).cloned();
        let device = own.map_or_else(|| Device::reopen(&kind), Device::on)?;
        monitor.tell(Event::Device(device.to_string())).map(|()| device)
    }

    /// Opens the device, and says which it is.
    pub fn open(self, monitor: &mut dyn Monitor) -> Result<Device> {
        let device = Device::open(self)?;
        monitor.tell(Event::Device(device.to_string())).map(|()| device)
    }
}
