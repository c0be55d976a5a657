//! The amplitude of the paper's HF correction. Shader: `shaders/ops/modulate.wgsl`.

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel, SUMMING_LANES};
use crate::simd::Real;

/// `gain · (1 + amplitude) / 2 · values`, where `gain` is one number.
pub(crate) fn modulate(values: Matrix, amplitude: Matrix, gain: Matrix) -> Matrix {
    assert!(values.dims() == amplitude.dims() && gain.dims() == [1, 1], "mismatched shapes");
    let kernel = Modulate(values.dims());
    let saved = [&values, &amplitude, &gain].map(|matrix| matrix.clone().inner());
    let [results] = kernel.launch(saved.each_ref());
    with_gradient([values, amplitude, gain], results, move |grad| {
        ModulateBackward(kernel).launch([&saved[0], &saved[1], &saved[2], &grad]).map(Some)
    })
}

#[derive(Clone, Copy)]
struct Modulate([usize; 2]);

impl Modulate {
    fn entry(self, entry: &'static str) -> Dispatch {
        let Self([rows, cells]) = self;
        let (sizes, groups) =
            ([("ROWS", rows), ("CELLS", cells)], (rows * cells).div_ceil(SUMMING_LANES));
        Dispatch::per_group(
            include_str!("../../shaders/ops/modulate.wgsl"),
            entry,
            &sizes,
            SUMMING_LANES,
            groups,
        )
    }
}

impl Kernel<3, 1> for Modulate {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [self.0]
    }

    fn dispatch(&self) -> Dispatch {
        self.entry("modulate")
    }

    fn cpu<T: Real>(&self, [values, amplitude, gain]: [&[T]; 3], [results]: [&mut [T]; 1]) {
        let half = T::of(0.5) * gain[0];
        for (result, (&value, &amplitude)) in results.iter_mut().zip(values.iter().zip(amplitude)) {
            *result = (half + half * amplitude) * value;
        }
    }
}

struct ModulateBackward(Modulate);

impl Kernel<4, 3> for ModulateBackward {
    fn output_shapes(&self) -> [[usize; 2]; 3] {
        [self.0.0, self.0.0, [1, 1]]
    }

    fn dispatch(&self) -> Dispatch {
        self.0.entry("modulate_backward")
    }

    fn cpu<T: Real>(
        &self,
        [values, amplitude, gain, grad]: [&[T]; 4],
        [values_grad, amplitude_grad, gain_grad]: [&mut [T]; 3],
    ) {
        let (half, mut sum) = (T::of(0.5), 0.0);
        for item in 0..values.len() {
            let scaled = grad[item] * (half + half * amplitude[item]);
            values_grad[item] = scaled * gain[0];
            amplitude_grad[item] = grad[item] * gain[0] * half * values[item];
            sum += (scaled * values[item]).f64();
        }
        gain_grad[0] = T::of(sum);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::testing::{assert_op_is_right, assert_translates, random};

    #[test]
    fn it_is_the_product() {
        assert_op_is_right(
            [random([7, 97], 1.0, 1), random([7, 97], 1.0, 2), random([1, 1], 1.0, 3)],
            |[values, amplitude, gain]| modulate(values, amplitude, gain),
            |[values, amplitude, gain]| values * (amplitude * 0.5 + 0.5) * gain,
        );
        assert_translates(&Modulate([32, 100]));
        assert_translates(&ModulateBackward(Modulate([32, 100])));
    }
}
