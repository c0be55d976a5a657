//! The options for reading a table, which every command that reads one shares.

use std::ops::Range;

use cheap2rich::Result;
use cheap2rich::io::{Layout, Source};
use cheap2rich::ring::{Field, Rows, Sensors, rows_between};
use clap::Args;

const HEADING: &str = "Reading";

#[derive(Args)]
pub struct LayoutArgs {
    /// The file has time along its columns
    #[arg(help_heading = HEADING, long)]
    transpose: bool,
    /// The columns to read, in order, by name or by number from 0
    #[arg(help_heading = HEADING, long, value_name = "NAME,…", value_delimiter = ',')]
    columns: Vec<String>,
    /// The column or variable that holds the time [default: found by its name]
    #[arg(help_heading = HEADING, long, visible_alias = "time-column", value_name = "NAME")]
    time: Option<String>,
    /// Rows per second, in place of any times in the file
    #[arg(help_heading = HEADING, long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// Interpolate unevenly spaced rows to even ones
    #[arg(help_heading = HEADING, long)]
    resample: bool,
}

impl LayoutArgs {
    fn layout(&self) -> Layout {
        let &Self { transpose, rate, resample, .. } = self;
        Layout { transpose, rate, resample, columns: self.columns.clone(), time: self.time.clone() }
    }

    pub fn of(&self, source: &Source) -> Source {
        source.clone().with_layout(self.layout())
    }

    pub fn retime(&self, field: Field) -> Result<Field> {
        self.layout().retime(field)
    }
}

/// A part of a log or a field.
#[derive(Args)]
pub struct Window {
    /// The rows to use, as START:END
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["from", "to"])]
    rows: Option<Rows>,
    /// Or the first time to use, in seconds; a row's number where there is no time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    from: Option<f64>,
    /// … and the last
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    to: Option<f64>,
}

impl Window {
    pub fn is_given(&self) -> bool {
        self.rows.is_some() || self.from.is_some() || self.to.is_some()
    }

    pub fn of(&self, sensors: Sensors) -> Result<Sensors> {
        Ok(if self.is_given() {
            sensors.slice_rows(self.rows(sensors.times.as_deref(), sensors.rows())?)
        } else {
            sensors
        })
    }

    pub fn rows(&self, times: Option<&[f64]>, count: usize) -> Result<Range<usize>> {
        match self.rows {
            Some(rows) => rows.within(count),
            None => rows_between(times, count, self.from, self.to),
        }
    }
}
