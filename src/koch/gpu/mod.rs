//! The GPU solver: uploads a batch, and dispatches bounded bursts of steps until every run ends.

mod layout;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use rayon::prelude::*;

use self::layout::{Clock, Correction, Frame, Job, Segment, Summary};
use super::correction::MAX_TERMS;
use super::run::Recorder;
use super::schedule::{Schedule, WINDOWS};
use super::summary::MAX_MODES;
use super::{Case, Quantity, Run};
use crate::device::{Download, Gpu, Shader};
use crate::error::{Error, Result};

/// WebGPU guarantees 256 lanes and 16 KiB. A lane takes 80 bytes, and the clock a few more.
pub(super) const MAX_LANES: usize = 192;
/// Enough runs to fill the largest GPUs.
const MAX_RUNS: usize = 8192;
const STATE_BYTES: usize = size_of::<[f32; 4]>();
/// The most that a batch keeps in any one buffer. WebGPU guarantees twice this.
const BUFFER_BYTES: usize = 64 << 20;

/// Far below the 2 s after which Windows resets a GPU, and short enough to keep a desktop smooth.
const TARGET_DISPATCH: Duration = Duration::from_millis(100);
/// Loop iterations in one dispatch. Some drivers silently end every loop after 65,535, and the
/// budget can be overrun by one step, one sample and a window's frames.
const BUDGETS: std::ops::RangeInclusive<f64> = 8.0..=16_384.0;
const FIRST_BUDGET: f64 = 64.0;
/// Frame rows that a lane may write in one dispatch, in tiles.
const MAX_FRAME_WORK: usize = 4096;

/// What a pipeline is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Shape {
    cells: usize,
    /// The correction's terms. One without any counts a zero term, so that it still has tracked fields.
    terms: usize,
}

impl Shape {
    fn of(case: &Case) -> Self {
        let terms =
            case.correction.as_ref().map_or(0, |correction| correction.terms().count().max(1));
        Self { cells: case.params.cells, terms }
    }

    /// The tiled driver keeps two copies of each run.
    fn copies(self) -> usize {
        if self.cells <= MAX_LANES { 1 } else { 2 }
    }

    /// The entries of `states` in one copy.
    fn copy_size(self) -> usize {
        self.cells * if self.terms > 0 { 2 } else { 1 }
    }
}

fn shader(Shape { cells, terms }: Shape) -> Shader {
    let (storage, lanes) = if cells <= MAX_LANES {
        (include_str!("../../../shaders/koch/resident.wgsl"), cells.next_multiple_of(32))
    } else {
        (include_str!("../../../shaders/koch/tiled.wgsl"), MAX_LANES)
    };
    Shader {
        files: vec![
            include_str!("../../../shaders/koch/physics.wgsl"),
            include_str!("../../../shaders/koch/correction.wgsl"),
            include_str!("../../../shaders/koch/observe.wgsl"),
            include_str!("../../../shaders/koch/driver.wgsl"),
            storage,
        ],
        entry: "advance",
        sizes: vec![
            ("CELLS", cells),
            ("LANES", lanes),
            ("MODES", MAX_MODES),
            ("WINDOWS", WINDOWS),
            ("TERMS", terms),
            ("MAX_TERMS", MAX_TERMS),
        ],
    }
}

#[derive(Debug)]
pub(super) struct GpuSolver {
    pub gpu: Arc<Gpu>,
    pipelines: HashMap<Shape, wgpu::ComputePipeline>,
}

impl GpuSolver {
    pub(super) fn new(gpu: Arc<Gpu>) -> Self {
        Self { gpu, pipelines: HashMap::new() }
    }

    /// The most runs that one call of [`Self::solve`] takes.
    pub(super) fn batch_limit(case: &Case) -> usize {
        let shape = Shape::of(case);
        (BUFFER_BYTES / (shape.copies() * shape.copy_size() * STATE_BYTES)).min(MAX_RUNS)
    }

