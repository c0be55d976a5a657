//! The deformation of a row by a shift for each cell. Shader: `shaders/ops/warp.wgsl`.

use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use super::{Matrix, cores};
use crate::simd::Real;

/// `base[i + shift[i]]` around the ring, interpolated linearly (the paper's equation 22).
/// Shifts are in `unit`s of cells, and are clamped to `±reach` cells.
pub(crate) fn warp(base: Matrix, shift: Matrix, unit: usize, reach: usize) -> Matrix {
    assert_eq!(base.dims(), shift.dims(), "one shift for each cell");
    let [rows, cells] = base.dims();
    let kernel = Warp { rows, cells, unit, reach };
    let [warped] = kernel.launch([&base, &shift]);
    let saved = [base.clone().inner(), shift.clone().inner()];
    with_gradient([base, shift], warped, move |grad| {
        WarpBackward(kernel).launch([&saved[0], &saved[1], &grad]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Warp {
    rows: usize,
    cells: usize,
    unit: usize,
    reach: usize,
}

impl Warp {
    /// For each cell of a row, the two cells that its shift reads, and the second one's weight.
    fn taps<T: Real>(self) -> impl Fn(usize, T) -> (usize, usize, T) + Sync {
        let Self { cells, unit, reach, .. } = self;
        let wrapped = Vec::from_iter(
            (0..cells + 2 * reach + 2).map(|cell| (cell + reach * cells - reach) % cells),
        );
        move |cell, shift| {
            // Made positive, so that a cast rounds it down.
            let lifted =
                (shift.f64() * unit as f64).clamp(-(reach as f64), reach as f64) + reach as f64;
            let whole = lifted as u32;
            let left = cell + whole as usize;
            (wrapped[left], wrapped[left + 1], T::of(lifted - f64::from(whole)))
        }
    }

    /// A cell takes a core as long as about this many products in a matrix.
    fn products(self) -> usize {
        128 * self.rows * self.cells
    }

    fn entry(self, entry: &'static str) -> Dispatch {
        let sizes = [
            ("ROWS", self.rows),
            ("CELLS", self.cells),
            ("UNIT", self.unit),
            ("REACH", self.reach),
        ];
        Dispatch::per_item(
            include_str!("../../shaders/ops/warp.wgsl"),
            entry,
            &sizes,
            self.rows * self.cells,
        )
    }
}

impl Kernel<2, 1> for Warp {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [[self.rows, self.cells]]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("warp")
    }

    fn cpu<T: Real>(&self, [base, shift]: [&[T]; 2], [warped]: [&mut [T]; 1]) {
        let (tap, cells) = (self.taps(), self.cells);
        let rows = base.chunks(cells).zip(shift.chunks(cells)).zip(warped.chunks_mut(cells));
        cores::each(self.products(), rows, |((base, shift), warped)| {
            for (cell, (warped, &shift)) in warped.iter_mut().zip(shift).enumerate() {
                let (left, right, weight) = tap(cell, shift);
                *warped = base[left] + weight * (base[right] - base[left]);
            }
        });
    }
}

struct WarpBackward(Warp);

impl Kernel<3, 2> for WarpBackward {
    fn output_shapes(&self) -> [[usize; 2]; 2] {
        [[self.0.rows, self.0.cells]; 2]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("warp_backward")
    }

    fn cpu<T: Real>(&self, [base, shift, grad]: [&[T]; 3], [base_grad, shift_grad]: [&mut [T]; 2]) {
        let (tap, Warp { cells, unit, reach, .. }) = (self.0.taps(), self.0);
        let rows = base_grad.chunks_mut(cells).zip(shift_grad.chunks_mut(cells)).enumerate();
        cores::each(self.0.products(), rows, |(row, (base_grad, shift_grad))| {
            let [base, shift, grad] = [base, shift, grad].map(|all| &all[row * cells..][..cells]);
            for cell in 0..cells {
                let (left, right, weight) = tap(cell, shift[cell]);
                base_grad[left] += grad[cell] * (T::of(1.0) - weight);
                base_grad[right] += grad[cell] * weight;
                if shift[cell].f64().abs() * unit as f64 <= reach as f64 {
                    shift_grad[cell] = T::of(unit as f64) * grad[cell] * (base[right] - base[left]);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, constant, random};

    #[test]
    fn the_warp_is_right_across_the_seam_and_past_its_reach() {
        for (rows, cells, reach) in [(4, 100, 10), (3, 37, 3), (2, 7, 10), (1, 22, 10), (2, 1, 2)] {
            let composed = |[base, shift]: [Matrix; 2]| {
                let position = (shift * 2.0).clamp(-(reach as f64), reach as f64)
                    + constant(&base, [rows, cells], |_, i| (i + 10 * cells) as f64);
                let whole = position.clone().detach().floor();
                let read = |offset: i32| {
                    base.clone()
                        .gather(1, (whole.clone().int() + offset).remainder_scalar(cells as i32))
                };
                read(0) + (position - whole.clone()) * (read(1) - read(0))
            };
            let inputs =
                [random([rows, cells], 1.0, 3), random([rows, cells], 0.6 * reach as f64, 4)];
            assert_op_is_right(inputs, |[base, shift]| warp(base, shift, 2, reach), composed);
        }
    }

    #[test]
    fn the_shaders_translate() {
        let kernel = Warp { rows: 32, cells: 100, unit: 10, reach: 10 };
        assert_translates(&kernel);
        assert_translates(&WarpBackward(kernel));
    }
}
