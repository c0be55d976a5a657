//! Choosing a table among an archive's arrays, and finding its axes.

use std::collections::{BTreeMap, HashSet};

use ndarray::{Array2, aview1};

use super::clock::{Meaning, Role};
use super::formats::{Archive, Entry};
use super::table::{ACROSS, Column, Table};
use super::units::split_unit;
use super::{Fallible, Layout, MAX_VALUES};

/// The entries that `name` may mean: by their whole name, or else by their own in any letter case.
pub(super) fn matches(entries: &[Entry], name: &str) -> Vec<usize> {
    let name = name.trim().trim_start_matches('/');
    let all = |test: &dyn Fn(&Entry) -> bool| {
        Vec::from_iter((0..entries.len()).filter(|&index| test(&entries[index])))
    };
    // MATLAB's users write a struct's field with a point.
    let with_slashes = name.replace('.', "/");
    let tests: [&dyn Fn(&Entry) -> bool; 5] = [
        &|entry| entry.name == name,
        &|entry| entry.split().1 == name,
        &|entry| entry.name.eq_ignore_ascii_case(&with_slashes),
        &|entry| entry.split().1.eq_ignore_ascii_case(name),
        &|entry| split_unit(entry.split().1).0.eq_ignore_ascii_case(name),
    ];
    tests.into_iter().map(all).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Some entries' names and shapes, for a message.
pub(super) fn listing<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> String {
    shortened(
        entries.into_iter().map(|entry| format!("{} {:?}", entry.name, entry.shape)).collect(),
    )
}

fn shortened(mut names: Vec<String>) -> String {
    const MOST: usize = 24;
    if names.len() > MOST {
        names[MOST] = format!("and {} more", names.len() - MOST);
        names.truncate(MOST + 1);
    }
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// Reads the named array or group. With no name it is the main array, or else the only table, or else
/// the vectors, as columns.
pub(super) fn read(
    archive: &mut dyn Archive,
    name: Option<&str>,
    layout: &Layout,
) -> Fallible<Table> {
    let unread = Some(archive.unread()).filter(|unread| !unread.is_empty());
    let unread = unread.map(|unread| format!("not read: {}", shortened(unread.to_vec())));
    match (choose(archive, name, layout), unread) {
        (Err(cause), Some(unread)) => Err(format!("{cause}; {unread}").into()),
        (Ok(mut table), unread) if name.is_none() && layout.columns.is_empty() => {
            table.notes.extend(unread);
            Ok(table)
        }
        (table, _) => table,
    }
}

/// Whether an entry lies in a group, a cell or a struct of this name.
fn is_in(entry: &Entry, group: &str) -> bool {
    let start = entry.name.get(..group.len()).filter(|start| start.eq_ignore_ascii_case(group));
    start.is_some() && entry.name[group.len()..].starts_with(['/', '{', '('])
}

fn choose(archive: &mut dyn Archive, name: Option<&str>, layout: &Layout) -> Fallible<Table> {
    let (entries, main) = (archive.entries().to_vec(), archive.main());
    let name = name.or(main.as_deref());
    let is_group = |name: &&str| {
        entries.iter().all(|entry| entry.name != *name)
            && entries.iter().any(|entry| is_in(entry, name))
    };
    let mut candidates =
        name.filter(|name| !is_group(name)).map_or(Vec::new(), |name| matches(&entries, name));
    let is_vector =
        |&index: &usize| entries[index].extents().len() == 1 && entries[index].size() > 0;
    if candidates.is_empty() {
        let is_inside = |&index: &usize| {
            let groups =
                name.map(|name| [name.trim_matches('/').to_owned(), name.replace('.', "/")]);
            groups.is_none_or(|groups| groups.iter().any(|group| is_in(&entries[index], group)))
        };
        let inside = Vec::from_iter((0..entries.len()).filter(is_inside));
        let vectors = Vec::from_iter(inside.iter().copied().filter(is_vector));
        let names_vectors = !layout.columns.is_empty()
            && layout.columns.iter().all(|column| {
                matches(&entries, column).iter().any(|index| vectors.contains(index))
            });
        candidates = inside;
        candidates
            .retain(|&index| entries[index].extents().len() == 2 && entries[index].size() > 0);
        if name.is_none() && entries.len() == 1 {
            candidates = vec![0];
        } else if names_vectors || (candidates.is_empty() && !vectors.is_empty()) {
            return read_vectors(archive, vectors, layout);
        }
    }
    match (&candidates[..], name) {
        (&[index], _) if is_vector(&index) && archive.is_ordered() => {
            read_vectors(archive, candidates, layout)
        }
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

fn describe(archive: &dyn Archive, index: usize, table: &mut Table) -> Fallible {
    archive.describe(index, table)?;
    table.time_unit = table.time_unit.take().or_else(|| archive.time_unit());
    Ok(())
}

/// What an entry's name and unit say that it is.
pub(super) fn meaning(archive: &dyn Archive, index: usize) -> Meaning {
    Meaning::of(archive.entries()[index].split().1, &Vec::from_iter(archive.units(index)))
}

fn read_table(
    archive: &mut dyn Archive,
    index: usize,
    layout: &Layout,
    is_ours: bool,
) -> Fallible<Table> {
    let (entries, dimensions) = (archive.entries().to_vec(), archive.dimensions(index));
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
    let fits = |&other: &usize| {
        other != index
            && entries[other].extents().len() <= 1
            && [rows, columns].contains(&entries[other].size())
    };
    let is_near = |&other: &usize| {
        let group = entries[other].split().0;
        group.is_empty() || is_in(&entries[index], group)
    };
    // Those in the nearest group come first.
    let mut axes = Vec::from_iter((0..entries.len()).filter(fits).filter(is_near));
    axes.sort_by_key(|&axis| std::cmp::Reverse(entries[axis].split().0.len()));

    let chosen =
        layout.time.as_deref().filter(|_| !is_ours).map(|chosen| matches(&entries, chosen));
    let time = match &chosen {
        Some(named) => {
            let axis =
                axes.iter().chain(named).copied().find(|axis| named.contains(axis) && fits(axis));
            axis.map(|axis| Fallible::Ok((axis, archive.read(axis)?))).transpose()?
        }
        None => find_time(archive, &axes, rows.max(columns))?,
    };
    let x = axes.iter().copied().find(|&axis| entries[axis].split().1 == "x");
    // Whether a dimension is the second, by its name or else by its length.
    let is_second = |name: &str| {
        let long = Vec::from_iter(
            dimensions.iter().zip(shape).filter(|pair| *pair.1 != 1 || shape.len() == 2),
        );
        long.iter().position(|pair| pair.0 == name).map(|place| place == 1)
    };
    let runs_across = |axis: usize| {
        let by_name = archive.dimensions(axis).first().and_then(|name| is_second(name));
        by_name.or((rows != columns).then(|| entries[axis].size() == columns))
    };
    let named_time = dimensions.iter().find(|name| Meaning::of(name, &[]).may_be_time());
    let is_turned = (time.as_ref().and_then(|time| runs_across(time.0)))
        .or(named_time.and_then(|name| is_second(name)))
        .or(x.and_then(runs_across).map(|is_across| !is_across));
    if layout.transpose && !is_ours && is_turned == Some(false) {
        return Err(format!(
            "its axes show that {name} already has time along its rows; leave out `transpose`"
        )
        .into());
    }
    let mut table = Table::new(Array2::from_shape_vec((rows, columns), archive.read(index)?)?);
    if !is_ours && (layout.transpose || is_turned == Some(true)) {
        table.transpose();
    }
    (table.is_ours, table.field.units) = (is_ours, archive.units(index));
    describe(archive, index, &mut table)?;
    if let Some((axis, values)) = time {
        table.clock =
            Some(table.clock_of(values, entries[axis].name.clone(), meaning(archive, axis)));
        table.has_chosen_time = chosen.is_some();
    }
    let cells = table.columns.len();
    for &axis in axes.iter().filter(|&&axis| !is_ours && entries[axis].size() == cells && cells > 0)
    {
        let name = entries[axis].split().1;
        if !ACROSS.contains(&name) {
            continue;
        }
        let places = archive.read(axis)?;
        let step = crate::ring::even_step(&places);
        if Some(axis) == x {
            table.field.length = step.map(|dx| dx * places.len() as f64);
        }
        // One that rises and falls is a place in the plane, and not one along the ring.
        let is_monotonic = places.is_sorted_by(|a, b| a < b) || places.is_sorted_by(|a, b| a > b);
        let spans = |turn: f64| (places[places.len() - 1] - places[0] - turn).abs() < 1e-4 * turn;
        let repeats_a_cell = name != "x" && [360.0, std::f64::consts::TAU].into_iter().any(spans);
        table.has_odd_grid |=
            places.len() > 2 && (step.is_none() && is_monotonic || repeats_a_cell);
    }
    Ok(table)
}

/// The likeliest of these vectors to be a table's times, and its values.
fn find_time(
    archive: &mut dyn Archive,
    axes: &[usize],
    longest: usize,
) -> Fallible<Option<(usize, Vec<f64>)>> {
    let mut named = Vec::from_iter(axes.iter().map(|&axis| (axis, meaning(archive, axis))));
    named.retain(|(axis, meaning)| match archive.entries()[*axis].split().1 {
        "T" => meaning.role == Role::Time,
        "t" | "tt" | "tout" => meaning.may_be_time(),
        // Along the shorter side, a weakly named vector is a setting for each gauge, such as its delay.
        _ => {
            meaning.role == Role::Time
                || meaning.may_be_time() && archive.entries()[*axis].size() == longest
        }
    });
    named.sort_by_key(|(axis, meaning)| {
        (std::cmp::Reverse(archive.entries()[*axis].split().0.len()), meaning.role)
    });
    for (axis, meaning) in named {
        let values = archive.read(axis)?;
        // A "t" that falls is still the time, and is refused for it.
        if meaning.is_time(aview1(&values)) || archive.entries()[axis].split().1 == "t" {
            return Ok(Some((axis, values)));
        }
    }
    Ok(None)
}

/// Vectors of one length become the columns of a table, in the file's order or that of their names.
fn read_vectors(
    archive: &mut dyn Archive,
    mut vectors: Vec<usize>,
    layout: &Layout,
) -> Fallible<Table> {
    let entries = archive.entries().to_vec();
    let (size, group) =
        (|index: usize| entries[index].size(), |index: usize| entries[index].split().0);
    let is_picked = !layout.columns.is_empty()
        && layout.columns.iter().all(|name| !matches(&entries, name).is_empty());
    let picked =
        HashSet::<_>::from_iter(layout.columns.iter().flat_map(|name| matches(&entries, name)));
    let time = layout.time.as_ref().map_or(Vec::new(), |name| matches(&entries, name));
    let is_clock = |&index: &usize| time.contains(&index) || meaning(archive, index).may_be_time();
    let (mut clocks, mut readings): (Vec<_>, Vec<_>) = vectors
        .iter()
        .partition(|&index| !(is_picked && picked.contains(index)) && is_clock(index));
    if is_picked {
        readings.retain(|index| picked.contains(index));
    } else {
        // A dimension's coordinates are no readings, and nor is a setting for each channel.
        readings.retain(|&index| archive.dimensions(index) != [entries[index].split().1]);
        let mut counts = BTreeMap::<_, usize>::new();
        readings.iter().for_each(|&index| *counts.entry(size(index)).or_default() += 1);
        let (rows, channels) = counts
            .into_iter()
            .max_by_key(|&(rows, channels)| rows.saturating_mul(channels))
            .unwrap_or_default();
        readings.retain(|&index| size(index) != channels || size(index) == rows);
    }
    let Some(&leader) = readings.first().or(clocks.first()) else {
        return Err("it holds no readings".into());
    };
    let groups = HashSet::<_>::from_iter(readings.iter().map(|&index| group(index)));
    // Some programs give each channel a group of its own.
    let is_one_set = is_picked || [1, readings.len()].contains(&groups.len());
    if !is_one_set || readings.iter().any(|&index| size(index) != size(leader)) {
        let all = listing(readings.iter().map(|&index| &entries[index]));
        return Err(format!("its vectors differ in length or group; choose a group with FILE:NAME, or some with `columns`: {all}").into());
    }
    let is_beside = |clock: &usize| groups.contains(group(*clock)) || time.contains(clock);
    if clocks.iter().any(is_beside) {
        clocks.retain(is_beside);
    }
    let odd = clocks
        .iter()
        .find(|&&clock| size(clock) != size(leader) && meaning(archive, clock).role == Role::Time)
        .copied();
    clocks.retain(|&clock| size(clock) == size(leader));
    let rows = size(leader);
    let note = odd.filter(|_| clocks.is_empty()).map(|odd| {
        format!("{} has {} values for {rows} rows, and is not read", entries[odd].name, size(odd))
    });
    vectors = [clocks, readings].concat();
    match archive.is_ordered() {
        true => vectors.sort(),
        false => vectors
            .sort_by(|&a, &b| alphanumeric_sort::compare_str(&entries[a].name, &entries[b].name)),
    }
    if rows.saturating_mul(vectors.len()) > MAX_VALUES {
        return Err(format!(
            "its {} vectors of {rows} values are more than the limit of {MAX_VALUES}",
            vectors.len()
        )
        .into());
    }
    crate::memory::check(rows * (vectors.len() + 1))?;
    let mut table = archive.side_by_side(&vectors)?;
    let owns = HashSet::<_>::from_iter(vectors.iter().map(|&index| entries[index].split().1));
    let column = |&index: &usize| {
        let (whole, own) = (&entries[index].name, entries[index].split().1);
        let is_known_by_group =
            owns.len() < vectors.len() && !meaning(archive, index).may_be_time();
        Column {
            name: if is_known_by_group { whole } else { own }.to_owned(),
            aliases: vec![whole.clone(), whole.replace('/', "."), own.to_owned()],
            units: Vec::from_iter(archive.units(index)),
            ..Column::default()
        }
    };
    table.columns = vectors.iter().map(column).collect();
    table.notes.extend(note);
    describe(archive, leader, &mut table)?;
    Ok(table)
}
