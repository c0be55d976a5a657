//! One Adam step over a flat row of weights, with the gradient's norm clipped.
//! Shader: `shaders/ops/adam.wgsl`.
//!
//! Kingma and Ba (2015), arXiv:1412.6980.

use super::kernel::{Dispatch, Kernel};
use super::{Matrix, download};
use crate::error::{Error, Result};
use crate::simd::Real;

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// The settings of one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AdamStep {
    pub rate: f64,
    /// The whole gradient is scaled down to at most this length.
    pub max_norm: Option<f64>,
}

/// Weights and their running moments.
pub(crate) struct AdamState {
    /// `[1, count]`.
    pub weights: Matrix,
    moments: Matrix,
    /// The round's steps as the device counts them, and the sum of their losses.
    tally: Matrix,
    steps: i32,
    steps_in_round: usize,
}

impl AdamState {
    pub(crate) fn new(weights: Matrix) -> Self {
        let zeros = |shape| Matrix::zeros(shape, (&weights.device(), weights.dtype()));
        Self {
            moments: zeros([2, weights.dims()[1]]),
            tally: zeros([1, 2]),
            weights,
            steps: 0,
            steps_in_round: 0,
        }
    }

    /// `loss` is a column of shares, which count toward the round's mean.
    pub(crate) fn step(&mut self, grads: &Matrix, loss: &Matrix, step: AdamStep) {
        (self.steps, self.steps_in_round) = (self.steps + 1, self.steps_in_round + 1);
        let correction = (1.0 - BETA_2.powi(self.steps)).sqrt();
        let rate = step.rate * correction / (1.0 - BETA_1.powi(self.steps));
        let kernel = Adam {
            count: grads.dims()[1],
            is_clipped: step.max_norm.is_some(),
            shares: loss.dims()[0],
            settings: [
                rate,
                EPSILON * correction,
                step.max_norm.unwrap_or(1.0),
                (self.steps_in_round > 1).into(),
            ],
        };
        let norm = if kernel.is_clipped {
            grads.clone().square().sum().unsqueeze()
        } else {
            grads.clone()
        };
        [self.weights, self.moments, self.tally] =
            kernel.launch([&self.weights, &self.moments, grads, &norm, loss, &self.tally]);
    }

    /// Waits for the steps since the last call, and returns their mean loss.
    pub(crate) fn end_round(&mut self) -> Result<f64> {
        let (tally, steps) = (
            download(self.tally.clone())?.mapv(f64::from),
            std::mem::take(&mut self.steps_in_round) as f64,
        );
        match tally[[0, 0]] == steps {
            true => Ok(tally[[0, 1]] / steps),
            false => {
                Err(Error::device("the GPU dropped some steps; its driver may have been reset"))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Adam {
    count: usize,
    is_clipped: bool,
    shares: usize,
    /// The shader's `Settings`.
    settings: [f64; 4],
}

impl Kernel<6, 3> for Adam {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        [[1, self.count], [2, self.count], [1, 2]]
    }

    fn dispatch(&self) -> Dispatch {
        let sizes = [
            ("COUNT", self.count),
            ("IS_CLIPPED", self.is_clipped.into()),
            ("SHARES", self.shares),
        ];
        Dispatch::per_item(include_str!("../../shaders/ops/adam.wgsl"), "adam", &sizes, self.count)
            .with_words(self.settings.map(|setting| (setting as f32).to_bits()))
    }

    fn cpu<T: Real>(
        &self,
        [weights, moments, grads, squared_norm, loss, tally]: [&[T]; 6],
        [new_weights, new_moments, new_tally]: [&mut [T]; 3],
    ) {
        let [rate, epsilon, max_norm, carry] = self.settings.map(T::of);
        let sum = |parts: &[T]| parts.iter().fold(T::of(0.0), |sum, &part| sum + part);
        new_tally.copy_from_slice(&[carry * tally[0] + T::of(1.0), carry * tally[1] + sum(loss)]);
        let clip = if self.is_clipped {
            max_norm / squared_norm[0].sqrt().max(max_norm)
        } else {
            T::of(1.0)
        };
        let (means, squares) = moments.split_at(self.count);
        let (new_means, new_squares) = new_moments.split_at_mut(self.count);
        let before = weights.iter().zip(grads).zip(means.iter().zip(squares));
        let after = new_weights.iter_mut().zip(new_means.iter_mut().zip(new_squares));
        // A dead unit's moments decay for ever, and subnormal numbers are slow.
        let flush = |value: T| if value.f64().abs() < 1e-30 { T::of(0.0) } else { value };
        fearless_simd::dispatch!(crate::device::simd_level(), _simd => {
            for (((&weight, &grad), (&mean, &square)), (new_weight, (new_mean, new_square))) in before.zip(after) {
                let grad = grad * clip;
                *new_mean = flush(T::of(BETA_1) * mean + T::of(1.0 - BETA_1) * grad);
                *new_square = flush(T::of(BETA_2) * square + T::of(1.0 - BETA_2) * grad * grad);
                *new_weight = weight - rate * *new_mean / (new_square.sqrt() + epsilon);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use burn::optim::{AdamConfig, Optimizer};

    use super::*;
    use crate::ops::testing::{assert_close, assert_translates, devices, random, to_device};

    #[test]
    fn steps_match_burns_adam_with_and_without_clipping() {
        for device in devices() {
            for max_norm in [None, Some(1.0)] {
                let mut expected = to_device(&random([1, 131], 1.0, 9), &device);
                let mut ours = AdamState::new(expected.clone());
                let (theirs, mut state) = (AdamConfig::new().with_epsilon(1e-8).build(), None);
                for (seed, size) in [(1, 0.01), (2, 5.0), (3, 0.5), (4, 0.02)] {
                    let grads = random([1, 131], size, seed);
                    let loss = to_device(&ndarray::array![[size], [1.0]], &device);
                    ours.step(&to_device(&grads, &device), &loss, AdamStep { rate: 0.1, max_norm });
                    let clip =
                        max_norm.map_or(1.0, |limit| (limit / grads.pow2().sum().sqrt()).min(1.0));
                    (expected, state) =
                        theirs.step(0.1, expected, to_device(&(grads * clip), &device), state);
                }
                assert_close(&ours.weights, &expected, 1e-5, "weights");
                assert!((ours.end_round().unwrap() - 2.3825).abs() < 1e-5);
                // A step that was asked for and never ran.
                ours.steps_in_round = 1;
                assert!(matches!(ours.end_round(), Err(Error::Device(_))));
            }
        }
        let kernel = Adam { count: 1000, is_clipped: true, shares: 3, settings: [0.0; 4] };
        assert_translates(&kernel);
    }
}
