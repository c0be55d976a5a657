//! One `.vtu` file: text, base64 or raw, plain or compressed with zlib, LZ4 or LZMA.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use base64::prelude::*;
use quick_xml::events::Event;
use rayon::prelude::*;

use super::attribute;
use crate::io::Fallible;
use crate::io::formats::Entry;
use crate::io::formats::binary::{Element, Kind};

const POINTS: &str = "Points";
const CENTRES: &str = "CellCentres";
/// No codec can shrink a block by more than this.
const BEST_RATIO: usize = 8000;

/// Where an array's bytes are.
enum Stored {
    Text(Range<usize>),
    Base64(Range<usize>),
    /// From this offset in the appended data.
    Appended(usize),
}

/// One piece's part of an array.
struct Part {
    piece: usize,
    /// The element that it lies in, such as `PointData`.
    section: String,
    name: String,
    element: Element,
    components: usize,
    stored: Stored,
}

#[derive(Default)]
pub(super) struct Vtu {
    bytes: Vec<u8>,
    is_big_endian: bool,
    /// Of a number in a block's header.
    header_bytes: usize,
    compressor: String,
    /// Where the appended data starts, and whether it is in base64.
    appended: (usize, bool),
    /// Each piece's points and cells.
    pieces: Vec<[usize; 2]>,
    parts: Vec<Part>,
}

impl Vtu {
    pub(super) fn open(path: &Path) -> Fallible<Self> {
        Self::parse(std::fs::read(path)?)
    }

    pub(super) fn parse(bytes: Vec<u8>) -> Fallible<Self> {
        let mut vtu = Self::default();
        let (mut reader, mut section) = (quick_xml::Reader::from_reader(&bytes[..]), String::new());
        loop {
            let tag = match reader.read_event()? {
                Event::Start(tag) | Event::Empty(tag) => tag,
                Event::Eof => break,
                _ => continue,
            };
            let (get, after) = (|name| attribute(&tag, name), reader.buffer_position() as usize);
            let up_to = |mark: u8| {
                after + bytes[after..].iter().position(|&byte| byte == mark).unwrap_or(0)
            };
            match tag.name().as_ref() {
                "VTKFile" if !get("type").ends_with("UnstructuredGrid") => {
                    return Err(format!(
                        "it is a VTK {:?}; save it as one unstructured grid (.vtu)",
                        get("type")
                    )
                    .into());
                }
                "VTKFile" => {
                    (vtu.is_big_endian, vtu.compressor) =
                        (get("byte_order") == "BigEndian", get("compressor"));
                    vtu.header_bytes = if get("header_type") == "UInt64" { 8 } else { 4 };
                }
                "Piece" if get("Source").is_empty() => vtu.pieces.push([
                    get("NumberOfPoints").parse()?,
                    get("NumberOfCells").parse().unwrap_or(0),
                ]),
                "AppendedData" => {
                    vtu.appended = (up_to(b'_') + 1, get("encoding") == "base64");
                    break;
                }
                "DataArray" => {
                    let stored = match get("format").as_str() {
                        "appended" => Stored::Appended(get("offset").parse()?),
                        "binary" => Stored::Base64(after..up_to(b'<')),
                        _ => Stored::Text(after..up_to(b'<')),
                    };
                    vtu.parts.extend(element(&get("type"), vtu.is_big_endian).map(|element| {
                        Part {
                            piece: vtu.pieces.len().saturating_sub(1),
                            section: section.clone(),
                            name: if section == POINTS { POINTS.to_owned() } else { get("Name") },
                            element,
                            components: get("NumberOfComponents").parse().unwrap_or(1),
                            stored,
                        }
                    }));
                }
                name @ ("PointData" | "CellData" | "FieldData" | "Points" | "Cells") => {
                    section = name.to_owned()
                }
                _ => {}
            }
        }
        vtu.bytes = bytes;
        Ok(vtu)
    }

