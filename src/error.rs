//! The one error type of the crate.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a job could not be done. Every message is one line that names the cause, with any setting
/// in backticks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter, a shape or a value that the job cannot use.
    #[error("{0}")]
    Invalid(String),
    /// A setting that is out of its range, or does not go with the others.
    #[error("`{name}` {cause}")]
    Setting {
        /// Its field in the job's settings.
        name: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file, as the caller named it.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// The GPU is missing, was lost or misbehaved.
    #[error("{0}")]
    Device(String),
    /// A simulation or a training run stopped being finite.
    #[error("{0}")]
    Diverged(String),
    /// The job's [`Monitor`](crate::progress::Monitor) stopped it.
    #[error("the job was cancelled")]
    Cancelled,
}

/// The result of a job of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.to_owned(), cause: one_line(cause) }
    }

    pub(crate) fn device(cause: impl Display) -> Self {
        Self::Device(one_line(cause))
    }
}

/// Libraries spread some of their messages over several lines.
fn one_line(text: impl Display) -> String {
    text.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An [`Error::Setting`] unless the condition holds.
pub(crate) fn require(holds: bool, name: &'static str, cause: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Setting { name, cause: cause.to_string() }) }
}

/// Builds an [`Error::Invalid`] from a format string.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::Invalid(format!($($message)+)) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+).into());
        }
    }};
}

pub(crate) use {ensure, invalid};
