//! Turning, resampling and scaling a field, with what is needed to undo it.

use std::f64::consts::TAU;

use ndarray::{Array2, Zip};
use rustfft::num_complex::Complex;

use super::times::even_step;
use super::{Field, ReferenceFrame, Regime, RingFft, Rotation, Times};
use crate::error::{Result, ensure, invalid};
use crate::number::{bounds, median};

/// The most values that resampling makes.
const MAX_VALUES: usize = 1 << 30;
/// Opposed waves can be followed if their phase gives a speed within this share of the classifier's.
const SAME_SPEED: f64 = 0.03;
/// Two ranges that share less than this of their union are in different units.
const LEAST_OVERLAP: f64 = 0.25;
/// Across a gap of more than this many usual steps, a row is missing and is not made up.
const LONGEST_BRIDGE: f64 = 4.5;

impl Rotation {
    /// The same turning, for `rows` that span these places among the old ones.
    pub(super) fn over(self, [first, last]: [f64; 2], rows: usize) -> Self {
        let stretch = if rows > 1 { (last - first) / (rows - 1) as f64 } else { 1.0 };
        Self { per_row: self.per_row * stretch, start: self.start + self.per_row * first }
    }
}

impl Field {
    /// A row's time since the first, in mean steps.
    pub(super) fn place_in_time(&self, row: usize) -> f64 {
        let since = |(times, step): (&[f64], f64)| Some((times.get(row)? - times[0]) / step);
        self.times().zip(self.interval()).and_then(since).unwrap_or(row as f64)
    }

    fn turned(&self, rotation: Rotation, way: f64) -> Array2<f64> {
        let (mut fft, mut values) = (RingFft::new(self.cells()), self.values.clone());
        for (index, mut row) in values.rows_mut().into_iter().enumerate() {
            let turn =
                way * TAU * (rotation.start + rotation.per_row * self.place_in_time(index)).fract();
            let spectrum = fft.forward(&row);
            // The shortest wave has no phase to turn. It stays, so that a turn can be undone.
            for (wavenumber, coefficient) in
                spectrum.iter_mut().take(self.cells().div_ceil(2)).enumerate()
            {
                *coefficient *= Complex::cis(-turn * wavenumber as f64);
            }
            fft.inverse(&mut row);
        }
        values
    }

    /// Turns row t by `t · revolutions_per_row` toward larger angles, with a Fourier shift.
    pub fn rotated(&self, revolutions_per_row: f64) -> Self {
        let values = self.turned(Rotation { per_row: revolutions_per_row, start: 0.0 }, 1.0);
        Self { frame: None, rotation: None, ..self.with_values(values) }
    }

    /// Measures the waves' speed and cancels it. A field without rotating waves is an error.
    pub fn in_waves_frame(&self) -> Result<Self> {
        let waves = self.waves();
        ensure!(
            waves.count > 0,
            "the field has no rotating waves to follow; its regime is {}",
            waves.regime.name()
        );
        let frequency = self.fitted_frequency(waves.count, waves.frequency);
        // The phase of evenly matched waves follows neither family.
        ensure!(
            waves.regime == Regime::CoRotating
                || (frequency / waves.frequency - 1.0).abs() < SAME_SPEED,
            "the field's waves go both ways, or turn round; choose a frame with `revolution`, or crop the field"
        );
        Ok(self.in_frame_turning(frequency))
    }

    /// Refines a speed by a line through the waves' phase at every row's own time.
    fn fitted_frequency(&self, count: usize, guess: f64) -> f64 {
        let (mut fft, per_row) = (RingFft::new(self.cells()), -TAU * count as f64);
        let (mut phase, mut last, mut points) = (0.0, None, Vec::new());
        for (index, row) in self.values.rows().into_iter().enumerate() {
            let time = self.place_in_time(index);
            let left = fft.forward(row)[count] * Complex::cis(-per_row * guess * time);
            phase +=
                last.replace(left).map_or(0.0, |last: Complex<f64>| (left * last.conj()).arg());
            points.push((time, phase));
        }
        let middle = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
        let moment = |of: fn(&(f64, f64)) -> f64| {
            points.iter().map(|point| (point.0 - middle) * of(point)).sum::<f64>()
        };
        guess + moment(|point| point.1) / moment(|point| point.0) / per_row
    }

    /// The field as seen from waves that make this many revolutions a row.
    pub fn in_frame_turning(&self, per_row: f64) -> Self {
        let rotation = Rotation { per_row, start: 0.0 };
        Self {
            frame: Some(ReferenceFrame::Waves),
            rotation: Some(rotation),
            ..self.with_values(self.turned(rotation, -1.0))
        }
    }

    /// Puts back the rotation that was cancelled.
    pub fn in_wall_frame(&self) -> Result<Self> {
        let rotation = self.rotation.ok_or_else(|| {
            invalid!("the field does not record a rotation to restore; give one with `revolution`")
        })?;
        Ok(Self {
            frame: Some(ReferenceFrame::Wall),
            rotation: None,
            ..self.with_values(self.turned(rotation, 1.0))
        })
    }