    /// Its points and its cells.
    pub(super) fn counts(&self) -> [usize; 2] {
        [0, 1]
            .map(|of| self.pieces.iter().fold(0, |sum: usize, piece| sum.saturating_add(piece[of])))
    }

    /// Its arrays, as they are for a whole grid of this many points and cells.
    pub(super) fn entries(&self, [points, cells]: [usize; 2]) -> Vec<Entry> {
        let array = |part: &Part| {
            let (_, count) = [("PointData", points), ("CellData", cells)]
                .into_iter()
                .find(|known| known.0 == part.section)?;
            Some(Entry::within(&part.section, &part.name, vec![count, part.components]))
        };
        let places = [(POINTS, points), (CENTRES, cells)]
            .map(|(name, count)| Entry::new(name.into(), vec![count, 3]));
        places
            .into_iter()
            .chain(self.parts.iter().filter(|part| part.piece == 0).filter_map(array))
            .collect()
    }

    /// Adds its share of an entry's values.
    pub(super) fn append(&self, entry: &Entry, values: &mut Vec<f64>) -> Fallible {
        for piece in (0..self.pieces.len()).filter(|&piece| self.pieces[piece][0] > 0) {
            let mut part = match entry.split() {
                ("", POINTS) => self.values(piece, (POINTS, POINTS), entry.size())?,
                ("", _) => self.centres(piece)?,
                place => self.values(piece, place, entry.size())?,
            };
            if values.is_empty() { *values = part } else { values.append(&mut part) }
        }
        Ok(())
    }

    pub(super) fn time(&self) -> Option<f64> {
        ["TimeValue", "TIME"]
            .into_iter()
            .find_map(|name| self.values(0, ("FieldData", name), 1).ok()?.pop())
    }

    /// One piece's values of an array, of which there may be at most `limit`.
    fn values(
        &self,
        piece: usize,
        (section, name): (&str, &str),
        limit: usize,
    ) -> Fallible<Vec<f64>> {
        let part = self
            .parts
            .iter()
            .find(|part| (part.piece, &part.section[..], &part.name[..]) == (piece, section, name));
        let part = part.ok_or_else(|| format!("piece {piece} has no {name}"))?;
        let limit = limit.saturating_mul(part.element.bytes);
        let decoded;
        let block = match &part.stored {
            Stored::Text(range) => {
                let words =
                    std::str::from_utf8(&self.bytes[range.clone()])?.split_ascii_whitespace();
                return Ok(words.map(str::parse).collect::<Result<_, _>>()?);
            }
            Stored::Base64(range) => {
                decoded = from_base64(&self.bytes[range.clone()])?;
                &decoded
            }
            &Stored::Appended(offset) => {
                let rest = self
                    .bytes
                    .get(self.appended.0.saturating_add(offset)..)
                    .ok_or("it is cut short")?;
                let later = self.parts.iter().filter_map(|other| match other.stored {
                    Stored::Appended(other) if other > offset => Some(other - offset),
                    _ => None,
                });
                let rest = &rest[..later.min().unwrap_or(usize::MAX).min(rest.len())];
                if self.appended.1 {
                    decoded = from_base64(rest.split(|&byte| byte == b'<').next().unwrap_or(rest))?;
                    &decoded
                } else {
                    rest
                }
            }
        };
        let mut values = Vec::new();
        self.unpack(block, limit, |bytes| part.element.decode(bytes, &mut values))?;
        Ok(values)
    }

