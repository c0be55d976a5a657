//! An LSTM's recurrence as one op. Twin: `shaders/ops/lstm.wgsl`.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::dispatch;

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use crate::device::simd_level;
use crate::simd::{Lanes, Native, Real};

/// Runs the recurrence from a zero state, and returns the hidden state at every step.
///
/// `drive` is `[steps · batch, 4 · hidden]`, step by step: the inputs' share of the input, forget,
/// candidate and output gates, bias included. `weights` is `[hidden, 4 · hidden]`.
pub(crate) fn lstm(drive: Matrix, weights: Matrix, steps: usize) -> Matrix {
    let ([rows, gates], [hidden, _]) = (drive.dims(), weights.dims());
    assert!(
        rows.is_multiple_of(steps) && gates == 4 * hidden && weights.dims()[1] == gates,
        "mismatched LSTM shapes"
    );
    // A workgroup's lanes, and the loop iterations that every driver allows one invocation.
    assert!(
        hidden <= 256 && steps * (hidden + 2) <= 60_000,
        "the LSTM is too large for one workgroup"
    );
    let kernel = Recur { steps, batch: rows / steps, hidden };
    let [states, gates, cells] = kernel.launch([&weights, &drive]);
    let saved_weights = weights.clone().inner();
    with_gradient([drive, weights], states.clone(), move |grad| {
        let [drive_grad] = RecurBackward(kernel).launch([&saved_weights, &gates, &cells, &grad]);
        let weights_grad = match rows - kernel.batch {
            0 => saved_weights.zeros_like(),
            later => states.narrow(0, 0, later).transpose().matmul(drive_grad.clone().narrow(
                0,
                kernel.batch,
                later,
            )),
        };
        [Some(drive_grad), Some(weights_grad)]
    })
}

#[derive(Clone, Copy)]
struct Recur {
    steps: usize,
    batch: usize,
    hidden: usize,
}

impl Recur {
    fn entry(self, entry: &'static str) -> Dispatch {
        let sizes = [("STEPS", self.steps), ("BATCH", self.batch), ("HIDDEN", self.hidden)];
        Dispatch::per_group(
            include_str!("../../shaders/ops/lstm.wgsl"),
            entry,
            &sizes,
            self.hidden,
            self.batch,
        )
    }
}

#[inline(always)]
fn sigmoid<V: Lanes>(x: V) -> V {
    ((x * -std::f64::consts::LOG2_E).exp2() + 1.0).recip()
}

#[inline(always)]
fn squash<V: Lanes>(x: V) -> V {
    sigmoid(x * 2.0) * 2.0 - 1.0
}

impl Kernel<2, 3> for Recur {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        [1, 4, 1].map(|parts| [self.steps * self.batch, parts * self.hidden])
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("recur")
    }

    fn twin<T: Real>(&self, inputs: [&[T]; 2], outputs: [&mut [T]; 3]) {
        dispatch!(simd_level(), simd => recur(*self, Native::zero(simd), inputs, outputs));
    }
}

#[inline(always)]
fn recur<T: Real, V: Lanes<Scalar = T>>(
    size: Recur,
    zero: V,
    [weights, drive]: [&[T]; 2],
    [hidden, gates, cells]: [&mut [T]; 3],
) {
    let Recur { steps, batch, hidden: units } = size;
    let weights = MatRef::from_row_major_slice(weights, units, 4 * units);
    gates.copy_from_slice(drive);
    for step in 0..steps {
        if step > 0 {
            let last = MatRef::from_row_major_slice(
                &hidden[(step - 1) * batch * units..][..batch * units],
                batch,
                units,
            );
            let sums = MatMut::from_row_major_slice_mut(
                &mut gates[step * batch * 4 * units..][..batch * 4 * units],
                batch,
                4 * units,
            );
            matmul(sums, Accum::Add, last, weights, T::of(1.0), Par::Seq);
        }
        for row in step * batch..(step + 1) * batch {
            for unit in (0..units).step_by(V::LEN) {
                let (count, at, slot) =
                    ((units - unit).min(V::LEN), row * units + unit, 4 * row * units + unit);
                let mut gate = [zero; 4];
                for (part, gate) in gate.iter_mut().enumerate() {
                    let values = &mut gates[slot + part * units..][..count];
                    let sum = zero.load_some(values);
                    *gate = if part == 2 { squash(sum) } else { sigmoid(sum) };
                    gate.store_some(values);
                }
                let before = if step > 0 {
                    zero.load_some(&cells[at - batch * units..][..count])
                } else {
                    zero
                };
                let cell = gate[1].mul_add(before, gate[0] * gate[2]);
                cell.store_some(&mut cells[at..][..count]);
                (gate[3] * squash(cell)).store_some(&mut hidden[at..][..count]);
            }
        }
    }
}

