//! Sweep files: a table with a row for each run, and any saved fields.
//!
//! A file may hold any consecutive runs of its sweep, so checkpoints, shards and whole sweeps are one
//! format.

mod read;
mod table;
mod write;

pub use read::SweepFile;
pub use write::SweepWriter;

use super::RunRecord;
use crate::koch::{Point, Precision, Solver, Sweep};

/// A finer grid moves a run if it changes its speed by more than this share.
const SPEED_TOLERANCE: f64 = 0.02;

/// Everything that decides a sweep's results. Runs may share a file only if they share this.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    /// The runs.
    pub sweep: Sweep,
    /// The device's [fingerprint](crate::device::Device::fingerprint).
    pub device: String,
    /// What it computes in.
    pub precision: Precision,
    /// The release of cheap2rich.
    pub version: String,
}

impl Identity {
    /// A sweep on a solver.
    pub fn new(sweep: &Sweep, solver: &Solver) -> Self {
        Self {
            sweep: sweep.clone(),
            device: solver.device().fingerprint(),
            precision: solver.precision(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    /// How this differs from `other`, in words, if it does.
    pub fn difference(&self, other: &Self) -> Option<String> {
        if self.sweep != other.sweep || self.precision != other.precision {
            Some("with other settings".to_owned())
        } else if self.device != other.device {
            Some(format!("on {}, not {}", self.device, other.device))
        } else {
            (self.version != other.version)
                .then(|| format!("by cheap2rich {}, not {}", self.version, other.version))
        }
    }
}

/// A run's row in a sweep's table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// The run.
    pub run: RunRecord,
    /// The same on the finer grid.
    pub refined: Option<Box<RunRecord>>,
}

impl Row {
    /// A point's row.
    pub fn of(point: &Point) -> Self {
        Self {
            run: RunRecord::of(&point.run),
            refined: point.refined.as_ref().map(RunRecord::of).map(Box::new),
        }
    }

    /// Whether it finished without having settled.
    pub fn is_unsettled(&self) -> bool {
        self.run.status == "ok" && self.run.settled == 0
    }

    /// Whether the finer grid changed the regime or the count, or moved the speed by over 2%.
    pub fn is_grid_sensitive(&self) -> bool {
        self.refined.as_ref().is_some_and(|fine| {
            let (coarse_speed, fine_speed) = (self.run.wave_speed.abs(), fine.wave_speed.abs());
            (&fine.regime, fine.wave_count) != (&self.run.regime, self.run.wave_count)
                || (fine_speed - coarse_speed).abs() > SPEED_TOLERANCE * fine_speed
        })
    }
}
