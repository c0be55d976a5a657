//! Data on a ring: whole fields, sensor logs, their waves, and scores.

mod fft;
mod field;
mod metrics;
pub(crate) mod modes;
mod rows;
mod sensors;

pub(crate) use fft::RingFft;
pub use field::{Field, ReferenceFrame};
pub use metrics::{Scores, score};
pub use modes::{Regime, Waves};
pub use rows::Rows;
pub use sensors::{Angles, Sensors};
