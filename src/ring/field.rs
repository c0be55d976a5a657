//! A quantity known all around the ring.

use std::f64::consts::TAU;
use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};
use rustfft::num_complex::Complex;

use super::modes::{ModeSums, RingSums};
use super::{Angles, RingFft, Sensors, Waves, taps};
use crate::error::{Result, ensure, invalid};

/// Who is standing still.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReferenceFrame {
    /// Angles are fixed to the engine.
    Wall,
    /// Angles turn with the waves.
    Waves,
}

impl ReferenceFrame {
    /// The word that files use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wall => "wall",
            Self::Waves => "waves",
        }
    }
}

/// A `[time, angle]` table on evenly spaced cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// One row for each time, and one column for each cell.
    pub values: Array2<f64>,
    /// The time of each row, where known.
    pub times: Option<Vec<f64>>,
    /// The angle of cell 0, in degrees.
    pub first_angle: f64,
    /// The values' units, where known.
    pub units: Option<String>,
    /// The frame of the angles, where known.
    pub frame: Option<ReferenceFrame>,
}

impl Field {
    /// A field whose cell i lies at 360·i/cells degrees.
    pub fn new(values: Array2<f64>) -> Self {
        Self { values, times: None, first_angle: 0.0, units: None, frame: None }
    }

    /// The number of times.
    pub fn rows(&self) -> usize {
        self.values.nrows()
    }

    /// The number of cells around the ring.
    pub fn cells(&self) -> usize {
        self.values.ncols()
    }

    /// Each cell's angle, in degrees.
    pub fn angles(&self) -> Vec<f64> {
        (0..self.cells())
            .map(|cell| self.first_angle + 360.0 * cell as f64 / self.cells() as f64)
            .collect()
    }

    /// Fails, naming the place, unless every value is finite. `what` names the field in the message.
    pub fn check_finite(&self, what: &str) -> Result<()> {
        check_finite(self.values.view(), what)
    }

    /// A copy of some rows.
    ///
    /// # Panics
    /// If `rows` reaches past the end; [`Rows::within`](super::Rows::within) gives a checked range.
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        Self {
            times: self.times.as_ref().map(|times| times[rows.clone()].to_vec()),
            ..self.with_values(self.values.slice(s![rows, ..]).to_owned())
        }
    }

    /// Other values on the same axes.
    pub(crate) fn with_values(&self, values: Array2<f64>) -> Self {
        Self { values, times: self.times.clone(), units: self.units.clone(), ..*self }
    }

    /// What sensors at these angles would read, interpolating linearly between cells.
    pub fn sample(&self, angles: &Angles) -> Sensors {
        Sensors {
            readings: self.at(angles.degrees()),
            angles: angles.clone(),
            times: self.times.clone(),
            units: self.units.clone(),
            frame: self.frame,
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

    /// Turns row t by `t · revolutions_per_row` toward larger angles, with a Fourier shift.
    pub fn rotated(&self, revolutions_per_row: f64) -> Self {
        let mut fft = RingFft::new(self.cells());
        let mut values = self.values.clone();
        for (time, mut row) in values.rows_mut().into_iter().enumerate() {
            let turn = TAU * (revolutions_per_row * time as f64).fract();
            for (wavenumber, coefficient) in fft.forward(&row).iter_mut().enumerate() {
                *coefficient *= Complex::cis(-turn * wavenumber as f64);
            }
            fft.inverse(&mut row);
        }
        Self { frame: None, ..self.with_values(values) }
    }

    /// Measures the waves' speed and cancels it. A field without rotating waves is an error.
    pub fn in_waves_frame(&self) -> Result<Self> {
        let waves = self.waves();
        ensure!(
            waves.count > 0,
            "the field has no rotating waves to follow; its regime is {}",
            waves.regime.name()
        );
        Ok(Self { frame: Some(ReferenceFrame::Waves), ..self.rotated(-waves.frequency) })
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
