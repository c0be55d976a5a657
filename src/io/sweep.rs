//! Writing a sweep: a table with a row for each run, and any saved fields.

use hdf5::types::VarLenUnicode;
use ndarray::s;
use tempfile::NamedTempFile;

use super::{Fallible, Format, Output, h5, npy};
use crate::error::{Result, ensure};
use crate::koch::{Precision, Run, Summary, Sweep};

/// A run's row in a table. Where the run did not finish, its measurements are NaN.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct RunRecord {
    /// `ok`, `failed` or `out_of_steps`.
    pub status: &'static str,
    /// The kind of motion, or `failed`.
    pub regime: &'static str,
    /// The steps that it took.
    pub steps: u64,
    /// 0 unless waves rotate.
    pub wave_count: u64,
    /// Signed; 0 unless waves rotate.
    pub wave_speed: f64,
    /// See [`Summary::modulation`].
    pub modulation: f64,
    /// Over the last sixth of the run.
    pub mean_temperature: f64,
    /// Over the last sixth of the run.
    pub peak_temperature: f64,
    /// Over the last sixth of the run.
    pub mean_pressure: f64,
    /// Over the last sixth of the run.
    pub peak_pressure: f64,
}

type Column<T> = (&'static str, fn(&RunRecord) -> T);

const WORDS: [Column<&str>; 2] = [("status", |run| run.status), ("regime", |run| run.regime)];
const COUNTS: [Column<u64>; 2] = [("steps", |run| run.steps), ("wave_count", |run| run.wave_count)];
const MEASURES: [Column<f64>; 6] = [
    ("wave_speed", |run| run.wave_speed),
    ("modulation", |run| run.modulation),
    ("mean_temperature", |run| run.mean_temperature),
    ("peak_temperature", |run| run.peak_temperature),
    ("mean_pressure", |run| run.mean_pressure),
    ("peak_pressure", |run| run.peak_pressure),
];

impl RunRecord {
    /// A run's row.
    pub fn of(run: &Run) -> Self {
        let measure = |read: fn(Summary) -> f64| run.summary.map_or(f64::NAN, read);
        Self {
            status: run.status.name(),
            regime: run.summary.map_or("failed", |summary| summary.regime.name()),
            steps: run.steps,
            wave_count: run.summary.map_or(0, |summary| summary.wave_count as u64),
            wave_speed: measure(|summary| summary.wave_speed),
            modulation: measure(|summary| summary.modulation),
            mean_temperature: measure(|summary| summary.mean_temperature),
            peak_temperature: measure(|summary| summary.peak_temperature),
            mean_pressure: measure(|summary| summary.mean_pressure),
            peak_pressure: measure(|summary| summary.peak_pressure),
        }
    }

    /// Records the row as a file's attributes.
    pub(super) fn annotate(&self, file: &h5::Writer) -> Fallible {
        WORDS.iter().try_for_each(|(name, read)| file.note(name, read(self)))?;
        COUNTS.iter().try_for_each(|(name, read)| file.number(name, read(self)))?;
        MEASURES.iter().try_for_each(|(name, read)| file.number(name, read(self)))
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        COUNTS
            .iter()
            .map(|(_, read)| read(self) as f64)
            .chain(MEASURES.iter().map(|(_, read)| read(self)))
    }
}

/// Takes a sweep's runs in order. Fields go to disk as they arrive.
pub struct SweepWriter<'a> {
    fields: Vec<hdf5::Dataset>,
    hdf5: Option<h5::Writer>,
    staged: NamedTempFile,
    output: Output,
    sweep: &'a Sweep,
    precision: Precision,
    records: Vec<RunRecord>,
}

impl<'a> SweepWriter<'a> {
    /// Starts the file.
    pub fn create(
        output: &Output,
        sweep: &'a Sweep,
        device: &str,
        precision: Precision,
    ) -> Result<Self> {
        let is_hdf5 = output.format()? == Format::Hdf5;
        if !is_hdf5 && !sweep.saved().is_empty() {
            return Err(output.error("a sweep's fields can be saved only to an .h5 file"));
        }
        let staged = output.stage()?;
        let start = || -> Fallible<h5::Writer> {
            let mut file = h5::Writer::create(staged.path(), "sweep")?;
            let varied: Vec<_> = sweep.axes().iter().map(|axis| axis.name).collect();
            file.provenance(sweep.base(), &varied, device, precision)?;
            file.note("varied", &varied.join(","))?;
            file.dimension("run", &Vec::from_iter(0..sweep.runs() as i64))?;
            Ok(file)
        };
        let hdf5 = is_hdf5.then(start).transpose().map_err(|cause| output.error(cause))?;
        Ok(Self {
            fields: Vec::new(),
            hdf5,
            staged,
            output: output.clone(),
            sweep,
            precision,
            records: Vec::new(),
        })
    }

