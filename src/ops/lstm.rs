//! An LSTM's recurrence as one op. Shader: `shaders/ops/lstm.wgsl`.
//!
//! Hochreiter and Schmidhuber (1997), Neural Comput. 9, 1735.

use faer::MatRef;
use fearless_simd::dispatch;
use ndarray::{ArrayViewMut3, Axis};

use super::activation::{sigmoid, squash};
use super::dense::multiply;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, optional};
use super::{Matrix, cores, indices};
use crate::device::simd_level;
use crate::simd::{Lanes, Native, Real, Wide};

/// The sequences that a core takes at a time. Their gates and the weights fit its L1 cache.
const TILE: usize = 16;
/// The CPU kernel is also compiled for this size alone, which removes its bounds checks.
const USUAL_UNITS: usize = 32;

/// The inputs' share of the input, forget, candidate and output gates, bias included.
pub(crate) struct Drive<'a> {
    /// `[row, 4 · hidden]`.
    pub rows: Matrix,
    /// The row of each sequence at each step, step by step, unless the rows are in that order.
    pub places: Option<&'a [usize]>,
    /// `[sequence, 4 · hidden]`: taken from each of a sequence's rows.
    pub shift: Option<Matrix>,
}

impl From<Matrix> for Drive<'_> {
    fn from(rows: Matrix) -> Self {
        Self { rows, places: None, shift: None }
    }
}

/// Runs the recurrence from a zero state, and returns the `[steps · batch, hidden]` states, step by step.
///
/// `weights` is `[hidden, 4 · hidden]`.
pub(crate) fn lstm(Drive { rows, places, shift }: Drive, weights: Matrix, steps: usize) -> Matrix {
    let ([row_count, gates], [hidden, _]) = (rows.dims(), weights.dims());
    let batch = places.map_or(row_count, <[usize]>::len) / steps;
    assert!(gates == 4 * hidden && weights.dims()[1] == gates, "mismatched LSTM shapes");
    // A workgroup's lanes, the loop iterations that every driver allows, and an f32's whole numbers.
    assert!(
        hidden <= 256 && steps * (hidden + 2) <= 60_000 && row_count <= 1 << 24,
        "the LSTM is too large for one workgroup"
    );
    let (device, dtype) = (rows.device().inner(), rows.dtype());
    let kernel = Recur {
        steps,
        batch,
        hidden,
        is_placed: places.is_some(),
        is_shifted: shift.is_some(),
        is_taught: [&rows, &weights].into_iter().chain(&shift).any(Matrix::is_tracked),
    };
    let shift = shift.unwrap_or_else(|| Matrix::empty([1, 1], (&device, dtype)));
    let exact = Vec::from_iter(places.unwrap_or(&[0]).iter().map(|&place| place as f32));
    let shape = [1, exact.len()];
    let exact = Matrix::from_data(burn::tensor::TensorData::new(exact, shape), (&device, dtype));
    let [states, gates_saved, cells] = kernel.launch([&weights, &rows, &exact, &shift]);
    if !kernel.is_taught {
        return states;
    }

    let (saved_weights, places) =
        (weights.clone().inner(), places.map(|places| indices(places, &device)));
    with_gradient([rows, shift, weights], states.clone(), move |grad| {
        let [drive_grad] =
            RecurBackward(kernel).launch([&saved_weights, &gates_saved, &cells, &grad]);
        let weights_grad = match (steps - 1) * batch {
            0 => saved_weights.zeros_like(),
            later => states
                .narrow(0, 0, later)
                .transpose()
                .matmul(drive_grad.clone().narrow(0, batch, later)),
        };
        let shift_grad = kernel.is_shifted.then(|| {
            -drive_grad.clone().reshape([steps, batch * gates]).sum_dim(0).reshape([batch, gates])
        });
        let rows_grad = match places {
            Some(places) => Matrix::zeros([row_count, gates], (&device, dtype)).select_assign(
                0,
                places,
                drive_grad,
                burn::tensor::IndexingUpdateOp::Add,
            ),
            None => drive_grad,
        };
        [Some(rows_grad), shift_grad, Some(weights_grad)]
    })
}

#[derive(Clone, Copy)]
struct Recur {
    steps: usize,
    batch: usize,
    hidden: usize,
    is_placed: bool,
    is_shifted: bool,
    /// Whether the gates and cells are kept, for a backward pass.
    is_taught: bool,
}

