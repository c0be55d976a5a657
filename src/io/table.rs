//! A table as a file has it, and telling its readings from the columns that label its rows.

use ndarray::{Array2, ArrayView1, Axis};

use super::clock::{Clock, Meaning, Role, always_rises, is_whole};
use super::units::{Unit, is_blank, split_unit, without_brackets};
use super::{Fallible, Layout};
use crate::number::bounds;
use crate::ring::{Annulus, Field, even_step};

/// A first column must rise evenly for this many rows to be taken for time without a name.
const CLOCK_ROWS: usize = 8;
/// The most names that a message lists.
const MOST_NAMES: usize = 12;

/// The names of a field's second axis.
pub(super) const ACROSS: [&str; 5] = ["x", "angle", "theta", "phi", "azimuth"];

/// Columns of readings, each with its name.
pub type Channels = Vec<(String, Vec<f64>)>;

/// What a file says about one column.
#[derive(Clone, Debug, Default)]
pub(super) struct Column {
    /// Empty if it has none.
    pub name: String,
    /// Other names that pick it, as from a header of several lines.
    pub aliases: Vec<String>,
    /// The units that are stated apart from its name.
    pub units: Vec<String>,
    /// Whether it holds only words, or nothing.
    pub is_label: bool,
    /// Its first cell that is not a number, with its line.
    pub first_flaw: Option<String>,
}

impl Column {
    pub(super) fn meaning(&self) -> Meaning {
        Meaning::of(&self.name, &self.units)
    }

    /// The unit of its readings.
    fn unit(&self) -> Option<&str> {
        let (stem, bracketed) = split_unit(&self.name);
        // "Channel A" is not in amperes.
        let suffix = stem.rsplit_once([' ', '_', '/']).map(|(_, last)| last);
        let suffix =
            suffix.filter(|&last| (last.len() > 1 || last == "V") && Unit::parse(last).is_some());
        let stated =
            self.units.iter().map(|unit| without_brackets(unit)).chain(bracketed).chain(suffix);
        stated.filter(|unit| !is_blank(unit)).min_by_key(|unit| Unit::parse(unit).is_none())
    }
}

/// A `[time, column]` array, and whatever its file says about it.
#[derive(Debug)]
pub(super) struct Table {
    pub field: Field,
    pub columns: Vec<Column>,
    /// Its times, which are checked unless a rate replaces them.
    pub clock: Option<Clock>,
    /// The time's unit where a file states it away from the times, as in a preamble.
    pub time_unit: Option<String>,
    /// Each column's angle in degrees.
    pub angles: Option<Vec<f64>>,
    /// Whether cheap2rich wrote it, so that nothing about it has to be guessed.
    pub is_ours: bool,
    /// Whether its times are already those that the user named.
    pub has_chosen_time: bool,
    /// Whether a first column was taken for time only because it rises.
    pub has_guessed_time: bool,
    /// Whether the file puts its columns at positions that fall, or rise unevenly.
    pub has_odd_grid: bool,
    /// Whether its infinite values are an instrument's marks for readings out of range.
    pub has_over_range: bool,
    /// Where the ring lies, if it was binned from video.
    pub annulus: Option<Annulus>,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
}

impl Table {
    pub(super) fn new(values: Array2<f64>) -> Self {
        Self {
            columns: vec![Column::default(); values.ncols()],
            field: Field::new(values),
            clock: None,
            time_unit: None,
            angles: None,
            is_ours: false,
            has_chosen_time: false,
            has_guessed_time: false,
            has_odd_grid: false,
            has_over_range: false,
            annulus: None,
            notes: Vec::new(),
        }
    }

    pub(super) fn transpose(&mut self) {
        self.field.values = self.field.values.t().as_standard_layout().into_owned();
        (self.columns, self.clock) = (vec![Column::default(); self.field.cells()], None);
    }

