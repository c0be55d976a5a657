//! HDF5: our files' attributes, and writing them with named dimensions.

use std::ffi::{CStr, CString};
use std::path::Path;

use hdf5::types::{
    FixedAscii, FixedUnicode, TypeDescriptor, VarLenArray, VarLenAscii, VarLenUnicode,
};
use hdf5::{Container, Dataset, File, H5Type, Location, ObjectReference1};

use super::{FORMAT_VERSION, Fallible, Kind, check_version};
use crate::koch::{Correction, Params, Precision};

/// The attributes of a field's [`Rotation`](crate::ring::Rotation), and of its range before scaling.
pub(super) const ROTATION: [&str; 2] = ["rotation_per_row", "rotation_start"];
pub(super) const SCALED_FROM: [&str; 2] = ["scaled_from_min", "scaled_from_max"];
/// The units of `time` in a file that has no time base.
pub(super) const ROW_UNITS: &str = "rows";

/// Opens a file, unless a later release wrote it.
pub(super) fn open(path: &Path) -> Fallible<File> {
    let file = open_any_version(path)?;
    check_version(version(&file)).map(|()| file)
}

pub(super) fn open_any_version(path: &Path) -> Fallible<File> {
    super::integrity::check_heaps(path)?;
    // A file that the caller has open already must be opened in the same way.
    Ok(without_locks().open(path).or_else(|cause| File::open(path).map_err(|_| cause))?)
}

/// Some cluster file systems have no locks, and no file is changed once it has its name.
fn without_locks() -> hdf5::FileBuilder {
    let mut options = File::with_options();
    options.fapl().file_locking(false);
    options
}

/// 0 for another program's file.
pub(super) fn version(file: &File) -> u64 {
    file.attr("cheap2rich_format").and_then(|version| version.read_scalar()).unwrap_or(0)
}

/// An attribute that is one text.
pub(super) fn text(place: &Location, name: &str) -> Option<String> {
    texts(place, name).filter(|texts| texts.len() == 1)?.pop()
}

pub(super) fn texts(place: &Location, name: &str) -> Option<Vec<String>> {
    texts_in(&*place.attr(name).ok()?)
}

/// Those in an attribute or a dataset.
pub(super) fn texts_in(container: &Container) -> Option<Vec<String>> {
    /// No list of names is longer.
    const MOST: usize = 1 << 16;
    fn decode<T: H5Type>(container: &Container, bytes: fn(&T) -> &[u8]) -> Option<Vec<String>> {
        let texts = container.read_raw().ok()?;
        Some(texts.iter().map(|text| String::from_utf8_lossy(bytes(text)).into_owned()).collect())
    }
    match container.dtype().ok()?.to_descriptor().ok().filter(|_| container.size() <= MOST)? {
        TypeDescriptor::VarLenUnicode => decode(container, VarLenUnicode::as_bytes),
        TypeDescriptor::VarLenAscii => decode(container, VarLenAscii::as_bytes),
        TypeDescriptor::FixedUnicode(_) => decode(container, FixedUnicode::<256>::as_bytes),
        _ => decode(container, FixedAscii::<256>::as_bytes),
    }
}

/// An entry of a dimension scale's `REFERENCE_LIST`.
#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct BackReference {
    dataset: ObjectReference1,
    dimension: i32,
}

/// A new file. Its dimensions follow HDF5's dimension-scale convention, which xarray reads.
pub(super) struct Writer {
    file: File,
    /// Each dimension, and the datasets that use it.
    dimensions: Vec<(String, Vec<BackReference>)>,
}

impl Writer {
    pub(super) fn create(path: &Path, kind: Kind) -> Fallible<Self> {
        let writer = Self { file: without_locks().create(path)?, dimensions: Vec::new() };
        set(&writer.file, "cheap2rich_format", &FORMAT_VERSION)?;
        writer.note("cheap2rich_version", env!("CARGO_PKG_VERSION"))?;
        writer.note("kind", kind.name())?;
        Ok(writer)
    }

    /// Records text about the whole file.
    pub(super) fn note(&self, name: &str, text: &str) -> Fallible {
        label(&self.file, name, text)
    }

    /// Records a number about the whole file.
    pub(super) fn number(&self, name: &str, value: impl H5Type) -> Fallible {
        set(&self.file, name, &value)
    }

    /// Records what made a run, but for the parameters named in `varied`.
    pub(super) fn provenance(
        &self,
        params: &Params,
        correction: Option<&Correction>,
        varied: &[&str],
        device: &str,
        precision: Precision,
    ) -> Fallible {
        self.note("device", device)?;
        if let Some(correction) = correction {
            self.note("correction", &serde_json::to_string(correction)?)?;
        }
        self.note("precision", precision.name())?;
        params
            .values()
            .filter(|(name, _)| !varied.contains(name))
            .try_for_each(|(name, value)| self.number(name, value))
    }

