//! One reader for each format. All but text are archives of named arrays.

mod binary;
mod hdf;
mod mat;
mod matlab;
pub(super) mod npy;
mod signature;
mod tdms;
mod tecplot;
pub(super) mod text;
pub(super) mod tiff;
pub(super) mod vtk;

use std::path::Path;

use ndarray::Array2;

pub(super) use self::signature::{Signature, first_bytes};
use super::table::Table;
use super::{Fallible, MAX_VALUES};
use crate::memory;

/// An imaginary part below this share of the largest real part is round-off.
const NEGLIGIBLE: f64 = 1e-4;

/// Whether an attribute or a text with this name gives the times' unit.
fn names_the_time_unit(name: &str) -> bool {
    let words = super::clock::words(name.rsplit('/').next().unwrap_or(name));
    matches!(&words[..], [time, unit] if ["time", "t"].contains(&time.as_str()) && unit.starts_with("unit"))
}

/// A numeric array in an archive.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// With `/` between the groups that it lies in.
    pub name: String,
    /// Where its own name starts, which may have slashes too.
    own: usize,
    pub shape: Vec<usize>,
    /// Whether its first index changes fastest, as in MATLAB.
    pub is_column_major: bool,
}

impl Entry {
    /// With its last index changing fastest.
    fn new(name: String, shape: Vec<usize>) -> Self {
        Self {
            own: name.rfind('/').map_or(0, |slash| slash + 1),
            name,
            shape,
            is_column_major: false,
        }
    }

    /// The same, in a group, or with an empty one at the top.
    fn within(group: &str, own: &str, shape: Vec<usize>) -> Self {
        let name = if group.is_empty() { own.to_owned() } else { format!("{group}/{own}") };
        Self { own: name.len() - own.len(), name, shape, is_column_major: false }
    }

    pub(super) fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &length| size.saturating_mul(length))
    }

    /// Its lengths other than 1.
    pub(super) fn extents(&self) -> Vec<usize> {
        self.shape.iter().copied().filter(|&length| length != 1).collect()
    }

    /// Its group, and its own name.
    pub(super) fn split(&self) -> (&str, &str) {
        (&self.name[..self.own.saturating_sub(1)], &self.name[self.own..])
    }
}

/// Takes a frame's height and width, and its pixels row by row.
pub(super) type OnFrame<'a> = &'a mut dyn FnMut([usize; 2], &[f64]) -> Fallible;

/// The frames of an array that has to be loaded whole. MATLAB's users keep them as `[y, x, frame]`.
fn loaded_frames(
    archive: &mut (impl Archive + ?Sized),
    index: usize,
    is_matlab: bool,
    visit: OnFrame,
) -> Fallible {
    let stack = ndarray::ArrayD::from_shape_vec(
        archive.entries()[index].shape.clone(),
        archive.read(index)?,
    )?;
    let mut frames = stack.axis_iter(ndarray::Axis(if is_matlab { 2 } else { 0 }));
    frames.try_for_each(|frame| {
        visit([frame.shape()[0], frame.shape()[1]], &Vec::from_iter(frame.iter().copied()))
    })
}

pub(super) trait Archive {
    fn entries(&self) -> &[Entry];

    /// The values of an entry, by its place among them, in the order in which they are stored.
    fn load(&mut self, index: usize) -> Fallible<Vec<f64>>;

    /// An entry's values, with the last index changing fastest.
    fn read(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let entry = self.entries()[index].clone();
        let Entry { name, shape, .. } = &entry;
        if entry.size() > MAX_VALUES {
            return Err(format!(
                "{name} has the shape {shape:?}, and the limit is {MAX_VALUES} values"
            )
            .into());
        }
        let is_turned = entry.is_column_major && entry.extents().len() > 1;
        let loaded = memory::check(entry.size() << u32::from(is_turned))
            .map_err(Into::into)
            .and_then(|()| self.load(index));
        let values = loaded.map_err(|cause| format!("cannot read {name}: {cause}"))?;
        if values.len() != entry.size() {
            return Err(format!(
                "{name} has {} values, but claims the shape {shape:?}",
                values.len()
            )
            .into());
        }
        if !is_turned {
            return Ok(values);
        }
        let reversed = Vec::from_iter(shape.iter().rev().copied());
        Ok(ndarray::ArrayD::from_shape_vec(reversed, values)?.t().iter().copied().collect())
    }

    /// Hands over each frame of an entry that has three dimensions.
    fn frames(&mut self, index: usize, visit: OnFrame) -> Fallible {
        let is_matlab = self.entries()[index].is_column_major;
        loaded_frames(self, index, is_matlab, visit)
    }

    /// Vectors of one length, as the columns of a table.
    fn side_by_side(&mut self, indices: &[usize]) -> Fallible<Table> {
        // A length is believed only once that many values have been read.
        let mut values = Array2::zeros((0, 0));
        for (column, &index) in indices.iter().enumerate() {
            let vector = ndarray::Array1::from(self.read(index)?);
            if column == 0 {
                values = Array2::zeros((vector.len(), indices.len()));
            }
            values.column_mut(column).assign(&vector);
        }
        Ok(Table::new(values))
    }

    /// The unit that the file gives an entry, apart from its name.
    fn units(&self, _index: usize) -> Option<String> {
        None
    }

    /// The unit of its times, where that is stated apart from them.
    fn time_unit(&self) -> Option<String> {
        None
    }

    /// The names of an entry's dimensions, where the format has them.
    fn dimensions(&self, _index: usize) -> Vec<String> {
        Vec::new()
    }

    /// Adds what else the file says about a table, whose first column is in this entry.
    fn describe(&self, _index: usize, _table: &mut Table) -> Fallible {
        Ok(())
    }

    /// What it holds that is not read, each as its name and what it is.
    fn unread(&self) -> &[String] {
        &[]
    }

    /// Whether its writer chose the order of its entries, as of the channels in a task.
    fn is_ordered(&self) -> bool {
        false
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

/// Opens an archive, whose format is told from its first bytes. `None` stands for text.
///
/// If only one array is `wanted`, named first and then any axis, others may be left unlisted.
pub(super) fn open(path: &Path, wanted: &[&str]) -> Fallible<Option<Box<dyn Archive>>> {
    Ok(Some(match Signature::of(&first_bytes(path)?) {
        Signature::Hdf5 => Box::new(hdf::Hdf::open(path, wanted)?),
        Signature::MatlabHdf5 => Box::new(matlab::Gathered::of(hdf::Hdf::open_matlab(path)?)),
        Signature::Mat => Box::new(matlab::Gathered::of(mat::Mat::open(path)?)),
        Signature::Npy => Box::new(npy::Arrays::open_one(path)?),
        Signature::Zip => Box::new(npy::Arrays::open_zip(path)?),
        Signature::Tdms => Box::new(tdms::Tdms::open(path)?),
        Signature::Vtk => Box::new(vtk::Grid::open(path)?),
        Signature::Tecplot => Box::new(tecplot::Tecplot::open(path)?),
        Signature::Tiff => return Err("it is a TIFF picture, which is read only as video".into()),
        Signature::Unread(what) => return Err(format!("it is {what}").into()),
        Signature::None => return Ok(None),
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
