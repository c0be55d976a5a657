//! The rows that are asked of a model, and the blocks in which it makes them.

use std::ops::Range;

use ndarray::{Array2, Axis};

use super::Weights;
use crate::error::Result;
use crate::ring::Angles;

/// What every recipe needs of a model, beside its own fit.
#[derive(Clone, Copy)]
pub(super) struct Trained<'a> {
    pub angles: &'a Angles,
    pub cells: usize,
    pub weights: &'a Weights,
}

/// What to rebuild of a log. The default is every row, causally. A row's result does not depend on
/// which others are asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The later rows that each may use. Any but 0 needs the twin recipe.
    pub look_ahead: usize,
    /// The rows, which may reach past the log's end.
    pub rows: Range<usize>,
    /// The step between the rows that are kept.
    pub stride: usize,
}

impl Default for Request {
    fn default() -> Self {
        Self { look_ahead: 0, rows: 0..usize::MAX, stride: 1 }
    }
}

impl Request {
    /// The rows that it asks for, in a log of `count`.
    pub fn chosen(&self, count: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (self.rows.start..self.rows.end.min(count)).step_by(self.stride.max(1))
    }

    pub(super) fn includes(&self, row: usize) -> bool {
        self.rows.contains(&row) && (row - self.rows.start).is_multiple_of(self.stride)
    }
}

/// Consecutive rows of a reconstruction.
pub(super) struct Block {
    pub lf: Array2<f64>,
    pub hf: Array2<f64>,
    pub std: Option<Array2<f64>>,
    pub kriging: Option<Array2<f64>>,
    pub readings: Array2<f64>,
    pub unfamiliar: Vec<bool>,
}

/// Hands blocks to `sink` on this thread while others make the next, until `make` gives none.
pub(super) fn relay(
    mut make: impl FnMut() -> Result<Vec<Block>> + Send,
    sink: &mut dyn FnMut(Block) -> Result<()>,
) -> Result<()> {
    let mut ready = make()?;
    while !ready.is_empty() {
        let mut next = Ok(Vec::new());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = make());
            ready.into_iter().try_for_each(&mut *sink)
        })?;
        ready = next?;
    }
    Ok(())
}

impl Block {
    pub(super) fn extend(&mut self, next: Self) {
        let parts =
            [(&mut self.lf, next.lf), (&mut self.hf, next.hf), (&mut self.readings, next.readings)];
        for (all, part) in parts
            .into_iter()
            .chain(self.std.as_mut().zip(next.std))
            .chain(self.kriging.as_mut().zip(next.kriging))
        {
            all.append(Axis(0), part.view()).expect("blocks are equally wide");
        }
        self.unfamiliar.extend(next.unfamiliar);
    }
}
