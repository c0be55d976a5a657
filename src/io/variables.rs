//! Choosing a table among an archive's arrays, and finding its axes.

use ndarray::Array2;

use super::formats::{Archive, Entry};
use super::table::{Table, time_unit};
use super::{Fallible, Layout};

/// The entries that `name` may mean: by their whole name, or else by their own in any letter case.
pub(super) fn matches(entries: &[Entry], name: &str) -> Vec<usize> {
    let name = name.trim().trim_start_matches('/');
    let all = |test: &dyn Fn(&Entry) -> bool| {
        Vec::from_iter((0..entries.len()).filter(|&index| test(&entries[index])))
    };
    let tests: [&dyn Fn(&Entry) -> bool; 4] = [
        &|entry| entry.name == name,
        &|entry| entry.split().1 == name,
        // MATLAB's users write a struct's field with a point.
        &|entry| entry.name.eq_ignore_ascii_case(&name.replace('.', "/")),
        &|entry| entry.split().1.eq_ignore_ascii_case(name),
    ];
    tests.into_iter().map(all).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Some entries' names and shapes, for a message.
pub(super) fn listing<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    const MOST: usize = 24;
    let mut names: Vec<_> =
        entries.into_iter().map(|entry| format!("{} {:?}", entry.name, entry.shape)).collect();
    if names.len() > MOST {
        names[MOST] = format!("and {} more", names.len() - MOST);
        names.truncate(MOST + 1);
    }
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// Reads the named array or group. With no name it is the main array, or else the only table, or else
/// the vectors, as columns.
pub(super) fn read(
    archive: &mut (dyn Archive + 'static),
    name: Option<&str>,
    layout: &Layout,
) -> Fallible<Table> {
    let (entries, main) = (archive.entries().to_vec(), archive.main());
    let name = name.or(main.as_deref());
    let mut candidates = name.map_or(Vec::new(), |name| matches(&entries, name));
    if candidates.is_empty() {
        let group = name.map_or(String::new(), |name| format!("{}/", name.trim_matches('/')));
        let inside = |dimensions: usize| {
            let fits = |entry: &Entry| {
                entry.name.starts_with(&group)
                    && entry.extents().len() == dimensions
                    && entry.size() > 0
            };
            Vec::from_iter((0..entries.len()).filter(|&index| fits(&entries[index])))
        };
        let names_vectors = !layout.columns.is_empty()
            && layout.columns.iter().all(|column| {
                matches(&entries, column).iter().any(|index| inside(1).contains(index))
            });
        candidates = inside(2);
        if name.is_none() && entries.len() == 1 {
            candidates = vec![0];
        } else if names_vectors || (candidates.is_empty() && !inside(1).is_empty()) {
            return read_vectors(archive, inside(1), layout);
        }
    }
    match (&candidates[..], name) {
        (&[index], _) => read_table(archive, index, layout, main.is_some()),
        ([], Some(name)) => {
            Err(format!("it has no array {name:?}; its arrays are: {}", listing(&entries)).into())
        }
        ([], None) => {
            Err(format!("it has no two-dimensional array; its arrays are: {}", listing(&entries))
                .into())
        }
        _ => Err(format!(
            "choose one of its arrays with FILE:NAME: {}",
            listing(candidates.iter().map(|&index| &entries[index]))
        )
        .into()),
    }
}

fn read_table(
    archive: &mut (dyn Archive + 'static),
    index: usize,
    layout: &Layout,
    is_ours: bool,
) -> Fallible<Table> {
    let entries = archive.entries().to_vec();
    let Entry { name, shape, .. } = &entries[index];
    let (rows, columns) = match (&shape[..], &entries[index].extents()[..]) {
        (&[rows, columns], _) | (_, &[rows, columns]) => (rows, columns),
        (_, &[rows]) => (rows, 1),
        _ => {
            return Err(format!(
                "{name} has the shape {shape:?}, and a table needs two dimensions"
            )
            .into());
        }
    };
    let axis = |is_named: &dyn Fn(&str) -> bool| {
        let fits = |&other: &usize| {
            let (group, own) = entries[other].split();
            other != index
                && name.starts_with(group)
                && is_named(own)
                && entries[other].extents().len() <= 1
                && [rows, columns].contains(&entries[other].size())
        };
        (0..entries.len()).filter(fits).max_by_key(|&other| entries[other].split().0.len())
    };
    let chosen = layout.time.as_deref().filter(|_| !is_ours);
    let time = match chosen {
        Some(chosen) => axis(&|own| own.eq_ignore_ascii_case(chosen)),
        // A capital T is a temperature.
        None => {
            axis(&|own| own != "T" && (["tt", "times"].contains(&own) || time_unit(own).is_some()))
        }
    };
    let x = axis(&|own| own == "x");
    let runs_across = |axis: usize| rows != columns && entries[axis].size() == columns;
    let is_turned = time.map(runs_across).or(x.map(|x| rows != columns && !runs_across(x)));
    if layout.transpose && !is_ours && is_turned == Some(false) && rows != columns {
        return Err(format!(
            "its axes show that {name} already has time along its rows; leave out `transpose`"
        )
        .into());
    }
    let mut table = Table::new(Array2::from_shape_vec((rows, columns), archive.read(index)?)?);
    if !is_ours && (layout.transpose || is_turned == Some(true)) {
        table.transpose();
    }
    archive.describe(index, &mut table)?;
    table.is_ours = is_ours;
    if let Some(time) = time {
        let seconds = time_unit(entries[time].split().1).unwrap_or(1.0);
        table.times = Some(archive.read(time)?.iter().map(|time| time * seconds).collect());
        table.has_chosen_time = chosen.is_some();
    }
    if let Some(x) = x.filter(|&x| !is_ours && entries[x].size() == table.field.cells()) {
        let x = archive.read(x)?;
        table.field.length = crate::ring::even_step(&x).map(|dx| dx * x.len() as f64);
        // An x that rises and falls is a place in the plane, and not one along the ring.
        table.has_odd_grid = table.field.length.is_none()
            && x.len() > 2
            && (x.is_sorted_by(|a, b| a < b) || x.is_sorted_by(|a, b| a > b));
    }
    Ok(table)
}

/// Vectors of one length become the columns of a table, in the natural order of their names.
fn read_vectors(
    archive: &mut (dyn Archive + 'static),
    mut vectors: Vec<usize>,
    layout: &Layout,
) -> Fallible<Table> {
    let entries = archive.entries().to_vec();
    if !layout.columns.is_empty()
        && layout.columns.iter().all(|name| name.parse::<usize>().is_err())
    {
        let named =
            layout.columns.iter().chain(&layout.time).flat_map(|name| matches(&entries, name));
        let named: Vec<_> = named.filter(|index| vectors.contains(index)).collect();
        let is_its_clock = |entry: &Entry| {
            time_unit(entry.split().1).is_some()
                && named.iter().any(|&index| entries[index].size() == entry.size())
        };
        if !named.is_empty() {
            vectors.retain(|&index| named.contains(&index) || is_its_clock(&entries[index]));
        }
    }
    vectors.sort_by(|&a, &b| alphanumeric_sort::compare_str(&entries[a].name, &entries[b].name));
    let kind = |index: usize| {
        (
            entries[index].size(),
            time_unit(entries[index].split().1).map_or(Some(entries[index].split().0), |_| None),
        )
    };
    let leader = *vectors.iter().find(|&&index| kind(index).1.is_some()).unwrap_or(&vectors[0]);
    let (rows, group) = kind(leader);
    if vectors.iter().any(|&index| kind(index) != (rows, group) && kind(index) != (rows, None)) {
        let all = listing(vectors.iter().map(|&index| &entries[index]));
        return Err(format!("its vectors differ in length or group; choose a group with FILE:NAME, or some with `columns`: {all}").into());
    }
    if rows.saturating_mul(vectors.len()) > super::MAX_VALUES {
        return Err(format!(
            "its {} vectors of {rows} values are more than the limit of {}",
            vectors.len(),
            super::MAX_VALUES
        )
        .into());
    }
    let columns: Vec<_> =
        vectors.iter().map(|&index| archive.read(index)).collect::<Fallible<_>>()?;
    let mut table = Table::new(Array2::from_shape_fn((rows, columns.len()), |(row, column)| {
        columns[column][row]
    }));
    table.headers =
        vec![vectors.iter().map(|&index| entries[index].split().1.to_owned()).collect()];
    archive.describe(leader, &mut table)?;
    Ok(table)
}
