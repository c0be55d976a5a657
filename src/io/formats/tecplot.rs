//! Tecplot's text format. Each variable is a vector, over all the zones' points.

use std::collections::HashMap;
use std::path::Path;

use super::{Archive, Entry};
use crate::io::{Fallible, MAX_VALUES};

/// Settings that put some variables elsewhere than at a zone's own points.
const UNREAD: [(&str, &str); 4] = [
    ("VARLOCATION", "values at the cells' centres; save them at the nodes"),
    ("VARSHARELIST", "variables shared between zones; save it without sharing"),
    ("D", "variables shared between zones; save it without sharing"),
    ("PASSIVEVARLIST", "passive variables; save it without them"),
];
const RECORDS: [&str; 9] = [
    "TITLE",
    "FILETYPE",
    "VARIABLES",
    "ZONE",
    "TEXT",
    "GEOMETRY",
    "CUSTOMLABELS",
    "DATASETAUXDATA",
    "VARAUXDATA",
];

pub(super) struct Tecplot {
    entries: Vec<Entry>,
    variables: Vec<Vec<f64>>,
    time: Option<f64>,
}

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || letter == ','
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// Whether a text starts as Tecplot's does, and not as a table with such words in its preamble.
pub(super) fn starts(start: &[u8]) -> bool {
    let text = encoding_rs::UTF_8.decode(start).0.to_uppercase();
    let after =
        |word: &str| lines(&text).find_map(|(_, line)| Some(line.split_once(word)?.1.trim_start()));
    let names = after("VARIABLES").and_then(|rest| rest.strip_prefix('='));
    lines(&text)
        .next()
        .is_some_and(|(_, first)| RECORDS.iter().any(|record| first.starts_with(record)))
        && names.is_some_and(|names| {
            names.trim_start().starts_with(['"', '\''])
                || lines(&text).any(|(_, line)| line.starts_with("ZONE"))
        })
}

/// Words, quoted texts with their first quote, lists in brackets, and equals signs.
fn tokens(mut rest: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(start) = rest.find(|letter| !is_separator(letter)) {
        rest = &rest[start..];
        let closed = |mark: char| rest[1..].find(mark).map_or((rest.len(), 0), |at| (at + 1, 1));
        let (end, skipped) = match rest.as_bytes()[0] {
            quote @ (b'"' | b'\'') => closed(quote.into()),
            b'(' => closed(')'),
            b'=' => (1, 0),
            _ => {
                (rest.find(|letter| is_separator(letter) || letter == '=').unwrap_or(rest.len()), 0)
            }
        };
        tokens.push(&rest[..end]);
        rest = &rest[end + skipped..];
    }
    tokens
}

/// A zone's settings, by their names in upper case, and its numbers.
#[derive(Default)]
struct Zone<'a> {
    settings: HashMap<String, &'a str>,
    numbers: Vec<f64>,
    /// How many of them its first line has.
    first_line: usize,
}

