//! What an output is, and whether it may take the place of the file that is there.

use std::path::Path;

use super::formats::{Signature, first_bytes, npy};
use super::{Fallible, h5, integrity};
use crate::ring::FIELD_COLUMNS;

/// What a file holds. An output replaces only a file of its own kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A Koch run.
    Run,
    /// A sweep's table, or a shard of it.
    Sweep,
    /// A `[time, angle]` array.
    Field,
    /// A sensor log.
    Sensors,
    /// A ring that was rebuilt from a log.
    Reconstruction,
    /// The waves in a log.
    Analysis,
    /// The table of a campaign.
    Campaign,
    /// CFD snapshots on a grid.
    Grid,
    /// A trained model.
    Model,
    /// Discovered equations.
    Equations,
    /// Any other JSON.
    Json,
    /// A PNG or SVG picture.
    Picture,
    /// An HTML page.
    Page,
}

/// Each kind, its name in an HDF5 file, and in a message.
const NAMES: [(Kind, &str, &str); 13] = [
    (Kind::Run, "run", "a run"),
    (Kind::Sweep, "sweep", "a sweep"),
    (Kind::Field, "field", "a field"),
    (Kind::Sensors, "sensors", "a sensor log"),
    (Kind::Reconstruction, "reconstruction", "a reconstruction"),
    (Kind::Analysis, "analysis", "an analysis"),
    (Kind::Campaign, "campaign", "a campaign's table"),
    (Kind::Grid, "grid", "a grid"),
    (Kind::Model, "model", "a model"),
    (Kind::Equations, "equations", "an equation"),
    (Kind::Json, "json", "JSON"),
    (Kind::Picture, "picture", "a picture"),
    (Kind::Page, "page", "a page"),
];

/// What an existing file is, as far as can be told.
enum Found {
    Nothing,
    Known(Kind),
    /// Numbers alone, in this many columns, as `.npy` and `.csv` outputs are.
    Array(usize),
    Other(&'static str),
}

impl Kind {
    pub(super) fn of_json(json: &serde_json::Value) -> Self {
        if json.get("cheap2rich_format").is_some() { Self::Equations } else { Self::Json }
    }

    pub(super) fn name(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (Self, &'static str, &'static str) {
        NAMES.into_iter().find(|names| names.0 == self).expect("every kind is listed")
    }

    /// Fails unless this may replace what is at `path`. An array's `columns` may not be known yet.
    /// Returns whether the old file must be set aside, because it may be of another kind.
    pub(super) fn check_replaces(self, path: &Path, columns: Option<usize>) -> Fallible<bool> {
        let is_wide = |columns: usize| columns >= FIELD_COLUMNS;
        let is_array =
            matches!(self, Self::Run | Self::Field | Self::Sensors | Self::Reconstruction);
        let old = match look_at(path)? {
            Found::Nothing => return Ok(false),
            Found::Known(kind) if kind == self => return Ok(false),
            // A sweep sets the old table aside, and its .npy looks like any other.
            Found::Array(_)
                if self == Self::Sweep
                    && first_bytes(path)
                        .is_ok_and(|start| Signature::of(&start) == Signature::Npy) =>
            {
                return Ok(false);
            }
            Found::Array(old)
                if is_array && columns.is_none_or(|new| is_wide(new) == is_wide(old)) =>
            {
                return Ok(!is_wide(old) && columns != Some(old));
            }
            Found::Known(kind) => kind.names().2.to_owned(),
            Found::Array(columns) => format!("a table of {columns} columns"),
            Found::Other(what) => what.to_owned(),
        };
        Err(format!(
            "it holds {old}, which {} would replace; choose another name, or delete it",
            self.names().2
        )
        .into())
    }
}

fn look_at(path: &Path) -> Fallible<Found> {
    const OTHER: Found = Found::Other("other data");
    if !path.exists() {
        return Ok(Found::Nothing);
    }
    let start = first_bytes(path)?;
    let has = |mark: &[u8]| memchr::memmem::find(&start, mark).is_some();
    let text = start.trim_ascii_start();
    Ok(match Signature::of(&start) {
        Signature::Hdf5 if integrity::stored_checksum(path).is_some() => Found::Known(Kind::Sweep),
        Signature::Hdf5 => match h5::open_any_version(path) {
            Ok(file) => {
                let name = h5::text(&file, "kind").filter(|_| h5::version(&file) > 0);
                NAMES
                    .into_iter()
                    .find(|names| Some(names.1) == name.as_deref())
                    .map_or(OTHER, |names| Found::Known(names.0))
            }
            Err(_) => Found::Other("an HDF5 file that is damaged or unfinished"),
        },
        Signature::Npy => npy::columns(path).map_or(OTHER, Found::Array),
        _ if text.is_empty() => Found::Nothing,
        _ if start
            .get(8..)
            .is_some_and(|header| header.starts_with(br#"{"__metadata__":{"cheap2rich""#)) =>
        {
            Found::Known(Kind::Model)
        }
        _ if text.starts_with(b"<!DOCTYPE html") => Found::Known(Kind::Page),
        _ if start.starts_with(b"\x89PNG") || text.starts_with(b"<") && has(b"<svg") => {
            Found::Known(Kind::Picture)
        }
        _ if text.starts_with(b"{") => match serde_json::from_reader::<_, serde_json::Value>(
            std::io::BufReader::new(std::fs::File::open(path)?),
        ) {
            Ok(json) => Found::Known(Kind::of_json(&json)),
            Err(_) => OTHER,
        },
        _ => {
            let first = String::from_utf8_lossy(
                start.split(|&byte| byte == b'\n').next().unwrap_or_default(),
            );
            let cells = Vec::from_iter(first.split(','));
            match () {
                () if first.contains("status,regime,steps,wave_count") => Found::Known(Kind::Sweep),
                () if cells[0] == "file"
                    && (first.contains("regime,ambiguous,") || first.ends_with("regime,error")) =>
                {
                    Found::Known(Kind::Campaign)
                }
                // A long line's last cell may be cut off here.
                () if cells.iter().take(FIELD_COLUMNS).all(|cell| cell.parse::<f64>().is_ok()) => {
                    Found::Array(cells.len())
                }
                () => OTHER,
            }
        }
    })
}
