//! What the solver can be given: parameters, a table of cases, and a state to continue from.

use std::path::Path;

use super::{Fallible, Source, h5};
use crate::error::{Error, Result, invalid};
use crate::koch::{Axis, Case, Params, conserved};

/// `params`, changed as a TOML file of `name = value` lines says.
pub fn read_params(path: &Path, mut params: Params) -> Result<Params> {
    let read = || -> Fallible<Params> {
        let bytes = std::fs::read(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let line = 1 + text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&byte| byte == b'\n')
                .count();
            format!("line {line} is not TOML of the form name = number: {}", error.message())
        })?;
        for (name, value) in table {
            match value {
                toml::Value::Float(number) => params.set(&name, number)?,
                toml::Value::Integer(number) => params.set(&name, number as f64)?,
                other => {
                    return Err(format!("{name} needs a number, not a {}", other.type_str()).into());
                }
            }
        }
        Ok(params)
    };
    read().map_err(|cause| Error::file(path, cause))
}

/// The columns of a text table with a run on each row, and parameters' names as its header.
pub fn read_cases(path: &Path) -> Result<Vec<Axis>> {
    let table = Source::new(path).read()?;
    let is_names =
        |line: &&Vec<String>| line.iter().all(|name| Params::canonical_name(name).is_ok());
    let names = table.names.iter().find(is_names).or(table.names.last());
    let names = names.ok_or_else(|| {
        Error::file(path, "it needs a header that names a parameter for each column")
    })?;
    let column = |(name, values): (&String, ndarray::ArrayView1<f64>)| {
        if let Some(row) = values.iter().position(|value| value.is_nan()) {
            return Err(invalid!("case {row}, counted from 0, has no value for {name}"));
        }
        Ok(Axis { name: Params::canonical_name(name)?.to_owned(), values: values.to_vec() })
    };
    names
        .iter()
        .zip(table.values.columns())
        .map(column)
        .collect::<Result<_>>()
        .map_err(|cause| Error::file(path, cause))
}

/// The case that continues a saved run from its last row: its engine, already running.
pub fn read_start(path: &Path) -> Result<Case> {
    let read = || -> Fallible<Case> {
        path.metadata()?;
        let file =
            h5::open(path).ok().filter(|file| h5::text(file, "kind").as_deref() == Some("run"));
        let file = file.ok_or("it is not an .h5 file from `simulate`")?;
        let mut params = Params::default();
        for (name, _) in
            Params::GLOSSARY.iter().filter(|(name, _)| !["save_from", "save_until"].contains(name))
        {
            if let Ok(value) = file.attr(name) {
                params.set(name, value.read_scalar()?)?;
            }
        }
        let mut rows = Vec::new();
        for name in ["density", "velocity", "pressure", "progress"] {
            let dataset = file.dataset(name)?;
            let last = dataset.shape().first().map_or(0, |rows| rows.saturating_sub(1));
            rows.push(dataset.read_slice_1d::<f64, _>((last, ..params.cells))?);
        }
        let start = (0..params.cells)
            .map(|cell| conserved(std::array::from_fn(|part| rows[part][cell]), params.gamma));
        Ok(Case { start: Some(start.collect()), ..params.running().into() })
    };
    read().map_err(|cause| Error::file(path, cause))
}
