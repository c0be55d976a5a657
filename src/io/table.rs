//! A table as a file has it, and telling its readings from the columns that label its rows.

use ndarray::{Array2, ArrayView1, Axis};

use super::{Fallible, Layout};
use crate::ring::{Field, even_step};

/// A first column must rise evenly for this many rows to be taken for time without a name.
const CLOCK_ROWS: usize = 8;

/// A `[time, column]` array, and whatever its file says about it.
#[derive(Debug)]
pub(super) struct Table {
    pub field: Field,
    /// The times as the file has them. They are checked unless a rate replaces them.
    pub times: Option<Vec<f64>>,
    /// Each column's angle in degrees.
    pub angles: Option<Vec<f64>>,
    /// Each line of a header, with a word for each column.
    pub headers: Vec<Vec<String>>,
    /// The columns that hold only words, or nothing.
    pub labels: Vec<usize>,
    /// Whether cheap2rich wrote it, so that nothing about it has to be guessed.
    pub is_ours: bool,
    /// Whether its times are already those that the user named.
    pub has_chosen_time: bool,
    /// Whether a first column was taken for time only because it rises.
    pub has_guessed_time: bool,
    /// Whether the file puts its columns at positions that fall, or rise unevenly.
    pub has_odd_grid: bool,
}

impl Table {
    pub(super) fn new(values: Array2<f64>) -> Self {
        Self {
            field: Field::new(values),
            times: None,
            angles: None,
            headers: Vec::new(),
            labels: Vec::new(),
            is_ours: false,
            has_chosen_time: false,
            has_guessed_time: false,
            has_odd_grid: false,
        }
    }

    pub(super) fn transpose(&mut self) {
        self.field.values = self.field.values.t().as_standard_layout().into_owned();
        (self.headers, self.labels) = (Vec::new(), Vec::new());
    }

    fn names(&self, column: usize) -> impl Iterator<Item = &str> {
        self.headers.iter().map(move |header| header[column].as_str())
    }

    /// Each column's name, if there is a header.
    pub(super) fn column_names(&self) -> Option<&Vec<String>> {
        let distinct = |header: &&Vec<String>| {
            header
                .iter()
                .filter(|name| !name.is_empty())
                .collect::<std::collections::HashSet<_>>()
                .len()
        };
        self.headers.iter().rev().max_by_key(distinct)
    }

