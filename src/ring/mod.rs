//! Data on a ring: whole fields, sensor logs, their waves, and scores.

mod annulus;
mod clipping;
mod fft;
mod field;
mod glitches;
mod interpolate;
mod metrics;
pub(crate) mod modes;
mod rows;
mod sensors;
mod times;
mod transform;

pub use annulus::Annulus;
pub(crate) use clipping::rails;
pub(crate) use fft::RingFft;
pub use field::{Field, ReferenceFrame, Rotation, SOLVER_UNITS};
pub(crate) use glitches::{Glitches, is_outside};
pub(crate) use interpolate::{Interpolator, taps};
#[cfg(feature = "learn")]
pub(crate) use metrics::NINETY_PERCENT;
pub use metrics::{Scoreboard, Scores, coverage, score};
pub use modes::{Regime, Waves};
pub use rows::{Rows, Window};
pub use sensors::{Angles, Sensors};

pub(crate) use sensors::{FIELD_COLUMNS, is_same_name};
pub(crate) use times::{Times, even_step};
