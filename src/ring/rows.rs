//! A part of a log or a field, by its rows or its times.

use std::borrow::Cow;
use std::ops::Range;
use std::str::FromStr;

use super::Sensors;
use crate::error::{Error, Result, ensure, invalid, require};

crate::words::parsed!(Rows);

/// `START:END`, counted from 0 with the end left out. Either may be blank, or negative to count
/// from the end. The default is every row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    start: Option<i64>,
    end: Option<i64>,
}

impl Rows {
    /// The rows meant in a table of `count`. An empty range, or one that does not fit, is an error.
    pub fn within(self, count: usize) -> Result<Range<usize>> {
        let total = count as i64;
        let place = |index: i64| if index < 0 { index + total } else { index };
        let (start, end) = (self.start.map_or(0, place), self.end.map_or(total, place));
        ensure!(
            0 <= start && start < end && end <= total,
            "rows {start}:{end} are not a range within the {count} rows of the data"
        );
        Ok(start as usize..end as usize)
    }
}

impl From<Range<usize>> for Rows {
    fn from(rows: Range<usize>) -> Self {
        Self { start: Some(rows.start as i64), end: rows.end.try_into().ok() }
    }
}

impl FromStr for Rows {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || invalid!("{text:?} is not a range of rows such as 200:, :200 or 25:250");
        let bound = |word: &str| match word.trim() {
            "" => Ok(None),
            number => number.parse().map(Some).map_err(|_| malformed()),
        };
        let (start, end) = text.split_once(':').ok_or_else(malformed)?;
        Ok(Self { start: bound(start)?, end: bound(end)? })
    }
}

/// A part of a log or a field. The default is all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Window {
    /// The rows to use, as START:END.
    #[arg(long, allow_hyphen_values = true)]
    pub rows: Option<Rows>,
    /// Or the first time to use, in seconds; a row's number where there is no time.
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub from: Option<f64>,
    /// … and the last.
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub to: Option<f64>,
}

impl Window {
    /// Its rows, among `count` with these times.
    pub(crate) fn select(self, times: Option<&[f64]>, count: usize) -> Result<Range<usize>> {
        let Self { rows, from, to } = self;
        if from.or(to).is_none() || count == 0 {
            return rows.unwrap_or_default().within(count);
        }
        require(rows.is_none(), "rows", "cannot be used with `from` or `to`")?;
        let time = |row: usize| times.map_or(row as f64, |times| times[row]);
        // A time that was typed may miss a row's by its rounding.
        let slack = 1e-6 * (time(count - 1) - time(0)) / count as f64;
        let first = (0..count).find(|&row| from.is_none_or(|from| time(row) >= from - slack));
        let last = (0..count).rfind(|&row| to.is_none_or(|to| time(row) <= to + slack));
        let hint = times.map_or(", which are row numbers; `rate` gives it a time base", |_| "");
        let (start, end) = (time(0), time(count - 1));
        let found = first.zip(last).filter(|(first, last)| first <= last);
        found.map(|(first, last)| first..last + 1).ok_or_else(|| {
            invalid!("no row lies in that window: the data's times run from {start} to {end}{hint}")
        })
    }

    /// That part of a log.
    pub(crate) fn of(self, log: &Sensors) -> Result<Cow<'_, Sensors>> {
        Ok(match self == Self::default() {
            true => Cow::Borrowed(log),
            false => Cow::Owned(log.slice_rows(self.select(log.times(), log.rows())?)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_checked_against_the_data() {
        let within = |text: &str| text.parse::<Rows>().and_then(|rows| rows.within(250)).ok();
        assert_eq!(
            [within("200:"), within(":200"), within("-50:-1")],
            [Some(200..250), Some(0..200), Some(200..249)]
        );
        assert_eq!(
            [within("250:"), within("0:251"), within("9:3"), within("7")],
            [None, None, None, None]
        );
    }
}
