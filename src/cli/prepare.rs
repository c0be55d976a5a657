//! `prepare`.

use std::path::PathBuf;

use cheap2rich::io::{self, Output, Source};
use cheap2rich::ring::{Field, ReferenceFrame, Rotation};
use cheap2rich::{Error, Result};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::input::{LayoutArgs, Window};
use super::print::{Answer, figure};
use super::snapshots::Snapshots;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Frame {
    /// Measure the waves' rotation and cancel it
    Waves,
    /// Restore the rotation that was cancelled
    Wall,
}

#[derive(Args)]
pub struct Prepare {
    /// A [time, angle] array; or with --variable, CFD snapshots or folders of them
    #[arg(required = true)]
    input: Vec<PathBuf>,
    #[command(flatten)]
    window: Window,
    /// The frame to move to
    #[arg(long, value_enum, ignore_case = true)]
    frame: Option<Frame>,
    /// The rows in which a wave goes round, negative toward smaller angles [default: measured or recorded]
    #[arg(long, value_name = "ROWS", allow_negative_numbers = true, requires = "frame")]
    revolution: Option<f64>,
    /// Resample to this many evenly spaced rows
    #[arg(long, value_name = "N")]
    row_count: Option<usize>,
    /// Resample to this many cells [default: the field's, or 100 for snapshots]
    #[arg(long, value_name = "N")]
    cells: Option<usize>,
    /// Scale the values to [0, 1]
    #[arg(long)]
    scale: bool,
    /// Undo a scaling
    #[arg(long, conflicts_with = "scale")]
    unscale: bool,
    /// Take the rotation and the scaling to undo from this file, as for a reconstruction of its sensors
    #[arg(long, value_name = "FILE")]
    recorded_in: Option<Source>,
    /// The values' units, to record
    #[arg(long)]
    units: Option<String>,
    /// An .h5, .npy or .csv file. Only .h5 records how to undo the changes
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    layout: LayoutArgs,
    #[command(flatten)]
    snapshots: Snapshots,
}

impl Prepare {
    pub fn run(self) -> Result<Answer> {
        let output =
            Output::for_arrays(&self.out)?.apart_from(self.recorded_in.iter().map(Source::path))?;
        let mut lines = Vec::new();
        let (output, field) = match (&self.snapshots.variable, &self.input[..]) {
            (Some(variable), inputs) => {
                let files = io::list_snapshots(inputs)?;
                let output = output.apart_from(files.iter().map(PathBuf::as_path))?;
                let (field, place) = self.snapshots.read(variable, &files, self.cells)?;
                lines.push(place);
                (output, self.layout.retime(field)?)
            }
            (None, [input]) if !input.is_dir() => {
                let Ok(source) = input.to_string_lossy().parse::<Source>();
                (output.apart_from([source.path()])?, self.layout.of(&source).read_field()?)
            }
            _ => {
                return Err(Error::Invalid(
                    "snapshots need --variable and --height; a field is one file".to_owned(),
                ));
            }
        };
        let field = self.transform(field)?;
        io::write_field(&output, &field)?;
        let revolution = field.rotation.map(|rotation| rotation.per_row.recip());
        lines.extend(
            revolution.map(|rows| {
                format!("in the waves' frame, which goes round in {} rows", figure(rows))
            }),
        );
        lines.extend(
            field.scaled_from.map(|[zero, one]| format!("0 stands for {zero}, and 1 for {one}")),
        );
        lines.push(format!(
            "{} rows of {} cells; wrote {}",
            field.rows(),
            field.cells(),
            output.path().display()
        ));
        Ok(Answer {
            text: lines.join("\n"),
            json: json!({ "rows": field.rows(), "cells": field.cells(), "frame": field.frame, "revolution": revolution, "scaled_from": field.scaled_from }),
        })
    }

    /// Time is resampled in the waves' frame where there is a choice, because fronts stand still there.
    fn transform(&self, mut field: Field) -> Result<Field> {
        if let Some(source) = &self.recorded_in {
            let record = source.read_field()?;
            if self.frame == Some(Frame::Wall) && record.rows() != field.rows() {
                return Err(Error::Invalid(format!(
                    "the rotation is recorded for {} rows, and the field has {}",
                    record.rows(),
                    field.rows()
                )));
            }
            (field.rotation, field.scaled_from) = (record.rotation, record.scaled_from);
        }
        let per_row = self.revolution.map(f64::recip);
        if per_row.is_some_and(|per_row| !per_row.is_normal()) {
            return Err(Error::Invalid(
                "--revolution needs a number of rows other than 0".to_owned(),
            ));
        }
        if let Some(per_row) = per_row.filter(|_| self.frame == Some(Frame::Wall)) {
            (field.frame, field.rotation) = (
                field.frame.or(Some(ReferenceFrame::Waves)),
                Some(Rotation { per_row, start: 0.0 }),
            );
        }
        field.units = self.units.clone().or(field.units);
        field = field.slice_rows(self.window.rows(field.times.as_deref(), field.rows())?);
        if self.frame.is_some() {
            field.check_finite("the field")?;
        }
        if self.frame == Some(Frame::Waves) && field.frame != Some(ReferenceFrame::Waves) {
            field = per_row.map_or_else(
                || field.in_waves_frame(),
                |per_row| Ok(field.in_frame_turning(per_row)),
            )?;
        }
        if let Some(count) = self.row_count {
            field = field.with_rows(count)?;
        }
        if self.frame == Some(Frame::Wall) && field.frame != Some(ReferenceFrame::Wall) {
            field = field.in_wall_frame()?;
        }
        if let Some(cells) = self.cells.filter(|&cells| cells != field.cells()) {
            field = field.with_cells(cells)?;
        }
        match (self.scale, self.unscale) {
            (true, _) => field.scaled(),
            (_, true) => field.unscaled(),
            _ => Ok(field),
        }
    }
}
