//! What the default recipe found out.

use std::ops::Range;

use super::estimator::Blend;
use super::library::PriorMatch;
use super::validation::HiddenErrors;
use crate::analysis::Alias;
use crate::kriging::Findings;

/// What training found out about the mode that fills most of the log.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Report {
    /// The waves.
    #[serde(flatten)]
    pub findings: Findings,
    /// Faster waves that rows at this rate would show as they do the leading ones, in revolutions a
    /// second where the log has a time base. The rebuilt rows are the same for each.
    pub frame_rate_aliases: Vec<Alias>,
    /// The rows that it was learned from.
    pub rows: Range<usize>,
    /// The prior for the leading waves. `None` without waves.
    pub prior: Option<PriorMatch>,
    /// Columns of the log that were empty or constant, and so left out.
    pub dead_sensors: Vec<usize>,
    /// The errors at sensors that were hidden.
    pub hidden_rmse: HiddenErrors,
    /// How far those errors let the estimate move from kriging.
    pub blend: Blend,
    /// The same for up to two more modes. A reconstruction uses whichever fits the last few waves.
    pub other_modes: Vec<Report>,
}

impl Report {
    /// This mode, and then the others.
    pub fn modes(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.other_modes)
    }
}
