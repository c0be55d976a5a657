//! Losses, each in one pass with its slopes. Shader: `shaders/ops/loss.wgsl`.
//!
//! A loss is a column of shares, one for each row, and stands for their sum.

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, SUMMING_LANES};
use crate::simd::Real;

/// The mean square of the difference from these rows of a table.
pub(crate) fn squared_error(values: Matrix, table: &Matrix, picks: &[usize]) -> Matrix {
    assert_eq!(values.dims(), [picks.len(), table.dims()[1]], "a target for each value");
    shares(Kind::SquaredError, values, table, picks)
}

/// The mean magnitude.
pub(crate) fn magnitude(values: Matrix) -> Matrix {
    shares(Kind::Magnitude, values.clone(), &values, &[0])
}

/// The mean cross-entropy of the first `real` rows of log-odds as true, plus that of the rest as false.
pub(crate) fn cross_entropy(log_odds: Matrix, real: usize) -> Matrix {
    shares(Kind::CrossEntropy(real), log_odds.clone(), &log_odds, &[0])
}

fn shares(kind: Kind, values: Matrix, table: &Matrix, picks: &[usize]) -> Matrix {
    let kernel = Loss { kind, shape: values.dims(), targets: table.dims()[1], picks };
    let [shares, slopes] = kernel.launch([&values, table]);
    with_gradient([values], shares, move |grad| [Some(slopes * grad)])
}

#[derive(Clone, Copy)]
enum Kind {
    SquaredError,
    Magnitude,
    CrossEntropy(usize),
}

struct Loss<'a> {
    kind: Kind,
    shape: [usize; 2],
    targets: usize,
    picks: &'a [usize],
}

impl Kernel<2, 2> for Loss<'_> {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[self.shape[0], 1], self.shape]
    }

    fn dispatch(&self) -> Dispatch {
        let ([rows, columns], [kind, real]) = (
            self.shape,
            match self.kind {
                Kind::SquaredError => [0, 0],
                Kind::Magnitude => [1, 0],
                Kind::CrossEntropy(real) => [2, real],
            },
        );
        let sizes = [
            ("ROWS", rows),
            ("COLUMNS", columns),
            ("TARGETS", self.targets),
            ("KIND", kind),
            ("REAL", real),
        ];
        let lanes = columns.div_ceil(4).next_power_of_two().min(SUMMING_LANES);
        Dispatch::per_group(
            include_str!("../../shaders/ops/loss.wgsl"),
            "loss",
            &sizes,
            lanes,
            rows,
        )
        .with_words(self.picks.iter().map(|&pick| pick as u32))
    }

    fn cpu<T: Real>(&self, [values, table]: [&[T]; 2], [shares, slopes]: [&mut [T]; 2]) {
        let [rows, columns] = self.shape;
        let picked = |pick: usize| &table[pick * self.targets..][..self.targets];
        let (mean, squared) =
            (((rows * columns) as f64).recip(), |error: f64| [error * error, 2.0 * error]);
        for (row, (share, slopes)) in shares.iter_mut().zip(slopes.chunks_mut(columns)).enumerate()
        {
            let own = values[row * columns..][..columns].iter().map(|value| value.f64());
            *share = match self.kind {
                Kind::SquaredError => {
                    let errors = own
                        .zip(picked(self.picks[row]))
                        .map(|(value, target)| value - target.f64());
                    total(mean, errors.map(squared), slopes)
                }
                Kind::Magnitude => total(
                    mean,
                    own.map(|value| [value.abs(), f64::from(value != 0.0).copysign(value)]),
                    slopes,
                ),
                Kind::CrossEntropy(real) => {
                    let (wrong, count) = if row < real { (-1.0, real) } else { (1.0, rows - real) };
                    let term = |odds: f64| {
                        [
                            0.5 * (odds + odds.abs()) + (-odds.abs()).exp().ln_1p(),
                            wrong / (1.0 + (-odds).exp()),
                        ]
                    };
                    total(
                        ((count * columns) as f64).recip(),
                        own.map(|value| term(wrong * value)),
                        slopes,
                    )
                }
            };
        }
    }
}

/// Sums some terms and keeps their slopes, both times a weight.
fn total<T: Real>(weight: f64, terms: impl Iterator<Item = [f64; 2]>, slopes: &mut [T]) -> T {
    let keep = |([term, slope], kept): ([f64; 2], &mut T)| {
        *kept = T::of(weight * slope);
        term
    };
    T::of(weight * terms.zip(slopes).map(keep).sum::<f64>())
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::log_sigmoid;

    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, random};

    fn table(like: &Matrix, rows: &[usize], columns: usize) -> Matrix {
        constant(like, [rows.len(), columns], |row, column| {
            ((11 * rows[row] + column) as f64).sin()
        })
    }

    #[test]
    fn each_loss_is_its_formula() {
        let picks = [3, 0, 3];
        assert_op_is_right(
            [random([3, 1100], 1.0, 1)],
            |[values]| squared_error(values.clone(), &table(&values, &[0, 1, 2, 3], 1100), &picks),
            |[values]| (values.clone() - table(&values, &picks, 1100)).square().sum_dim(1) / 3300.0,
        );
        assert_op_is_right(
            [random([5, 7], 1.0, 2)],
            |[values]| magnitude(values),
            |[values]| values.abs().sum_dim(1) / 35.0,
        );
        assert_op_is_right(
            [random([5, 1], 30.0, 3)],
            |[odds]| cross_entropy(odds, 2),
            |[odds]| {
                let (real, fake) = (odds.clone().narrow(0, 0, 2), odds.narrow(0, 2, 3));
                -Matrix::cat(vec![log_sigmoid(real) / 2.0, log_sigmoid(-fake) / 3.0], 0)
            },
        );
        for kind in [Kind::SquaredError, Kind::Magnitude, Kind::CrossEntropy(3)] {
            assert_translates(&Loss { kind, shape: [3, 100], targets: 100, picks: &picks });
        }
    }
}
