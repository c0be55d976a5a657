//! Reading HDF5: our own files, other programs', and MATLAB's `-v7.3`.

use std::path::Path;

use hdf5::types::TypeDescriptor;
use hdf5::{Dataset, File, Group, H5Type};

use super::{Archive, Entry, real_parts};
use crate::io::Fallible;
use crate::io::h5::{self, ROW_UNITS, text};
use crate::io::table::Table;
use crate::ring::{Rotation, SOLVER_UNITS};

/// Groups nested deeper are not searched, which also ends a cycle of links.
const MAX_DEPTH: usize = 4;
/// A dataset of more values than this must store a byte for every `MOST_PER_BYTE` of them.
const LARGE: usize = 1 << 24;
const MOST_PER_BYTE: u64 = 2000;

#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct MatlabComplex {
    real: f64,
    imag: f64,
}

#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct NumpyComplex {
    r: f64,
    i: f64,
}

pub(super) struct Hdf {
    file: File,
    entries: Vec<Entry>,
}

impl Hdf {
    pub(super) fn open(path: &Path, is_matlab: bool) -> Fallible<Self> {
        let file = h5::open(path)?;
        let entry = |dataset: Dataset| {
            let mut shape = dataset.shape();
            // MATLAB stores its column-major arrays as they lie, so their shapes are reversed.
            if is_matlab {
                shape.reverse();
            }
            Entry {
                name: dataset.name().trim_start_matches('/').to_owned(),
                shape,
                is_column_major: is_matlab,
            }
        };
        let entries =
            datasets(&file, MAX_DEPTH)?.into_iter().filter(holds_numbers).map(entry).collect();
        Ok(Self { file, entries })
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.file.attr(name).ok().filter(|attribute| attribute.size() == 1)?.read_raw().ok()?.pop()
    }
}

fn datasets(group: &Group, depth: usize) -> Fallible<Vec<Dataset>> {
    let mut found = group.datasets()?;
    // MATLAB keeps the insides of cells and objects in groups such as #refs#.
    for inner in group.groups()?.iter().filter(|inner| depth > 0 && !inner.name().starts_with("/#"))
    {
        found.extend(datasets(inner, depth - 1)?);
    }
    Ok(found)
}

fn holds_numbers(dataset: &Dataset) -> bool {
    use TypeDescriptor::*;
    let is_text = matches!(
        dataset.dtype().and_then(|kind| kind.to_descriptor()),
        Ok(FixedAscii(_) | FixedUnicode(_) | VarLenAscii | VarLenUnicode | Reference(_))
    );
    let is_numeric_class =
        |class: String| ["double", "single"].contains(&class.as_str()) || class.contains("int");
    !is_text
        && dataset.attr("MATLAB_empty").is_err()
        && text(dataset, "MATLAB_class").is_none_or(is_numeric_class)
        && text(dataset, "units").as_deref() != Some(ROW_UNITS)
}

impl Archive for Hdf {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let dataset = self.file.dataset(&self.entries[index].name)?;
        let count = self.entries[index].size();
        if count > LARGE && count as u64 / MOST_PER_BYTE > dataset.storage_size() {
            return Err(format!(
                "it claims {count} values, but stores only {} bytes",
                dataset.storage_size()
            )
            .into());
        }
        let Ok(TypeDescriptor::Compound(compound)) = dataset.dtype()?.to_descriptor() else {
            return Ok(dataset.read_raw()?);
        };
        let (real, imaginary): (_, Vec<_>) =
            match Vec::from_iter(compound.fields.iter().map(|field| field.name.as_str()))[..] {
                ["real", "imag"] => {
                    dataset.read_raw::<MatlabComplex>()?.iter().map(|z| (z.real, z.imag)).unzip()
                }
                ["r", "i"] => {
                    dataset.read_raw::<NumpyComplex>()?.iter().map(|z| (z.r, z.i)).unzip()
                }
                _ => return Err("it holds records, not numbers".into()),
            };
        real_parts(real, imaginary.into_iter())
    }

    fn describe(&self, index: usize, table: &mut Table) -> Fallible {
        let name = &self.entries[index].name;
        let dataset = self.file.dataset(name)?;
        (table.field.quantity, table.field.units) =
            (text(&dataset, "long_name"), text(&dataset, "units"));
        table.field.frame = text(&self.file, "frame").and_then(|frame| frame.parse().ok());
        // Format 1 does not label a run's fields.
        if self.main().is_some() && text(&self.file, "kind").as_deref() == Some("run") {
            (table.field.quantity, table.field.units) =
                (Some(name.clone()), Some(SOLVER_UNITS.to_owned()));
        }
        // Another program's `angle` may be in radians, and its `length` anything.
        if self.main().is_some() {
            let angles =
                self.file.dataset(if name == "sensors" { "sensor_angle" } else { "angle" });
            let angles = angles.ok().filter(|angles| angles.shape() == [table.field.cells()]);
            table.angles = angles.map(|angles| angles.read_raw()).transpose()?;
            let pair = |names: [&str; 2]| Some([self.number(names[0])?, self.number(names[1])?]);
            table.field.length = self.number("length");
            table.field.rotation =
                pair(h5::ROTATION).map(|[per_row, start]| Rotation { per_row, start });
            table.field.scaled_from = pair(h5::SCALED_FROM);
        }
        Ok(())
    }

    fn main(&self) -> Option<String> {
        text(&self.file, "main").filter(|_| self.number("cheap2rich_format").is_some())
    }

    fn time(&self) -> Option<f64> {
        self.number("time").or(self.number("Time"))
    }
}