    /// Writes the next runs.
    pub fn append(&mut self, runs: &[Run]) -> Result<()> {
        for run in runs {
            self.write_fields(run).map_err(|cause| self.output.error(cause))?;
            self.records.push(RunRecord::of(run));
        }
        Ok(())
    }

    fn write_fields(&mut self, run: &Run) -> Fallible {
        let (Some(file), Some((_, first))) = (&mut self.hdf5, run.fields.first()) else {
            return Ok(());
        };
        if self.fields.is_empty() {
            file.dimension("time", first.times.as_deref().unwrap_or_default())?;
            file.ring(&run.params)?;
            for (quantity, _) in &run.fields {
                self.fields.push(file.floats(
                    quantity.name(),
                    &["run", "time", "x"],
                    self.precision,
                )?);
            }
        }
        for (dataset, (_, field)) in self.fields.iter().zip(&run.fields) {
            dataset.write_slice(&field.values, s![self.records.len(), .., ..])?;
        }
        Ok(())
    }

    /// Writes the table, puts the file in place, and returns the table.
    pub fn finish(self) -> Result<Vec<RunRecord>> {
        let Self { fields, hdf5, staged, output, sweep, records, .. } = self;
        ensure!(
            records.len() == sweep.runs(),
            "{} runs were written of {}",
            records.len(),
            sweep.runs()
        );
        drop(fields);
        let written = match (hdf5, output.format()?) {
            (Some(file), _) => write_hdf5_table(file, sweep, &records),
            (None, Format::Npy) => write_npy_table(staged.path(), sweep, &records),
            (None, _) => write_csv_table(staged.path(), sweep, &records),
        };
        written.map_err(|cause| output.error(cause))?;
        output.commit(staged).map(|()| records)
    }
}

fn write_hdf5_table(mut file: h5::Writer, sweep: &Sweep, records: &[RunRecord]) -> Fallible {
    fn column<T: hdf5::H5Type>(
        file: &mut h5::Writer,
        name: &str,
        values: impl IntoIterator<Item = T>,
    ) -> Fallible {
        Ok(file.variable::<T>(name, &["run"])?.write(&Vec::from_iter(values))?)
    }
    for (index, axis) in sweep.axes().iter().enumerate() {
        column(
            &mut file,
            axis.name,
            (0..sweep.runs()).filter_map(|run| sweep.coordinates(run).nth(index)),
        )?;
    }
    for (name, read) in WORDS {
        let words = records.iter().map(|record| read(record).parse::<VarLenUnicode>());
        column(&mut file, name, words.collect::<Result<Vec<_>, _>>()?)?;
    }
    COUNTS.iter().try_for_each(|(name, read)| {
        column(&mut file, name, records.iter().map(|record| read(record) as i64))
    })?;
    MEASURES
        .iter()
        .try_for_each(|(name, read)| column(&mut file, name, records.iter().map(read)))?;
    file.close()
}

fn write_npy_table(path: &std::path::Path, sweep: &Sweep, records: &[RunRecord]) -> Fallible {
    let mut writer =
        npy::create(path, [records.len(), sweep.axes().len() + COUNTS.len() + MEASURES.len()])?;
    for (run, record) in records.iter().enumerate() {
        writer.extend(sweep.coordinates(run).chain(record.numbers()))?;
    }
    Ok(writer.finish()?)
}

fn write_csv_table(path: &std::path::Path, sweep: &Sweep, records: &[RunRecord]) -> Fallible {
    let mut writer = csv::Writer::from_path(path)?;
    let names = WORDS
        .map(|column| column.0)
        .into_iter()
        .chain(COUNTS.map(|column| column.0))
        .chain(MEASURES.map(|column| column.0));
    writer.write_record(sweep.axes().iter().map(|axis| axis.name).chain(names))?;
    for (run, record) in records.iter().enumerate() {
        let words = WORDS.map(|(_, read)| read(record).to_owned());
        let text = |number: f64| number.to_string();
        writer.write_record(
            sweep.coordinates(run).map(text).chain(words).chain(record.numbers().map(text)),
        )?;
    }
    Ok(writer.flush()?)
}
