//! The GPU solver: compiles the shader for a ring's shape, and keeps a batch of runs on the device.

mod dispatch;
mod layout;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;
use rayon::prelude::*;

use self::layout::{Correction, Summary};
use super::Case;
use super::backend::{Backend, Clock, Readout, Tables};
use super::case::Constants;
use super::correction::MAX_TERMS;
use super::observer::{MAX_LEVELS, MAX_MODES, SummarySums};
use super::schedule::Leg;
use crate::device::{Gpu, Shader};
use crate::error::Result;

/// WebGPU guarantees this many. A workgroup is whole sets of `MAX_MODES` lanes, which share a sample.
const MAX_LANES: usize = 256;
/// The cells that a lane takes if it can. Fewer repeat more work, and more make a small batch wait.
const BEST_SPAN: usize = 4;
/// The workgroup memory that a run may take. More would leave room for too few runs at once.
const CHIP_BYTES: usize = 32 << 10;
/// Enough runs to fill the largest GPUs.
const MAX_RUNS: usize = 8192;
const STATE_BYTES: usize = size_of::<[f32; 4]>();
/// The most that a batch keeps in any one buffer. WebGPU guarantees twice this.
const BUFFER_BYTES: usize = 64 << 20;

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

    /// The cells in a lane's strip.
    fn span(self) -> usize {
        self.cells.div_ceil(self.lanes())
    }

    fn lanes(self) -> usize {
        lanes(self.cells)
    }

    /// Room for every lane's whole strip.
    fn slots(self) -> usize {
        self.lanes() * self.span()
    }

    /// A value for each cell, in the order in which the shader keeps them.
    fn arranged(self, cells: &[[f64; 4]]) -> impl Iterator<Item = f32> {
        let (lanes, span) = (self.lanes(), self.span());
        let cell = move |slot: usize| cells[(slot % lanes * span + slot / lanes) % self.cells];
        (0..self.slots()).flat_map(cell).map(|value| value as f32)
    }
}

/// The workgroup that takes the fewest turns of all its lanes, without strips much longer than the best.
fn lanes(cells: usize) -> usize {
    let fewest = (cells / BEST_SPAN / MAX_MODES * MAX_MODES).clamp(MAX_MODES, MAX_LANES);
    // The interfaces that a lane repeats cost about as much as one more cell.
    (fewest..=MAX_LANES)
        .step_by(MAX_MODES)
        .min_by_key(|lanes| lanes * (cells.div_ceil(*lanes) + 1))
        .unwrap_or(MAX_LANES)
}

/// How long a step of one run takes, in steps of one cell.
pub(crate) fn step_turns(cells: usize) -> usize {
    cells.div_ceil(lanes(cells)) + 1
}

/// The device allows a workgroup `chip_bytes` of memory.
fn shader(shape: Shape, chip_bytes: usize) -> Shader {
    let cell_bytes = STATE_BYTES + if shape.terms > 0 { size_of::<[f32; 2]>() } else { 0 };
    // A sample takes a word from each lane, and the clock a few more.
    let needed = shape.slots() * cell_bytes + (shape.lanes() + 8) * STATE_BYTES;
    Shader {
        files: vec![
            include_str!("../../../shaders/koch/physics.wgsl"),
            include_str!("../../../shaders/koch/correction.wgsl"),
            include_str!("../../../shaders/koch/observe.wgsl"),
            include_str!("../../../shaders/koch/ring.wgsl"),
            include_str!("../../../shaders/koch/driver.wgsl"),
        ],
        entry: "advance",
        sizes: vec![
            ("CELLS", shape.cells),
            ("LANES", shape.lanes()),
            ("SPAN", shape.span()),
            ("ON_CHIP", usize::from(needed <= chip_bytes.min(CHIP_BYTES))),
            ("MODES", MAX_MODES),
            ("LEVELS", MAX_LEVELS),
            ("TERMS", shape.terms),
            ("MAX_TERMS", MAX_TERMS),
        ],
    }
}

/// The solver's WGSL for a ring, for benchmarks of other compilers.
#[doc(hidden)]
pub fn shader_source(cells: usize) -> String {
    shader(Shape { cells, terms: 0 }, CHIP_BYTES).source()
}

/// The most runs like this one that a batch holds.
pub(super) fn batch_limit(case: &Case) -> usize {
    let shape = Shape::of(case);
    (BUFFER_BYTES / (shape.slots() * if shape.terms > 0 { 2 } else { 1 } * STATE_BYTES))
        .min(MAX_RUNS)
}

#[derive(Debug)]
pub(super) struct GpuSolver {
    pub gpu: Arc<Gpu>,
    pipelines: Mutex<HashMap<Shape, wgpu::ComputePipeline>>,
}

