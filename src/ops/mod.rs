//! Differentiable kernels on burn tensors: each is a WGSL shader and its Rust twin.
//!
//! [`kernel`] and [`gradient`] are the only code in the crate that touches burn's internals. Every
//! operand is a matrix, and nothing is read back from the device.

mod adam;
mod check;
mod conv;
mod dropout;
mod gradient;
mod host;
mod kernel;
mod lstm;
mod spectral;
#[cfg(test)]
mod testing;
mod warp;

pub(crate) use adam::{AdamState, AdamStep};
pub(crate) use check::{TOLERANCE, errors};
pub(crate) use conv::{Activation, dense, ring_conv};
pub(crate) use dropout::dropout;
pub(crate) use host::{burn_device, download, upload};
pub(crate) use lstm::lstm;
pub(crate) use spectral::{low_pass, spectral_penalty};
pub(crate) use warp::warp;

/// The operand of every op.
pub(crate) type Matrix = burn::tensor::Tensor<2>;
