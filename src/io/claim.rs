//! The folder `OUTPUT.parts`, where one job at a time writes before its output gets its name.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use same_file::Handle;
use sysinfo::{Pid, ProcessesToUpdate, System};
use tempfile::NamedTempFile;

use super::Fallible;

const LOCK: &str = "lock";
/// Starts the name of a file that is still being written.
const UNFINISHED: &str = "unfinished-";
const BUSY: &str = "another job is writing to it";

/// The folders that this process holds.
static HELD: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn held() -> MutexGuard<'static, Vec<PathBuf>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The folder, locked against a second job. A killed process loses its lock.
#[derive(Debug)]
pub(super) struct Claim {
    folder: PathBuf,
    lock: Option<File>,
}

impl Claim {
    pub(super) fn new(folder: &Path) -> Fallible<Self> {
        let mut held = held();
        // The job before may be removing the folder and its lock just now.
        for _ in 0..100 {
            let made = fs::create_dir(folder)
                .or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) });
            made.map_err(|cause| {
                format!("cannot write there, in {}: {}", folder.display(), cause.kind())
            })?;
            let Ok(folder) = folder.canonicalize() else { continue };
            if held.contains(&folder) {
                return Err("two outputs have this name; give each its own".into());
            }
            match lock(&folder.join(LOCK)) {
                Ok(None) => continue,
                Ok(lock) => {
                    remove_unfinished(&folder);
                    held.push(folder.clone());
                    return Ok(Self { folder, lock });
                }
                Err(cause) => {
                    let _ = fs::remove_dir(&folder);
                    return Err(cause);
                }
            }
        }
        Err(BUSY.into())
    }

    /// A new file in the folder. Dropping it removes it.
    pub(super) fn stage(&self, extension: &str) -> std::io::Result<NamedTempFile> {
        let _not_abandoned = held();
        // Created as any other file is, so that it gets the user's usual permissions.
        tempfile::Builder::new()
            .prefix(UNFINISHED)
            .suffix(&format!(".{extension}"))
            .make_in(&self.folder, |path| File::create_new(path))
    }
}

/// `None` if the file went away meanwhile.
fn lock(path: &Path) -> Fallible<Option<File>> {
    let mut file = match File::options().read(true).append(true).create(true).open(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(|cause| format!("cannot write there: {}", cause.kind()))?,
    };
    let host = System::host_name().unwrap_or_default();
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(BUSY.into()),
        // Some cluster file systems have no locks. There, the file says which process has it.
        Err(TryLockError::Error(_)) => {
            let mut holder = String::new();
            file.read_to_string(&mut holder)?;
            let pid =
                holder.strip_prefix(&format!("{host} ")).and_then(|pid| pid.parse::<Pid>().ok());
            if pid.is_some_and(|pid| pid.as_u32() != std::process::id() && is_running(pid)) {
                return Err(BUSY.into());
            }
        }
    }
    if Handle::from_path(path).ok() != Some(Handle::from_file(file.try_clone()?)?) {
        return Ok(None);
    }
    // On a full disk, the output's own writing gives the error.
    let _ = file.set_len(0).and_then(|()| write!(file, "{host} {}", std::process::id()));
    Ok(Some(file))
}

fn is_running(pid: Pid) -> bool {
    let Ok(mut system) = System::new() else { return false };
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() != sysinfo::ProcessStatus::Zombie)
}

fn remove_unfinished(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut held = held();
        held.retain(|folder| *folder != self.folder);
        let _ = fs::remove_file(self.folder.join(LOCK));
        self.lock = None;
        // This fails, as it should, if it holds checkpoints or anyone else's files.
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Removes every output that is half written, and then calls `exit`, before another can be started.
/// It is for a program that has been told to stop. Checkpoints stay.
pub fn abandon_outputs(exit: impl FnOnce()) {
    let held = held();
    for folder in held.iter() {
        remove_unfinished(folder);
        let _ = fs::remove_file(folder.join(LOCK)).and_then(|()| fs::remove_dir(folder));
    }
    exit();
}
