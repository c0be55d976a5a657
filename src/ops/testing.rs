//! The checks that every op must pass.

use burn::tensor::{DType, Device, TensorData};
use ndarray::Array2;
use rand::prelude::*;

use super::kernel::Kernel;
use super::{Matrix, burn_device};
use crate::device::testing;

/// The CPU, then the adapter.
pub(super) fn devices() -> [Device; 2] {
    [Device::flex(), burn_device(&testing::gpu()).unwrap()]
}

/// Uniform in `±size`, and exact in f32.
pub(super) fn random(shape: [usize; 2], size: f64, seed: u64) -> Array2<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    Array2::from_shape_simple_fn(shape, || f64::from(rng.random_range(-size..size) as f32))
}

fn matrix(values: &Array2<f64>, device: &Device, dtype: DType) -> Matrix {
    Matrix::from_data(
        TensorData::new(values.iter().copied().collect(), values.shape().to_vec()),
        (device, dtype),
    )
}

pub(super) fn to_device(values: &Array2<f64>, device: &Device) -> Matrix {
    matrix(values, device, DType::F32)
}

/// A matrix with the device and precision of `like`.
pub(super) fn constant(
    like: &Matrix,
    shape: [usize; 2],
    entry: impl Fn(usize, usize) -> f64,
) -> Matrix {
    matrix(
        &Array2::from_shape_fn(shape, |(row, column)| entry(row, column)),
        &like.device(),
        like.dtype(),
    )
}

fn values(matrix: &Matrix) -> Vec<f64> {
    matrix.to_data().iter::<f64>().collect()
}

/// The worst difference must be within `tolerance` of the largest expected value, or of 1.
pub(super) fn assert_close(found: &Matrix, expected: &Matrix, tolerance: f64, what: &str) {
    assert_eq!(found.dims(), expected.dims(), "{what}");
    let (found, expected) = (values(found), values(expected));
    let scale = expected.iter().fold(1.0f64, |scale, value| scale.max(value.abs()));
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance * scale,
            "{what}: entry {index} is {found}, not {expected}"
        );
    }
}

/// A fixed weighted sum, so that every output has its own gradient.
fn loss(output: &Matrix) -> burn::tensor::Tensor<1> {
    let weights = random(output.dims(), 1.0, 99);
    (output.clone() * constant(output, output.dims(), |row, column| weights[[row, column]])).sum()
}

/// The output, then the gradient of each input.
fn evaluate<const N: usize>(
    op: &impl Fn([Matrix; N]) -> Matrix,
    inputs: &[Array2<f64>; N],
    device: &Device,
    dtype: DType,
) -> Vec<Matrix> {
    let inputs =
        inputs.each_ref().map(|input| matrix(input, device, dtype).autodiff().require_grad());
    let output = op(inputs.clone());
    let grads = loss(&output).backward();
    std::iter::once(output).chain(inputs.iter().map(|input| input.grad(&grads).unwrap())).collect()
}

/// Checks an op's f64 twin against the same function composed of burn's ops, and against finite
/// differences. Then checks the f32 twin and the shader against the f64 twin.
pub(super) fn assert_op_is_right<const N: usize>(
    inputs: [Array2<f64>; N],
    op: impl Fn([Matrix; N]) -> Matrix,
    composed: impl Fn([Matrix; N]) -> Matrix,
) {
    let cpu = Device::flex();
    let reference = evaluate(&op, &inputs, &cpu, DType::F64);
    let compare = |found: Vec<Matrix>, tolerance: f64, what: &str| {
        for (part, (found, expected)) in found.iter().zip(&reference).enumerate() {
            assert_close(
                found,
                expected,
                tolerance,
                &format!("{what}, part {part}, shape {:?}", inputs[0].dim()),
            );
        }
    };
    compare(evaluate(&composed, &inputs, &cpu, DType::F64), 1e-9, "composed ops");
    // f32 has 7 digits, and sums of about 100 terms over 25 steps may lose two.
    for (device, what) in devices().iter().zip(["f32 twin", "shader"]) {
        compare(evaluate(&op, &inputs, device, DType::F32), 2e-5, what);
    }

    const NUDGE: f64 = 1e-6;
    for (which, grad) in reference[1..].iter().enumerate() {
        for seed in 0..3 {
            let direction = random(grad.dims(), 1.0, 50 + seed);
            let nudged = |by: f64| {
                let mut inputs = inputs.clone();
                inputs[which].scaled_add(by, &direction);
                values(&loss(&op(inputs.map(|input| matrix(&input, &cpu, DType::F64)))).unsqueeze())
                    [0]
            };
            let measured = (nudged(NUDGE) - nudged(-NUDGE)) / (2.0 * NUDGE);
            let claimed: f64 =
                values(grad).iter().zip(&direction).map(|(grad, step)| grad * step).sum();
            assert!(
                (measured - claimed).abs() <= 1e-6 * claimed.abs().max(1.0),
                "input {which}: slope {claimed}, measured {measured}"
            );
        }
    }
}

pub(super) fn assert_translates<const I: usize, const O: usize>(kernel: &impl Kernel<I, O>) {
    testing::validate_and_translate(&kernel.dispatch().shader);
}
