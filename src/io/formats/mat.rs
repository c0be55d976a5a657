//! MATLAB's level 5 files, which `save` writes up to `-v7`. Those of `-v7.3` are HDF5.
//!
//! The `matfile` crate prints to standard output, skips structs, and loads every variable at once.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::bufread::ZlibDecoder;

use super::binary::{Element, Kind};
use super::{Archive, Entry, real_parts};
use crate::io::Fallible;

const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const STRUCT_CLASS: u32 = 2;
const NUMERIC_CLASSES: std::ops::RangeInclusive<u32> = 6..=15;
const COMPLEX_FLAG: u32 = 0x800;
/// The most bytes in an array's flags, its shape or its names.
const MAX_LABEL: u64 = 1 << 20;
const MAX_DEPTH: usize = 4;

/// Where a numeric array's values start.
struct Place {
    /// Of its variable, in the file.
    variable: u64,
    /// Within that variable, once it is inflated.
    offset: u64,
    is_complex: bool,
}

pub(super) struct Mat {
    file: BufReader<File>,
    is_big_endian: bool,
    entries: Vec<Entry>,
    places: Vec<Place>,
}

/// The bytes of one variable, and how many have been read.
struct Stream<'a> {
    reader: Box<dyn Read + 'a>,
    is_big_endian: bool,
    position: u64,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

/// A data element's type, its size, and where the next one starts.
struct Tag {
    kind: u32,
    bytes: u64,
    end: u64,
}

impl Stream<'_> {
    fn word(&mut self) -> Fallible<u32> {
        let mut bytes = [0; 4];
        self.read_exact(&mut bytes).map_err(|_| "it is cut short or damaged")?;
        Ok(if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    fn tag(&mut self) -> Fallible<Tag> {
        let first = self.word()?;
        // Up to four bytes share eight with their tag.
        if first >> 16 != 0 {
            return Ok(Tag {
                kind: first & 0xffff,
                bytes: u64::from(first >> 16).min(4),
                end: self.position + 4,
            });
        }
        let bytes = u64::from(self.word()?);
        Ok(Tag { kind: first, bytes, end: self.position + bytes.next_multiple_of(8) })
    }

    fn skip_to(&mut self, position: u64) -> Fallible {
        io::copy(&mut self.take(position.saturating_sub(self.position)), &mut io::sink())?;
        Ok(())
    }

    /// A data element's numbers, of which there may be at most `limit`.
    fn numbers(&mut self, limit: u64) -> Fallible<Vec<f64>> {
        let tag = self.tag()?;
        let (kind, bytes) = match tag.kind {
            1 => (Kind::Int, 1),
            2 | 16 => (Kind::Uint, 1),
            3 => (Kind::Int, 2),
            4 => (Kind::Uint, 2),
            5 => (Kind::Int, 4),
            6 => (Kind::Uint, 4),
            7 => (Kind::Float, 4),
            9 => (Kind::Float, 8),
            12 => (Kind::Int, 8),
            13 => (Kind::Uint, 8),
            other => return Err(format!("it is damaged: {other} is not a type of number").into()),
        };
        let count = tag.bytes / bytes as u64;
        if count > limit {
            return Err("it is damaged: an element is larger than its array".into());
        }
        let values = Element { kind, bytes, is_big_endian: self.is_big_endian }
            .read(self, count as usize)?;
        self.skip_to(tag.end).map(|()| values)
    }

    /// Lists the numeric arrays in the matrix that starts here, without its `variable`. A struct's
    /// field is given its `name`.
    fn list(
        &mut self,
        name: Option<String>,
        depth: usize,
        found: &mut Vec<(Entry, u64, bool)>,
    ) -> Fallible {
        let text = |codes: &[f64]| {
            String::from_iter(
                codes.iter().map(|&code| char::from(code as u8)).take_while(|&c| c != '\0'),
            )
        };
        let flags = self.numbers(MAX_LABEL)?.first().map_or(0, |&flags| flags as u32);
        let class = flags & 0xff;
        if class != STRUCT_CLASS && !NUMERIC_CLASSES.contains(&class) {
            return Ok(());
        }
        let shape: Vec<_> =
            self.numbers(MAX_LABEL)?.iter().map(|&length| length as usize).collect();
        let own = text(&self.numbers(MAX_LABEL)?);
        let entry = Entry { name: name.unwrap_or(own), shape, is_column_major: true };
        if class != STRUCT_CLASS {
            // MATLAB keeps its objects' insides in an array without a name.
            found.extend((!entry.name.is_empty()).then_some((
                entry,
                self.position,
                flags & COMPLEX_FLAG != 0,
            )));
        } else if entry.size() == 1 && depth < MAX_DEPTH {
            let width = self.numbers(1)?.first().map_or(1, |&width| (width as usize).max(1));
            for field in self.numbers(MAX_LABEL)?.chunks(width) {
                let tag = self.tag()?;
                if tag.bytes > 0 {
                    self.list(Some(format!("{}/{}", entry.name, text(field))), depth + 1, found)?;
                }
                self.skip_to(tag.end)?;
            }
        }
        Ok(())
    }
}

impl Mat {
    pub(super) fn open(path: &Path) -> Fallible<Self> {
        let (mut file, mut header) = (BufReader::new(File::open(path)?), [0; 128]);
        file.read_exact(&mut header)?;
        let mut mat = Self {
            file,
            is_big_endian: header[126] == b'M',
            entries: Vec::new(),
            places: Vec::new(),
        };
        let (mut variable, length) = (128, path.metadata()?.len());
        while variable < length {
            let (mut stream, tag, next) = mat.variable(variable)?;
            if next > length + 7 {
                return Err("it is cut short".into());
            }
            let mut found = Vec::new();
            if tag.kind == MATRIX && tag.bytes > 0 {
                stream.list(None, 0, &mut found)?;
            }
            drop(stream);
            for (entry, offset, is_complex) in found {
                mat.entries.push(entry);
                mat.places.push(Place { variable, offset, is_complex });
            }
            variable = next;
        }
        Ok(mat)
    }

    /// The variable at this place in the file, past its tag; that tag; and the next one's place.
    fn variable(&mut self, start: u64) -> Fallible<(Stream<'_>, Tag, u64)> {
        self.file.seek(SeekFrom::Start(start))?;
        let is_big_endian = self.is_big_endian;
        let outer =
            Stream { reader: Box::new(&mut self.file), is_big_endian, position: 0 }.tag()?;
        let rest = (&mut self.file).take(outer.bytes);
        if outer.kind != COMPRESSED {
            let next = start + outer.end;
            return Ok((
                Stream { reader: Box::new(rest), is_big_endian, position: 8 },
                outer,
                next,
            ));
        }
        let mut stream =
            Stream { reader: Box::new(ZlibDecoder::new(rest)), is_big_endian, position: 0 };
        let inner = stream.tag()?;
        Ok((stream, inner, start + 8 + outer.bytes))
    }
}

impl Archive for Mat {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let (Place { variable, offset, is_complex }, count) =
            (&self.places[index], self.entries[index].size() as u64);
        let (offset, is_complex) = (*offset, *is_complex);
        let (mut stream, tag, _) = self.variable(*variable)?;
        stream.skip_to(offset)?;
        let real = stream.numbers(count)?;
        let imaginary = if is_complex { stream.numbers(count)? } else { Vec::new() };
        // The checksum of a compressed variable is tested at its end.
        stream.skip_to(tag.end + 1)?;
        real_parts(real, imaginary.into_iter())
    }
}
