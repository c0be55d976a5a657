//! A reconstruction may be far larger than memory, so it is written in blocks and read in parts.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::grid::{Contents, GridWriter};
use super::model::schema::{Convert, Description};
use super::{Fallible, Kind, Output, Source, h5};
use crate::error::{Error, Result};
use crate::learn::{Origin, Reconstruction, Training};
use crate::ring::{Field, Sensors};

/// Saves a reconstruction. An HDF5 file also gets its parts, and the readings that it used.
pub fn write_reconstruction(output: &Output, rebuilt: &Reconstruction) -> Result<()> {
    let mut writer =
        ReconstructionWriter::create(output, rebuilt, &rebuilt.rows, rebuilt.sensors.times())?;
    writer.append(rebuilt)?;
    writer.finish()
}

/// Writes one block by block.
pub(crate) struct ReconstructionWriter {
    /// The datasets `sensors` and `unfamiliar`, and the rows written to them.
    extras: Option<([hdf5::Dataset; 2], usize)>,
    grid: GridWriter,
    output: Output,
}

impl ReconstructionWriter {
    /// Starts a file for these rows of a log, of which `first` is the first block.
    pub fn create(
        output: &Output,
        first: &Reconstruction,
        rows: &[usize],
        times: Option<&[f64]>,
    ) -> Result<Self> {
        let (origin, rows) = (&first.origin, Vec::from_iter(rows.iter().map(|&row| row as i64)));
        let names = Vec::from_iter(parts(first).map(|(name, _)| name));
        let contents = Contents {
            shape: [rows.len(), first.field.cells()],
            across: "angle",
            times,
            rows: Some(&rows),
            ..Contents::of_sensors(Kind::Reconstruction, &names, &first.sensors)
        };
        let mut extras = None;
        let grid = GridWriter::create(output, &contents, |file| {
            let description: Description = origin.description.clone().convert();
            file.note("device", &origin.device)?;
            file.note("recipe", first.training().recipe())?;
            file.number("seed", origin.description.seed)?;
            file.number("look_ahead", origin.look_ahead as u64)?;
            file.number("log_rows", origin.log_rows as u64)?;
            file.note("model", &serde_json::to_string(&description)?)?;
            file.sensors(first.sensors.angles().degrees())?;
            file.variable::<i64>("row", &["time"])?.write(&rows)?;
            let readings = file.variable::<f64>("sensors", &["time", "sensor"])?;
            contents.label(&readings)?;
            extras = Some(([readings, file.variable::<u8>("unfamiliar", &["time"])?], 0));
            file.angles("angle", &first.field.angles())
        })?;
        Ok(Self { extras, grid, output: output.clone() })
    }

    /// Writes the next rows.
    pub fn append(&mut self, block: &Reconstruction) -> Result<()> {
        if let Some(([readings, unfamiliar], done)) = &mut self.extras {
            let (rows, flags) = (
                *done..*done + block.field.rows(),
                Vec::from_iter(block.unfamiliar.iter().map(|&flag| u8::from(flag))),
            );
            *done = rows.end;
            let written = readings
                .write_slice(&block.sensors.readings().as_standard_layout(), (rows.clone(), ..));
            written
                .and_then(|()| unfamiliar.write_slice(&flags, rows))
                .map_err(|cause| self.output.error(cause))?;
        }
        self.grid.append(&Vec::from_iter(parts(block).map(|(_, part)| part.values.view())))
    }

    /// Puts the file in place. Without this, nothing is left behind.
    pub fn finish(self) -> Result<()> {
        drop(self.extras);
        self.grid.finish()
    }
}

fn parts(rebuilt: &Reconstruction) -> impl Iterator<Item = (&'static str, &Field)> {
    let names = ["field", "lf", "hf", "std", "kriging"].into_iter();
    names.filter_map(|name| Some((name, rebuilt.part(name)?)))
}

/// An HDF5 file from [`write_reconstruction`].
pub struct ReconstructionFile {
    path: PathBuf,
    file: hdf5::File,
    origin: Arc<Origin>,
    sensors: Sensors,
}

impl ReconstructionFile {
    /// Opens it, and reads the log that it was made from.
    pub fn open(path: &Path) -> Result<Self> {
        let sensors = Source::new(path).dataset("sensors").read_sensors(None)?;
        let open = || -> Fallible<Self> {
            let file = h5::open(path)?;
            let text = h5::text(&file, "model").ok_or("it is not from `reconstruct`")?;
            let origin = Arc::new(Origin {
                description: serde_json::from_str::<Description>(&text)?.convert(),
                device: h5::text(&file, "device").unwrap_or_default(),
                look_ahead: file.attr("look_ahead")?.read_scalar()?,
                log_rows: file.attr("log_rows")?.read_scalar()?,
            });
            Ok(Self { path: path.to_owned(), file, origin, sensors })
        };
        open().map_err(|cause| Error::file(path, cause))
    }

    /// The readings at each of its rows.
    pub fn sensors(&self) -> &Sensors {
        &self.sensors
    }

    /// What its model's training found.
    pub fn training(&self) -> Training<'_> {
        self.origin.description.training()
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
                unfamiliar: self
                    .file
                    .dataset("unfamiliar")?
                    .read_slice_1d::<u8, _>(rows.clone())?
                    .iter()
                    .map(|&flag| flag > 0)
                    .collect(),
                rows: self.file.dataset("row")?.read_slice_1d(rows.clone())?.to_vec(),
                sensors: axes.clone(),
                origin: self.origin.clone(),
            })
        };
        read().map_err(|cause| Error::file(&self.path, cause))
    }
}
