//! The folder in which an unfinished job keeps its finished runs or stages.
//!
//! Appending to an HDF5 file is not safe against a kill, so each checkpoint is a whole file, renamed
//! into place. They are joined at the end.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::io::Output;

const PREFIX: &str = "part-";
const LOCK: &str = "lock";

/// The folder, locked against a second job. A killed process loses its lock.
pub(super) struct Checkpoints {
    pub folder: PathBuf,
    lock: Option<File>,
}

fn folder_of(output: &Output) -> PathBuf {
    output.sibling(".parts")
}

/// The files in a folder whose names pass `keep`, in order.
fn files(folder: &Path, keep: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(&keep))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// The first checkpoint of an unfinished job at this output.
pub(super) fn first(output: &Output) -> Option<PathBuf> {
    files(&folder_of(output), |name| name.starts_with(PREFIX)).into_iter().next()
}

impl Checkpoints {
    /// With `restart`, it discards what an earlier job left.
    pub(super) fn open(output: &Output, restart: bool) -> Result<Self> {
        let folder = folder_of(output);
        let failed = |cause: std::io::Error| Error::file(&folder, cause);
        fs::create_dir_all(&folder).map_err(failed)?;
        let lock = File::create(folder.join(LOCK)).map_err(failed)?;
        // Some cluster file systems have no locks. A job still runs there.
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::file(output.path(), "another job is writing to it"));
        }
        files(&folder, |name| name.starts_with(Output::STAGING_PREFIX))
            .iter()
            .try_for_each(fs::remove_file)
            .map_err(failed)?;
        let checkpoints = Self { folder, lock: Some(lock) };
        if restart { checkpoints.discard().map(|()| checkpoints) } else { Ok(checkpoints) }
    }

    /// Every checkpoint, in order.
    pub(super) fn list(&self) -> Vec<PathBuf> {
        files(&self.folder, |name| name.starts_with(PREFIX))
    }

    /// Where the checkpoint with this number goes.
    pub(super) fn path(&self, number: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("{PREFIX}{number:08}.{extension}"))
    }

    /// Removes the last first, so that a kill leaves checkpoints that can still be resumed.
    pub(super) fn discard(&self) -> Result<()> {
        self.list()
            .iter()
            .rev()
            .try_for_each(fs::remove_file)
            .map_err(|cause| Error::file(&self.folder, cause))
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if self.list().is_empty() {
            self.lock = None;
            // This fails, as it should, if someone has put files of their own there.
            let _ =
                fs::remove_file(self.folder.join(LOCK)).and_then(|()| fs::remove_dir(&self.folder));
        }
    }
}
