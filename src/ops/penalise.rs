//! The paper's HF loss (its equation 28), from its parts' shares. Shader: `shaders/ops/penalise.wgsl`.

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use crate::simd::Real;

/// The sum of `errors`, the square of what that of `magnitudes` exceeds `limit` by, and `sparsity`
/// times the mean of `penalties`. All three are columns.
pub(crate) fn penalise(
    [errors, magnitudes, penalties]: [Matrix; 3],
    limit: f64,
    sparsity: f64,
) -> Matrix {
    let kernel = Penalise { rows: errors.dims()[0], limit, sparsity };
    let [total, excess] = kernel.launch([&errors, &magnitudes, &penalties]);
    with_gradient([errors, magnitudes, penalties], total, move |grad| {
        PenaliseBackward(kernel).launch([&grad, &excess]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Penalise {
    rows: usize,
    limit: f64,
    sparsity: f64,
}

impl Penalise {
    fn entry(self, entry: &'static str) -> Dispatch {
        Dispatch::per_item(
            include_str!("../../shaders/ops/penalise.wgsl"),
            entry,
            &[("ROWS", self.rows)],
            self.rows,
        )
        .with_words([self.limit, self.sparsity].map(|setting| (setting as f32).to_bits()))
    }
}

impl Kernel<3, 2> for Penalise {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[1, 1]; 2]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("penalise")
    }

    fn cpu<T: Real>(&self, parts: [&[T]; 3], [total, excess]: [&mut [T]; 2]) {
        let [error, magnitude, penalty] =
            parts.map(|shares| shares.iter().map(|share| share.f64()).sum::<f64>());
        let over = (magnitude - self.limit).max(0.0);
        total[0] = T::of(error + over * over + self.sparsity * penalty / self.rows as f64);
        excess[0] = T::of(over);
    }
}

struct PenaliseBackward(Penalise);

impl Kernel<2, 3> for PenaliseBackward {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        [[self.0.rows, 1]; 3]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("penalise_backward")
    }

    fn cpu<T: Real>(&self, [grad, excess]: [&[T]; 2], parts: [&mut [T]; 3]) {
        let slopes = [1.0, 2.0 * excess[0].f64(), self.0.sparsity / self.0.rows as f64];
        parts.into_iter().zip(slopes).for_each(|(part, slope)| part.fill(grad[0] * T::of(slope)));
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::relu;

    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, random};

    #[test]
    fn it_is_the_formula_on_either_side_of_the_limit() {
        for limit in [-9.0, 9.0] {
            assert_op_is_right(
                [1, 2, 3].map(|seed| random([7, 1], 1.0, seed)),
                |parts| penalise(parts, limit, 0.3),
                |[errors, magnitudes, penalties]| {
                    errors.sum_dim(0)
                        + relu(magnitudes.sum_dim(0) - limit).square()
                        + penalties.mean_dim(0) * 0.3
                },
            );
        }
        let kernel = Penalise { rows: 32, limit: 1.0, sparsity: 1.0 };
        assert_translates(&kernel);
        assert_translates(&PenaliseBackward(kernel));
    }
}
