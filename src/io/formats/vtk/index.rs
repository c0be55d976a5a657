//! Files that list others: the pieces of a `.pvtu`, and the steps of a `.pvd`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use quick_xml::events::Event;

use super::attribute;
use super::piece::Vtu;
use crate::io::Fallible;
use crate::io::formats::first_bytes;

/// The files of one snapshot.
#[derive(Default)]
pub(in crate::io) struct Step {
    pub time: Option<f64>,
    pub files: Vec<PathBuf>,
}

pub(in crate::io) struct Index {
    /// Whether it is a `.pvd`. A `.pvtu` has one step.
    pub is_collection: bool,
    pub steps: Vec<Step>,
}

impl Index {
    /// `None` if the file is no index.
    pub(in crate::io) fn read(path: &Path) -> Fallible<Option<Self>> {
        let start = first_bytes(path)?;
        let has = |mark: &[u8]| memchr::memmem::find(&start, mark).is_some();
        let is_collection = has(b"<Collection");
        if !(has(b"<VTKFile") && (is_collection || has(b"<PUnstructuredGrid"))) {
            return Ok(None);
        }
        let (bytes, folder) = (std::fs::read(path)?, path.parent().unwrap_or(Path::new("")));
        let mut reader = quick_xml::Reader::from_reader(&bytes[..]);
        let (mut steps, mut by_time, mut is_closed) = (Vec::<Step>::new(), HashMap::new(), false);
        loop {
            let tag = match reader.read_event()? {
                Event::Start(tag) | Event::Empty(tag) => tag,
                Event::End(tag) if tag.name().as_ref() == "VTKFile" => {
                    is_closed = true;
                    continue;
                }
                Event::Eof => break,
                _ => continue,
            };
            let (file, time) = match tag.name().as_ref() {
                "Piece" => (attribute(&tag, "Source"), String::new()),
                "DataSet" => (attribute(&tag, "file"), attribute(&tag, "timestep")),
                _ => continue,
            };
            let parsed = (!time.is_empty()).then(|| time.parse::<f64>()).transpose();
            let time = parsed.map_err(|_| format!("its timestep {time:?} is not a number"))?;
            let step = *by_time.entry(time.map(f64::to_bits)).or_insert(steps.len());
            steps.resize_with(steps.len().max(step + 1), || Step { time, files: Vec::new() });
            // Windows writes its paths with backslashes.
            let file = folder.join(file.replace('\\', "/"));
            // A run that was restarted lists some steps again.
            if !steps[step].files.contains(&file) {
                steps[step].files.push(file);
            }
        }
        match &mut steps[..] {
            _ if !is_closed && !is_collection => return Err("it is cut short".into()),
            [] => return Err("it lists no files".into()),
            [only] if !is_collection => {
                only.time = Vtu::parse(bytes.clone()).ok().and_then(|file| file.time())
            }
            _ => {}
        }
        Ok(Some(Self { is_collection, steps }))
    }
}
