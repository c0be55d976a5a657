//! The parts of a TDMS segment's metadata: objects' paths, raw data indices and properties.

use crate::io::Fallible;
use crate::io::formats::binary::{Element, Kind};

const STRING: u32 = 0x20;
const TIMESTAMP: u32 = 0x44;
/// Raw data indices that are not a length. NI documents the second DAQmx one as 0x1369, and writes 0x126A.
const NO_DATA: u32 = u32::MAX;
const AS_BEFORE: u32 = 0;
const DAQMX: u32 = 0x1269;
const DAQMX_DIGITAL: [u32; 2] = [0x126a, 0x1369];

/// A property's value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Number(f64),
    Text(String),
    /// In 2⁻⁶⁴ s since 1904.
    Timestamp(i128),
}

/// What a channel's values are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Number(Kind, usize),
    Timestamp,
    /// One bit of a byte.
    Line(u8),
    Text,
    /// Something that is no reading, and its size.
    Other(&'static str, usize),
}

impl Type {
    fn of(code: u32) -> Fallible<Self> {
        Ok(match code {
            1..=4 => Self::Number(Kind::Int, 1 << (code - 1)),
            5..=8 => Self::Number(Kind::Uint, 1 << (code - 5)),
            9 | 0x19 => Self::Number(Kind::Float, 4),
            10 | 0x1a => Self::Number(Kind::Float, 8),
            0 => Self::Other("empty", 0),
            11 | 0x1b => Self::Other("extended-precision numbers", 16),
            0x21 => Self::Other("true or false", 1),
            0x08_000c => Self::Other("complex numbers", 8),
            0x10_000d => Self::Other("complex numbers", 16),
            STRING => Self::Text,
            TIMESTAMP => Self::Timestamp,
            _ => return Err(format!("{code:#x} is not a type of TDMS data").into()),
        })
    }

    /// DAQmx numbers its types in its own way.
    fn of_daqmx(code: u32) -> Fallible<Self> {
        Ok(match code {
            0..8 => Self::Number([Kind::Uint, Kind::Int][code as usize % 2], 1 << (code / 2)),
            8 | 9 => Self::Number(Kind::Float, 4 << (code - 8)),
            u32::MAX => Self::Timestamp,
            _ => return Err(format!("{code:#x} is not a type of DAQmx data").into()),
        })
    }

    /// 0 for text, whose values vary in size.
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Number(_, bytes) | Self::Other(_, bytes) => bytes,
            Self::Timestamp => 16,
            Self::Line(_) => 1,
            Self::Text => 0,
        }
    }
}

/// Where one of a DAQmx channel's raw signals lies in the rows of a buffer.
#[derive(Clone, Debug)]
pub(super) struct Scaler {
    pub kind: Type,
    pub buffer: usize,
    pub offset: usize,
    /// The number of the scale that it stands for.
    pub id: u32,
}

/// A channel's share of each chunk of a segment.
#[derive(Clone, Debug)]
pub(super) enum Index {
    Plain {
        kind: Type,
        count: usize,
        bytes: usize,
    },
    /// `widths` are the bytes in a row of each buffer.
    Daqmx {
        count: usize,
        scalers: Vec<Scaler>,
        widths: Vec<usize>,
    },
}

impl Index {
    pub(super) fn count(&self) -> usize {
        match *self {
            Self::Plain { count, .. } | Self::Daqmx { count, .. } => count,
        }
    }
}

/// What a segment says of an object's data.
pub(super) enum Data {
    None,
    AsBefore,
    New(Index),
}

/// Reads metadata from its start.
pub(super) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub is_big_endian: bool,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Fallible<&'a [u8]> {
        Ok(self.rest.split_off(..length).ok_or("its metadata ends too soon")?)
    }

    fn unsigned(&mut self, bytes: usize) -> Fallible<u128> {
        let (bytes, join) = (self.take(bytes)?.iter(), |sum, &byte| sum << 8 | u128::from(byte));
        Ok(if self.is_big_endian { bytes.fold(0, join) } else { bytes.rev().fold(0, join) })
    }

    pub(super) fn word(&mut self) -> Fallible<u32> {
        Ok(self.unsigned(4)? as u32)
    }

    pub(super) fn size(&mut self) -> Fallible<usize> {
        Ok(self.unsigned(8)?.try_into().unwrap_or(usize::MAX))
    }

    pub(super) fn timestamp(&mut self) -> Fallible<i128> {
        Ok(self.unsigned(16)? as i128)
    }

    pub(super) fn bytes(&mut self) -> Fallible<&'a [u8]> {
        let length = self.word()?;
        self.take(length as usize)
    }

    pub(super) fn text(&mut self) -> Fallible<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    /// A count, and that many of something.
    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        (0..self.word()?).map(|_| read(self)).collect()
    }

    pub(super) fn data(&mut self) -> Fallible<Data> {
        let header = match self.word()? {
            NO_DATA => return Ok(Data::None),
            AS_BEFORE => return Ok(Data::AsBefore),
            header => header,
        };
        let (code, dimensions, count) = (self.word()?, self.word()?, self.size()?);
        if dimensions != 1 {
            return Err(format!("a channel claims {dimensions} dimensions").into());
        }
        let is_digital = DAQMX_DIGITAL.contains(&header);
        if header != DAQMX && !is_digital {
            let kind = Type::of(code)?;
            let bytes =
                if kind == Type::Text { self.size()? } else { count.saturating_mul(kind.bytes()) };
            return Ok(Data::New(Index::Plain { kind, count, bytes }));
        }
        let scalers = self.list(|cursor| {
            let kind = Type::of_daqmx(cursor.word()?)?;
            let (buffer, offset) = (cursor.word()? as usize, cursor.word()? as usize);
            cursor.take(if is_digital { 1 } else { 4 })?;
            let (kind, offset) = if is_digital {
                (Type::Line(offset as u8 % 8), offset / 8)
            } else {
                (kind, offset)
            };
            Ok(Scaler { kind, buffer, offset, id: cursor.word()? })
        })?;
        let widths = self.list(|cursor| Ok(cursor.word()? as usize))?;
        let fits = |scaler: &Scaler| {
            widths.get(scaler.buffer) >= Some(&(scaler.offset + scaler.kind.bytes()))
        };
        if !scalers.iter().all(fits) {
            return Err("a DAQmx channel lies outside its buffer".into());
        }
        Ok(Data::New(Index::Daqmx { count, scalers, widths }))
    }

    /// `None` for a type that nothing here uses.
    pub(super) fn value(&mut self) -> Fallible<Option<Value>> {
        Ok(match Type::of(self.word()?)? {
            Type::Text => Some(Value::Text(self.text()?)),
            Type::Timestamp => Some(Value::Timestamp(self.timestamp()?)),
            Type::Number(kind, bytes) => {
                let element = Element { kind, bytes, is_big_endian: self.is_big_endian };
                element.read(&mut self.rest, 1)?.pop().map(Value::Number)
            }
            other => self.take(other.bytes()).map(|_| None)?,
        })
    }
}

/// The names in a path such as `/'Group'/'Dev1/ai0'`, where two quotes stand for one.
pub(super) fn split_path(path: &str) -> Vec<String> {
    let (mut names, mut is_inside, mut previous) = (Vec::<String>::new(), false, ' ');
    for letter in path.chars() {
        is_inside ^= letter == '\'';
        match names.last_mut() {
            Some(name) if is_inside && (letter != '\'' || previous == '\'') => name.push(letter),
            _ if is_inside => names.push(String::new()),
            _ => {}
        }
        previous = letter;
    }
    names
}
