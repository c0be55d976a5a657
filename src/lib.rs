//! Simulation and sparse-sensor reconstruction for rotating detonation engines.
//!
//! [`workflow`] has one call for each job, and [`prelude`] imports them all. They are built from:
//!
//! - [`koch`], which solves the Koch model, one run or thousands at once, on a GPU or the CPU.
//! - `learn`, which trains networks that rebuild the whole ring from a few sensors. It needs the
//!   default feature of the same name.
//! - [`sindy`], which finds the [`equation`] that a field obeys. The solver can add it as a source.
//! - [`analysis`], which names the waves in a log, and [`gauges`], which corrects its faults.
//! - [`ring`] for the data and its scores, [`cloud`] for CFD snapshots, [`io`] for files, and
//!   [`report`] for figures and pages.
//!
//! ```
//! use cheap2rich::device::Device;
//! use cheap2rich::koch::{Params, Quantity, Solver};
//!
//! let run = Solver::new(&Device::Cpu).simulate(Params { s: 0.05, ..Params::default() })?;
//! let temperature = run.field(Quantity::Temperature).unwrap();
//! let sensors = temperature.sample(&"0,50,170".parse()?);
//! assert_eq!(sensors.readings().dim(), (1001, 3));
//! # Ok::<(), cheap2rich::Error>(())
//! ```
#![warn(missing_docs)]
// Some helpers serve only the networks. The default build is the one that finds dead code.
#![cfg_attr(not(feature = "learn"), allow(dead_code))]

pub mod analysis;
pub mod cloud;
pub mod device;
pub mod equation;
mod error;
pub mod gauges;
pub mod io;
pub mod koch;
#[cfg(feature = "learn")]
mod kriging;
#[cfg(feature = "learn")]
pub mod learn;
mod memory;
mod number;
#[cfg(feature = "learn")]
mod ops;
pub mod progress;
pub mod report;
pub mod ring;
mod simd;
pub mod sindy;
mod words;
pub mod workflow;

// See Cargo.toml.
use ciborium as _;
pub use error::{Error, Result};
/// The array library in this crate's API.
pub use ndarray;
pub use number::figure;

/// Every job with its settings, and the types that they take and give.
pub mod prelude {
    pub use crate::analysis::{Analysis, Direction, Hints};
    pub use crate::device::{Device, DeviceChoice};
    pub use crate::io::{self, Output, Source};
    pub use crate::koch::{Params, Quantity, Run};
    #[cfg(feature = "learn")]
    pub use crate::learn::{Model, Reconstruction};
    pub use crate::progress::{Event, Monitor};
    pub use crate::ring::{Angles, Field, Sensors, Window};
    pub use crate::workflow::*;
    pub use crate::{Error, Result};
}
