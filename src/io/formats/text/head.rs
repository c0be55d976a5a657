//! Finding the table in the start of a text: its separator, its width, its first row and its header.

use std::collections::{BTreeMap, HashSet};

use super::lines::{Block, Line, count_numbers, filled_width, is_comment, is_word, number};
use crate::io::clock::{Meaning, Role, words};
use crate::io::table::Column;
use crate::io::units::{Unit, is_among, is_blank, split_unit};

/// The lines that are looked at.
const SAMPLE_LINES: usize = 2000;
/// In order of preference where they split a table equally well. A space stands for any blanks.
const SEPARATORS: [u8; 5] = *b";\t,| ";
/// Up to this many rows of numbers in a row, above a header, are part of the preamble.
const PREAMBLE_ROWS: usize = 3;
/// The most lines of names and units, and of other text between them and the table.
const HEADER_LINES: usize = 4;
/// The most lines with a cell for each column, which may be settings for each.
const FULL_LINES: usize = 32;

/// A line that is not blank.
pub(super) struct Row {
    pub cells: Vec<String>,
    pub line: usize,
    pub offset: usize,
    numbers: usize,
    words: usize,
}

/// The start of a text, and where its table lies.
pub(super) struct Head {
    pub separator: u8,
    pub columns: Vec<Column>,
    /// The fewest cells that a row may have.
    pub least_cells: usize,
    /// The cells that the header names. Any past the table's columns may hold remarks.
    pub named_cells: usize,
    /// Which columns hold words.
    pub is_wordy: Vec<bool>,
    /// Which are no part of the table, but notes beside some of its rows.
    pub is_aside: Vec<bool>,
    /// What stands above the table, and the first rows of that.
    pub preamble: Vec<Row>,
    pub body: Vec<Row>,
    /// The header's line of names, among the preamble's.
    pub names: Option<usize>,
}

fn rows(block: &Block, separator: u8) -> Vec<Row> {
    let (mut rows, mut offset, mut line) = (Vec::new(), 0, block.first_line);
    while offset < block.bytes.len() && rows.len() < SAMPLE_LINES {
        let Line { cells, length, breaks } = Line::split(&block.bytes[offset..], separator);
        if filled_width(&cells) > 0 {
            let numbers = if is_comment(&cells) { 0 } else { count_numbers(&cells) };
            let words = cells.iter().filter(|cell| number(cell).is_none()).count();
            rows.push(Row { cells, line, offset, numbers, words });
        }
        (offset, line) = (offset + length, line + breaks);
    }
    rows
}

/// The count of cells whose lines hold the most numbers, and how much that speaks for the separator.
fn usual_length(block: &Block, rows: &[Row], separator: u8) -> Option<(usize, usize)> {
    let is_joined = |cell: &String| {
        let is_numbers =
            cell.contains(' ') && cell.split_whitespace().all(|part| number(part).is_some());
        cell.contains([';', '\t']) && !is_word(cell) || is_numbers
    };
    let mut scores = BTreeMap::new();
    for row in rows.iter().filter(|row| row.numbers > 0) {
        // A line that another separator would split is little evidence for this one.
        let text = block.bytes[row.offset..].split(|&byte| byte == b'\n').next()?;
        let is_tangled = row.cells.iter().any(is_joined)
            || separator == b' ' && text.trim_ascii().contains(&b'\t');
        *scores.entry(row.cells.len()).or_insert(0) +=
            row.numbers * if is_tangled { 1 } else { 16 };
    }
    scores.into_iter().map(|(length, score)| (score, length)).max()
}

/// Columns side by side that most rows or the last leave empty, and that have words: names with their values.
fn find_asides(rows: &[&Row], length: usize) -> Vec<bool> {
    let cells = |column: usize| rows.iter().map(move |row| &row.cells[column]);
    let is_sparse = |column: usize| {
        let filled = || cells(column).map(|cell| !cell.is_empty());
        2 * filled().filter(|&is_filled| is_filled).count() <= rows.len()
            || filled().next_back() == Some(false)
    };
    let has_words = |&column: &usize| cells(column).any(|cell| number(cell).is_none());
    let columns = Vec::from_iter((0..length).map(|column| (column, is_sparse(column))));
    let judge = |run: &[(usize, bool)]| {
        vec![run[0].1 && run.len() > 1 && run.iter().any(|own| has_words(&own.0)); run.len()]
    };
    columns.chunk_by(|a, b| a.1 == b.1).flat_map(judge).collect()
}

