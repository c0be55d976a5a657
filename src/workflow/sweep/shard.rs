//! Splitting a sweep among machines.

use std::ops::Range;
use std::str::FromStr;

use crate::error::{Error, Result, ensure, invalid};
use crate::koch::Sweep;

crate::words::parsed!(Shard);

/// One of several equal parts of a sweep. Parses from `I/N`, where I counts from 0 or from 1: `N/N`
/// is `0/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Default for Shard {
    /// The whole sweep.
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse::<u32>().ok()?, count.trim().parse::<u32>().ok()?))
        });
        let (index, count) = numbers
            .filter(|&(index, count)| 0 < count && index <= count)
            .ok_or_else(|| invalid!("{text:?} is not a shard such as 3/8"))?;
        Ok(Self { index: (index % count) as usize, count: count as usize })
    }
}

impl Shard {
    pub(super) fn index(self) -> usize {
        self.index
    }

    /// Its runs.
    pub fn of(self, sweep: &Sweep) -> Result<Range<usize>> {
        let lines = sweep.runs() / sweep.line_length();
        ensure!(
            self.count <= lines,
            "the sweep splits into at most {lines} shards, not {}",
            self.count
        );
        let edge = |index: usize| lines * index / self.count * sweep.line_length();
        Ok(edge(self.index)..edge(self.index + 1))
    }
}
