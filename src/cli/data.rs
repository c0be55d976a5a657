//! `sample` and `evaluate`.

use std::path::PathBuf;

use cheap2rich::Result;
use cheap2rich::io::{self, Output, Source};
use cheap2rich::ring::{Angles, Rows, score};
use clap::Args;
use serde_json::json;

use super::print::{Answer, score_table};

#[derive(Args)]
pub struct Sample {
    /// A [time, angle] array; FILE:NAME picks an HDF5 dataset
    field: Source,
    /// Degrees, as 0,50,170 or uniform:N
    #[arg(long, allow_hyphen_values = true)]
    angles: Angles,
    /// The rows to sample, as START:END
    #[arg(long, default_value = ":", allow_hyphen_values = true)]
    rows: Rows,
    /// An .h5, .npy or .csv file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Sample {
    pub fn run(self) -> Result<Answer> {
        let output = Output::for_arrays(self.out)?.apart_from([self.field.path()])?;
        let field = self.field.read_field()?;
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
    /// The estimate, a [time, angle] array; FILE:NAME picks an HDF5 dataset
    field: Source,
    /// The true field, of the same shape
    #[arg(long, value_name = "FIELD")]
    truth: Source,
    /// The rows to score, as START:END
    #[arg(long, default_value = ":", allow_hyphen_values = true)]
    rows: Rows,
}

impl Evaluate {
    pub fn run(self) -> Result<Answer> {
        let (field, truth) = (self.field.read_field()?, self.truth.read_field()?);
        let rows = self.rows.within(truth.rows())?;
        let scores = score(&field, &truth, rows.clone())?;
        Ok(Answer {
            text: format!(
                "rows {}:{}\n{}",
                rows.start,
                rows.end,
                score_table(&[("field", scores)])
            ),
            json: json!({ "rmse": scores.rmse, "ssim": scores.ssim, "rows": [rows.start, rows.end] }),
        })
    }
}
