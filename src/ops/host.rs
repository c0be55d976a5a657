//! Getting burn on to our device, and arrays to and from it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake};
use std::thread::Thread;
use std::time::Duration;

use burn::tensor::{self, DType, TensorData};
use ndarray::{Array2, ArrayView2};

use super::Matrix;
use super::kernel::{is_on_cpu, read_back};
use crate::device::{Device, Fault};
use crate::error::{Error, Result};

/// How often a wait looks for a failure.
const PATIENCE: Duration = Duration::from_millis(50);

/// The fault of each GPU that burn runs on.
fn faults() -> MutexGuard<'static, Vec<(tensor::Device, Fault)>> {
    static FAULTS: Mutex<Vec<(tensor::Device, Fault)>> = Mutex::new(Vec::new());
    FAULTS.lock().unwrap_or_else(PoisonError::into_inner)
}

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
        let burn = tensor::Device::wgpu_options()
            .setup(setup)
            .init()
            .map_err(|cause| cause.to_string())?;
        // burn takes the device's callbacks as it starts, which its first tensor makes sure of.
        drop(Matrix::empty([1, 1], &burn));
        gpu.fault.watch(&gpu.device);
        faults().push((burn.clone(), gpu.fault.clone()));
        Ok(burn)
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

/// Waits for a matrix and copies it to the host.
pub(crate) fn download(matrix: Matrix) -> Result<Array2<f32>> {
    let shape = matrix.dims();
    let values = if is_on_cpu(&matrix) {
        let data = matrix.try_into_data().map_err(Error::device)?.convert_dtype(DType::F32);
        data.try_into_vec().map_err(|cause| Error::device(format!("{cause:?}")))?
    } else {
        let device = matrix.device().inner();
        let fault = faults().iter().find(|known| known.0 == device).map(|known| known.1.clone());
        wait(read_back(matrix), &fault.unwrap_or_default())??
    };
    Array2::from_shape_vec(shape, values).map_err(Error::device)
}

/// When a device is lost, burn's thread that would end the wait has panicked.
fn wait<T>(future: impl Future<Output = T>, fault: &Fault) -> Result<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (mut future, waker) =
        (std::pin::pin!(future), Arc::new(Unpark(std::thread::current())).into());
    loop {
        let state = future.as_mut().poll(&mut Context::from_waker(&waker));
        fault.check()?;
        match state {
            Poll::Ready(done) => return Ok(done),
            Poll::Pending => std::thread::park_timeout(PATIENCE),
        }
    }
}

/// Runs a chain of small layers, and waits for it. It is what a dispatch's cost is measured by.
pub(crate) fn dispatch_many(device: &Device, count: usize) -> Result<()> {
    let weights = Matrix::zeros([33, 32], &burn_device(device)?);
    let layer = |values, _| super::dense(values, weights.clone(), super::Activation::Relu);
    download((0..count).fold(Matrix::zeros([32, 32], &weights.device()), layer)).map(drop)
}
