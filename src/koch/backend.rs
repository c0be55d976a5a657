//! What an [`Ensemble`](super::Ensemble) asks of the device that holds its runs.

use ndarray::{Array2, ArrayViewMut2};

use super::observer::SummarySums;
use super::schedule::Leg;
use super::{Case, Quantity, Status};
use crate::error::Result;

/// How far a run has come. Its last step ended `offset` into a segment of the last leg.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    pub segment: usize,
    pub offset: f64,
    pub steps: u32,
    pub step_limit: u32,
    /// Only a run that is `Ok`, and not stopped, is advanced.
    pub status: Status,
    pub is_stopped: bool,
}

impl Clock {
    pub(super) fn is_going(&self) -> bool {
        self.status == Status::Ok && !self.is_stopped
    }
}

/// What is read at each frame.
#[derive(Clone, Debug, Default)]
pub(super) struct Readout {
    /// Each is a [`Quantity`]'s number, or one of [`TRACKED`].
    pub channels: Vec<usize>,
    /// The cells, each once.
    pub cells: Vec<usize>,
}

impl Readout {
    /// One run's tables, which read as NaN where it does not reach.
    pub(super) fn blank_tables(&self, rows: usize) -> Vec<Array2<f64>> {
        vec![Array2::from_elem((rows, self.cells.len()), f64::NAN); self.channels.len()]
    }
}

pub(super) const CHANNELS: usize = Quantity::ALL.len() + 2;
/// The channels of a correction's du and hf.
pub(super) const TRACKED: [usize; 2] = [CHANNELS - 2, CHANNELS - 1];

/// One run's `[frame, cell]` table for each channel, or none if it is not read.
pub(super) type Tables<'a> = Vec<ArrayViewMut2<'a, f64>>;

pub(super) trait Backend: Send {
    /// Takes each run from the leg's first segment to its stop, and fills in the frames that it reaches.
    fn advance(
        &mut self,
        leg: &Leg,
        readout: &Readout,
        clocks: &mut [Clock],
        tables: Vec<Tables>,
    ) -> Result<()>;

    /// Gives a run this case's first state.
    fn set_state(&mut self, member: usize, case: &Case);

    /// Gives a run this case's parameters.
    fn set_params(&mut self, member: usize, case: &Case);

    /// Some runs' sums over their samples since the last call, whose legs had this `stride`.
    /// The others' are lost.
    fn take_sums(&mut self, members: &[usize], stride: usize) -> Result<Vec<SummarySums>>;
}
