//! A dilated convolution around the ring. Shader: `shaders/ops/conv.wgsl`.

use fearless_simd::dispatch;

use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, optional};
use super::toom_cook::{FILTER, INPUTS, OUTPUTS, POINTS, SPAN, TAPS, from_points, to_points};
use super::{Activation, Matrix};
use crate::device::simd_level;
use crate::simd::{Lanes, Native, Real, Wide};

/// The CPU kernel keeps sums in registers for this many tiles, or for the weights of this many inputs.
const TILE_BLOCK: usize = 6;
const INPUT_BLOCK: usize = 4;
/// The tiles that it takes at a time for the weights' gradient.
const RUN: usize = 16;

/// Convolves each ring of `values`, `[ring · cells, inputs]`, and returns `[ring · cells, outputs]`.
///
/// `weights` is `[TAPS · inputs + 1, outputs]`, tap by tap, with the biases last. The taps are
/// `dilation` cells apart.
pub(crate) fn ring_conv(
    values: Matrix,
    weights: Matrix,
    cells: usize,
    dilation: usize,
    activation: Activation,
) -> Matrix {
    let ([items, inputs], [weight_rows, outputs]) = (values.dims(), weights.dims());
    assert!(
        items.is_multiple_of(cells) && weight_rows == TAPS * inputs + 1,
        "mismatched convolution shapes"
    );
    let conv = Conv { rings: items / cells, cells, inputs, outputs, dilation, activation };
    let [results] = conv.launch([&values, &weights]);

    let backward = ConvBackward { conv, wants_values: values.is_tracked() };
    let saved = [&values, &weights, &results].map(|matrix| matrix.clone().inner());
    with_gradient([values, weights], results, move |grad| {
        backward.launch([&saved[0], &saved[1], &saved[2], &grad]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Conv {
    rings: usize,
    cells: usize,
    inputs: usize,
    outputs: usize,
    dilation: usize,
    activation: Activation,
}

impl Conv {
    fn weight_rows(self) -> usize {
        TAPS * self.inputs + 1
    }

    fn entry(self, entry: &'static str, items: usize, sums: [usize; 2]) -> Dispatch {
        let sizes = [
            ("RINGS", self.rings),
            ("CELLS", self.cells),
            ("INPUTS", self.inputs),
            ("OUTPUTS", self.outputs),
            ("TAPS", TAPS),
            ("DILATION", self.dilation),
            ("ACTIVATION", self.activation as usize),
        ];
        Dispatch::layer(include_str!("../../shaders/ops/conv.wgsl"), entry, &sizes, items, sums)
    }

    /// Every ring's tiles, which between them have each of its cells once.
    fn tiles(self) -> Vec<Tile> {
        let Self { rings, cells, dilation, .. } = self;
        let firsts = (0..cells).filter(|cell| (cell / dilation).is_multiple_of(SPAN));
        let of_ring = Vec::from_iter(firsts.map(|first| Tile {
            reads: std::array::from_fn(|index| {
                (first + (index + TAPS * cells - TAPS / 2) * dilation) % cells
            }),
            count: (cells - first).div_ceil(dilation).min(SPAN),
        }));
        let mut tiles = Vec::with_capacity(rings * of_ring.len());
        for ring in 0..rings {
            let moved =
                |tile: &Tile| Tile { reads: tile.reads.map(|cell| ring * cells + cell), ..*tile };
            tiles.extend(of_ring.iter().map(moved));
        }
        tiles
    }
}

/// Up to `SPAN` cells, a dilation apart, that the CPU kernel convolves together.
#[derive(Clone, Copy)]
struct Tile {
    /// The items that their taps read. The cells' own are those from the middle tap on.
    reads: [usize; POINTS],
    count: usize,
}

impl Tile {
    #[inline(always)]
    fn item(&self, cell: usize) -> Option<usize> {
        (cell < self.count).then(|| self.reads[TAPS / 2 + cell])
    }
}

/// Takes up to `N` tiles' inputs to the points, as `[vector of inputs, point, tile, lane]`.
#[inline(always)]
fn spread<V: Lanes, const N: usize>(
    zero: V,
    tiles: &[Tile],
    values: &[V::Scalar],
    inputs: usize,
    spread: &mut [V::Scalar],
) {
    for (vector, spread) in spread.chunks_exact_mut(POINTS * N * V::LEN).enumerate() {
        for (index, tile) in (0..N).zip(tiles) {
            // Spare lanes take the next item's values, and are not used.
            let mut read = [zero; POINTS];
            for (read, item) in read.iter_mut().zip(&tile.reads) {
                *read = zero.load_some(&values[item * inputs + vector * V::LEN..]);
            }
            for (point, value) in to_points(&INPUTS, read).into_iter().enumerate() {
                value.store(&mut spread[(point * N + index) * V::LEN..]);
            }
        }
    }
}

impl Kernel<2, 1> for Conv {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.rings * self.cells, self.outputs]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("convolve", self.rings * self.cells * self.outputs, [0, 0])
    }

    fn cpu<T: Real>(&self, [values, weights]: [&[T]; 2], [results]: [&mut [T]; 1]) {
        dispatch!(simd_level(), simd => convolve(*self, Wide(Native::zero(simd), Native::zero(simd)), values, weights, results));
    }
}

#[inline(always)]
fn convolve<T: Real, V: Lanes<Scalar = T>>(
    conv: Conv,
    zero: V,
    values: &[T],
    weights: &[T],
    results: &mut [T],
) {
    let Conv { inputs, outputs, activation, .. } = conv;
    let (tiles, mut filters) = (conv.tiles(), vec![zero; POINTS * inputs]);
    let mut at_points = vec![T::of(0.0); POINTS * TILE_BLOCK * inputs.next_multiple_of(V::LEN)];
    let mut products = [[zero; POINTS]; TILE_BLOCK];
    for first in (0..outputs).step_by(V::LEN) {
        let bias = zero.load_some(&weights[TAPS * inputs * outputs + first..]);
        for input in 0..inputs {
            let mut taps = [zero; TAPS];
            for (tap, weight) in taps.iter_mut().enumerate() {
                *weight = zero.load_some(&weights[(tap * inputs + input) * outputs + first..]);
            }
            for (point, filter) in to_points(&FILTER, taps).into_iter().enumerate() {
                filters[point * inputs + input] = filter;
            }
        }
        for tiles in tiles.chunks(TILE_BLOCK) {
            spread::<V, TILE_BLOCK>(zero, tiles, values, inputs, &mut at_points);
            for point in 0..POINTS {
                let mut sums = [zero; TILE_BLOCK];
                for (vector, filters) in
                    filters[point * inputs..][..inputs].chunks(V::LEN).enumerate()
                {
                    let block = TILE_BLOCK * V::LEN;
                    let block = &at_points[(vector * POINTS + point) * block..][..block];
                    for (lane, &filter) in (0..V::LEN).zip(filters) {
                        for (tile, sum) in sums.iter_mut().enumerate() {
                            *sum = zero.splat(block[tile * V::LEN + lane]).mul_add(filter, *sum);
                        }
                    }
                }
                for (products, sum) in products.iter_mut().zip(sums) {
                    products[point] = sum;
                }
            }
            for (tile, &products) in tiles.iter().zip(&products) {
                for (cell, sum) in from_points(&OUTPUTS, products).into_iter().enumerate() {
                    if let Some(item) = tile.item(cell) {
                        let results = &mut results[item * outputs + first..(item + 1) * outputs];
                        activation.activate(sum + bias).store_some(results);
                    }
                }
            }
        }
    }
}

/// The gradients of the values and of the weights.
struct ConvBackward {
    conv: Conv,
    wants_values: bool,
}

impl Kernel<4, 2> for ConvBackward {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        let Conv { rings, cells, inputs, outputs, .. } = self.conv;
        [optional(self.wants_values, [rings * cells, inputs]), [self.conv.weight_rows(), outputs]]
    }

    fn dispatch(&self) -> Dispatch {
        let Conv { rings, cells, inputs, outputs, .. } = self.conv;
        let values = rings * cells * inputs * usize::from(self.wants_values);
        self.conv.entry(
            "convolve_backward",
            values,
            [self.conv.weight_rows() * outputs, rings * cells],
        )
    }

    fn cpu<T: Real>(
        &self,
        [values, weights, results, grad]: [&[T]; 4],
        [values_grad, weights_grad]: [&mut [T]; 2],
    ) {
        if self.wants_values {
            self.conv.backward_values([results, grad, weights], [values_grad]);
        }
        dispatch!(simd_level(), simd => convolve_backward_weights(self.conv, Wide(Native::zero(simd), Native::zero(simd)), [results, grad, values], weights_grad));
    }
}

impl Conv {
    /// The transpose of a convolution is another, with the taps reversed and the channels swapped.
    fn backward_values<T: Real>(
        self,
        [results, grad, weights]: [&[T]; 3],
        values_grad: [&mut [T]; 1],
    ) {
        let Self { inputs, outputs, .. } = self;
        let mut transposed = vec![T::of(0.0); (TAPS * outputs + 1) * inputs];
        for (row, weights) in weights.chunks_exact(outputs).take(TAPS * inputs).enumerate() {
            for (output, &weight) in weights.iter().enumerate() {
                transposed
                    [((TAPS - 1 - row / inputs) * outputs + output) * inputs + row % inputs] =
                    weight;
            }
        }
        let mut sums = vec![T::of(0.0); grad.len()];
        dispatch!(simd_level(), simd => self.activation.sum_grad(Native::zero(simd), [results, grad], &mut sums));
        Conv { inputs: outputs, outputs: inputs, activation: Activation::Linear, ..self }
            .cpu([&sums, &transposed], values_grad);
    }
}

#[inline(always)]
fn convolve_backward_weights<T: Real, V: Lanes<Scalar = T>>(
    conv: Conv,
    zero: V,
    [results, grad, values]: [&[T]; 3],
    weights_grad: &mut [T],
) {
    let Conv { inputs, outputs, activation, .. } = conv;
    // The inputs are padded to whole blocks, and the spare sums are dropped.
    let (tiles, blocks) = (conv.tiles(), inputs.div_ceil(INPUT_BLOCK));
    let mut at_points = vec![T::of(0.0); POINTS * RUN * inputs.next_multiple_of(V::LEN)];
    let mut grads = [[zero; RUN]; POINTS];
    for first in (0..outputs).step_by(V::LEN) {
        let (mut totals, mut bias) = (vec![[zero; INPUT_BLOCK]; POINTS * blocks], zero);
        for tiles in tiles.chunks(RUN) {
            spread::<V, RUN>(zero, tiles, values, inputs, &mut at_points);
            for index in 0..RUN {
                let mut sums = [zero; SPAN];
                for (cell, sum) in sums.iter_mut().enumerate() {
                    if let Some(item) = tiles.get(index).and_then(|tile| tile.item(cell)) {
                        let at = item * outputs + first;
                        *sum = zero.load_some(&grad[at..])
                            * activation.slope(zero.load_some(&results[at..]));
                        bias = bias + *sum;
                    }
                }
                for (grads, grad) in grads.iter_mut().zip(to_points(&OUTPUTS, sums)) {
                    grads[index] = grad;
                }
            }
            for (point, totals) in totals.chunks_exact_mut(blocks).enumerate() {
                for (input, total) in (0..).step_by(INPUT_BLOCK).zip(totals) {
                    let start = (input / V::LEN * POINTS + point) * RUN * V::LEN + input % V::LEN;
                    let (mut sums, line) =
                        (*total, &at_points[start..][..(RUN - 1) * V::LEN + INPUT_BLOCK]);
                    for (tile, &grad) in grads[point].iter().enumerate() {
                        for (lane, sum) in sums.iter_mut().enumerate() {
                            *sum = zero.splat(line[tile * V::LEN + lane]).mul_add(grad, *sum);
                        }
                    }
                    *total = sums;
                }
            }
        }
        for input in 0..inputs {
            let mut of_input = [zero; POINTS];
            for (point, total) in of_input.iter_mut().enumerate() {
                *total = totals.as_flattened()[point * blocks * INPUT_BLOCK + input];
            }
            for (tap, total) in from_points(&FILTER, of_input).into_iter().enumerate() {
                total.store_some(
                    &mut weights_grad[(tap * inputs + input) * outputs..][first..outputs],
                );
            }
        }
        bias.store_some(&mut weights_grad[TAPS * inputs * outputs + first..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, random};

    #[test]
    fn the_convolution_is_right_for_any_sizes_and_wraps_as_often_as_it_must() {
        for (rings, cells, inputs, outputs, dilation, activation) in [
            (2, 100, 18, 32, 3, Activation::Relu),
            (3, 13, 7, 37, 1, Activation::Relu),
            (2, 5, 3, 2, 9, Activation::Linear),
            (1, 37, 32, 3, 4, Activation::Linear),
        ] {
            let composed = |[values, weights]: [Matrix; 2]| {
                let tap = |tap: usize| {
                    let source = |item: usize| {
                        item / cells * cells
                            + (item + (tap + 10 * cells - TAPS / 2) * dilation) % cells
                    };
                    constant(&values, [rings * cells; 2], |item, other| {
                        f64::from(source(item) == other)
                    })
                    .matmul(values.clone())
                };
                let ones = constant(&values, [rings * cells, 1], |_, _| 1.0);
                let sums =
                    Matrix::cat((0..TAPS).map(tap).chain([ones]).collect(), 1).matmul(weights);
                activation.composed(sums)
            };
            let operands = [
                random([rings * cells, inputs], 1.0, 1),
                random([TAPS * inputs + 1, outputs], 0.5, 2),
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
            dilation: 3,
            activation: Activation::Relu,
        };
        assert_translates(&conv);
        for wants_values in [true, false] {
            assert_translates(&ConvBackward { conv, wants_values });
        }
    }
}
