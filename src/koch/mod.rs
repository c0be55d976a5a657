//! The Koch model of a rotating detonation engine: reactive Euler equations on a ring.
//!
//! [`Solver`] makes runs from [`Params`] on any device, [`Sweep`] maps a grid of them, and an
//! [`Ensemble`] steps many together. The model is that of Koch and Kutz (2020), "Modeling
//! thermodynamic trends of rotating detonation engines", Physics of Fluids 32, 126102.

mod axis;
mod backend;
mod batch;
mod case;
mod correction;
mod cpu;
mod ensemble;
pub(crate) mod gpu;
mod observer;
mod opposed;
mod params;
mod resolution;
mod run;
mod schedule;
mod settling;
mod solver;
mod state;
mod summary;
mod sweep;

pub use axis::{Axis, MAX_RUNS};
pub use case::Case;
pub use correction::Correction;
pub use ensemble::Ensemble;
#[doc(hidden)]
pub use gpu::shader_source;
pub use params::{MAX_CELLS, Overrides, Params};
pub use run::{Run, Status};
pub use solver::{Precision, Solver};
pub use state::{Quantity, State, States, conserved};
pub use summary::{Combustion, Family, Summary};
pub use sweep::{Plan, Point, Sweep};
