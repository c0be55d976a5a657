//! What follows a layer's sums. Shader: `shaders/ops/activation.wgsl`.

use std::f64::consts::LOG2_E;

use burn::tensor::activation::{leaky_relu, relu, softplus};

use super::Matrix;
use crate::simd::Lanes;

const LEAK: f64 = 0.2;

/// The shaders number these in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    Linear,
    Relu,
    LeakyRelu,
    Tanh,
    Softplus,
}

#[inline(always)]
pub(super) fn sigmoid<V: Lanes>(x: V) -> V {
    ((x * -LOG2_E).exp2() + 1.0).recip()
}

#[inline(always)]
pub(super) fn squash<V: Lanes>(x: V) -> V {
    x.constant(2.0) / ((x * (-2.0 * LOG2_E)).exp2() + 1.0) - 1.0
}

/// ln(1 + x) for x in [0, 1], as the series of 2 atanh(x / (2 + x)). Each term gains three bits.
#[inline(always)]
fn ln_1p<V: Lanes>(x: V) -> V {
    let ratio = x / (x + 2.0);
    let mut series = x.constant(0.0);
    for term in (0..2 * size_of::<V::Scalar>()).rev() {
        series = series.mul_add(ratio * ratio, x.constant(2.0 / (2 * term + 1) as f64));
    }
    series * ratio
}

impl Activation {
    #[inline(always)]
    pub(super) fn activate<V: Lanes>(self, sum: V) -> V {
        match self {
            Self::Linear => sum,
            // Unlike a plain zero, this keeps a NaN.
            Self::Relu => sum.max(sum * 0.0),
            Self::LeakyRelu => sum.max(sum * LEAK),
            Self::Tanh => squash(sum),
            Self::Softplus => sum.max(sum * 0.0) + ln_1p((sum.abs() * -LOG2_E).exp2()),
        }
    }

    /// The derivative, from the activation's result.
    #[inline(always)]
    pub(super) fn slope<V: Lanes>(self, result: V) -> V {
        let (zero, one) = (result.constant(0.0), result.constant(1.0));
        match self {
            Self::Linear => one,
            Self::Relu => V::select(result.above(zero), one, zero),
            Self::LeakyRelu => V::select(result.above(zero), one, result.constant(LEAK)),
            Self::Tanh => one - result * result,
            Self::Softplus => one - (result * -LOG2_E).exp2(),
        }
    }

    /// Fills `sums` with the gradient before the activation.
    #[inline(always)]
    pub(super) fn sum_grad<V: Lanes>(
        self,
        zero: V,
        [results, grad]: [&[V::Scalar]; 2],
        sums: &mut [V::Scalar],
    ) {
        for at in (0..sums.len()).step_by(V::LEN) {
            (zero.load_some(&grad[at..]) * self.slope(zero.load_some(&results[at..])))
                .store_some(&mut sums[at..]);
        }
    }

    /// The same function, of burn's own ops.
    pub(super) fn composed(self, sums: Matrix) -> Matrix {
        match self {
            Self::Linear => sums,
            Self::Relu => relu(sums),
            Self::LeakyRelu => leaky_relu(sums, LEAK),
            Self::Tanh => sums.tanh(),
            Self::Softplus => softplus(sums, 1.0),
        }
    }
}
