//! The finished runs or stages that an unfinished job keeps in `OUTPUT.parts`.
//!
//! Appending to an HDF5 file is not safe against a kill, so each checkpoint is a whole file, renamed
//! into place. They are joined at the end.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::io::{Kind, Output};
use crate::progress::Monitor;

const PREFIX: &str = "part-";

/// An output's checkpoints, which no other job can touch meanwhile.
pub(super) struct Checkpoints {
    pub output: Output,
}

/// Every checkpoint at an output, in order.
pub(super) fn list(output: &Output) -> Vec<PathBuf> {
    let entries = fs::read_dir(output.parts()).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
    let mut paths = Vec::from_iter(ours.map(|entry| entry.path()));
    paths.sort();
    paths
}

impl Checkpoints {
    /// With `restart`, it discards what an earlier job left.
    pub(super) fn open(output: &Output, kind: Kind, restart: bool) -> Result<Self> {
        let checkpoints = Self { output: output.clone().reserve(kind)? };
        if restart { checkpoints.discard().map(|()| checkpoints) } else { Ok(checkpoints) }
    }

    /// What `read` makes of each with this extension, and those that are damaged.
    pub(super) fn read<T>(
        &self,
        extension: &str,
        read: impl Fn(&Path) -> Result<T>,
    ) -> Result<(Vec<T>, Vec<PathBuf>)> {
        let (mut good, mut damaged) = (Vec::new(), Vec::new());
        for path in list(&self.output) {
            if path.extension().is_none_or(|own| own != extension) {
                return Err(self.refusal("job of another kind"));
            }
            match read(&path) {
                Ok(part) => good.push(part),
                Err(Error::File { cause, .. }) if cause.contains("damaged") => damaged.push(path),
                // One that cannot be opened, or is from another release, may still be good.
                Err(cause) => {
                    return Err(self.refusal(&format!("job that cannot be read ({cause})")));
                }
            }
        }
        Ok((good, damaged))
    }

    /// Removes damaged checkpoints, once the good ones have been found to be this job's.
    pub(super) fn forget(damaged: &[PathBuf], monitor: &mut dyn Monitor) -> Result<()> {
        damaged.iter().try_for_each(|path| {
            fs::remove_file(path).map_err(|cause| Error::file(path, cause))?;
            monitor.step(format!("{} was damaged, and is made again", path.display()))
        })
    }

    /// The error for checkpoints that are not this job's.
    pub(super) fn refusal(&self, what: &str) -> Error {
        let cause = format!(
            "it holds an unfinished {what}; finish that, choose another output, or discard it with `restart`"
        );
        Error::file(&self.output.parts(), cause)
    }

    /// Where the checkpoint with this number goes.
    pub(super) fn part(&self, number: usize, extension: &str) -> Output {
        self.output.part(&format!("{PREFIX}{number:08}.{extension}"))
    }

    pub(super) fn discard(&self) -> Result<()> {
        let removed = list(&self.output).iter().rev().try_for_each(fs::remove_file);
        removed.map_err(|cause| Error::file(&self.output.parts(), cause))
    }
}
