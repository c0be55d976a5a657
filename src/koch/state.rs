//! The gas in a ring, and the quantities that describe it.

use ndarray::{Array2, ArrayView2};

use crate::error::{Result, ensure, invalid};
use crate::ring::{Field, ReferenceFrame, SOLVER_UNITS};
use crate::words::words;

words! {
    /// A field that a run can save.
    pub enum Quantity: "field" {
        /// ρ.
        Density = "density",
        /// u, positive toward larger angles.
        Velocity = "velocity",
        /// P.
        Pressure = "pressure",
        /// T = P / ρ.
        Temperature = "temperature",
        /// z: 0 is fresh mixture and 1 is burnt gas.
        Progress = "progress",
    }
}

impl Quantity {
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

    /// Its `[time, cell]` values on the solver's ring of this length.
    pub(crate) fn field(self, values: Array2<f64>, length: f64) -> Field {
        Field {
            quantity: Some(self.name().to_owned()),
            units: Some(SOLVER_UNITS.to_owned()),
            first_angle: 180.0 / values.ncols() as f64,
            frame: Some(ReferenceFrame::Wall),
            length: Some(length),
            ..Field::new(values)
        }
    }
}

/// The conserved state (ρ, ρu, E, ρz) of gas with these ρ, u, P and z.
pub fn conserved([density, velocity, pressure, progress]: [f64; 4], gamma: f64) -> [f64; 4] {
    let energy = pressure / (gamma - 1.0) + 0.5 * density * velocity * velocity;
    [density, density * velocity, energy, density * progress]
}

/// A ring at one time, as plain arrays with a value for each cell.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// ρ.
    pub density: Vec<f64>,
    /// u.
    pub velocity: Vec<f64>,
    /// P.
    pub pressure: Vec<f64>,
    /// z.
    pub progress: Vec<f64>,
    /// A correction's (du, hf), which are otherwise 0.
    pub tracked: Option<Vec<[f64; 2]>>,
}

impl State {
    pub(crate) const QUANTITIES: [Quantity; 4] =
        [Quantity::Density, Quantity::Velocity, Quantity::Pressure, Quantity::Progress];

    /// Each cell's conserved state. Arrays of unequal length, or gas that cannot exist, are errors.
    pub fn conserved(&self, gamma: f64) -> Result<Vec<[f64; 4]>> {
        let parts = [&self.density, &self.velocity, &self.pressure, &self.progress];
        let lengths = parts.map(Vec::len);
        ensure!(lengths == [lengths[0]; 4], "a state's arrays differ in length: {lengths:?}");
        let cell = |cell: usize| match parts.map(|part| part[cell]) {
            gas if gas[0] > 0.0 && gas[2] > 0.0 && gas.iter().all(|value| value.is_finite()) => {
                Ok(conserved(gas, gamma))
            }
            gas => Err(invalid!(
                "a state must be finite, with positive density and pressure, but cell {cell} has (ρ, u, P, z) = {gas:?}"
            )),
        };
        (0..lengths[0]).map(cell).collect()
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
