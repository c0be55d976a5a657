//! NumPy's `.npy`, and `.npz`, which is a zip file of them.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read};
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, NpyWriter, TypeChar, WriterBuilder};
use zip::ZipArchive;

use super::binary::{Element, Kind};
use super::{Archive, Entry, OnFrame, loaded_frames, real_parts};
use crate::io::Fallible;

/// NumPy itself refuses a header of more than 10,000 bytes.
const MAX_HEADER: u32 = 1 << 16;

enum Store {
    One(PathBuf),
    Zip(ZipArchive<BufReader<File>>),
}

pub(super) struct Arrays {
    store: Store,
    entries: Vec<Entry>,
}

/// An array's header.
struct Head {
    entry: Entry,
    /// How a number, or either part of a complex one, is stored.
    element: Fallible<Element>,
    is_complex: bool,
}

impl Head {
    fn read(name: &str, reader: &mut dyn Read) -> Fallible<Self> {
        let mut lead = [0; 12];
        reader.read_exact(&mut lead).map_err(|_| "it is cut short")?;
        if lead[6] > 1 && u32::from_le_bytes([lead[8], lead[9], lead[10], lead[11]]) > MAX_HEADER {
            return Err("its header is too long".into());
        }
        let header = NpyHeader::from_reader(lead.chain(reader))?;
        let shape = header.shape().iter().map(|&length| length as usize).collect();
        let is_column_major = header.order() == npyz::Order::Fortran;
        let entry = Entry { is_column_major, ..Entry::new(name.to_owned(), shape) };
        let DType::Plain(stored) = header.dtype() else {
            return Ok(Self {
                entry,
                element: Err("it holds records, not numbers".into()),
                is_complex: false,
            });
        };
        let is_complex = stored.type_char() == TypeChar::Complex;
        let kind = match stored.type_char() {
            TypeChar::Float | TypeChar::Complex => Ok(Kind::Float),
            TypeChar::Int => Ok(Kind::Int),
            TypeChar::Uint => Ok(Kind::Uint),
            _ => Err(format!("its type {stored} is not a float or an integer; save it as float64")
                .into()),
        };
        let element = kind.map(|kind| Element {
            kind,
            bytes: stored.size_field() as usize >> u32::from(is_complex),
            is_big_endian: stored.endianness() == Endianness::Big,
        });
        Ok(Self { entry, element, is_complex })
    }
}

impl Arrays {
    pub(super) fn open_one(path: &Path) -> Fallible<Self> {
        let head = Head::read("its array", &mut BufReader::new(File::open(path)?))?;
        head.element?;
        Ok(Self { store: Store::One(path.to_owned()), entries: vec![head.entry] })
    }

    pub(super) fn open_zip(path: &Path) -> Fallible<Self> {
        let mut zip = ZipArchive::new(BufReader::new(File::open(path)?))?;
        let mut entries = Vec::new();
        for index in 0..zip.len() {
            let mut member = zip.by_index(index)?;
            if let Some(name) = member.name()?.strip_suffix(".npy").map(str::to_owned) {
                let head = Head::read(&name, &mut member)?;
                entries.extend(head.element.is_ok().then_some(head.entry));
            }
        }
        if entries.is_empty() {
            return Err(
                "it is a zip file without NumPy arrays of numbers; save a spreadsheet as CSV"
                    .into(),
            );
        }
        Ok(Self { store: Store::Zip(zip), entries })
    }

    /// An array's header, and its values still to be read.
    fn start(&mut self, index: usize) -> Fallible<(Head, Box<dyn Read + '_>)> {
        let name = &self.entries[index].name;
        let mut reader: Box<dyn Read> = match &mut self.store {
            Store::One(path) => Box::new(BufReader::new(File::open(path)?)),
            Store::Zip(zip) => Box::new(zip.by_name(&format!("{name}.npy"))?),
        };
        Ok((Head::read(name, &mut reader)?, reader))
    }
}

impl Archive for Arrays {
    fn frames(&mut self, index: usize, visit: OnFrame) -> Fallible {
        if self.entries[index].is_column_major || self.start(index)?.0.is_complex {
            return loaded_frames(self, index, false, visit);
        }
        let (Head { entry, element, .. }, mut reader) = self.start(index)?;
        let (element, size) = (element?, [entry.shape[1], entry.shape[2]]);
        (0..entry.shape[0]).try_for_each(|_| {
            visit(size, &element.read(&mut reader, size[0].saturating_mul(size[1]))?)
        })
    }

    fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn load(&mut self, index: usize) -> Fallible<Vec<f64>> {
        let (Head { entry, element, is_complex }, mut reader) = self.start(index)?;
        let parts = element?.read(&mut reader, entry.size() << u32::from(is_complex))?;
        // A zip file's checksum is tested at the member's end.
        std::io::copy(&mut reader.take(1), &mut std::io::sink())?;
        if !is_complex {
            return Ok(parts);
        }
        real_parts(
            parts.iter().step_by(2).copied().collect(),
            parts.iter().skip(1).step_by(2).copied(),
        )
    }
}

/// Starts a row-major float64 array.
pub(in crate::io) fn create(
    path: &Path,
    shape: [usize; 2],
) -> Fallible<NpyWriter<f64, BufWriter<File>>> {
    let options =
        npyz::WriteOptions::new().default_dtype().shape(&shape.map(|length| length as u64));
    Ok(options.writer(BufWriter::new(File::create(path)?)).begin_nd()?)
}

/// The columns of a table.
pub(in crate::io) fn columns(path: &Path) -> Option<usize> {
    let [_, columns] = Arrays::open_one(path).ok()?.entries[0].shape[..] else { return None };
    Some(columns)
}
