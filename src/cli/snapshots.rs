//! The half of `prepare` that makes a field from CFD snapshots.

use std::path::PathBuf;
use std::str::FromStr;

use cheap2rich::cloud::{EngineAxis, Projection};
use cheap2rich::io::{self, Output};
use cheap2rich::ndarray::{Array1, Array2};
use cheap2rich::ring::{Field, ReferenceFrame};
use cheap2rich::{Error, Result};
use clap::Args;

use super::print::{bar, figure};

const UNITS: [(&str, f64); 5] =
    [("mm", 1e-3), ("cm", 1e-2), ("um", 1e-6), ("in", 0.0254), ("m", 1.0)];

/// A number, and the metres in its unit if it has one.
#[derive(Clone, Copy)]
pub struct Length(f64, Option<f64>);

impl Length {
    /// In a unit of so many metres, which a bare number is taken to be in.
    pub fn in_unit(self, metres: f64) -> f64 {
        self.0 * self.1.map_or(1.0, |own| own / metres)
    }
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let suffixed = UNITS
            .into_iter()
            .find_map(|(name, metres)| Some((lower.strip_suffix(name)?, Some(metres))));
        let (number, unit) = suffixed.unwrap_or((&lower, None));
        match number.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Self(number, unit)),
            _ => Err(Error::Invalid(format!("{text:?} is not a length such as 0.02 or 20mm"))),
        }
    }
}

fn unit(name: &str) -> Result<f64, &'static str> {
    let known = UNITS.into_iter().find(|unit| unit.0.eq_ignore_ascii_case(name.trim()));
    known.map(|unit| unit.1).ok_or("it must be m, cm, mm, um or in")
}

#[derive(Args)]
#[command(next_help_heading = "From CFD snapshots")]
pub struct Snapshots {
    /// The variable to read. It says that the inputs are point clouds
    #[arg(long, value_name = "NAME", requires = "height")]
    pub variable: Option<String>,
    /// The ring's height above the origin, as 0.02 in the files' unit, or as 20mm
    #[arg(long, allow_hyphen_values = true, requires = "variable")]
    height: Option<Length>,
    /// The ring's radius, or the grid's as INNER:OUTER [default: across the cloud at that height]
    #[arg(long, value_delimiter = ':', requires = "variable")]
    radius: Vec<Length>,
    /// The engine's axis
    #[arg(long, default_value = "z")]
    axis: EngineAxis,
    /// A point on it
    #[arg(
        long,
        value_name = "X,Y,Z",
        value_delimiter = ',',
        default_value = "0,0,0",
        allow_hyphen_values = true
    )]
    origin: Vec<Length>,
    /// The files' unit of length: m, cm, mm, um or in. Needed where a length is given with a unit
    #[arg(long, visible_alias = "unit", value_parser = unit)]
    length_unit: Option<f64>,
    /// The coordinates' columns or arrays, or one array of all three [default: found by name]
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',')]
    coordinates: Vec<String>,
    /// The snapshots' times, in the natural order of their names [default: the files' own]
    #[arg(
        long,
        value_name = "T,…",
        value_delimiter = ',',
        allow_hyphen_values = true,
        requires = "variable"
    )]
    times: Vec<f64>,
    /// Or the time between them
    #[arg(long, conflicts_with = "times", requires = "variable")]
    dt: Option<f64>,
    /// The nearest points that a grid point is interpolated from
    #[arg(long, value_name = "K", default_value_t = 8)]
    neighbours: usize,
    /// The grid's points along the radius
    #[arg(long, value_name = "N", default_value_t = 3)]
    radial_points: usize,
    /// Average the points in each cell's sector instead, so that no thin front is missed
    #[arg(long, requires = "variable")]
    sectors: bool,
    /// The sectors' extent along the axis [default: what holds a fiftieth of the points]
    #[arg(long, requires = "sectors")]
    thickness: Option<Length>,
    /// Also save the whole r × φ × z grid, to an .h5 file
    #[arg(long, value_name = "FILE", requires = "variable", conflicts_with = "sectors")]
    grid: Option<PathBuf>,
    /// That grid's layers, from the cloud's bottom to its top
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(2..))]
    layers: u16,
}

