//! The options for reading a table, which every command that reads one shares.

use cheap2rich::io::{Layout, Source};
use clap::Args;

#[derive(Args)]
pub struct LayoutArgs {
    /// The file has time along its columns
    #[arg(help_heading = "Reading", long)]
    transpose: bool,
    /// The columns to read, in order, by name or by number from 0
    #[arg(help_heading = "Reading", long, value_name = "NAME,…", value_delimiter = ',')]
    columns: Vec<String>,
    /// The column or variable that holds the time [default: found by its name]
    #[arg(help_heading = "Reading", long, visible_alias = "time-column", value_name = "NAME")]
    time: Option<String>,
    /// Rows per second, in place of any times in the file
    #[arg(help_heading = "Reading", long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// Interpolate unevenly spaced rows to even ones
    #[arg(help_heading = "Reading", long)]
    resample: bool,
}

impl LayoutArgs {
    pub fn of(&self, source: &Source) -> Source {
        let Self { transpose, columns, time, rate, resample } = self;
        source.clone().with_layout(Layout {
            transpose: *transpose,
            columns: columns.clone(),
            time: time.clone(),
            rate: *rate,
            resample: *resample,
        })
    }
}
