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
    const MANTISSA_BITS: u32;
    /// Adding this rounds to a whole number n, and leaves the exponent of 2ⁿ in the low bits.
    const ROUNDER: f64;
    /// A polynomial for 2ʳ on |r| ≤ ½, good to this precision, highest power first.
    const EXP2_SERIES: &[f64];

    fn of(value: f64) -> Self;
    fn f64(self) -> f64;
}

impl Real for f32 {
    type Vector<S: Simd> = S::f32s;
    const MANTISSA_BITS: u32 = 23;
    const ROUNDER: f64 = 1.5 * (1u64 << 23) as f64 + 127.0;
    /// Fitted for the least relative error.
    const EXP2_SERIES: &[f64] =
        &[1.326472737e-03, 9.671512967e-03, 5.550733746e-02, 2.402224208e-01, 6.931469776e-01, 1.0];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn f64(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    type Vector<S: Simd> = S::f64s;
    const MANTISSA_BITS: u32 = 52;
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
    /// Taylor's series.
    const EXP2_SERIES: &[f64] = &{
        let mut series = [1.0; 14];
        let mut power = 1;
        while power < 14 {
            series[13 - power] = series[14 - power] * std::f64::consts::LN_2 / power as f64;
            power += 1;
        }
        series
    };

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn f64(self) -> f64 {
        self
    }
}
