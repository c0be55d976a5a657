//! Learning to rebuild the whole ring from a few sensors.
//!
//! A recipe takes [`Sensors`](crate::ring::Sensors) and never the true field, so it cannot see what
//! it is scored on. It returns a [`Model`], which holds no device and can be used on any.

mod layers;
mod limits;
mod model;
mod optimiser;
pub mod paper;
mod prior;
mod scaling;
mod stages;
pub mod twin;
mod weights;

pub(crate) use model::Description;
pub use model::{Model, Reconstruction, Request, Training, TrainingReport};
pub use prior::koch_prior;
pub(crate) use stages::{Journal, Kept, Stages};
pub(crate) use weights::Weights;

/// A finished round of training, for progress bars and curves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// What is being trained.
    pub stage: &'static str,
    /// The rounds done in this stage.
    pub done: usize,
    /// The rounds that the stage has.
    pub total: usize,
    /// The last round's mean loss, in a stage that has one.
    pub loss: Option<f64>,
}

/// The loss in each round of one stage of training.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Curve {
    /// What was being trained.
    pub stage: String,
    /// Each round's mean loss.
    pub losses: Vec<f32>,
}
