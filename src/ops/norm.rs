//! Layer normalisation. Shader: `shaders/ops/norm.wgsl`.
//!
//! Ba, Kiros and Hinton (2016), arXiv:1607.06450.

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use crate::simd::Real;

const EPSILON: f64 = 1e-5;

/// Gives each row zero mean and unit variance. `weights` is a row of gains, then one of biases.
pub(crate) fn layer_norm(values: Matrix, weights: Matrix) -> Matrix {
    let [rows, width] = values.dims();
    assert_eq!(weights.dims(), [2, width], "a gain and a bias for each column");
    let norm = Norm { rows, width };
    let [results, scores, scales] = norm.launch([&values, &weights]);
    let saved = weights.clone().inner();
    with_gradient([values, weights], results, move |grad| {
        NormBackward(norm).launch([&grad, &saved, &scores, &scales]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Norm {
    rows: usize,
    width: usize,
}

impl Norm {
    fn entry(self, entry: &'static str, items: usize) -> Dispatch {
        let sizes = [("ROWS", self.rows), ("WIDTH", self.width)];
        Dispatch::per_item(include_str!("../../shaders/ops/norm.wgsl"), entry, &sizes, items)
    }

    fn mean<T: Real>(self, of_column: impl Fn(usize) -> T) -> T {
        (0..self.width).fold(T::of(0.0), |sum, column| sum + of_column(column))
            / T::of(self.width as f64)
    }
}

impl Kernel<2, 3> for Norm {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        [[self.rows, self.width], [self.rows, self.width], [self.rows, 1]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("normalise", self.rows)
    }

    fn cpu<T: Real>(&self, [values, weights]: [&[T]; 2], [results, scores, scales]: [&mut [T]; 3]) {
        let (gains, biases) = weights.split_at(self.width);
        for (row, values) in values.chunks_exact(self.width).enumerate() {
            let mean = self.mean(|column| values[column]);
            let variance = self.mean(|column| (values[column] - mean).powi(2));
            scales[row] = T::of(1.0) / (variance + T::of(EPSILON)).sqrt();
            for (column, at) in (row * self.width..).take(self.width).enumerate() {
                scores[at] = (values[column] - mean) * scales[row];
                results[at] = scores[at] * gains[column] + biases[column];
            }
        }
    }
}

struct NormBackward(Norm);

impl Kernel<4, 2> for NormBackward {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[self.0.rows, self.0.width], [2, self.0.width]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("normalise_backward", self.0.rows.max(self.0.width))
    }

    fn cpu<T: Real>(
        &self,
        [grad, gains, scores, scales]: [&[T]; 4],
        [values_grad, weights_grad]: [&mut [T]; 2],
    ) {
        let width = self.0.width;
        for (row, (grad, scores)) in grad.chunks(width).zip(scores.chunks(width)).enumerate() {
            let along_mean = self.0.mean(|column| grad[column] * gains[column]);
            let along_scores = self.0.mean(|column| grad[column] * gains[column] * scores[column]);
            for column in 0..width {
                values_grad[row * width + column] = scales[row]
                    * (grad[column] * gains[column] - along_mean - scores[column] * along_scores);
                weights_grad[column] += grad[column] * scores[column];
                weights_grad[width + column] += grad[column];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, random};

    #[test]
    fn the_normalisation_is_right_for_any_sizes_and_scales() {
        let composed = |[values, weights]: [Matrix; 2]| {
            let centred = values.clone() - values.mean_dim(1);
            let deviation = (centred.clone().square().mean_dim(1) + EPSILON).sqrt();
            centred / deviation * weights.clone().narrow(0, 0, 1) + weights.narrow(0, 1, 1)
        };
        for (rows, width, size) in [(32, 32, 1.0), (3, 71, 1e3), (101, 5, 1e-2), (2, 1, 1.0)] {
            let inputs = [random([rows, width], size, 1), random([2, width], 1.0, 2)];
            assert_op_is_right(inputs, |[values, weights]| layer_norm(values, weights), composed);
        }
    }

    #[test]
    fn the_shaders_translate() {
        let norm = Norm { rows: 32, width: 32 };
        assert_translates(&norm);
        assert_translates(&NormBackward(norm));
    }
}
