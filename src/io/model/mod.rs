//! The model file: safetensors, with the model's description and a checksum in its header.

pub(super) mod schema;

use std::collections::HashMap;
use std::path::Path;

use ndarray::ArrayD;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;

use self::schema::{Convert, Description};
use super::{FORMAT_VERSION, Fallible, Kind, Output, check_version};
use crate::error::{Error, Result};
use crate::learn::{Model, Weights};

/// The one metadata key. With several, their order would change from one save to the next.
const KEY: &str = "cheap2rich";
/// A hundred times the largest model that a recipe makes.
const MAX_BYTES: u64 = 1 << 30;

#[derive(serde::Serialize, serde::Deserialize)]
struct Header {
    format: u32,
    /// CRC-32 of `description`, then of each array's name and bytes, in the order of their names.
    checksum: u32,
    /// JSON, kept as text so that the checksum covers its exact bytes.
    description: String,
}

fn little_endian(values: &ArrayD<f32>) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn checksum(description: &str, weights: &Weights) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(description.as_bytes());
    for (name, values) in &weights.0 {
        hasher.update(name.as_bytes());
        hasher.update(&little_endian(values));
    }
    hasher.finalize()
}

/// Saves a model as one file.
pub fn write_model(output: &Output, model: &Model) -> Result<()> {
    let description: Description = model.description.clone().convert();
    write_weights(output, &description, &model.weights)
}

/// Loads a model, which can then be used on any device.
pub fn read_model(path: &Path) -> Result<Model> {
    let (description, weights): (Description, _) = read_weights(path)?;
    Ok(Model { description: description.convert(), weights })
}

pub(crate) fn write_weights(
    output: &Output,
    description: &impl serde::Serialize,
    weights: &Weights,
) -> Result<()> {
    output.write_with(Kind::Model, |path| {
        let description = serde_json::to_string(description)?;
        let header = Header {
            format: FORMAT_VERSION,
            checksum: checksum(&description, weights),
            description,
        };
        let bytes: Vec<_> = weights.0.values().map(little_endian).collect();
        let views = weights.0.iter().zip(&bytes).map(|((name, values), bytes)| {
            Ok((name, TensorView::new(Dtype::F32, values.shape().to_vec(), bytes)?))
        });
        let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&header)?)]);
        Ok(std::fs::write(
            path,
            safetensors::serialize(views.collect::<Fallible<Vec<_>>>()?, Some(metadata))?,
        )?)
    })
}

pub(crate) fn read_weights<T: DeserializeOwned>(path: &Path) -> Result<(T, Weights)> {
    let read = || -> Fallible<_> {
        if path.metadata()?.len() > MAX_BYTES {
            return Err("it is too large to be a cheap2rich model".into());
        }
        let bytes = std::fs::read(path)?;
        let damaged = |cause| format!("it is damaged, or is not a cheap2rich model ({cause})");
        let header = parse_header(&bytes).map_err(damaged)?;
        check_version(header.format.into())?;
        Ok(parse_model(&bytes, &header).map_err(damaged)?)
    };
    read().map_err(|cause| Error::file(path, cause))
}

fn parse_header(bytes: &[u8]) -> Fallible<Header> {
    let (_, metadata) = SafeTensors::read_metadata(bytes)?;
    let header = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY));
    Ok(serde_json::from_str(header.ok_or("it has no description")?)?)
}

fn parse_model<T: DeserializeOwned>(bytes: &[u8], header: &Header) -> Fallible<(T, Weights)> {
    let mut weights = Weights::default();
    for (name, view) in SafeTensors::deserialize(bytes)?.tensors() {
        let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        weights.0.insert(name, ArrayD::from_shape_vec(view.shape(), values)?);
    }
    if checksum(&header.description, &weights) != header.checksum {
        return Err("its checksum does not match".into());
    }
    Ok((serde_json::from_str(&header.description)?, weights))
}
