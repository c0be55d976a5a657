//! The one way in for fields and sensor logs, whatever their format.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::formats::Signature;
use super::formats::text::Reading;
use super::table::{Channels, Table};
use super::{Fallible, formats, h5, variables, video};
use crate::error::{Error, Result, invalid, require};
use crate::ring::{Angles, Annulus, FIELD_COLUMNS, Field, SOLVER_UNITS, Sensors, is_same_name};

/// The most columns that are read beside the gauges.
const MOST_CHANNELS: usize = 32;

/// What a file may not say about its table. Our own HDF5 files need none of it.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Reading")]
pub struct Layout {
    /// The file has time along its columns.
    #[arg(long)]
    pub transpose: bool,
    /// The columns to read, in order, by name or by number from 0. By default, all with readings.
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// The column or variable that holds the time. By default it is found by its name.
    #[arg(long, visible_alias = "time-column", value_name = "NAME")]
    pub time: Option<String>,
    /// The time's unit, as ms or as its length in seconds, in place of any that the file states.
    #[arg(long, value_name = "UNIT")]
    pub time_unit: Option<String>,
    /// Rows per second, in place of any times in the file.
    #[arg(long, value_name = "HZ", allow_hyphen_values = true)]
    pub rate: Option<f64>,
    /// Interpolate unevenly spaced rows to even ones.
    #[arg(long)]
    pub resample: bool,
    /// Commas in a text table mark decimals, also in numbers such as 1,200.
    #[arg(long)]
    pub decimal_comma: bool,
    /// For video, in pixels: the ring's centre, and its inner and outer radius. By default it is found.
    #[arg(long, value_name = "X,Y,INNER,OUTER", value_delimiter = ',', allow_hyphen_values = true)]
    pub annulus: Vec<f64>,
}

impl Layout {
    /// Gives a field this layout's rate, and resamples it if that is asked for.
    pub fn retime(&self, mut field: Field) -> Result<Field> {
        if let Some(rate) = self.rate {
            let cause = format!("must be a positive number of rows a second, not {rate}");
            require(rate.is_normal() && rate > 0.0, "rate", cause)?;
            field.units.take_if(|units| units == SOLVER_UNITS);
            let times = (0..field.rows()).map(|row| row as f64 / rate).collect();
            field = field.with_times(times)?;
        }
        if self.resample { field.evenly_sampled() } else { Ok(field) }
    }
}

/// A file to read. Parses from `PATH`, or from `PATH:NAME` to pick one of its arrays or groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    path: PathBuf,
    name: Option<String>,
    layout: Layout,
    preferred: Vec<String>,
}

impl FromStr for Source {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        // A name may have colons too, as one with a time of day does.
        let mut splits = text.rmatch_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let named = splits.find(|(path, _)| !Path::new(text).exists() && Path::new(path).is_file());
        Ok(named.map_or_else(|| Self::new(text), |(path, name)| Self::new(path).dataset(name)))
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.name.iter().try_for_each(|name| write!(f, ":{name}"))
    }
}

/// A log, and what else its file holds.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The gauges' readings.
    pub log: Sensors,
    /// Columns that [`Layout::columns`] left out, such as thrust, each with its name and a value for
    /// each of the log's rows.
    pub channels: Channels,
    /// Where the ring lies, if the file is raw video.
    pub annulus: Option<Annulus>,
}

