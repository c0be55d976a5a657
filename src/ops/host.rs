//! Getting burn on to our device, and arrays to and from it.

use burn::tensor::{self, DType, Int, Tensor, TensorData};
use ndarray::{Array2, ArrayView2};

use super::Matrix;
use crate::device::Device;
use crate::error::{Error, Result};

/// burn's handle on a device. On a GPU, it shares the solver's wgpu device and queue.
pub(crate) fn burn_device(device: &Device) -> Result<tensor::Device> {
    let Device::Gpu(gpu) = device else { return Ok(tensor::Device::flex()) };
    let register = || {
        let setup = burn_wgpu::WgpuSetup {
            instance: gpu.adapter.instance.clone(),
            adapter: gpu.adapter.handle.clone(),
            device: gpu.device.clone(),
            queue: gpu.queue.clone(),
            backend: gpu.adapter.info.backend,
        };
        tensor::Device::wgpu_options().setup(setup).init().map_err(|cause| cause.to_string())
    };
    gpu.check()?;
    gpu.burn
        .get_or_init(register)
        .clone()
        .map_err(|cause| Error::device(format!("burn cannot use {device}: {cause}")))
}

pub(crate) fn upload(values: ArrayView2<f32>, device: &tensor::Device) -> Matrix {
    let flat = values.as_slice().map_or_else(|| values.iter().copied().collect(), <[f32]>::to_vec);
    Matrix::from_data(TensorData::new(flat, [values.nrows(), values.ncols()]), device)
}

pub(crate) fn indices(indices: &[usize], device: &tensor::Device) -> Tensor<1, Int> {
    let narrow = Vec::from_iter(indices.iter().map(|&index| index as i32));
    Tensor::from_data(TensorData::new(narrow, [indices.len()]), device)
}

/// Waits for a matrix and copies it to the host.
pub(crate) fn download(matrix: Matrix) -> Result<Array2<f32>> {
    let shape = matrix.dims();
    let data = matrix.try_into_data().map_err(Error::device)?.convert_dtype(DType::F32);
    let values = data.try_into_vec().map_err(|cause| Error::device(format!("{cause:?}")))?;
    Array2::from_shape_vec(shape, values).map_err(Error::device)
}