    /// Runs cases that share `schedule`, a ring size and a correction.
    pub(super) fn solve(
        &mut self,
        cases: &[Case],
        schedule: &Schedule,
        save: &[Quantity],
    ) -> Result<Vec<Run>> {
        let shape @ Shape { cells, .. } = Shape::of(&cases[0]);
        if !self.pipelines.contains_key(&shape) {
            self.pipelines.insert(shape, self.gpu.pipeline(&shader(shape))?);
        }
        let mut batch = Batch::upload(&self.gpu, &self.pipelines[&shape], cases, schedule);
        let mut recorders: Vec<_> =
            cases.iter().map(|case| Recorder::new(case, schedule, save)).collect();

        // The device works on each window of frames while the host takes in the one before.
        let (mut first, mut arriving) = (0, None);
        let clocks = loop {
            let window = first..(first + batch.frame_window).min(schedule.frames.len());
            let running = batch.dispatch(&window);
            arriving.take().map_or(Ok(()), |frames| self.record(frames, &mut recorders, cells))?;
            let clocks = batch.advance(&window, running)?;
            if !window.is_empty() {
                arriving =
                    Some((self.gpu.start_download(&batch.frames), window.clone(), clocks.clone()));
            }
            first = window.end;
            if first == schedule.frames.len()
                || clocks.iter().all(|clock| clock.outcome().is_some())
            {
                break clocks;
            }
        };
        arriving.map_or(Ok(()), |frames| self.record(frames, &mut recorders, cells))?;

        let summaries: Vec<[Summary; WINDOWS]> = self.gpu.download(&batch.summaries)?;
        let states: Vec<[f32; 4]> = if shape.terms > 0 || cases.iter().any(|case| case.keep_state) {
            self.gpu.download(&batch.states)?
        } else {
            Vec::new()
        };
        let finish = |(run, recorder): (usize, Recorder)| {
            let (clock, copies) = (clocks[run], shape.copies());
            let status =
                clock.outcome().ok_or_else(|| Error::device("the GPU left a run unfinished"))?;
            let time = schedule.time(clock.segment as usize, clock.offset.into());
            let row = |index: usize| {
                let first = (run * copies + clock.steps as usize % copies) * shape.copy_size();
                states[first + index * cells..][..cells].iter().map(|cell| cell.map(f64::from))
            };
            Ok(recorder.finish(
                status,
                clock.steps,
                time,
                summaries[run].map(|sums| sums.widen(cells)).each_ref(),
                || row(0).collect(),
                || row(1).map(|[du, hf, ..]| [du, hf]).collect(),
            ))
        };
        recorders.into_iter().enumerate().map(finish).collect()
    }

    /// Hands each run the frames of a window that it reached.
    fn record(
        &self,
        (download, window, clocks): (Download, Range<usize>, Vec<Clock>),
        recorders: &mut [Recorder],
        cells: usize,
    ) -> Result<()> {
        let frames: Vec<[f32; 4]> = self.gpu.finish_download(download)?;
        recorders.par_iter_mut().zip(clocks).zip(frames.par_chunks(window.len() * cells)).for_each(
            |((recorder, clock), rows)| {
                for (frame, row) in (window.start..clock.frame as usize).zip(rows.chunks(cells)) {
                    recorder.record(frame, |cell| row[cell].map(f64::from));
                }
            },
        );
        Ok(())
    }
}

/// A batch's buffers on the device.
struct Batch<'a> {
    gpu: &'a Gpu,
    pipeline: &'a wgpu::ComputePipeline,
    schedule: &'a Schedule,
    bindings: wgpu::BindGroup,
    job: wgpu::Buffer,
    clocks: wgpu::Buffer,
    states: wgpu::Buffer,
    frames: wgpu::Buffer,
    summaries: wgpu::Buffer,
    runs: u32,
    /// The frames of each run that `frames` holds.
    frame_window: usize,
    budget: f64,
    dispatches: u32,
}

