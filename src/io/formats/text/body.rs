//! The rows of a text table. Each block of lines is parsed on its own, and the parts are joined.

use super::decimal;
use super::head::Head;
use super::lines::{Line, OVERLOAD, count_numbers, filled_width, is_comment, is_word, number};
use crate::io::clock::Role;
use crate::io::units::is_among;
use crate::memory;

/// Whether a number's comma could group thousands, as in 1,200 but not 0,200 or 1,2.
pub(super) fn may_group_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '−']).split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// Fills a row from a line, and gives its length and whether a number has a point. A column that has
/// had `words` must have one again.
fn read_plain(
    text: &[u8],
    separator: u8,
    words: &[Option<String>],
    row: &mut [f64],
) -> Option<(usize, bool)> {
    let is_padding = |byte: &u8| *byte == b' ' || *byte == b'\t' && separator == b' ';
    let (mut rest, mut has_point) = (text, false);
    let skip_padding = |rest: &mut &[u8]| {
        while rest.first().is_some_and(is_padding) {
            *rest = &rest[1..];
        }
    };
    for (column, (word, value)) in words.iter().zip(row).enumerate() {
        if column > 0 {
            if rest.first() != Some(&separator) && separator != b' ' {
                skip_padding(&mut rest);
            }
            rest.split_off_first().filter(|&byte| *byte == separator || is_padding(byte))?;
        }
        skip_padding(&mut rest);
        let number = decimal::leading(rest);
        let length = if word.is_none() {
            let (number, length, point) = number.filter(|number| number.0.abs() < OVERLOAD)?;
            (*value, has_point) = (number, has_point | point);
            length
        } else {
            let end =
                rest.iter().position(|byte| *byte == separator || b"\"\r\n\t#%".contains(byte))?;
            let is_number = number.is_some_and(|(_, length, _)| {
                rest[length..end.max(length)].trim_ascii().is_empty()
            });
            (!is_number && end > 0).then_some(end)?
        };
        rest = &rest[length..];
    }
    let end =
        rest.iter().position(|byte| !(is_padding(byte) || *byte == separator || *byte == b'\r'))?;
    (rest[end] == b'\n').then_some((text.len() - rest.len() + end + 1, has_point))
}

/// What every block is parsed by.
pub(super) struct Rules<'a> {
    head: &'a Head,
    /// The columns of remarks, and those named as the time, whose dates are not read.
    takes_any_text: Vec<bool>,
    /// Whether the first rows show that commas mark decimals.
    has_decimal_commas: bool,
    /// Whether a line of separators alone may be a row of missing readings.
    has_dropouts: bool,
    /// The names, if they may come again above each segment. The times then show any gap.
    repeated: Option<&'a [String]>,
    is_log: bool,
}

impl<'a> Rules<'a> {
    pub(super) fn new(head: &'a Head, is_log: bool) -> Self {
        let is_clock =
            Vec::from_iter(head.columns.iter().map(|column| column.meaning().role == Role::Time));
        let mut cells = head.body.iter().flat_map(|row| &row.cells);
        let has_decimal_commas = head.separator != b','
            && cells.any(|cell| {
                cell.contains(',') && !may_group_thousands(cell) && number(cell).is_some()
            });

        let has_times = head.body[0].cells.iter().zip(&head.columns).any(|(cell, column)| {
            column.meaning().may_be_time() && number(cell).is_some_and(f64::is_finite)
        });
        let has_remarks = |column: usize| {
            let mut cells = head.body.iter().filter_map(|row| row.cells.get(column));
            head.is_wordy[column] && cells.any(|cell| number(cell).is_none() && is_word(cell))
        };
        Self {
            head,
            // With a time column, a row without readings would still have its time.
            has_dropouts: is_log && !is_clock.contains(&true),
            takes_any_text: (0..is_clock.len())
                .map(|column| is_clock[column] || has_remarks(column))
                .collect(),
            has_decimal_commas,
            repeated: head.names.filter(|_| has_times).map(|names| &head.preamble[names].cells[..]),
            is_log,
        }
    }
}

