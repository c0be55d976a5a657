//! Solver parameters from a TOML file of `name = value` lines.

use std::path::Path;

use super::Fallible;
use crate::error::{Error, Result};
use crate::koch::Params;

/// The default parameters, changed as the file says.
pub fn read_params(path: &Path) -> Result<Params> {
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
        let mut params = Params::default();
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