impl Head {
    /// `None` if no line holds numbers. A header's line with names that are expected is the one with the names.
    pub(super) fn find(block: &Block, is_expected: fn(&str) -> bool) -> Option<Self> {
        let is_there = |&separator: &u8| separator == b';' || block.bytes.contains(&separator);
        let split = |separator| {
            let rows = rows(block, separator);
            usual_length(block, &rows, separator)
                .map(|(score, length)| (score, length, separator, rows))
        };
        let splits = SEPARATORS.into_iter().filter(is_there).filter_map(split);
        let (_, length, separator, mut rows) =
            splits.min_by_key(|split| std::cmp::Reverse(split.0))?;

        let usual =
            Vec::from_iter(rows.iter().filter(|row| row.numbers > 0 && row.cells.len() == length));
        let late = &usual[usual.len() / 2..];
        let mut is_aside = find_asides(&usual, length);
        let is_wordy = Vec::from_iter((0..length).map(|column| {
            let with =
                |test: fn(&str) -> bool| late.iter().filter(|row| test(&row.cells[column])).count();
            is_aside[column]
                || with(|cell| number(cell).is_none())
                    > with(|cell| number(cell).is_some_and(|value| !value.is_nan()))
        }));
        let width = late.iter().map(|row| filled_width(&row.cells)).max()?;
        let firsts =
            Vec::from_iter(late.iter().map(|row| number(&row.cells[0]).unwrap_or(f64::NAN)));
        let steps = || firsts.windows(2).map(|pair| pair[1] - pair[0]);
        let shape = Shape {
            width,
            is_wordy: &is_wordy,
            is_spaced: separator == b' ',
            first_rises: firsts.len() > 1 && steps().all(|step| step > 0.0),
            first_counts: firsts.len() > 1 && steps().all(|step| step == 1.0),
        };
        let start = shape.first_row(&rows)?;
        let body = rows.split_off(start);
        let filled =
            body.iter().filter(|row| row.cells.len() == length).map(|row| filled_width(&row.cells));
        let width = filled.fold(width, usize::max);

        let header = Shape { width, ..shape }.header(&rows);
        let is_above_units =
            |index: usize| header.iter().any(|(next, cells)| *next == index + 1 && is_units(cells));
        let rank = |(index, cells): &&(usize, Vec<String>)| {
            let names = || cells.iter().take(width).filter(|name| !name.is_empty());
            let is_timed = names().any(|name| Meaning::of(name, &[]).may_be_time());
            (
                names().filter(|name| is_expected(name)).count(),
                !is_units(&cells[..width.min(cells.len())]),
                HashSet::<_>::from_iter(names()).len(),
                is_above_units(*index),
                is_timed && index + HEADER_LINES >= rows.len(),
                *index,
            )
        };
        let names = header.iter().max_by_key(rank);
        let named_cells = names.map_or(0, |(_, cells)| filled_width(cells));
        let width = width.max(named_cells.min(length));
        let mut columns = vec![Column::default(); width];
        for (index, cells) in &header {
            let place = names.map(|names| index.cmp(&names.0));
            let states_units = names.is_some_and(|names| *index == names.0 + 1)
                && cells
                    .get(1)
                    .is_none_or(|cell| number(cell).is_none() || cell == "-" || cell.is_empty())
                || is_units(cells) && !cells.first().is_some_and(|first| is_units_title(first));
            for (column, cell) in columns.iter_mut().zip(cells).filter(|(_, cell)| !cell.is_empty())
            {
                if place.is_some_and(|place| place.is_eq()) {
                    column.name = cell.clone();
                    continue;
                }
                column.aliases.push(cell.clone());
                column.units.extend(
                    (states_units && number(cell).is_none() && !is_units_title(cell))
                        .then(|| cell.clone()),
                );
            }
        }
        for (column, is_aside) in columns.iter_mut().zip(&mut is_aside) {
            // pandas puts its index's name on a line of its own.
            if let Some(name) = column.aliases.iter().find(|alias| {
                column.name.is_empty() && is_time(alias) && Unit::parse(alias).is_none()
            }) {
                column.units.retain(|unit| unit != name);
                column.name = name.clone();
            }
            *is_aside &= column.name.is_empty();
        }
        let names = names.map(|names| names.0);
        // Remarks at a row's end may be left out, with their separators.
        let is_number = |cell: &String| number(cell).is_some_and(|value| !value.is_nan());
        let numeric = body.iter().filter_map(|row| row.cells.iter().rposition(is_number));
        let least_cells = (numeric.max()? + 1).min(width).min(length);
        Some(Self {
            separator,
            columns,
            least_cells,
            named_cells,
            is_wordy,
            is_aside,
            preamble: rows,
            body,
            names,
        })
    }
}

