//! MATLAB's level 5 files, which `save` writes up to `-v7`. Those of `-v7.3` are HDF5.
//!
//! The `matfile` crate prints to standard output, skips structs, and loads every variable at once.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::bufread::ZlibDecoder;

use super::binary::{Element, Kind};
use super::matlab::{MAX_DEPTH, cell_name, field_name, unread};
use super::{Archive, Entry, names_the_time_unit, real_parts};
use crate::io::Fallible;

const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const CELL_CLASS: u32 = 1;
const STRUCT_CLASS: u32 = 2;
const OBJECT_CLASS: u32 = 3;
const CHAR_CLASS: u32 = 4;
const SPARSE_CLASS: u32 = 5;
const OPAQUE_CLASS: u32 = 17;
const NUMERIC_CLASSES: std::ops::RangeInclusive<u32> = 6..=15;
const COMPLEX_FLAG: u32 = 0x800;
/// The most bytes in an array's flags, its shape or its names.
const MAX_LABEL: u64 = 1 << 20;

/// Where a numeric array's values start.
#[derive(Clone, Copy)]
struct Place {
    /// Of its variable, in the file.
    variable: u64,
    /// Within that variable, once it is inflated.
    offset: u64,
    is_complex: bool,
}

pub(super) struct Mat {
    path: PathBuf,
    is_big_endian: bool,
    entries: Vec<Entry>,
    places: Vec<Place>,
    unread: Vec<String>,
    time_unit: Option<String>,
    /// The last variable that was read from, so that the cells of one are inflated once.
    current: Option<(u64, Stream)>,
}

/// The bytes of one variable, and how many have been read.
struct Stream {
    reader: Box<dyn Read>,
    is_big_endian: bool,
    position: u64,
}

impl Read for Stream {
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

impl Stream {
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

    fn text(&mut self) -> Fallible<String> {
        Ok(text(&self.numbers(MAX_LABEL)?))
    }
}

fn text(codes: &[f64]) -> String {
    codes.iter().map(|&code| char::from(code as u8)).take_while(|&c| c != '\0').collect()
}

impl Mat {
    pub(super) fn open(path: &Path) -> Fallible<Self> {
        let mut header = [0; 128];
        File::open(path)?.read_exact(&mut header)?;
        let mut mat = Self {
            path: path.to_owned(),
            is_big_endian: header[126] == b'M',
            entries: Vec::new(),
            places: Vec::new(),
            unread: Vec::new(),
            time_unit: None,
            current: None,
        };
        let (mut variable, length) = (128, path.metadata()?.len());
        while variable < length {
            let (mut stream, tag, next) = mat.variable(variable)?;
            if next > length + 7 {
                return Err("it is cut short".into());
            }
            if tag.kind == MATRIX && tag.bytes > 0 {
                mat.list(&mut stream, variable, None, 0)?;
            }
            variable = next;
        }
        Ok(mat)
    }

    /// Lists the numeric arrays in the matrix that starts here. One inside another is given its `name`.
    fn list(
        &mut self,
        stream: &mut Stream,
        variable: u64,
        name: Option<String>,
        depth: usize,
    ) -> Fallible {
        let flags = stream.numbers(MAX_LABEL)?.first().map_or(0, |&flags| flags as u32);
        let class = flags & 0xff;
        let shape = if class == OPAQUE_CLASS { Vec::new() } else { stream.numbers(MAX_LABEL)? };
        let name = name.unwrap_or(stream.text()?);
        let entry = Entry::new(name.clone(), shape.iter().map(|&length| length as usize).collect());
        let (count, mut fields) = (entry.size(), vec![String::new()]);
        match class {
            // MATLAB keeps its objects' insides in an array without a name.
            _ if name.is_empty() || depth > MAX_DEPTH => return Ok(()),
            CELL_CLASS => {}
            STRUCT_CLASS => {
                let width = stream.numbers(1)?.first().map_or(1, |&width| (width as usize).max(1));
                fields = stream.numbers(MAX_LABEL)?.chunks(width).map(text).collect();
            }
            _ => {
                match class {
                    OBJECT_CLASS => self.unread.push(unread(&name, &stream.text()?)),
                    // Its type system is named first, and then its class.
                    OPAQUE_CLASS => {
                        self.unread.push(unread(&name, &stream.text().and_then(|_| stream.text())?))
                    }
                    CHAR_CLASS if names_the_time_unit(&name) => {
                        self.time_unit = Some(stream.text()?)
                    }
                    SPARSE_CLASS => self.unread.push(unread(&name, "sparse matrix")),
                    _ if NUMERIC_CLASSES.contains(&class) => {
                        self.entries.push(Entry { is_column_major: true, ..entry });
                        let is_complex = flags & COMPLEX_FLAG != 0;
                        self.places.push(Place { variable, offset: stream.position, is_complex });
                    }
                    _ => {}
                }
                return Ok(());
            }
        }
        for place in 0..count.saturating_mul(fields.len()) {
            let (element, field) = (place / fields.len(), &fields[place % fields.len()]);
            let inner = if class == CELL_CLASS {
                cell_name(&name, element)
            } else {
                field_name(&name, element, count, field)
            };
            let tag = stream.tag()?;
            match tag.bytes {
                0 => {
                    self.entries.push(Entry::new(inner, vec![0, 0]));
                    self.places.push(Place {
                        variable,
                        offset: stream.position,
                        is_complex: false,
                    });
                }
                _ => self.list(stream, variable, Some(inner), depth + 1)?,
            }
            stream.skip_to(tag.end)?;
        }
        // The checksum of a compressed variable is tested at its end.
        if depth == 0 { stream.skip_to(u64::MAX) } else { Ok(()) }
    }

    /// The variable at this place in the file, past its tag; that tag; and the next one's place.
    fn variable(&self, start: u64) -> Fallible<(Stream, Tag, u64)> {
        let (mut file, is_big_endian) = (File::open(&self.path)?, self.is_big_endian);
        file.seek(SeekFrom::Start(start))?;
        let outer =
            Stream { reader: Box::new(file.try_clone()?), is_big_endian, position: 0 }.tag()?;
        let rest = BufReader::new(file).take(outer.bytes);
        if outer.kind != COMPRESSED {
            let next = start + outer.end;
            return Ok((
                Stream { reader: Box::new(rest), is_big_endian, position: 8 },
                outer,
                next,
            ));
        }
        let reader = Box::new(BufReader::new(ZlibDecoder::new(rest)));
        let mut stream = Stream { reader, is_big_endian, position: 0 };
        let inner = stream.tag()?;
        Ok((stream, inner, start + 8 + outer.bytes))
    }
}

impl Archive for Mat {
    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let (Place { variable, offset, is_complex }, entry) =
            (self.places[index], &self.entries[index]);
        if entry.size() == 0 {
            return Ok(Vec::new());
        }
        let mut stream = match self.current.take() {
            Some((current, stream)) if current == variable && stream.position <= offset => stream,
            _ => self.variable(variable)?.0,
        };
        stream.skip_to(offset)?;
        let real = stream.numbers(entry.size() as u64)?;
        let imaginary = if is_complex { stream.numbers(entry.size() as u64)? } else { Vec::new() };
        // This reaches the checksum of a plain array. That of any other was tested as it was listed.
        if !entry.name.contains(['/', '{']) {
            stream.skip_to(u64::MAX)?;
        }
        self.current = Some((variable, stream));
        real_parts(real, imaginary.into_iter())
    }

    fn time_unit(&self) -> Option<String> {
        self.time_unit.clone()
    }

    fn unread(&self) -> &[String] {
        &self.unread
    }
}