impl Recur {
    fn entry(self, entry: &'static str) -> Dispatch {
        let sizes = [
            ("STEPS", self.steps),
            ("BATCH", self.batch),
            ("HIDDEN", self.hidden),
            ("IS_PLACED", self.is_placed.into()),
            ("IS_SHIFTED", self.is_shifted.into()),
            ("IS_TAUGHT", self.is_taught.into()),
        ];
        Dispatch::per_group(
            include_str!("../../shaders/ops/lstm.wgsl"),
            entry,
            &sizes,
            self.hidden,
            self.batch,
        )
    }

    fn products(self) -> usize {
        self.steps * self.batch * 4 * self.hidden * self.hidden
    }

    /// Cuts `[step, sequence, column]` values into tiles of sequences.
    fn tiles<T>(self, values: &mut [T]) -> impl Iterator<Item = Tile<'_, T>> {
        let columns = values.len() / (self.steps * self.batch);
        let mut rest = ArrayViewMut3::from_shape((self.steps, self.batch, columns), values).ok();
        std::iter::from_fn(move || {
            let all = rest.take().filter(|rest| rest.len_of(Axis(1)) > 0)?;
            let count = all.len_of(Axis(1)).min(TILE);
            let (tile, later) = all.split_at(Axis(1), count);
            rest = Some(later);
            Some(Tile(tile))
        })
    }
}

/// Some sequences' part of an output.
struct Tile<'a, T>(ArrayViewMut3<'a, T>);

impl<T> Tile<'_, T> {
    fn sequences(&self) -> usize {
        self.0.len_of(Axis(1))
    }

    fn at(&mut self, step: usize) -> &mut [T] {
        self.0.index_axis_mut(Axis(0), step).into_slice().expect("a step's rows are in order")
    }
}

impl Kernel<4, 3> for Recur {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        [(true, 1), (self.is_taught, 4), (self.is_taught, 1)]
            .map(|(kept, parts)| optional(kept, [self.steps * self.batch, parts * self.hidden]))
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("recur")
    }

    fn cpu<T: Real>(&self, inputs: [&[T]; 4], [hidden, gates, cells]: [&mut [T]; 3]) {
        let mut saved = self.is_taught.then(|| self.tiles(gates).zip(self.tiles(cells)));
        let tiles =
            self.tiles(hidden).map(|hidden| (hidden, saved.as_mut().and_then(Iterator::next)));
        cores::each(self.products(), (0..).step_by(TILE).zip(tiles), |(first, (hidden, saved))| {
            dispatch!(simd_level(), simd => {
                let zero = Wide(Native::zero(simd), Native::zero(simd));
                match self.hidden {
                    USUAL_UNITS => recur(Self { hidden: USUAL_UNITS, ..*self }, zero, first, inputs, hidden, saved),
                    _ => recur(*self, zero, first, inputs, hidden, saved),
                }
            });
        });
    }
}

