//! Whole jobs, built from the other modules.

#[cfg(feature = "learn")]
pub mod demo;
mod sweep;

pub use sweep::sweep_to_file;
