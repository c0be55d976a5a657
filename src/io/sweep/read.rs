//! Reading a sweep's HDF5 file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::Array2;

use super::{Identity, Row, table};
use crate::error::{Error, Result};
use crate::io::{Fallible, Source, h5, integrity};
use crate::koch::Quantity;
use crate::ring::Field;

/// Consecutive runs of a sweep, on disk.
#[derive(Debug)]
pub struct SweepFile {
    path: PathBuf,
    file: hdf5::File,
    identity: Identity,
    runs: Range<usize>,
}

impl SweepFile {
    /// Whether the file at `path` says that it is a sweep.
    pub fn is_at(path: &Path) -> bool {
        integrity::stored_checksum(path).is_some()
            || Source::new(path).kind().as_deref() == Some("sweep")
    }

    /// Opens a shard or a checkpoint, which must still have its checksum if it was written with one.
    pub(crate) fn open_part(path: &Path) -> Result<Self> {
        let part = Self::open(path)?;
        match h5::version(&part.file) == 1 || integrity::stored_checksum(path).is_some() {
            true => Ok(part),
            false => Err(Error::file(
                path,
                "it has lost its checksum, so it was changed or damaged after it was written",
            )),
        }
    }

    /// Opens a whole sweep or a shard, and verifies its checksum.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Fallible<Self> {
            path.metadata()?;
            integrity::verify(path)?;
            if !Self::is_at(path) {
                return Err("it is not a sweep's .h5 file, or is damaged".into());
            }
            let file = h5::open(path)?;
            let mut text = h5::text(&file, "sweep").unwrap_or_default();
            if h5::version(&file) == 1 {
                // Format 1 had only the paper's limiter and measures, and did not record them.
                let mut json: serde_json::Value = serde_json::from_str(&text)?;
                let base = json.pointer_mut("/sweep/base").and_then(|base| base.as_object_mut());
                let implied =
                    ["limiter", "sampled_measures"].map(|name| (name.to_owned(), 1.into()));
                base.ok_or("it is damaged")?.extend(implied);
                text = json.to_string();
            }
            let identity: Identity = serde_json::from_str(&text)?;
            let numbers: Vec<u64> = file.dataset("run")?.read_raw()?;
            let first = numbers.first().map_or(0, |&first| first as usize);
            if first.saturating_add(numbers.len()) > identity.sweep.runs() {
                return Err("its runs are not those of its sweep".into());
            }
            Ok(Self { path: path.to_owned(), file, identity, runs: first..first + numbers.len() })
        };
        open().map_err(|cause| Error::file(path, cause))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The sweep that it is part of.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The runs that it holds.
    pub fn runs(&self) -> Range<usize> {
        self.runs.clone()
    }

    /// A row for each of them.
    pub fn rows(&self) -> Result<Vec<Row>> {
        table::read_hdf5(&self.file, self.runs.len(), self.identity.sweep.plan().refine.is_some())
            .map_err(|cause| Error::file(&self.path, cause))
    }

    /// A field that a run saved all around the ring.
    pub fn saved_field(&self, run: usize, quantity: Quantity) -> Result<Field> {
        let (values, times) = self.saved(run, quantity)?;
        let length = self.identity.sweep.plan().base.length;
        quantity
            .field(values, length)
            .with_times(times)
            .map_err(|cause| Error::file(&self.path, cause))
    }

    /// What a run saved of a quantity, as `[time, cell or probe]`, and its times.
    pub fn saved(&self, run: usize, quantity: Quantity) -> Result<(Array2<f64>, Vec<f64>)> {
        let read = || -> Fallible<_> {
            if !self.runs.contains(&run) {
                return Err(format!(
                    "it holds runs {} to {}, and not run {run}",
                    self.runs.start,
                    self.runs.end.saturating_sub(1)
                )
                .into());
            }
            Ok((
                self.file.dataset(quantity.name())?.read_slice_2d((
                    run - self.runs.start,
                    ..,
                    ..,
                ))?,
                self.file.dataset("time")?.read_raw()?,
            ))
        };
        read().map_err(|cause| Error::file(&self.path, cause))
    }
}
