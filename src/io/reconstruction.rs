//! A reconstruction may be far larger than memory, so it is written in blocks and read in parts.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::grid::{Contents, GridWriter};
use super::{Fallible, Output, Source, h5};
use crate::error::{Error, Result};
use crate::learn::{Description, Model, Reconstruction, Request, Training};
use crate::ring::{Field, Sensors};

/// Writes a reconstruction block by block. An HDF5 file also gets the readings that it used.
pub struct ReconstructionWriter {
    /// The datasets `sensors` and `unfamiliar`, and the rows written to them.
    extras: Option<([hdf5::Dataset; 2], usize)>,
    grid: GridWriter,
    output: Output,
}

impl ReconstructionWriter {
    /// Starts the file for what `model` makes of `sensors`.
    pub fn create(
        output: &Output,
        model: &Model,
        sensors: &Sensors,
        request: &Request,
        device: &str,
    ) -> Result<Self> {
        model.check(sensors, request)?;
        let rows: Vec<_> = request.chosen(sensors.rows()).map(|row| row as i64).collect();
        let times = sensors
            .times
            .as_ref()
            .map(|times| Vec::from_iter(rows.iter().map(|&row| times[row as usize])));
        let names = &["field", "lf", "hf", "std", "kriging"][..if model.is_twin() { 5 } else { 3 }];
        let contents = Contents {
            shape: [rows.len(), model.cells()],
            across: "angle",
            times: times.as_deref(),
            rows: Some(&rows),
            ..Contents::of_sensors("reconstruction", names, sensors)
        };
        let mut extras = None;
        let grid = GridWriter::create(output, &contents, |file| {
            file.note("device", device)?;
            file.note("recipe", model.recipe())?;
            file.number("seed", model.seed())?;
            file.number("look_ahead", request.look_ahead as u64)?;
            file.number("log_rows", sensors.rows() as u64)?;
            file.note("model", &serde_json::to_string(&model.description)?)?;
            file.sensors(sensors.angles().degrees())?;
            file.variable::<i64>("row", &["time"])?.write(&rows)?;
            let readings = file.variable::<f64>("sensors", &["time", "sensor"])?;
            sensors.units.as_ref().map_or(Ok(()), |units| h5::label(&readings, "units", units))?;
            extras = Some(([readings, file.variable::<u8>("unfamiliar", &["time"])?], 0));
            file.angles("angle", &Field::new(ndarray::Array2::zeros((0, model.cells()))).angles())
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
        let parts = [&block.field, &block.lf, &block.hf]
            .into_iter()
            .chain(&block.std)
            .chain(&block.kriging);
        self.grid.append(&Vec::from_iter(parts.map(|part| part.values.view())))
    }

    /// Puts the file in place. Without this, nothing is left behind.
    pub fn finish(self) -> Result<()> {
        drop(self.extras);
        self.grid.finish()
    }
}

/// An HDF5 file from [`ReconstructionWriter`].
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
                unfamiliar: self
                    .file
                    .dataset("unfamiliar")?
                    .read_slice_1d::<u8, _>(rows.clone())?
                    .iter()
                    .map(|&flag| flag > 0)
                    .collect(),
                sensors: axes.clone(),
            })
        };
        read().map_err(|cause| Error::file(&self.path, cause))
    }
}
