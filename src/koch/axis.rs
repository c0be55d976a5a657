//! One varied parameter.

use std::str::FromStr;

use super::params::{parse_number, split_setting};
use crate::error::{Error, Result, ensure, invalid};

/// The most runs in one sweep.
pub const MAX_RUNS: usize = 1 << 22;

/// One varied parameter. Parses from `NAME=START:STOP:COUNT`, ends included, or `NAME=A,B,C`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Axis {
    /// The parameter, as [`Params::GLOSSARY`](super::Params::GLOSSARY) spells it.
    pub name: String,
    /// The values that it takes.
    pub values: Vec<f64>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, values) = split_setting(text)?;
        let number = |text| parse_number(name, text);
        let values = match values.split(':').collect::<Vec<_>>()[..] {
            [list] => list.split(',').map(number).collect::<Result<_>>()?,
            [start, stop, count] => {
                let (start, stop) = (number(start)?, number(stop)?);
                let count =
                    count.trim().parse().ok().filter(|count| (1..=MAX_RUNS).contains(count));
                let count: usize = count.ok_or_else(|| {
                    invalid!("the count in {text:?} must be a whole number from 1 to {MAX_RUNS}")
                })?;
                ensure!(
                    count > 1 || start == stop,
                    "{text:?} cannot include both ends with one value"
                );
                (0..count)
                    .map(|index| {
                        tidy(start + (stop - start) * index as f64 / (count - 1).max(1) as f64)
                    })
                    .collect()
            }
            _ => return Err(invalid!("{text:?} is neither NAME=START:STOP:COUNT nor NAME=A,B,C")),
        };
        Ok(Self { name: name.to_owned(), values })
    }
}

/// Drops the last bits' noise, so that a grid's 0.06 is the 0.06 that a user types.
fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value)
}
