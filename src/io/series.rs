//! Finding the snapshots of a series among files and folders, and their order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::formats::vtk::Index;
use crate::error::{Error, Result};

/// What a folder's snapshots end in. Other programs end their files as Tecplot does, so those count
/// only in a folder that has none of the first.
const EXTENSIONS: [&[&str]; 2] =
    [&["vtu", "pvtu", "pvd", "csv", "h5", "hdf5", "npz", "mat"], &["dat", "tec"]];

/// Files, and the files in folders, by the numbers in their paths: `s2` comes before `s10`, and
/// `5e-05` before `0.0001`.
///
/// A `.pvtu` file stands for its pieces, and each step of a `.pvd` file is listed as `FILE:STEP`.
pub fn list_snapshots(inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            files.push(input.clone());
            continue;
        }
        let mut kinds = EXTENSIONS.iter().map(|extensions| files_in(input, extensions));
        let cause = "it holds no .vtu, .pvtu, .pvd, .csv, .dat, .h5, .npz or .mat file; name any others one by one, as with FOLDER/*";
        input.read_dir().map_err(|cause| Error::file(input, cause))?;
        files.extend(
            kinds.find(|found| !found.is_empty()).ok_or_else(|| Error::file(input, cause))?,
        );
    }
    join_pieces(files).map(in_order)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

fn files_in(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let is_hidden =
        |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().starts_with('.');
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| !is_hidden(path) && has_extension(path, extensions)).collect()
}

/// The collection and the step in it, if a path names one.
pub(super) fn split_step(path: &Path) -> Option<(&Path, usize)> {
    let (file, step) = path.to_str()?.rsplit_once(':').filter(|_| !path.exists())?;
    Some((Path::new(file), step.parse().ok()?))
}

/// Puts the snapshot that each piece belongs to in its place.
fn join_pieces(files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    const INDICES: &[&str] = &["pvtu", "pvd"];
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // An index lies beside its pieces, or a folder or two above them.
    let grids = files.iter().filter(|path| has_extension(path, &["vtu", "pvtu"]));
    let folders = HashSet::<_>::from_iter(grids.flat_map(|path| {
        Vec::from_iter(real(path).ancestors().skip(1).take(3).map(Path::to_owned))
    }));
    let mut nearby = Vec::from_iter(folders.iter().flat_map(|folder| files_in(folder, INDICES)));
    nearby.sort();
    let given = files.iter().filter(|path| has_extension(path, INDICES)).map(|path| (path, true));

    let (mut wholes, mut steps, mut seen) = (HashMap::new(), HashMap::new(), HashSet::new());
    for (path, is_given) in given
        .chain(nearby.iter().map(|path| (path, false)))
        .filter(|index| seen.insert(real(index.0)))
    {
        let index = match Index::read(path) {
            Ok(Some(index)) => index,
            Err(cause) if is_given => return Err(Error::file(path, cause)),
            _ => continue,
        };
        for (number, step) in index.steps.iter().enumerate() {
            let whole = if index.is_collection {
                format!("{}:{number}", path.display()).into()
            } else {
                path.clone()
            };
            for piece in step
                .files
                .iter()
                .filter(|_| is_given || !index.is_collection || step.files.len() > 1)
            {
                wholes.entry(real(piece)).or_insert_with(|| whole.clone());
            }
            if is_given && index.is_collection {
                steps.entry(path).or_insert_with(Vec::new).push(whole);
            }
        }
    }
    let (mut snapshots, mut joined) = (Vec::new(), HashSet::new());
    for file in &files {
        // A piece may be in a .pvtu that is in a .pvd.
        let whole = std::iter::successors(Some(file), |part| wholes.get(&real(part)))
            .take(3)
            .last()
            .unwrap_or(file);
        if let Some(collection) =
            steps.keys().min().filter(|_| !steps.contains_key(file) && split_step(whole).is_none())
        {
            return Err(Error::file(
                file,
                format!(
                    "it is not among the steps of {}; name that alone, or the files without it",
                    collection.display()
                ),
            ));
        }
        let own = steps.get(file).cloned().unwrap_or_else(|| vec![whole.clone()]);
        let is_vtk = has_extension(file, &["vtu", "pvtu", "pvd"]);
        snapshots
            .extend(own.into_iter().filter(|snapshot| joined.insert(snapshot.clone()) || !is_vtk));
    }
    Ok(snapshots)
}

fn in_order(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    files.sort_by(|a, b| alphanumeric_sort::compare_path(a, b));
    let mut by_value = Vec::from_iter(files.iter().map(|path| (numbers_in(path), path.clone())));
    by_value.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
    // Beside run1.1, run1.10 has a counter and not a fraction.
    let is_counted = by_value.windows(2).any(|pair| pair[0].0 == pair[1].0);
    if is_counted { files } else { by_value.into_iter().map(|(_, path)| path).collect() }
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