impl GpuSolver {
    pub(super) fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), pipelines: Mutex::default() }
    }

    /// The cases share a ring size and a correction.
    pub(super) fn upload(&self, cases: &[&Case]) -> Result<Batch> {
        let (gpu, shape) = (&self.gpu, Shape::of(cases[0]));
        let mut pipelines = self.pipelines.lock().expect("compiling does not panic");
        let chip_bytes = gpu.device.limits().max_compute_workgroup_storage_size as usize;
        let pipeline = pipelines
            .get(&shape)
            .cloned()
            .map_or_else(|| gpu.pipeline(&shader(shape, chip_bytes)), Ok)?;
        pipelines.insert(shape, pipeline.clone());
        let all = |words: fn(&Case) -> Vec<f32>| {
            gpu.upload(&cases.par_iter().map(|case| words(case)).collect::<Vec<_>>().concat())
        };
        let correction = cases[0].correction.as_ref().map_or(Correction::zeroed(), Into::into);
        Ok(Batch {
            gpu: gpu.clone(),
            pipeline,
            shape,
            budget: dispatch::FIRST_BUDGET,
            constants: all(constants),
            sites: all(sites),
            states: all(states),
            summaries: gpu.zeroed(cases.len() * size_of::<Summary>()),
            correction: gpu.upload(&[correction]),
        })
    }
}

fn constants(case: &Case) -> Vec<f32> {
    Constants::to_words(case.constants()).collect()
}

fn sites(case: &Case) -> Vec<f32> {
    Shape::of(case).arranged(&Vec::from_iter(case.sites())).collect()
}

fn states(case: &Case) -> Vec<f32> {
    let shape = Shape::of(case);
    let mut words = Vec::from_iter(shape.arranged(&case.first_state()));
    if shape.terms > 0 {
        let tracked = case.first_tracked().into_iter().map(|[du, hf]| [du, hf, 0.0, 0.0]);
        words.extend(shape.arranged(&Vec::from_iter(tracked)));
    }
    words
}

/// The buffers that last from one leg to the next.
pub(super) struct Batch {
    gpu: Arc<Gpu>,
    pipeline: wgpu::ComputePipeline,
    shape: Shape,
    /// The loop iterations of a dispatch.
    budget: f64,
    constants: wgpu::Buffer,
    sites: wgpu::Buffer,
    states: wgpu::Buffer,
    summaries: wgpu::Buffer,
    correction: wgpu::Buffer,
}

impl Batch {
    fn write(&self, buffer: &wgpu::Buffer, member: usize, words: &[f32]) {
        let offset = (member * size_of_val(words)) as u64;
        self.gpu.queue.write_buffer(buffer, offset, bytemuck::cast_slice(words));
    }
}

impl Backend for Batch {
    fn advance(
        &mut self,
        leg: &Leg,
        readout: &Readout,
        clocks: &mut [Clock],
        tables: Vec<Tables>,
    ) -> Result<()> {
        if !clocks.iter().any(Clock::is_going) {
            return Ok(());
        }
        self.gpu.fault.clone().guard(|| {
            dispatch::Dispatcher::new(self, leg, readout, clocks, &tables).run(clocks, tables)
        })
    }

    fn set_state(&mut self, member: usize, case: &Case) {
        self.write(&self.states, member, &states(case));
    }

    fn set_params(&mut self, member: usize, case: &Case) {
        self.write(&self.constants, member, &constants(case));
        self.write(&self.sites, member, &sites(case));
    }

    fn take_sums(&mut self, members: &[usize], stride: usize) -> Result<Vec<SummarySums>> {
        if members.is_empty() {
            self.gpu.clear(&self.summaries);
            return Ok(Vec::new());
        }
        let bytes = |member: usize| (member * size_of::<Summary>()) as u64;
        let parts = members
            .chunk_by(|a, b| a + 1 == *b)
            .map(|part| bytes(part[0])..bytes(part[0] + part.len()));
        let download = self.gpu.start_download_of(&self.summaries, &Vec::from_iter(parts));
        self.gpu.clear(&self.summaries);
        let (sums, cells): (Vec<Summary>, _) =
            (self.gpu.finish_download(download)?, self.shape.cells);
        Ok(sums.par_iter().map(|sums| sums.widen(cells, stride)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::device::{Device, DeviceChoice, testing};
    use crate::koch::{Params, Solver};

    #[test]
    fn every_shape_translates_and_matches_the_hosts_layouts() {
        let sizes = [16, 100, 576, 768, 960, crate::koch::MAX_CELLS];
        for shape in
            sizes.into_iter().flat_map(|cells| [0, MAX_TERMS].map(|terms| Shape { cells, terms }))
        {
            let module = testing::validate_and_translate(&shader(shape, 16 << 10));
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