/// Some consecutive rows, and the first line on which each notable thing was seen.
#[derive(Default)]
pub(super) struct Body {
    pub values: Vec<f64>,
    /// For each column, its first word and its first gap, as complaints.
    pub words: Vec<Option<String>>,
    pub gaps: Vec<Option<String>>,
    /// Lines of separators alone: the first that a row follows, and those since the last row.
    pub inner_blank: Option<usize>,
    blanks: Vec<usize>,
    /// The first line of other text since the last row. Only a footer may be that.
    pub footer: Option<String>,
    pub has_empty_cells: bool,
    /// Whether a cell is infinite, and whether one is a mark that only instruments write.
    pub has_infinity: bool,
    pub has_over_range: bool,
    has_point: bool,
    /// The first number with a comma, and whether any comma cannot group thousands.
    pub comma: Option<String>,
    pub has_decimal_comma: bool,
    /// The lines of separators and the other text that came before the first row.
    leading: (Vec<usize>, Option<String>),
    /// Whether the names came again before the first row.
    starts_a_segment: bool,
    /// Whether the text ends in the middle of a row.
    pub is_cut: bool,
}

impl Body {
    pub(super) fn new(width: usize) -> Self {
        Self { words: vec![None; width], gaps: vec![None; width], ..Self::default() }
    }

    pub(super) fn parse(rules: &Rules, text: &[u8], mut line: usize) -> Result<Self, String> {
        let mut body = Self::new(rules.head.columns.len());
        body.values.reserve(text.len() / 8);
        let is_translated = rules.has_decimal_commas && !text.contains(&b'.');
        let translated = is_translated.then(|| {
            Vec::from_iter(text.iter().map(|&byte| if byte == b',' { b'.' } else { byte }))
        });
        let (plain, mut at) = (translated.as_deref().unwrap_or(text), 0);
        while at < text.len() {
            // The first row sets what is recorded of words and marks, and so takes the long way.
            let is_usual = rules.is_log
                && !body.values.is_empty()
                && body.blanks.is_empty()
                && body.footer.is_none();
            if let Some(length) =
                is_usual.then(|| body.take_plain(rules, &plain[at..], is_translated)).flatten()
            {
                (at, line) = (at + length, line + 1);
                continue;
            }
            let Line { cells, length, breaks } = Line::split(&text[at..], rules.head.separator);
            let is_short = count_numbers(&cells) > 0 && cells.len() < rules.head.least_cells;
            body.is_cut = rules.is_log && is_short && text[at + length - 1] != b'\n';
            if !body.is_cut {
                body.take(rules, &cells, line)?;
            }
            (at, line) = (at + length, line + breaks);
        }
        Ok(body)
    }

    /// Takes a line of ordinary numbers, and gives its length. It leaves any other line alone.
    fn take_plain(&mut self, rules: &Rules, text: &[u8], is_translated: bool) -> Option<usize> {
        let before = self.values.len();
        self.values.resize(before + self.words.len(), f64::NAN);
        let read = read_plain(text, rules.head.separator, &self.words, &mut self.values[before..]);
        match read {
            Some((_, has_point)) => self.has_point |= has_point && !is_translated,
            None => self.values.truncate(before),
        }
        read.map(|(length, _)| length)
    }