/// Whether at least half of a line's cells are units, and none names the time.
fn is_units(cells: &[String]) -> bool {
    let is_unit = |cell: &&String| {
        // A and H are more often channels than amperes and hours.
        let is_channel = is_among(&cell.to_lowercase(), "a h");
        is_blank(cell)
            || Unit::parse(cell).is_some() && !is_channel
            || matches!(split_unit(cell), ("", Some(_)))
    };
    let filled = || cells.iter().filter(|cell| !cell.is_empty());
    2 * filled().filter(is_unit).count() >= filled().count().max(1)
        && !filled().any(|cell| is_time(cell) && !is_unit(&cell))
}

/// Whether a cell says that its line has units.
pub(super) fn is_units_title(cell: &str) -> bool {
    words(cell).iter().any(|word| is_among(word, "unit units"))
}

fn is_time(name: &str) -> bool {
    Meaning::of(name, &[]).role == Role::Time
}

/// What the table's rows look like.
#[derive(Clone, Copy)]
struct Shape<'a> {
    width: usize,
    is_wordy: &'a [bool],
    is_spaced: bool,
    /// Whether its first column rises, and whether by one.
    first_rises: bool,
    first_counts: bool,
}

impl Shape<'_> {
    fn fits(self, row: &Row) -> bool {
        let mut cells = row.cells.iter().zip(self.is_wordy);
        row.numbers > 0
            && row.cells.len() >= self.width
            && cells.all(|(cell, &is_wordy)| is_wordy || number(cell).is_some())
            && !(self.is_wordy[0] && is_time(&row.cells[0]))
    }

    /// Whether a line has a word for each column, and no number.
    fn is_names(self, row: &Row) -> bool {
        let names = HashSet::<_>::from_iter(&row.cells[..self.width.min(row.cells.len())]);
        row.numbers == 0
            && row.words + 1 >= self.width.max(2)
            && names.len() == self.width
            && !is_comment(&row.cells)
    }

    /// The table's first row. A damaged row there counts as one, so that it is reported and not skipped.
    fn first_row(self, rows: &[Row]) -> Option<usize> {
        let fits = Vec::from_iter(rows.iter().map(|row| self.fits(row)));
        let (all, mut above, mut run) = (fits.iter().filter(|&&fits| fits).count(), 0, 0);
        let (mut floor, mut seen) = (0, HashSet::new());
        // A header ends the preamble, unless the table has begun, or it only repeats an earlier one.
        for (index, row) in rows.iter().enumerate() {
            (above, run) = if fits[index] { (above + 1, run + 1) } else { (above, 0) };
            let is_names = self.is_names(row);
            if run > PREAMBLE_ROWS || is_names && !seen.insert(&row.cells) && above > 0 {
                break;
            }
            // A line of units may look like one of names, and must not hide that.
            let is_text =
                above == 0 && row.numbers == 0 && row.words > 0 && !is_comment(&row.cells);
            if (is_names || is_text) && 2 * above < all && (above > 0 || !is_units(&row.cells)) {
                floor = index;
            }
        }
        let mut header: Option<&Row> = None;
        (floor..rows.len()).find(|&index| {
            let row = &rows[index];
            let is_heading = self.is_heading(row, header);
            let is_whole =
                row.cells.len() >= self.width && row.words + row.numbers + 1 >= self.width.max(2);
            header = header.or((is_whole && !is_comment(&row.cells)).then_some(row));
            !is_heading
        })
    }

    fn is_heading(self, row: &Row, header: Option<&Row>) -> bool {
        let (first, filled) = (&row.cells[0], filled_width(&row.cells));
        // pandas may name its columns with numbers, after an empty name for its index.
        let mut numbered = row.cells.iter().skip(usize::from(first.is_empty())).zip(0..);
        if header.is_none()
            && self.width > 1
            && (first.is_empty() && self.first_rises
                || numbered.all(|(cell, index)| *cell == index.to_string()))
        {
            true
        } else if self.fits(row) {
            false
        } else if row.numbers == 0 {
            row.words > 0 || row.cells.iter().any(|cell| cell == "-")
        } else if number(first).is_none()
            && is_word(first)
            && !first.starts_with(|c: char| c.is_ascii_digit())
        {
            // A setting is often the same for each channel, as readings are not.
            let is_setting = 2 * row.words >= filled.max(3)
                || filled > 2 && row.cells[1..filled].iter().all(|cell| *cell == row.cells[1]);
            header.is_none_or(|header| filled != self.width || is_setting || header.numbers > 0)
        } else {
            header.is_none() && (row.words >= row.numbers || filled == 1)
        }
    }

    /// The lines just above the table that have a cell for each column, from the top, with their places.
    fn header(self, preamble: &[Row]) -> Vec<(usize, Vec<String>)> {
        let (mut header, mut skipped) = (Vec::<(usize, Vec<String>)>::new(), 0);
        for (index, row) in preamble.iter().enumerate().rev() {
            let mut cells = self.aligned(row);
            // R and pandas may write no name at all for the rows' numbers.
            if self.first_counts
                && header.is_empty()
                && skipped == 0
                && cells.len() + 1 == self.width
                && self.width > 2
                && row.numbers == 0
            {
                cells.insert(0, String::new());
            }
            let own = &cells[..self.width.min(cells.len())];
            let (filled, numbers) =
                (own.iter().filter(|cell| !cell.is_empty()).count(), count_numbers(own));
            let is_timed = own.first().is_some_and(|first| is_time(first));
            let has_every_cell =
                cells.len() == self.width || !self.is_spaced && cells.len() > self.width;
            // A setting such as "Trigger time (ms), 5" names no column.
            let is_setting = numbers > 0
                && !is_timed
                && (skipped > 0 || self.width <= 2 && header.is_empty() && own[0].len() > 1);
            let is_full = has_every_cell && (2 * filled > self.width || is_timed) && !is_setting;
            if own.first().is_some_and(|first| first.ends_with(':')) {
                continue;
            } else if !is_full && is_units(own) && numbers == 0 && header.is_empty() {
                cells.truncate(if self.is_spaced { 1 } else { self.width });
                header.push((index, cells));
            } else if is_full {
                header.push((index, cells));
            } else if header.iter().any(|(_, cells)| !is_units(cells)) || skipped == HEADER_LINES {
                break;
            } else {
                skipped += 1;
            }
            if header.len() == FULL_LINES {
                break;
            }
        }
        header.reverse();
        header
    }

    /// A line's cells as names: without a comment's mark, and with units in brackets joined to their names.
    fn aligned(self, row: &Row) -> Vec<String> {
        let mut cells = row.cells.clone();
        let is_comment = is_comment(&cells);
        if is_comment {
            cells[0] = cells[0].trim_start_matches(['#', '%', ' ']).to_owned();
            cells.drain(..usize::from(self.is_spaced && cells[0].is_empty()));
        }
        if self.is_spaced && cells.len() > self.width {
            cells.dedup_by(|unit, name| {
                let is_unit = matches!(split_unit(unit), ("", Some(_)));
                name.extend(is_unit.then(|| format!(" {unit}")));
                is_unit
            });
        }
        // NumPy and OpenFOAM write a header as a comment, but most comments are sentences.
        let is_sentence = || match self.is_spaced {
            true => {
                cells.iter().any(|cell| ["in", "is", "of"].contains(&cell.as_str())) || {
                    let is_known = |name: &String| {
                        Meaning::of(name, &[]).role != Role::Reading
                            || name.eq_ignore_ascii_case("x")
                    };
                    !cells.first().is_some_and(is_known) && !is_units(&cells)
                }
            }
            false => self.width < 2 || cells.iter().any(|cell| cell.split(' ').count() > 3),
        };
        if is_comment && is_sentence() { Vec::new() } else { cells }
    }
}
