//! NumPy's `.npy` format.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use ndarray::{Array2, ShapeBuilder};
use npyz::{DType, NpyFile, NpyWriter, TypeChar, WriterBuilder};

use super::{Fallible, MAX_VALUES};

/// Reads a two-dimensional array of floats or integers, in either order and either byte order.
pub(super) fn read(path: &Path) -> Fallible<Array2<f64>> {
    let file = File::open(path)?;
    let bytes = file.metadata()?.len();
    let npy = NpyFile::new(BufReader::new(file))?;
    let &[rows, columns] = npy.shape() else {
        return Err(format!(
            "its array has the shape {:?}, and a table needs two dimensions",
            npy.shape()
        )
        .into());
    };
    let DType::Plain(kind) = npy.dtype() else {
        return Err("its array holds records, not numbers".into());
    };
    let count = rows.saturating_mul(columns);
    if count.saturating_mul(kind.size_field()) > bytes {
        return Err(format!("it is cut short: its header claims {rows} × {columns} values").into());
    }
    if count > MAX_VALUES as u64 {
        return Err(format!("it has {count} values, and the limit is {MAX_VALUES}").into());
    }

    let shape = (rows as usize, columns as usize).set_f(npy.order() == npyz::Order::Fortran);
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => widen(npy, half::f16::to_f64),
        (TypeChar::Float, 4) => widen::<f32>(npy, f64::from),
        (TypeChar::Float, 8) => widen::<f64>(npy, f64::from),
        (TypeChar::Int, 1) => widen::<i8>(npy, f64::from),
        (TypeChar::Int, 2) => widen::<i16>(npy, f64::from),
        (TypeChar::Int, 4) => widen::<i32>(npy, f64::from),
        (TypeChar::Int, 8) => widen(npy, |value: i64| value as f64),
        (TypeChar::Uint, 1) => widen::<u8>(npy, f64::from),
        (TypeChar::Uint, 2) => widen::<u16>(npy, f64::from),
        (TypeChar::Uint, 4) => widen::<u32>(npy, f64::from),
        (TypeChar::Uint, 8) => widen(npy, |value: u64| value as f64),
        _ => Err(format!(
            "its type {kind} is not a float or an integer of at most 64 bits; save it as float64"
        )
        .into()),
    }?;
    let array = Array2::from_shape_vec(shape, values)?;
    Ok(if array.is_standard_layout() { array } else { array.as_standard_layout().into_owned() })
}

fn widen<T: npyz::Deserialize>(
    npy: NpyFile<BufReader<File>>,
    widen: impl Fn(T) -> f64,
) -> Fallible<Vec<f64>> {
    Ok(npy.data()?.map(|value| value.map(&widen)).collect::<Result<_, _>>()?)
}

/// Starts a row-major float64 array.
pub(super) fn create(path: &Path, shape: [usize; 2]) -> Fallible<NpyWriter<f64, BufWriter<File>>> {
    let options =
        npyz::WriteOptions::new().default_dtype().shape(&shape.map(|length| length as u64));
    Ok(options.writer(BufWriter::new(File::create(path)?)).begin_nd()?)
}
