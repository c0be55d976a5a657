//! What an [`Ensemble`](super::Ensemble) asks of the device that holds its runs.

use ndarray::{Array2, ArrayViewMut2};

use super::observer::SummarySums;
use super::schedule::Leg;
use super::{Case, Params, Quantity, Status};
use crate::error::Result;
use crate::ring::{Angles, taps};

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

/// Some angles, each read from the two cells beside it.
pub(super) struct Probes {
    /// Those cells, each once.
    pub cells: Vec<usize>,
    /// For each angle, its two places among them, and their weights.
    taps: Vec<[(usize, f64); 2]>,
}

impl Probes {
    pub(super) fn new(at: &Angles, count: usize) -> Self {
        let taps =
            Vec::from_iter(at.degrees().iter().map(|at| taps(at - 180.0 / count as f64, count)));
        let mut cells = Vec::from_iter(taps.iter().flatten().map(|tap| tap.0));
        cells.sort_unstable();
        cells.dedup();
        let place = |(cell, weight)| (cells.partition_point(|&known| known < cell), weight);
        Self { taps: taps.into_iter().map(|pair| pair.map(place)).collect(), cells }
    }

    /// A probe's reading in a row of a table of the cells.
    pub(super) fn read(&self, table: &Array2<f64>, row: usize, probe: usize) -> f64 {
        self.taps[probe].iter().map(|&(place, weight)| weight * table[[row, place]]).sum()
    }

    /// A `[time, probe]` table.
    pub(super) fn read_all(&self, table: &Array2<f64>) -> Array2<f64> {
        Array2::from_shape_fn((table.nrows(), self.taps.len()), |(row, probe)| {
            self.read(table, row, probe)
        })
    }
}

/// What a run saves: some quantities, all around the ring or at some angles.
#[derive(Clone, Copy, Default)]
pub(super) struct Saved<'a> {
    pub quantities: &'a [Quantity],
    pub probes: Option<&'a Angles>,
}

impl<'a> Saved<'a> {
    pub(super) fn whole(quantities: &'a [Quantity]) -> Self {
        Self { quantities, probes: None }
    }

    /// The most values that are read for a run.
    pub(super) fn values(self, params: &Params) -> usize {
        let cells =
            params.cell_count().min(self.probes.map_or(usize::MAX, |probes| 2 * probes.count()));
        self.quantities.len() * (params.frames + 1) * cells
    }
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
