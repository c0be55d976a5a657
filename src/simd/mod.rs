//! Arithmetic that is written once for every precision and vector width.
//!
//! Kernels are generic over [`Lanes`]. They must be `#[inline(always)]` all the way down from
//! `fearless_simd::dispatch!`, or they are compiled without the instruction set that it chose.

mod lanes;
mod real;
mod wide;

pub(crate) use lanes::{Lanes, Native};
pub(crate) use real::Real;
pub(crate) use wide::Wide;

/// The most lanes that any vector has. Buffers are padded by this much.
pub(crate) const MAX_LANES: usize = 16;
