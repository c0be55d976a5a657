//! An LSTM's recurrence as one op. Shader: `shaders/ops/lstm.wgsl`.
//!
//! Hochreiter and Schmidhuber (1997), Neural Comput. 9, 1735.

use faer::MatRef;
use fearless_simd::dispatch;
use ndarray::{ArrayViewMut3, Axis};

use super::activation::{sigmoid, squash};
use super::dense::multiply;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, SUMMING_LANES, optional, share_sums};
use super::{Matrix, cores};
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
    /// The first of some more rows: one that is taken from each sequence's own, and then one that is
    /// added to all. It needs `places`.
    pub shifts: Option<usize>,
}

impl From<Matrix> for Drive<'_> {
    fn from(rows: Matrix) -> Self {
        Self { rows, places: None, shifts: None }
    }
}

/// Runs the recurrence from a zero state, and returns the `[steps · batch, hidden]` states, step by step.
///
/// `weights` is `[hidden, 4 · hidden]`.
pub(crate) fn lstm(Drive { rows, places, shifts }: Drive, weights: Matrix, steps: usize) -> Matrix {
    let ([row_count, gates], [hidden, _]) = (rows.dims(), weights.dims());
    let batch = places.map_or(row_count, <[usize]>::len) / steps;
    assert!(gates == 4 * hidden && weights.dims()[1] == gates, "mismatched LSTM shapes");
    // A workgroup's lanes, and the loop iterations that every driver allows.
    assert!(
        hidden <= 256 && steps * (hidden + 2) <= 60_000,
        "the LSTM is too large for one workgroup"
    );
    let is_taught = rows.is_tracked() || weights.is_tracked();
    let size = Size { steps, batch, hidden, rows: row_count, shifts, is_taught };
    let [states, gates, cells] = Recur(size, places).launch([&weights, &rows]);
    if !is_taught {
        return states;
    }

    let (saved, places) = (weights.clone().inner(), places.map(<[usize]>::to_vec));
    with_gradient([rows, weights], states.clone(), move |grad| {
        let [drive_grad] = RecurBackward(size).launch([&saved, &gates, &cells, &grad]);
        let [rows_grad, weights_grad] =
            Totals(size, places.as_deref()).launch([&states, &drive_grad]);
        [Some(if places.is_some() { rows_grad } else { drive_grad }), Some(weights_grad)]
    })
}

#[derive(Clone, Copy)]
struct Size {
    steps: usize,
    batch: usize,
    hidden: usize,
    rows: usize,
    shifts: Option<usize>,
    /// Whether the gates and cells are kept, for a backward pass.
    is_taught: bool,
}

/// The recurrence, and its drive's places.
struct Recur<'a>(Size, Option<&'a [usize]>);

impl Size {
    /// Sizes that change from batch to batch are words, since each constant costs a compilation.
    fn entry(self, entry: &'static str, is_placed: bool, [lanes, groups]: [usize; 2]) -> Dispatch {
        let sizes = [
            ("STEPS", self.steps),
            ("BATCH", self.batch),
            ("HIDDEN", self.hidden),
            ("IS_PLACED", is_placed.into()),
            ("IS_SHIFTED", self.shifts.is_some().into()),
            ("IS_TAUGHT", self.is_taught.into()),
            ("PARTS", self.weight_sums()[0]),
        ];
        Dispatch::per_group(
            include_str!("../../shaders/ops/lstm.wgsl"),
            entry,
            &sizes,
            lanes,
            groups,
        )
    }

    /// The sums for the weights' gradient, and for that of the row that is added to all.
    fn weight_sums(self) -> [usize; 2] {
        share_sums((self.hidden + 1) * 4 * self.hidden, self.steps * self.batch)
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

impl Kernel<2, 3> for Recur<'_> {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        let Size { steps, batch, hidden, is_taught, .. } = self.0;
        [(true, 1), (is_taught, 4), (is_taught, 1)]
            .map(|(kept, parts)| optional(kept, [steps * batch, parts * hidden]))
    }

    fn dispatch(&self) -> Dispatch {
        let &Self(size, places) = self;
        let words =
            size.shifts.or(Some(0)).into_iter().chain(places.into_iter().flatten().copied());
        size.entry("recur", places.is_some(), [size.hidden, size.batch])
            .with_words(words.map(|word| word as u32))
    }

    fn cpu<T: Real>(&self, [weights, drive]: [&[T]; 2], [hidden, gates, cells]: [&mut [T]; 3]) {
        let (&Self(size, places), width) = (self, 4 * self.0.hidden);
        let mut shift = Vec::new();
        if let Some(first) = size.shifts {
            let (own, common) = drive[first * width..].split_at(size.batch * width);
            own.chunks(width).for_each(|own| {
                shift.extend(own.iter().zip(common).map(|(&own, &common)| own - common))
            });
        }
        let inputs = ([weights, drive, &shift], places);
        let mut saved = size.is_taught.then(|| size.tiles(gates).zip(size.tiles(cells)));
        let tiles =
            size.tiles(hidden).map(|hidden| (hidden, saved.as_mut().and_then(Iterator::next)));
        cores::each(size.products(), (0..).step_by(TILE).zip(tiles), |(first, (hidden, saved))| {
            dispatch!(simd_level(), simd => {
                let zero = Wide(Native::zero(simd), Native::zero(simd));
                match size.hidden {
                    USUAL_UNITS => recur(Size { hidden: USUAL_UNITS, ..size }, zero, first, inputs, hidden, saved),
                    _ => recur(size, zero, first, inputs, hidden, saved),
                }
            });
        });
    }
}

