//! Tables of numbers as people and spreadsheets save them.

use std::collections::BTreeMap;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use ndarray::Array2;

use crate::io::Fallible;
use crate::io::table::{Table, time_unit};

/// The lines from which the separator and the number of columns are told.
const SAMPLE_LINES: usize = 200;
/// In order of preference where they split a table equally well. A space stands for any blanks.
const SEPARATORS: [u8; 5] = *b";\t,| ";

/// Opens the text at its start. It is read more than once, and never held whole.
pub(in crate::io) type Text<'a> = &'a dyn Fn() -> std::io::Result<Box<dyn std::io::Read + 'a>>;

/// Reads a table, less its title, comments and empty rows.
pub(in crate::io) fn read(text: Text) -> Fallible<Table> {
    let separator = choose_separator(text);
    let width = usual_width(text, separator)
        .ok_or("it is not HDF5, NumPy, MATLAB, TDMS, VTU or a text table of numbers")?;

    let mut body = Body { width, words: vec![None; width], ..Body::default() };
    for_each_line(text, separator, usize::MAX, |line, cells| body.take(line, cells))?;
    if separator == b',' && body.marks.comma && !body.marks.unlike_thousands {
        return Err("its quoted commas may mark decimals or thousands; save it without thousands separators".into());
    }
    body.finish()
}

/// A table as its lines arrive.
#[derive(Default)]
struct Body {
    width: usize,
    headers: Vec<StringRecord>,
    clock_column: Option<usize>,
    values: Vec<f64>,
    marks: DecimalMarks,
    /// For each column, the complaint about its first word. A column of words alone is a label.
    words: Vec<Option<String>>,
    /// Lines of separators alone since the last data, and the first such line that data followed.
    blanks: Vec<u64>,
    inner_blank: Option<u64>,
    has_empty_cells: bool,
}

impl Body {
    fn take(&mut self, line: u64, cells: &StringRecord) -> Fallible {
        let width = self.width;
        if filled_width(cells) == 0 {
            // With a time column, a row without readings would still have its time.
            let may_be_a_dropout = !self.values.is_empty()
                && cells.len() >= width.max(2)
                && self.clock_column.is_none();
            self.blanks.extend(may_be_a_dropout.then_some(line));
            return Ok(());
        }
        if self.values.is_empty() && is_heading(cells, width, !self.headers.is_empty()) {
            if cells.len() >= width {
                self.clock_column =
                    self.clock_column.or(cells.iter().position(|name| time_unit(name).is_some()));
                self.headers.push(cells.clone());
            }
            return Ok(());
        }
        if filled_width(cells) > width || cells.len() < width {
            return Err(format!(
                "line {line} has {} columns, but the table has {width}",
                cells.len()
            )
            .into());
        }
        self.inner_blank = self.inner_blank.or(self.blanks.first().copied());
        self.values.extend(std::iter::repeat_n(f64::NAN, width * self.blanks.drain(..).len()));
        for (column, cell) in cells.iter().take(width).enumerate() {
            let value = number(cell);
            self.values.push(value.unwrap_or(f64::NAN));
            self.has_empty_cells |= cell.is_empty();
            let complaint =
                || format!("line {line}, column {}: {cell:?} is not a number", column + 1);
            match value {
                _ if self.clock_column == Some(column) => {}
                Some(_) => self.marks.note(cell, line)?,
                None if cell.starts_with(char::is_alphabetic) => {
                    self.words[column] = self.words[column].take().or_else(|| Some(complaint()))
                }
                None => return Err(complaint().into()),
            }
        }
        Ok(())
    }

    fn finish(self) -> Fallible<Table> {
        let values =
            Array2::from_shape_vec((self.values.len() / self.width, self.width), self.values)?;
        if let Some(line) = self.inner_blank.filter(|_| !self.has_empty_cells) {
            return Err(format!("line {line} is empty, and may be a spacer or a row of missing readings; delete it, or fill it with NaN").into());
        }
        let mut labels = Vec::new();
        for ((index, column), complaint) in values.columns().into_iter().enumerate().zip(self.words)
        {
            let has_no_numbers = column.iter().all(|value| value.is_nan());
            let is_unnamed = !self.headers.is_empty()
                && self.headers.iter().all(|header| header[index].is_empty());
            labels.extend((has_no_numbers && (complaint.is_some() || is_unnamed)).then_some(index));
            if let Some(complaint) = complaint.filter(|_| !has_no_numbers) {
                return Err(complaint.into());
            }
        }
        let words =
            |header: &StringRecord| header.iter().take(self.width).map(str::to_owned).collect();
        Ok(Table {
            headers: self.headers.iter().map(words).collect(),
            labels,
            ..Table::new(values)
        })
    }
}