impl Source {
    /// The file's main array. The format is told from the contents.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), name: None, layout: Layout::default(), preferred: Vec::new() }
    }

    /// A named dataset in place of the main array.
    pub fn dataset(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    /// The same, read with this layout.
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The same, but if its layout picks no columns, it reads those with these names, whatever their case
    /// or unit. A header that has only some of them is refused.
    pub fn preferring(self, names: &[String]) -> Self {
        Self { preferred: names.to_vec(), ..self }
    }

    /// What the file is, if cheap2rich wrote it as HDF5: `run`, `sweep`, `field` and so on.
    pub fn kind(&self) -> Option<String> {
        self.note("kind")
    }

    /// Some text that such a file records.
    pub(crate) fn note(&self, name: &str) -> Option<String> {
        h5::text(&*self.hdf5()?, name)
    }

    fn hdf5(&self) -> Option<hdf5::File> {
        let is_hdf5 = Signature::of(&formats::first_bytes(&self.path).ok()?) == Signature::Hdf5;
        is_hdf5.then(|| h5::open_any_version(&self.path).ok())?
    }

    /// Another dataset of the reconstruction that this source is part of, if it is and has one.
    pub fn companion(&self, name: &str) -> Option<Self> {
        let is_there = || self.hdf5().is_some_and(|file| file.link_exists(name));
        (self.kind().as_deref() == Some("reconstruction") && is_there())
            .then(|| self.clone().dataset(name))
    }

    /// If this is a reconstruction, the rows of its log, and those of them that it holds.
    pub(crate) fn log_rows(&self) -> Option<(usize, Vec<usize>)> {
        let file = self.hdf5()?;
        let count = file.attr("log_rows").ok()?.read_scalar().ok()?;
        let rows: Vec<usize> = file.dataset("row").ok()?.read_raw().ok()?;
        (rows.is_sorted() && rows.last() < Some(&count)).then_some((count, rows))
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads a `[time, angle]` array.
    pub fn read_field(&self) -> Result<Field> {
        let (Table { mut field, angles, has_odd_grid, .. }, _) = self.read(false, None, 0)?;
        if has_odd_grid {
            return Err(self.error("its x does not rise in even steps, as a field's must, or its angle ends where it starts; sort, cut or interpolate it first"));
        }
        field.first_angle = angles.as_ref().map_or(0.0, |angles| angles[0]);
        if angles.is_some_and(|angles| !same_angles(&angles, &field.angles())) {
            return Err(self
                .error("its columns are not evenly spaced around the ring, so it is not a field"));
        }
        Ok(field)
    }

    /// Reads a `[time, sensor]` array. `angles` may be left out where the file records them, or has
    /// one column or at least 32, which then lie evenly around the ring.
    /// Video gives a column for each angle.
    pub fn read_sensors(&self, angles: Option<&Angles>) -> Result<Sensors> {
        Ok(self.read_log(angles, 0)?.log)
    }

    /// The same, with what else the file holds.
    pub fn read_recording(&self, angles: Option<&Angles>) -> Result<Recording> {
        self.read_log(angles, MOST_CHANNELS)
    }

    fn read_log(&self, angles: Option<&Angles>, spare: usize) -> Result<Recording> {
        let (table, mut channels) = self.read(true, angles.map(Angles::count), spare)?;
        let names = table.column_names();
        let hint = match &names {
            _ if table.has_guessed_time => {
                "; its first column only rises, so it is taken for time unless `columns` picks it"
                    .to_owned()
            }
            Some(names) => format!("; pick some with `columns` from {}", names.join(", ")),
            None => String::new(),
        };
        let Field { values, times, quantity, units, frame, .. } = table.field;
        let recorded = table.angles;
        let angles = match (angles, &recorded) {
            (Some(given), _) => Ok(given.clone()),
            (None, Some(recorded)) => Angles::new(recorded.clone()),
            (None, None) if values.ncols() == 1 => Angles::uniform(1),
            (None, None) if values.ncols() >= FIELD_COLUMNS && !table.has_odd_grid => {
                Angles::uniform(values.ncols())
            }
            (None, None) => {
                Err(invalid!("it does not record the sensors' angles; give them with `angles`"))
            }
        };
        let angles = angles.map_err(|cause| self.error(cause))?;
        let mut sensors =
            Sensors::new(values, angles).map_err(|cause| self.error(format!("{cause}{hint}")))?;
        if recorded.is_some_and(|recorded| !same_angles(&recorded, sensors.angles().degrees())) {
            return Err(self.error("it records other sensor angles than the ones expected"));
        }
        // A spreadsheet often has the angles as its header, where they look like readings.
        if same_angles(&sensors.readings().row(0).to_vec(), sensors.angles().degrees())
            && sensors.angles().count() > 1
            && times.is_none()
        {
            sensors = sensors.slice_rows(1..sensors.rows());
            channels.iter_mut().for_each(|(_, values)| drop(values.drain(..1)));
        }
        let sensors = Sensors { times, quantity, units, frame, names, ..sensors };
        sensors.check_axes().map_err(|cause| self.error(cause))?;
        Ok(Recording { log: sensors, channels, annulus: table.annulus })
    }

    /// The table with all of its columns.
    pub(super) fn read_as_stored(&self) -> Result<Table> {
        self.read_as(self.reading())
    }

    fn reading(&self) -> Reading {
        if self.layout.decimal_comma { Reading::DecimalCommas } else { Reading::Log }
    }

    /// The same, where any text is read in this way.
    pub(super) fn read_as(&self, reading: Reading) -> Result<Table> {
        self.load(reading, None)
    }

    /// Video is read at `bins` angles, or else at as many as its pixels give.
    fn load(&self, reading: Reading, bins: Option<usize>) -> Result<Table> {
        let read = || -> Fallible<Table> {
            if Signature::of(&formats::first_bytes(&self.path)?) == Signature::Tiff {
                return video::read_tiff(&self.path, &self.layout, bins);
            }
            let wanted =
                self.name.iter().chain(self.layout.time.iter().filter(|_| self.name.is_some()));
            let archive = formats::open(&self.path, &Vec::from_iter(wanted.map(String::as_str)))?;
            let table = match (archive, &self.name) {
                (Some(mut archive), name) => {
                    match video::stack_in(&*archive, name.as_deref())
                        .filter(|_| self.kind().is_none())
                    {
                        Some(stack) => video::read_stack(&mut *archive, stack, &self.layout, bins)?,
                        None => variables::read(&mut *archive, name.as_deref(), &self.layout)?,
                    }
                }
                (None, Some(name)) => {
                    return Err(format!("a text table has no arrays such as {name:?}; pick its columns with `columns`").into());
                }
                (None, None) => {
                    let mut table = formats::text::read(std::fs::File::open(&self.path)?, reading)?;
                    if self.layout.transpose {
                        table.drop_labels();
                        table.transpose();
                    }
                    table
                }
            };
            if table.field.values.is_empty() { Err("it holds no values".into()) } else { Ok(table) }
        };
        read().map_err(|cause| self.error(cause))
    }

    /// The preferred columns, as a header writes them; none if it has none of them.
    fn preferred_in(&self, names: &[String]) -> Result<Vec<String>> {
        let only = |wanted: &String| {
            let tests: [&dyn Fn(&&String) -> bool; 2] =
                [&|name| *name == wanted, &|name| is_same_name(name, wanted)];
            tests
                .into_iter()
                .find_map(|test| <[_; 1]>::try_from(Vec::from_iter(names.iter().filter(test))).ok())
        };
        let found = Vec::from_iter(self.preferred.iter().flat_map(only).map(|[name]| name.clone()));
        match self.preferred.iter().find(|wanted| only(wanted).is_none()) {
            Some(missing) if !found.is_empty() => Err(self.error(format!(
                "it has no single column {missing:?}, though it has others of {}; give its own names in that order with `columns`",
                self.preferred.join(", ")
            ))),
            _ => Ok(found),
        }
    }

    /// Also returns up to `spare` columns that were not picked. Video is read at `bins` angles.
    fn read(&self, is_log: bool, bins: Option<usize>, spare: usize) -> Result<(Table, Channels)> {
        if self.kind().as_deref() == Some("grid") {
            return Err(self.error(
                "it is a whole `grid` from `prepare`, and not the ring that was saved with it",
            ));
        }
        let mut table = self.load(self.reading(), bins)?;
        let mut layout = self.layout.clone();
        if layout.columns.is_empty() {
            layout.columns = self.preferred_in(&table.column_names().unwrap_or_default())?;
        }
        let mut channels = table.arrange(&layout, spare).map_err(|cause| self.error(cause))?;
        if is_log {
            table.clip_over_range();
        }
        if table.field.values.is_empty() {
            return Err(self.error("it holds no readings"));
        }
        table.notes.iter().for_each(|note| log::warn!("{}: {note}", self.path.display()));
        let field = match table.clock.take().filter(|_| layout.rate.is_none()) {
            Some(clock) => {
                let times = clock.in_seconds(layout.time_unit.as_deref());
                table.field.with_times(times.map_err(|cause| self.error(cause))?)
            }
            None => Ok(table.field),
        };
        let field = field.map_err(|cause| self.error(cause))?;
        for (_, values) in channels.iter_mut().filter(|_| layout.resample) {
            let column =
                ndarray::Array1::from(std::mem::take(values)).insert_axis(ndarray::Axis(1));
            *values = layout
                .retime(field.with_values(column))
                .map_or(Vec::new(), |even| even.values.into_iter().collect());
        }
        table.field = layout.retime(field).map_err(|cause| self.error(cause))?;
        channels.retain(|(_, values)| values.len() == table.field.rows());
        Ok((table, channels))
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(&self.path, cause)
    }
}

/// Equal to within the rounding of a typed angle.
fn same_angles(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len()
        && a.iter().zip(b).all(|(a, b)| ((a - b + 180.0).rem_euclid(360.0) - 180.0).abs() < 0.01)
}
