//! What the solver can be given: parameters, a table of cases, and a state to continue from.

use std::path::Path;

use super::formats::text::Reading;
use super::formats::{Signature, first_bytes};
use super::table::Column;
use super::{Fallible, MAX_VALUES, RunRecord, Source, TRACKED, h5};
use crate::error::{Error, Result, ensure, invalid};
use crate::koch::{Axis, Case, Overrides, Params, State, States};

/// The parameters in a TOML file of `name = value` lines.
pub fn read_params(path: &Path) -> Result<Overrides> {
    let read = || -> Fallible<Overrides> {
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
        let entry = |(name, value): (String, toml::Value)| {
            let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
            let number =
                number.ok_or(format!("{name} needs a number, not a {}", value.type_str()))?;
            Params::default().set(&name, number)?;
            Ok((Params::canonical_name(&name)?.to_owned(), number))
        };
        table.into_iter().map(entry).collect()
    };
    read().map_err(|cause| Error::file(path, cause))
}

/// The columns of a text table with a run on each row, and parameters' names as its header.
pub fn read_cases(path: &Path) -> Result<Vec<Axis>> {
    let reading = Reading::Typed(|name| Params::canonical_name(name).is_ok());
    let mut table = Source::new(path).read_as(reading)?;
    let parameter = |column: &Column| Params::canonical_name(&column.name);
    table.columns.iter_mut().for_each(|column| column.is_label &= parameter(column).is_err());
    table.drop_labels();
    if table.column_names().is_none() {
        return Err(Error::file(path, "it needs a header that names a parameter for each column"));
    }
    let axis = |(index, column): (usize, &Column)| {
        ensure!(
            !column.name.is_empty(),
            "column {} has no name; write decimals with a point",
            index + 1
        );
        let name = parameter(column)?;
        let values = table.values(index).to_vec();
        let place = column.first_flaw.as_ref().map_or(String::new(), |flaw| format!("; {flaw}"));
        match values.iter().position(|value| value.is_nan()) {
            Some(row) => {
                Err(invalid!("case {row}, counted from 0, has no value for {name}{place}"))
            }
            None => Ok(Axis { name: name.to_owned(), values }),
        }
    };
    table
        .columns
        .iter()
        .enumerate()
        .map(axis)
        .collect::<Result<_>>()
        .map_err(|cause| Error::file(path, cause))
}

/// A table with a row for each cell, and the columns `density`, `velocity`, `pressure` and `progress`.
pub fn read_state(path: &Path) -> Result<State> {
    let table = Source::new(path).read_as_stored()?;
    let [density, velocity, pressure, progress] = State::QUANTITIES.map(|quantity| {
        let column = table.find(quantity.name()).map_err(|cause| Error::file(path, cause))?;
        Ok::<_, Error>(table.field.values.column(column).to_vec())
    });
    Ok(State {
        density: density?,
        velocity: velocity?,
        pressure: pressure?,
        progress: progress?,
        tracked: None,
    })
}

/// The case that continues a saved run from its last row, on a clock that starts there.
pub fn read_start(path: &Path) -> Result<Case> {
    let read = || -> Fallible<Case> {
        let (file, params) = open_run(path, "it is not an .h5 file from `simulate`")?;
        let last = file.dataset("time")?.size().saturating_sub(1);
        let tracked =
            TRACKED.map(|name| file.dataset(name).and_then(|values| values.read_raw::<f64>()).ok());
        let States { times, mut cells } = states_at(&file, &params, last..last + 1)?;
        Ok(Case {
            start: cells.pop(),
            correction: h5::text(&file, "correction")
                .map(|json| serde_json::from_str(&json))
                .transpose()?,
            tracked: match tracked {
                [Some(du), Some(hf)] => Some(du.into_iter().zip(hf).map(Into::into).collect()),
                _ => None,
            },
            ..params.after(times[0]).into()
        })
    };
    read().map_err(|cause| Error::file(path, cause))
}

/// The full states in an HDF5 file that is laid out as `simulate`'s, and the parameters that it records.
pub fn read_states(path: &Path) -> Result<(States, Params)> {
    let read = || -> Fallible<_> {
        let (file, params) = open_run(
            path,
            "it is not an .h5 file with time, density, velocity, pressure and progress",
        )?;
        Ok((states_at(&file, &params, 0..file.dataset("time")?.size())?, params))
    };
    read().map_err(|cause| Error::file(path, cause))
}

/// A saved run's regime and measures, and its parameters.
pub fn read_record(path: &Path) -> Result<(RunRecord, Params)> {
    let read = || -> Fallible<_> {
        let (file, params) = open_run(path, "it is not an .h5 file from `simulate`")?;
        Ok((RunRecord::from_attributes(&file)?, params))
    };
    read().map_err(|cause| Error::file(path, cause))
}

fn open_run(path: &Path, otherwise: &str) -> Fallible<(hdf5::File, Params)> {
    let has_states = |file: &hdf5::File| {
        file.link_exists("time")
            && State::QUANTITIES.iter().all(|quantity| {
                file.dataset(quantity.name()).is_ok_and(|values| values.ndim() == 2)
            })
    };
    if Signature::of(&first_bytes(path)?) != Signature::Hdf5 {
        return Err(otherwise.into());
    }
    let file = Some(h5::open(path)?).filter(has_states).ok_or(otherwise)?;
    // Format 1 had only the paper's limiter and measures, and did not record them.
    let mut params = if h5::version(&file) == 1 { Params::paper() } else { Params::default() };
    for (name, _) in
        Params::GLOSSARY.iter().filter(|(name, _)| !["save_from", "save_until"].contains(name))
    {
        if let Ok(value) = file.attr(name) {
            params.set(name, value.read_scalar()?)?;
        }
    }
    params.set("cells", file.dataset("density")?.shape()[1] as f64)?;
    Ok((file, params))
}

fn states_at(file: &hdf5::File, params: &Params, rows: std::ops::Range<usize>) -> Fallible<States> {
    if rows.len().saturating_mul(4 * params.cells) > MAX_VALUES {
        return Err(format!("it has more than the limit of {MAX_VALUES} values").into());
    }
    crate::memory::check(rows.len() * 8 * params.cells)?;
    let [density, velocity, pressure, progress] = State::QUANTITIES.map(|quantity| {
        file.dataset(quantity.name())?.read_slice_2d((rows.clone(), ..params.cells))
    });
    let (parts, times) =
        ([density?, velocity?, pressure?, progress?], file.dataset("time")?.read_slice_1d(rows)?);
    Ok(States::of_primitives(
        times.to_vec(),
        parts.each_ref().map(|part| part.view()),
        params.gamma,
    ))
}
