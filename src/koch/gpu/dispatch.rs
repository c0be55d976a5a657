//! One leg on the GPU: bounded bursts of steps until every run has reached its end.

use std::ops::Range;
use std::time::{Duration, Instant};

use ndarray::ArrayView1;
use rayon::prelude::*;

use super::layout::{Clock, Frame, Job, Segment};
use super::{BUFFER_BYTES, Batch};
use crate::device::Download;
use crate::error::{Error, Result};
use crate::koch::backend::{self, Readout, Tables};
use crate::koch::schedule::Leg;

/// Far below the 2 s after which Windows resets a GPU, and short enough to keep a desktop smooth.
const TARGET_DISPATCH: Duration = Duration::from_millis(100);
/// Loop iterations in one dispatch. Some drivers silently end every loop after 65,535, and the
/// budget can be overrun by one step, one sample and a window's frames.
const BUDGETS: std::ops::RangeInclusive<f64> = 8.0..=16_384.0;
pub(super) const FIRST_BUDGET: f64 = 256.0;
/// The cells that a lane may write to frames in one dispatch.
const MAX_FRAME_WORK: usize = 2048;
/// The most that the budget grows from one dispatch to the next.
const MAX_GROWTH: f64 = 4.0;

pub(super) struct Dispatcher<'a> {
    batch: &'a mut Batch,
    bindings: wgpu::BindGroup,
    job: Job,
    job_buffer: wgpu::Buffer,
    clocks: wgpu::Buffer,
    frames: wgpu::Buffer,
    runs: u32,
    /// The frames of each run that `frames` holds.
    window: usize,
    dispatches: u32,
}

/// A dispatch in flight, and the clocks that it will leave.
struct Dispatch {
    clocks: Download,
    number: u32,
    budget: f64,
    /// Whether it was waiting behind another.
    was_queued: bool,
}

impl<'a> Dispatcher<'a> {
    pub(super) fn new(
        batch: &'a mut Batch,
        leg: &Leg,
        readout: &Readout,
        clocks: &[backend::Clock],
        tables: &[Tables],
    ) -> Self {
        let (gpu, last) = (&batch.gpu, leg.segments.len() - 1);
        // Rounding must not carry the stop, or a run that was just placed, to its segment's end.
        let short_of_end = |index: usize| (leg.segments[index].span as f32).next_down();
        let stop = (leg.stop as f32).min(short_of_end(last));
        // Only the runs that are going get a workgroup, and only those that are read get frames.
        let going = (0..clocks.len()).filter(|&run| clocks[run].is_going());
        let readers = Vec::from_iter(going.clone().filter(|&run| !tables[run].is_empty()));
        let clocks =
            going.map(|run| Clock::narrow(&clocks[run], run, readers.binary_search(&run).ok()));
        let clocks =
            clocks.map(|clock| Clock { offset: clock.offset.min(short_of_end(0)), ..clock });
        let clocks = Vec::from_iter(clocks);
        let segments = leg.segments.iter().enumerate().map(|(index, segment)| Segment {
            start: leg.time(index, 0.0) as f32,
            span: segment.span as f32,
            spark: u8::from(segment.spark).into(),
            running: u8::from(segment.running).into(),
            sampled: segment.sampled.into(),
            watched: segment.watched.into(),
        });
        let frame = |&(segment, offset): &(usize, f64)| {
            let offset = (offset as f32).min(if segment == last { stop } else { f32::MAX });
            Frame { segment: segment as u32, offset }
        };
        let mut slots = vec![u32::MAX; batch.shape.cells];
        readout.cells.iter().zip(0..).for_each(|(&cell, slot)| slots[cell] = slot);
        // An array in a binding may not be empty.
        let frames = Vec::from_iter(leg.frames.iter().chain([&(0, 0.0)]).map(frame));

        let row_bytes =
            readers.len() * readout.channels.len() * readout.cells.len() * size_of::<f32>();
        let window = (BUFFER_BYTES / row_bytes.max(1))
            .clamp(1, MAX_FRAME_WORK / batch.shape.span())
            .min(leg.frames.len());
        let buffers = [
            gpu.zeroed(size_of::<Job>().next_multiple_of(16)),
            batch.constants.clone(),
            gpu.upload(&Vec::from_iter(segments)),
            gpu.upload(&[&slots[..], bytemuck::cast_slice(&frames)].concat()),
            batch.sites.clone(),
            gpu.upload(&clocks),
            batch.states.clone(),
            gpu.zeroed((window * row_bytes).max(size_of::<f32>())),
            batch.summaries.clone(),
            batch.correction.clone(),
        ];
        let bindings = gpu.bind(&batch.pipeline, &buffers);
        let job = Job {
            last_segment: last as u32,
            stop,
            stride: leg.stride as u32,
            frame_count: leg.frames.len() as u32,
            fixed_dt: leg.fixed_dt.unwrap_or(0.0) as f32,
            channels: readout
                .channels
                .iter()
                .rev()
                .fold(0, |all, &channel| all << 4 | channel as u32),
            channel_count: readout.channels.len() as u32,
            slot_count: readout.cells.len() as u32,
            ..bytemuck::Zeroable::zeroed()
        };
        let (runs, [job_buffer, _, _, _, _, clocks, _, frames, ..]) =
            (clocks.len() as u32, buffers);
        Self { batch, bindings, job, job_buffer, clocks, frames, runs, window, dispatches: 0 }
    }

