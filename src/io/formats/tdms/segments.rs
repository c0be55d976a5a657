//! Walking a TDMS file's segments, to find where each channel's values lie.

use std::collections::HashMap;
use std::ops::Range;

use super::metadata::{Cursor, Data, Index, Type, Value, split_path};
use crate::io::Fallible;
use crate::io::formats::binary::Element;

const LEAD_IN: usize = 28;
/// The flags in a lead-in.
const HAS_METADATA: u32 = 1 << 1;
const NEW_OBJECTS: u32 = 1 << 2;
const INTERLEAVED: u32 = 1 << 5;
const BIG_ENDIAN: u32 = 1 << 6;
/// The number by which a scale refers to a channel's own values.
pub(super) const RAW: u32 = u32::MAX;

/// Values at one place in each of some consecutive chunks.
#[derive(Clone, Copy)]
struct Run {
    first_row: usize,
    /// The place of the first, and the bytes from one to the next within a chunk.
    start: usize,
    stride: usize,
    per_chunk: usize,
    chunks: usize,
    chunk_bytes: usize,
    kind: Type,
    is_big_endian: bool,
}

/// One sequence of stored values. A DAQmx channel may have several.
#[derive(Default)]
pub(super) struct Signal {
    runs: Vec<Run>,
    pub rows: usize,
}

impl Signal {
    fn push(&mut self, run: Run) {
        if run.per_chunk > 0 && run.chunks > 0 {
            self.runs.push(Run { first_row: self.rows, ..run });
            self.rows += run.per_chunk * run.chunks;
        }
    }

    /// The first value, if it is a timestamp.
    pub(super) fn first_timestamp(&self, file: &[u8]) -> Option<i128> {
        let run = self.runs.first().filter(|run| run.kind == Type::Timestamp)?;
        Cursor { rest: &file[run.start..], is_big_endian: run.is_big_endian }.timestamp().ok()
    }

    /// Some of its rows. Timestamps become seconds since `epoch`.
    pub(super) fn read(&self, file: &[u8], rows: Range<usize>, epoch: i128) -> Fallible<Vec<f64>> {
        let mut values = Vec::with_capacity(rows.len());
        while values.len() < rows.len() {
            let row = rows.start + values.len();
            let run = self.runs[self.runs.partition_point(|run| run.first_row <= row) - 1];
            let (chunk, place) =
                ((row - run.first_row) / run.per_chunk, (row - run.first_row) % run.per_chunk);
            let count = (run.per_chunk - place).min(rows.end - row);
            let start = run.start + chunk * run.chunk_bytes + place * run.stride;
            let bytes = &file[start..][..(count - 1) * run.stride + run.kind.bytes()];
            let (each, is_big_endian) = (bytes.chunks(run.stride), run.is_big_endian);
            match run.kind {
                Type::Number(kind, size) => Element { kind, bytes: size, is_big_endian }
                    .decode_every(run.stride, bytes, &mut values)?,
                Type::Line(bit) => values.extend(each.map(|bytes| f64::from(bytes[0] >> bit & 1))),
                Type::Timestamp => {
                    for rest in each {
                        values.push(seconds_between(
                            epoch,
                            Cursor { rest, is_big_endian }.timestamp()?,
                        ));
                    }
                }
                Type::Text | Type::Other(..) => {
                    return Err("it does not hold numbers throughout".into());
                }
            }
        }
        Ok(values)
    }
}

pub(super) fn seconds_between(from: i128, to: i128) -> f64 {
    to.wrapping_sub(from) as f64 / 2f64.powi(64)
}

/// The file itself, a group or a channel.
#[derive(Default)]
pub(super) struct Object {
    pub path: Vec<String>,
    pub properties: HashMap<String, Value>,
    /// By the number of the scale that each stands for.
    pub signals: Vec<(u32, Signal)>,
    /// The latest that it had.
    pub index: Option<Index>,
    /// The most values that one segment had, or was to have.
    pub largest_write: usize,
    /// Whether its waveform's step changed after it had values.
    pub has_two_rates: bool,
    /// Whether the segment has values for it, if the segment lists it.
    has_data: Option<bool>,
}

impl Object {
    pub(super) fn rows(&self) -> usize {
        self.signals.iter().map(|(_, signal)| signal.rows).min().unwrap_or(0)
    }