    /// Hands over the bytes, at most `limit`, that follow a block's header.
    fn unpack(
        &self,
        mut block: &[u8],
        limit: usize,
        take: impl FnOnce(&[u8]) -> Fallible,
    ) -> Fallible {
        let header = Element {
            kind: Kind::Uint,
            bytes: self.header_bytes,
            is_big_endian: self.is_big_endian,
        };
        let mut sizes = |count| {
            Fallible::Ok(Vec::from_iter(
                header.read(&mut block, count)?.iter().map(|&size| size as usize),
            ))
        };
        if self.compressor.is_empty() {
            let size = sizes(1)?[0];
            return take(block.get(..size).ok_or("it is cut short")?);
        }
        let [count, whole, last] = sizes(3)?[..] else { unreachable!("three were read") };
        let packed = sizes(count)?;
        let total = count.saturating_mul(whole).saturating_sub(if last > 0 {
            whole.saturating_sub(last)
        } else {
            0
        });
        if total > limit.min(block.len().saturating_mul(BEST_RATIO)) {
            return Err(format!("it claims {total} bytes, which is more than it can hold").into());
        }
        let chunks: Option<Vec<_>> = packed.iter().map(|&size| block.split_off(..size)).collect();
        let mut bytes = vec![0; total];
        let inflate = |(out, chunk): (&mut [u8], &[u8])| {
            let mut decoder: Box<dyn Read> = match self.compressor.as_str() {
                "vtkZLibDataCompressor" => Box::new(flate2::bufread::ZlibDecoder::new(chunk)),
                "vtkLZMADataCompressor" => Box::new(lzma_rust2::XzReader::new(chunk, false)),
                "vtkLZ4DataCompressor" => {
                    return lz4_flex::block::decompress_into(chunk, out)
                        .map(drop)
                        .map_err(|cause| cause.to_string());
                }
                other => return Err(format!("it is compressed with {other}; save it with zlib")),
            };
            // Reading on to the end tests the checksum.
            decoder
                .read_exact(out)
                .and_then(|()| decoder.read(&mut [0]))
                .map(drop)
                .map_err(|cause| cause.to_string())
        };
        bytes
            .par_chunks_mut(whole.max(1))
            .zip(chunks.ok_or("it is cut short")?)
            .try_for_each(inflate)?;
        take(&bytes)
    }

    /// The mean of each cell's corners.
    fn centres(&self, piece: usize) -> Fallible<Vec<f64>> {
        let [point_count, cell_count] = self.pieces[piece];
        let points = self.values(piece, (POINTS, POINTS), point_count.saturating_mul(3))?;
        let ends = self.values(piece, ("Cells", "offsets"), cell_count)?;
        let corners = self.values(
            piece,
            ("Cells", "connectivity"),
            ends.last().map_or(0, |&end| end as usize),
        )?;
        let (mut centres, mut first) = (Vec::new(), 0);
        for end in ends.into_iter().map(|end| end as usize) {
            let own = corners
                .get(std::mem::replace(&mut first, end)..end)
                .ok_or("its cells' offsets are damaged")?;
            let mut sum = [0.0; 3];
            for &corner in own {
                let point: &[f64; 3] = points
                    .as_chunks()
                    .0
                    .get(corner as usize)
                    .ok_or("a cell has a corner that is not a point")?;
                sum = std::array::from_fn(|axis| sum[axis] + point[axis]);
            }
            centres.extend(sum.map(|sum| sum / own.len() as f64));
        }
        Ok(centres)
    }
}

fn element(name: &str, is_big_endian: bool) -> Option<Element> {
    let kinds = [("Float", Kind::Float), ("Int", Kind::Int), ("UInt", Kind::Uint)];
    let (kind, bits) =
        kinds.into_iter().find_map(|(prefix, kind)| Some((kind, name.strip_prefix(prefix)?)))?;
    Some(Element { kind, bytes: bits.parse::<usize>().ok()? / 8, is_big_endian })
}

/// A header and its data may each be encoded, and padded, on their own.
fn from_base64(text: &[u8]) -> Fallible<Vec<u8>> {
    let letters: Vec<_> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let mut bytes = Vec::new();
    for run in letters.split(|&byte| byte == b'=').filter(|run| !run.is_empty()) {
        BASE64_STANDARD_NO_PAD.decode_vec(run, &mut bytes)?;
    }
    Ok(bytes)
}
