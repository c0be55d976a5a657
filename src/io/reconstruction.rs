//! Reading some rows of a reconstruction, which may be far larger than memory.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Fallible, Source, h5};
use crate::error::{Error, Result};
use crate::learn::{Description, Reconstruction, Training};
use crate::ring::{Field, Sensors};

/// An HDF5 file from [`ReconstructionWriter`](super::ReconstructionWriter).
pub struct ReconstructionFile {
    path: PathBuf,
    file: hdf5::File,
    description: Description,
    sensors: Sensors,
}

impl ReconstructionFile {
    /// Opens it, and reads the log that it was made from.
    pub fn open(path: &Path) -> Result<Self> {
        let sensors = Source::new(path).dataset("sensors").read_sensors(None)?;
        let open = || -> Fallible<Self> {
            let file = h5::open(path)?;
            let description = serde_json::from_str(
                &h5::text(&file, "model").ok_or("it is not from `reconstruct`")?,
            )?;
            Ok(Self { path: path.to_owned(), file, description, sensors })
        };
        open().map_err(|cause| Error::file(path, cause))
    }

    /// The readings at each of its rows.
    pub fn sensors(&self) -> &Sensors {
        &self.sensors
    }

    /// What its model's training found.
    pub fn training(&self) -> Training<'_> {
        self.description.training()
    }

    /// Reads some rows.
    pub fn read(&self, rows: Range<usize>) -> Result<Reconstruction> {
        let read = || -> Fallible<Reconstruction> {
            if rows.end > self.sensors.rows() {
                return Err(format!("it has only {} rows", self.sensors.rows()).into());
            }
            let axes = self.sensors.slice_rows(rows.clone());
            let part = |name| {
                Fallible::<Field>::Ok(
                    axes.field(self.file.dataset(name)?.read_slice_2d((rows.clone(), ..))?),
                )
            };
            let optional = |name| self.file.link_exists(name).then(|| part(name)).transpose();
            Ok(Reconstruction {
                field: part("field")?,
                lf: part("lf")?,
                hf: part("hf")?,
                std: optional("std")?,
                kriging: optional("kriging")?,
            })
        };
        read().map_err(|cause| Error::file(&self.path, cause))
    }
}
