//! Rebuilding the ring from a log, in memory or straight into a file.

use crate::device::{Device, DeviceChoice};
use crate::error::Result;
use crate::io::{Output, ReconstructionWriter};
use crate::learn::{Model, Reconstruction, Request};
use crate::progress::Monitor;
use crate::ring::{Sensors, Window};

/// What to [`reconstruct`].
#[derive(Clone, Debug, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReconstructSettings {
    /// Let each row use this many later rows too. With 0, the result is causal.
    #[arg(long, value_name = "ROWS", default_value_t = 0)]
    pub look_ahead: usize,
    /// The rows to rebuild.
    #[command(flatten)]
    pub window: Window,
    /// The step between the rows that are kept.
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub stride: usize,
    /// Where to compute.
    #[arg(skip)]
    pub device: DeviceChoice,
}

crate::words::defaults!(ReconstructSettings);

/// What [`reconstruct_to`] wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    /// Its rows.
    pub rows: usize,
    /// Those that are unlike anything in training.
    pub unfamiliar_rows: usize,
}

/// Rebuilds the ring from a log of the sensors that the model was trained for.
pub fn reconstruct(
    model: &Model,
    log: &Sensors,
    settings: &ReconstructSettings,
    monitor: &mut dyn Monitor,
) -> Result<Reconstruction> {
    let (request, device) = settings.start(model, log, monitor)?;
    let total = request.chosen(log.rows()).len();
    model
        .reconstruct_watched(log, &request, &device, &mut |done| monitor.count("rows", done, total))
}

/// As [`reconstruct`], into a file. It holds only a block of rows in memory at a time.
pub fn reconstruct_to(
    model: &Model,
    log: &Sensors,
    settings: &ReconstructSettings,
    output: &Output,
    monitor: &mut dyn Monitor,
) -> Result<Written> {
    let (request, device) = settings.start(model, log, monitor)?;
    let rows = Vec::from_iter(request.chosen(log.rows()));
    let times = log.times.as_ref().map(|times| times.select(rows.iter().copied()));
    let (mut file, mut written) = (None, Written { rows: 0, unfamiliar_rows: 0 });
    model.reconstruct_in_blocks(log, &request, &device, |block| {
        let create = || ReconstructionWriter::create(output, &block, &rows, times.as_deref());
        let writer = file.take().map_or_else(create, Ok)?;
        file.insert(writer).append(&block)?;
        written.rows += block.rows.len();
        written.unfamiliar_rows += block.unfamiliar.iter().filter(|&&flag| flag).count();
        monitor.count("rows", written.rows, rows.len())
    })?;
    file.expect("a request has a row").finish().map(|()| written)
}

impl ReconstructSettings {
    fn start(
        &self,
        model: &Model,
        log: &Sensors,
        monitor: &mut dyn Monitor,
    ) -> Result<(Request, Device)> {
        let rows = self.window.select(log.times(), log.rows())?;
        let request = Request { look_ahead: self.look_ahead, rows, stride: self.stride };
        model.check(log, &request)?;
        let workload = model.workload(request.chosen(log.rows()).len());
        Ok((request, self.device.open_for(workload, None, monitor)?))
    }
}
