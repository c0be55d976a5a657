//! Cutting text into blocks, lines and cells, and reading a cell's number.

use std::borrow::Cow;
use std::io::Read;

use memchr::{memchr, memchr_iter, memrchr};

use crate::io::Fallible;

/// The bytes that one task parses.
const BLOCK: usize = 1 << 20;
/// A line may be as long as this.
const MAX_LINE: usize = 1 << 28;
/// A quoted cell may run over this many line breaks.
const MAX_BREAKS: usize = 20;
/// SCPI instruments write this for a reading out of range, and a little more for none at all.
pub(super) const OVERLOAD: f64 = 9.9e37;

/// Whole lines, and the number of the first.
pub(super) struct Block {
    pub bytes: Vec<u8>,
    pub first_line: usize,
}

/// Hands out a text in blocks, so that it is never held whole.
pub(super) struct Blocks<R> {
    reader: R,
    rest: Vec<u8>,
    next_line: usize,
}

impl<R: Read> Blocks<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader, rest: Vec::new(), next_line: 1 }
    }

    /// The next block, with at least `lines` lines if the text has them.
    pub(super) fn next(&mut self, lines: usize) -> Fallible<Option<Block>> {
        let mut bytes = std::mem::take(&mut self.rest);
        let end = loop {
            let wanted = BLOCK.max(bytes.len());
            bytes.reserve(wanted);
            let is_last = (&mut self.reader).take(wanted as u64).read_to_end(&mut bytes)? < wanted;
            if memchr(b'\n', &bytes).is_none() {
                // Some spreadsheets end their lines with a carriage return alone.
                let whole = bytes.len() - usize::from(!is_last);
                bytes[..whole]
                    .iter_mut()
                    .filter(|byte| **byte == b'\r')
                    .for_each(|byte| *byte = b'\n');
            }
            if is_last {
                break bytes.len();
            } else if bytes.len() >= MAX_LINE || memchr_iter(b'\n', &bytes).nth(lines).is_some() {
                break last_break(&bytes)
                    .ok_or("it has a line of over 256 MB, and is no text table")?;
            }
        };
        self.rest = bytes.split_off(end);
        let first_line = self.next_line;
        self.next_line += memchr_iter(b'\n', &bytes).count();
        Ok((!bytes.is_empty()).then_some(Block { bytes, first_line }))
    }
}

/// Past the last line break that is not inside quotes.
fn last_break(bytes: &[u8]) -> Option<usize> {
    let last = memrchr(b'\n', bytes)? + 1;
    let ends =
        std::iter::successors(Some(last), |&end| Some(memrchr(b'\n', &bytes[..end - 1])? + 1));
    let is_closed = |&end: &usize| memchr_iter(b'"', &bytes[..end]).count().is_multiple_of(2);
    ends.take(MAX_BREAKS).find(is_closed).or(Some(last))
}

/// The first line of some text, as trimmed cells.
pub(super) struct Line {
    pub cells: Vec<String>,
    /// The bytes and the line breaks that it takes up.
    pub length: usize,
    pub breaks: usize,
}

impl Line {
    /// A space as the `separator` stands for any blanks.
    pub(super) fn split(text: &[u8], separator: u8) -> Self {
        let mut ends = memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]);
        let line = |length: usize, breaks: usize| {
            let (cells, is_closed) =
                cells(&String::from_utf8_lossy(&text[..length]), separator.into());
            (Self { cells, length, breaks }, is_closed)
        };
        let (first, is_closed) = line(ends.next().unwrap_or_default(), 1);
        if is_closed {
            return first;
        }
        let mut longer = ends.zip(2..MAX_BREAKS).map(|(length, breaks)| line(length, breaks));
        longer.find(|line| line.1).map_or(first, |line| line.0)
    }
}

