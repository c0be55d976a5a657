//! VTK's XML unstructured grids, in one file or in pieces.
//!
//! The `vtkio` crate has been a release candidate for years, and decodes every array in a file.

mod index;
mod piece;

use std::path::{Path, PathBuf};

pub(in crate::io) use self::index::Index;
use self::piece::Vtu;
use super::{Archive, Entry};
use crate::io::Fallible;

/// One snapshot.
pub(in crate::io) struct Grid {
    files: Vec<(PathBuf, Vtu)>,
    entries: Vec<Entry>,
    time: Option<f64>,
}

impl Grid {
    /// A `.vtu` file, a `.pvtu` file with its pieces, or a `.pvd` file of one step.
    pub(in crate::io) fn open(path: &Path) -> Fallible<Self> {
        match Index::read(path)? {
            None => Self::join(vec![(path.to_owned(), Vtu::open(path)?)], None),
            Some(index) if index.steps.len() == 1 => Self::open_step(&index, 0),
            Some(index) => Err(format!(
                "it is a collection of {} snapshots, which `prepare` reads with `variable`",
                index.steps.len()
            )
            .into()),
        }
    }

    /// One of the snapshots that an index lists.
    pub(in crate::io) fn open_step(index: &Index, step: usize) -> Fallible<Self> {
        let step = index.steps.get(step).ok_or("it has no such step")?;
        let (mut files, mut time) = (Vec::new(), step.time);
        for path in &step.files {
            let blame =
                |path: &Path, cause| format!("cannot read its piece {}: {cause}", path.display());
            let inner = Index::read(path)
                .map_err(|cause| blame(path, cause))?
                .and_then(|mut inner| inner.steps.pop());
            time = time.or(inner.as_ref().and_then(|inner| inner.time));
            for path in inner.map_or(vec![path.clone()], |inner| inner.files) {
                files.push((path.clone(), Vtu::open(&path).map_err(|cause| blame(&path, cause))?));
            }
        }
        Self::join(files, time)
    }

    fn join(mut files: Vec<(PathBuf, Vtu)>, time: Option<f64>) -> Fallible<Self> {
        // A process that had no cells writes a piece without arrays.
        files.retain(|(_, file)| file.counts()[0] > 0);
        let first = &files.first().ok_or("it has no points")?.1;
        let counts = [0, 1].map(|of| {
            files.iter().fold(0, |sum: usize, (_, file)| sum.saturating_add(file.counts()[of]))
        });
        Ok(Self { entries: first.entries(counts), time: time.or(first.time()), files })
    }
}

impl Archive for Grid {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let mut values = Vec::new();
        for (path, file) in &self.files {
            file.append(&self.entries[index], &mut values).map_err(|cause| {
                match self.files.len() {
                    1 => cause,
                    _ => format!("{cause}, in {}", path.display()).into(),
                }
            })?;
        }
        Ok(values)
    }

    fn points_of(&self, index: usize) -> Option<usize> {
        Some((self.entries[index].split().0 == "CellData").into())
    }

    fn time(&self) -> Option<f64> {
        self.time
    }
}

fn attribute(tag: &quick_xml::events::BytesStart, name: &str) -> String {
    let found = tag.try_get_attribute(name).ok().flatten();
    found.map_or(String::new(), |found| {
        quick_xml::escape::unescape(&found.value)
            .map_or(found.value.to_string(), Into::into)
            .trim()
            .to_owned()
    })
}
