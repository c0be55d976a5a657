//! What the lines above a table say about its times and units.

use super::head::{Head, Row, is_units_title};
use super::lines::{count_numbers, filled_width, number};
use crate::io::clock::{Clock, words};
use crate::io::table::Table;
use crate::io::units::{Dimension, Unit, is_among, split_unit};

/// Settings' names, as their words joined by `_`.
const INTERVAL: &str = "increment x_increment xincrement time_increment delta_x sample_interval \
    time_interval delta_t xinc tinc hresolution sampling_interval sample_period sampling_period";
const RATE: &str =
    "sample_rate sampling_rate samplerate sample_frequency sampling_frequency scan_rate fs";
const START: &str = "start x0 x_origin xorigin xorg t0 hoffset";

/// A number that the preamble names, as in "Sample interval (us): 2".
struct Setting {
    key: String,
    value: f64,
    unit: Option<String>,
    line: usize,
}

impl Setting {
    fn parse(text: &str, line: usize) -> Option<Self> {
        let text = text.trim_start_matches(['#', '%']).replace([':', '='], " ");
        let tokens = Vec::from_iter(text.split_whitespace());
        let place = tokens.iter().position(|token| {
            token.starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c))
        })?;
        let digits = tokens[place].trim_end_matches(|c: char| !c.is_ascii_digit());
        let value = number(digits).filter(|_| !super::body::may_group_thousands(digits))?;
        // One value for each channel must be the same for all.
        let (others, rest): (Vec<_>, Vec<_>) =
            tokens[place + 1..].iter().partition(|token| number(token).is_some());
        let key = tokens[..place].join(" ");
        let (key, bracketed) = split_unit(&key);
        let suffix = Some(&tokens[place][digits.len()..]).filter(|suffix| !suffix.is_empty());
        let unit = bracketed.or(suffix).or(rest.first().copied()).map(str::to_owned);
        let is_one = others.into_iter().all(|other: &str| number(other) == Some(value));
        is_one.then(|| Self { key: words(key).join("_"), value, unit, line })
    }
}

/// The unit that a line gives the time, as in "# time in ms" or "Horizontal units, ms".
fn time_unit(row: &Row) -> Option<String> {
    let words = words(&row.cells.join(" "));
    let is_label = |word: &String| is_among(word, "unit units");
    // "Units: ms, bar" lists them.
    let listed = words
        .iter()
        .find(|word| is_label(&words[0]) && Unit::scale_of(word, Dimension::Time).is_some());
    listed.cloned().or((0..words.len()).find_map(|place| {
        let is_time = is_among(&words[place], "time t");
        let is_axis = is_among(&words[place], "horizontal h x");
        let is_labelled = words.get(place + 1).is_some_and(is_label);
        let mut rest = words[place + 1..]
            .iter()
            .skip_while(|word| is_among(word, "unit units label in is are"));
        let (unit, next) = (rest.next()?, rest.next());
        // "Trigger time (ms): 5" gives the unit of its own value.
        let has_value = next.is_some_and(|next| next.starts_with(|c: char| c.is_ascii_digit()));
        let is_known = Unit::scale_of(unit, Dimension::Time).is_some() || unit.contains('\u{fffd}');
        ((is_time || is_axis) && is_labelled || is_time && is_known && !has_value)
            .then(|| unit.clone())
    }))
}

fn has_no_readings(table: &Table, column: usize) -> bool {
    column >= table.columns.len() || table.values(column).iter().all(|value| value.is_nan())
}

/// Adds the columns' units, the time's unit, and the times that an interval or a rate gives.
pub(super) fn apply(head: &Head, table: &mut Table) {
    let Head { preamble, names, .. } = head;
    let others = || {
        preamble.iter().enumerate().filter(|&(index, _)| Some(index) != *names).map(|(_, row)| row)
    };
    for row in others().filter(|row| is_units_title(&row.cells[0])) {
        let is_for_each = row.cells.len() >= table.columns.len()
            && (time_unit(row).is_none() || words(&row.cells[0]).len() == 1);
        for (column, unit) in
            table.columns.iter_mut().zip(&row.cells).skip(1).filter(|_| is_for_each)
        {
            column.units.push(unit.clone());
        }
    }
    table.time_unit = others().rev().find_map(time_unit);

    let mut settings =
        Vec::from_iter(others().filter_map(|row| Setting::parse(&row.cells.join(" "), row.line)));
    // A value may stand on the line below its name.
    for [key, value] in preamble.array_windows().filter(|[key, _]| key.cells[0].ends_with(':')) {
        let is_alone = filled_width(&key.cells) == 1 && number(&value.cells[0]).is_some();
        settings.extend(
            Setting::parse(&format!("{} {}", key.cells[0], value.cells[0]), value.line)
                .filter(|_| is_alone),
        );
    }
    // Or among the names, over no column of readings.
    for (index, cell) in names.iter().flat_map(|&names| preamble[names].cells.iter().enumerate()) {
        if cell.contains('=') && has_no_readings(table, index) {
            settings.extend(Setting::parse(cell, names.map_or(0, |names| preamble[names].line)));
            table.columns.get_mut(index).into_iter().for_each(|column| column.is_label = true);
        }
    }
    // Some oscilloscopes put settings beside the header, with each value below its name.
    if let Some([names, values, ..]) = names.map(|names| &preamble[names..]) {
        for (index, pair) in names.cells.iter().zip(&values.cells).enumerate() {
            if count_numbers(std::slice::from_ref(pair.1)) == 1 && has_no_readings(table, index) {
                settings.extend(Setting::parse(&format!("{} {}", pair.0, pair.1), values.line));
                table.columns.get_mut(index).into_iter().for_each(|column| column.is_label = true);
            }
        }
    }
    let named = |keys: &str| settings.iter().find(|setting| is_among(&setting.key, keys));
    let interval = named(INTERVAL).map(|setting| {
        (setting, setting.value, Vec::from_iter(setting.unit.clone().or(table.time_unit.clone())))
    });
    let from_rate = || {
        let rate = named(RATE)?;
        let scale =
            rate.unit.as_ref().map_or(Some(1.0), |unit| Unit::scale_of(unit, Dimension::Rate))?;
        Some((rate, (rate.value * scale).recip(), Vec::new()))
    };
    if let Some((setting, step, units)) =
        interval.or_else(from_rate).filter(|found| found.1.is_normal() && found.1 > 0.0)
    {
        let start = named(START)
            .filter(|start| start.unit == setting.unit)
            .map_or(0.0, |start| start.value);
        let values = (0..table.field.rows()).map(|row| start + step * row as f64).collect();
        table.clock = Some(Clock {
            values,
            name: format!("{} on line {}", setting.key, setting.line),
            units,
        });
    }
}
