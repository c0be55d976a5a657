//! Reading HDF5: our own files, other programs', netCDF-4, and MATLAB's `-v7.3`.

mod list;

use std::path::Path;

use hdf5::types::TypeDescriptor;
use hdf5::{Dataset, File, H5Type, Location, ReferencedObject};

use self::list::{Listing, Place};
use super::{Archive, Entry, OnFrame, names_the_time_unit, real_parts};
use crate::io::Fallible;
use crate::io::clock::Meaning;
use crate::io::h5::{self, text};
use crate::io::table::{ACROSS, Table};
use crate::io::units::{Dimension, Unit, split_unit};
use crate::ring::{Rotation, SOLVER_UNITS};

/// A dataset of more values than this must store a byte for every `MOST_PER_BYTE` of them.
const LARGE: usize = 1 << 24;
const MOST_PER_BYTE: u64 = 2000;
const NETCDF_FILL: f64 = 9.969_209_968_386_869e36;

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
    listing: Listing,
}

impl Hdf {
    /// If the first of `wanted` is a dataset's path, only what may be its axes is listed with it.
    pub(super) fn open(path: &Path, wanted: &[&str]) -> Fallible<Self> {
        let mut hdf = Self { file: h5::open(path)?, listing: Listing::default() };
        let name = wanted.first().map_or("", |name| name.trim_start_matches('/'));
        let axes = hdf.file.dataset(name).ok().map(|dataset| list::dimensions(&dataset));
        let is_needed = |axes: &[String], group: &str, own: &str| {
            let rest = name.strip_prefix(group).unwrap_or_default().trim_start_matches('/');
            let mut named =
                wanted.iter().copied().chain(axes.iter().map(String::as_str)).chain(ACROSS);
            rest.split('/').next() == Some(own)
                || named.any(|named| {
                    named.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(own))
                })
                || Meaning::of(own, &[]).may_be_time()
        };
        hdf.listing.walk(&hdf.file, "", &|group, own| {
            axes.as_ref().is_none_or(|axes| is_needed(axes, group, own))
        })?;
        Ok(hdf)
    }

    pub(super) fn open_matlab(path: &Path) -> Fallible<Self> {
        let (file, mut listing) = (h5::open(path)?, Listing::default());
        listing.walk_matlab(&file).map(|()| Self { file, listing })
    }

    fn dataset(&self, index: usize) -> Fallible<Dataset> {
        match &self.listing.places[index] {
            Place::ByName => Ok(self.file.dataset(&self.listing.entries[index].name)?),
            Place::Reference(reference) => match self.file.dereference(reference)? {
                ReferencedObject::Dataset(dataset) => Ok(dataset),
                _ => Err("it is not an array".into()),
            },
        }
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.file.attr(name).ok().filter(|attribute| attribute.size() == 1)?.read_raw().ok()?.pop()
    }
}

/// Refuses a size that is only claimed.
fn check_stored(dataset: &Dataset) -> Fallible {
    let (count, bytes) = (dataset.size(), dataset.storage_size());
    match count > LARGE && count as u64 / MOST_PER_BYTE > bytes {
        true => Err(format!("it claims {count} values, but stores only {bytes} bytes").into()),
        false => Ok(()),
    }
}

/// The text of the first attribute with one of these names, in any letter case.
fn stated(place: &Location, names: &[&str]) -> Option<String> {
    let own = place.attr_names().ok()?;
    let mut found =
        names.iter().flat_map(|name| own.iter().filter(|own| own.eq_ignore_ascii_case(name)));
    found.find_map(|name| text(place, name).filter(|text| !text.trim().is_empty()))
}

fn time_unit_on(place: &Location) -> Option<String> {
    place
        .attr_names()
        .ok()?
        .iter()
        .filter(|name| names_the_time_unit(name))
        .find_map(|name| text(place, name))
}

