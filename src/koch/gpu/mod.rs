//! The GPU solver: compiles the shader for a ring's shape, and keeps a batch of runs on the device.

mod dispatch;
mod layout;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;

use self::layout::{Correction, Summary};
use super::Case;
use super::backend::{Backend, Clock, Readout, Tables};
use super::case::Constants;
use super::correction::MAX_TERMS;
use super::observer::{MAX_LEVELS, MAX_MODES, SummarySums};
use super::schedule::Leg;
use crate::device::{Gpu, Shader};
use crate::error::Result;

/// WebGPU guarantees 256 lanes and 16 KiB. A lane takes 80 bytes, and the clock a few more.
pub(super) const MAX_LANES: usize = 192;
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
            ("LEVELS", MAX_LEVELS),
            ("TERMS", terms),
            ("MAX_TERMS", MAX_TERMS),
        ],
    }
}

/// The most runs like this one that a batch holds.
pub(super) fn batch_limit(case: &Case) -> usize {
    let shape = Shape::of(case);
    (BUFFER_BYTES / (shape.copies() * shape.copy_size() * STATE_BYTES)).min(MAX_RUNS)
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
        let pipeline =
            pipelines.get(&shape).cloned().map_or_else(|| gpu.pipeline(&shader(shape)), Ok)?;
        pipelines.insert(shape, pipeline.clone());
        let all = |words: fn(&Case) -> Vec<f32>| {
            gpu.upload(&Vec::from_iter(cases.iter().flat_map(|case| words(case))))
        };
        let correction = cases[0].correction.as_ref().map_or(Correction::zeroed(), Into::into);
        Ok(Batch {
            gpu: gpu.clone(),
            pipeline,
            cells: shape.cells,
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
    case.sites().flatten().map(|value| value as f32).collect()
}

fn states(case: &Case) -> Vec<f32> {
    let (shape, mut copy) = (Shape::of(case), case.first_state());
    if shape.terms > 0 {
        copy.extend(case.first_tracked().into_iter().map(|[du, hf]| [du, hf, 0.0, 0.0]));
    }
    copy.repeat(shape.copies()).into_iter().flatten().map(|value| value as f32).collect()
}

/// The buffers that last from one leg to the next.
pub(super) struct Batch {
    gpu: Arc<Gpu>,
    pipeline: wgpu::ComputePipeline,
    cells: usize,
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
        dispatch::Dispatcher::new(self, leg, readout, clocks).run(clocks, tables)
    }

    fn set_state(&mut self, member: usize, case: &Case) {
        self.write(&self.states, member, &states(case));
    }

    fn set_params(&mut self, member: usize, case: &Case) {
        self.write(&self.constants, member, &constants(case));
        self.write(&self.sites, member, &sites(case));
    }

    fn take_sums(&mut self, stride: usize) -> Result<Vec<SummarySums>> {
        let sums: Vec<Summary> = self.gpu.download(&self.summaries)?;
        self.summaries = self.gpu.zeroed(size_of_val(&sums[..]));
        Ok(sums.iter().map(|sums| sums.widen(self.cells, stride)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::device::{Device, DeviceChoice, testing};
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
