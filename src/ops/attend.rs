//! A softmax-weighted mean over a sequence's steps. Shader: `shaders/ops/attend.wgsl`.

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use crate::simd::Real;

/// Averages `states`, `[steps · batch, width]`, by the softmax of `scores`, `[batch, steps]`.
pub(crate) fn attend(scores: Matrix, states: Matrix) -> Matrix {
    let ([batch, steps], [rows, width]) = (scores.dims(), states.dims());
    assert_eq!(rows, steps * batch, "a score for each state");
    let kernel = Attend { steps, batch, width };
    let [means, shares] = kernel.launch([&scores, &states]);
    let saved = [states.clone().inner(), means.clone()];
    with_gradient([scores, states], means, move |grad| {
        AttendBackward(kernel).launch([&grad, &saved[0], &saved[1], &shares]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Attend {
    steps: usize,
    batch: usize,
    width: usize,
}

impl Attend {
    fn entry(self, entry: &'static str, items: usize) -> Dispatch {
        let sizes = [("STEPS", self.steps), ("BATCH", self.batch), ("WIDTH", self.width)];
        Dispatch::per_item(include_str!("../../shaders/ops/attend.wgsl"), entry, &sizes, items)
    }

    fn state(self, step: usize, sequence: usize) -> std::ops::Range<usize> {
        let first = (step * self.batch + sequence) * self.width;
        first..first + self.width
    }
}

impl Kernel<2, 2> for Attend {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[self.batch, self.width], [self.batch, self.steps]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("attend", self.batch * self.width)
    }

    fn cpu<T: Real>(&self, [scores, states]: [&[T]; 2], [means, shares]: [&mut [T]; 2]) {
        let outputs = means.chunks_mut(self.width).zip(shares.chunks_mut(self.steps));
        for (sequence, (scores, (mean, shares))) in
            scores.chunks(self.steps).zip(outputs).enumerate()
        {
            let top = scores.iter().fold(scores[0], |top, &score| top.max(score));
            shares.iter_mut().zip(scores).for_each(|(share, &score)| *share = (score - top).exp());
            let total = shares.iter().fold(T::of(0.0), |total, &share| total + share);
            for (step, share) in shares.iter_mut().enumerate() {
                *share /= total;
                for (mean, &state) in mean.iter_mut().zip(&states[self.state(step, sequence)]) {
                    *mean += *share * state;
                }
            }
        }
    }
}

struct AttendBackward(Attend);

impl Kernel<4, 2> for AttendBackward {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        let Attend { steps, batch, width } = self.0;
        [[batch, steps], [steps * batch, width]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("attend_backward", self.0.steps * self.0.batch)
    }

    fn cpu<T: Real>(
        &self,
        [grad, states, means, shares]: [&[T]; 4],
        [scores_grad, states_grad]: [&mut [T]; 2],
    ) {
        let Attend { steps, width, .. } = self.0;
        for (sequence, (grad, mean)) in grad.chunks(width).zip(means.chunks(width)).enumerate() {
            for step in 0..steps {
                let (span, share) = (self.0.state(step, sequence), shares[sequence * steps + step]);
                let pulls = grad.iter().zip(&states[span.clone()]).zip(mean);
                scores_grad[sequence * steps + step] = share
                    * pulls.fold(T::of(0.0), |sum, ((&grad, &state), &mean)| {
                        sum + grad * (state - mean)
                    });
                states_grad[span]
                    .iter_mut()
                    .zip(grad)
                    .for_each(|(slot, &grad)| *slot = share * grad);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::softmax;

    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, random};

    #[test]
    fn the_mean_is_right_for_any_sizes_and_for_large_scores() {
        for (steps, batch, width, size) in [(25, 4, 32, 1.0), (37, 3, 5, 300.0), (1, 71, 3, 1.0)] {
            let composed = |[scores, states]: [Matrix; 2]| {
                let shares = softmax(scores, 1).transpose().reshape([steps * batch, 1]);
                (states * shares).reshape([steps, batch * width]).sum_dim(0).reshape([batch, width])
            };
            let inputs = [random([batch, steps], size, 1), random([steps * batch, width], 1.0, 2)];
            assert_op_is_right(inputs, |[scores, states]| attend(scores, states), composed);
        }
    }

    #[test]
    fn the_shaders_translate() {
        let kernel = Attend { steps: 25, batch: 32, width: 32 };
        assert_translates(&kernel);
        assert_translates(&AttendBackward(kernel));
    }
}
