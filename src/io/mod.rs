//! Files: arrays and tables in many formats, parameters, equations and saved models.
//!
//! Every output is written beside its destination and then renamed over it, so a failure leaves
//! what was there before. What a user should know about how a file was read goes to the `log` crate,
//! as a warning.

mod analysis;
mod campaign;
mod claim;
mod clock;
mod equations;
mod formats;
mod grid;
mod h5;
mod inputs;
mod integrity;
mod kind;
mod manifest;
#[cfg(feature = "learn")]
mod model;
mod output;
#[cfg(feature = "learn")]
mod reconstruction;
mod record;
mod series;
mod snapshots;
mod source;
mod sweep;
mod table;
mod units;
mod variables;
mod video;

pub use analysis::{read_analysis, write_analysis};
pub use campaign::write_campaign;
pub use claim::abandon_outputs;
pub use equations::{discoveries_as_json, read_discoveries, read_equations, write_discoveries};
pub use grid::{write_field, write_run, write_sensors};
pub use inputs::{read_cases, read_params, read_record, read_start, read_state, read_states};
pub use kind::Kind;
pub use manifest::{Firing, read_manifest};
pub use output::{Format, Output};
pub use record::RunRecord;
pub use series::list_snapshots;
pub use snapshots::{read_cloud, write_grids};
pub use source::{Layout, Recording, Source};
pub use sweep::{Identity, Row, SweepFile, SweepWriter};
pub use table::Channels;
#[cfg(feature = "learn")]
pub use {
    model::{read_model, write_model},
    reconstruction::{ReconstructionFile, write_reconstruction},
};

pub(crate) use manifest::is_named;
pub(crate) use snapshots::read_snapshot;
#[cfg(feature = "learn")]
pub(crate) use {
    model::{read_weights, write_weights},
    reconstruction::ReconstructionWriter,
};

/// The version of the files that this release writes.
const FORMAT_VERSION: u32 = 2;
/// The most values that a reader loads from one array: 8 GiB of them.
pub(crate) const MAX_VALUES: usize = 1 << 30;

/// What goes wrong inside a reader or a writer, before the file's name is put to it.
type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The datasets with a correction's last tracked fields.
const TRACKED: [&str; 2] = ["tracked_du", "tracked_hf"];

fn check_version(version: u64) -> Fallible {
    if version > FORMAT_VERSION.into() {
        return Err(format!("it has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade cheap2rich").into());
    }
    Ok(())
}
