//! A campaign's manifest: a text table with a log on each row, and the conditions of its firing.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::clock::words;
use super::units::{is_among, split_unit};
use super::{Fallible, Source};
use crate::error::{Error, Result};

const MAX_BYTES: u64 = 1 << 24;

/// One row of a manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct Firing {
    /// What tables call it: its file, as the user wrote that.
    pub name: String,
    /// Its log.
    pub source: Source,
    /// Each other column's name, and its text here. Decimal commas have become points.
    pub conditions: Vec<(String, String)>,
}

impl From<Source> for Firing {
    fn from(source: Source) -> Self {
        Self { name: source.to_string(), source, conditions: Vec::new() }
    }
}

impl Firing {
    /// The text under the column that has one of these names, whatever its letter case, spaces and
    /// unit, with that unit. `None` where it is blank.
    pub(crate) fn condition(&self, names: &str) -> Option<(&str, &str)> {
        let (name, text) = self.conditions.iter().find(|(name, _)| is_named(name, names))?;
        (!text.is_empty()).then(|| (text.as_str(), split_unit(name).1.unwrap_or_default()))
    }
}

/// Whether a header is among `names`, which are in lower case and have nothing between their words.
pub(crate) fn is_named(header: &str, names: &str) -> bool {
    is_among(&words(split_unit(header).0).concat().replace('–', ""), names)
}

/// Reads a manifest. Its logs' paths are taken from its own folder.
pub fn read_manifest(path: &Path) -> Result<Vec<Firing>> {
    read(path).map_err(|cause| Error::file(path, cause))
}

fn read(path: &Path) -> Fallible<Vec<Firing>> {
    if path.metadata()?.len() > MAX_BYTES {
        return Err(format!("a manifest may have at most {MAX_BYTES} bytes").into());
    }
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(std::fs::File::open(path)?)
        .read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let is_file = |cell: &str| is_named(cell, "file filename filepath log logfile path");
    let table = |separator: u8| {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let is_filled = |row: &csv::StringRecord| {
            row.iter().any(|cell| !cell.is_empty()) && !row[0].starts_with('#')
        };
        let mut rows =
            reader.records().flatten().filter(is_filled).skip_while(|row| !row.iter().any(is_file));
        Some((separator, rows.next()?, Vec::from_iter(rows)))
    };
    let (separator, header, rows) = b",;\t".map(table).into_iter().flatten().max_by_key(|(_, header, _)| header.len()).ok_or(
        "a manifest needs a header with a column named file, and commas, semicolons or tabs between its columns",
    )?;
    let column = header.iter().position(is_file).unwrap_or_default();
    let firing = |row: &csv::StringRecord| -> Fallible<Firing> {
        let line = row.position().map_or(0, csv::Position::line);
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("line {line} has more cells than the header; put a list of angles in quotes, and write decimals with a point").into());
        }
        let name = row
            .get(column)
            .filter(|name| !name.is_empty())
            .ok_or(format!("line {line} names no file"))?;
        let cell = |index: usize| {
            let text = row.get(index).unwrap_or_default();
            let pointed = text.replacen(',', ".", 1);
            // A list of angles has commas of its own.
            let is_decimal = separator != b','
                && pointed.parse::<f64>().is_ok()
                && !is_named(&header[index], "angles");
            if is_decimal { pointed } else { text.to_owned() }
        };
        let others =
            (0..header.len()).filter(|&index| index != column && !header[index].is_empty());
        Ok(Firing {
            name: name.to_owned(),
            source: path
                .with_file_name("")
                .join(name.replace('\\', "/"))
                .to_string_lossy()
                .parse()?,
            conditions: others.map(|index| (header[index].to_owned(), cell(index))).collect(),
        })
    };
    if rows.is_empty() { Err("it lists no logs".into()) } else { rows.iter().map(firing).collect() }
}
