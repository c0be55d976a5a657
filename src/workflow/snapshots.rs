//! From a series of CFD snapshots to a field.

use std::borrow::Cow;
use std::path::PathBuf;

use ndarray::{Array1, Array2};

use super::length::{Length, LengthUnit};
use crate::cloud::{Cloud, EngineAxis, Grids, Projection};
use crate::error::{Error, Result, ensure, invalid, require};
use crate::number::figure;
use crate::progress::Monitor;
use crate::ring::{Field, ReferenceFrame};

/// Where the ring lies in CFD snapshots, and how it is read.
#[derive(Clone, Debug, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "From CFD snapshots")]
pub struct SnapshotSettings {
    /// The variable to read, or a vector's part, as U:x or U:magnitude. It says that the inputs are point clouds.
    #[arg(long, value_name = "NAME")]
    pub variable: Option<String>,
    /// The ring's height above the origin, as 0.02 in the files' unit, or as 20mm.
    #[arg(long, allow_hyphen_values = true, requires = "variable")]
    pub height: Option<Length>,
    /// The ring's radius, or the grid's as INNER:OUTER. By default, across the cloud at that height.
    #[arg(long, value_delimiter = ':', requires = "variable")]
    pub radius: Vec<Length>,
    /// The engine's axis.
    #[arg(long, default_value = "z")]
    pub axis: EngineAxis,
    /// A point on it.
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(default_value = "0,0,0")]
    pub origin: Vec<Length>,
    /// The files' unit of length: m, cm, mm, um or in. Needed where a length is given with a unit.
    #[arg(long, visible_alias = "unit")]
    pub length_unit: Option<LengthUnit>,
    /// The coordinates' columns or arrays, or one array of all three. By default found by name.
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',')]
    pub coordinates: Vec<String>,
    /// The snapshots' times, in the natural order of their names. By default the files' own.
    #[arg(long, value_name = "T,…", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(requires = "variable")]
    pub times: Vec<f64>,
    /// Or the time between them.
    #[arg(long, requires = "variable")]
    pub dt: Option<f64>,
    /// The nearest points that a grid point is interpolated from.
    #[arg(long, value_name = "K", default_value_t = 8)]
    pub neighbours: usize,
    /// The grid's points along the radius.
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub radial_points: usize,
    /// Average the points in each cell's sector instead, so that no thin front is missed.
    #[arg(long, requires = "variable")]
    pub sectors: bool,
    /// The sectors' extent along the axis. By default, what holds a fiftieth of the points.
    #[arg(long)]
    pub thickness: Option<Length>,
    /// Also interpolate the whole r × φ × z grid.
    #[arg(skip)]
    pub grid: bool,
    /// That grid's layers, from the cloud's bottom to its top.
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub layers: u16,
}

crate::words::defaults!(SnapshotSettings);

/// What [`prepare`](super::prepare) made.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// The field.
    pub field: Field,
    /// For snapshots, where the ring lies, in words.
    pub place: Option<String>,
    /// Their whole grids, if those were asked for.
    pub grids: Option<Grids>,
}