/// Applies the CF conventions' attributes, which speak of the stored values.
fn unpack(dataset: &Dataset, values: &mut [f64]) -> Fallible {
    let names = dataset.attr_names()?;
    let numbers = |name: &str| -> Fallible<Vec<f64>> {
        if !names.iter().any(|known| known == name) {
            return Ok(Vec::new());
        }
        let written = || Some(vec![text(dataset, name)?.trim().parse().ok()?]);
        Ok(dataset
            .attr(name)?
            .read_raw()
            .ok()
            .or_else(written)
            .ok_or(format!("its {name} is not a number"))?)
    };
    let one = |name: &str, otherwise: f64| match numbers(name)?[..] {
        [] => Fallible::Ok(otherwise),
        [only] => Ok(only),
        _ => Err(format!("its {name} is more than one number").into()),
    };
    let (scale, offset) = (one("scale_factor", 1.0)?, one("add_offset", 0.0)?);
    let mut missing = [numbers("_FillValue")?, numbers("missing_value")?].concat();
    // netCDF leaves a mark of its own wherever nothing was written, except in bytes.
    let has_usual_fill = !names.iter().any(|name| name == "_FillValue")
        && dataset.file()?.attr("_NCProperties").is_ok();
    let stored = dataset.dtype()?.to_descriptor();
    missing.extend(match stored {
        Ok(TypeDescriptor::Integer(size)) if has_usual_fill && size as usize > 1 => {
            Some(1.0 - 0.5 * 256f64.powi(size as i32))
        }
        Ok(TypeDescriptor::Unsigned(size)) if has_usual_fill && size as usize > 1 => {
            Some(256f64.powi(size as i32) - 1.0)
        }
        Ok(TypeDescriptor::Float(_)) => Some(NETCDF_FILL),
        _ => None,
    });
    let mut wrap = 0.0;
    match stored {
        Ok(TypeDescriptor::Integer(size))
            if text(dataset, "_Unsigned").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) =>
        {
            wrap = 256f64.powi(size as i32);
        }
        Ok(TypeDescriptor::Float(size)) => {
            missing
                .iter_mut()
                .filter(|_| size as usize == 4)
                .for_each(|value| *value = f64::from(*value as f32));
        }
        _ => {}
    }
    missing.into_iter().for_each(|mark| {
        values.iter_mut().for_each(|value| *value = if *value == mark { f64::NAN } else { *value })
    });
    if (scale, offset, wrap) != (1.0, 0.0, 0.0) {
        values.iter_mut().for_each(|value| {
            *value = (*value + if *value < 0.0 { wrap } else { 0.0 }) * scale + offset
        });
    }
    Ok(())
}

impl Archive for Hdf {
    fn entries(&self) -> &[Entry] {
        &self.listing.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        // An empty MATLAB array stores its shape.
        if self.listing.entries[index].size() == 0 {
            return Ok(Vec::new());
        }
        let dataset = self.dataset(index)?;
        check_stored(&dataset)?;
        let Ok(TypeDescriptor::Compound(compound)) = dataset.dtype()?.to_descriptor() else {
            let mut values = dataset.read_raw()?;
            return unpack(&dataset, &mut values).map(|()| values);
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

    fn frames(&mut self, index: usize, visit: OnFrame) -> Fallible {
        /// The most pixels that are read at once.
        const BATCH: usize = 1 << 25;
        let dataset = self.dataset(index)?;
        check_stored(&dataset)?;
        let [frames, height, width] = dataset.shape()[..] else {
            return Err("it is no stack of frames".into());
        };
        let pixels = height.saturating_mul(width);
        crate::memory::check(pixels.saturating_mul(4))?;
        // A compressed chunk that spans frames would otherwise be unpacked once for each.
        let step = dataset.chunk().map_or(1, |chunk| chunk[0]).min(BATCH / pixels).max(1);
        for first in (0..frames).step_by(step) {
            let batch = dataset.read_slice::<f64, _, ndarray::Ix3>((
                first..frames.min(first + step),
                ..,
                ..,
            ))?;
            let values = batch.as_slice().ok_or("its frames are not in order")?;
            values.chunks(pixels).try_for_each(|frame| visit([height, width], frame))?;
        }
        Ok(())
    }

    fn units(&self, index: usize) -> Option<String> {
        let dataset = self.dataset(index).ok()?;
        // Any other text may end in a unit of time, as "time (ms)" does.
        let in_text = |name: &String| {
            let text = text(&dataset, name)?;
            let last = split_unit(&text).1.or(text.rsplit(' ').next())?;
            Unit::scale_of(last, Dimension::Time).map(|_| last.to_owned())
        };
        let is_time = Meaning::of(self.listing.entries[index].split().1, &[]).may_be_time();
        stated(&dataset, &["units", "unit", "unit_string"])
            .or_else(|| dataset.attr_names().ok().filter(|_| is_time)?.iter().find_map(in_text))
    }

    fn time_unit(&self) -> Option<String> {
        time_unit_on(&self.file).or(self.listing.time_unit.clone())
    }

    fn dimensions(&self, index: usize) -> Vec<String> {
        self.dataset(index).map_or(Vec::new(), |dataset| list::dimensions(&dataset))
    }

    fn unread(&self) -> &[String] {
        &self.listing.unread
    }

    fn describe(&self, index: usize, table: &mut Table) -> Fallible {
        let (entry, dataset) = (&self.listing.entries[index], self.dataset(index)?);
        let (name, group) = (&entry.name, self.file.group(&format!("/{}", entry.split().0))?);
        table.field.quantity =
            text(&dataset, "long_name").filter(|_| entry.size() == table.field.values.len());
        table.time_unit = time_unit_on(&dataset).or_else(|| time_unit_on(&group));
        let coordinates = |dimension: &String| h5::texts_in(&*group.dataset(dimension).ok()?);
        let listed = ["columns", "column_names", "names"]
            .into_iter()
            .filter_map(|name| h5::texts(&dataset, name));
        let dimensions =
            if entry.extents().len() == 2 { list::dimensions(&dataset) } else { Vec::new() };
        let mut lists = listed.chain(dimensions.iter().filter_map(coordinates));
        if let Some(names) = lists.find(|names| names.len() == table.columns.len()) {
            table.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        }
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
