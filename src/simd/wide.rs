//! Several vectors that act as one.
//!
//! A kernel with long chains of dependent instructions leaves a core idle between them. Running it
//! on a few vectors at once interleaves their chains.

use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use super::{Lanes, Real};

/// `A`'s lanes, then `B`'s.
#[derive(Clone, Copy)]
pub(crate) struct Wide<A, B>(pub A, pub B);

macro_rules! operators {
    ($($name:ident $method:ident),+) => {$(
        impl<A: $name<Output = A>, B: $name<Output = B>> $name for Wide<A, B> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )+};
}
operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand);

macro_rules! literal_operators {
    ($($name:ident $method:ident),+) => {$(
        impl<A: Lanes, B: Lanes> $name<f64> for Wide<A, B> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                Self(self.0.$method(other), self.1.$method(other))
            }
        }
    )+};
}
literal_operators!(Add add, Sub sub, Mul mul);

impl<A: Lanes, B: Lanes> Neg for Wide<A, B> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

macro_rules! lanewise {
    ($($method:ident($($other:ident),*)),+) => {$(
        #[inline(always)]
        fn $method(self $(, $other: Self)*) -> Self {
            Self(self.0.$method($($other.0),*), self.1.$method($($other.1),*))
        }
    )+};
}

impl<T: Real, A: Lanes<Scalar = T>, B: Lanes<Scalar = T>> Lanes for Wide<A, B> {
    type Scalar = T;
    type Mask = Wide<A::Mask, B::Mask>;
    const LEN: usize = A::LEN + B::LEN;

    lanewise!(mul_add(factor, addend), min(other), max(other), abs(), sqrt(), power_of_two());

    #[inline(always)]
    fn splat(self, value: Self::Scalar) -> Self {
        Self(self.0.splat(value), self.1.splat(value))
    }

    #[inline(always)]
    fn load(self, values: &[Self::Scalar]) -> Self {
        let values = &values[..Self::LEN];
        Self(self.0.load(values), self.1.load(&values[A::LEN..]))
    }

    #[inline(always)]
    fn store(self, values: &mut [Self::Scalar]) {
        let values = &mut values[..Self::LEN];
        self.0.store(values);
        self.1.store(&mut values[A::LEN..]);
    }

    #[inline(always)]
    fn above(self, other: Self) -> Self::Mask {
        Wide(self.0.above(other.0), self.1.above(other.1))
    }

    #[inline(always)]
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self {
        Self(A::select(mask.0, if_true.0, if_false.0), B::select(mask.1, if_true.1, if_false.1))
    }

    #[inline(always)]
    fn largest(self) -> Self::Scalar {
        rustfft::num_traits::Float::max(self.0.largest(), self.1.largest())
    }
}
