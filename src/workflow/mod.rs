//! Whole jobs, built from the other modules.

mod checkpoints;
#[cfg(feature = "learn")]
pub mod demo;
mod sweep;

pub use sweep::{Shard, SweepEvent, SweepJob, merge};
