//! `sample` and `evaluate`.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::io::{self, Output, Source};
use cheap2rich::ring::{Angles, Field, Rows, coverage, score};
use clap::Args;
use serde_json::json;

use super::input::LayoutArgs;
use super::print::{Answer, score_table};

#[derive(Args)]
pub struct Sample {
    /// A [time, angle] array; FILE:NAME picks a variable
    field: Source,
    /// Degrees, as 0,50,170 or uniform:N
    #[arg(long, allow_hyphen_values = true)]
    angles: Angles,
    /// The rows to sample, as START:END
    #[arg(long, default_value = ":", allow_hyphen_values = true)]
    rows: Rows,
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
        let sensors = field.sample(&self.angles).slice_rows(self.rows.within(field.rows())?);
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
        let (field, truth) = (self.field.read_field()?, self.layout.of(&self.truth).read_field()?);
        let rows = self.rows.within(truth.rows())?;
        let scored = |name, estimate: &Field| {
            score(estimate, &truth, rows.clone()).map(|scores| (name, scores))
        };
        let mut scores = vec![scored("field", &field)?];
        if let Some(kriging) = self.field.companion("kriging") {
            scores.push(scored("kriging", &kriging.read_field()?)?);
        }
        let mut covered = None;
        if let Some(log) = self.sensors.or_else(|| self.field.companion("sensors")) {
            let sensors = log.read_sensors(self.angles.as_ref())?;
            scores.push(scored("interpolation", &sensors.interpolate(truth.cells()))?);
            scores.push(scored("constant", &sensors.constant(truth.cells()))?);
            if let Some(std) = self.field.companion("std") {
                covered =
                    coverage(&field, &std.read_field()?, &truth, sensors.angles(), rows.clone())?;
            }
        }

        let note = covered.map_or(String::new(), |share| {
            format!("90% intervals cover {:.1}% of the cells between sensors", 100.0 * share)
        });
        let baselines: serde_json::Map<_, _> =
            scores[1..].iter().map(|(name, scores)| (name.to_string(), json!(scores))).collect();
        let own = scores[0].1;
        Ok(Answer {
            text: format!("rows {}:{}\n{}{note}", rows.start, rows.end, score_table(&scores)),
            json: json!({ "rmse": own.rmse, "ssim": own.ssim, "rows": [rows.start, rows.end], "coverage": covered, "baselines": baselines }),
        })
    }
}
