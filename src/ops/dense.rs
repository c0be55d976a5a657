//! A fully connected layer, with its bias and activation. Shader: `shaders/ops/dense.wgsl`.

use burn::tensor::module::linear;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::dispatch;

use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, is_on_cpu, optional};
use super::{Activation, Matrix, cores};
use crate::device::simd_level;
use crate::simd::{Lanes, MAX_LANES, Native, Real};

/// With more multiplications than this, a GPU's tiled product is worth burn's extra dispatches.
const LARGE: usize = 1 << 24;
/// The rows that a core takes at a time.
const TILE: usize = 128;
/// The parts in which cores sum the weights' gradient, if there are as many tiles.
const CORE_SHARES: usize = 4;

/// Maps `[rows, inputs]` to `[rows, outputs]`. `weights` is `[inputs + 1, outputs]`, with the biases last.
pub(crate) fn dense(values: Matrix, weights: Matrix, activation: Activation) -> Matrix {
    let ([rows, inputs], [weight_rows, outputs]) = (values.dims(), weights.dims());
    assert_eq!(weight_rows, inputs + 1, "mismatched layer shapes");
    let layer = Dense { rows, inputs, outputs, activation };
    if layer.products() > LARGE && !is_on_cpu(&values) {
        return composed(values, weights, activation);
    }
    let [results] = layer.launch([&values, &weights]);

    let backward = DenseBackward {
        layer,
        wants_values: values.is_tracked(),
        wants_weights: weights.is_tracked(),
    };
    let saved = [&values, &weights, &results].map(|matrix| matrix.clone().inner());
    with_gradient([values, weights], results, move |grad| {
        backward.launch([&saved[0], &saved[1], &saved[2], &grad]).map(Some)
    })
}

fn composed(values: Matrix, weights: Matrix, activation: Activation) -> Matrix {
    let [inputs, outputs] = [values.dims()[1], weights.dims()[1]];
    let biases = weights.clone().narrow(0, inputs, 1).reshape([outputs]);
    activation.composed(linear(values, weights.narrow(0, 0, inputs), Some(biases)))
}

#[derive(Clone, Copy)]
struct Dense {
    rows: usize,
    inputs: usize,
    outputs: usize,
    activation: Activation,
}

impl Dense {
    fn products(self) -> usize {
        self.rows * self.inputs * self.outputs
    }

    fn entry(self, entry: &'static str, items: usize, sums: [usize; 2]) -> Dispatch {
        let sizes = [
            ("ROWS", self.rows),
            ("INPUTS", self.inputs),
            ("OUTPUTS", self.outputs),
            ("ACTIVATION", self.activation as usize),
        ];
        Dispatch::layer(include_str!("../../shaders/ops/dense.wgsl"), entry, &sizes, items, sums)
    }
}

fn rows_of<T>(values: &[T], columns: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(values, values.len() / columns, columns)
}

/// Overwrites the row-major `product`.
pub(super) fn multiply<T: Real>(product: &mut [T], left: MatRef<T>, right: MatRef<T>) {
    let product = MatMut::from_row_major_slice_mut(product, left.nrows(), right.ncols());
    matmul(product, Accum::Replace, left, right, T::of(1.0), Par::Seq);
}

impl Kernel<2, 1> for Dense {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.rows, self.outputs]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("dense", self.rows * self.outputs, [0, 0])
    }

    fn cpu<T: Real>(&self, [values, weights]: [&[T]; 2], [results]: [&mut [T]; 1]) {
        let Self { inputs, outputs, activation, .. } = *self;
        let (weights, biases) = weights.split_at(inputs * outputs);
        // As many rows of them as fill whole vectors.
        let biases = biases
            .repeat((MAX_LANES >> outputs.trailing_zeros().min(MAX_LANES.ilog2())).min(self.rows));
        let tiles = values.chunks(TILE * inputs).zip(results.chunks_mut(TILE * outputs));
        cores::each(self.products(), tiles, |(values, results)| {
            multiply(results, rows_of(values, inputs), rows_of(weights, outputs));
            dispatch!(simd_level(), simd => finish(Native::zero(simd), activation, &biases, results));
        });
    }
}

#[inline(always)]
fn finish<V: Lanes>(zero: V, activation: Activation, biases: &[V::Scalar], sums: &mut [V::Scalar]) {
    for rows in sums.chunks_mut(biases.len()) {
        for (sums, biases) in rows.chunks_mut(V::LEN).zip(biases.chunks(V::LEN)) {
            activation.activate(zero.load_some(sums) + zero.load_some(biases)).store_some(sums);
        }
    }
}

