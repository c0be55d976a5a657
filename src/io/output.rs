//! Where a result goes, and getting it there whole or not at all.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::claim::Claim;
use super::{Fallible, Kind};
use crate::error::{Error, Result};

/// The longest name that a suffix is added to whole. File systems allow 255 bytes.
const LONG_NAME: usize = 230;

/// A format for arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Every array, with its axes and provenance.
    Hdf5,
    /// The main array alone, for NumPy.
    Npy,
    /// The main array alone, as text.
    Csv,
}

/// A path that has been found writable, so that a long job does not fail at its end.
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    /// Its folder of parts, once it is reserved.
    claim: Option<Arc<Claim>>,
}

/// A file that is being written. Dropping it removes it.
pub(super) struct Staged {
    file: NamedTempFile,
    /// Whether the file that it replaces is set aside.
    keeps_old: bool,
    pub output: Output,
}

impl Output {
    /// Checks that a file can be written at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self> {
        let output = Self { path: path.into(), claim: None };
        if output.path.exists() && !output.path.is_file() {
            return Err(output.error("it exists and is not a plain file"));
        }
        if output.path.metadata().is_ok_and(|old| old.permissions().readonly()) {
            return Err(output.error("it is read-only"));
        }
        let destination = output.destination();
        let folder = destination
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Err(output.error(format!("the folder {} does not exist", folder.display())));
        }
        match tempfile::tempfile_in(folder) {
            Ok(_) => Ok(output),
            Err(cause) => Err(output.error(format!("cannot write there: {}", cause.kind()))),
        }
    }

    /// As [`Self::new`], and checks that the extension names a format for arrays.
    pub fn for_arrays(path: impl Into<PathBuf>) -> Result<Self> {
        let output = Self::new(path)?;
        output.format().map(|_| output)
    }

    /// Refuses to replace one of the job's own inputs.
    pub fn apart_from<'a>(self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let ours = self.path.canonicalize().ok();
        if ours.is_some() && inputs.into_iter().any(|input| input.canonicalize().ok() == ours) {
            return Err(self.error("the output would replace an input; choose another name"));
        }
        Ok(self)
    }

    /// Keeps other jobs from the path while this lives, and checks that any file there is of this kind.
    /// Writing does both too, so this only makes a long job fail at its start.
    pub fn reserve(self, kind: Kind) -> Result<Self> {
        self.reserve_for(kind, None).map(|(output, _)| output)
    }

    fn reserve_for(mut self, kind: Kind, columns: Option<usize>) -> Result<(Self, bool)> {
        if self.claim.is_none() {
            self.claim = Some(Claim::new(&self.parts()).map_err(|cause| self.error(cause))?.into());
        }
        kind.check_replaces(&self.path, columns)
            .map_err(|cause| self.error(cause))
            .map(|keeps_old| (self, keeps_old))
    }

    /// The folder for its unfinished files and its checkpoints.
    pub(crate) fn parts(&self) -> PathBuf {
        self.sibling(".parts")
    }

    /// A file in that folder, under the same reservation.
    pub(crate) fn part(&self, name: &str) -> Self {
        Self { path: self.parts().join(name), claim: self.claim.clone() }
    }

    /// A path beside the destination, named by adding `suffix`.
    fn sibling(&self, suffix: &str) -> PathBuf {
        let destination = self.destination();
        let mut name = destination.file_name().unwrap_or_default().to_owned();
        if name.len() > LONG_NAME {
            let (text, sum) = (name.to_string_lossy(), crc32fast::hash(name.as_encoded_bytes()));
            name = format!("{}-{sum:08x}", &text[..text.floor_char_boundary(LONG_NAME)]).into();
        }
        name.push(suffix);
        destination.with_file_name(name)
    }

    /// Moves the file that is there to a free name beside it.
    pub(super) fn set_aside(&self) -> Result<PathBuf> {
        let mut names = (1..).map(|number| self.sibling(&format!(".old{number}")));
        let free = names.find(|path| !path.exists()).unwrap_or_default();
        std::fs::rename(self.destination(), &free).map_err(|cause| self.error(cause)).map(|()| free)
    }

    /// The destination.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In lower case.
    pub(crate) fn extension(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    /// The format that the extension names.
    pub fn format(&self) -> Result<Format> {
        match self.extension().as_str() {
            "h5" | "hdf5" | "hdf" => Ok(Format::Hdf5),
            "npy" => Ok(Format::Npy),
            "csv" => Ok(Format::Csv),
            _ => Err(self.error("the extension chooses the format, and must be .h5, .npy or .csv")),
        }
    }

    /// Writes JSON.
    pub fn write_json(&self, json: &serde_json::Value) -> Result<()> {
        self.write_with(Kind::of_json(json), |path| {
            Ok(std::fs::write(path, format!("{json:#}\n"))?)
        })
    }

    /// Writes a whole file through `write`, which is given a path to write it at.
    pub(crate) fn write_with(
        &self,
        kind: Kind,
        write: impl FnOnce(&Path) -> Fallible,
    ) -> Result<()> {
        let staged = self.stage(kind, None)?;
        write(staged.path()).map_err(|cause| self.error(cause))?;
        staged.commit()
    }

    /// Starts a file with the destination's extension. An array has `columns`.
    pub(super) fn stage(&self, kind: Kind, columns: Option<usize>) -> Result<Staged> {
        let (output, keeps_old) = self.clone().reserve_for(kind, columns)?;
        let file = output.claim.as_ref().expect("it is reserved").stage(&self.extension());
        Ok(Staged {
            keeps_old,
            file: file
                .map_err(|cause| self.error(format!("cannot write there: {}", cause.kind())))?,
            output,
        })
    }

    /// A symbolic link is written through, not replaced.
    fn destination(&self) -> PathBuf {
        self.path
            .canonicalize()
            .ok()
            .filter(|_| self.path.is_symlink())
            .unwrap_or_else(|| self.path.clone())
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        // HDF5 buries the system's words in a long account of its own calls.
        let cause = cause.to_string();
        let plain = [
            ("No space left", "the disk is full"),
            ("no storage space", "the disk is full"),
            ("uota exceeded", "your disk quota is used up"),
            ("File too large", "it is larger than a file there may be"),
        ];
        Error::file(
            &self.path,
            plain.iter().find(|known| cause.contains(known.0)).map_or(&cause[..], |known| known.1),
        )
    }
}

impl Staged {
    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Gives the file its name.
    pub(super) fn commit(self) -> Result<()> {
        let (Self { file, output, .. }, destination) = (&self, self.output.destination());
        let flush = || {
            if let Ok(old) = destination.metadata() {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.as_file().sync_all()
        };
        flush().map_err(|cause| output.error(cause))?;
        if self.keeps_old {
            log::warn!(
                "the output held a table with other columns, which is now {}",
                output.set_aside()?.display()
            );
        }
        self.file.persist(&destination).map(drop).map_err(|cause| self.output.error(cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result.csv");
        std::fs::write(&path, "1,2").unwrap();
        let failed = Output::new(&path).unwrap().write_with(Kind::Field, |staged| {
            std::fs::write(staged, "half")?;
            Err("the disk is full".into())
        });
        assert!(failed.unwrap_err().to_string().ends_with("result.csv: the disk is full"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "1,2");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
