//! `prepare` and `sample`.

use std::path::PathBuf;

use cheap2rich::figure;
use cheap2rich::io::{Kind, Layout};
use cheap2rich::prelude::*;
use clap::Args;
use serde_json::json;

use super::print::{Answer, Narrator};

#[derive(Args)]
pub struct Prepare {
    /// A [time, angle] array; or with --variable, CFD snapshots or folders of them
    #[arg(required = true)]
    input: Vec<PathBuf>,
    /// Take the rotation and the scaling to undo from this file, as for a reconstruction of its sensors
    #[arg(long, value_name = "FILE")]
    recorded_in: Option<Source>,
    /// An .h5, .npy or .csv file. Only .h5 records how to undo the changes
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    settings: PrepareSettings,
    /// Also save the whole r × φ × z grid, to an .h5 file
    #[arg(long, value_name = "FILE", requires = "variable")]
    grid: Option<PathBuf>,
    #[command(flatten)]
    layout: Layout,
}

impl Prepare {
    pub fn run(self) -> Result<Answer> {
        let Self { input, recorded_in, mut settings, layout, .. } = self;
        let (source, files) = match (&settings.snapshots.variable, &input[..]) {
            (Some(_), inputs) => (None, io::list_snapshots(inputs)?),
            (None, [file]) if !file.is_dir() => {
                (file.to_string_lossy().parse::<Source>().ok(), Vec::new())
            }
            _ => {
                return Err(Error::Invalid(
                    "snapshots need --variable and --height; a field is one file".to_owned(),
                ));
            }
        };
        let sources = source.iter().chain(&recorded_in).map(Source::path);
        let inputs = sources.chain(files.iter().map(PathBuf::as_path));
        let output =
            Output::for_arrays(self.out)?.apart_from(inputs.clone())?.reserve(Kind::Field)?;
        let grid = self
            .grid
            .map(|path| Output::new(path)?.apart_from(inputs)?.reserve(Kind::Grid))
            .transpose()?;
        settings.snapshots.grid = grid.is_some();
        settings.recorded_in = recorded_in.as_ref().map(Source::read_field).transpose()?;
        let raw = match source {
            Some(source) => Raw::Field(source.with_layout(layout).read_field()?),
            None => {
                settings.layout = layout;
                Raw::Snapshots(&files)
            }
        };
        let Prepared { field, place, grids } = prepare(raw, &settings, &mut Narrator::default())?;
        grid.zip(grids).map_or(Ok(()), |(output, grids)| io::write_grids(&output, &grids))?;
        io::write_field(&output, &field)?;

        let (rows, cells) = field.values.dim();
        let revolution = field.rotation.map(|rotation| rotation.per_row.recip());
        let lines = [
            place,
            revolution.map(|rows| {
                format!("in the waves' frame, which goes round in {} rows", figure(rows))
            }),
            field.scaled_from.map(|[zero, one]| format!("0 stands for {zero}, and 1 for {one}")),
            Some(format!("{rows} rows of {cells} cells; ")),
        ];
        let json = json!({ "rows": rows, "cells": cells, "frame": field.frame, "revolution": revolution, "scaled_from": field.scaled_from });
        Ok(Answer::wrote(Vec::from_iter(lines.into_iter().flatten()).join("\n"), &output, json))
    }
}

#[derive(Args)]
pub struct Sample {
    /// A [time, angle] array; FILE:NAME picks a variable
    field: Source,
    /// Degrees, as 0,50,170 or uniform:N
    #[arg(long, allow_hyphen_values = true)]
    angles: Angles,
    #[command(flatten)]
    window: Window,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    layout: Layout,
}

impl Sample {
    pub fn run(self) -> Result<Answer> {
        let output = Output::for_arrays(self.out)?
            .apart_from([self.field.path()])?
            .reserve(Kind::Sensors)?;
        let log =
            sample(&self.field.with_layout(self.layout).read_field()?, &self.angles, self.window)?;
        io::write_sensors(&output, &log)?;
        let (rows, count) = log.readings().dim();
        let json = json!({ "rows": rows, "sensors": count, "angles": self.angles });
        Ok(Answer::wrote(format!("{rows} rows of {count} sensors; "), &output, json))
    }
}