/// A line's cells, and whether every quote that opens one also closes.
fn cells(line: &str, separator: char) -> (Vec<String>, bool) {
    let is_spaced = separator == ' ';
    let is_padding = |c: char| c.is_whitespace() && (is_spaced || c != separator);
    let is_separator = |c: char| c == separator || is_spaced && c.is_whitespace();
    let line = line.trim_matches(is_padding);
    // A list of names in Lisp's manner, as Fluent writes it.
    let listed = line.strip_prefix('(').filter(|rest| rest.starts_with('"'));
    let mut rest = listed.and_then(|rest| rest.strip_suffix(')')).unwrap_or(line);
    let (mut cells, mut is_closed) = (Vec::new(), true);
    while !(rest.is_empty() && cells.is_empty()) {
        rest = rest.trim_start_matches(is_padding);
        let mut cell = Cow::Borrowed("");
        if let Some(inner) = rest.strip_prefix('"') {
            // Inside quotes, two stand for one.
            let mut quotes = inner.match_indices('"').map(|(at, _)| at);
            let close = std::iter::from_fn(|| {
                quotes.next().inspect(|&at| {
                    if inner[at + 1..].starts_with('"') {
                        quotes.next();
                    }
                })
            })
            .find(|&at| !inner[at + 1..].starts_with('"'));
            is_closed &= close.is_some();
            if let Some(close) = close {
                (cell, rest) = (inner[..close].replace("\"\"", "\"").into(), &inner[close + 1..]);
            }
        }
        let (tail, after) =
            rest.split_once(is_separator).map_or((rest, None), |(tail, after)| (tail, Some(after)));
        cells.push((cell + tail).trim().to_owned());
        let Some(after) = after else { break };
        rest = after;
    }
    (cells, is_closed)
}

/// A cell's value: NaN for a gap, and infinite for a reading out of range.
pub(super) fn number(cell: &str) -> Option<f64> {
    let parse = |text: &str| fast_float2::parse::<f64, _>(text).ok();
    // Fortran writes D for E, and some loggers a space after the sign.
    let translated = || {
        let plain =
            cell.replace(',', ".").replace('−', "-").replace("D+", "e+").replace("D-", "e-");
        let signed = plain.split_once(' ').filter(|(sign, _)| ["+", "-"].contains(sign));
        parse(&signed.map_or(plain.clone(), |(sign, rest)| [sign, rest.trim_start()].concat()))
            .filter(|_| !cell.ends_with(','))
    };
    let written = parse(cell).or_else(translated);
    if let Some(value) = written {
        return Some(match value.abs() / OVERLOAD {
            1.0..1.0005 => value * f64::INFINITY,
            1.0005..1.0015 => f64::NAN,
            _ => value,
        });
    }
    let is_any =
        |text: &str, marks: &[&str]| marks.iter().any(|mark| text.eq_ignore_ascii_case(mark));
    // Spreadsheets write their errors as #DIV/0!, #NAME? and the like.
    let is_error = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    if is_error || is_any(cell, &["", "na", "n/a", "#n/a", "null", "none", "-"]) {
        return Some(f64::NAN);
    }
    let mark = cell.trim_start_matches(['+', '-', '−']).trim_start();
    let sign = if cell.starts_with(['-', '−']) { -1.0 } else { 1.0 };
    let over = [
        "∞",
        "over",
        "ovr",
        "ovf",
        "ol",
        "ovld",
        "overload",
        "overflow",
        "overrange",
        "over range",
        "over-range",
        "1.#inf",
    ];
    let under = ["under", "underrange", "under range", "under-range"];
    is_any(mark, &over)
        .then_some(sign * f64::INFINITY)
        .or(is_any(mark, &under).then_some(f64::NEG_INFINITY))
}

/// Whether a cell that is no number is a word, a date or a time of day, and not a damaged number.
pub(super) fn is_word(cell: &str) -> bool {
    let marks = cell.matches(['-', '/', '.']).count();
    !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.−".contains(c))
        || cell.contains(':')
        || marks == 2
            && cell.chars().all(|c| c.is_ascii_digit() || "-/.".contains(c))
            && cell.len() >= 8
}

/// Whether a line is a comment.
pub(super) fn is_comment(cells: &[String]) -> bool {
    cells.first().is_some_and(|first| first.starts_with(['#', '%']) && number(first).is_none())
}

/// The cells up to the last that is not empty.
pub(super) fn filled_width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

pub(super) fn count_numbers(cells: &[String]) -> usize {
    cells.iter().filter(|cell| number(cell).is_some_and(|value| !value.is_nan())).count()
}
