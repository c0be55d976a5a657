//! Runs a kernel on whichever backend holds its inputs.

use burn::backend::{Flex, TensorMetadata};
use burn::cubecl::prelude::{CubeCount, CubeDim, KernelId};
use burn::cubecl::server::{KernelArguments, MetadataBindingInfo};
use burn::tensor::{DType, Shape, TensorData};
use burn_wgpu::{
    CubeBackend, CubeTensor, KernelSource, SourceKernel, SourceTemplate, into_contiguous,
};

use super::Matrix;
use crate::device::Shader;
use crate::error::{Error, Result};
use crate::simd::Real;

/// Lanes in a workgroup, for kernels with one invocation an item.
const LANES: usize = 64;
/// And for kernels that share long sums among their lanes.
pub(super) const SUMMING_LANES: usize = 256;
/// The workgroups in a row of a dispatch.
const ACROSS: usize = 1 << 15;
/// Any device can bind a buffer from a multiple of this many values.
pub(super) const ALIGNMENT: usize = 64;

/// A shader and how many workgroups run it.
pub(super) struct Dispatch {
    pub shader: Shader,
    lanes: usize,
    groups: usize,
    words: Vec<u32>,
}

impl Dispatch {
    /// One invocation for each of `items`.
    pub(super) fn per_item(
        file: &'static str,
        entry: &'static str,
        sizes: &[(&'static str, usize)],
        items: usize,
    ) -> Self {
        Self::per_group(file, entry, sizes, LANES, items.div_ceil(LANES))
    }

    pub(super) fn per_group(
        file: &'static str,
        entry: &'static str,
        sizes: &[(&'static str, usize)],
        lanes: usize,
        groups: usize,
    ) -> Self {
        let files = vec![
            include_str!("../../shaders/ops/grid.wgsl"),
            include_str!("../../shaders/ops/activation.wgsl"),
            file,
        ];
        Self {
            shader: Shader {
                files,
                entry,
                sizes: [sizes, &[("LANES", lanes), ("ACROSS", ACROSS)]].concat(),
            },
            lanes,
            groups,
            words: Vec::new(),
        }
    }

    /// For a layer: the first VALUE_GROUPS of its GROUPS workgroups take one of `items` to a lane, and
    /// the rest make `sums` of `terms`, each in PARTS lanes.
    pub(super) fn layer(
        file: &'static str,
        entry: &'static str,
        sizes: &[(&'static str, usize)],
        items: usize,
        [sums, terms]: [usize; 2],
    ) -> Self {
        let value_groups = items.div_ceil(SUMMING_LANES);
        let [parts, sum_groups] = share_sums(sums, terms);
        let groups = value_groups + sum_groups;
        let split = [("VALUE_GROUPS", value_groups), ("PARTS", parts), ("GROUPS", groups)];
        Self::per_group(file, entry, &[sizes, &split].concat(), SUMMING_LANES, groups)
    }

    /// Adds a little data from the host, which the shader binds last. Uploading it as a tensor would
    /// submit all the work that is queued.
    pub(super) fn with_words(self, words: impl IntoIterator<Item = u32>) -> Self {
        Self { words: words.into_iter().collect(), ..self }
    }
}

/// The lanes that share a sum of this many terms, and the workgroups that make `sums` of them.
pub(super) fn share_sums(sums: usize, terms: usize) -> [usize; 2] {
    let parts = (terms / 16).next_power_of_two().min(16);
    [parts, (sums * parts).div_ceil(SUMMING_LANES)]
}

/// A function from `I` matrices to `O`. The shader binds the inputs and then the outputs, in order.
pub(super) trait Kernel<const I: usize, const O: usize> {
    fn output_shapes(&self) -> [[usize; 2]; O];
    fn dispatch(&self) -> Dispatch;
    /// The CPU kernel. Matrices are row-major, and the outputs start as zeros.
    fn cpu<T: Real>(&self, inputs: [&[T]; I], outputs: [&mut [T]; O]);

    /// Runs the kernel, outside autodiff.
    fn launch(&self, inputs: [&Matrix; I]) -> [Matrix; O] {
        let inputs = inputs.map(|input| input.clone().inner());
        match (is_on_cpu(&inputs[0]), inputs[0].dtype()) {
            (true, DType::F64) => launch_twin::<f64, _, I, O>(self, inputs),
            (true, _) => launch_twin::<f32, _, I, O>(self, inputs),
            (false, _) => launch_shader(self.dispatch(), self.output_shapes(), inputs),
        }
    }
}

/// The shape of an output that a kernel leaves alone unless it is wanted. A buffer cannot be empty.
pub(super) fn optional(is_wanted: bool, shape: [usize; 2]) -> [usize; 2] {
    if is_wanted { shape } else { [1, 1] }
}

/// Part of a row, as a matrix that shares its memory. `start` is a multiple of [`ALIGNMENT`].
pub(super) fn view(row: &Matrix, start: usize, shape: [usize; 2]) -> Matrix {
    let count = shape[0] * shape[1];
    if is_on_cpu(row) {
        return row.clone().narrow(1, start, count).reshape(shape);
    }
    let CubeTensor { client, device, handle, .. } =
        row.clone().try_into_primitive::<CubeBackend>().expect("it is not on the CPU");
    let [start, end] = [start, start + count].map(|place| (place * size_of::<f32>()) as u64);
    let after = handle.size_in_used() - end;
    let handle = handle.offset_start(start).offset_end(after);
    Matrix::from_primitive::<CubeBackend>(CubeTensor::new_contiguous(
        client,
        device,
        Shape::from(shape),
        handle,
        DType::F32,
    ))
}

/// A GPU's matrix, once it has arrived. burn's own copy blocks when it is first looked at.
pub(super) async fn read_back(matrix: Matrix) -> Result<Vec<f32>> {
    let count = matrix.dims().iter().product::<usize>();
    let tensor = into_contiguous(
        matrix.inner().try_into_primitive::<CubeBackend>().expect("it is not on the CPU"),
    );
    let bytes =
        tensor.client.read_async(vec![tensor.handle.clone()]).await.map_err(Error::device)?;
    Ok(bytemuck::pod_collect_to_vec(&bytes[0][..count * size_of::<f32>()]))
}

pub(super) fn is_on_cpu(matrix: &Matrix) -> bool {
    matches!(matrix.device().inner().as_dispatch(), burn::backend::DispatchDevice::Flex(_))
}

fn launch_twin<T, K, const I: usize, const O: usize>(kernel: &K, inputs: [Matrix; I]) -> [Matrix; O]
where
    T: Real + burn::tensor::Element,
    K: Kernel<I, O> + ?Sized,
{
    let (device, dtype) = (inputs[0].device(), inputs[0].dtype());
    let inputs = inputs.map(|input| {
        let input = input.try_into_primitive::<Flex>().expect("an op's inputs share a device");
        if input.is_contiguous() { input } else { input.to_contiguous() }
    });
    let shapes = kernel.output_shapes();
    let mut outputs = shapes.map(|[rows, columns]| vec![T::of(0.0); rows * columns]);
    let slices =
        inputs.each_ref().map(|input| input.as_slice().expect("an op's inputs share a precision"));
    kernel.cpu(slices, outputs.each_mut().map(Vec::as_mut_slice));
    std::array::from_fn(|index| {
        Matrix::from_data(
            TensorData::new(std::mem::take(&mut outputs[index]), shapes[index]),
            (&device, dtype),
        )
    })
}

fn launch_shader<const I: usize, const O: usize>(
    dispatch: Dispatch,
    shapes: [[usize; 2]; O],
    inputs: [Matrix; I],
) -> [Matrix; O] {
    let inputs = inputs.map(|input| {
        into_contiguous(
            input.try_into_primitive::<CubeBackend>().expect("an op's inputs share a device"),
        )
    });
    let CubeTensor { client, device, .. } = &inputs[0];
    assert!(inputs.iter().all(|input| input.dtype() == DType::F32), "shaders compute in f32");
    let outputs = shapes.map(|shape| {
        let memory = client.empty(shape[0] * shape[1] * size_of::<f32>());
        CubeTensor::new_contiguous(
            client.clone(),
            device.clone(),
            Shape::from(shape),
            memory,
            DType::F32,
        )
    });

    let bindings =
        inputs.iter().chain(&outputs).map(|tensor| tensor.handle.clone().binding()).collect();
    let pair = |pair: &[u32]| u64::from(pair[0]) | u64::from(pair[pair.len() - 1]) << 32;
    let words = MetadataBindingInfo::custom(dispatch.words.chunks(2).map(pair).collect());
    client.launch(
        Box::new(SourceKernel::new(Wgsl(dispatch.shader), CubeDim::new_1d(dispatch.lanes as u32))),
        CubeCount::Static(
            dispatch.groups.min(ACROSS) as u32,
            dispatch.groups.div_ceil(ACROSS) as u32,
            1,
        ),
        KernelArguments::new().with_buffers(bindings).with_info(words),
    );
    outputs.map(Matrix::from_primitive::<CubeBackend>)
}

struct Wgsl(Shader);

impl KernelSource for Wgsl {
    fn source(&self) -> SourceTemplate {
        SourceTemplate::new(self.0.source())
    }

    /// Entry points have different names across the ops, so a name and its sizes tell them apart.
    fn id(&self) -> KernelId {
        KernelId::new::<Self>().info((self.0.entry, self.0.sizes.clone()))
    }

    fn lang(&self) -> &'static str {
        "wgsl"
    }
}
