//! A quantity known all around the ring.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};

use super::modes::{ModeSums, RingSums};
use super::{Angles, RingFft, Sensors, Times, Waves, taps};
use crate::error::{Result, ensure, invalid};

/// The units of the solver's fields, in which their lengths and times are too.
pub const SOLVER_UNITS: &str = "reference units";

crate::words::words! {
    /// What the angles are measured against.
    pub enum ReferenceFrame: "frame" {
        /// Angles are fixed to the engine.
        Wall = "wall",
        /// Angles turn with the waves.
        Waves = "waves",
    }
}

/// A frame's steady turning, in revolutions toward larger angles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rotation {
    /// From one row to the next; on average, if the rows are uneven.
    pub per_row: f64,
    /// How far it has turned at the first row.
    pub start: f64,
}

/// A `[time, angle]` table on evenly spaced cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// One row for each time, and one column for each cell.
    pub values: Array2<f64>,
    pub(crate) times: Option<Times>,
    /// What the values measure, such as `pressure`, where known.
    pub quantity: Option<String>,
    /// The angle of cell 0, in degrees.
    pub first_angle: f64,
    /// The values' units, where known.
    pub units: Option<String>,
    /// The frame of the angles, where known.
    pub frame: Option<ReferenceFrame>,
    /// How that frame turns past the wall, where known.
    pub rotation: Option<Rotation>,
    /// If the values were scaled, what 0 and 1 stand for.
    pub scaled_from: Option<[f64; 2]>,
    /// The ring's length, where known.
    pub length: Option<f64>,
}

impl Field {
    /// A field whose cell i lies at 360·i/cells degrees.
    pub fn new(values: Array2<f64>) -> Self {
        Self {
            values,
            times: None,
            quantity: None,
            first_angle: 0.0,
            units: None,
            frame: None,
            rotation: None,
            scaled_from: None,
            length: None,
        }
    }

    /// The field with a time for each row. They must be finite and never fall.
    pub fn with_times(self, times: Vec<f64>) -> Result<Self> {
        Ok(Self { times: Some(Times::new(times, self.rows())?), ..self })
    }

    /// The time of each row, where known.
    pub fn times(&self) -> Option<&[f64]> {
        self.time_axis().map(|times| &times[..])
    }

    /// `values` can be replaced. Times that then do not fit are not used, and a job refuses them.
    pub(crate) fn time_axis(&self) -> Option<&Times> {
        self.times.as_ref().filter(|times| times.len() == self.rows())
    }

    /// The quantity and its units, for a figure's axis.
    pub fn label(&self) -> String {
        match (&self.quantity, &self.units) {
            (Some(quantity), Some(units)) => format!("{quantity} ({units})"),
            (quantity, units) => {
                quantity.as_deref().or(units.as_deref()).unwrap_or("value").to_owned()
            }
        }
    }

    /// The number of times.
    pub fn rows(&self) -> usize {
        self.values.nrows()
    }

    /// The number of cells around the ring.
    pub fn cells(&self) -> usize {
        self.values.ncols()
    }

    /// The time from one row to the next, where known.
    pub fn interval(&self) -> Option<f64> {
        super::times::mean_step(self.times()?)
    }

    /// Each cell's angle, in degrees.
    pub fn angles(&self) -> Vec<f64> {
        (0..self.cells())
            .map(|cell| self.first_angle + 360.0 * cell as f64 / self.cells() as f64)
            .collect()
    }

    /// Fails, naming the place, unless every value is finite. `what` names the field in the message.
    pub fn check_finite(&self, what: &str) -> Result<()> {
        let (times, rows) =
            (self.times.as_ref().map_or(self.rows(), |times| times.len()), self.rows());
        ensure!(times == rows, "{what} has {times} times for {rows} rows");
        check_finite(self.values.view(), what)
    }

