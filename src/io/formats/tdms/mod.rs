//! LabVIEW's TDMS. Each channel is a vector, named `GROUP/CHANNEL`.
//!
//! No crate reads timestamps, scales, DAQmx raw data and files that were cut short.

mod metadata;
mod scaling;
mod segments;

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use ndarray::Array2;
use rayon::prelude::*;

use self::metadata::{Index, Type, Value};
use self::scaling::Scale;
use self::segments::{Contents, Object, RAW, seconds_between};
use super::{Archive, Entry};
use crate::io::Fallible;
use crate::io::clock::Clock;
use crate::io::table::Table;
use crate::io::units::{Dimension, Unit};
use crate::number::figure;

/// The values that one task puts in a table. They stay in the cache.
const BLOCK: usize = 1 << 15;
/// Channels that start within this share of a row of each other are simultaneous.
const SIMULTANEOUS: f64 = 0.05;

pub(super) struct Tdms {
    file: Mmap,
    objects: Vec<Object>,
    /// Each entry's object.
    channels: Vec<usize>,
    entries: Vec<Entry>,
    unread: Vec<String>,
    is_cut: bool,
    /// What timestamps are counted from.
    epoch: i128,
}

/// Evenly spaced times, and the entry that states them.
struct Waveform {
    leader: usize,
    start: f64,
    step: f64,
}

impl Tdms {
    pub(super) fn open(path: &Path) -> Fallible<Self> {
        // SAFETY: a logger only adds to its file, and every place that is read is checked once.
        let file = unsafe { Mmap::map(&File::open(path)?)? };
        let Contents { objects, is_cut, .. } = Contents::read(&file)?;
        let mut longest = HashMap::new();
        for object in objects.iter().filter(|object| object.path.len() == 2) {
            let rows = longest.entry(&object.path[0]).or_insert(0);
            *rows = object.rows().max(*rows);
        }
        // After a crash, a channel may lack the last write that others of its group got.
        let is_abreast = |object: &Object| {
            is_cut && object.rows().saturating_add(object.largest_write) >= longest[&object.path[0]]
        };
        let (mut channels, mut unread, mut whole) = (Vec::new(), Vec::new(), longest.clone());
        for (place, object) in
            objects.iter().enumerate().filter(|(_, object)| object.path.len() == 2)
        {
            let name = object.path.join("/");
            match object.index {
                Some(Index::Plain { kind: Type::Text, .. }) => {
                    unread.push(format!("{name} (text)"))
                }
                Some(Index::Plain { kind: Type::Other(what, _), .. }) => {
                    unread.push(format!("{name} ({what})"))
                }
                _ if object.largest_write == 0 => unread.push(format!("{name} (empty)")),
                _ if is_abreast(object) => {
                    whole
                        .entry(&object.path[0])
                        .and_modify(|rows| *rows = object.rows().min(*rows));
                    channels.push(place);
                }
                _ => channels.push(place),
            }
        }
        let entry = |object: &Object| {
            let rows = if is_abreast(object) { whole[&object.path[0]] } else { object.rows() };
            Entry::within(&object.path[0], &object.path[1], vec![rows])
        };
        let entries = Vec::from_iter(channels.iter().map(|&place| entry(&objects[place])));
        if is_cut && entries.iter().all(|entry| entry.size() == 0) {
            return Err("it is cut short, before any row is whole".into());
        }
        let mut signals = objects.iter().flat_map(|object| &object.signals);
        let epoch = signals.find_map(|(_, signal)| signal.first_timestamp(&file)).unwrap_or(0);
        Ok(Self { file, objects, channels, entries, unread, is_cut, epoch })
    }

    fn channel(&self, index: usize) -> &Object {
        &self.objects[self.channels[index]]
    }

    /// A channel, its group and the file, each of whose properties stand in for those before.
    fn lineage(&self, index: usize) -> impl Iterator<Item = &Object> {
        let channel = self.channel(index);
        let above =
            |depth: usize| self.objects.iter().find(|object| object.path == channel.path[..depth]);
        std::iter::once(channel).chain([1, 0].into_iter().filter_map(above))
    }

    fn property(&self, index: usize, name: &str) -> Option<&Value> {
        self.lineage(index).find_map(|object| object.properties.get(name))
    }

    fn number(&self, index: usize, name: &str) -> Option<f64> {
        self.property(index, name)
            .and_then(|value| if let Value::Number(number) = value { Some(*number) } else { None })
    }

    fn text(&self, index: usize, name: &str) -> Option<String> {
        match self.property(index, name)? {
            Value::Text(text) if !text.trim().is_empty() => Some(text.clone()),
            _ => None,
        }
    }

    fn holds_timestamps(&self, index: usize) -> bool {
        self.channel(index)
            .signals
            .iter()
            .any(|(_, signal)| signal.first_timestamp(&self.file).is_some())
    }

    fn scale(&self, index: usize) -> Fallible<Scale> {
        let is_scaled = self.text(index, "NI_Scaling_Status").as_deref() == Some("scaled");
        let scales = self.lineage(index).filter(|_| !is_scaled && !self.holds_timestamps(index));
        let found = scales.map(|object| Scale::of(&object.properties)).find_map(Result::transpose);
        found.unwrap_or(Ok(Scale::Stored(RAW)))
    }