    /// Adds a dimension with its coordinates.
    pub(super) fn dimension<T: H5Type>(
        &mut self,
        name: &str,
        coordinates: &[T],
    ) -> Fallible<Dataset> {
        let dataset = self.file.new_dataset_builder().with_data(coordinates).create(name)?;
        set_terminated(&dataset, c"CLASS", c"DIMENSION_SCALE")?;
        set_terminated(&dataset, c"NAME", &CString::new(name)?)?;
        self.dimensions.push((name.to_owned(), Vec::new()));
        Ok(dataset)
    }

    /// Adds an unwritten dataset over some of the dimensions.
    pub(super) fn variable<T: H5Type>(
        &mut self,
        name: &str,
        dimensions: &[&str],
    ) -> Fallible<Dataset> {
        let shape = dimensions
            .iter()
            .map(|dimension| Ok(self.file.dataset(dimension)?.size()))
            .collect::<Fallible<Vec<_>>>()?;
        let dataset = self.file.new_dataset::<T>().shape(shape).create(name)?;
        let mut scales = Vec::new();
        for (position, dimension) in (0..).zip(dimensions) {
            scales.push(VarLenArray::from_slice(&[self
                .file
                .reference::<ObjectReference1>(dimension)?]));
            for (_, users) in self.dimensions.iter_mut().filter(|(known, _)| known == dimension) {
                users.push(BackReference {
                    dataset: self.file.reference(name)?,
                    dimension: position,
                });
            }
        }
        dataset.new_attr_builder().with_data(&scales).create("DIMENSION_LIST")?;
        Ok(dataset)
    }

    /// Adds an unwritten dataset of floats, stored in the precision that they were computed in.
    pub(super) fn floats(
        &mut self,
        name: &str,
        dimensions: &[&str],
        precision: Precision,
    ) -> Fallible<Dataset> {
        match precision {
            Precision::F32 => self.variable::<f32>(name, dimensions),
            Precision::F64 => self.variable::<f64>(name, dimensions),
        }
    }

    /// Adds the solver's `x` dimension, with `angle` in degrees beside it.
    pub(super) fn ring(&mut self, params: &Params) -> Fallible {
        let centres = |span: f64| {
            Vec::from_iter(
                (0..params.cells).map(|cell| span * (cell as f64 + 0.5) / params.cells as f64),
            )
        };
        self.dimension("x", &centres(params.length))?;
        self.angles("x", &centres(360.0))
    }

    /// Adds `angle`, in degrees, along a dimension or as one.
    pub(super) fn angles(&mut self, dimension: &str, degrees: &[f64]) -> Fallible {
        let dataset = if dimension == "angle" {
            self.dimension("angle", degrees)?
        } else {
            self.variable::<f64>("angle", &[dimension])?
        };
        dataset.write(degrees)?;
        label(&dataset, "units", "degrees")
    }

    /// Adds the `sensor` dimension, with `sensor_angle` in degrees beside it.
    pub(super) fn sensors(&mut self, degrees: &[f64]) -> Fallible {
        self.dimension("sensor", &Vec::from_iter(0..degrees.len() as i64))?;
        let dataset = self.variable::<f64>("sensor_angle", &["sensor"])?;
        dataset.write(degrees)?;
        label(&dataset, "units", "degrees")
    }

    /// Completes the file. The datasets that it handed out must have been dropped.
    pub(super) fn close(self) -> Fallible {
        for (name, users) in self.dimensions.iter().filter(|(_, users)| !users.is_empty()) {
            self.file
                .dataset(name)?
                .new_attr_builder()
                .with_data(users)
                .create("REFERENCE_LIST")?;
        }
        self.file.flush()?;
        Ok(self.file.close()?)
    }
}

fn set<T: H5Type>(place: &Location, name: &str, value: &T) -> Fallible {
    Ok(place.new_attr::<T>().create(name)?.write_scalar(value)?)
}

pub(super) fn label(place: &Location, name: &str, text: &str) -> Fallible {
    set(place, name, &text.parse::<VarLenUnicode>()?)
}

/// Sets a NUL-terminated string of fixed length. netCDF accepts no other kind for a dimension
/// scale, and the safe bindings write only padded ones.
fn set_terminated(place: &Location, name: &CStr, text: &CStr) -> Fallible {
    use hdf5_sys::{h5a, h5p::H5P_DEFAULT, h5t};
    let scalar = hdf5::Dataspace::try_new(())?;
    let kind =
        hdf5::Datatype::from_descriptor(&TypeDescriptor::FixedAscii(text.count_bytes() + 1))?;
    // SAFETY: the handles outlive the calls, the library's lock is held, and `text` has as many
    // bytes as `kind` says.
    let written = hdf5::sync::sync(|| unsafe {
        h5t::H5Tset_strpad(kind.id(), h5t::H5T_str_t::H5T_STR_NULLTERM);
        let attribute = h5a::H5Acreate2(
            place.id(),
            name.as_ptr(),
            kind.id(),
            scalar.id(),
            H5P_DEFAULT,
            H5P_DEFAULT,
        );
        h5a::H5Awrite(attribute, kind.id(), text.as_ptr().cast()).min(h5a::H5Aclose(attribute))
    });
    if written < 0 { Err("cannot name a dimension".into()) } else { Ok(()) }
}
