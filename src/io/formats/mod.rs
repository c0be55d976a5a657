//! One reader for each format. All but text are archives of named arrays.

mod binary;
pub(super) mod hdf;
mod mat;
pub(super) mod npy;
mod tdms;
pub(super) mod text;
mod vtu;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::table::Table;
use super::{Fallible, MAX_VALUES};

/// An imaginary part below this share of the largest real part is round-off.
const NEGLIGIBLE: f64 = 1e-4;

/// A numeric array in an archive.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// With `/` between the groups that it lies in.
    pub name: String,
    pub shape: Vec<usize>,
    /// Whether its first index changes fastest, as in MATLAB.
    pub is_column_major: bool,
}

impl Entry {
    pub(super) fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &length| size.saturating_mul(length))
    }

    /// Its lengths other than 1.
    pub(super) fn extents(&self) -> Vec<usize> {
        self.shape.iter().copied().filter(|&length| length != 1).collect()
    }

    /// Its group, and its own name.
    pub(super) fn split(&self) -> (&str, &str) {
        self.name.rsplit_once('/').unwrap_or(("", &self.name))
    }
}

pub(super) trait Archive {
    fn entries(&self) -> &[Entry];

    /// The values of an entry, by its place among them, in the order in which they are stored.
    fn load(&mut self, index: usize) -> Fallible<Vec<f64>>;

    /// Adds what the file says about a table, whose first column is in this entry.
    fn describe(&self, _index: usize, _table: &mut Table) -> Fallible {
        Ok(())
    }

    /// The entry that holds the positions of another's values, where the format says.
    fn points_of(&self, _index: usize) -> Option<usize> {
        None
    }

    /// The entry to read unless another is named.
    fn main(&self) -> Option<String> {
        None
    }

    /// The time of a snapshot, where the format has a place for it apart from its arrays.
    fn time(&self) -> Option<f64> {
        None
    }
}

impl dyn Archive {
    /// An entry's values, with the last index changing fastest.
    pub(super) fn read(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let entry = self.entries()[index].clone();
        let Entry { name, shape, .. } = &entry;
        if entry.size() > MAX_VALUES {
            return Err(format!(
                "{name} has the shape {shape:?}, and the limit is {MAX_VALUES} values"
            )
            .into());
        }
        let values = self.load(index).map_err(|cause| format!("cannot read {name}: {cause}"))?;
        if values.len() != entry.size() {
            return Err(format!(
                "{name} has {} values, but claims the shape {shape:?}",
                values.len()
            )
            .into());
        }
        if !entry.is_column_major || entry.extents().len() < 2 {
            return Ok(values);
        }
        let reversed = Vec::from_iter(shape.iter().rev().copied());
        Ok(ndarray::ArrayD::from_shape_vec(reversed, values)?.t().iter().copied().collect())
    }
}

/// Opens an archive, whose format is told from its first bytes. `None` stands for text.
pub(super) fn open(path: &Path) -> Fallible<Option<Box<dyn Archive>>> {
    const HDF5: &[u8] = b"\x89HDF\r\n\x1a\n";
    if !path.metadata()?.is_file() {
        return Err("it is not a plain file; a pipe must be saved to one first".into());
    }
    let mut start = Vec::new();
    File::open(path)?.take(1024).read_to_end(&mut start)?;
    let has = |mark: &[u8], at: usize| start.get(at..at + mark.len()) == Some(mark);
    Ok(Some(if has(HDF5, 0) || has(HDF5, 512) {
        Box::new(hdf::Hdf::open(path, has(b"MATLAB", 0))?)
    } else if has(b"\x93NUMPY", 0) {
        Box::new(npy::Arrays::open_one(path)?)
    } else if has(b"PK\x03\x04", 0) {
        Box::new(npy::Arrays::open_zip(path)?)
    } else if has(b"\0\x01IM", 124) || has(b"\x01\0MI", 124) {
        Box::new(mat::Mat::open(path)?)
    } else if has(b"TDSm", 0) {
        Box::new(tdms::Tdms::open(path)?)
    } else if start.windows(8).any(|window| window == b"<VTKFile") {
        Box::new(vtu::Vtu::open(path)?)
    } else {
        return Ok(None);
    }))
}

/// The real parts of complex numbers that are real but for round-off.
fn real_parts(real: Vec<f64>, imaginary: impl Iterator<Item = f64>) -> Fallible<Vec<f64>> {
    let largest = |size: f64, value: f64| size.max(value.abs());
    let (size, stray) = (real.iter().copied().fold(0.0, largest), imaginary.fold(0.0, largest));
    if stray > NEGLIGIBLE * size {
        return Err(format!("it is complex, with imaginary parts up to {stray:.3e}; save its real part or its magnitude").into());
    }
    Ok(real)
}