    fn push(&mut self, id: u32, run: Run) {
        self.largest_write = self.largest_write.max(run.per_chunk * run.chunks);
        let place = self.signals.iter().position(|known| known.0 == id).unwrap_or_else(|| {
            self.signals.push((id, Signal::default()));
            self.signals.len() - 1
        });
        self.signals[place].1.push(run);
    }
}

/// A file's objects, in the order in which it first names them.
#[derive(Default)]
pub(super) struct Contents {
    pub objects: Vec<Object>,
    /// Whether the file ends before its last segment does, or that was never closed.
    pub is_cut: bool,
    by_path: HashMap<Vec<u8>, usize>,
    /// The objects of the current segment, in the order of their data.
    listed: Vec<usize>,
}

/// A segment's raw data.
struct Raw {
    bytes: Range<usize>,
    flags: u32,
    is_cut: bool,
}

impl Contents {
    pub(super) fn read(file: &[u8]) -> Fallible<Self> {
        let (mut contents, mut at) = (Self::default(), 0);
        while at < file.len() && !contents.is_cut {
            at = contents
                .segment(file, at)
                .map_err(|cause| format!("it is damaged in the segment at byte {at}: {cause}"))?;
        }
        Ok(contents)
    }

    /// Takes in the segment that starts here, and gives its end.
    fn segment(&mut self, file: &[u8], at: usize) -> Fallible<usize> {
        let rest = &file[at..];
        // A logger that reserves its space leaves zeros where it did not get to.
        if rest.len() < LEAD_IN || rest.iter().all(|&byte| byte == 0) {
            self.is_cut = true;
            return Ok(file.len());
        }
        let tagged = rest.strip_prefix(b"TDSm").ok_or("it does not start as one")?;
        let mut cursor = Cursor { rest: tagged, is_big_endian: false };
        let flags = cursor.word()?;
        cursor.is_big_endian = flags & BIG_ENDIAN != 0;
        let (_version, length, metadata) = (cursor.word()?, cursor.size()?, cursor.size()?);
        // Until a segment is closed, its length is the largest number.
        self.is_cut = length > cursor.rest.len();
        let length = length.min(cursor.rest.len());
        if metadata > length {
            return if self.is_cut {
                Ok(file.len())
            } else {
                Err("its metadata is longer than it is".into())
            };
        }
        if flags & HAS_METADATA != 0 {
            if flags & NEW_OBJECTS != 0 {
                self.listed.drain(..).for_each(|place| self.objects[place].has_data = None);
            }
            self.metadata(Cursor { rest: &cursor.rest[..metadata], ..cursor })?;
        }
        let (start, end) = (at + LEAD_IN + metadata, at + LEAD_IN + length);
        if start < end || self.is_cut {
            self.locate(&Raw { bytes: start..end, flags, is_cut: self.is_cut })?;
        }
        Ok(end)
    }

    fn metadata(&mut self, mut cursor: Cursor) -> Fallible {
        for _ in 0..cursor.word()? {
            let path = cursor.bytes()?;
            let place = self.by_path.get(path).copied().unwrap_or_else(|| {
                self.objects.push(Object {
                    path: split_path(&String::from_utf8_lossy(path)),
                    ..Object::default()
                });
                *self.by_path.entry(path.to_vec()).or_insert(self.objects.len() - 1)
            });
            let (object, data) = (&mut self.objects[place], cursor.data()?);
            if object.has_data.replace(!matches!(data, Data::None)).is_none() {
                self.listed.push(place);
            }
            match data {
                Data::New(index) => object.index = Some(index),
                Data::AsBefore if object.index.is_none() => {
                    return Err("a channel repeats a layout that it never had".into());
                }
                _ => {}
            }
            for _ in 0..cursor.word()? {
                let (name, value) = (cursor.text()?, cursor.value()?);
                let is_new_rate = name == "wf_increment"
                    && object.properties.get(&name).is_some_and(|old| Some(old) != value.as_ref());
                object.has_two_rates |= is_new_rate && object.rows() > 0;
                object.properties.extend(value.map(|value| (name, value)));
            }
        }
        Ok(())
    }

