//! The Koch model of a rotating detonation engine: reactive Euler equations on a ring.
//!
//! [`Solver`] makes runs from [`Params`] on any device, and [`Sweep`] maps a grid of them.

mod axis;
mod case;
mod correction;
mod cpu;
mod gpu;
mod params;
mod run;
mod schedule;
mod solver;
mod summary;
mod sweep;

pub use axis::{Axis, MAX_RUNS};
pub use case::Case;
pub use correction::Correction;
pub use params::{MAX_CELLS, Params};
pub use run::{Quantity, Run, States, Status, conserved};
pub use solver::{Precision, Solver};
pub use summary::Summary;
pub use sweep::{Plan, Point, Sweep};
