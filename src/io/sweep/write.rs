//! Writing runs of a sweep as they arrive.

use ndarray::{ArrayView2, s};

use super::{Identity, Row, SweepFile, table};
use crate::error::{Result, ensure};
use crate::io::output::Staged;
use crate::io::{Fallible, Format, Kind, Output, h5, integrity};
use crate::koch::{Params, Point, Quantity};

/// Takes consecutive runs. Their fields go to disk at once, and the file appears when it is finished.
pub struct SweepWriter<'a> {
    fields: Vec<hdf5::Dataset>,
    hdf5: Option<h5::Writer>,
    staged: Staged,
    identity: &'a Identity,
    runs: std::ops::Range<usize>,
    rows: Vec<Row>,
}

impl<'a> SweepWriter<'a> {
    /// Fails unless the output's format can hold these runs of the sweep.
    pub fn check(
        output: &Output,
        identity: &Identity,
        runs: &std::ops::Range<usize>,
    ) -> Result<()> {
        match (output.format()?, &identity.sweep) {
            (Format::Hdf5, _) => Ok(()),
            (_, sweep) if !sweep.plan().save.is_empty() => {
                Err(output.error("a sweep's fields can be saved only to an .h5 file"))
            }
            (_, sweep) if runs.len() < sweep.runs() => {
                Err(output.error("a shard can be saved only to an .h5 file"))
            }
            _ => Ok(()),
        }
    }

    /// Starts a file for `runs`.
    pub fn create(
        output: &Output,
        identity: &'a Identity,
        runs: std::ops::Range<usize>,
    ) -> Result<Self> {
        Self::check(output, identity, &runs)?;
        let staged = output.stage(Kind::Sweep, None)?;
        let start = || -> Fallible<h5::Writer> {
            let mut file = h5::Writer::create(staged.path(), Kind::Sweep)?;
            let varied: Vec<_> = identity.sweep.axes().map(|axis| axis.name.as_str()).collect();
            file.provenance(
                &identity.sweep.plan().base,
                identity.sweep.plan().correction.as_ref(),
                &varied,
                &identity.device,
                identity.precision,
            )?;
            file.note("varied", &varied.join(","))?;
            file.note("sweep", &serde_json::to_string(identity)?)?;
            file.dimension("run", &Vec::from_iter(runs.start as i64..runs.end as i64))?;
            Ok(file)
        };
        let hdf5 = (output.format()? == Format::Hdf5)
            .then(start)
            .transpose()
            .map_err(|cause| output.error(cause))?;
        Ok(Self {
            fields: Vec::new(),
            hdf5,
            staged,
            identity,
            rows: Vec::with_capacity(runs.len()),
            runs,
        })
    }

    /// Writes the next run.
    pub fn push(&mut self, point: &Point) -> Result<()> {
        for (index, (_, field)) in point.run.fields.iter().enumerate() {
            self.write_field(index, field.values.view(), field.times().unwrap_or_default())?;
        }
        self.rows.push(Row::of(point));
        Ok(())
    }

    /// Copies the next runs from another file of the same sweep.
    pub fn copy(&mut self, source: &SweepFile) -> Result<()> {
        let next = self.runs.start + self.rows.len();
        ensure!(
            source.runs().start == next,
            "{} does not start at run {next}",
            source.path().display()
        );
        for (run, row) in source.runs().zip(source.rows()?) {
            for (index, &quantity) in self.identity.sweep.plan().save.iter().enumerate() {
                let (values, times) = source.saved(run, quantity)?;
                self.write_field(index, values.view(), &times)?;
            }
            self.rows.push(row);
        }
        Ok(())
    }

    fn write_field(&mut self, index: usize, values: ArrayView2<f64>, times: &[f64]) -> Result<()> {
        let mut write = || -> Fallible {
            let (Some(file), plan) = (&mut self.hdf5, self.identity.sweep.plan()) else {
                return Ok(());
            };
            if self.fields.is_empty() {
                file.dimension("time", times)?;
                let across = match &plan.probes {
                    Some(probes) => file.sensors(probes.degrees()).map(|()| "sensor")?,
                    None => file
                        .ring(&Params { cells: values.ncols(), ..plan.base.clone() })
                        .map(|()| "x")?,
                };
                let create = |quantity: &Quantity| {
                    file.floats(quantity.name(), &["run", "time", across], self.identity.precision)
                };
                self.fields = plan.save.iter().map(create).collect::<Fallible<_>>()?;
            }
            Ok(self.fields[index].write_slice(values, s![self.rows.len(), .., ..])?)
        };
        write().map_err(|cause| self.staged.output.error(cause))
    }

    /// Writes the table, puts the file in place, and returns the table. Any other sweep that was
    /// there moves to `OUTPUT.old1`, or the next such name that is free.
    pub fn finish(self) -> Result<Vec<Row>> {
        let Self { fields, hdf5, staged, identity, runs, rows } = self;
        let output = staged.output.clone();
        ensure!(rows.len() == runs.len(), "{} runs were written of {}", rows.len(), runs.len());
        drop(fields);
        let columns = table::columns(&identity.sweep, runs.start, &rows);
        let written = match (hdf5, output.format()?) {
            (Some(mut file), _) => table::write_hdf5(&mut file, &columns)
                .and_then(|()| file.close())
                .and_then(|()| integrity::append_checksum(staged.path())),
            (None, Format::Npy) => table::write_npy(staged.path(), &columns, rows.len()),
            (None, _) => table::write_csv(staged.path(), &columns, rows.len()),
        };
        written.map_err(|cause| output.error(cause))?;
        let is_same = || match output.format() {
            Ok(Format::Hdf5) => SweepFile::open(output.path())
                .is_ok_and(|old| old.identity() == identity && old.runs() == runs),
            _ => std::fs::read(output.path())
                .is_ok_and(|old| std::fs::read(staged.path()).is_ok_and(|new| new == old)),
        };
        if output.path().metadata().is_ok_and(|old| old.len() > 0) && !is_same() {
            log::warn!(
                "the output held another sweep, which is now {}",
                output.set_aside()?.display()
            );
        }
        staged.commit().map(|()| rows)
    }
}
