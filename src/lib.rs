//! Simulation and sparse-sensor reconstruction for rotating detonation engines.
//!
//! - [`koch`] solves the Koch model, one run or thousands at once, on a GPU or the CPU.
//! - `learn` trains networks that rebuild the whole ring from a few sensors. It needs the default
//!   feature of the same name.
//! - [`sindy`] finds the [`equation`] that a field obeys, which the solver can add as a source.
//! - [`ring`] holds the data that they work on, and scores an estimate against the truth.
//! - [`analysis`] names the waves in a log without training, and [`gauges`] mends its faults.
//! - [`cloud`] takes a ring out of a CFD snapshot.
//! - [`io`] reads and writes files, [`report`] makes figures and pages, and [`workflow`] runs whole jobs.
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
mod number;
#[cfg(feature = "learn")]
mod ops;
pub mod report;
pub mod ring;
mod simd;
pub mod sindy;
pub mod workflow;

pub use error::{Error, Result};
/// The array library in this crate's API.
pub use ndarray;
pub use number::figure;
