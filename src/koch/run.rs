//! The result of a whole run.

use super::{Correction, Params, Precision, Quantity, State, States, Summary};
use crate::error::{Error, Result};
use crate::ring::Field;
use crate::words::words;

words! {
    /// How a run ended.
    #[derive(Default)]
    pub enum Status: "status" {
        /// It reached its end time.
        #[default]
        Ok = "ok",
        /// A density or pressure stopped being positive and finite.
        Failed = "failed",
        /// It used up `max_steps`.
        OutOfSteps = "out_of_steps",
    }
}

/// The result of one run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The parameters that it ran with, with the cells and the end time that were chosen.
    pub params: Params,
    /// The device that made it, in words.
    pub device: String,
    /// What it was computed in.
    pub precision: Precision,
    /// How it ended.
    pub status: Status,
    /// The steps that it took.
    pub steps: u64,
    /// The time that it reached.
    pub time: f64,
    /// Its waves and levels over its last window. `None` unless it finished.
    pub summary: Option<Summary>,
    /// The saved fields. Rows after a failure are NaN.
    pub fields: Vec<(Quantity, Field)>,
    /// Its last state, if it finished and its case asked for it.
    pub state: Option<Vec<[f64; 4]>>,
    /// The correction that it ran with.
    pub correction: Option<Correction>,
    /// That correction's last (du, hf) in each cell, if the run finished.
    pub tracked: Option<Vec<[f64; 2]>>,
    /// The same at the last saved row, from which a file of the run is continued.
    pub saved_tracked: Option<Vec<[f64; 2]>>,
}

impl Run {
    /// A saved field.
    pub fn field(&self, quantity: Quantity) -> Option<&Field> {
        self.fields.iter().find(|(saved, _)| *saved == quantity).map(|(_, field)| field)
    }

    /// Its whole state at each saved row, if it saved density, velocity, pressure and progress.
    pub fn states(&self) -> Option<States> {
        let [density, velocity, pressure, progress] =
            State::QUANTITIES.map(|quantity| self.field(quantity));
        let parts = [density?, velocity?, pressure?, progress?];
        Some(States::of_primitives(
            density?.times()?.to_vec(),
            parts.map(|part| part.values.view()),
            self.params.gamma,
        ))
    }

    /// The run if it finished, or else an error that says why it did not.
    pub fn finished(self) -> Result<Self> {
        let at = format!("t = {:.4}, after {} steps", self.time, self.steps);
        let cure = if self.params.dt.is_some() {
            "shorten dt or leave it unset"
        } else if self.correction.is_some() {
            "lower the correction's factors"
        } else {
            "lower cfl or theta"
        };
        match self.status {
            Status::Ok => Ok(self),
            Status::Failed => {
                Err(Error::Diverged(format!("the run failed: it blew up at {at}; {cure}")))
            }
            Status::OutOfSteps => {
                Err(Error::Diverged(format!("the run ran out of steps at {at}; raise max_steps")))
            }
        }
    }
}
