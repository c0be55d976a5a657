//! Dropout that is the same on every device. Shader: `shaders/ops/dropout.wgsl`.
//!
//! burn's own draws from a generator that is global and differs by backend.
//!
//! Srivastava, Hinton, Krizhevsky, Sutskever and Salakhutdinov (2014), JMLR 15, 1929.

use rand::prelude::*;

use super::Matrix;
use super::gradient::with_gradient;
use super::kernel::{Dispatch, Kernel};
use crate::simd::Real;

/// Zeroes `per_mille` in a thousand of the values, and scales up the rest to keep the mean.
pub(crate) fn dropout(values: Matrix, per_mille: u32, rng: &mut impl Rng) -> Matrix {
    let kernel = Dropout { shape: values.dims(), per_mille, seed: rng.random_range(0..1 << 24) };
    let thin = move |values: &Matrix| kernel.launch([values]);
    let [thinned] = thin(&values);
    with_gradient([values], thinned, move |grad| thin(&grad).map(Some))
}

struct Dropout {
    shape: [usize; 2],
    per_mille: u32,
    seed: u32,
}

#[inline(always)]
fn scramble(x: u32) -> u32 {
    let h = (x ^ (x >> 16)).wrapping_mul(0x85eb_ca6b);
    let h = (h ^ (h >> 13)).wrapping_mul(0xc2b2_ae35);
    h ^ (h >> 16)
}

impl Kernel<1, 1> for Dropout {
    fn output_shapes(&self) -> [[usize; 2]; 1] {
        [self.shape]
    }

    fn dispatch(&self) -> Dispatch {
        let count = self.shape[0] * self.shape[1];
        let sizes = [("COUNT", count), ("PER_MILLE", self.per_mille as usize)];
        Dispatch::per_item(include_str!("../../shaders/ops/dropout.wgsl"), "dropout", &sizes, count)
            .with_words([self.seed])
    }

    fn cpu<T: Real>(&self, [values]: [&[T]; 1], [thinned]: [&mut [T]; 1]) {
        let (start, threshold) = (scramble(self.seed), self.per_mille * (u32::MAX / 1000));
        let scale = T::of(1000.0 / f64::from(1000 - self.per_mille));
        fearless_simd::dispatch!(crate::device::simd_level(), _simd => {
            for (item, (thinned, &value)) in thinned.iter_mut().zip(values).enumerate() {
                let kept = scramble(start.wrapping_add(item as u32)) >= threshold;
                *thinned = if kept { value * scale } else { T::of(0.0) };
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::download;
    use crate::ops::testing::{assert_op_is_right, assert_translates, devices, random};

    fn seeded(values: Matrix) -> Matrix {
        dropout(values, 100, &mut StdRng::seed_from_u64(7))
    }

    #[test]
    fn dropout_multiplies_by_one_mask_on_every_device() {
        let composed = |[values]: [Matrix; 1]| seeded(values.ones_like().detach()) * values;
        assert_op_is_right([random([13, 37], 1.0, 8)], |[values]| seeded(values), composed);
        assert_translates(&Dropout { shape: [800, 32], per_mille: 100, seed: 0 });
    }

    /// The matrix is large enough to fold the dispatch into two dimensions.
    #[test]
    fn a_tenth_is_dropped_and_the_mean_is_kept() {
        for device in devices() {
            let mask =
                download(seeded(Matrix::ones([2100, 2100], &device))).unwrap().mapv(f64::from);
            let dropped =
                mask.iter().filter(|&&value| value == 0.0).count() as f64 / mask.len() as f64;
            assert!((dropped - 0.1).abs() < 1e-3 && (mask.mean().unwrap() - 1.0).abs() < 1e-3);
        }
    }
}
