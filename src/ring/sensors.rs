//! Readings at a few angles.

use std::ops::Range;
use std::str::FromStr;

use ndarray::{Array2, s};

use super::{Field, Interpolator, ReferenceFrame, Times, taps};
use crate::error::{Error, Result, ensure, invalid};

/// The most sensors on a ring.
const MAX_SENSORS: usize = 32_768;
/// With this many columns, a table is a whole ring unless it says otherwise.
pub(crate) const FIELD_COLUMNS: usize = 32;

/// Where sensors lie, in degrees. Parses from `0,50,170` or `uniform:8`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "Vec<f64>")]
pub struct Angles(Vec<f64>);

impl Angles {
    /// Any finite angles, in any order. They are kept in that order, wrapped into [0, 360).
    pub fn new(degrees: Vec<f64>) -> Result<Self> {
        ensure!(
            (1..=MAX_SENSORS).contains(&degrees.len()),
            "1 to {MAX_SENSORS} angles are needed, not {}",
            degrees.len()
        );
        if let Some(angle) = degrees.iter().find(|angle| !angle.is_finite()) {
            return Err(invalid!("{angle} is not an angle"));
        }
        Ok(Self(degrees.into_iter().map(|angle| angle.rem_euclid(360.0) % 360.0).collect()))
    }

    /// `count` evenly spaced angles, from 0.
    pub fn uniform(count: usize) -> Result<Self> {
        ensure!(count <= MAX_SENSORS, "1 to {MAX_SENSORS} angles are needed, not {count}");
        Self::new((0..count).map(|index| 360.0 * index as f64 / count as f64).collect())
    }

    /// The angles.
    pub fn degrees(&self) -> &[f64] {
        &self.0
    }

    /// The angles, in radians.
    pub fn radians(&self) -> Vec<f64> {
        self.0.iter().map(|angle| angle.to_radians()).collect()
    }

    /// The number of sensors.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The `[cells, sensor]` matrix that samples a ring whose cell 0 lies at 0°.
    pub fn sampling_matrix(&self, cells: usize) -> Array2<f64> {
        let mut matrix = Array2::zeros((cells, self.count()));
        for (sensor, &angle) in self.0.iter().enumerate() {
            for (cell, weight) in taps(angle, cells) {
                matrix[[cell, sensor]] += weight;
            }
        }
        matrix
    }
}

/// Whether two columns' names are the same but for their letter case and a unit in brackets.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    let stem = |name: &str| name.split(['(', '[']).next().unwrap_or(name).trim().to_lowercase();
    one == other || (stem(one) == stem(other) && !stem(one).is_empty())
}

impl TryFrom<Vec<f64>> for Angles {
    type Error = Error;

    fn try_from(degrees: Vec<f64>) -> Result<Self> {
        Self::new(degrees)
    }
}

impl FromStr for Angles {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(count) = text.trim().to_lowercase().strip_prefix("uniform:") {
            return Self::uniform(
                count
                    .trim()
                    .parse()
                    .map_err(|_| invalid!("{count:?} is not a number of sensors"))?,
            );
        }
        let angle = |word: &str| {
            word.trim().parse().map_err(|_| {
                invalid!("{word:?} is not an angle; give degrees as 0,50,170 or uniform:N")
            })
        };
        Self::new(text.trim().trim_end_matches(',').split(',').map(angle).collect::<Result<_>>()?)
    }
}

/// A `[time, sensor]` log, and where its sensors lie. A NaN is a missing reading.
#[derive(Clone, Debug, PartialEq)]
pub struct Sensors {
    pub(crate) readings: Array2<f64>,
    pub(crate) angles: Angles,
    pub(crate) times: Option<Times>,
    /// What the sensors measure, such as `pressure`, where known.
    pub quantity: Option<String>,
    /// The readings' units, where known.
    pub units: Option<String>,
    /// The frame of the angles, where known.
    pub frame: Option<ReferenceFrame>,
    /// Each sensor's name, where known.
    pub names: Option<Vec<String>>,
}

impl Sensors {
    /// A log with one column for each angle.
    pub fn new(readings: Array2<f64>, angles: Angles) -> Result<Self> {
        let (columns, count) = (readings.ncols(), angles.count());
        ensure!(
            columns == count,
            "the sensor log has {columns} columns, but there are {count} sensor angles"
        );
        Ok(Self {
            readings,
            angles,
            times: None,
            quantity: None,
            units: None,
            frame: None,
            names: None,
        })
    }

    /// The log with a time for each row. They must be finite, and evenly spaced but for rounding.
    pub fn with_times(self, times: Vec<f64>) -> Result<Self> {
        let times = Times::new(times, self.rows())?;
        times.check_even()?;
        Ok(Self { times: Some(times), ..self })
    }

    /// The time of each row, where known.
    pub fn times(&self) -> Option<&[f64]> {
        self.times.as_deref()
    }

    /// One row for each time, and one column for each sensor.
    pub fn readings(&self) -> &Array2<f64> {
        &self.readings
    }

    /// Where the sensors lie.
    pub fn angles(&self) -> &Angles {
        &self.angles
    }

    /// The number of times.
    pub fn rows(&self) -> usize {
        self.readings.nrows()
    }

    /// Fails, naming the place, unless every reading is finite.
    pub fn check_finite(&self) -> Result<()> {
        self.check_axes()?;
        super::field::check_finite(self.readings.view(), "the sensor log")
    }

