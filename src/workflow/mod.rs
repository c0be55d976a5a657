//! One call for each job.
//!
//! A job takes values in memory and one settings struct, whose defaults are the command line's and
//! which serde can read. A long job also takes a [`Monitor`](crate::progress::Monitor), which can
//! cancel it. A job whose name ends in `_to` writes to a file as it goes.
//!
//! ```
//! use cheap2rich::prelude::*;
//!
//! let settings: RunSettings = toml::from_str("params = { s = 0.06, save_from = 150 }").unwrap();
//! let run = simulate(&settings, &mut ())?;
//! let log = sample(run.field(Quantity::Pressure).unwrap(), &"0,50,170,260".parse()?, Window::default())?;
//! assert_eq!(analyze(&log, &AnalyzeSettings::default())?.modes[0].count, 2);
//! # Ok::<(), cheap2rich::Error>(())
//! ```

mod analyze;
mod campaign;
mod check;
mod checkpoints;
#[cfg(feature = "learn")]
mod demo;
mod discover;
mod evaluate;
mod input;
mod length;
mod prepare;
#[cfg(feature = "learn")]
mod reconstruct;
mod report;
#[cfg(feature = "learn")]
mod reproduce;
mod restarts;
mod simulate;
mod snapshots;
mod sweep;
#[cfg(feature = "learn")]
mod train;

pub use analyze::{AnalyzeSettings, analyze, analyze_file};
pub use campaign::campaign;
pub use check::{Check, check_device};
pub use discover::{DiscoverSettings, discover};
pub use evaluate::{EvaluateSettings, evaluate, sample};
pub use input::Input;
pub use length::{Length, LengthUnit};
pub use prepare::{PrepareSettings, Raw, prepare};
pub use report::{PlotSettings, ReportSettings, plot, report};
pub use restarts::identify_source;
pub use simulate::{Preset, RunSettings, simulate};
pub use snapshots::{Prepared, SnapshotSettings};
pub use sweep::{Shard, SweepResult, SweepSettings, merge, sweep, sweep_to};
#[cfg(feature = "learn")]
pub use {
    demo::{Demo, DemoSettings, demo},
    reconstruct::{ReconstructSettings, Written, reconstruct, reconstruct_to},
    reproduce::{Method, Reproduction, reproduce},
    train::{Recipe, TrainSettings, train, train_to},
};