    /// Shares a segment's raw data among its channels.
    fn locate(&mut self, raw: &Raw) -> Fallible {
        let with_index = |&place: &usize| {
            let object = &mut self.objects[place];
            let index = object
                .index
                .clone()
                .filter(|index| object.has_data == Some(true) && index.count() > 0)?;
            object.largest_write = object.largest_write.max(index.count());
            Some((place, index))
        };
        let channels = Vec::from_iter(self.listed.iter().filter_map(with_index));
        let blocks = blocks(&channels, raw.flags & INTERLEAVED != 0)?;
        let chunk_bytes =
            blocks.iter().fold(0, |sum: usize, block| sum.saturating_add(block.bytes));
        if chunk_bytes == 0 {
            return if raw.bytes.is_empty() {
                Ok(())
            } else {
                Err("it has data but no channels".into())
            };
        }
        let (chunks, left) = (raw.bytes.len() / chunk_bytes, raw.bytes.len() % chunk_bytes);
        let (mut offset, mut tail) = (0usize, raw.bytes.end - left);
        for block in blocks {
            // A closed segment's short chunk has the same share of each channel.
            let share =
                |whole: usize| (whole as u128 * left as u128 / chunk_bytes as u128) as usize;
            let last_bytes = match raw.is_cut || block.width == 0 {
                true => block.bytes,
                false => share(block.rows) * block.width,
            };
            let last_bytes = last_bytes.min(raw.bytes.end - tail);
            for &Member { object, id, kind, offset: inner } in
                block.members.iter().filter(|_| block.width > 0)
            {
                let whole = Run {
                    first_row: 0,
                    start: (raw.bytes.start + inner).saturating_add(offset),
                    stride: block.width,
                    per_chunk: block.rows,
                    chunks,
                    chunk_bytes,
                    kind,
                    is_big_endian: raw.flags & BIG_ENDIAN != 0,
                };
                self.objects[object].push(id, whole);
                self.objects[object].push(
                    id,
                    Run {
                        start: tail + inner,
                        per_chunk: last_bytes / block.width,
                        chunks: 1,
                        ..whole
                    },
                );
            }
            (offset, tail) = (offset.saturating_add(block.bytes), tail + last_bytes);
        }
        match tail == raw.bytes.end {
            true => Ok(()),
            false => Err("its data does not divide among its channels".into()),
        }
    }
}

/// A part of a chunk that is rows of equal width: one channel, interleaved ones, or a DAQmx buffer.
#[derive(Clone, Default)]
struct Block {
    rows: usize,
    /// 0 for text.
    width: usize,
    bytes: usize,
    members: Vec<Member>,
}

#[derive(Clone, Copy)]
struct Member {
    object: usize,
    id: u32,
    kind: Type,
    /// Within a row.
    offset: usize,
}

fn blocks(channels: &[(usize, Index)], is_interleaved: bool) -> Fallible<Vec<Block>> {
    let mut blocks = Vec::<Block>::new();
    for &(object, ref index) in channels {
        if std::mem::discriminant(index) != std::mem::discriminant(&channels[0].1) {
            return Err("it mixes DAQmx raw data with other data".into());
        }
        match *index {
            Index::Plain { kind, count, bytes } => {
                if !is_interleaved || blocks.is_empty() {
                    blocks.push(Block { rows: count, ..Block::default() });
                }
                let block = blocks.last_mut().expect("one was added");
                if block.rows != count || is_interleaved && kind == Type::Text && channels.len() > 1
                {
                    return Err("its channels cannot be interleaved".into());
                }
                block.members.push(Member { object, id: RAW, kind, offset: block.width });
                (block.width, block.bytes) =
                    (block.width + kind.bytes(), block.bytes.saturating_add(bytes));
            }
            Index::Daqmx { count, ref scalers, ref widths } => {
                if blocks.is_empty() {
                    blocks.extend(widths.iter().map(|&width| Block { width, ..Block::default() }));
                }
                if !blocks.iter().map(|block| &block.width).eq(widths) {
                    return Err("its DAQmx channels disagree about their buffers".into());
                }
                for scaler in scalers {
                    let block = &mut blocks[scaler.buffer];
                    block.rows = block.rows.max(count);
                    block.bytes = block.rows.saturating_mul(block.width);
                    block.members.push(Member {
                        object,
                        id: scaler.id,
                        kind: scaler.kind,
                        offset: scaler.offset,
                    });
                }
            }
        }
    }
    Ok(blocks)
}
