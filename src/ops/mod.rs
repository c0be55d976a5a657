//! Differentiable kernels on burn tensors: each is a WGSL shader and its CPU kernel.
//!
//! [`kernel`] and [`gradient`] are the only code in the crate that touches burn's internals. Every
//! operand is a matrix, and nothing is read back from the device.

mod activation;
mod adam;
mod attend;
mod check;
mod conv;
mod cores;
mod dense;
mod dropout;
mod gather;
mod gradient;
mod host;
mod kernel;
mod loss;
mod lstm;
mod modulate;
mod norm;
mod penalise;
mod spectral;
#[cfg(test)]
mod testing;
mod toom_cook;
mod warp;

pub(crate) use activation::Activation;
pub(crate) use adam::{AdamState, AdamStep};
pub(crate) use attend::attend;
pub(crate) use check::{TOLERANCE, errors};
pub(crate) use conv::ring_conv;
pub(crate) use dense::dense;
pub(crate) use dropout::dropout;
pub(crate) use gather::{pack, pick_rows, unpack};
pub(crate) use host::{burn_device, dispatch_many, download, upload};
pub(crate) use loss::{cross_entropy, magnitude, squared_error};
pub(crate) use lstm::{Drive, lstm};
pub(crate) use modulate::modulate;
pub(crate) use norm::layer_norm;
pub(crate) use penalise::penalise;
pub(crate) use spectral::{low_pass, spectral_penalty};
pub(crate) use toom_cook::TAPS;
pub(crate) use warp::warp;

/// The operand of every op.
pub(crate) type Matrix = burn::tensor::Tensor<2>;