    /// The device works on each window of frames while the host takes in the one before.
    pub(super) fn run(
        mut self,
        ends: &mut [backend::Clock],
        mut tables: Vec<Tables>,
    ) -> Result<()> {
        let (count, mut first, mut arriving) = (self.job.frame_count as usize, 0, None);
        let clocks = loop {
            let window = first..(first + self.window).min(count);
            (self.job.first_frame, self.job.end_frame) = (window.start as u32, window.end as u32);
            let running = self.dispatch();
            arriving.take().map_or(Ok(()), |frames| self.record(frames, &mut tables))?;
            let clocks = self.finish_window(running)?;
            first = window.end;
            if !window.is_empty() {
                arriving =
                    Some((self.batch.gpu.start_download(&self.frames), window, clocks.clone()));
            }
            if first == count || clocks.iter().all(|clock| clock.widen().is_some()) {
                break clocks;
            }
        };
        arriving.map_or(Ok(()), |frames| self.record(frames, &mut tables))?;
        for clock in clocks {
            ends[clock.run as usize] =
                clock.widen().ok_or_else(|| Error::device("the GPU left a run unfinished"))?;
        }
        Ok(())
    }

    /// Hands each run the frames of a window that it reached.
    fn record(
        &self,
        (download, window, clocks): (Download, Range<usize>, Vec<Clock>),
        tables: &mut [Tables],
    ) -> Result<()> {
        let frames: Vec<f32> = self.batch.gpu.finish_download(download)?;
        let (channels, slots) = (self.job.channel_count as usize, self.job.slot_count as usize);
        tables.par_iter_mut().enumerate().filter(|(_, tables)| !tables.is_empty()).for_each(
            |(run, tables)| {
                let Ok(place) = clocks.binary_search_by_key(&run, |clock| clock.run as usize)
                else {
                    return;
                };
                let clock = clocks[place];
                let rows = &frames[clock.reader as usize * window.len() * channels * slots..];
                for (frame, row) in
                    (window.start..clock.frame as usize).zip(rows.chunks(channels * slots))
                {
                    for (table, values) in tables.iter_mut().zip(row.chunks(slots)) {
                        table
                            .row_mut(frame)
                            .zip_mut_with(&ArrayView1::from(values), |to, &from| *to = from.into());
                    }
                }
            },
        );
        Ok(())
    }

    /// Dispatches until every run has ended, or needs a frame past the window.
    ///
    /// The next dispatch is queued before the last is waited for, so the device is never idle. Once
    /// the runs have stopped, that spare dispatch does nothing.
    fn finish_window(&mut self, mut running: Dispatch) -> Result<Vec<Clock>> {
        let mut started = Instant::now();
        loop {
            let queued = self.dispatch();
            let clocks: Vec<Clock> = self.batch.gpu.finish_download(running.clocks)?;
            if clocks.iter().any(|clock| clock.dispatches != running.number) {
                let cause = "the GPU dropped a dispatch; its driver may have been reset";
                return Err(Error::device(cause));
            }
            if !clocks.iter().any(Clock::is_running) {
                return Ok(clocks);
            }
            // The first may have run while the host was busy, so only later ones are timed.
            if running.was_queued {
                let growth = TARGET_DISPATCH.div_duration_f64(started.elapsed()).min(MAX_GROWTH);
                self.batch.budget =
                    (running.budget * growth).clamp(*BUDGETS.start(), *BUDGETS.end());
            }
            (running, started) = (Dispatch { was_queued: true, ..queued }, Instant::now());
        }
    }

    fn dispatch(&mut self) -> Dispatch {
        let Batch { gpu, pipeline, budget, .. } = &*self.batch;
        let job = Job { budget: *budget as u32, ..self.job };
        gpu.queue.write_buffer(&self.job_buffer, 0, bytemuck::bytes_of(&job));
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &self.bindings, &[]);
            pass.dispatch_workgroups(self.runs, 1, 1);
        }
        gpu.queue.submit([encoder.finish()]);
        self.dispatches += 1;
        let clocks = gpu.start_download(&self.clocks);
        Dispatch { clocks, number: self.dispatches, budget: *budget, was_queued: false }
    }
}
