//! Noticing a damaged HDF5 file before the library walks it, which may never end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Fallible;

/// Ends a file that has a checksum, after the CRC-32 of all that comes before. HDF5 ignores what
/// follows its own data.
const MARK: &[u8; 12] = b"c2r-checksum";
const TRAILER: u64 = 4 + MARK.len() as u64;
/// The start of a global heap, which holds texts.
const HEAP: &[u8] = b"GCOL\x01\0\0\0";
/// Heaps are looked for this far from either end of a file, which is where its metadata lies.
const REACH: u64 = 1 << 21;

fn checksum(file: impl Read) -> Fallible<u32> {
    let (mut reader, mut hasher) =
        (BufReader::with_capacity(1 << 18, file), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hasher.finalize())
}

/// Adds a checksum to a finished file.
pub(super) fn append_checksum(path: &Path) -> Fallible {
    let mut file = File::options().read(true).append(true).open(path)?;
    let sum = checksum(&file)?.to_le_bytes();
    Ok(file.write_all(&[&sum[..], MARK].concat())?)
}

/// The checksum that a file ends with, if it has one.
pub(super) fn stored_checksum(path: &Path) -> Option<u32> {
    let (mut file, mut trailer) = (File::open(path).ok()?, [0; TRAILER as usize]);
    file.seek(SeekFrom::End(-(TRAILER as i64))).and_then(|_| file.read_exact(&mut trailer)).ok()?;
    trailer.strip_suffix(MARK)?.try_into().ok().map(u32::from_le_bytes)
}

/// Fails if a file has a checksum, and it does not match.
pub(super) fn verify(path: &Path) -> Fallible {
    let Some(stored) = stored_checksum(path) else { return Ok(()) };
    match checksum(File::open(path)?.take(path.metadata()?.len() - TRAILER))? == stored {
        true => Ok(()),
        false => Err("it is damaged: its checksum does not match".into()),
    }
}

/// Fails if a heap has an object of no size. The library would read that again and again.
pub(super) fn check_heaps(path: &Path) -> Fallible {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let length = file.metadata()?.len();
    let ends = if length <= 2 * REACH {
        vec![(0, length)]
    } else {
        vec![(0, REACH), (length - REACH, REACH)]
    };
    for (start, length) in ends {
        bytes.clear();
        file.seek(SeekFrom::Start(start))?;
        (&file).take(length).read_to_end(&mut bytes)?;
        if memchr::memmem::find_iter(&bytes, HEAP).any(|at| is_endless(&bytes[at..]).is_some()) {
            return Err("it is damaged: a heap of its texts is broken".into());
        }
    }
    Ok(())
}

/// A heap and each object in it have a header of 16 bytes, which ends with a size.
fn is_endless(heap: &[u8]) -> Option<()> {
    let size_at =
        |at: usize| usize::try_from(u64::from_le_bytes(*heap.get(at + 8..)?.first_chunk()?)).ok();
    let (end, mut at) = (size_at(0)?.min(heap.len()), 16usize);
    while at.checked_add(16)? <= end {
        // Object 0 is the free space, and its size includes its header.
        at = at.checked_add(match (size_at(at)?, &heap[at..at + 2]) {
            (0, [0, 0]) => return Some(()),
            (size, [0, 0]) => size,
            (size, _) => size.checked_next_multiple_of(8)?.checked_add(16)?,
        })?;
    }
    None
}
