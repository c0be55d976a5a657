//! Where a result goes, and getting it there whole or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::Fallible;
use crate::error::{Error, Result};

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
    /// Where files are written before they are renamed, if not beside the destination.
    staging: Option<PathBuf>,
}

impl Output {
    /// Starts the name of a file that is still being written.
    pub(crate) const STAGING_PREFIX: &str = ".cheap2rich-";

    /// Checks that a file can be written at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self> {
        let output = Self { path: path.into(), staging: None };
        if output.path.exists() && !output.path.is_file() {
            return Err(output.error("it exists and is not a plain file"));
        }
        // A job that was killed while it wrote here has left its staged file.
        let (probe, prefix) = (output.stage()?, output.staging_prefix());
        for entry in
            probe.path().parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten()
        {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(output)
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

    /// Stages its files in a folder on the same disk, so that a killed job leaves none elsewhere.
    pub(crate) fn staged_in(&self, folder: &Path) -> Self {
        Self { staging: Some(folder.to_owned()), ..self.clone() }
    }

    /// A path beside the destination, named by adding `suffix`.
    pub(crate) fn sibling(&self, suffix: &str) -> PathBuf {
        let mut name = self.destination().into_os_string();
        name.push(suffix);
        name.into()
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
        self.write_with(|path| Ok(std::fs::write(path, format!("{json:#}\n"))?))
    }

    /// Writes a whole file through `write`, which is given a path to write it at.
    pub(crate) fn write_with(&self, write: impl FnOnce(&Path) -> Fallible) -> Result<()> {
        let staged = self.stage()?;
        write(staged.path()).map_err(|cause| self.error(cause))?;
        self.commit(staged)
    }

    /// A hidden file beside the destination, with the same extension. Dropping it removes it.
    pub(super) fn stage(&self) -> Result<NamedTempFile> {
        let destination = self.destination();
        let folder = self
            .staging
            .as_deref()
            .or(destination.parent())
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        if !folder.is_dir() {
            return Err(self.error(format!("the folder {} does not exist", folder.display())));
        }
        let suffix = format!(".{}", self.path.extension().unwrap_or_default().to_string_lossy());
        // Created as any other file is, so that it gets the user's usual permissions.
        let staged = tempfile::Builder::new()
            .prefix(&self.staging_prefix())
            .suffix(&suffix)
            .make_in(folder, |path| File::create_new(path));
        staged.map_err(|cause| self.error(format!("cannot write there: {}", cause.kind())))
    }

    /// The same for each file staged for this destination, and short whatever its name.
    fn staging_prefix(&self) -> String {
        let destination = self.destination();
        format!(
            "{}{:08x}-",
            Self::STAGING_PREFIX,
            crc32fast::hash(destination.file_name().unwrap_or_default().as_encoded_bytes())
        )
    }

    pub(super) fn commit(&self, staged: NamedTempFile) -> Result<()> {
        let destination = self.destination();
        let commit = || -> Fallible {
            if let Ok(old) = destination.metadata() {
                staged.as_file().set_permissions(old.permissions())?;
            }
            staged.as_file().sync_all()?;
            staged.persist(&destination)?;
            Ok(())
        };
        commit().map_err(|cause| self.error(cause))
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
        Error::file(&self.path, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result.csv");
        std::fs::write(&path, "old").unwrap();
        let failed = Output::new(&path).unwrap().write_with(|staged| {
            std::fs::write(staged, "half")?;
            Err("the disk is full".into())
        });
        assert!(failed.unwrap_err().to_string().ends_with("result.csv: the disk is full"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
