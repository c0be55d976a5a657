//! CFD snapshots as point clouds, and the grid that they are interpolated on to.

use std::path::Path;

use super::clock::{Clock, Role};
use super::formats::vtk::{Grid, Index};
use super::formats::{self, Archive};
use super::series::split_step;
use super::table::Table;
use super::variables::{listing, matches, meaning};
use super::{Fallible, Kind, Layout, Output, Source, h5};
use crate::cloud::{Cloud, Grids};
use crate::error::{Error, Result};

/// How programs name the coordinates, with `*` for x, y or z and `#` for 0, 1 or 2.
const COORDINATES: [&str; 7] =
    ["*", "points:#", "points_#", "*-coordinate", "coordinate*", "coord_*", "cellcenters:#"];
/// What they add to a vector's name for its components.
const COMPONENTS: [&str; 5] = [":#", ":*", "_#", "_*", "*"];
/// How they name one array of all three.
const POINTS: [&str; 6] = ["points", "coordinates", "coords", "xyz", "nodes", "centers"];
/// The flags in `vtkGhostType` for what is a duplicate, hidden, or refined elsewhere.
const GHOST_POINTS: u8 = 1 | 2;
const GHOST_CELLS: u8 = 1 | 8 | 32;

/// Reads one variable of a snapshot, or a vector's part, as `U:x` or `U:magnitude`. `coordinates`
/// names three columns or arrays, or one array of three columns; empty, they are found by their usual names.
pub fn read_cloud(path: &Path, variable: &str, coordinates: &[String]) -> Result<Cloud> {
    read_snapshot(path, variable, coordinates, &Layout::default())
}

/// The same, with a layout's unit of time and decimal commas.
pub(crate) fn read_snapshot(
    path: &Path,
    variable: &str,
    coordinates: &[String],
    layout: &Layout,
) -> Result<Cloud> {
    let open = || -> Fallible<Option<Box<dyn Archive>>> {
        let Some((file, step)) = split_step(path) else { return formats::open(path, &[]) };
        Ok(Some(Box::new(Grid::open_step(
            &Index::read(file)?.ok_or("it is no collection")?,
            step,
        )?)))
    };
    let read = match open().map_err(|cause| Error::file(path, cause))? {
        Some(mut archive) => from_archive(&mut *archive, variable, coordinates),
        None => {
            let layout = Layout { decimal_comma: layout.decimal_comma, ..Layout::default() };
            from_table(
                &Source::new(path).with_layout(layout).read_as_stored()?,
                variable,
                coordinates,
            )
        }
    };
    let timed = read.and_then(|(cloud, clock)| {
        let times = clock.map(|clock| clock.in_seconds(layout.time_unit.as_deref())).transpose()?;
        if times.as_ref().is_some_and(|times| times.iter().any(|time| *time != times[0])) {
            return Err("its points have different times; save each time to its own file".into());
        }
        Ok(Cloud { time: times.map(|times| times[0]), ..cloud })
    });
    timed.map_err(|cause| Error::file(path, cause))
}

/// A vector's name and one of its components, or `None` for its magnitude.
fn split_component(variable: &str) -> Option<(&str, Option<usize>)> {
    let (name, part) = variable.rsplit_once(':')?;
    match part.to_lowercase().as_str() {
        "magnitude" | "mag" => Some((name, None)),
        part => Some((
            name,
            Some(["x", "y", "z"].iter().position(|&axis| axis == part).or(part.parse().ok())?),
        )),
    }
}

fn component(vector: &[f64], part: Option<usize>) -> f64 {
    part.map_or_else(
        || vector.iter().map(|value| value * value).sum::<f64>().sqrt(),
        |part| vector[part],
    )
}

/// What a pattern names for x, y and z, if all are there.
fn three(pattern: &str, find: impl Fn(&str) -> Fallible<usize>) -> Option<[usize; 3]> {
    let [x, y, z] = [("x", "0"), ("y", "1"), ("z", "2")]
        .map(|(letter, digit)| find(&pattern.replace('*', letter).replace('#', digit)).ok());
    Some([x?, y?, z?])
}

/// The three coordinates, by the names given or else the first usual ones that are all there.
fn find_three(given: &[String], find: impl Fn(&str) -> Fallible<usize>) -> Fallible<[usize; 3]> {
    if let [x, y, z] = given {
        return Ok([find(x)?, find(y)?, find(z)?]);
    }
    let found = COORDINATES
        .into_iter()
        .filter(|_| given.is_empty())
        .find_map(|pattern| three(pattern, &find));
    Ok(found.ok_or("its coordinates were not found; name them with `coordinates` X,Y,Z")?)
}

fn from_table(
    table: &Table,
    variable: &str,
    coordinates: &[String],
) -> Fallible<(Cloud, Option<Clock>)> {
    let axes = find_three(coordinates, |name| table.find(name))?;
    let rows = || table.field.values.rows().into_iter();
    let values = match (table.find(variable), split_component(variable)) {
        (Err(_), Some((name, part))) if part < Some(3) => {
            let spelt = |pattern: &str| three(&format!("{name}{pattern}"), |name| table.find(name));
            let parts = COMPONENTS
                .into_iter()
                .find_map(spelt)
                .ok_or(format!("it has no three columns for {name:?}"))?;
            rows().map(|row| component(&parts.map(|column| row[column]), part)).collect()
        }
        (column, _) => table.values(column?).to_vec(),
    };
    let clock = table
        .columns
        .iter()
        .position(|column| column.meaning().role == Role::Time && !column.is_label);
    let points = rows().map(|row| axes.map(|axis| row[axis])).collect();
    Ok((Cloud { points, values, time: None }, clock.map(|clock| table.clock_in(clock))))
}