impl Zone<'_> {
    fn push(&mut self, line: usize, text: &str) -> Fallible {
        let is_first = self.numbers.is_empty();
        for word in text.split(is_separator).filter(|word| !word.is_empty()) {
            // 3*0.5 stands for three values, and Fortran writes D for E.
            let unusual = || {
                let (count, value) = word.split_once('*').unwrap_or(("1", word));
                Some((count.parse().ok()?, value.replace(['d', 'D'], "e").parse().ok()?))
            };
            let read =
                fast_float2::parse::<f64, _>(word).ok().map(|value| (1, value)).or_else(unusual);
            let (count, value) =
                read.ok_or_else(|| format!("line {line}: {word:?} is not a number"))?;
            if self.numbers.len().saturating_add(count) > MAX_VALUES {
                return Err(format!("it has more than the limit of {MAX_VALUES} values").into());
            }
            crate::memory::reserve(&mut self.numbers, count)?;
            self.numbers.extend(std::iter::repeat_n(value, count));
        }
        if is_first {
            self.first_line = self.numbers.len();
        }
        Ok(())
    }

    fn get(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|&name| self.settings.get(name)).map(|value| value.to_uppercase())
    }

    fn count(&self, names: &[&str]) -> Fallible<Option<usize>> {
        let parse = |count: String| {
            count.parse().map_err(|_| format!("a zone's {} is {count:?}", names[0]))
        };
        Ok(self.get(names).map(parse).transpose()?)
    }

    /// Adds its values to each variable's.
    fn append_to(&self, variables: &mut [Vec<f64>]) -> Fallible {
        let is_set = |name: &str| {
            self.get(&[name])
                .is_some_and(|value| name != "VARLOCATION" || value.contains("CELLCENTERED"))
        };
        if let Some((_, what)) = UNREAD.iter().find(|(name, _)| is_set(name)) {
            return Err(format!("it is a Tecplot file with {what}").into());
        }
        let (width, found) = (variables.len(), self.numbers.len());
        let nodes = self.count(&["N", "NODES"])?;
        let lengths = [self.count(&["I"])?, self.count(&["J"])?, self.count(&["K"])?];
        let points = nodes
            .or(lengths.into_iter().flatten().reduce(usize::saturating_mul))
            .unwrap_or(found.div_ceil(width));
        // The corners of finite elements follow their nodes.
        let expected = points.saturating_mul(width);
        if found < expected || nodes.is_none() && found > expected {
            return Err(format!(
                "a zone has {found} values, and not {width} for each of {points} points"
            )
            .into());
        }
        let is_by_point = self
            .get(&["DATAPACKING", "F"])
            .map_or(self.first_line == width, |packing| packing.ends_with("POINT"));
        let (step, stride) = if is_by_point { (1, width) } else { (points, 1) };
        for (place, values) in variables.iter_mut().enumerate() {
            values.extend((0..points).map(|point| self.numbers[place * step + point * stride]));
        }
        Ok(())
    }
}

impl Tecplot {
    pub(super) fn open(path: &Path) -> Fallible<Self> {
        let bytes = std::fs::read(path)?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let (mut names, mut zones, mut record) = (Vec::new(), vec![Zone::default()], "");
        for (line, text) in lines(&text) {
            let first = text.split(is_separator).next().unwrap_or_default();
            let zone = zones.last_mut().expect("there is always one");
            if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
                || first.parse::<f64>().is_ok()
            {
                if record != "GEOMETRY" {
                    zone.push(line, text)?;
                }
                continue;
            }
            let (tokens, is_in_data) = (tokens(text), !zone.numbers.is_empty() && record == "ZONE");
            for (place, &token) in tokens.iter().enumerate() {
                let before = |back: usize| place.checked_sub(back).map(|place| tokens[place]);
                match RECORDS.into_iter().find(|known| known.eq_ignore_ascii_case(token)) {
                    Some(known) if before(1) != Some("=") => {
                        zones.extend((known == "ZONE").then(Zone::default));
                        record = known;
                    }
                    _ if place == 0 && is_in_data => {
                        return Err(format!("line {line}: {token:?} is not a number").into());
                    }
                    _ if record == "VARIABLES" && token != "=" => match names.last_mut() {
                        Some(name) if token.starts_with('(') => *name = format!("{name} {token})"),
                        _ => names.push(token.trim_start_matches(['"', '\'']).trim().to_owned()),
                    },
                    _ if record == "ZONE" && before(1) == Some("=") => {
                        let settings = &mut zones.last_mut().expect("there is always one").settings;
                        settings.insert(before(2).unwrap_or_default().to_uppercase(), token);
                    }
                    _ => {}
                }
            }
        }
        zones.retain(|zone| !zone.numbers.is_empty() || zone.get(&["I", "N", "NODES"]).is_some());
        if names.is_empty() || zones.is_empty() {
            return Err("it is a Tecplot file without variables or without values".into());
        }
        let time_of =
            |zone: &Zone| zone.get(&["SOLUTIONTIME"])?.replace('D', "E").parse::<f64>().ok();
        let time = zones.iter().find_map(time_of);
        if zones.iter().filter_map(time_of).any(|other| Some(other) != time) {
            return Err("its zones have different times; save each time to its own file".into());
        }
        let mut variables = vec![Vec::new(); names.len()];
        zones.into_iter().try_for_each(|zone| zone.append_to(&mut variables))?;
        let entries =
            names.iter().map(|name| Entry::within("", name, vec![variables[0].len()])).collect();
        Ok(Self { entries, variables, time })
    }
}

impl Archive for Tecplot {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        Ok(self.variables[index].clone())
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn time(&self) -> Option<f64> {
        self.time
    }
}