impl SnapshotSettings {
    /// Takes the ring out of each snapshot that `read` gives. `names` are for messages.
    pub(super) fn project<'a>(
        &self,
        names: &[PathBuf],
        read: impl Fn(usize) -> Result<Cow<'a, Cloud>>,
        cells: Option<usize>,
        monitor: &mut dyn Monitor,
    ) -> Result<Prepared> {
        let (mut projection, given) = (self.projection(cells)?, self.given_times(names)?);
        let (mut snapshots, mut heights) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            monitor.count("snapshots", index, names.len())?;
            let cloud = read(index)?;
            let ring = match self.sectors {
                true => projection.sector_means(&cloud, self.thickness.map(|own| self.length(own))),
                false => projection.ring(&cloud),
            };
            let ring = ring.map_err(|cause| Error::file(name, cause))?;
            if self.grid && heights.is_empty() {
                let [low, high] = projection.heights(&cloud);
                heights = Array1::linspace(low, high, self.layers.into()).to_vec();
            }
            let grid = self.grid.then(|| projection.grid(&cloud, &heights)).transpose();
            let time = given.as_ref().map(|times| times[index]).or(cloud.time);
            snapshots.push((time, name, ring, grid.map_err(|cause| Error::file(name, cause))?));
        }
        if snapshots.iter().all(|(time, ..)| time.is_some()) {
            snapshots.sort_by(|a, b| a.0.unwrap_or(0.0).total_cmp(&b.0.unwrap_or(0.0)));
        }
        let (times, names, rings, grids): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            snapshots.into_iter().collect();
        let [inner, outer] = projection.radii.unwrap_or_default();
        let mut field = Field {
            quantity: self.variable.clone(),
            frame: Some(ReferenceFrame::Wall),
            length: Some(std::f64::consts::PI * (inner + outer) * self.metres()),
            ..Field::new(Array2::from_shape_fn((rings.len(), projection.cells), |(row, cell)| {
                rings[row][cell]
            }))
        };
        if let Some(times) = times.into_iter().collect::<Option<Vec<_>>>() {
            field = check_rising(&times, &names).and_then(|()| field.with_times(times))?;
        }
        let numbers = || (0..names.len()).map(|row| row as f64).collect();
        let (times, radii) =
            (field.times().map_or_else(numbers, <[_]>::to_vec), projection.grid_radii());
        let grids = grids.into_iter().collect::<Option<_>>().map(|values| Grids {
            values,
            times,
            heights,
            radii,
        });
        let [height, inner, outer] = [projection.height, inner, outer].map(figure);
        let (what, [first, last]) =
            (field.label(), [0, names.len() - 1].map(|row| names[row].display()));
        let place = format!(
            "{what} at height {height}, over radii {inner} to {outer}, from {first} to {last}"
        );
        Ok(Prepared { field, place: Some(place), grids })
    }

    fn metres(&self) -> f64 {
        self.length_unit.map_or(1.0, LengthUnit::metres)
    }

    /// In the snapshots' unit.
    fn length(&self, length: Length) -> f64 {
        length.in_unit(self.metres())
    }

    fn projection(&self, cells: Option<usize>) -> Result<Projection> {
        require(self.thickness.is_none() || self.sectors, "thickness", "needs `sectors`")?;
        require(!(self.grid && self.sectors), "grid", "cannot be used with `sectors`")?;
        require(self.layers >= 2, "layers", "must be at least 2")?;
        let mut lengths =
            self.height.iter().chain(&self.radius).chain(&self.origin).chain(&self.thickness);
        ensure!(
            self.length_unit.is_some() || lengths.all(|length| length.1.is_none()),
            "a length has a unit, so the files' is needed too; check the length unit, and give it with `length_unit`"
        );
        require(self.origin.len() == 3, "origin", "needs three lengths, as X,Y,Z")?;
        require(self.radius.len() <= 2, "radius", "needs one length, or INNER:OUTER")?;
        let usual = Projection::at(
            self.length(self.height.ok_or_else(|| invalid!("snapshots need `height`"))?),
        );
        let radii = self.radius.first().zip(self.radius.last());
        Ok(Projection {
            axis: self.axis,
            origin: [0, 1, 2].map(|axis| self.length(self.origin[axis])),
            radii: radii.map(|(&inner, &outer)| [self.length(inner), self.length(outer)]),
            radial_points: self.radial_points,
            cells: cells.unwrap_or(usual.cells),
            neighbours: self.neighbours,
            ..usual
        })
    }

    /// Bad ones are refused before any file is read.
    fn given_times(&self, names: &[PathBuf]) -> Result<Option<Vec<f64>>> {
        let (given, count) = (self.times.len(), names.len());
        ensure!(count > 0, "there are no snapshots");
        ensure!([0, count].contains(&given), "there are {given} times for {count} snapshots");
        require(given == 0 || self.dt.is_none(), "dt", "cannot be used with `times`")?;
        let time =
            |index: usize| self.times.get(index).copied().or(self.dt.map(|dt| dt * index as f64));
        let times: Option<Vec<_>> = (0..count).map(time).collect();
        check_rising(times.as_deref().unwrap_or_default(), &Vec::from_iter(names)).map(|()| times)
    }
}

fn check_rising(times: &[f64], names: &[&PathBuf]) -> Result<()> {
    let Some(now) =
        (1..times.len()).find(|&now| !(times[now] > times[now - 1] && times[now].is_finite()))
    else {
        return Ok(());
    };
    let (time, name, before) = (times[now], names[now - 1].display(), times[now - 1]);
    let cause = format!(
        "its time, {time}, is not after that of {name}, {before}; give rising ones with `times` or `dt`"
    );
    Err(Error::file(names[now], cause))
}
