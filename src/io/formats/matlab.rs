//! What MATLAB's two formats share: the names of what lies in cells and struct arrays.

use std::collections::HashMap;

use super::{Archive, Entry};
use crate::io::Fallible;

/// Cells and structs nested deeper are not searched.
pub(super) const MAX_DEPTH: usize = 6;

/// A field of one element of a struct array, as `s(2)/p`, or of a single struct, as `s/p`.
pub(super) fn field_name(name: &str, element: usize, elements: usize, field: &str) -> String {
    if elements == 1 {
        format!("{name}/{field}")
    } else {
        format!("{name}({})/{field}", element + 1)
    }
}

pub(super) fn cell_name(name: &str, element: usize) -> String {
    format!("{name}{{{}}}", element + 1)
}

/// A variable of a class that is not read, for a message.
pub(super) fn unread(name: &str, class: &str) -> String {
    let advice =
        if class.ends_with("table") { "; save table2array of it, or use writetable" } else { "" };
    format!("{name} (a MATLAB {class}{advice})")
}

/// A file in which a number that every element of a struct array has is one vector: `log(i).p` is `log/p`.
pub(super) struct Gathered<A> {
    file: A,
    entries: Vec<Entry>,
    /// The file's entries that make up each.
    members: Vec<Vec<usize>>,
}

impl<A: Archive> Gathered<A> {
    pub(super) fn of(file: A) -> Self {
        let without_index = |entry: &Entry| {
            let (element, field) = entry.name.rsplit_once(")/")?;
            Some(format!("{}/{field}", element.rsplit_once('(')?.0))
        };
        let mut fields = HashMap::<_, (Vec<usize>, bool)>::new();
        for (index, entry) in file.entries().iter().enumerate() {
            let (members, has_arrays) = fields.entry(without_index(entry)).or_default();
            members.push(index);
            *has_arrays |= entry.size() > 1;
        }
        let gather = |(index, entry): (usize, &Entry)| {
            let name = without_index(entry);
            match (&fields[&name], name) {
                ((members, false), Some(name)) => (members[0] == index)
                    .then(|| (Entry::new(name, vec![members.len()]), members.clone())),
                _ => Some((entry.clone(), vec![index])),
            }
        };
        let (entries, members) = file.entries().iter().enumerate().filter_map(gather).unzip();
        Self { file, entries, members }
    }
}

impl<A: Archive> Archive for Gathered<A> {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        match self.members[index][..] {
            [only] => self.file.load(only),
            // An element whose field is empty has a missing reading.
            ref members => members
                .iter()
                .map(|&member| Ok(self.file.load(member)?.pop().unwrap_or(f64::NAN)))
                .collect(),
        }
    }

    fn time_unit(&self) -> Option<String> {
        self.file.time_unit()
    }

    fn unread(&self) -> &[String] {
        self.file.unread()
    }
}
