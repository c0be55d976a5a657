//! Tables of numbers as people and spreadsheets save them.

mod body;
mod decimal;
mod head;
mod lines;
mod preamble;

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use ndarray::Array2;
use rayon::prelude::*;

use self::body::{Body, Rules};
use self::head::Head;
use self::lines::{Block, Blocks};
use crate::io::clock::words;
use crate::io::table::Table;
use crate::io::units::{is_among, is_blank};
use crate::io::{Fallible, MAX_VALUES};

/// The fewest lines from which a table's shape is told, however long they are.
const HEAD_LINES: usize = 32;

/// How much may be assumed about a table.
#[derive(Clone, Copy)]
pub(in crate::io) enum Reading {
    /// A log or a field. Beside semicolons, a comma marks decimals.
    Log,
    /// The same, where the user says that commas mark decimals.
    DecimalCommas,
    /// Values that someone typed, under names that pass this test. No line below them is skipped.
    Typed(fn(&str) -> bool),
}

/// Reads a table, less its preamble, comments, empty rows and footer.
pub(in crate::io) fn read(text: impl Read + Send, reading: Reading) -> Fallible<Table> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(text);
    let mut blocks = Blocks::new(decoded);
    let first = blocks.next(HEAD_LINES)?.filter(|block| !block.bytes.trim_ascii().is_empty());
    let first = first.ok_or("it is empty")?;
    if first.bytes.iter().take(1024).any(|&byte| byte == 0) {
        return Err("it is not HDF5, NumPy, MATLAB, TDMS, VTK, Tecplot or a text table".into());
    }
    let head =
        Head::find(&first, if let Reading::Typed(is_name) = reading { is_name } else { |_| false })
            .ok_or("it has no rows of numbers")?;
    let (rules, start) = (Rules::new(&head, !matches!(reading, Reading::Typed(_))), &head.body[0]);
    let mut body = Body::new(head.columns.len());
    body.append(Body::parse(&rules, &first.bytes[start.offset..], start.line)?)?;
    // One core reads the next blocks and joins the last, and then helps the others to parse.
    let (mut batch, mut parts) = (Vec::<Block>::new(), Vec::<Result<Body, String>>::new());
    loop {
        let read_on = || {
            parts.drain(..).try_for_each(|part| body.append(part?))?;
            let next = std::iter::from_fn(|| blocks.next(0).transpose())
                .take(4 * rayon::current_num_threads());
            next.collect::<Fallible<Vec<_>>>().map_err(|cause| cause.to_string())
        };
        let parse = |block: Block| Body::parse(&rules, &block.bytes, block.first_line);
        let (next, parsed) =
            rayon::join(read_on, || batch.into_par_iter().with_max_len(1).map(parse).collect());
        (batch, parts) = (next?, parsed);
        if body.values.len() > MAX_VALUES {
            return Err(format!("it has more than the limit of {MAX_VALUES} values").into());
        } else if batch.is_empty() && parts.is_empty() {
            break;
        }
    }
    check(&head, &body, reading)?;
    finish(&head, body)
}

/// Refuses what could be read two ways.
fn check(head: &Head, body: &Body, reading: Reading) -> Fallible {
    let is_typed = matches!(reading, Reading::Typed(_));
    let is_decimal = body.has_decimal_comma
        || matches!(reading, Reading::DecimalCommas)
        || !is_typed && head.separator == b';';
    if let Some(cell) = body.comma.as_ref().filter(|_| !is_decimal) {
        let advice = match reading {
            Reading::Typed(_) => "write it as 1200 or 1.2",
            _ => "give `decimal_comma`, or save it without thousands separators",
        };
        return Err(format!(
            "{cell} is ambiguous, because its comma may mark decimals or thousands; {advice}"
        )
        .into());
    }
    if let Some(line) = body.inner_blank.filter(|_| !body.has_empty_cells) {
        return Err(format!("line {line} is empty, and may be a spacer or a row of missing readings; delete it, or fill it with NaN").into());
    }
    if let (Reading::Typed(is_name), Some(names)) = (reading, head.names) {
        let is_header =
            |row: &&head::Row| row.cells.iter().all(|cell| cell.is_empty() || is_name(cell));
        if let Some(first) = head.preamble[..names].iter().find(is_header) {
            return Err(format!(
                "lines {} and {} are both headers; a file holds one table",
                first.line, head.preamble[names].line
            )
            .into());
        }
    }
    let below = head.names.map_or(&[][..], |names| &head.preamble[names + 1..]);
    let mut cells = below
        .iter()
        .filter(|row| !lines::is_comment(&row.cells))
        .flat_map(|row| row.cells.iter().map(|cell| (row.line, cell)));
    let word = cells.find(|(_, cell)| !is_blank(cell) && !cell.starts_with(['(', '[']));
    let word = word.map(|(line, cell)| format!("line {line}: {cell:?} is not a number"));
    word.or(body.footer.clone()).filter(|_| is_typed).map_or(Ok(()), |cause| Err(cause.into()))
}