/// Calls `visit` with the number and the trimmed cells of each line but blank ones and comments.
fn for_each_line(
    text: Text,
    separator: u8,
    limit: usize,
    mut visit: impl FnMut(u64, &StringRecord) -> Fallible,
) -> Fallible {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(
            DecodeReaderBytesBuilder::new()
                .encoding(Some(encoding_rs::UTF_8))
                .bom_override(true)
                .build(text()?),
        );
    let (mut raw, mut cells, mut visited) = (StringRecord::new(), StringRecord::new(), 0);
    while visited < limit && reader.read_record(&mut raw)? {
        cells.clear();
        cells
            .extend(raw.iter().map(str::trim).filter(|cell| separator != b' ' || !cell.is_empty()));
        let is_comment = cells
            .get(0)
            .is_some_and(|first| first.starts_with(['#', '%']) && number(first).is_none());
        // NumPy and OpenFOAM write a header as a comment, so one above the data may name the columns.
        let names = || {
            let names = cells.iter().map(|cell| cell.trim_start_matches(['#', '%', ' ']));
            names.skip(usize::from(separator == b' ' && cells[0].len() == 1))
        };
        let is_header = is_comment
            && (time_unit(cells[0][1..].trim()).is_some() || names().take(3).eq(["x", "y", "z"]));
        if is_header {
            cells = names().collect();
        }
        if !cells.is_empty() && is_comment == is_header {
            visit(raw.position().map_or(0, csv::Position::line), &cells)?;
            visited += 1;
        }
    }
    Ok(())
}

/// The separator that leaves the most cells as numbers.
fn choose_separator(text: Text) -> u8 {
    let numbers = |&separator: &u8| {
        let mut count = 0;
        let scan = for_each_line(text, separator, SAMPLE_LINES, |_, cells| {
            // A line with a cell that another separator would split is no evidence for this one.
            let tangled = cells.iter().any(|cell| cell.contains([';', '\t']));
            count += if tangled { 0 } else { count_numbers(cells) };
            Ok(())
        });
        std::cmp::Reverse(scan.map_or(0, |()| count))
    };
    SEPARATORS.into_iter().min_by_key(numbers).unwrap_or(b',')
}

/// The columns of the table: as many as its most common lines of numbers have, less those at the
/// right that are empty in every line.
fn usual_width(text: Text, separator: u8) -> Option<usize> {
    let mut lines = BTreeMap::<usize, (usize, usize)>::new();
    let scan = for_each_line(text, separator, SAMPLE_LINES, |_, cells| {
        let (count, filled) = lines.entry(cells.len()).or_default();
        *count += usize::from(count_numbers(cells) > 0);
        *filled = filled_width(cells).max(*filled);
        Ok(())
    });
    scan.ok()?;
    lines.into_values().max().filter(|&(count, _)| count > 0).map(|(_, filled)| filled)
}

fn filled_width(cells: &StringRecord) -> usize {
    cells.len() - cells.iter().rev().take_while(|cell| cell.is_empty()).count()
}

fn count_numbers(cells: &StringRecord) -> usize {
    cells.iter().filter(|cell| number(cell).is_some_and(|value| !value.is_nan())).count()
}

/// Whether a line above the data is a title, a header or a line of units.
fn is_heading(cells: &StringRecord, width: usize, is_below_header: bool) -> bool {
    let words = cells.iter().filter(|cell| number(cell).is_none()).count();
    let numbers = count_numbers(cells);
    let first = &cells[0];
    // pandas names unnamed columns 0, 1, 2, …, after an empty name for its index.
    let numbered = !is_below_header
        && width > 1
        && cells
            .iter()
            .skip(usize::from(first.is_empty()))
            .zip(0..)
            .all(|(cell, index)| cell == index.to_string());
    let is_stamp = first.starts_with(|c: char| c.is_ascii_digit()) && first.contains(':');
    let labelled =
        number(first).is_none() && (filled_width(cells) < width || time_unit(first).is_some());
    let is_title = numbers == 1 && cells.len() == 1 && width > 1;
    let is_units = numbers == 0 && (words > 0 || cells.iter().any(|cell| cell == "-"));
    let is_wordy = words > 0 && words >= numbers && !is_stamp && !is_below_header;
    numbered || labelled || is_title || is_units || is_wordy
}

/// A cell's value; NaN for a gap.
fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        // Spreadsheets write their errors as #DIV/0!, #NAME? and the like.
        let is_error = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
        let is_gap = is_error
            || ["", "na", "n/a", "#n/a", "null", "none", "-"]
                .iter()
                .any(|gap| cell.eq_ignore_ascii_case(gap));
        if is_gap {
            Some(f64::NAN)
        } else {
            cell.replace(',', ".").replace('−', "-").parse().ok()
        }
    })
}

/// With both marks in one table, a comma may be grouping thousands.
#[derive(Default)]
struct DecimalMarks {
    point: bool,
    comma: bool,
    /// Whether some comma is not followed by exactly three digits.
    unlike_thousands: bool,
}