    /// Fails if the names do not fit, or the log was sampled from a field with uneven rows.
    pub(crate) fn check_axes(&self) -> Result<()> {
        let count = self.angles.count();
        let names = self.names.as_ref().map_or(count, Vec::len);
        ensure!(names == count, "there are {names} names for {count} sensors");
        self.times.as_ref().map_or(Ok(()), Times::check_even)
    }

    /// Also fails, naming the place, if a reading is infinite.
    pub(crate) fn check(&self) -> Result<()> {
        self.check_axes()?;
        match self.readings.indexed_iter().find(|(_, value)| value.is_infinite()) {
            Some(((row, column), value)) => Err(invalid!(
                "the sensor log has a non-finite value ({value}) at row {row}, column {column}, counted from 0"
            )),
            None => Ok(()),
        }
    }

    /// Some rows as a field, if the sensors are many, evenly spaced and in order, and miss nothing there.
    pub(crate) fn as_field(&self, rows: Range<usize>) -> Option<Field> {
        let (degrees, count) = (self.angles.degrees(), self.angles.count());
        let is_in_place = |(cell, angle): (usize, &f64)| {
            ((angle - degrees[0]).rem_euclid(360.0) - 360.0 * cell as f64 / count as f64).abs()
                < 0.01
        };
        let values = self.readings.slice(s![rows, ..]);
        (count >= FIELD_COLUMNS
            && degrees.iter().enumerate().all(is_in_place)
            && values.iter().all(|value| value.is_finite()))
        .then(|| Field { first_angle: degrees[0], ..Field::new(values.to_owned()) })
    }

    /// Some sensors, in words.
    pub(crate) fn listing(&self, sensors: &[usize]) -> String {
        const MOST: usize = 12;
        let name = |&sensor: &usize| {
            self.names.as_ref().map_or(format!("column {sensor}"), |names| names[sensor].clone())
        };
        let more = (sensors.len() > MOST).then(|| format!("and {} more", sensors.len() - MOST));
        Vec::from_iter(sensors.iter().take(MOST).map(name).chain(more)).join(", ")
    }

    /// A copy of some rows.
    ///
    /// # Panics
    /// If `rows` reaches past the end; [`Rows::within`](super::Rows::within) gives a checked range.
    pub fn slice_rows(&self, rows: Range<usize>) -> Self {
        self.with_readings(
            self.readings.slice(s![rows.clone(), ..]).to_owned(),
            self.times.as_ref().map(|times| times.select(rows)),
        )
    }

    /// Other rows from the same sensors.
    pub(crate) fn with_readings(&self, readings: Array2<f64>, times: Option<Times>) -> Self {
        Self {
            readings,
            times,
            angles: self.angles.clone(),
            quantity: self.quantity.clone(),
            units: self.units.clone(),
            frame: self.frame,
            names: self.names.clone(),
        }
    }

    /// The time from one row to the next, where known.
    pub fn interval(&self) -> Option<f64> {
        super::times::mean_step(self.times.as_deref()?)
    }

    /// A field with this log's times, units and frame.
    pub(crate) fn field(&self, values: Array2<f64>) -> Field {
        Field {
            times: self.times.clone(),
            quantity: self.quantity.clone(),
            units: self.units.clone(),
            frame: self.frame,
            ..Field::new(values)
        }
    }

    /// The simplest estimate of the ring: the mean of all readings, everywhere.
    pub fn constant(&self, cells: usize) -> Field {
        let present = || self.readings.iter().filter(|reading| reading.is_finite());
        self.field(Array2::from_elem(
            (self.rows(), cells),
            present().sum::<f64>() / present().count() as f64,
        ))
    }

    /// The next simplest: straight lines between each row's readings. A row with none repeats the
    /// row before it.
    pub fn interpolate(&self, cells: usize) -> Field {
        let (interpolator, mut field) = (Interpolator::new(&self.angles), self.constant(cells));
        let mut line =
            field.values.rows().into_iter().next().map_or(Vec::new(), |row| row.to_vec());
        for (readings, mut row) in self.readings.rows().into_iter().zip(field.values.rows_mut()) {
            interpolator.along(&readings.to_vec(), cells, |cell, value, _| line[cell] = value);
            row.assign(&ndarray::aview1(&line));
        }
        field
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn angles_parse_as_users_type_them() {
        assert_eq!("Uniform:4".parse::<Angles>().unwrap().degrees(), [0.0, 90.0, 180.0, 270.0]);
        assert_eq!(" 0, -90,370, ".parse::<Angles>().unwrap().degrees(), [0.0, 270.0, 10.0]);
        for bad in ["", "uniform:0", "uniform:99999999999", "0,,5", "nan", "north"] {
            assert!(bad.parse::<Angles>().is_err(), "{bad}");
        }
    }

    #[test]
    fn interpolation_wraps_and_steps_over_gaps() {
        let readings = ndarray::array![[3.0, 1.0, f64::NAN], [f64::NAN, f64::NAN, f64::NAN]];
        let sensors = Sensors::new(readings, "270,90,180".parse().unwrap()).unwrap();
        assert_eq!(
            sensors.interpolate(4).values,
            ndarray::array![[2.0, 1.0, 2.0, 3.0], [2.0, 1.0, 2.0, 3.0]]
        );
    }
}