    fn values(&self, index: usize, scale: &Scale, rows: Range<usize>) -> Fallible<Vec<f64>> {
        let signals = &self.channel(index).signals;
        scale.apply(&|id| {
            let signal = match &signals[..] {
                [only] if id == RAW => Some(only),
                all => all.iter().find(|known| known.0 == id),
            };
            signal.ok_or("its scale is incomplete")?.1.read(&self.file, rows.clone(), self.epoch)
        })
    }

    /// Each channel's first row among those that all share, and those rows' times.
    fn align(
        &self,
        indices: &[usize],
        notes: &mut Vec<String>,
    ) -> Fallible<(Vec<usize>, Option<Waveform>)> {
        let step_of = |index: usize| {
            self.number(index, "wf_increment")
                .filter(|&step| step > 0.0 && !self.holds_timestamps(index))
        };
        let Some((leader, step)) = indices.iter().find_map(|&index| Some((index, step_of(index)?)))
        else {
            return Ok((vec![0; indices.len()], None));
        };
        let name = |index: usize| &self.entries[index].name;
        if let Some(&index) = indices.iter().find(|&&index| self.channel(index).has_two_rates) {
            return Err(format!(
                "the rate of {} changes during the file; save each part to its own",
                name(index)
            )
            .into());
        }
        let rows = self.entries[leader].size() as f64;
        if let Some(&other) = indices
            .iter()
            .find(|&&index| step_of(index).is_some_and(|own| (own / step - 1.0).abs() * rows > 0.5))
        {
            return Err(format!(
                "{} and {} have different rates; pick channels of one rate with `columns`",
                name(leader),
                name(other)
            )
            .into());
        }
        // LabVIEW writes 0 for a start that was never set.
        let started = |index: usize| match self.property(index, "wf_start_time") {
            Some(&Value::Timestamp(time)) if time != 0 => Some(time),
            _ => None,
        };
        let unit = self
            .text(leader, "wf_xunit_string")
            .and_then(|unit| Unit::scale_of(&unit, Dimension::Time));
        let start_of = |index: usize| {
            let index = if step_of(index).is_some() { index } else { leader };
            let later = started(leader)
                .zip(started(index))
                .map_or(0.0, |(from, to)| seconds_between(from, to));
            self.number(index, "wf_start_offset").unwrap_or(0.0) + later / unit.unwrap_or(1.0)
        };
        let starts = Vec::from_iter(indices.iter().map(|&index| start_of(index)));
        let start = starts.iter().copied().fold(f64::MIN, f64::max);
        let early = Vec::from_iter(starts.iter().map(|own| (start - own) / step));
        if !early.iter().all(|early| early.round() < rows) {
            return Err("its channels start at different times, and do not overlap; pick some with `columns`".into());
        } else if early.iter().any(|&early| early >= 0.5) {
            notes.push(
                "its channels start at different times, so only the rows that they share are read"
                    .to_owned(),
            );
        }
        if early.iter().any(|early| (early - early.round()).abs() > SIMULTANEOUS) {
            let delays = early
                .iter()
                .map(|early| figure((early - early.round()) * step * unit.unwrap_or(1.0)));
            notes.push(format!(
                "its channels are not sampled at the same instants; `delay` {} corrects that",
                Vec::from_iter(delays).join(",")
            ));
        }
        Ok((
            early.iter().map(|early| early.round() as usize).collect(),
            Some(Waveform { leader, start, step }),
        ))
    }
}

impl Archive for Tdms {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        self.values(index, &self.scale(index)?, 0..self.entries[index].size())
    }

    fn side_by_side(&mut self, indices: &[usize]) -> Fallible<Table> {
        let (mut notes, width) = (Vec::new(), indices.len());
        let (firsts, waveform) = self.align(indices, &mut notes)?;
        let rows = self.entries[indices[0]].size() - firsts.iter().max().unwrap_or(&0);
        let blame =
            |index: usize, cause| format!("cannot read {}: {cause}", self.entries[index].name);
        let scales =
            indices.iter().map(|&index| self.scale(index).map_err(|cause| blame(index, cause)));
        let scales = scales.collect::<Result<Vec<_>, _>>()?;
        let (mut values, block_rows) = (vec![0.0; rows * width], BLOCK.div_ceil(width));
        values.par_chunks_mut(block_rows * width).enumerate().try_for_each(|(block, values)| {
            for (column, &index) in indices.iter().enumerate() {
                let first = firsts[column] + block * block_rows;
                let own = self.values(index, &scales[column], first..first + values.len() / width);
                let own = own.map_err(|cause| blame(index, cause))?;
                values
                    .chunks_exact_mut(width)
                    .zip(own)
                    .for_each(|(row, value)| row[column] = value);
            }
            Ok::<_, String>(())
        })?;
        notes.extend(
            self.is_cut.then(|| {
                format!("it was cut short or never closed; its {rows} whole rows are read")
            }),
        );
        let clock = waveform.map(|Waveform { leader, start, step }| Clock {
            values: (0..rows).into_par_iter().map(|row| start + step * row as f64).collect(),
            name: format!("the waveform of {}", self.entries[leader].name),
            units: Vec::from_iter(self.text(leader, "wf_xunit_string")),
        });
        Ok(Table { clock, notes, ..Table::new(Array2::from_shape_vec((rows, width), values)?) })
    }

    fn units(&self, index: usize) -> Option<String> {
        match self.holds_timestamps(index) {
            true => Some("s".to_owned()),
            false => {
                self.text(index, "unit_string").or_else(|| self.text(index, "NI_UnitDescription"))
            }
        }
    }

    fn unread(&self) -> &[String] {
        &self.unread
    }

    fn is_ordered(&self) -> bool {
        true
    }
}
