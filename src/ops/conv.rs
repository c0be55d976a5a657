//! A dilated convolution around the ring. Twin: `shaders/ops/conv.wgsl`.

use fearless_simd::dispatch;

use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, is_on_cpu};
use super::{Activation, Matrix};
use crate::device::simd_level;
use crate::simd::{Lanes, Native, Real, Wide};

/// The twin keeps sums for this many cells, or weight rows, in registers: twelve vectors.
const BLOCK: usize = 6;

/// Convolves each ring of `values`, `[ring · cells, inputs]`, and returns `[ring · cells, outputs]`.
///
/// `weights` is `[taps · inputs + 1, outputs]`, tap by tap, with the biases last. The taps are odd in
/// number and `dilation` cells apart.
pub(crate) fn ring_conv(
    values: Matrix,
    weights: Matrix,
    cells: usize,
    dilation: usize,
    activation: Activation,
) -> Matrix {
    let ([items, inputs], [weight_rows, outputs]) = (values.dims(), weights.dims());
    let taps = (weight_rows - 1) / inputs;
    assert!(
        items.is_multiple_of(cells) && taps % 2 == 1 && weight_rows == taps * inputs + 1,
        "mismatched convolution shapes"
    );
    let conv = Conv { rings: items / cells, cells, inputs, outputs, taps, dilation, activation };
    let [results] = conv.launch([&values, &weights]);

    let (wants_values, wants_weights) = (values.is_tracked(), weights.is_tracked());
    let [saved_values, saved_weights, saved] =
        [&values, &weights, &results].map(|matrix| matrix.clone().inner());
    with_gradient([values, weights], results, move |grad| {
        let values_grad =
            wants_values.then(|| ValuesBackward(conv).launch([&saved, &grad, &saved_weights]));
        // A core sums the rings as it goes. A GPU needs them apart to fill its lanes.
        let shares = if is_on_cpu(&grad) { 1 } else { conv.rings };
        let weights_grad = wants_weights.then(|| {
            let [parts] = WeightsBackward { conv, shares }.launch([&saved, &grad, &saved_values]);
            if shares > 1 { parts.sum_dim(0) } else { parts }.reshape([weight_rows, outputs])
        });
        [values_grad.map(|[grad]| grad), weights_grad]
    })
}

#[derive(Clone, Copy)]
struct Conv {
    rings: usize,
    cells: usize,
    inputs: usize,
    outputs: usize,
    taps: usize,
    dilation: usize,
    activation: Activation,
}

impl Conv {
    fn weight_rows(self) -> usize {
        self.taps * self.inputs + 1
    }

    fn entry(self, entry: &'static str, items: usize) -> Dispatch {
        let sizes = [
            ("RINGS", self.rings),
            ("CELLS", self.cells),
            ("INPUTS", self.inputs),
            ("OUTPUTS", self.outputs),
            ("TAPS", self.taps),
            ("DILATION", self.dilation),
            ("ACTIVATION", self.activation as usize),
        ];
        Dispatch::per_item(include_str!("../../shaders/ops/conv.wgsl"), entry, &sizes, items)
    }

    /// Lays a ring out straight, from the first cell's first tap to past the last cell's last.
    #[inline(always)]
    fn unroll<T: Real>(self, ring: &[T], line: &mut Vec<T>) {
        let halo = self.taps / 2 * self.dilation;
        let length = (self.cells + 2 * halo + BLOCK) * self.inputs;
        line.clear();
        line.extend_from_slice(&ring[(self.cells - halo % self.cells) * self.inputs..]);
        while line.len() < length {
            line.extend_from_slice(&ring[..ring.len().min(length - line.len())]);
        }
    }
}

/// Columns `first..` of each row of a matrix, as vectors.
#[inline(always)]
fn columns<V: Lanes>(
    zero: V,
    matrix: &[V::Scalar],
    width: usize,
    first: usize,
    vectors: &mut Vec<V>,
) {
    vectors.clear();
    for row in matrix.chunks_exact(width) {
        vectors.push(zero.load_some(&row[first..]));
    }
}

