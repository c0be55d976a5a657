//! Every op, forward and backward, on a device and in the f64 reference.

use burn::tensor::{DType, Device, TensorData};
use ndarray::Array2;
use rand::prelude::*;

use super::*;
use crate::error::Result;
use crate::number::worst_difference;

/// f32 has 7 digits, and sums of about 100 terms over 25 steps may lose two.
pub(crate) const TOLERANCE: f64 = 2e-5;

/// Each case's name, and the worst error of its output and its gradients.
pub(crate) fn errors(device: &crate::device::Device) -> Result<Vec<(String, f64)>> {
    let mut suite = Suite { device: burn_device(device)?, errors: Vec::new() };
    for (steps, batch, units, size) in [(25, 4, 32, 1.0), (3, 5, 7, 1.0), (4, 3, 19, 200.0)] {
        let places = Vec::from_iter((0..steps * batch).map(|place| place * place % 11));
        let inputs = [random([12 + batch, 4 * units], size, 1), random([units, 4 * units], 0.3, 2)];
        suite.add(
            format!("LSTM, {units} units, inputs up to {size}"),
            inputs,
            |[rows, weights]| {
                lstm(Drive { rows, places: Some(&places), shifts: Some(11) }, weights, steps)
            },
        );
        let inputs = [random([batch, units], size, 1), random([2, units], 1.0, 2)];
        suite.add(
            format!("layer norm, {units} units, inputs up to {size}"),
            inputs,
            |[values, weights]| layer_norm(values, weights),
        );
        let inputs = [random([batch, steps], size, 1), random([steps * batch, units], 1.0, 2)];
        suite.add(
            format!("attention, {steps} steps, scores up to {size}"),
            inputs,
            |[scores, states]| attend(scores, states),
        );
    }
    for (cells, size) in [(100, 1.0), (97, 1.0), (1024, 1e3), (50, 0.0)] {
        let rings = || [random([3, cells], 1.0, 3) * size];
        suite.add(format!("low-pass, {cells} cells, inputs up to {size}"), rings(), |[rings]| {
            low_pass(rings, 12)
        });
        suite.add(
            format!("spectral penalty, {cells} cells, inputs up to {size}"),
            rings(),
            |[rings]| spectral_penalty(rings, 12),
        );
    }
    for cells in [100, 13] {
        let inputs = [random([5, cells], 1.0, 4), random([5, cells], 1.2, 5)];
        suite.add(format!("warp across the seam, {cells} cells"), inputs, |[base, shift]| {
            warp(base, shift, 10, 10)
        });
    }
    for (cells, inputs, outputs, dilation) in [(100, 18, 32, 4), (17, 3, 5, 9)] {
        let operands =
            [random([2 * cells, inputs], 1.0, 6), random([5 * inputs + 1, outputs], 0.3, 7)];
        suite.add(format!("convolution, {cells} cells"), operands, |[values, weights]| {
            ring_conv(values, weights, cells, dilation, Activation::Relu)
        });
    }
    for (rows, inputs, outputs, activation) in [
        (7, 25, 1, Activation::Tanh),
        (33, 64, 97, Activation::Softplus),
        (1024, 131, 128, Activation::LeakyRelu),
    ] {
        let operands = [random([rows, inputs], 1.0, 6), random([inputs + 1, outputs], 0.3, 7)];
        suite.add(format!("dense layer, {rows} rows"), operands, |[values, weights]| {
            dense(values, weights, activation)
        });
    }
    let fixed = |like: &Matrix, shape| {
        constant(like, shape, |row, column| ((7 * row + column) as f64).sin())
    };
    let inputs = [random([3, 97], 1.0, 1), random([3, 97], 1.0, 2), random([1, 1], 1.0, 3)];
    suite.add("the HF amplitude and loss".to_owned(), inputs, |[values, amplitude, gain]| {
        let (table, hf) = (fixed(&values, [4, 97]), modulate(values, amplitude, gain));
        let errors = squared_error(hf.clone(), &pick_rows(&table, &[2, 1, 3, 0]), &[3, 0, 1]);
        penalise([errors, magnitude(hf.clone()), spectral_penalty(hf, 12)], 0.01, 0.3)
    });
    suite.add("the GAN's loss".to_owned(), [random([9, 1], 30.0, 1)], |[odds]| {
        cross_entropy(odds, 4)
    });
    // More items than one side of a dispatch can number.
    suite.add(
        "dropout, in a folded dispatch".to_owned(),
        [random([2053, 2053], 1.0, 8)],
        |[values]| dropout(values, 100, &mut StdRng::seed_from_u64(0)),
    );
    let adam = |device: &Device, dtype| {
        let parts = |size, seed| {
            pack(&[[7, 9], [31, 31]].map(|shape| matrix(&random(shape, size, seed), device, dtype)))
        };
        let (mut state, loss) =
            (AdamState::new(parts(1.0, 9)), matrix(&random([3, 1], 1.0, 0), device, dtype));
        (0..5).for_each(|step| {
            state.step(&parts(0.1, step), &loss, AdamStep { rate: 0.1, max_norm: Some(1.0) })
        });
        state.end_round().map(|loss| [values(&state.weights), vec![loss]].concat())
    };
    let error =
        worst_difference(&adam(&suite.device, DType::F32)?, &adam(&Device::flex(), DType::F64)?);
    suite.errors.push(("Adam, with clipping".to_owned(), error));
    suite.errors.push((
        "a loss that diverges is noticed".to_owned(),
        (!notices_divergence(&suite.device)?).into(),
    ));
    Ok(suite.errors)
}

