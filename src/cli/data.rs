//! `sample` and `evaluate`.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::io::{self, Output, Source};
use cheap2rich::report::Page;
use cheap2rich::ring::{Angles, Rows, Scoreboard};
use clap::Args;
use serde_json::json;

use super::input::{LayoutArgs, Window};
use super::print::Answer;

#[derive(Args)]
pub struct Sample {
    /// A [time, angle] array; FILE:NAME picks a variable
    field: Source,
    /// Degrees, as 0,50,170 or uniform:N
    #[arg(long, allow_hyphen_values = true)]
    angles: Angles,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    layout: LayoutArgs,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Sample {
    pub fn run(self) -> Result<Answer> {
        let output = Output::for_arrays(self.out)?.apart_from([self.field.path()])?;
        let field = self.layout.of(&self.field).read_field()?;
        field.check_finite(&self.field.path().display().to_string())?;
        let sensors = field
            .sample(&self.angles)
            .slice_rows(self.window.rows(field.times.as_deref(), field.rows())?);
        io::write_sensors(&output, &sensors)?;
        let (rows, count) = sensors.readings().dim();
        Ok(Answer {
            text: format!("{rows} rows of {count} sensors; wrote {}", output.path().display()),
            json: json!({ "rows": rows, "sensors": count, "angles": self.angles }),
        })
    }
}

#[derive(Args)]
pub struct Evaluate {
    /// The estimate, a [time, angle] array; FILE:NAME picks a variable
    field: Source,
    /// The true field, of the same shape. The options for reading apply to it
    #[arg(long, value_name = "FIELD")]
    truth: Source,
    /// The rows to score, as START:END
    #[arg(long, default_value = ":", allow_hyphen_values = true)]
    rows: Rows,
    /// The log that the estimate came from, to score the simple answers beside it. An HDF5 file from
    /// `reconstruct` has its own
    #[arg(long, value_name = "FILE")]
    sensors: Option<Source>,
    /// That log's angles
    #[arg(long, requires = "sensors", allow_hyphen_values = true)]
    angles: Option<Angles>,
    #[command(flatten)]
    layout: LayoutArgs,
}

impl Evaluate {
    pub fn run(self) -> Result<Answer> {
        let (field, truth) = (
            self.field.read_field()?,
            self.field.matching_rows(self.layout.of(&self.truth).read_field()?),
        );
        let rows = self.rows.within(truth.rows())?;
        let part = |name| self.field.companion(name).map(|part| part.read_field()).transpose();
        let log = self.sensors.or_else(|| self.field.companion("sensors"));
        let sensors = log.map(|log| log.read_sensors(self.angles.as_ref())).transpose()?;
        let board = Scoreboard::new(
            &field,
            part("kriging")?.as_ref(),
            part("std")?.as_ref(),
            sensors.as_ref(),
            &truth,
            rows.clone(),
        )?;
        let (mut page, mut baselines, own) = (Page::default(), board.by_name(), board.scores[0].1);
        page.scoreboard(&board);
        baselines.remove("field");
        Ok(Answer {
            text: format!("rows {}:{}\n{page}", rows.start, rows.end),
            json: json!({ "rmse": own.rmse, "ssim": own.ssim, "rows": [rows.start, rows.end], "coverage": board.coverage, "baselines": baselines }),
        })
    }
}