fn finish(head: &Head, body: Body) -> Fallible<Table> {
    let width = head.columns.len();
    let mut table =
        Table::new(Array2::from_shape_vec((body.values.len() / width, width), body.values)?);
    table.columns = head.columns.clone();
    table
        .notes
        .extend(body.is_cut.then(|| "it is cut short, and its last row is left out".to_owned()));
    for (mut values, _) in
        table.field.values.columns_mut().into_iter().zip(&head.is_aside).filter(|pair| *pair.1)
    {
        values.fill(f64::NAN);
    }
    // NumPy writes "inf" where a computation overflowed, and some oscilloscopes where they clipped.
    table.has_over_range = body.has_over_range || body.has_infinity && head.names.is_some();
    for ((column, values), (word, gap)) in table
        .columns
        .iter_mut()
        .zip(table.field.values.columns())
        .zip(body.words.into_iter().zip(body.gaps))
    {
        let (is_empty, meaning) = (values.iter().all(|value| value.is_nan()), column.meaning());
        let is_for_remarks = words(&column.name)
            .iter()
            .any(|word| is_among(word, "comment comments note notes remark remarks"));
        // An empty column below several words is where the preamble has its keys.
        let is_no_gauge = is_for_remarks
            || column.aliases.len() > 2
            || meaning.may_be_time()
            || head.names.is_some() && column.name.is_empty();
        column.is_label = is_empty && (word.is_some() || is_no_gauge);
        if let Some(complaint) = word.clone().filter(|_| !is_empty) {
            return Err(complaint.into());
        }
        column.first_flaw = word.or(gap);
    }
    table
        .columns
        .iter_mut()
        .zip(&head.is_aside)
        .for_each(|(column, is_aside)| column.is_label |= is_aside);
    preamble::apply(head, &mut table);
    Ok(table)
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use proptest::prelude::*;

    use super::*;
    use crate::ring::Times;

    fn parse(bytes: &[u8]) -> Fallible<crate::ring::Field> {
        let mut table = read(bytes, Reading::Log)?;
        table.arrange(&Default::default(), 0)?;
        let times = table.clock.map(|clock| clock.in_seconds(None)).transpose()?;
        let times = times.map(|times| Times::new(times, table.field.rows())).transpose()?;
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
            "1.5,2,-3e2\r4,5.25,6\r",
            "Length,2,,1.5,2,-300\n,,,4,5.25,6\n",
            "a,b,c,,,\n1.5,2,-300,,flow,0.3\n4,5.25,6,,,\n",
            "1.5D+00 2 -3.0D+02\n4 5.25 6\n",
            "a,b,c\n1.5,+ 2,- 300\n4,5.25,6\n\nMean,2.75,3.6,-147\n",
            "a,b,c\n1.5,2,-300\n4,5.25,6\n7,8",
            "time,a,b,c\n0,1.5,2,-300\n\nSamples,1,1,1\ntime,a,b,c\n1,4,5.25,6\n",
            "Block,1,1,1\nTrace,CH1,CH2,CH3\nSize,2,2,2\nVUnit,V,V,V\nDate,May,May,May\n,1.5,2,-300\n,4,5.25,6\n",
            "Gain,1,1\nChannels\n3,1,0\n\na,b,c\n1.5,2,-300\n4,5.25,6\nEnd of data\n",
            "(\"Time Step\" \"p 1\" \"p 2\" \"p 3\")\n1 1.5 2 -300\n2 4 5.25 6\n",
            "a,\"b\n(bar)\", \"c,\"\"d\"\"\",note\n1.5,2,-300,\"two\nlines\"\n4,5.25,6,3\" pipe\n",
            "Time (ms) a (bar) b (bar) c (bar)\n0.1 1.5 2 -300\n0.2 4 5.25 6\n",
            "X_Value\ta\tb\tc\tComment\n\t1.5\t2\t-300\tfirst\n\t4\t5.25\t6\n",
            "a,b,c\nV,mV,V\n1.5,2000,-300\n4,5250,6\n",
            "Timestamp,a,b,c\n2024-05-01 10:00:00,1.5,2,-300\n2024-05-01 10:00:01,4,5.25,6\n",
        ] {
            let table = parse(text.as_bytes()).unwrap_or_else(|error| panic!("{text:?}: {error}"));
            assert_eq!(table.values, array![[1.5, 2.0, -300.0], [4.0, 5.25, 6.0]], "{text:?}");
        }
    }

    #[test]
    fn an_index_without_a_name_is_no_reading() {
        let rows = |line: fn(usize) -> String| String::from_iter((0..10).map(line));
        for text in [
            "\"time\" \"a\" \"b\"\n".to_owned()
                + &rows(|row| format!("\"{}\" {}.5 {} 7\n", row + 1, row, row % 3)),
            ",0,180\n".to_owned() + &rows(|row| format!("{row}.5,{},7\n", row % 3)),
            rows(|row| format!("{row}.5,{},{row}.5,7\n", row % 3)),
        ] {
            let table = parse(text.as_bytes()).unwrap();
            assert_eq!(
                (table.values.dim(), table.values[[2, 0]], table.interval()),
                ((10, 2), 2.0, Some(1.0)),
                "{text}"
            );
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
    fn a_preamble_gives_the_times_or_their_unit() {
        for text in [
            "# time in ms\ntime,a\n2,1\n4,3\n",
            "# All times are in milliseconds\ntime,a\n2,1\n4,3\n",
            "Units: ms, bar\ntime,a\n2,1\n4,3\n",
            "Time,a\nms,bar\nx,y\nx,y\nx,y\nx,y\nx,y\n2,1\n4,3\n",
            ",a\n,bar\ntime_ms,\n2,1\n4,3\n",
            "Horizontal Units,ms\nTrigger time (us),7\nTIME,a\n2,1\n4,3\n",
            "X,a,Start,Increment,\nSequence,V,2e-3,2e-3\n0,1,\n1,3,\n",
            "Sample interval: 2 ms\nStart: 2 ms\na,b\n7,1\n5,3\n",
        ] {
            assert_eq!(
                parse(text.as_bytes()).unwrap().times(),
                Some(&[0.002, 0.004][..]),
                "{text}"
            );
        }
        let table = parse(b"Sample rate = 0.5 kS/s\n7 1\n5 3\n").unwrap();
        assert_eq!(table.times(), Some(&[0.0, 0.002][..]));
    }

    #[test]
    fn a_text_of_many_blocks_keeps_every_row_and_counts_its_lines() {
        let line = |row: usize| match row % 1000 {
            7 => format!("{row};;\"a\r\nb\"\r\n\r\n"),
            _ => format!("{row};{},5;ok\r\n", row % 13),
        };
        let text = "time;p;note\r\n".to_owned() + &String::from_iter((0..300_000).map(line));
        let table = parse(text.as_bytes()).unwrap();
        let is_right = |(row, value): (usize, &f64)| match row % 1000 {
            7 => value.is_nan(),
            _ => *value == (row % 13) as f64 + 0.5,
        };
        assert!(
            table.values.dim() == (300_000, 1) && table.values.iter().enumerate().all(is_right)
        );
        let message = parse((text + "1;2x;ok\r\n").as_bytes()).unwrap_err().to_string();
        assert!(message.contains("line 300602, column 2"), "{message}");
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
            ("Time (us),a,b\nO,5,3\n2,1,9\n4,7,4\n", "line 2, column 1"),
            ("time,a\n1700000000000,1\n1700000000001,2\n", "too large for seconds"),
            ("just words\n", "no rows of numbers"),
            ("\r\n", "it is empty"),
            ("a,b\r\n\r\n1,2\r\n3,4x\r\n", "line 4, column 2"),
            ("a,b\noops,2\n3,4\n5,6\n", "line 2, column 1"),
            ("a,b\n1,2\na,b\n3,4\n5,6\n", "line 3, column 1"),
            ("a\tb\n987\t1\n1,200\t2\n", "line 3: \"1,200\" is ambiguous"),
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