    fn take(&mut self, rules: &Rules, cells: &[String], line: usize) -> Result<(), String> {
        let (head, width, filled) = (rules.head, rules.head.columns.len(), filled_width(cells));
        if filled == 0 {
            let may_be_a_dropout = cells.len() >= width.max(2) && rules.has_dropouts;
            self.blanks.extend(may_be_a_dropout.then_some(line));
            return Ok(());
        } else if is_comment(cells) {
            return Ok(());
        } else if rules.repeated == Some(cells) {
            (self.footer, self.starts_a_segment) =
                (None, self.starts_a_segment || self.values.is_empty());
            return Ok(());
        }
        let cell = |column: usize| cells.get(column).map_or("", String::as_str);
        let complaint = |column: usize| {
            format!("line {line}, column {}: {:?} is not a number", column + 1, cell(column))
        };
        let has_remarks = filled <= head.named_cells
            && count_numbers(cells.get(width..).unwrap_or_default()) == 0;
        let is_misshapen = cells.len() < head.least_cells || filled > width && !has_remarks;
        let starts_with_word =
            number(&cells[0]).is_none() && !cells[0].starts_with(|c: char| c.is_ascii_digit());
        let is_summary = is_among(&cells[0].to_lowercase(), "total totals sum mean average");
        if starts_with_word && (is_misshapen || !head.is_wordy[0] || is_summary) {
            self.footer.get_or_insert_with(|| complaint(0));
            return Ok(());
        } else if is_misshapen {
            return Err(format!(
                "line {line} has {} columns, but the table has {width}",
                cells.len()
            ));
        }
        self.start_row(width)?;
        for column in 0..width {
            let cell = cell(column);
            let value = number(cell);
            self.values.push(value.unwrap_or(f64::NAN));
            self.has_empty_cells |= cell.is_empty();
            match value {
                None if is_word(cell) || rules.takes_any_text[column] => {
                    _ = self.words[column].get_or_insert_with(|| complaint(column))
                }
                None => return Err(complaint(column)),
                Some(value) if value.is_nan() => {
                    _ = self.gaps[column].get_or_insert_with(|| complaint(column))
                }
                Some(value) if value.is_infinite() => {
                    self.has_infinity = true;
                    self.has_over_range |=
                        !cell.trim_start_matches(['+', '-']).eq_ignore_ascii_case("inf");
                }
                Some(_) if cell.contains(',') => {
                    self.comma.get_or_insert_with(|| format!("line {line}: {cell:?}"));
                    self.has_decimal_comma |= !may_group_thousands(cell);
                }
                Some(_) => self.has_point |= cell.contains('.'),
            }
        }
        Ok(())
    }

    /// Settles the lines since the last row, now that another follows.
    fn start_row(&mut self, width: usize) -> Result<(), String> {
        let (blanks, footer) = (std::mem::take(&mut self.blanks), self.footer.take());
        if self.values.is_empty() {
            self.leading = (blanks, footer);
            return Ok(());
        }
        self.inner_blank = self.inner_blank.or(blanks.first().copied());
        self.values.extend(std::iter::repeat_n(f64::NAN, width * blanks.len()));
        footer.map_or(Ok(()), Err)
    }

    /// Adds the next block's rows.
    pub(super) fn append(&mut self, mut next: Self) -> Result<(), String> {
        self.blanks.append(&mut next.leading.0);
        self.footer = self.footer.take().filter(|_| !next.starts_a_segment).or(next.leading.1);
        self.is_cut = next.is_cut;
        if !next.values.is_empty() {
            self.start_row(self.words.len())?;
            // Text between the header and the first row was already judged, so this is a damaged row.
            self.leading.1.take().map_or(Ok(()), Err)?;
        }
        memory::reserve(&mut self.values, next.values.len()).map_err(|cause| cause.to_string())?;
        self.values.extend(next.values);
        self.blanks.extend(next.blanks);
        self.footer = self.footer.take().or(next.footer);
        let theirs = next.words.into_iter().chain(next.gaps).chain([next.comma]);
        let ours = self.words.iter_mut().chain(&mut self.gaps).chain([&mut self.comma]);
        ours.zip(theirs).for_each(|(ours, theirs)| *ours = ours.take().or(theirs));
        self.inner_blank = self.inner_blank.or(next.inner_blank);
        self.has_empty_cells |= next.has_empty_cells;
        self.has_infinity |= next.has_infinity;
        self.has_over_range |= next.has_over_range;
        self.has_point |= next.has_point;
        self.has_decimal_comma |= next.has_decimal_comma;
        match self.comma.as_ref().filter(|_| self.has_point) {
            Some(cell) => Err(format!(
                "{cell} is ambiguous, because the table has both points and commas in its numbers"
            )),
            None => Ok(()),
        }
    }
}
