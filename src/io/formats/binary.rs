//! Runs of numbers in any width and byte order.

use std::io::{ErrorKind, Read};

use crate::io::Fallible;

/// Values read at a time. Memory grows only as they arrive, whatever a header claims.
const CHUNK: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Int,
    Uint,
}

/// How one number is stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    pub kind: Kind,
    pub bytes: usize,
    pub is_big_endian: bool,
}

impl Element {
    /// Appends the numbers in `bytes`.
    pub(super) fn decode(self, bytes: &[u8], values: &mut Vec<f64>) -> Fallible {
        self.decode_every(self.bytes, bytes, values)
    }

    /// The same, where a number starts at every `stride` bytes.
    pub(super) fn decode_every(
        self,
        stride: usize,
        bytes: &[u8],
        values: &mut Vec<f64>,
    ) -> Fallible {
        macro_rules! widen {
            ($stored:ty, $widen:expr) => {
                match stride == self.bytes {
                    true => widen!($stored, $widen, bytes.as_chunks().0.iter()),
                    false => widen!(
                        $stored,
                        $widen,
                        bytes.chunks(stride).filter_map(<[u8]>::first_chunk)
                    ),
                }
            };
            ($stored:ty, $widen:expr, $words:expr) => {
                match self.is_big_endian {
                    true => {
                        values.extend($words.copied().map(<$stored>::from_be_bytes).map($widen))
                    }
                    false => {
                        values.extend($words.copied().map(<$stored>::from_le_bytes).map($widen))
                    }
                }
            };
        }
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => widen!(half::f16, f64::from),
            (Kind::Float, 4) => widen!(f32, f64::from),
            (Kind::Float, 8) => widen!(f64, f64::from),
            (Kind::Int, 1) => widen!(i8, f64::from),
            (Kind::Int, 2) => widen!(i16, f64::from),
            (Kind::Int, 4) => widen!(i32, f64::from),
            (Kind::Int, 8) => widen!(i64, |value| value as f64),
            (Kind::Uint, 1) => widen!(u8, f64::from),
            (Kind::Uint, 2) => widen!(u16, f64::from),
            (Kind::Uint, 4) => widen!(u32, f64::from),
            (Kind::Uint, 8) => widen!(u64, |value| value as f64),
            (_, bytes) => {
                return Err(format!("its numbers have {bytes} bytes; save them as float64").into());
            }
        }
        Ok(())
    }

    pub(super) fn read(self, reader: &mut dyn Read, count: usize) -> Fallible<Vec<f64>> {
        let mut values = Vec::new();
        self.decode(&[], &mut values)?;
        let mut chunk = vec![0; CHUNK.min(count) * self.bytes];
        while values.len() < count {
            let bytes = &mut chunk[..CHUNK.min(count - values.len()) * self.bytes];
            reader.read_exact(bytes).map_err(|cause| match cause.kind() {
                ErrorKind::UnexpectedEof => {
                    format!("it is cut short: its header claims {count} values")
                }
                _ => cause.to_string(),
            })?;
            self.decode(bytes, &mut values)?;
        }
        Ok(values)
    }
}
