//! One Adam step over a flat row of weights, with the gradient's norm clipped.
//! Shader: `shaders/ops/adam.wgsl`.
//!
//! Kingma and Ba (2015), arXiv:1412.6980.

use super::Matrix;
use super::kernel::{Dispatch, Kernel};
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
    steps: i32,
}

impl AdamState {
    pub(crate) fn new(weights: Matrix) -> Self {
        Self { moments: weights.zeros_like().repeat_dim(0, 2), weights, steps: 0 }
    }

    pub(crate) fn step(&mut self, grads: &Matrix, step: AdamStep) {
        self.steps += 1;
        let correction = (1.0 - BETA_2.powi(self.steps)).sqrt();
        let rate = step.rate * correction / (1.0 - BETA_1.powi(self.steps));
        let options = (&grads.device(), grads.dtype());
        let settings = Matrix::from_data(
            [[rate, EPSILON * correction, step.max_norm.unwrap_or(1.0)]],
            options,
        );
        let squared_norm = match step.max_norm {
            Some(_) => grads.clone().square().sum().unsqueeze(),
            None => Matrix::zeros([1, 1], options),
        };
        let kernel = Adam { count: grads.dims()[1] };
        [self.weights, self.moments] =
            kernel.launch([&self.weights, &self.moments, grads, &squared_norm, &settings]);
    }
}

struct Adam {
    count: usize,
}

impl Kernel<5, 2> for Adam {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[1, self.count], [2, self.count]]
    }

    fn dispatch(&self) -> Dispatch {
        Dispatch::per_item(
            include_str!("../../shaders/ops/adam.wgsl"),
            "adam",
            &[("COUNT", self.count)],
            self.count,
        )
    }

    fn cpu<T: Real>(
        &self,
        [weights, moments, grads, squared_norm, settings]: [&[T]; 5],
        [new_weights, new_moments]: [&mut [T]; 2],
    ) {
        let [rate, epsilon, max_norm] = [settings[0], settings[1], settings[2]];
        let clip = max_norm / squared_norm[0].sqrt().max(max_norm);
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
                    ours.step(&to_device(&grads, &device), AdamStep { rate: 0.1, max_norm });
                    let clip =
                        max_norm.map_or(1.0, |limit| (limit / grads.pow2().sum().sqrt()).min(1.0));
                    (expected, state) =
                        theirs.step(0.1, expected, to_device(&(grads * clip), &device), state);
                }
                assert_close(&ours.weights, &expected, 1e-5, "weights");
            }
        }
        assert_translates(&Adam { count: 1000 });
    }
}
