//! The two precisions.

use fearless_simd::SimdFloatElement;
use fearless_simd::prelude::*;

/// `f32` or `f64`.
pub(crate) trait Real:
    SimdFloatElement
    + rustfft::FftNum
    + rustfft::num_traits::Float
    + faer::traits::RealField
    + bytemuck::Pod
{
    /// The CPU's widest vector of this type.
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;

    fn of(value: f64) -> Self;
    fn f64(self) -> f64;
    fn exp_lanes<S: Simd>(x: Self::Vector<S>) -> Self::Vector<S>;
}

impl Real for f32 {
    type Vector<S: Simd> = S::f32s;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn f64(self) -> f64 {
        self.into()
    }

    /// 2ⁿ · exp(r) with |r| ≤ ½ ln 2, within three units in the last place.
    #[inline(always)]
    fn exp_lanes<S: Simd>(x: S::f32s) -> S::f32s {
        // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
        const ROUND: f32 = 12_582_912.0 + 127.0;
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

        // The floor is far above the subnormals, so products with the result stay fast.
        let x = x.max(-60.0).min(80.0);
        let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUND);
        let n = shifted - ROUND;
        let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
        // Estrin's scheme: shorter dependency chains than Horner's.
        let r2 = r * r;
        let high = r2.mul_add(1.0 / 720.0, r.mul_add(1.0 / 120.0, 1.0 / 24.0));
        let series = r2.mul_add(r2.mul_add(high, r.mul_add(1.0 / 6.0, 0.5)), r + 1.0);
        series * S::f32s::from_bits(shifted.to_bits() << 23)
    }
}

impl Real for f64 {
    type Vector<S: Simd> = S::f64s;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn f64(self) -> f64 {
        self
    }

    /// The reference precision takes the standard library's answer, lane by lane.
    #[inline(always)]
    fn exp_lanes<S: Simd>(mut x: S::f64s) -> S::f64s {
        for lane in x.as_mut_slice() {
            *lane = lane.exp();
        }
        x
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::{Level, dispatch};

    #[inline(always)]
    fn exp<S: Simd>(simd: S, x: f32) -> f32 {
        f32::exp_lanes::<S>(S::f32s::splat(simd, x))[0]
    }

    #[test]
    fn the_fast_exponential_is_accurate_and_saturates() {
        let fast = |x: f32| dispatch!(Level::new(), simd => exp(simd, x));
        for step in -60_000..80_000 {
            let x = step as f32 / 1000.0;
            let error = f64::from(fast(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3.0 * f64::from(f32::EPSILON), "exp({x}) is off by {error:e}");
        }
        assert!(fast(-1e30) < 1e-25 && fast(1e30).is_finite());
    }
}