fn from_archive(
    archive: &mut dyn Archive,
    variable: &str,
    coordinates: &[String],
) -> Fallible<(Cloud, Option<Clock>)> {
    let entries = archive.entries().to_vec();
    let choose = |name: &str, size: Option<usize>| -> Fallible<usize> {
        let mut found = matches(&entries, name);
        found.retain(|&index| size.is_none_or(|size| entries[index].size() == size));
        match found[..] {
            [only] => Ok(only),
            [] => Err(format!(
                "it has no array {name:?} that fits; its arrays are: {}",
                listing(&entries)
            )
            .into()),
            _ => Err(format!(
                "{name:?} is ambiguous; choose from {}",
                listing(found.iter().map(|&index| &entries[index]))
            )
            .into()),
        }
    };
    let vector = split_component(variable).filter(|_| matches(&entries, variable).is_empty());
    let index = choose(vector.map_or(variable, |vector| vector.0), None)?;
    let mut values = archive.read(index)?;
    if let Some((name, part)) = vector {
        // Its components lie along its shortest side.
        let shape = entries[index].extents();
        let width = shape
            .iter()
            .copied()
            .min()
            .filter(|&width| shape.len() > 1 && width > 0 && part < Some(width));
        let width = width.ok_or(format!(
            "{name} has the shape {:?}, and no such component",
            entries[index].shape
        ))?;
        let count = values.len() / width;
        let (step, stride) = if shape.last() == Some(&width) { (width, 1) } else { (1, count) };
        let at = |point: usize| {
            Vec::from_iter((0..width).map(|part| values[point * step + part * stride]))
        };
        values = (0..count).map(|point| component(&at(point), part)).collect();
    }
    let count = values.len();
    let joint = match coordinates {
        [] => archive
            .points_of(index)
            .or_else(|| POINTS.iter().find_map(|name| choose(name, Some(3 * count)).ok())),
        [name] => Some(choose(name, Some(3 * count))?),
        _ => None,
    };
    let mut points: Vec<_> = match joint {
        Some(joint) if entries[joint].size() != 3 * count => {
            return Err(format!(
                "{variable} has the shape {:?}, and must have one value for each point; pick a component, as in {variable}:x or {variable}:magnitude",
                entries[index].shape
            )
            .into());
        }
        Some(joint) if entries[joint].shape.last() == Some(&3) => {
            bytemuck::allocation::try_cast_vec(archive.read(joint)?.into_boxed_slice().into_vec())
                .map_err(|(cause, _)| cause.to_string())?
        }
        Some(joint) => {
            let all = archive.read(joint)?;
            (0..count).map(|point| [0, 1, 2].map(|axis| all[axis * count + point])).collect()
        }
        None => {
            let mut points = vec![[0.0; 3]; count];
            for (axis, index) in
                find_three(coordinates, |name| choose(name, Some(count)))?.into_iter().enumerate()
            {
                points
                    .iter_mut()
                    .zip(archive.read(index)?)
                    .for_each(|(point, value)| point[axis] = value);
            }
            points
        }
    };
    // A piece's copies of its neighbours' cells, and hidden ones, may hold anything.
    let (group, _) = entries[index].split();
    if let Ok(ghosts) = choose(&format!("{group}/vtkGhostType"), Some(count)) {
        let unused = if group == "CellData" { GHOST_CELLS } else { GHOST_POINTS };
        let all = points.into_iter().zip(values).zip(archive.read(ghosts)?);
        (points, values) =
            all.filter(|(_, flags)| *flags as u8 & unused == 0).map(|(own, _)| own).unzip();
    }
    let is_time =
        |&index: &usize| entries[index].size() == 1 && meaning(archive, index).role == Role::Time;
    let clock = match (archive.time(), (0..entries.len()).find(is_time)) {
        (Some(time), _) => Some(Clock {
            values: vec![time],
            name: "time".to_owned(),
            units: Vec::from_iter(archive.time_unit()),
        }),
        (None, Some(index)) => Some(Clock {
            values: archive.read(index)?,
            name: entries[index].name.clone(),
            units: meaning(archive, index).units.into_iter().chain(archive.time_unit()).collect(),
        }),
        (None, None) => None,
    };
    Ok((Cloud { points, values, time: None }, clock))
}

/// Writes each snapshot's `[height, angle, radius]` grid, as the dataset `grid`.
pub fn write_grids(output: &Output, grids: &Grids) -> Result<()> {
    let Grids { values: grids, times, heights, radii } = grids;
    output.write_with(Kind::Grid, |path| {
        let mut file = h5::Writer::create(path, Kind::Grid)?;
        let cells = grids.first().map_or(0, |grid| grid.dim().1);
        for (name, values) in [("time", times), ("height", heights), ("radius", radii)] {
            file.dimension(name, values)?;
        }
        file.angles(
            "angle",
            &Vec::from_iter((0..cells).map(|cell| 360.0 * cell as f64 / cells as f64)),
        )?;
        let dataset = file.variable::<f64>("grid", &["time", "height", "angle", "radius"])?;
        (0..)
            .zip(grids)
            .try_for_each(|(row, grid): (usize, _)| dataset.write_slice(grid, (row, .., .., ..)))?;
        drop(dataset);
        file.close()
    })
}
