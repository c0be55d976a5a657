//! Writing `[time, column]` arrays: runs, fields and sensor logs.

use std::fs::File;
use std::io::{BufWriter, Write};

use ndarray::{ArrayView2, s};

use super::formats::npy;
use super::output::Staged;
use super::{Fallible, Format, Kind, Output, h5};
use crate::error::{Result, ensure};
use crate::koch::{Precision, Quantity, Run};
use crate::ring::{Field, ReferenceFrame, Sensors};

/// What a file holds: arrays of one shape, of which the first is the main one.
pub(super) struct Contents<'a> {
    pub kind: Kind,
    pub names: &'a [&'a str],
    pub shape: [usize; 2],
    /// The name of the second dimension.
    pub across: &'a str,
    pub precision: Precision,
    pub times: Option<&'a [f64]>,
    /// The rows' numbers, which stand in for times.
    pub rows: Option<&'a [i64]>,
    pub quantity: Option<&'a str>,
    pub units: Option<&'a str>,
    pub frame: Option<ReferenceFrame>,
}

enum Body {
    Hdf5(Vec<hdf5::Dataset>, h5::Writer),
    Npy(npyz::NpyWriter<f64, BufWriter<File>>),
    Csv(BufWriter<File>),
}

/// Takes the arrays a block of rows at a time.
pub(super) struct GridWriter {
    body: Body,
    staged: Staged,
    rows: std::ops::Range<usize>,
}

impl GridWriter {
    /// For HDF5, `describe` must add the second dimension, and may add attributes.
    pub(super) fn create(
        output: &Output,
        contents: &Contents,
        describe: impl FnOnce(&mut h5::Writer) -> Fallible,
    ) -> Result<Self> {
        let (format, staged) =
            (output.format()?, output.stage(contents.kind, Some(contents.shape[1]))?);
        let body = match format {
            Format::Hdf5 => contents.create_hdf5(staged.path(), describe),
            Format::Npy => npy::create(staged.path(), contents.shape).map(Body::Npy),
            Format::Csv => File::create(staged.path())
                .map(|file| Body::Csv(BufWriter::new(file)))
                .map_err(Into::into),
        };
        Ok(Self {
            body: body.map_err(|cause| output.error(cause))?,
            staged,
            rows: 0..contents.shape[0],
        })
    }

    pub(super) fn append(&mut self, blocks: &[ArrayView2<f64>]) -> Result<()> {
        let rows = self.rows.start..self.rows.start + blocks[0].nrows();
        self.rows.start = rows.end;
        let written: Fallible = match &mut self.body {
            Body::Hdf5(datasets, _) => {
                datasets.iter().zip(blocks).try_for_each(|(dataset, block)| {
                    Ok(dataset.write_slice(&block.as_standard_layout(), s![rows.clone(), ..])?)
                })
            }
            Body::Npy(writer) => writer.extend(blocks[0].iter().copied()).map_err(Into::into),
            Body::Csv(writer) => blocks[0].rows().into_iter().try_for_each(|row| {
                for (column, value) in row.iter().enumerate() {
                    write!(writer, "{}{value:?}", if column == 0 { "" } else { "," })?;
                }
                Ok(writeln!(writer)?)
            }),
        };
        written.map_err(|cause| self.staged.output.error(cause))
    }

    pub(super) fn finish(self) -> Result<()> {
        ensure!(
            self.rows.start == self.rows.end,
            "{} rows were written of {}",
            self.rows.start,
            self.rows.end
        );
        let closed: Fallible = match self.body {
            Body::Hdf5(datasets, writer) => {
                drop(datasets);
                writer.close()
            }
            Body::Npy(writer) => writer.finish().map_err(Into::into),
            Body::Csv(mut writer) => writer.flush().map_err(Into::into),
        };
        closed.map_err(|cause| self.staged.output.error(cause))?;
        self.staged.commit()
    }

    fn write_all(mut self, arrays: &[ArrayView2<f64>]) -> Result<()> {
        self.append(arrays)?;
        self.finish()
    }
}

