//! Whole jobs, built from the other modules.

mod check;
mod checkpoints;
#[cfg(feature = "learn")]
mod demo;
mod report;
#[cfg(feature = "learn")]
mod reproduce;
mod restarts;
mod sweep;
#[cfg(feature = "learn")]
mod train;

pub use check::{Check, check_device};
pub use report::{ChooseRows, Context, describe_file};
pub use restarts::identify_source;
pub use sweep::{Shard, SweepEvent, SweepJob, merge};
#[cfg(feature = "learn")]
pub use {
    demo::{Demo, demo},
    reproduce::{Method, Reproduction, reproduce},
    train::{Recipe, TrainJob},
};

/// What a job that trains is doing.
#[cfg(feature = "learn")]
#[derive(Clone, Debug)]
pub enum Event {
    /// It starts the step that the text describes.
    Step(String),
    /// Training has finished a round.
    Training(crate::learn::Progress),
}