    /// The field on `count` rows, evenly spaced from its first time to its last, by linear interpolation.
    pub fn with_rows(&self, count: usize) -> Result<Self> {
        self.interpolated(count, f64::INFINITY)
    }

    /// The field at its usual step, if its rows are uneven. Rows in a long gap are NaN.
    pub fn evenly_sampled(self) -> Result<Self> {
        let Some(times) = self.times().filter(|times| times.len() > 1) else {
            return Ok(self);
        };
        let usual = median(times.windows(2).map(|pair| pair[1] - pair[0]));
        let steps = (times[times.len() - 1] - times[0]) / usual;
        // Jitter alone must not change the number of rows.
        let count = if even_step(times).is_some() {
            times.len()
        } else {
            (steps.round() as usize).saturating_add(1)
        };
        self.interpolated(count.max(2), LONGEST_BRIDGE * usual / self.interval().unwrap_or(1.0))
    }

    fn interpolated(&self, count: usize, longest_bridge: f64) -> Result<Self> {
        ensure!(self.rows() > 1 && count > 1, "resampling in time needs at least two rows");
        let repeat = |times: &[f64]| (1..times.len()).find(|&row| times[row] <= times[row - 1]);
        if let Some(row) = self.times().and_then(repeat) {
            return Err(invalid!("the time does not rise at row {row}, counted from 0"));
        }
        ensure!(
            count.saturating_mul(self.cells()) <= MAX_VALUES,
            "{count} rows are more than the limit of {MAX_VALUES} values"
        );
        // The next step, or writing it, needs a copy.
        crate::memory::check(2 * count * self.cells())?;
        let places: Vec<_> = (0..self.rows()).map(|row| self.place_in_time(row)).collect();
        let last = places[places.len() - 1];
        let share = |row: usize| row as f64 / (count - 1) as f64;
        let mut values = Array2::from_elem((count, self.cells()), f64::NAN);
        for (index, mut row) in values.rows_mut().into_iter().enumerate() {
            let place = last * share(index);
            let after = places.partition_point(|&known| known < place).clamp(1, places.len() - 1);
            let gap = places[after] - places[after - 1];
            match (place - places[after - 1]) / gap {
                ..1e-6 => row.assign(&self.values.row(after - 1)),
                0.999_999.. => row.assign(&self.values.row(after)),
                weight if gap <= longest_bridge => Zip::from(row)
                    .and(self.values.row(after - 1))
                    .and(self.values.row(after))
                    .for_each(|value, before, after| *value = before + weight * (after - before)),
                _ => {}
            }
        }
        let even = |times: &[f64]| {
            let time = |row| times[0] + (times[times.len() - 1] - times[0]) * share(row);
            Times::new((0..count).map(time).collect(), count)
        };
        Ok(Self {
            times: self.times().map(even).transpose()?,
            rotation: self.rotation.map(|rotation| rotation.over([0.0, last], count)),
            ..self.with_values(values)
        })
    }

    /// The field on `cells` cells from 0°: by linear interpolation, or where they are at most half as
    /// many, by the mean over each, so that thin fronts do not flicker.
    pub fn with_cells(&self, cells: usize) -> Result<Self> {
        ensure!(
            cells > 0 && cells.saturating_mul(self.rows()) <= MAX_VALUES,
            "a field has 1 to {MAX_VALUES} values"
        );
        crate::memory::check(2 * cells * self.rows())?;
        let (parts, width) = ((self.cells() / cells).max(1), 360.0 / cells as f64);
        let mut sum = Array2::zeros((self.rows(), cells));
        for part in 0..parts {
            sum += &self.regrid(cells, width * ((part as f64 + 0.5) / parts as f64 - 0.5)).values;
        }
        Ok(Self { first_angle: 0.0, ..self.with_values(sum / parts as f64) })
    }

    /// The field with its least value at 0 and its greatest at 1.
    pub fn scaled(&self) -> Result<Self> {
        let [low, high] = bounds(self.values.iter().copied());
        ensure!(
            low < high && (high - low).is_finite(),
            "a constant or infinite field cannot be scaled"
        );
        let [zero, one] = self.scaled_from.unwrap_or([0.0, 1.0]);
        let scaled_from = Some([low, high].map(|value| zero + value * (one - zero)));
        Ok(Self { scaled_from, ..self.with_values((&self.values - low) / (high - low)) })
    }

    /// If the field's range has little in common with this one, the field with its range mapped on to it.
    pub(crate) fn in_units_of(&self, [low, high]: [f64; 2]) -> Option<Self> {
        let [least, most] = bounds(self.values.iter().copied());
        let is_apart =
            most.min(high) - least.max(low) < LEAST_OVERLAP * (most.max(high) - least.min(low));
        (is_apart && least < most).then(|| {
            self.with_values((&self.values - least) * ((high - low) / (most - least)) + low)
        })
    }

    /// Undoes [`Self::scaled`].
    pub fn unscaled(&self) -> Result<Self> {
        let [zero, one] = self
            .scaled_from
            .ok_or_else(|| invalid!("the field does not record a scaling to undo"))?;
        Ok(Self { scaled_from: None, ..self.with_values(&self.values * (one - zero) + zero) })
    }
}
