//! CFD snapshots as point clouds, and the grid that they are interpolated on to.

use std::path::{Path, PathBuf};

use super::formats::{self, Archive};
use super::table::{Table, without_unit};
use super::variables::{listing, matches};
use super::{Fallible, Output, Source, h5};
use crate::cloud::{Cloud, Grids};
use crate::error::{Error, Result};

/// How programs name the coordinates, with `*` for x, y or z and `#` for 0, 1 or 2.
const COORDINATES: [&str; 7] =
    ["*", "points:#", "points_#", "*-coordinate", "coordinate*", "coord_*", "cellcenters:#"];
/// How they name one array of all three.
const POINTS: [&str; 6] = ["points", "coordinates", "coords", "xyz", "nodes", "centers"];

/// Files, and the files in folders, by the numbers in their paths: `s2` comes before `s10`, and
/// `5e-05` before `0.0001`.
pub fn list_snapshots(inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            files.push(input.clone());
            continue;
        }
        let is_snapshot = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_hidden = path.file_name().unwrap_or_default().to_string_lossy().starts_with('.');
            !is_hidden && ["vtu", "csv", "h5", "hdf5", "npz", "mat"].contains(&extension.as_str())
        };
        let inside = input.read_dir().map_err(|cause| Error::file(input, cause))?;
        let before = files.len();
        files.extend(inside.flatten().map(|entry| entry.path()).filter(is_snapshot));
        if files.len() == before {
            return Err(Error::file(
                input,
                "it holds no .vtu, .csv, .h5, .npz or .mat file; name any others one by one, as with FOLDER/*",
            ));
        }
    }
    files.sort_by(|a, b| alphanumeric_sort::compare_path(a, b));
    let mut by_value = Vec::from_iter(files.iter().map(|path| (numbers_in(path), path.clone())));
    by_value.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
    // Beside run1.1, run1.10 has a counter and not a fraction.
    let is_counted = by_value.windows(2).any(|pair| pair[0].0 == pair[1].0);
    Ok(if is_counted { files } else { by_value.into_iter().map(|(_, path)| path).collect() })
}

/// Each number in a path, which may have a fraction and an exponent, with the text before it.
fn numbers_in(path: &Path) -> Vec<(String, f64)> {
    let (name, mut parts) = (path.to_string_lossy(), Vec::new());
    let mut rest = &name[..];
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (text, digits) = rest.split_at(start);
        let longest = digits.find(|c| !"0123456789.eE+-".contains(c)).unwrap_or(digits.len());
        let read = |end: usize| Some((end, digits[..end].parse().ok()?));
        let (end, number) = (1..=longest)
            .rev()
            .filter(|&end| !digits[..end].ends_with('.'))
            .find_map(read)
            .expect("a digit is a number");
        parts.push((text.to_owned(), number));
        rest = &digits[end..];
    }
    parts.push((rest.to_owned(), 0.0));
    parts
}

/// Reads one variable of a snapshot. `coordinates` names three columns or arrays, or one array of
/// three columns; empty, they are found by their usual names.
pub fn read_cloud(path: &Path, variable: &str, coordinates: &[String]) -> Result<Cloud> {
    let cloud = match formats::open(path).map_err(|cause| Error::file(path, cause))? {
        Some(mut archive) => from_archive(&mut *archive, variable, coordinates),
        None => from_table(&Source::new(path).read_as_stored()?, variable, coordinates),
    };
    cloud.map_err(|cause| Error::file(path, cause))
}

/// The three coordinates, by the names given or else the first usual ones that are all there.
fn find_three(given: &[String], find: impl Fn(&str) -> Fallible<usize>) -> Fallible<[usize; 3]> {
    if let [x, y, z] = given {
        return Ok([find(x)?, find(y)?, find(z)?]);
    }
    let spelt = |pattern: &str| {
        let [x, y, z] = [("x", "0"), ("y", "1"), ("z", "2")]
            .map(|(letter, digit)| find(&pattern.replace('*', letter).replace('#', digit)).ok());
        Some([x?, y?, z?])
    };
    let found = COORDINATES.into_iter().filter(|_| given.is_empty()).find_map(spelt);
    Ok(found.ok_or("its coordinates were not found; name them with `coordinates` X,Y,Z")?)
}

fn from_table(table: &Table, variable: &str, coordinates: &[String]) -> Fallible<Cloud> {
    let (column, axes) = (table.find(variable)?, find_three(coordinates, |name| table.find(name))?);
    let rows = || table.field.values.rows().into_iter();
    let clock = table.column_names().and_then(|names| {
        names.iter().position(|name| without_unit(name).eq_ignore_ascii_case("time"))
    });
    Ok(Cloud {
        points: rows().map(|row| axes.map(|axis| row[axis])).collect(),
        values: rows().map(|row| row[column]).collect(),
        time: clock
            .map(|clock| table.field.values[[0, clock]] * table.clock_unit(clock).unwrap_or(1.0)),
    })
}

fn from_archive(
    archive: &mut (dyn Archive + 'static),
    variable: &str,
    coordinates: &[String],
) -> Fallible<Cloud> {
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
    let index = choose(variable, None)?;
    let values = archive.read(index)?;
    let count = values.len();
    let joint = match coordinates {
        [] => archive
            .points_of(index)
            .or_else(|| POINTS.iter().find_map(|name| choose(name, Some(3 * count)).ok())),
        [name] => Some(choose(name, Some(3 * count))?),
        _ => None,
    };
    let points = match joint {
        Some(joint) if entries[joint].size() != 3 * count => {
            return Err(format!(
                "{variable} has the shape {:?}, and must have one value for each point",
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
    let stored_time = choose("time", Some(1)).ok().map(|time| archive.read(time)).transpose()?;
    Ok(Cloud { points, values, time: archive.time().or(stored_time.map(|time| time[0])) })
}

/// Writes each snapshot's `[height, angle, radius]` grid, as the dataset `grid`.
pub fn write_grids(output: &Output, grids: &Grids) -> Result<()> {
    let Grids { values: grids, times, heights, radii } = grids;
    output.write_with(|path| {
        let mut file = h5::Writer::create(path, "grid")?;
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