impl DecimalMarks {
    fn note(&mut self, cell: &str, line: u64) -> Fallible {
        self.point |= cell.contains('.');
        if let Some((_, after)) = cell.split_once(',') {
            self.comma = true;
            self.unlike_thousands |= after.len() != 3;
        }
        if self.point && self.comma {
            return Err(format!("line {line}: {cell:?} is ambiguous, because the table has both points and commas in its numbers").into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use proptest::prelude::*;

    use super::*;
    use crate::ring::Times;

    fn parse(bytes: &[u8]) -> Fallible<crate::ring::Field> {
        let mut table = read(&|| Ok(Box::new(bytes)))?;
        table.arrange(&Default::default())?;
        let times = table.times.map(|times| Times::new(times, table.field.rows())).transpose()?;
        times.as_ref().map_or(Ok(()), Times::check_even)?;
        table.field.times = times;
        Ok(table.field)
    }

    #[test]
    fn tables_as_people_save_them_read_as_the_clean_one() {
        for text in [
            "1.5,2,-3e2\n4,5.25,6\n",
            "\u{feff}1.5, 2, -3e2\r\n\r\n4, 5.25, 6,\r\n,,\r\n",
            "Hot fire 12\nRate;1000\n\nP1;P2;P3\nbar;bar;bar\n1,5;2;-300\n4;5,25;6\n",
            "# made by hand\n  1.5   2 -300\n  4 5.25    6\n",
            "T1\tT (K)\tT_3\n1.5\t2\t-300\n4\t5.25\t6",
            ",0,1,2\n0,1.5,2,-300\n1,4,5.25,6\n",
            "\"a\",\"Time (ms)\",\"b\",\"c\"\n\"1.5\",0.1,2,-300\n4,0.2,5.25,6\n",
            "# time,a,b,c\n0,1.5,2,-300\n1,4,5.25,6\n",
            "# time in seconds\n1.5 2 -300\n4 5.25 6\n",
            "time,0,120,240\n0,1.5,2,-300\n1,4,5.25,6\n",
            "a,b,,c,note\n-,-,,-,-\n1.5,2,,-300,fine\n4,5.25,,6,checked\n",
            "Timestamp,a,b,c\n2024-05-01 10:00:00,1.5,2,-300\n2024-05-01 10:00:01,4,5.25,6\n",
        ] {
            let table = parse(text.as_bytes()).unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(table.values, array![[1.5, 2.0, -300.0], [4.0, 5.25, 6.0]], "{text:?}");
        }
    }

    #[test]
    fn a_time_column_gives_seconds_and_gaps_are_nan() {
        let table = parse(b"t [ms],a,b\n2,1,\n4,NA,3\n").unwrap();
        assert_eq!(table.times(), Some(&[0.002, 0.004][..]));
        assert_eq!(table.values.mapv(f64::is_nan), array![[false, true], [true, false]]);
    }

    #[test]
    fn a_line_of_units_gives_the_times_unit() {
        assert_eq!(
            parse(b"Time;a\nms;bar\n2;1\n4;3\n").unwrap().times(),
            Some(&[0.002, 0.004][..])
        );
    }

    #[test]
    fn a_row_of_gaps_keeps_its_place_in_time() {
        let table = parse(b"0,1\n1.5,\n,\n#DIV/0!,3\n,\n").unwrap();
        assert_eq!(
            table.values.mapv(f64::is_nan),
            array![[false, true], [true, true], [true, false]]
        );
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (text, cause) in [
            ("1,2,3\n4,5\n6,7,8\n", "line 2 has 2 columns"),
            ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 columns"),
            ("1,2x,3\n4,5,6\n", "line 1, column 2"),
            ("a,b\n1,2\n3,oops\n", "line 3, column 2"),
            ("1.5;1,200\n2.5;1,300\n", "ambiguous"),
            ("time,a\n0,1\n1,1\n2,1\n9,1\n", "unevenly spaced"),
            ("1,2\n,\n3,4\n", "spacer or a row of missing"),
            ("a,b\n\"1,234\",987\n", "thousands"),
            ("time,a\n0,1\n,1\n2,1\n", "no time"),
            ("just words\n", "not HDF5"),
        ] {
            let message = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(cause), "{text:?}: {message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_table_survives_any_separator(
            rows in prop::collection::vec(prop::array::uniform4(-1e9..1e9f64), 1..20),
            separator in prop::sample::select(vec![",", ";", "\t", "  ", ", "]),
        ) {
            let lines = rows.iter().map(|row| row.map(|value| value.to_string()).join(separator));
            let table = parse(lines.collect::<Vec<_>>().join("\n").as_bytes()).unwrap();
            prop_assert_eq!(table.values, Array2::from(rows));
        }

        #[test]
        fn no_text_panics(text in "[0-9a-c,;.#%\"tµ: \t\r\n-]{0,80}") {
            if let Ok(table) = parse(text.as_bytes()) {
                prop_assert!(table.values.len() <= text.len());
            }
        }
    }
}
