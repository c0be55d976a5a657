//! What a run gives back.

use std::str::FromStr;

use ndarray::{Array2, ArrayView2};

use super::schedule::{Schedule, WINDOWS};
use super::summary::{Summary, SummarySums};
use super::{Case, Correction, Params};
use crate::error::{Error, Result, invalid};
use crate::ring::{Field, ReferenceFrame};

/// A field that a run can save.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quantity {
    /// ρ.
    Density,
    /// u, positive toward larger angles.
    Velocity,
    /// P.
    Pressure,
    /// T = P / ρ.
    Temperature,
    /// z: 0 is fresh mixture and 1 is burnt gas.
    Progress,
}

impl Quantity {
    /// Every quantity.
    pub const ALL: [Self; 5] =
        [Self::Density, Self::Velocity, Self::Pressure, Self::Temperature, Self::Progress];

    /// The name of its dataset.
    pub fn name(self) -> &'static str {
        match self {
            Self::Density => "density",
            Self::Velocity => "velocity",
            Self::Pressure => "pressure",
            Self::Temperature => "temperature",
            Self::Progress => "progress",
        }
    }

    /// Its value in a cell with the conserved state (ρ, ρu, E, ρz).
    #[inline]
    pub fn of(self, [density, momentum, energy, burnt]: [f64; 4], gamma: f64) -> f64 {
        let pressure = || (gamma - 1.0) * (energy - 0.5 * momentum * momentum / density);
        match self {
            Self::Density => density,
            Self::Velocity => momentum / density,
            Self::Pressure => pressure(),
            Self::Temperature => pressure() / density,
            Self::Progress => burnt / density,
        }
    }
}

/// The conserved state (ρ, ρu, E, ρz) of gas with these ρ, u, P and z.
pub fn conserved([density, velocity, pressure, progress]: [f64; 4], gamma: f64) -> [f64; 4] {
    [
        density,
        density * velocity,
        pressure / (gamma - 1.0) + 0.5 * density * velocity * velocity,
        density * progress,
    ]
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL
            .into_iter()
            .find(|known| known.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                invalid!(
                    "unknown field {name:?}; the fields are {}",
                    Self::ALL.map(Self::name).join(", ")
                )
            })
    }
}

/// The whole state of a ring at some times.
#[derive(Clone, Debug, PartialEq)]
pub struct States {
    /// The times.
    pub times: Vec<f64>,
    /// For each of them, the conserved (ρ, ρu, E, ρz) of each cell.
    pub cells: Vec<Vec<[f64; 4]>>,
}

impl States {
    /// What a state is made from.
    pub(crate) const PRIMITIVES: [Quantity; 4] =
        [Quantity::Density, Quantity::Velocity, Quantity::Pressure, Quantity::Progress];

    /// From `[time, cell]` tables of ρ, u, P and z.
    ///
    /// # Panics
    /// If a table has fewer rows than there are times, or fewer cells than the first.
    pub fn of_primitives(times: Vec<f64>, parts: [ArrayView2<f64>; 4], gamma: f64) -> Self {
        let row = |row: usize| {
            (0..parts[0].ncols())
                .map(|cell| conserved(parts.map(|part| part[[row, cell]]), gamma))
                .collect()
        };
        Self { cells: (0..times.len()).map(row).collect(), times }
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It reached its end time.
    Ok,
    /// A density or pressure stopped being positive and finite.
    Failed,
    /// It used up `max_steps`.
    OutOfSteps,
}

impl Status {
    /// The word that files and tables use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::OutOfSteps => "out_of_steps",
        }
    }
}

/// The result of one run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The parameters that it ran with.
    pub params: Params,
    /// How it ended.
    pub status: Status,
    /// The steps that it took.
    pub steps: u64,
    /// The time that it reached.
    pub time: f64,
    /// Its waves and levels over the last sixth of its time. `None` unless it finished.
    pub summary: Option<Summary>,
    /// The saved fields. Rows after a failure are NaN.
    pub fields: Vec<(Quantity, Field)>,
    /// Its last state, if it finished and its case asked for it.
    pub state: Option<Vec<[f64; 4]>>,
    /// The correction that it ran with.
    pub correction: Option<Correction>,
    /// That correction's last (du, hf) in each cell, if the run finished.
    pub tracked: Option<Vec<[f64; 2]>>,
}

impl Run {
    /// A saved field.
    pub fn field(&self, quantity: Quantity) -> Option<&Field> {
        self.fields.iter().find(|(saved, _)| *saved == quantity).map(|(_, field)| field)
    }

    /// Its whole state at each saved row, if it saved density, velocity, pressure and progress.
    pub fn states(&self) -> Option<States> {
        let [density, velocity, pressure, progress] =
            States::PRIMITIVES.map(|quantity| self.field(quantity));
        let parts = [density?, velocity?, pressure?, progress?];
        Some(States::of_primitives(
            density?.times.clone()?,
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

/// Collects a run's frames as a solver produces them.
pub(super) struct Recorder<'a> {
    case: &'a Case,
    schedule: &'a Schedule,
    fields: Vec<(Quantity, Array2<f64>)>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(case: &'a Case, schedule: &'a Schedule, save: &[Quantity]) -> Self {
        let blank = || Array2::from_elem((schedule.frames.len(), case.params.cells), f64::NAN);
        Self { case, schedule, fields: save.iter().map(|&quantity| (quantity, blank())).collect() }
    }

    pub(super) fn record(&mut self, frame: usize, state: impl Fn(usize) -> [f64; 4]) {
        for (quantity, values) in &mut self.fields {
            for (cell, value) in values.row_mut(frame).iter_mut().enumerate() {
                *value = quantity.of(state(cell), self.case.params.gamma);
            }
        }
    }

    pub(super) fn finish(
        self,
        status: Status,
        steps: u32,
        time: f64,
        sums: [&SummarySums; WINDOWS],
        state: impl FnOnce() -> Vec<[f64; 4]>,
        tracked: impl FnOnce() -> Vec<[f64; 2]>,
    ) -> Run {
        let params = self.case.params.clone();
        let times = self.schedule.frame_times();
        let field = |values| Field {
            times: Some(times.clone()),
            first_angle: 180.0 / params.cells as f64,
            frame: Some(ReferenceFrame::Wall),
            length: Some(params.length),
            ..Field::new(values)
        };
        Run {
            status,
            steps: steps.into(),
            time,
            summary: (status == Status::Ok)
                .then(|| Summary::of(sums, &params, self.schedule.sample_interval)),
            state: (status == Status::Ok && self.case.keep_state).then(state),
            correction: self.case.correction.clone(),
            tracked: (status == Status::Ok && self.case.correction.is_some()).then(tracked),
            fields: self
                .fields
                .into_iter()
                .map(|(quantity, values)| (quantity, field(values)))
                .collect(),
            params,
        }
    }
}
