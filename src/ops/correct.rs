//! The twin recipe's outputs, from its network's heads. Shader: `shaders/ops/correct.wgsl`.

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use super::warp::{TAP_SHADER, taps};
use crate::simd::Real;

/// How the waves in one channel of the features are moved.
#[derive(Clone, Copy)]
pub(crate) struct Movement {
    pub cells: usize,
    pub channel: usize,
    /// The farthest, in cells.
    pub reach: usize,
    /// What the change is multiplied by.
    pub gain: f64,
}

/// Maps `[ring · cell, 4]` heads to `[3, ring · cell]`. The last head's softsign warps the waves, and
/// what that changes is added to the first two.
pub(crate) fn correct(heads: Matrix, features: Matrix, movement: Movement) -> Matrix {
    let [items, channels] = features.dims();
    assert_eq!(heads.dims(), [items, 4], "four heads for each cell");
    let kernel = Correct { items, channels, movement };
    let [outputs] = kernel.launch([&heads, &features]);
    let saved = heads.clone().inner();
    with_gradient([heads], outputs, move |grad| {
        CorrectBackward(kernel).launch([&saved, &features, &grad]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Correct {
    items: usize,
    channels: usize,
    movement: Movement,
}

impl Correct {
    fn entry(self, entry: &'static str) -> Dispatch {
        let Movement { cells, channel, reach, gain } = self.movement;
        let sizes = [
            ("ITEMS", self.items),
            ("CELLS", cells),
            ("REACH", reach),
            ("CHANNELS", self.channels),
            ("WAVES", channel),
        ];
        Dispatch::per_item(
            include_str!("../../shaders/ops/correct.wgsl"),
            entry,
            &sizes,
            self.items,
        )
        .including(TAP_SHADER)
        .with_words([(gain as f32).to_bits()])
    }

    /// Hands over each item, what moving the waves changes there, and its derivative by the last head.
    fn each_move<T: Real>(self, heads: &[T], features: &[T], mut take: impl FnMut(usize, T, T)) {
        let Movement { cells, channel, reach, gain } = self.movement;
        let (tap, gain) = (taps(cells, reach), T::of(gain));
        for ring in (0..self.items).step_by(cells) {
            let waves = |cell: usize| features[(ring + cell) * self.channels + channel];
            for cell in 0..cells {
                let head = heads[4 * (ring + cell) + 3];
                let softness = T::of((1.0 + head.f64().abs()).recip());
                let (left, right, weight) = tap(cell, head * softness);
                let rise = waves(right) - waves(left);
                let slope = rise * T::of(reach as f64) * softness * softness;
                take(ring + cell, gain * (waves(left) + weight * rise - waves(cell)), gain * slope);
            }
        }
    }
}

impl Kernel<2, 1> for Correct {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[3, self.items]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("correct")
    }

    fn cpu<T: Real>(&self, [heads, features]: [&[T]; 2], [outputs]: [&mut [T]; 1]) {
        self.each_move(heads, features, |item, change, _| {
            for (part, change) in [change, change, T::of(0.0)].into_iter().enumerate() {
                outputs[part * self.items + item] = heads[4 * item + part] + change;
            }
        });
    }
}

struct CorrectBackward(Correct);

impl Kernel<3, 1> for CorrectBackward {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.0.items, 4]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("correct_backward")
    }

    fn cpu<T: Real>(&self, [heads, features, grad]: [&[T]; 3], [heads_grad]: [&mut [T]; 1]) {
        self.0.each_move(heads, features, |item, _, slope| {
            let [waves, field, deviation] = [0, 1, 2].map(|part| grad[part * self.0.items + item]);
            heads_grad[4 * item..][..4].copy_from_slice(&[
                waves,
                field,
                deviation,
                (waves + field) * slope,
            ]);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, random};
    use crate::ops::warp;

    #[test]
    fn it_is_the_warp_of_a_softsign() {
        let (movement, items) = (Movement { cells: 37, channel: 2, reach: 3, gain: 1.7 }, 3 * 37);
        let features = |like: &Matrix| {
            constant(like, [items, 5], |row, column| ((7 * row + column) as f64).sin())
        };
        let composed = |[heads]: [Matrix; 1]| {
            let waves = features(&heads).narrow(1, 2, 1).reshape([3, 37]);
            let heads = heads.transpose();
            let shift = heads.clone().narrow(0, 3, 1).reshape([3, 37]);
            let moved = warp(waves.clone(), shift.clone() / (shift.abs() + 1.0), 3) - waves;
            let corrections = heads.clone().narrow(0, 0, 2) + moved.reshape([1, items]) * 1.7;
            Matrix::cat(vec![corrections, heads.narrow(0, 2, 1)], 0)
        };
        assert_op_is_right(
            [random([items, 4], 3.0, 1)],
            |[heads]| correct(heads.clone(), features(&heads), movement),
            composed,
        );
        let kernel = Correct { items, channels: 5, movement };
        assert_translates(&kernel);
        assert_translates(&CorrectBackward(kernel));
    }
}