struct RecurBackward(Recur);

impl Kernel<4, 1> for RecurBackward {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.0.steps * self.0.batch, 4 * self.0.hidden]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("recur_backward")
    }

    fn twin<T: Real>(&self, inputs: [&[T]; 4], [drive_grad]: [&mut [T]; 1]) {
        dispatch!(simd_level(), simd => recur_backward(self.0, Native::zero(simd), inputs, drive_grad));
    }
}

#[inline(always)]
fn recur_backward<T: Real, V: Lanes<Scalar = T>>(
    size: Recur,
    zero: V,
    [weights, gates, cells, hidden_grad]: [&[T]; 4],
    drive_grad: &mut [T],
) {
    let Recur { steps, batch, hidden: units } = size;
    let one = zero + 1.0;
    // A copy, so that the product reads its rows in order.
    let transposed = MatRef::from_row_major_slice(weights, units, 4 * units).to_owned();
    let (mut carried_cell, mut carried_hidden) =
        (vec![T::of(0.0); batch * units], vec![T::of(0.0); batch * units]);
    for step in (0..steps).rev() {
        for sequence in 0..batch {
            let row = step * batch + sequence;
            for unit in (0..units).step_by(V::LEN) {
                let (count, at, slot) =
                    ((units - unit).min(V::LEN), row * units + unit, 4 * row * units + unit);
                let carried = sequence * units + unit..sequence * units + unit + count;
                let mut gate = [zero; 4];
                for (part, gate) in gate.iter_mut().enumerate() {
                    *gate = zero.load_some(&gates[slot + part * units..][..count]);
                }
                let before = if step > 0 {
                    zero.load_some(&cells[at - batch * units..][..count])
                } else {
                    zero
                };
                let squashed = squash(zero.load_some(&cells[at..][..count]));
                let output_grad = zero.load_some(&hidden_grad[at..][..count])
                    + zero.load_some(&carried_hidden[carried.clone()]);
                let cell_grad = zero.load_some(&carried_cell[carried.clone()])
                    + output_grad * gate[3] * (one - squashed * squashed);
                let grad = [
                    cell_grad * gate[2] * gate[0] * (one - gate[0]),
                    cell_grad * before * gate[1] * (one - gate[1]),
                    cell_grad * gate[0] * (one - gate[2] * gate[2]),
                    output_grad * squashed * gate[3] * (one - gate[3]),
                ];
                (cell_grad * gate[1]).store_some(&mut carried_cell[carried]);
                for (part, grad) in grad.iter().enumerate() {
                    grad.store_some(&mut drive_grad[slot + part * units..][..count]);
                }
            }
        }
        if step > 0 {
            let grad = MatRef::from_row_major_slice(
                &drive_grad[step * batch * 4 * units..][..batch * 4 * units],
                batch,
                4 * units,
            );
            let carried = MatMut::from_row_major_slice_mut(&mut carried_hidden, batch, units);
            matmul(carried, Accum::Replace, grad, transposed.transpose(), T::of(1.0), Par::Seq);
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::sigmoid;

    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, random};

    fn composed(drive: Matrix, weights: Matrix, steps: usize) -> Matrix {
        let (batch, units) = (drive.dims()[0] / steps, weights.dims()[0]);
        let mut hidden = drive.clone().narrow(0, 0, batch).narrow(1, 0, units).zeros_like();
        let mut cell = hidden.clone();
        let states = drive.chunk(steps, 0).into_iter().map(|drive| {
            let [input, forget, candidate, output] =
                (drive + hidden.clone().matmul(weights.clone())).chunk(4, 1).try_into().unwrap();
            cell = sigmoid(forget) * cell.clone() + sigmoid(input) * Matrix::tanh(candidate);
            hidden = sigmoid(output) * cell.clone().tanh();
            hidden.clone()
        });
        Matrix::cat(states.collect(), 0)
    }

    #[test]
    fn the_recurrence_is_right_for_any_size_and_for_saturated_gates() {
        for (steps, batch, units, size) in
            [(25, 4, 32, 1.0), (3, 5, 7, 1.0), (1, 2, 19, 1.0), (4, 3, 5, 200.0)]
        {
            let inputs =
                [random([steps * batch, 4 * units], size, 5), random([units, 4 * units], 0.3, 6)];
            assert_op_is_right(
                inputs,
                |[drive, weights]| lstm(drive, weights, steps),
                |[drive, weights]| composed(drive, weights, steps),
            );
        }
    }

    #[test]
    fn the_shaders_translate() {
        let kernel = Recur { steps: 25, batch: 32, hidden: 32 };
        assert_translates(&kernel);
        assert_translates(&RecurBackward(kernel));
    }
}
