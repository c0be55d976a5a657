//! Telling a file's format from its first bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::io::Fallible;

/// The bytes that are looked at.
const START: u64 = 1 << 14;
const HDF5: &[u8] = b"\x89HDF\r\n\x1a\n";
const NETCDF_3: &str = "netCDF-3, which is not read; save it as netCDF-4";
const UNREAD: [(&[u8], &str); 12] = [
    (b"CDF\x01", NETCDF_3),
    (b"CDF\x02", NETCDF_3),
    (b"CDF\x05", NETCDF_3),
    (b"\x0e\x03\x13\x01", "HDF4, which is not read; convert it to HDF5"),
    (b"# vtk DataFile", "legacy VTK, which is not read; save it as .vtu"),
    (b"#!TDV", "binary Tecplot, which is not read; save it as Tecplot text"),
    (b"#!SZPLT", "binary Tecplot, which is not read; save it as Tecplot text"),
    (b"PAR1\x15", "Parquet, which is not read; save it as CSV or HDF5"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook or another Office file; save it as CSV"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"TDSh", "the index of a TDMS file; give the .tdms file itself"),
    (b"# Created by Octave", "Octave's own text; save it with -v7"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io) enum Signature {
    Hdf5,
    /// MAT v7.3, which is HDF5 behind a header.
    MatlabHdf5,
    Mat,
    Npy,
    Zip,
    Tdms,
    Vtk,
    Tecplot,
    Tiff,
    /// A format that is not read, and what to do about it.
    Unread(&'static str),
    /// Text, if it is anything.
    None,
}

/// The start of a plain file.
pub(in crate::io) fn first_bytes(path: &Path) -> Fallible<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err("it is not a plain file; a pipe must be saved to one first".into());
    }
    let mut start = Vec::new();
    File::open(path)?.take(START).read_to_end(&mut start)?;
    Ok(start)
}

impl Signature {
    pub(in crate::io) fn of(start: &[u8]) -> Self {
        let has = |mark: &[u8], at: usize| start.get(at..at + mark.len()) == Some(mark);
        // A block of the user's own may come first.
        if [0, 512, 1024, 2048, 4096, 8192].into_iter().any(|at| has(HDF5, at)) {
            if has(b"MATLAB", 0) { Self::MatlabHdf5 } else { Self::Hdf5 }
        } else if has(b"\x93NUMPY", 0) {
            Self::Npy
        } else if has(b"PK\x03\x04", 0) {
            Self::Zip
        } else if has(b"\0\x01IM", 124) || has(b"\x01\0MI", 124) {
            Self::Mat
        } else if [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"].iter().any(|mark| has(*mark, 0)) {
            Self::Tiff
        } else if has(b"TDSm", 0) {
            Self::Tdms
        } else if memchr::memmem::find(start, b"<VTKFile").is_some() {
            Self::Vtk
        } else if let Some(known) = UNREAD.iter().find(|known| has(known.0, 0)) {
            Self::Unread(known.1)
        } else if is_mat_4(start) {
            Self::Unread("a MAT v4 file, which is not read; save it with -v7")
        } else if super::tecplot::starts(start) {
            Self::Tecplot
        } else {
            Self::None
        }
    }
}

/// It has no mark, but starts with a type, a shape, a flag and the length of a name that follows.
fn is_mat_4(start: &[u8]) -> bool {
    [u32::from_le_bytes, u32::from_be_bytes].into_iter().any(|word| {
        let Some([kind, _, _, is_complex, length]) =
            start.as_chunks().0.first_chunk().map(|words| words.map(word))
        else {
            return false;
        };
        let name = start[20..].get(..length as usize).unwrap_or_default();
        kind < 2000
            && is_complex < 2
            && matches!(name, [first, .., 0] if first.is_ascii_alphabetic())
    })
}
