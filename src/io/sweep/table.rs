//! A sweep's table, column by column, in each format.

use std::path::Path;

use hdf5::types::VarLenUnicode;

use super::Row;
use crate::io::formats::npy;
use crate::io::record::{Cell, FIRST_COLUMNS};
use crate::io::{Fallible, RunRecord, h5};
use crate::koch::Sweep;

const REFINED: &str = "refined_";

pub(super) enum Column {
    Words(Vec<String>),
    Counts(Vec<i64>),
    Measures(Vec<f64>),
}

impl Column {
    fn number(&self, row: usize) -> Option<f64> {
        match self {
            Self::Words(_) => None,
            Self::Counts(counts) => Some(counts[row] as f64),
            Self::Measures(measures) => Some(measures[row]),
        }
    }

    fn text(&self, row: usize) -> String {
        match self {
            Self::Words(words) => words[row].clone(),
            numbers => numbers.number(row).unwrap_or_default().to_string(),
        }
    }
}

fn record_columns<'a>(
    prefix: &str,
    records: impl Iterator<Item = &'a RunRecord>,
) -> Vec<(String, Column)> {
    let blank = |(name, cell): (&str, Cell)| {
        let column = match cell {
            Cell::Word(_) => Column::Words(Vec::new()),
            Cell::Count(_) => Column::Counts(Vec::new()),
            Cell::Measure(_) => Column::Measures(Vec::new()),
        };
        (format!("{prefix}{name}"), column)
    };
    let mut columns: Vec<_> = RunRecord::default().cells().into_iter().map(blank).collect();
    for mut record in records.cloned() {
        for ((_, column), (_, cell)) in columns.iter_mut().zip(record.cells()) {
            match (column, cell) {
                (Column::Words(words), Cell::Word(word)) => words.push(std::mem::take(word)),
                (Column::Counts(counts), Cell::Count(count)) => counts.push(*count),
                (Column::Measures(measures), Cell::Measure(measure)) => measures.push(*measure),
                _ => unreachable!("the columns were made from the same cells"),
            }
        }
    }
    columns
}

/// The table for `rows`, which are the sweep's runs from `first`.
pub(super) fn columns(sweep: &Sweep, first: usize, rows: &[Row]) -> Vec<(String, Column)> {
    let runs = first..first + rows.len();
    let varied = sweep.axes().enumerate().map(|(index, axis)| {
        (
            axis.name.clone(),
            Column::Measures(runs.clone().map(|run| sweep.coordinates(run)[index]).collect()),
        )
    });
    let mut first = record_columns("", rows.iter().map(|row| &row.run));
    // Newer columns come last, so that each keeps its place in a `.npy` file.
    let mut newer = first.split_off(FIRST_COLUMNS);
    let mut columns: Vec<_> = varied.chain(first).collect();
    if sweep.plan().ramp {
        columns.push((
            "returning".to_owned(),
            Column::Counts(runs.map(|run| sweep.is_returning(run).into()).collect()),
        ));
    }
    if sweep.plan().refine.is_some() {
        columns.push((
            "grid_sensitive".to_owned(),
            Column::Counts(rows.iter().map(|row| row.is_grid_sensitive().into()).collect()),
        ));
        let mut first = record_columns(REFINED, rows.iter().flat_map(|row| row.refined.as_deref()));
        newer.extend(first.split_off(FIRST_COLUMNS));
        columns.extend(first);
    }
    columns.extend(newer);
    columns
}

pub(super) fn write_hdf5(file: &mut h5::Writer, columns: &[(String, Column)]) -> Fallible {
    for (name, column) in columns {
        match column {
            Column::Words(words) => {
                let words = words
                    .iter()
                    .map(|word| word.parse::<VarLenUnicode>())
                    .collect::<Result<Vec<_>, _>>()?;
                file.variable::<VarLenUnicode>(name, &["run"])?.write(&words)?;
            }
            Column::Counts(counts) => file.variable::<i64>(name, &["run"])?.write(counts)?,
            Column::Measures(measures) => file.variable::<f64>(name, &["run"])?.write(measures)?,
        }
    }
    Ok(())
}

/// The numeric columns alone.
pub(super) fn write_npy(path: &Path, columns: &[(String, Column)], rows: usize) -> Fallible {
    let numeric = || {
        columns
            .iter()
            .map(|(_, column)| column)
            .filter(|column| !matches!(column, Column::Words(_)))
    };
    let mut writer = npy::create(path, [rows, numeric().count()])?;
    writer
        .extend((0..rows).flat_map(|row| numeric().filter_map(move |column| column.number(row))))?;
    Ok(writer.finish()?)
}

pub(super) fn write_csv(path: &Path, columns: &[(String, Column)], rows: usize) -> Fallible {
    let mut writer = csv::Writer::from_path(path)?;
    writer.write_record(columns.iter().map(|(name, _)| name))?;
    (0..rows).try_for_each(|row| {
        writer.write_record(columns.iter().map(|(_, column)| column.text(row)))
    })?;
    Ok(writer.flush()?)
}

pub(super) fn read_hdf5(file: &hdf5::File, count: usize, is_refined: bool) -> Fallible<Vec<Row>> {
    let records = |prefix: &str| -> Fallible<Vec<RunRecord>> {
        let mut columns = record_columns(prefix, std::iter::empty());
        columns.truncate(if file.link_exists("combustion") { usize::MAX } else { FIRST_COLUMNS });
        for (name, column) in &mut columns {
            let dataset = file.dataset(name)?;
            if dataset.shape() != [count] {
                return Err(format!("its column {name} does not have a value for each run").into());
            }
            match column {
                Column::Words(words) => words.extend(
                    dataset
                        .read_raw::<VarLenUnicode>()?
                        .iter()
                        .map(|word| String::from_utf8_lossy(word.as_bytes()).into_owned()),
                ),
                Column::Counts(counts) => *counts = dataset.read_raw()?,
                Column::Measures(measures) => *measures = dataset.read_raw()?,
            }
        }
        let mut records = vec![RunRecord::unknown(); count];
        for (row, record) in records.iter_mut().enumerate() {
            for ((_, cell), (_, column)) in record.cells().into_iter().zip(&columns) {
                match cell {
                    Cell::Word(word) => *word = column.text(row),
                    Cell::Count(count) => *count = column.number(row).unwrap_or_default() as i64,
                    Cell::Measure(measure) => *measure = column.number(row).unwrap_or_default(),
                }
            }
        }
        Ok(records)
    };
    let mut refined = if is_refined { records(REFINED)? } else { Vec::new() }.into_iter();
    Ok(records("")?
        .into_iter()
        .map(|run| Row { run, refined: refined.next().map(Box::new) })
        .collect())
}