/// The sequences of one tile, which starts at `first`.
#[inline(always)]
fn recur<T: Real, V: Lanes<Scalar = T>>(
    size: Size,
    zero: V,
    first: usize,
    ([weights, drive, shift], places): ([&[T]; 3], Option<&[usize]>),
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
            let row = places.map_or(row, |places| places[row]);
            let drive = &drive[4 * row * units..][..4 * units];
            for unit in (0..units).step_by(V::LEN) {
                let width = (units - unit).min(V::LEN);
                let mut gate = [zero; 4];
                for (part, gate) in gate.iter_mut().enumerate() {
                    let at = part * units + unit;
                    *gate = zero.load_some(&gates[at..][..width])
                        + zero.load_some(&drive[at..][..width]);
                    if size.shifts.is_some() {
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

struct RecurBackward(Size);

impl Kernel<4, 1> for RecurBackward {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.0.steps * self.0.batch, 4 * self.0.hidden]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("recur_backward", false, [self.0.hidden, self.0.batch])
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
    size: Size,
    zero: V,
    first: usize,
    transposed: MatRef<T>,
    [gates, cells, hidden_grad]: [&[T]; 3],
    mut tile: Tile<T>,
) {
    let (Size { steps, batch, hidden: units, .. }, sequences) = (size, tile.sequences());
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

/// The gradients of the drive's rows and of the weights, from that of each step's gates.
struct Totals<'a>(Size, Option<&'a [usize]>);

impl Kernel<2, 2> for Totals<'_> {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        let Size { rows, hidden, .. } = self.0;
        [optional(self.1.is_some(), [rows, 4 * hidden]), [hidden, 4 * hidden]]
    }

    fn dispatch(&self) -> Dispatch {
        let &Self(size, places) = self;
        let mut readers = vec![Vec::new(); places.map_or(0, |_| size.rows)];
        for (reader, &place) in places.into_iter().flatten().enumerate() {
            readers[place].push(reader);
            size.shifts.inspect(|first| readers[first + reader % size.batch].push(reader));
        }
        // The shader's `Readers`.
        let mut words = vec![size.shifts.unwrap_or(0), readers.len(), readers.len() + 1];
        readers.iter().for_each(|own| words.push(words[words.len() - 1] + own.len()));
        let groups =
            size.weight_sums()[1] + (readers.len() * 4 * size.hidden).div_ceil(SUMMING_LANES);
        let words = words.into_iter().chain(readers.into_iter().flatten());
        size.entry("recur_totals", places.is_some(), [SUMMING_LANES, groups])
            .with_words(words.map(|word| word as u32))
    }

    fn cpu<T: Real>(&self, [states, grad]: [&[T]; 2], [rows_grad, weights_grad]: [&mut [T]; 2]) {
        let Self(Size { steps, batch, hidden, shifts, .. }, places) = *self;
        let (later, width) = ((steps - 1) * batch, 4 * hidden);
        let before = MatRef::from_row_major_slice(&states[..later * hidden], later, hidden);
        multiply(
            weights_grad,
            before.transpose(),
            MatRef::from_row_major_slice(&grad[batch * width..], later, width),
        );
        dispatch!(simd_level(), _simd => {
            for (reader, (&place, grad)) in places.into_iter().flatten().zip(grad.chunks(width)).enumerate() {
                let shifted = shifts.map(|first| [(first + reader % batch, -1.0), (first + batch, 1.0)]);
                for (row, sign) in shifted.into_iter().flatten().chain([(place, 1.0)]) {
                    let totals = rows_grad[row * width..].iter_mut();
                    totals.zip(grad).for_each(|(total, &grad)| *total += T::of(sign) * grad);
                }
            }
        });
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
            [[12 + batch + 3, 4 * units], [units, 4 * units]].map(|shape| random(shape, 0.5, 7)),
            |[rows, weights]| {
                lstm(Drive { rows, places: Some(&places), shifts: Some(12) }, weights, steps)
            },
            |[rows, weights]| {
                let shift =
                    rows.clone().narrow(0, 12, batch) - rows.clone().narrow(0, 12 + batch, 1);
                let own = places.iter().map(|&place| rows.clone().narrow(0, place, 1));
                let drive = Matrix::cat(own.collect(), 0) - shift.repeat_dim(0, steps);
                composed(drive, weights, steps)
            },
        );
    }

    #[test]
    fn the_shaders_translate() {
        let size =
            Size { steps: 25, batch: 32, hidden: 32, rows: 64, shifts: Some(9), is_taught: true };
        assert_translates(&Recur(size, Some(&[0; 800])));
        assert_translates(&RecurBackward(size));
        assert_translates(&Totals(size, Some(&[0; 800])));
    }
}