    /// The column with this name, in any letter case and with or without its unit, or else this number.
    pub(super) fn find(&self, wanted: &str) -> Fallible<usize> {
        let wanted = wanted.trim();
        let tests: [&dyn Fn(&str) -> bool; 3] = [
            &|name| name == wanted,
            &|name| name.to_lowercase() == wanted.to_lowercase(),
            &|name| without_unit(name).to_lowercase() == wanted.to_lowercase(),
        ];
        let having = |test| {
            Vec::from_iter((0..self.field.cells()).filter(|&column| self.names(column).any(test)))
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

    /// If a column's header says that it is time, the seconds in its unit.
    pub(super) fn clock_unit(&self, column: usize) -> Option<f64> {
        let rises = || {
            self.field.values.column(column).windows(2).into_iter().all(|pair| pair[1] > pair[0])
        };
        // A bare "T" is time only if it behaves as time does.
        let line = self.names(column).position(|name| {
            time_unit(name).is_some() && (!name.eq_ignore_ascii_case("t") || rises())
        })?;
        time_unit(&self.names(column).skip(line).collect::<Vec<_>>().join(" "))
    }

    /// Drops the columns of words, and a first one that only numbers the rows.
    pub(super) fn drop_labels(&mut self) {
        self.keep(&Vec::from_iter(
            (0..self.field.cells()).filter(|&column| !self.is_label(column)),
        ));
    }

    fn is_label(&self, column: usize) -> bool {
        let is_index_name = |name: &str| {
            ["", "index", "row", "sample", "n", "unnamed: 0"]
                .contains(&name.to_lowercase().as_str())
        };
        let counts = || {
            self.field.values.column(0).windows(2).into_iter().all(|pair| pair[1] - pair[0] == 1.0)
        };
        self.labels.contains(&column)
            || (column == 0 && self.names(0).any(is_index_name) && counts())
    }

    /// Takes out the time, and keeps the columns of readings that `layout` asks for, or else all.
    pub(super) fn arrange(&mut self, layout: &Layout) -> Fallible {
        let all = || 0..self.field.cells();
        let mut clocks: Vec<_> =
            all().filter_map(|column| Some((column, self.clock_unit(column)?))).collect();
        if let Some(name) = layout.time.as_ref().filter(|_| !self.is_ours && !self.has_chosen_time)
        {
            let column = self.find(name)?;
            let words = self.names(column).collect::<Vec<_>>().join(" ");
            clocks.insert(0, (column, time_unit(&format!("time {words}")).unwrap_or(1.0)));
        }
        let first = all().find(|&column| !self.is_label(column));
        let is_picked = |column: usize| {
            layout.columns.iter().any(|name| self.find(name).is_ok_and(|picked| picked == column))
        };
        let unnamed = first.filter(|&column| {
            clocks.is_empty()
                && !self.is_ours
                && !is_picked(column)
                && self.looks_like_a_clock(column)
        });
        self.has_guessed_time = unnamed.is_some();
        let is_clock =
            |column: usize| unnamed == Some(column) || clocks.iter().any(|clock| clock.0 == column);
        let kept: Vec<_> = match layout.columns.is_empty() {
            true => all().filter(|&column| !self.is_label(column) && !is_clock(column)).collect(),
            false => layout.columns.iter().map(|name| self.find(name)).collect::<Fallible<_>>()?,
        };
        if let Some(&column) =
            kept.iter().find(|&&column| is_clock(column) || self.labels.contains(&column))
        {
            return Err(format!(
                "column {column}, counted from 0, holds the time or words, and not readings"
            )
            .into());
        }
        // Dates and clock times are not read, and a count of rows is no time base.
        let values = |column: usize| self.field.values.column(column);
        let unnamed = unnamed
            .filter(|&column| values(column)[1] - values(column)[0] != 1.0)
            .map(|column| (column, 1.0));
        let clock = clocks
            .into_iter()
            .chain(unnamed)
            .find(|clock| values(clock.0).iter().any(|time| time.is_finite()));
        if let Some((column, seconds)) = clock {
            self.times = Some(values(column).iter().map(|time| time * seconds).collect());
        }
        self.keep(&kept);
        Ok(())
    }

    fn looks_like_a_clock(&self, column: usize) -> bool {
        let is_even = |values: ArrayView1<f64>| even_step(&values.to_vec()).is_some();
        let last = self.field.cells() - 1;
        self.times.is_none()
            && self.field.rows() >= CLOCK_ROWS
            && self.field.values.column(column).windows(2).into_iter().all(|pair| pair[1] > pair[0])
            && [column + 1, last].iter().all(|&other| {
                other <= last
                    && !self
                        .field
                        .values
                        .column(other)
                        .windows(2)
                        .into_iter()
                        .all(|pair| pair[1] > pair[0])
            })
            && (self.headers.is_empty() || is_even(self.field.values.column(column)))
    }

    fn keep(&mut self, columns: &[usize]) {
        if !columns.iter().copied().eq(0..self.field.cells()) {
            self.field.values =
                self.field.values.select(Axis(1), columns).as_standard_layout().into_owned();
            self.headers.iter_mut().for_each(|header| {
                *header = columns.iter().map(|&column| header[column].clone()).collect()
            });
            self.angles = self
                .angles
                .take()
                .map(|angles| columns.iter().map(|&column| angles[column]).collect());
            self.labels.clear();
        }
    }
}

/// "P1" from "P1 (bar)" or "P1 [bar]".
pub(super) fn without_unit(name: &str) -> &str {
    name.split(['(', '[']).next().unwrap_or(name).trim()
}

/// If a column's name says that it is time, the seconds in its unit; 1 where it gives none.
pub(super) fn time_unit(name: &str) -> Option<f64> {
    let lower = name.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let (first, unit) = (words.next()?, words.next_back());
    let seconds = match unit {
        None | Some("s" | "sec" | "seconds") => Some(1.0),
        Some("min") => Some(60.0),
        Some("ms" | "msec") => Some(1e-3),
        Some("us" | "usec" | "µs" | "μs") => Some(1e-6),
        Some("ns") => Some(1e-9),
        Some(_) => None,
    };
    match first {
        "time" | "timestamp" | "seconds" => seconds.or(Some(1.0)),
        // "T (K)", "T 1" and "T min" are thermometers.
        "t" => seconds.filter(|&seconds| seconds <= 1.0),
        _ => None,
    }
}
