//! A range of rows, as users type it.

use std::ops::Range;
use std::str::FromStr;

use crate::error::{Error, Result, ensure, invalid};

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