/// A driver's fast arithmetic may turn a NaN into a number on its way through a layer.
fn notices_divergence(device: &Device) -> Result<bool> {
    let single = |values: &Array2<f64>| matrix(values, device, DType::F32);
    let (inputs, mut weights) = (single(&random([4, 5], 1.0, 1)), random([6, 5], 1.0, 2));
    weights[[2, 3]] = f64::NAN;
    let loss = squared_error(
        dense(inputs.clone(), single(&weights), Activation::Relu),
        &inputs,
        &[0, 1, 2, 3],
    );
    let mut state = AdamState::new(pack(&[inputs]));
    state.step(&state.weights.clone(), &loss, AdamStep { rate: 0.1, max_norm: None });
    Ok(!state.end_round()?.is_finite())
}

struct Suite {
    device: Device,
    errors: Vec<(String, f64)>,
}

impl Suite {
    fn add<const N: usize>(
        &mut self,
        name: String,
        inputs: [Array2<f64>; N],
        op: impl Fn([Matrix; N]) -> Matrix,
    ) {
        let (found, reference) = (
            evaluate(&op, &inputs, &self.device, DType::F32),
            evaluate(&op, &inputs, &Device::flex(), DType::F64),
        );
        let errors = found
            .iter()
            .zip(&reference)
            .map(|(found, expected)| worst_difference(&values(found), &values(expected)));
        self.errors.push((name, errors.fold(0.0, f64::max)));
    }
}

/// Uniform in `±size`, and exact in f32.
pub(super) fn random(shape: [usize; 2], size: f64, seed: u64) -> Array2<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    Array2::from_shape_simple_fn(shape, || f64::from(rng.random_range(-size..size) as f32))
}

pub(super) fn matrix(values: &Array2<f64>, device: &Device, dtype: DType) -> Matrix {
    Matrix::from_data(
        TensorData::new(values.iter().copied().collect(), values.shape().to_vec()),
        (device, dtype),
    )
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

pub(super) fn values(matrix: &Matrix) -> Vec<f64> {
    matrix.to_data().iter::<f64>().collect()
}

/// A fixed weighted sum, so that every output has its own gradient.
pub(super) fn loss(output: &Matrix) -> burn::tensor::Tensor<1> {
    let weights = random(output.dims(), 1.0, 99);
    (output.clone() * constant(output, output.dims(), |row, column| weights[[row, column]])).sum()
}

/// The output, then the gradient of each input.
pub(super) fn evaluate<const N: usize>(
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