impl<'a> Batch<'a> {
    fn upload(
        gpu: &'a Gpu,
        pipeline: &'a wgpu::ComputePipeline,
        cases: &[Case],
        schedule: &'a Schedule,
    ) -> Self {
        let shape @ Shape { cells, .. } = Shape::of(&cases[0]);
        let narrow = |four: [f64; 4]| four.map(|value| value as f32);
        let constants: Vec<f32> =
            cases.iter().flat_map(|case| case.constants().to_words()).collect();
        let sites: Vec<_> = cases.iter().flat_map(Case::sites).map(narrow).collect();
        let copies = |case: &Case| {
            let mut copy = case.first_state();
            if shape.terms > 0 {
                copy.extend(case.first_tracked().into_iter().map(|[du, hf]| [du, hf, 0.0, 0.0]));
            }
            copy.repeat(shape.copies())
        };
        let states: Vec<_> = cases.iter().flat_map(copies).map(narrow).collect();
        let clocks: Vec<_> = cases
            .iter()
            .map(|case| Clock { step_limit: case.params.step_limit(), ..Clock::zeroed() })
            .collect();
        let segments: Vec<Segment> = schedule.segments.iter().map(Segment::from).collect();
        let times = schedule
            .frames
            .iter()
            .map(|&(segment, offset)| Frame { segment: segment as u32, offset: offset as f32 });
        // A binding may not be empty.
        let frame_times: Vec<_> = times.chain([Frame::zeroed()]).collect();

        let row_bytes = cases.len() * cells * STATE_BYTES;
        let frame_window = (BUFFER_BYTES / row_bytes)
            .min(MAX_FRAME_WORK / cells.div_ceil(MAX_LANES))
            .min(schedule.frames.len());
        let buffers = [
            gpu.zeroed(size_of::<Job>().next_multiple_of(16)),
            gpu.upload(&constants),
            gpu.upload(&segments),
            gpu.upload(&frame_times),
            gpu.upload(&sites),
            gpu.upload(&clocks),
            gpu.upload(&states),
            gpu.zeroed((frame_window * row_bytes).max(STATE_BYTES)),
            gpu.zeroed(cases.len() * WINDOWS * size_of::<Summary>()),
            gpu.upload(&[cases[0].correction.as_ref().map_or(Correction::zeroed(), Into::into)]),
        ];
        let entries: Vec<_> = (0..)
            .zip(&buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let layout = pipeline.get_bind_group_layout(0);
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let [job, _, _, _, _, clocks, states, frames, summaries, _] = buffers;
        let runs = cases.len() as u32;
        Self {
            gpu,
            pipeline,
            schedule,
            bindings,
            job,
            clocks,
            states,
            frames,
            summaries,
            runs,
            frame_window,
            budget: FIRST_BUDGET,
            dispatches: 0,
        }
    }

    /// Dispatches until every run has ended, or needs a frame past `window`.
    ///
    /// The next dispatch is queued before the last is waited for, so the device is never idle. Once
    /// the runs have stopped, that spare dispatch does nothing.
    fn advance(&mut self, window: &Range<usize>, mut running: Dispatch) -> Result<Vec<Clock>> {
        let mut started = Instant::now();
        loop {
            let queued = self.dispatch(window);
            let clocks: Vec<Clock> = self.gpu.finish_download(running.clocks)?;
            if clocks.iter().any(|clock| clock.dispatches != running.number) {
                return Err(Error::device(
                    "the GPU dropped a dispatch; its driver may have been reset",
                ));
            }
            if !clocks.iter().any(Clock::is_running) {
                return Ok(clocks);
            }
            // The first may have run while the host was busy, so only later ones are timed.
            if running.was_queued {
                let growth = TARGET_DISPATCH.div_duration_f64(started.elapsed()).min(4.0);
                self.budget = (running.budget * growth).clamp(*BUDGETS.start(), *BUDGETS.end());
            }
            (running, started) = (Dispatch { was_queued: true, ..queued }, Instant::now());
        }
    }

    fn dispatch(&mut self, window: &Range<usize>) -> Dispatch {
        let job = Job {
            budget: self.budget as u32,
            segment_count: self.schedule.segments.len() as u32,
            first_frame: window.start as u32,
            end_frame: window.end as u32,
            frame_count: self.schedule.frames.len() as u32,
            fixed_dt: self.schedule.fixed_dt.unwrap_or(0.0) as f32,
        };
        self.gpu.queue.write_buffer(&self.job, 0, bytemuck::bytes_of(&job));
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(self.pipeline);
            pass.set_bind_group(0, &self.bindings, &[]);
            pass.dispatch_workgroups(self.runs, 1, 1);
        }
        self.gpu.queue.submit([encoder.finish()]);
        self.dispatches += 1;
        Dispatch {
            clocks: self.gpu.start_download(&self.clocks),
            number: self.dispatches,
            budget: self.budget,
            was_queued: false,
        }
    }
}

/// A dispatch in flight, and the clocks that it will leave.
struct Dispatch {
    clocks: Download,
    number: u32,
    budget: f64,
    /// Whether it was waiting behind another.
    was_queued: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Device, DeviceChoice, testing};
    use crate::koch::case::Constants;
    use crate::koch::{Params, Solver};

    #[test]
    fn both_drivers_translate_and_match_the_hosts_layouts() {
        let sizes = [16, 100, MAX_LANES, MAX_LANES + 1, crate::koch::MAX_CELLS];
        for shape in
            sizes.into_iter().flat_map(|cells| [0, MAX_TERMS].map(|terms| Shape { cells, terms }))
        {
            let module = testing::validate_and_translate(&shader(shape));
            layout::assert_layouts_match(&module);
            let offsets = Constants::NAMES
                .iter()
                .enumerate()
                .map(|(index, name)| (name.to_string(), 4 * index));
            assert_eq!(
                testing::layout(&module, "Constants"),
                (size_of::<Constants<f32>>(), offsets.collect())
            );

            let shared = module
                .global_variables
                .iter()
                .filter(|(_, global)| global.space == naga::AddressSpace::WorkGroup);
            let bytes: u32 =
                shared.map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx())).sum();
            assert!(bytes <= wgpu::Limits::default().max_compute_workgroup_storage_size);
        }
    }

    #[test]
    fn a_lost_device_is_an_error() {
        let device = Device::open(DeviceChoice::Gpu).unwrap();
        let Device::Gpu(gpu) = &device else { panic!("asked for a GPU") };
        gpu.device.destroy();
        let error = Solver::new(&device).simulate(Params::default()).unwrap_err();
        assert!(matches!(error, Error::Device(_)), "{error}");
    }
}