    /// A copy of some rows.
    ///
    /// # Panics
    /// If `rows` reaches past the end; [`Rows::within`](super::Rows::within) gives a checked range.
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        let places = [rows.start, rows.end.max(1) - 1].map(|row| self.place_in_time(row));
        Self {
            times: self.time_axis().map(|times| times.select(rows.clone())),
            rotation: self.rotation.map(|rotation| rotation.over(places, rows.len())),
            ..self.with_values(self.values.slice(s![rows, ..]).to_owned())
        }
    }

    /// Other values on the same axes.
    pub(crate) fn with_values(&self, values: Array2<f64>) -> Self {
        let (quantity, units) = (self.quantity.clone(), self.units.clone());
        let times = self.times.as_ref().filter(|times| times.len() == values.nrows()).cloned();
        Self { values, times, quantity, units, ..*self }
    }

    /// What sensors at these angles would read, interpolating linearly between cells.
    pub fn sample(&self, angles: &Angles) -> Sensors {
        Sensors {
            readings: self.at(angles.degrees()),
            angles: angles.clone(),
            times: self.time_axis().cloned(),
            quantity: self.quantity.clone(),
            units: self.units.clone(),
            frame: self.frame,
            names: None,
        }
    }

    /// The field on another grid, by linear interpolation.
    pub fn regrid(&self, cells: usize, first_angle: f64) -> Self {
        let angles: Vec<_> =
            (0..cells).map(|cell| first_angle + 360.0 * cell as f64 / cells as f64).collect();
        Self { first_angle, ..self.with_values(self.at(&angles)) }
    }

    fn at(&self, degrees: &[f64]) -> Array2<f64> {
        let taps: Vec<_> =
            degrees.iter().map(|angle| taps(angle - self.first_angle, self.cells())).collect();
        Array2::from_shape_fn((self.rows(), taps.len()), |(row, column)| {
            taps[column].iter().map(|&(cell, weight)| weight * self.values[[row, cell]]).sum()
        })
    }

    /// The waves in the field. Rows must be close enough to follow them: less than half a
    /// wavelength of travel from one to the next.
    pub fn waves(&self) -> Waves {
        let modes = vec![ModeSums::default(); self.cells().saturating_sub(1) / 2];
        let mut sums = RingSums { modes, ..RingSums::default() };
        let mut fft = RingFft::new(self.cells());
        for row in self.values.rows() {
            sums.add(&row.to_vec(), &mut fft);
        }
        sums.classify()
    }

    /// The mean amplitude of each wavenumber, from 0 to half the cells.
    pub fn spectrum(&self) -> Vec<f64> {
        let mut fft = RingFft::new(self.cells());
        let mut spectrum = vec![0.0; self.cells() / 2 + 1];
        for row in self.values.rows() {
            for (mean, coefficient) in spectrum.iter_mut().zip(fft.forward(row)) {
                *mean += coefficient.norm() / self.values.len() as f64;
            }
        }
        spectrum
    }

    /// The `count` wavenumbers with the largest mean amplitude, strongest first.
    pub fn leading_wavenumbers(&self, count: usize) -> Vec<usize> {
        let spectrum = self.spectrum();
        let mut wavenumbers: Vec<_> = (0..spectrum.len()).collect();
        wavenumbers.sort_by(|&a, &b| spectrum[b].total_cmp(&spectrum[a]));
        wavenumbers.truncate(count);
        wavenumbers
    }
}

pub(super) fn check_finite(values: ArrayView2<f64>, what: &str) -> Result<()> {
    match values.indexed_iter().find(|(_, value)| !value.is_finite()) {
        Some(((row, column), value)) => Err(invalid!(
            "{what} has a missing or non-finite value ({value}) at row {row}, column {column}, counted from 0"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    fn wave(speed: f64) -> Field {
        Field::new(Array2::from_shape_fn((60, 90), |(t, i)| {
            (3.0 * TAU * (i as f64 / 90.0 - speed * t as f64)).sin().exp()
        }))
    }

    #[test]
    fn sampling_interpolates_across_the_seam_and_honours_the_first_angle() {
        let mut field = Field::new(ndarray::array![[0.0, 1.0, 2.0, 3.0]]);
        let angles = Angles::new(vec![90.0, 135.0, 337.5, -90.0]).unwrap();
        assert_eq!(field.sample(&angles).readings, ndarray::array![[1.0, 1.5, 0.75, 3.0]]);
        field.first_angle = 45.0;
        assert_eq!(field.sample(&angles).readings[[0, 1]], 1.0);
    }

    #[test]
    fn the_waves_frame_holds_waves_still() {
        let still = wave(-0.013).in_waves_frame().unwrap();
        let gap =
            (&still.values - &wave(0.0).values).fold(0.0f64, |worst, gap| worst.max(gap.abs()));
        assert!(gap < 1e-8, "{gap}");
        assert_eq!(still.leading_wavenumbers(3), [0, 3, 6]);
    }
}
