//! Learning to rebuild the whole ring from a few sensors.
//!
//! A recipe takes [`Sensors`](crate::ring::Sensors) and never the true field, so it cannot see what
//! it is scored on. It returns a [`Model`], which holds no device and can be used on any.

mod description;
mod layers;
mod limits;
mod model;
mod optimiser;
pub mod paper;
mod prior;
pub(crate) mod recipes;
mod request;
mod scaling;
mod stages;
pub mod twin;
mod weights;

pub(crate) use description::{Description, Fit};
pub use description::{Training, TrainingReport};
pub(crate) use limits::check_effort;
pub(crate) use model::{Method, Origin};
pub use model::{Model, Reconstruction};
pub use prior::koch_prior;
pub use request::Request;
pub(crate) use scaling::Scaling;
pub use stages::Curve;
pub(crate) use stages::{Kept, StageStore, Stages};
pub(crate) use weights::Weights;

pub use crate::progress::Progress;