/// The gradients of the values and of the weights.
struct DenseBackward {
    layer: Dense,
    wants_values: bool,
    wants_weights: bool,
}

impl Kernel<4, 2> for DenseBackward {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        let Dense { rows, inputs, outputs, .. } = self.layer;
        [
            optional(self.wants_values, [rows, inputs]),
            optional(self.wants_weights, [inputs + 1, outputs]),
        ]
    }

    fn dispatch(&self) -> Dispatch {
        let Dense { rows, inputs, outputs, .. } = self.layer;
        let values = rows * inputs * usize::from(self.wants_values);
        let weights = (inputs + 1) * outputs * usize::from(self.wants_weights);
        self.layer.entry("dense_backward", values, [weights, rows])
    }

    fn cpu<T: Real>(
        &self,
        [values, weights, results, grad]: [&[T]; 4],
        [values_grad, weights_grad]: [&mut [T]; 2],
    ) {
        let Dense { rows, inputs, outputs, activation } = self.layer;
        let group = rows.div_ceil(CORE_SHARES).max(TILE);
        let mut values_grads = values_grad.chunks_mut(group * inputs);
        let mut later_shares = vec![T::of(0.0); (rows - 1) / group * weights_grad.len()];
        let others = later_shares.chunks_mut(weights_grad.len());
        let mut shares = std::iter::once(&mut *weights_grad).chain(others);
        let groups = (0..rows)
            .step_by(group)
            .map(|first| (first..rows.min(first + group), values_grads.next(), shares.next()));
        cores::each(self.layer.products(), groups, |(rows, values_grad, share)| {
            let span = rows.start * outputs..rows.end * outputs;
            let mut before = Vec::new();
            let sums = if activation == Activation::Linear {
                &grad[span]
            } else {
                before.resize(span.len(), T::of(0.0));
                let after = [&results[span.clone()], &grad[span]];
                dispatch!(simd_level(), simd => activation.sum_grad(Native::zero(simd), after, &mut before));
                &before
            };
            if let Some(values_grad) = values_grad.filter(|_| self.wants_values) {
                let weights = rows_of(&weights[..inputs * outputs], outputs);
                multiply(values_grad, rows_of(sums, outputs), weights.transpose());
            }
            if let Some(share) = share.filter(|_| self.wants_weights) {
                let (of_weights, of_biases) = share.split_at_mut(inputs * outputs);
                let values = rows_of(&values[rows.start * inputs..rows.end * inputs], inputs);
                multiply(of_weights, values.transpose(), rows_of(sums, outputs));
                dispatch!(simd_level(), _simd => for row in sums.chunks_exact(outputs) {
                    of_biases.iter_mut().zip(row).for_each(|(total, &sum)| *total += sum);
                });
            }
        });
        for share in later_shares.chunks(weights_grad.len()) {
            weights_grad.iter_mut().zip(share).for_each(|(total, &part)| *total += part);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Activation::*;
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, random};

    #[test]
    fn the_layer_is_right_for_any_sizes_and_every_activation() {
        for (rows, inputs, outputs, size, activation) in [
            (32, 32, 128, 1.0, Relu),
            (7, 25, 1, 1.0, Linear),
            (301, 5, 37, 1.0, LeakyRelu),
            (601, 131, 113, 0.1, Tanh),
            (13, 7, 19, 3.0, Softplus),
            (13, 7, 19, 100.0, Softplus),
        ] {
            let operands = [random([rows, inputs], size, 1), random([inputs + 1, outputs], 0.5, 2)];
            assert_op_is_right(
                operands,
                |[values, weights]| dense(values, weights, activation),
                |[values, weights]| composed(values, weights, activation),
            );
        }
    }

    #[test]
    fn either_operand_may_be_fixed() {
        let fixed = |like: &Matrix, shape| {
            constant(like, shape, |row, column| ((3 * row + column) as f64).sin())
        };
        assert_op_is_right(
            [random([150, 5], 1.0, 1)],
            |[values]| dense(values.clone(), fixed(&values, [6, 3]), Tanh),
            |[values]| composed(values.clone(), fixed(&values, [6, 3]), Tanh),
        );
        assert_op_is_right(
            [random([6, 3], 1.0, 2)],
            |[weights]| dense(fixed(&weights, [150, 5]), weights, Tanh),
            |[weights]| composed(fixed(&weights, [150, 5]), weights, Tanh),
        );
    }

    #[test]
    fn the_shaders_translate() {
        let layer = Dense { rows: 32, inputs: 32, outputs: 100, activation: Softplus };
        assert_translates(&layer);
        for wants_values in [true, false] {
            assert_translates(&DenseBackward { layer, wants_values, wants_weights: true });
        }
    }
}
