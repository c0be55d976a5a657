//! The one way in for fields and sensor logs, whatever their format.

use std::convert::Infallible;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use ndarray::Array2;

use super::{Fallible, h5, npy, text};
use crate::error::{Error, Result};
use crate::ring::{Angles, Field, ReferenceFrame, Sensors};

/// A `[time, column]` array, and whatever its file says about it.
#[derive(Debug, Default)]
pub(super) struct Table {
    pub values: Array2<f64>,
    pub times: Option<Vec<f64>>,
    /// Each column's angle in degrees.
    pub angles: Option<Vec<f64>>,
    /// Each line of a text table's header, with a word for each column.
    pub names: Vec<Vec<String>>,
    pub units: Option<String>,
    pub frame: Option<ReferenceFrame>,
}

/// A file to read. Parses from `PATH`, or from `PATH:NAME` to pick one of an HDF5 file's datasets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    path: PathBuf,
    name: Option<String>,
}

impl FromStr for Source {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.rsplit_once(':') {
            Some((path, name)) if !Path::new(text).exists() && Path::new(path).is_file() => {
                Self::new(path).dataset(name)
            }
            _ => Self::new(text),
        })
    }
}

impl Source {
    /// The file's main array. The format is told from the contents.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), name: None }
    }

    /// A named dataset in place of the main array.
    pub fn dataset(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    /// Another dataset of the reconstruction that this source is part of, if it is and has one.
    pub fn companion(&self, name: &str) -> Option<Self> {
        h5::reconstruction_has(&self.path, name).then(|| self.clone().dataset(name))
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads a `[time, angle]` array.
    pub fn read_field(&self) -> Result<Field> {
        let Table { values, times, angles, units, frame, .. } = self.read()?;
        let first_angle = angles.as_ref().map_or(0.0, |angles| angles[0]);
        let field = Field { values, times, first_angle, units, frame };
        if angles.is_some_and(|angles| !same_angles(&angles, &field.angles())) {
            return Err(self
                .error("its columns are not evenly spaced around the ring, so it is not a field"));
        }
        Ok(field)
    }

    /// Reads a `[time, sensor]` array. `angles` may be left out where the file records them.
    pub fn read_sensors(&self, angles: Option<&Angles>) -> Result<Sensors> {
        let Table { values, times, angles: recorded, units, frame, .. } = self.read()?;
        times.as_deref().map_or(Ok(()), check_even).map_err(|cause| self.error(cause))?;
        let angles = match (angles, &recorded) {
            (Some(given), _) => given.clone(),
            (None, Some(recorded)) => {
                Angles::new(recorded.clone()).map_err(|cause| self.error(cause))?
            }
            (None, None) => {
                return Err(
                    self.error("it does not record the sensors' angles; give them with --angles")
                );
            }
        };
        let mut sensors = Sensors::new(values, angles).map_err(|cause| self.error(cause))?;
        if recorded.is_some_and(|recorded| !same_angles(&recorded, sensors.angles().degrees())) {
            return Err(self.error("it records other sensor angles than the ones expected"));
        }
        // A spreadsheet often has the angles as its header, where they look like readings.
        if same_angles(&sensors.readings().row(0).to_vec(), sensors.angles().degrees())
            && sensors.angles().count() > 1
            && times.is_none()
        {
            sensors = sensors.slice_rows(1..sensors.rows());
        }
        (sensors.times, sensors.units, sensors.frame) = (times, units, frame);
        Ok(sensors)
    }

    pub(super) fn read(&self) -> Result<Table> {
        let read = || -> Fallible<Table> {
            if !self.path.metadata()?.is_file() {
                return Err("it is not a plain file; a pipe must be saved to one first".into());
            }
            let mut magic = Vec::new();
            std::fs::File::open(&self.path)?.take(8).read_to_end(&mut magic)?;
            let table = match (&magic[..], &self.name) {
                (b"\x89HDF\r\n\x1a\n", name) => h5::read(&self.path, name.as_deref())?,
                (_, Some(name)) => {
                    return Err(
                        format!("only HDF5 files have named datasets such as {name:?}").into()
                    );
                }
                ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) => {
                    Table { values: npy::read(&self.path)?, ..Table::default() }
                }
                _ => text::read(&|| Ok(Box::new(std::fs::File::open(&self.path)?)))?,
            };
            if table.values.is_empty() {
                return Err("it holds no values".into());
            }
            Ok(table)
        };
        read().map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(&self.path, cause)
    }
}

/// Equal to within the rounding of a typed angle.
fn same_angles(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len()
        && a.iter().zip(b).all(|(a, b)| ((a - b + 180.0).rem_euclid(360.0) - 180.0).abs() < 0.01)
}

/// Times may be rounded, but a step half as long again as the mean is a missing row.
pub(super) fn check_even(times: &[f64]) -> Fallible {
    if let Some(row) = times.iter().position(|time| !time.is_finite()) {
        return Err(format!("row {row}, counted from 0, has no time").into());
    }
    let steps = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let mean = steps().sum::<f64>() / steps().len() as f64;
    match steps().enumerate().find(|(_, step)| mean <= 0.0 || (step - mean).abs() > 0.5 * mean) {
        Some((row, step)) => Err(format!("its rows are unevenly spaced in time: the step after row {row} is {step}, and the mean is {mean}; resample it first").into()),
        None => Ok(()),
    }
}
