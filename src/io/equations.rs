//! Equation files: the JSON of one discovery, or of several under `equations`.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{FORMAT_VERSION, Fallible, Output, check_version};
use crate::equation::Equation;
use crate::error::{Error, Result};
use crate::sindy::Discovery;

/// Far more than any library's terms take.
const MAX_BYTES: u64 = 1 << 20;

/// What an equation file holds.
pub fn discoveries_as_json(discoveries: &[Discovery]) -> Value {
    let mut json = match discoveries {
        [only] => json!(only),
        several => json!({ "equations": several }),
    };
    json["cheap2rich_format"] = json!(FORMAT_VERSION);
    json
}

/// Saves discoveries as JSON.
pub fn write_discoveries(output: &Output, discoveries: &[Discovery]) -> Result<()> {
    output.write_json(&discoveries_as_json(discoveries))
}

/// Reads what [`write_discoveries`] saved.
pub fn read_discoveries(path: &Path) -> Result<Vec<Discovery>> {
    read(path).map_err(|cause| Error::file(path, cause))
}

/// Reads the equations of such a file, or of one as short as `{"terms": {"u": 0.005}}`.
pub fn read_equations(path: &Path) -> Result<Vec<Equation>> {
    read(path).map_err(|cause| Error::file(path, cause))
}

fn read<T: DeserializeOwned>(path: &Path) -> Fallible<Vec<T>> {
    if path.metadata()?.len() > MAX_BYTES {
        return Err("it is too large to be an equation file".into());
    }
    let malformed = |cause| format!("it is not an equation file from `discover`: {cause}");
    let bytes = std::fs::read(path)?;
    let json: Value =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(malformed)?;
    check_version(json["cheap2rich_format"].as_u64().unwrap_or(0))?;
    let list = json.get("equations").cloned().unwrap_or_else(|| json!([json]));
    Ok(serde_json::from_value(list).map_err(malformed)?)
}
