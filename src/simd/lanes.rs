//! A vector of numbers that reads like one number.

use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;

use super::{MAX_LANES, Real};

/// A SIMD vector. Operators take another vector or an `f64` literal on their right.
pub(crate) trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    type Scalar: Real;
    type Mask: Copy + BitAnd<Output = Self::Mask>;
    const LEN: usize;

    /// A vector of the same kind, filled with `value`. `self` is the proof that the CPU has it.
    fn splat(self, value: Self::Scalar) -> Self;
    /// A vector of the same kind, from the first `LEN` values.
    fn load(self, values: &[Self::Scalar]) -> Self;
    /// Overwrites the first `LEN` values.
    fn store(self, values: &mut [Self::Scalar]);

    /// `self * factor + addend`, fused where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    /// 2ⁿ, from n + [`Real::ROUNDER`].
    fn power_of_two(self) -> Self;
    /// False where either side is NaN.
    fn above(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    fn largest(self) -> Self::Scalar;

    /// Loads up to `LEN` values, and zeros past them.
    #[inline(always)]
    fn load_some(self, values: &[Self::Scalar]) -> Self {
        // One load for both cases. With two, the compiler passes the vector through memory.
        let spare;
        self.load(if values.len() >= Self::LEN {
            values
        } else {
            spare = padded(values);
            &spare
        })
    }

    /// Stores as many lanes as fit.
    #[inline(always)]
    fn store_some(self, values: &mut [Self::Scalar]) {
        if values.len() >= Self::LEN {
            return self.store(values);
        }
        let mut padded = [Real::of(0.0); 2 * MAX_LANES];
        self.store(&mut padded);
        trim(&padded, values);
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.splat(Real::of(value))
    }

    /// 2ˣ, within two units in the last place. It saturates at 2⁻⁹⁰, far enough above the
    /// subnormal numbers that products with it stay fast, and at 2¹²⁰.
    #[inline(always)]
    fn exp2(self) -> Self {
        let x = self.max(self.constant(-90.0)).min(self.constant(120.0));
        let rounded = x + Self::Scalar::ROUNDER;
        let rest = x - (rounded - Self::Scalar::ROUNDER);
        let mut series = self.constant(Self::Scalar::EXP2_SERIES[0]);
        for &coefficient in &Self::Scalar::EXP2_SERIES[1..] {
            series = series.mul_add(rest, self.constant(coefficient));
        }
        series * rounded.power_of_two()
    }

    #[inline(always)]
    fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    #[inline(always)]
    fn saturate(self) -> Self {
        self.max(self.constant(0.0)).min(self.constant(1.0))
    }
}

/// Out of line, so that a kernel does not spill its registers for a call that is rare.
#[cold]
#[inline(never)]
fn padded<T: Real>(values: &[T]) -> [T; 2 * MAX_LANES] {
    let mut padded = [T::of(0.0); 2 * MAX_LANES];
    padded[..values.len()].copy_from_slice(values);
    padded
}

#[cold]
#[inline(never)]
fn trim<T: Real>(padded: &[T], values: &mut [T]) {
    values.copy_from_slice(&padded[..values.len()]);
}

/// The widest vector of `T` in the instruction set `S`.
#[derive(Clone, Copy)]
pub(crate) struct Native<T: Real, S: Simd>(T::Vector<S>);

impl<T: Real, S: Simd> Native<T, S> {
    #[inline(always)]
    pub(crate) fn zero(simd: S) -> Self {
        Self(SimdBase::splat(simd, T::of(0.0)))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),+) => {$(
        impl<T: Real, S: Simd> $name for Native<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl<T: Real, S: Simd> $name<f64> for Native<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, S: Simd> Neg for Native<T, S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<T: Real, S: Simd> Lanes for Native<T, S> {
    type Scalar = T;
    type Mask = <T::Vector<S> as SimdBase<S>>::Mask;
    const LEN: usize = <T::Vector<S> as SimdBase<S>>::LEN;

    #[inline(always)]
    fn splat(self, value: T) -> Self {
        Self(SimdBase::splat(self.0.token(), value))
    }

    #[inline(always)]
    fn load(self, values: &[T]) -> Self {
        Self(SimdBase::from_slice(self.0.token(), &values[..Self::LEN]))
    }

    #[inline(always)]
    fn store(self, values: &mut [T]) {
        self.0.store_slice(&mut values[..Self::LEN]);
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0.mul_add(factor.0, addend.0))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self(SimdFloat::from_bits(self.0.to_bits() << T::MANTISSA_BITS))
    }

    #[inline(always)]
    fn above(self, other: Self) -> Self::Mask {
        self.0.simd_gt(other.0)
    }

    #[inline(always)]
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self {
        Self(mask.select(if_true.0, if_false.0))
    }

    #[inline(always)]
    fn largest(self) -> T {
        self.0.reduce_max()
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    fn exp2<T: Real>(x: f64) -> f64 {
        dispatch!(Level::new(), simd => Native::<T, _>::zero(simd).constant(x).exp2().largest().f64())
    }

    #[test]
    fn the_exponential_is_accurate_and_saturates() {
        for step in -90_000..120_000 {
            let x = f64::from(step as f32 / 1000.0);
            assert!(
                (exp2::<f32>(x) / x.exp2() - 1.0).abs() < 2.0 * f64::from(f32::EPSILON),
                "2^{x}"
            );
            assert!((exp2::<f64>(x) / x.exp2() - 1.0).abs() < 2.0 * f64::EPSILON, "2^{x}");
        }
        assert!(exp2::<f32>(-1e30) < 1e-25 && exp2::<f32>(1e30).is_finite());
    }
}
