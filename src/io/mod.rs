//! Files: HDF5, `.npy` and CSV for data, TOML for parameters, and saved models.
//!
//! Every output is written beside its destination and then renamed over it, so a failure leaves
//! what was there before.

mod grid;
mod h5;
mod inputs;
#[cfg(feature = "learn")]
mod model;
mod npy;
mod output;
mod record;
mod source;
mod sweep;
mod text;

pub use grid::{write_field, write_run, write_sensors};
pub use inputs::{read_cases, read_params, read_start};
pub use output::{Format, Output};
pub use record::RunRecord;
pub use source::Source;
pub use sweep::{Identity, Row, SweepFile, SweepWriter};
#[cfg(feature = "learn")]
pub use {
    grid::ReconstructionWriter,
    model::{read_model, write_model},
};

/// The version of the HDF5 layouts and of the model file that this release writes.
const FORMAT_VERSION: u32 = 1;
/// The most values that a reader loads from one array: 8 GiB of them.
const MAX_VALUES: usize = 1 << 30;

/// What goes wrong inside a reader or a writer, before the file's name is put to it.
type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;
