//! The file that says what a partial output is made from. Every later release must resume from it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Format;
use super::layout::Layout;
use crate::error::{Error, Result, refuse};

pub(super) const MANIFEST: &str = "radonite-job.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    /// Where the slices begin, in the formats that hold all in one file. Another release's header may be longer.
    pub(super) first_byte: u64,
    pub(super) options: Vec<(String, String)>,
    /// All else that a run must share with the partial output to continue it.
    job: BTreeMap<String, Value>,
}

impl Manifest {
    pub(super) fn new(format: &Format, layout: &Layout, job: &[(&str, String)]) -> Self {
        let record = &layout.record;
        // The folder's name has the ending of any other format.
        let first_file =
            if let Format::TiffStack(names) = format { Some(names.name(0, record.shape[0])) } else { None };
        let own = [
            ("volume", json!([record.shape, record.voxel_size.map(|size| (size as f32).to_string())])),
            (
                "format",
                json!([
                    first_file,
                    record.encoding.numpy_type(),
                    record.encoding.range().map(|ends| ends.map(|end| end.to_string()))
                ]),
            ),
        ];
        let job = job.iter().map(|(name, text)| (*name, json!(text))).chain(own);
        Self {
            version: VERSION,
            first_byte: layout.header().len() as u64,
            options: record.options.clone(),
            job: job.map(|(name, value)| (name.into(), value)).collect(),
        }
    }

    pub(super) fn read(path: &Path, file: &File) -> Result<Self> {
        let damaged = Error::undecodable(path, "JSON");
        let fields: Value = serde_json::from_reader(io::BufReader::new(file)).map_err(&damaged)?;
        if fields["version"].as_u64().is_some_and(|version| version > VERSION) {
            refuse!(path, "was written by a later release of Radonite; resume with that, or start again");
        }
        serde_json::from_value(fields).map_err(damaged)
    }

    pub(super) fn write(&self, file: &File) -> io::Result<()> {
        serde_json::to_writer_pretty(file, self)?;
        file.sync_all()
    }

    /// The name of something that the `earlier` run had otherwise.
    pub(super) fn change_from(&self, earlier: &Self) -> Option<&str> {
        let changed = self.job.iter().find(|(name, value)| earlier.job.get(*name) != Some(value));
        changed.map(|(name, _)| name.as_str()).or((self.options != earlier.options).then_some("options"))
    }
}
