//! Whole jobs, built from the other modules.

mod checkpoints;
#[cfg(feature = "learn")]
pub mod demo;
mod restarts;
mod sweep;

pub use restarts::identify_source;
pub use sweep::{Shard, SweepEvent, SweepJob, merge};