/// Convolves one unrolled ring, for the outputs from `first` that `weights` holds.
#[inline(always)]
fn convolve<V: Lanes>(
    conv: Conv,
    line: &[V::Scalar],
    weights: &[V],
    first: usize,
    results: &mut [V::Scalar],
) {
    let Conv { inputs, outputs, .. } = conv;
    let bias = weights[conv.taps * inputs];
    for (block, results) in results.chunks_mut(BLOCK * outputs).enumerate() {
        let mut sums = [bias; BLOCK];
        for tap in 0..conv.taps {
            let weights = &weights[tap * inputs..][..inputs];
            let mut rows = [&line[..inputs]; BLOCK];
            for (cell, row) in rows.iter_mut().enumerate() {
                *row = &line[(block * BLOCK + cell + tap * conv.dilation) * inputs..][..inputs];
            }
            for input in 0..inputs {
                for cell in 0..BLOCK {
                    sums[cell] = bias.splat(rows[cell][input]).mul_add(weights[input], sums[cell]);
                }
            }
        }
        for (cell, sum) in sums.into_iter().enumerate() {
            if let Some(results) = results.get_mut(cell * outputs + first..(cell + 1) * outputs) {
                conv.activation.activate(sum).store_some(results);
            }
        }
    }
}

impl Kernel<2, 1> for Conv {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.rings * self.cells, self.outputs]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("convolve", self.rings * self.cells * self.outputs)
    }

    fn twin<T: Real>(&self, [values, weights]: [&[T]; 2], [results]: [&mut [T]; 1]) {
        dispatch!(simd_level(), simd => convolve_rings(*self, Wide(Native::zero(simd), Native::zero(simd)), values, weights, results));
    }
}

#[inline(always)]
fn convolve_rings<T: Real, V: Lanes<Scalar = T>>(
    conv: Conv,
    zero: V,
    values: &[T],
    weights: &[T],
    results: &mut [T],
) {
    let (mut line, mut vectors) = (Vec::new(), Vec::with_capacity(conv.weight_rows()));
    for first in (0..conv.outputs).step_by(V::LEN) {
        columns(zero, weights, conv.outputs, first, &mut vectors);
        for (ring, results) in values
            .chunks(conv.cells * conv.inputs)
            .zip(results.chunks_mut(conv.cells * conv.outputs))
        {
            conv.unroll(ring, &mut line);
            convolve(conv, &line, &vectors, first, results);
        }
    }
}

struct ValuesBackward(Conv);

impl Kernel<3, 1> for ValuesBackward {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.0.rings * self.0.cells, self.0.inputs]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("convolve_backward_values", self.0.rings * self.0.cells * self.0.inputs)
    }

    /// The transpose of a convolution is another, with the taps reversed and the channels swapped.
    fn twin<T: Real>(&self, [results, grad, weights]: [&[T]; 3], values_grad: [&mut [T]; 1]) {
        let Conv { inputs, outputs, taps, .. } = self.0;
        let mut transposed = vec![T::of(0.0); (taps * outputs + 1) * inputs];
        for (row, weights) in weights.chunks_exact(outputs).take(taps * inputs).enumerate() {
            for (output, &weight) in weights.iter().enumerate() {
                transposed
                    [((taps - 1 - row / inputs) * outputs + output) * inputs + row % inputs] =
                    weight;
            }
        }
        let mut sums = vec![T::of(0.0); grad.len()];
        dispatch!(simd_level(), simd => self.0.activation.sum_grad(Native::zero(simd), [results, grad], &mut sums));
        Conv { inputs: outputs, outputs: inputs, activation: Activation::Linear, ..self.0 }
            .twin([&sums, &transposed], values_grad);
    }
}

struct WeightsBackward {
    conv: Conv,
    /// 1 for the twin, and the number of rings for the shader.
    shares: usize,
}

impl Kernel<3, 1> for WeightsBackward {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.shares, self.conv.weight_rows() * self.conv.outputs]]
    }

    fn dispatch(&self) -> Dispatch {
        self.conv.entry(
            "convolve_backward_weights",
            self.conv.rings * self.conv.weight_rows() * self.conv.outputs,
        )
    }

    fn twin<T: Real>(&self, inputs: [&[T]; 3], [weights_grad]: [&mut [T]; 1]) {
        dispatch!(simd_level(), simd => convolve_backward_weights(self.conv, Wide(Native::zero(simd), Native::zero(simd)), inputs, weights_grad));
    }
}

