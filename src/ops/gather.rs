//! Copies, outside autodiff: some rows of a table, and matrices into one row. Shader: `shaders/ops/gather.wgsl`.

use super::Matrix;
use super::kernel::{ALIGNMENT, Dispatch, Kernel, view};
use crate::simd::Real;

/// The matrices that one dispatch packs. Some drivers bind only ten buffers.
const PARTS: usize = 8;

/// These rows of a table.
pub(crate) fn pick_rows(table: &Matrix, picks: &[usize]) -> Matrix {
    let [picked] = PickRows { columns: table.dims()[1], picks }.launch([table]);
    picked
}

/// Matrices as one row, with zeros between them so that [`unpack`] copies nothing.
pub(crate) fn pack(parts: &[Matrix]) -> Matrix {
    let (first, rest) = parts.split_at(parts.len().min(PARTS));
    let sizes = std::array::from_fn(|index| {
        first.get(index).map_or(0, |part| part.dims().iter().product())
    });
    let [packed] = Pack(sizes).launch(std::array::from_fn(|index| &first[index % first.len()]));
    if rest.is_empty() { packed } else { pack(&[&[packed], rest].concat()) }
}

/// The matrix of this shape that lies in a packed row from `start`, which moves on to the next.
pub(crate) fn unpack(packed: &Matrix, start: &mut usize, shape: [usize; 2]) -> Matrix {
    let next = *start + (shape[0] * shape[1]).next_multiple_of(ALIGNMENT);
    view(packed, std::mem::replace(start, next), shape)
}

fn entry(entry: &'static str, count: usize, columns: usize) -> Dispatch {
    Dispatch::per_item(
        include_str!("../../shaders/ops/gather.wgsl"),
        entry,
        &[("COUNT", count), ("COLUMNS", columns)],
        count,
    )
}

struct PickRows<'a> {
    columns: usize,
    picks: &'a [usize],
}

impl Kernel<1, 1> for PickRows<'_> {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.picks.len(), self.columns]]
    }

    fn dispatch(&self) -> Dispatch {
        entry("pick_rows", self.picks.len() * self.columns, self.columns)
            .with_words(self.picks.iter().map(|&pick| pick as u32))
    }

    fn cpu<T: Real>(&self, [table]: [&[T]; 1], [picked]: [&mut [T]; 1]) {
        for (row, pick) in picked.chunks_mut(self.columns).zip(self.picks) {
            row.copy_from_slice(&table[pick * self.columns..][..self.columns]);
        }
    }
}

/// Each part's size.
struct Pack([usize; PARTS]);

impl Pack {
    fn start(&self, part: usize) -> usize {
        self.0[..part].iter().map(|size| size.next_multiple_of(ALIGNMENT)).sum()
    }
}

impl Kernel<PARTS, 1> for Pack {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[1, self.start(PARTS)]]
    }

    fn dispatch(&self) -> Dispatch {
        let spans = (0..PARTS).flat_map(|part| [self.start(part), self.start(part) + self.0[part]]);
        entry("pack", self.start(PARTS), 1).with_words(spans.map(|place| place as u32))
    }

    fn cpu<T: Real>(&self, parts: [&[T]; PARTS], [packed]: [&mut [T]; 1]) {
        for (index, (part, size)) in parts.into_iter().zip(self.0).enumerate() {
            packed[self.start(index)..][..size].copy_from_slice(&part[..size]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_close, assert_translates, devices, random, to_device};

    #[test]
    fn what_is_packed_or_picked_comes_back() {
        for device in devices() {
            let parts =
                Vec::from_iter((1..30).map(|rows| to_device(&random([rows, 16], 1.0, 0), &device)));
            let (packed, mut start) = (pack(&parts), 0);
            parts.iter().for_each(|part| {
                assert_close(&unpack(&packed, &mut start, part.dims()), part, 0.0, "a part")
            });
            let table = random([5, 3], 1.0, 1);
            let expected = to_device(&table.select(ndarray::Axis(0), &[4, 0, 4]), &device);
            assert_close(
                &pick_rows(&to_device(&table, &device), &[4, 0, 4]),
                &expected,
                0.0,
                "rows",
            );
        }
        assert_translates(&Pack([7; PARTS]));
        assert_translates(&PickRows { columns: 3, picks: &[0] });
    }
}