impl<'a> Contents<'a> {
    fn of_field(kind: Kind, names: &'a [&'a str], field: &'a Field) -> Self {
        Self {
            kind,
            names,
            shape: [field.rows(), field.cells()],
            across: "angle",
            precision: Precision::F64,
            rows: None,
            times: field.times(),
            quantity: field.quantity.as_deref(),
            units: field.units.as_deref(),
            frame: field.frame,
        }
    }

    pub(super) fn of_sensors(kind: Kind, names: &'a [&'a str], sensors: &'a Sensors) -> Self {
        Self {
            kind,
            names,
            shape: [sensors.rows(), sensors.angles().count()],
            across: "sensor",
            precision: Precision::F64,
            rows: None,
            times: sensors.times(),
            quantity: sensors.quantity.as_deref(),
            units: sensors.units.as_deref(),
            frame: sensors.frame,
        }
    }

    /// Records the quantity and the units by the CF conventions' names, which xarray shows.
    pub(super) fn label(&self, dataset: &hdf5::Dataset) -> Fallible {
        self.quantity.map_or(Ok(()), |quantity| h5::label(dataset, "long_name", quantity))?;
        self.units.map_or(Ok(()), |units| h5::label(dataset, "units", units))
    }

    fn create_hdf5(
        &self,
        path: &std::path::Path,
        describe: impl FnOnce(&mut h5::Writer) -> Fallible,
    ) -> Fallible<Body> {
        let mut writer = h5::Writer::create(path, self.kind)?;
        writer.note("main", self.names[0])?;
        if let Some(frame) = self.frame {
            writer.note("frame", frame.name())?;
        }
        match self.times {
            Some(times) => drop(writer.dimension("time", times)?),
            None => h5::label(
                &*writer.dimension(
                    "time",
                    &self.rows.map_or_else(|| (0..self.shape[0] as i64).collect(), <[_]>::to_vec),
                )?,
                "units",
                h5::ROW_UNITS,
            )?,
        }
        describe(&mut writer)?;
        let datasets = self.names.iter().map(|name| {
            let dataset = writer.floats(name, &["time", self.across], self.precision)?;
            self.label(&dataset).map(|()| dataset)
        });
        Ok(Body::Hdf5(datasets.collect::<Fallible<_>>()?, writer))
    }
}

/// Writes a field, as the dataset `field`.
pub fn write_field(output: &Output, field: &Field) -> Result<()> {
    let contents = Contents::of_field(Kind::Field, &["field"], field);
    GridWriter::create(output, &contents, |file| describe_field(file, field))?
        .write_all(&[field.values.view()])
}

fn describe_field(file: &mut h5::Writer, field: &Field) -> Fallible {
    let rotation = field.rotation.map(|rotation| [rotation.per_row, rotation.start]);
    let pairs = [(h5::ROTATION, rotation), (h5::SCALED_FROM, field.scaled_from)];
    let numbers =
        pairs.into_iter().filter_map(|(names, pair)| Some(names.into_iter().zip(pair?))).flatten();
    numbers
        .chain(field.length.map(|length| ("length", length)))
        .try_for_each(|(name, value)| file.number(name, value))?;
    file.angles("angle", &field.angles())
}

/// Writes a sensor log, as the dataset `sensors`.
pub fn write_sensors(output: &Output, sensors: &Sensors) -> Result<()> {
    let writer = GridWriter::create(
        output,
        &Contents::of_sensors(Kind::Sensors, &["sensors"], sensors),
        |file| file.sensors(sensors.angles().degrees()),
    );
    writer?.write_all(&[sensors.readings().view()])
}

/// Writes a run's saved fields with its parameters. Temperature is the main array.
pub fn write_run(output: &Output, run: &Run) -> Result<()> {
    let mut fields: Vec<_> = run.fields.iter().collect();
    ensure!(!fields.is_empty(), "the run saved no fields");
    fields.sort_by_key(|(quantity, _)| *quantity != Quantity::Temperature);
    let names: Vec<_> = fields.iter().map(|(quantity, _)| quantity.name()).collect();
    let contents = Contents {
        across: "x",
        precision: run.precision,
        quantity: None,
        ..Contents::of_field(Kind::Run, &names, &fields[0].1)
    };
    let writer = GridWriter::create(output, &contents, |file| {
        file.provenance(&run.params, run.correction.as_ref(), &[], &run.device, run.precision)?;
        super::RunRecord::of(run).annotate(file)?;
        file.ring(&run.params)?;
        for (part, name) in super::TRACKED.into_iter().enumerate() {
            if let Some(tracked) = &run.saved_tracked {
                file.variable::<f64>(name, &["x"])?
                    .write(&Vec::from_iter(tracked.iter().map(|cell| cell[part])))?;
            }
        }
        Ok(())
    });
    writer?.write_all(&Vec::from_iter(fields.iter().map(|(_, field)| field.values.view())))
}
