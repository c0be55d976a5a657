//! The best linear estimate of the ring from its sensors.
//!
//! The field is modelled as a sum of Gaussian [`Term`]s, each drifting at its own speed. [`fit`]
//! finds them from the log, starting from the waves that its analysis names. Each term is Markov in time, so a
//! Kalman [`Filter`] gives the same estimate as kriging, a row at a time.
//!
//! Angles are in radians and times in rows. Readings have zero mean and unit variance.

mod filter;
mod findings;
mod fronts;
mod gains;
mod likelihood;
mod log;
mod minimise;
mod placement;
mod process;
mod search;
mod start;

pub(crate) use filter::{Filter, GainCache};
pub use findings::{Family, Findings};
pub(crate) use log::TrainingLog;
pub(crate) use placement::place_sensors;
pub(crate) use process::{Mode, Motion, Process, Term};
pub(crate) use search::fit;
pub(crate) use start::{KnownWaves, Start};