    pub(super) fn values(&self, column: usize) -> ArrayView1<'_, f64> {
        self.field.values.column(column)
    }

    /// Each column's name, if there is a header.
    pub(super) fn column_names(&self) -> Option<Vec<String>> {
        let names = || self.columns.iter().map(|column| column.name.clone());
        self.columns.iter().any(|column| !column.name.is_empty()).then(|| names().collect())
    }

    /// A column's name, or else its number.
    fn title(&self, column: usize) -> String {
        let name = &self.columns[column].name;
        if name.is_empty() { format!("column {column}") } else { name.clone() }
    }

    /// The column with this name, in any letter case and with or without its unit, or else this number.
    pub(super) fn find(&self, wanted: &str) -> Fallible<usize> {
        let (wanted, lower) = (wanted.trim(), wanted.trim().to_lowercase());
        let tests: [&dyn Fn(&String) -> bool; 3] =
            [&|name| name == wanted, &|name| name.to_lowercase() == lower, &|name| {
                split_unit(name).0.to_lowercase() == lower
            }];
        let having = |test: &dyn Fn(&String) -> bool| {
            let passes = |column: &Column| test(&column.name) || column.aliases.iter().any(test);
            Vec::from_iter((0..self.columns.len()).filter(|&index| passes(&self.columns[index])))
        };
        match (
            &tests.into_iter().map(having).find(|found| !found.is_empty()).unwrap_or_default()[..],
            wanted.parse(),
        ) {
            (&[only], _) => Ok(only),
            ([], Ok(number)) if number < self.field.cells() => Ok(number),
            ([], _) => {
                let known = self
                    .column_names()
                    .map_or(format!("0 to {}", self.field.cells() - 1), |names| names.join(", "));
                Err(format!("it has no column {wanted:?}; its columns are {known}").into())
            }
            _ => Err(format!(
                "more than one of its columns is named {wanted:?}; give a number, counted from 0"
            )
            .into()),
        }
    }

    /// Drops the columns of words, and those that only number the rows.
    pub(super) fn drop_labels(&mut self) {
        self.keep(&Vec::from_iter(
            (0..self.field.cells()).filter(|&column| !self.is_label(column)),
        ));
    }

    fn is_label(&self, index: usize) -> bool {
        let column = &self.columns[index];
        // pandas leaves its index without a name, in a header that names the rest.
        let is_named = !column.name.is_empty()
            || index == 0 && self.columns.last().is_some_and(|last| !last.name.is_empty());
        column.is_label || is_named && column.meaning().is_counter(&column.name, self.values(index))
    }

    /// A column as times.
    pub(super) fn clock_in(&self, index: usize) -> Clock {
        self.clock_of(self.values(index).to_vec(), self.title(index), self.columns[index].meaning())
    }

    pub(super) fn clock_of(&self, values: Vec<f64>, name: String, meaning: Meaning) -> Clock {
        let mut units = meaning.units;
        units.extend(self.time_unit.clone().filter(|_| units.is_empty()));
        Clock { values, name, units }
    }

    /// Takes out the time, and keeps the columns of readings that `layout` asks for, or else all.
    /// Returns up to `spare` of the other columns of readings, with their names.
    pub(super) fn arrange(&mut self, layout: &Layout, spare: usize) -> Fallible<Channels> {
        let picked: Vec<_> =
            layout.columns.iter().map(|name| self.find(name)).collect::<Fallible<_>>()?;
        let chosen = layout.time.as_ref().filter(|_| !self.is_ours && !self.has_chosen_time);
        let chosen = chosen.map(|name| self.find(name)).transpose()?;
        let mut clocks = self.named_clocks(&picked);
        match chosen {
            Some(chosen) => clocks.insert(0, chosen),
            None if layout.rate.is_none() => self.check_clocks_agree(&clocks)?,
            None => {}
        }
        let has_times = |column: &usize| self.values(*column).iter().any(|time| time.is_finite());
        let mut time = clocks.iter().copied().find(has_times);
        if clocks.is_empty() && !self.is_ours {
            let first = (0..self.field.cells()).find(|&column| !self.is_label(column));
            clocks.extend(
                first.filter(|first| !picked.contains(first) && self.looks_like_a_clock(*first)),
            );
            self.has_guessed_time = !clocks.is_empty();
            if let Some(&first) = clocks.first() {
                // A name that is not understood may end in a unit, and each channel may have a copy.
                let Column { name, units, .. } = &mut self.columns[first];
                units.extend(name.rsplit_once([',', '/']).map(|(_, unit)| unit.trim().to_owned()));
                let is_copy = |other: &usize| {
                    !picked.contains(other) && self.values(*other) == self.values(first)
                };
                clocks.extend((first + 1..self.field.cells()).filter(is_copy));
            }
            // Whole numbers without a name or a unit may count steps.
            time = clocks.first().copied().filter(|&column| {
                let has_unit =
                    layout.time_unit.is_some() || !self.clock_in(column).units.is_empty();
                has_unit || !is_whole(self.values(column))
            });
        }
        if let Some(time) = time {
            self.clock = Some(self.clock_in(time));
        } else if self.clock.is_none() && layout.rate.is_none() {
            let flaw = clocks.iter().find_map(|&column| self.columns[column].first_flaw.as_ref());
            self.notes
                .extend(flaw.map(|flaw| format!("its times are not read ({flaw}); give `rate`")));
        }
        let is_no_reading =
            |column: &usize| clocks.contains(column) || self.columns[*column].is_label;
        if let Some(column) = picked.iter().copied().find(is_no_reading) {
            return Err(format!(
                "column {column}, counted from 0, holds the time or words, and not readings"
            )
            .into());
        }
        let rest = (0..self.field.cells())
            .filter(|column| !is_no_reading(column) && !self.is_label(*column));
        let kept = if picked.is_empty() { rest.clone().collect() } else { picked };
        let others =
            rest.filter(|column| !layout.columns.is_empty() && !kept.contains(column)).take(spare);
        let others =
            others.map(|column| (self.title(column), self.values(column).to_vec())).collect();
        self.keep(&kept);
        self.unify_units();
        Ok(others)
    }

    /// The columns whose names and values say that they are times, the likeliest first.
    fn named_clocks(&self, picked: &[usize]) -> Vec<usize> {
        let judge = |(index, column): (usize, &Column)| {
            let meaning =
                (!column.name.is_empty() || !column.units.is_empty()).then(|| column.meaning())?;
            let is_free = meaning.role == Role::Time || !picked.contains(&index);
            (is_free && meaning.is_time(self.values(index))).then_some((index, meaning))
        };
        let mut clocks = Vec::from_iter(self.columns.iter().enumerate().filter_map(judge));
        if clocks.len() > 1 {
            // Beside another clock, a "T" that rises is a thermometer.
            clocks.retain(|(index, meaning)| {
                self.columns[*index].name != "T" || !meaning.units.is_empty()
            });
            // A solver's CPU time and a logger's coarse stamps are uneven.
            let is_uneven = |index: usize| even_step(&self.values(index).to_vec()).is_none();
            let is_computers =
                |index: usize| self.columns[index].name.to_lowercase().contains("cpu");
            clocks.sort_by_cached_key(|&(index, ref meaning)| {
                (is_computers(index), is_uneven(index), meaning.role)
            });
        }
        clocks.into_iter().map(|(index, _)| index).collect()
    }

    /// Where each channel has its own time column, they must be the same.
    fn check_clocks_agree(&self, clocks: &[usize]) -> Fallible {
        let own = |column: usize| self.columns[column].name.rsplit('/').next();
        let [first, others @ ..] = clocks else { return Ok(()) };
        let times = self.values(*first);
        let step = (times[times.len() - 1] - times[0]).abs() / times.len() as f64;
        let differs = |&&other: &&usize| {
            own(other) == own(*first)
                && times.iter().zip(self.values(other)).any(|(a, b)| (a - b).abs() > 0.5 * step)
        };
        others.iter().find(differs).map_or(Ok(()), |other| Err(format!(
            "its channels have different times, in columns {first} and {other}, counted from 0; choose one with `time`"
        ).into()))
    }

    fn looks_like_a_clock(&self, column: usize) -> bool {
        let last = self.field.cells() - 1;
        self.field.rows() >= CLOCK_ROWS
            && column < last
            && always_rises(self.values(column))
            && [column + 1, last].iter().all(|&other| !always_rises(self.values(other)))
            && (self.columns[column].name.is_empty() && self.clock.is_none()
                || even_step(&self.values(column).to_vec()).is_some())
    }

    fn keep(&mut self, columns: &[usize]) {
        let (rows, width) = self.field.values.dim();
        if columns.iter().copied().eq(0..width) {
            return;
        }
        let values = std::mem::take(&mut self.field.values);
        self.field.values = if !columns.is_sorted_by(|a, b| a < b) || !values.is_standard_layout() {
            values.select(Axis(1), columns).as_standard_layout().into_owned()
        } else {
            // In place, because a log can fill most of the memory.
            let mut all = values.into_raw_vec_and_offset().0;
            for row in 0..rows {
                for (place, &column) in (row * columns.len()..).zip(columns) {
                    all[place] = all[row * width + column];
                }
            }
            all.truncate(rows * columns.len());
            Array2::from_shape_vec((rows, columns.len()), all).expect("each row was copied")
        };
        self.columns = columns.iter().map(|&column| self.columns[column].clone()).collect();
        self.angles =
            self.angles.take().map(|angles| columns.iter().map(|&column| angles[column]).collect());
    }

    /// Brings columns of one dimension to their most common unit, and names any that differ otherwise.
    fn unify_units(&mut self) {
        let stated = Vec::from_iter(self.columns.iter().map(Column::unit));
        let share = |unit: &&Option<&str>| {
            std::cmp::Reverse(stated.iter().filter(|other| other == unit).count())
        };
        let Some(&Some(usual)) =
            stated.iter().take(MOST_NAMES).filter(|unit| unit.is_some()).min_by_key(share)
        else {
            return;
        };
        let known = Vec::from_iter(stated.iter().map(|unit| Unit::parse((*unit)?)));
        let target = Unit::parse(usual);
        let differs = |&column: &usize| {
            stated[column]
                .is_some_and(|unit| unit != usual && (target.is_none() || known[column] != target))
        };
        let odd = Vec::from_iter((0..stated.len()).filter(differs));
        let describe = |&column: &usize| {
            format!("{} is in {}", self.title(column), stated[column].unwrap_or_default())
        };
        let listed = Vec::from_iter(odd.iter().take(MOST_NAMES).map(describe)).join(", ");
        let converts = |to: &Unit| {
            odd.iter()
                .all(|&column| known[column].is_some_and(|unit| unit.dimension == to.dimension))
        };
        if let Some(to) = target.filter(converts).filter(|_| !odd.is_empty()) {
            for (column, from) in odd.iter().filter_map(|&column| Some((column, known[column]?))) {
                self.field.values.column_mut(column).mapv_inplace(|value| from.convert(value, to));
            }
            self.notes.push(format!("{listed}; every column is read in {usual}"));
        } else if !odd.is_empty() {
            let is_measured = known.iter().any(Option::is_some);
            let note = format!(
                "its columns' units differ and are not converted: {listed}, and others are in {usual}"
            );
            return self.notes.extend(is_measured.then_some(note));
        }
        self.field.units = Some(usual.to_owned());
    }

    /// Gives each reading out of range its column's extreme, which is where the gauge clips.
    pub(super) fn clip_over_range(&mut self) {
        let mut clipped = Vec::new();
        for index in (0..self.field.cells()).filter(|_| self.has_over_range) {
            let mut column = self.field.values.column_mut(index);
            let [low, high] = bounds(column.iter().copied().filter(|value| value.is_finite()));
            let marks = column.iter_mut().filter(|value| value.is_infinite());
            let rail = |value: f64| if low <= high { value.clamp(low, high) } else { f64::NAN };
            let count = marks.map(|value| *value = rail(*value)).count();
            clipped.extend((count > 0).then(|| format!("{count} of {}", self.title(index))));
        }
        if !clipped.is_empty() {
            clipped.truncate(MOST_NAMES);
            self.notes.push(format!(
                "readings out of range are taken as clipped: {}",
                clipped.join(", ")
            ));
        }
    }
}