/// The sequences of one tile, which starts at `first`.
#[inline(always)]
fn recur<T: Real, V: Lanes<Scalar = T>>(
    size: Recur,
    zero: V,
    first: usize,
    [weights, drive, places, shift]: [&[T]; 4],
    mut hidden: Tile<T>,
    mut saved: Option<(Tile<T>, Tile<T>)>,
) {
    let (count, units) = (hidden.sequences(), size.hidden);
    let weights = MatRef::from_row_major_slice(weights, units, 4 * units);
    let [mut gates, mut cells] = [4, 1].map(|parts| vec![T::of(0.0); parts * count * units]);
    for step in 0..size.steps {
        if step > 0 {
            let last = MatRef::from_row_major_slice(hidden.at(step - 1), count, units);
            multiply(&mut gates, last, weights);
        }
        for (sequence, gates) in (first..).zip(gates.chunks_exact_mut(4 * units)) {
            let row = step * size.batch + sequence;
            let row = if size.is_placed { places[row].f64() as usize } else { row };
            let drive = &drive[4 * row * units..][..4 * units];
            for unit in (0..units).step_by(V::LEN) {
                let width = (units - unit).min(V::LEN);
                let mut gate = [zero; 4];
                for (part, gate) in gate.iter_mut().enumerate() {
                    let at = part * units + unit;
                    *gate = zero.load_some(&gates[at..][..width])
                        + zero.load_some(&drive[at..][..width]);
                    if size.is_shifted {
                        *gate =
                            *gate - zero.load_some(&shift[4 * sequence * units + at..][..width]);
                    }
                }
                let gate = [sigmoid(gate[0]), sigmoid(gate[1]), squash(gate[2]), sigmoid(gate[3])];
                for (part, gate) in gate.into_iter().enumerate() {
                    gate.store_some(&mut gates[part * units + unit..][..width]);
                }
            }
        }
        // A pass of its own, since a core cannot overlap chains as long as the two together.
        let rows = cells.chunks_exact_mut(units).zip(hidden.at(step).chunks_exact_mut(units));
        for (gates, (cells, hidden)) in gates.chunks_exact(4 * units).zip(rows) {
            for unit in (0..units).step_by(V::LEN) {
                let mut gate = [zero; 4];
                for (gate, values) in gate.iter_mut().zip(gates.chunks_exact(units)) {
                    *gate = zero.load_some(&values[unit..]);
                }
                let cell = gate[1].mul_add(zero.load_some(&cells[unit..]), gate[0] * gate[2]);
                cell.store_some(&mut cells[unit..]);
                (gate[3] * squash(cell)).store_some(&mut hidden[unit..]);
            }
        }
        if let Some((saved_gates, saved_cells)) = &mut saved {
            saved_gates.at(step).copy_from_slice(&gates);
            saved_cells.at(step).copy_from_slice(&cells);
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

    fn cpu<T: Real>(&self, [weights, gates, cells, grad]: [&[T]; 4], [drive_grad]: [&mut [T]; 1]) {
        // A copy, so that the product reads its rows in order.
        let weights =
            MatRef::from_row_major_slice(weights, self.0.hidden, 4 * self.0.hidden).to_owned();
        let tiles = (0..).step_by(TILE).zip(self.0.tiles(drive_grad));
        cores::each(self.0.products(), tiles, |(first, drive_grad)| {
            dispatch!(simd_level(), simd => recur_backward(self.0, Wide(Native::zero(simd), Native::zero(simd)), first, weights.transpose(), [gates, cells, grad], drive_grad));
        });
    }
}

#[inline(always)]
fn recur_backward<T: Real, V: Lanes<Scalar = T>>(
    size: Recur,
    zero: V,
    first: usize,
    transposed: MatRef<T>,
    [gates, cells, hidden_grad]: [&[T]; 3],
    mut tile: Tile<T>,
) {
    let (Recur { steps, batch, hidden: units, .. }, sequences) = (size, tile.sequences());
    let one = zero + 1.0;
    let [mut carried_cell, mut carried_hidden] =
        [(); 2].map(|()| vec![T::of(0.0); sequences * units]);
    for step in (0..steps).rev() {
        let drive_grad = tile.at(step);
        for sequence in 0..sequences {
            let row = step * batch + first + sequence;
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
                    grad.store_some(
                        &mut drive_grad[(4 * sequence + part) * units + unit..][..count],
                    );
                }
            }
        }
        if step > 0 {
            let grad = MatRef::from_row_major_slice(drive_grad, sequences, 4 * units);
            multiply(&mut carried_hidden, grad, transposed);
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
            [(25, 4, 32, 1.0), (3, 5, 7, 1.0), (1, 2, 19, 1.0), (4, 3, 5, 200.0), (25, 83, 32, 1.0)]
        {
            let inputs =
                [random([steps * batch, 4 * units], size, 5), random([units, 4 * units], 0.3, 6)];
            assert_op_is_right(
                inputs,
                |[drive, weights]| lstm(drive.into(), weights, steps),
                |[drive, weights]| composed(drive, weights, steps),
            );
        }
    }

    #[test]
    fn sequences_may_share_rows_and_each_have_a_shift() {
        let (steps, batch, units) = (5, 37, 7);
        let places = Vec::from_iter((0..steps * batch).map(|place| place * place % 11));
        assert_op_is_right(
            [[12, 4 * units], [batch, 4 * units], [units, 4 * units]]
                .map(|shape| random(shape, 0.5, 7)),
            |[rows, shift, weights]| {
                lstm(Drive { rows, places: Some(&places), shift: Some(shift) }, weights, steps)
            },
            |[rows, shift, weights]| {
                let drive =
                    rows.select(0, indices(&places, &shift.device())) - shift.repeat_dim(0, steps);
                composed(drive, weights, steps)
            },
        );
    }

    #[test]
    fn the_shaders_translate() {
        let kernel = Recur {
            steps: 25,
            batch: 32,
            hidden: 32,
            is_placed: true,
            is_shifted: true,
            is_taught: true,
        };
        assert_translates(&kernel);
        assert_translates(&RecurBackward(kernel));
    }
}