#[inline(always)]
fn convolve_backward_weights<T: Real, V: Lanes<Scalar = T>>(
    conv: Conv,
    zero: V,
    [results, grad, values]: [&[T]; 3],
    weights_grad: &mut [T],
) {
    let Conv { cells, inputs, outputs, taps, .. } = conv;
    // Each tap's rows are padded to whole blocks. The spare ones sum the next cell, and are dropped.
    let padded = inputs.next_multiple_of(BLOCK);
    let (mut line, mut sums, mut vectors) =
        (Vec::new(), vec![T::of(0.0); cells * outputs], Vec::with_capacity(cells));
    for first in (0..outputs).step_by(V::LEN) {
        let (mut totals, mut bias) = (vec![[zero; BLOCK]; taps * padded / BLOCK], zero);
        for ring in 0..conv.rings {
            let span = ring * cells * outputs..(ring + 1) * cells * outputs;
            conv.activation.sum_grad(zero, [&results[span.clone()], &grad[span]], &mut sums);
            columns(zero, &sums, outputs, first, &mut vectors);
            conv.unroll(&values[ring * cells * inputs..][..cells * inputs], &mut line);
            for &vector in &vectors {
                bias = bias + vector;
            }
            for (block, total) in totals.iter_mut().enumerate() {
                let line = &line
                    [block * BLOCK / padded * conv.dilation * inputs + block * BLOCK % padded..];
                let mut sums = *total;
                for (cell, &vector) in vectors.iter().enumerate() {
                    for (sum, &value) in sums.iter_mut().zip(&line[cell * inputs..][..BLOCK]) {
                        *sum = zero.splat(value).mul_add(vector, *sum);
                    }
                }
                *total = sums;
            }
        }
        for (row, weights_grad) in weights_grad.chunks_exact_mut(outputs).enumerate() {
            let total = totals.as_flattened().get(row / inputs * padded + row % inputs);
            total.unwrap_or(&bias).store_some(&mut weights_grad[first..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, random};

    #[test]
    fn the_convolution_is_right_for_any_sizes_and_wraps_as_often_as_it_must() {
        for (rings, cells, inputs, outputs, taps, dilation, activation) in [
            (2, 100, 18, 32, 5, 3, Activation::Relu),
            (3, 13, 7, 37, 3, 1, Activation::Relu),
            (2, 5, 3, 2, 5, 9, Activation::Linear),
            (1, 7, 32, 3, 1, 1, Activation::Linear),
        ] {
            let composed = |[values, weights]: [Matrix; 2]| {
                let tap = |tap: usize| {
                    let source = |item: usize| {
                        item / cells * cells
                            + (item + (tap + 10 * cells - taps / 2) * dilation) % cells
                    };
                    constant(&values, [rings * cells; 2], |item, other| {
                        f64::from(source(item) == other)
                    })
                    .matmul(values.clone())
                };
                let ones = constant(&values, [rings * cells, 1], |_, _| 1.0);
                let sums =
                    Matrix::cat((0..taps).map(tap).chain([ones]).collect(), 1).matmul(weights);
                activation.composed(sums)
            };
            let operands = [
                random([rings * cells, inputs], 1.0, 1),
                random([taps * inputs + 1, outputs], 0.5, 2),
            ];
            assert_op_is_right(
                operands,
                |[values, weights]| ring_conv(values, weights, cells, dilation, activation),
                composed,
            );
        }
    }

    #[test]
    fn the_shaders_translate() {
        let conv = Conv {
            rings: 32,
            cells: 100,
            inputs: 18,
            outputs: 32,
            taps: 5,
            dilation: 3,
            activation: Activation::Relu,
        };
        assert_translates(&conv);
        assert_translates(&ValuesBackward(conv));
        assert_translates(&WeightsBackward { conv, shares: 32 });
    }
}
