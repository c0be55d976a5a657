//! The checks that every op must pass.

use burn::tensor::{DType, Device};
use ndarray::Array2;

pub(super) use super::check::{constant, random};
use super::check::{evaluate, loss, matrix, values};
use super::kernel::Kernel;
use super::{Matrix, burn_device};
use crate::device::testing;

pub(super) fn devices() -> [Device; 2] {
    [Device::flex(), burn_device(&testing::gpu()).unwrap()]
}

pub(super) fn to_device(values: &Array2<f64>, device: &Device) -> Matrix {
    matrix(values, device, DType::F32)
}

/// The worst difference must be within `tolerance` of the largest expected value, or of 1.
pub(super) fn assert_close(found: &Matrix, expected: &Matrix, tolerance: f64, what: &str) {
    assert_eq!(found.dims(), expected.dims(), "{what}");
    let error = crate::number::worst_difference(&values(found), &values(expected));
    assert!(error <= tolerance, "{what}: off by {error}");
}

/// Checks an op's f64 CPU kernel against the same function composed of burn's ops, and against finite
/// differences. Then checks the f32 CPU kernel and the shader against the f64 CPU kernel.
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
    for (device, what) in devices().iter().zip(["f32 CPU kernel", "shader"]) {
        compare(evaluate(&op, &inputs, device, DType::F32), super::TOLERANCE, what);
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