impl Snapshots {
    /// Reads the files one at a time. Also returns where the ring lies, in words.
    pub fn read(
        &self,
        variable: &str,
        files: &[PathBuf],
        cells: Option<usize>,
    ) -> Result<(Field, String)> {
        let refuse = |cause: String| Err(Error::Invalid(cause));
        let mut lengths =
            self.height.iter().chain(&self.radius).chain(&self.origin).chain(&self.thickness);
        if self.length_unit.is_none() && lengths.any(|length| length.1.is_some()) {
            return refuse("a length has a unit, so the files' is needed too; check the length unit, and give it with --length-unit".to_owned());
        }
        let metres = self.length_unit.unwrap_or(1.0);
        let length = |length: &Length| length.in_unit(metres);
        let mut projection = Projection::at(self.height.as_ref().map_or(0.0, length));
        (projection.axis, projection.neighbours) = (self.axis, self.neighbours);
        (projection.radial_points, projection.cells) =
            (self.radial_points, cells.unwrap_or(projection.cells));
        let Ok(origin) = Vec::from_iter(self.origin.iter().map(length)).try_into() else {
            return refuse("--origin needs three lengths, as X,Y,Z".to_owned());
        };
        projection.origin = origin;
        projection.radii = match &self.radius[..] {
            [] => None,
            [inner, outer] => Some([inner, outer].map(length)),
            [only] => Some([length(only); 2]),
            _ => return refuse("--radius needs one length, or INNER:OUTER".to_owned()),
        };
        if !self.times.is_empty() && self.times.len() != files.len() {
            return refuse(format!(
                "there are {} times for {} snapshots",
                self.times.len(),
                files.len()
            ));
        }
        let given =
            |index: usize| self.times.get(index).copied().or(self.dt.map(|dt| dt * index as f64));
        // Bad given times are refused before any file is read.
        self.order(files, (0..files.len()).map(given).collect::<Option<Vec<_>>>().as_deref())?;
        let grid_output = self
            .grid
            .as_ref()
            .map(|path| Output::new(path)?.apart_from(files.iter().map(PathBuf::as_path)))
            .transpose()?;

        let (mut rings, mut times, mut grids, mut heights) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let bar = bar("snapshots", files.len());
        for (index, path) in files.iter().enumerate() {
            let in_file =
                |cause: Error| Error::File { path: path.clone(), cause: cause.to_string() };
            let cloud = io::read_cloud(path, variable, &self.coordinates)?;
            times.push(given(index).or(cloud.time));
            let ring = match self.sectors {
                true => projection.sector_means(&cloud, self.thickness.as_ref().map(length)),
                false => projection.ring(&cloud),
            };
            rings.push(ring.map_err(in_file)?);
            if grid_output.is_some() {
                if heights.is_empty() {
                    let [low, high] = projection.heights(&cloud);
                    heights = Array1::linspace(low, high, self.layers.into()).to_vec();
                }
                grids.push(projection.grid(&cloud, &heights).map_err(in_file)?);
            }
            bar.inc(1);
        }
        let times: Option<Vec<_>> = times.into_iter().collect();
        let order = self.order(files, times.as_deref())?;
        let times = times.map(|times| Vec::from_iter(order.iter().map(|&index| times[index])));
        if let Some(output) = grid_output {
            let numbers = || (0..files.len()).map(|row| row as f64).collect();
            let grids =
                Vec::from_iter(order.iter().map(|&index| std::mem::take(&mut grids[index])));
            io::write_grids(
                &output,
                &grids,
                &times.clone().unwrap_or_else(numbers),
                &heights,
                &projection.grid_radii(),
            )?;
        }
        let [inner, outer] = projection.radii.unwrap_or_default();
        let field = Field {
            times,
            frame: Some(ReferenceFrame::Wall),
            length: Some(std::f64::consts::PI * (inner + outer) * metres),
            ..Field::new(Array2::from_shape_fn((rings.len(), projection.cells), |(row, cell)| {
                rings[order[row]][cell]
            }))
        };
        let place = [projection.height, inner, outer].map(figure);
        let [first, last] = [0, order.len() - 1].map(|row| files[order[row]].display());
        Ok((
            field,
            format!(
                "{variable} at height {}, over radii {} to {}, from {first} to {last}",
                place[0], place[1], place[2]
            ),
        ))
    }

    /// The snapshots in the order of their own times, if they have them and none were given.
    fn order(&self, files: &[PathBuf], times: Option<&[f64]>) -> Result<Vec<usize>> {
        let mut order = Vec::from_iter(0..files.len());
        let Some(times) = times else { return Ok(order) };
        if self.times.is_empty() && self.dt.is_none() {
            order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        }
        let rises = |pair: &&[usize]| times[pair[1]] > times[pair[0]] && times[pair[1]].is_finite();
        match order.windows(2).find(|pair| !rises(pair)) {
            Some(&[before, now]) => Err(Error::File {
                path: files[now].clone(),
                cause: format!(
                    "its time, {}, is not after that of {}, {}; give rising ones with --times or --dt",
                    times[now],
                    files[before].display(),
                    times[before]
                ),
            }),
            _ => Ok(order),
        }
    }
}
