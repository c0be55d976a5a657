//! The default recipe's options and limits.

use std::borrow::Cow;

use super::network;
use crate::analysis::{self, Analysis, Hints};
use crate::device::Workload;
use crate::error::{Result, ensure, invalid, require};
use crate::gauges::Calibration;
use crate::koch::Quantity;
use crate::kriging::Process;
use crate::learn::limits::{Limits, check_effort};
use crate::ring::{Field, ReferenceFrame, Sensors};

pub(super) const MIN_ROWS: usize = 32;
pub(super) const LIMITS: Limits = Limits { recipe: "twin", cells: 16..=4096, sensors: 720 };

/// How to train.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// Decides the synthetic engines, the first weights and the batches.
    pub seed: u64,
    /// Cells around the rebuilt ring.
    pub cells: usize,
    /// What is known about the waves. It settles what the sensors cannot.
    pub hints: Hints,
    /// A field to take the sharp wave shapes from, in place of a Koch sweep.
    pub prior: Option<Field>,
    /// What the sensors measure, and so which of that sweep's fields is used. Unset, the better of
    /// temperature and pressure.
    pub quantity: Option<Quantity>,
    /// What is known about the gauges.
    pub calibration: Calibration,
    /// Multiplies the length of the networks' training.
    pub effort: f64,
    /// An analysis of these same rows. Unset, training makes its own.
    pub analysis: Option<Analysis>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            cells: 100,
            hints: Hints::default(),
            prior: None,
            quantity: None,
            calibration: Calibration::default(),
            effort: 1.0,
            analysis: None,
        }
    }
}

impl Options {
    /// About what training one mode costs, for a choice of device.
    pub fn workload(&self) -> Workload {
        network::workload(self.cells, self.effort)
    }

    pub(super) fn check(&self, log: &Sensors) -> Result<()> {
        LIMITS.check(log.angles(), self.cells)?;
        check_effort(self.effort)?;
        self.check_count(self.hints.count, "`count` gives")?;
        let rows = log.rows();
        ensure!(
            rows >= MIN_ROWS,
            "the sensor log has too few rows: {rows}, and training needs at least {MIN_ROWS}"
        );
        log.check()
    }

    /// The cells must hold the waves' second harmonic.
    pub(super) fn check_count(&self, count: Option<usize>, source: &str) -> Result<()> {
        let (cells, most) = (self.cells, Process::top_for(self.cells) / 2);
        let outside = count.filter(|count| !(1..=most).contains(count));
        outside.map_or(Ok(()), |count| Err(invalid!("the number of waves must be from 1 to {most} on {cells} cells, and {source} {count}; change `cells`")))
    }

    /// A log that cannot be analysed has none. It is used whole, and any fault in it is named further on.
    pub(super) fn analysis_of(&self, log: &Sensors) -> Result<Option<Cow<'_, Analysis>>> {
        if let Some(given) = &self.analysis {
            let (theirs, ours) =
                (given.timeline.last().map_or(0, |last| last.rows.end), log.rows());
            let same_rate =
                (given.interval.unwrap_or(1.0) / log.interval().unwrap_or(1.0) - 1.0).abs() < 1e-9;
            require(
                theirs == ours,
                "analysis",
                format!("is of {theirs} rows, and training is on {ours}"),
            )?;
            require(same_rate, "analysis", "is of a log with another time base")?;
        }
        if log.frame == Some(ReferenceFrame::Waves) {
            return Ok(None);
        }
        if self.analysis.is_some() {
            return Ok(self.analysis.as_ref().map(Cow::Borrowed));
        }
        let options = analysis::Options { hints: self.hints, ..Default::default() };
        Ok(analysis::analyze(&self.calibration.apply(log.clone())?, &options).ok().map(Cow::Owned))
    }
}
