//! The file that says what a partial output is made from. Every later release must resume from it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::format::Format;
use super::layout::Layout;
use super::record::Provenance;
use crate::error::{Error, Result, refuse};

pub(super) const MANIFEST: &str = "radonite-job.json";
const VERSION: u64 = 1;

/// What a partial output must have been made from, to be resumed.
#[derive(Debug, Clone, Default)]
pub struct JobKey {
    /// Named texts, such as the input's fingerprints.
    pub parts: Vec<(&'static str, String)>,
    /// Some of them as the first release wrote them, which match too.
    pub former_parts: Vec<(&'static str, String)>,
    /// Whether the output's options only tell how the settings were spelled, and so may differ.
    pub ignores_options: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    /// Where the slices begin, in the formats that hold all in one file. Another release's header may be longer.
    pub(super) first_byte: u64,
    pub(super) options: Vec<(String, String)>,
    /// All else that a run must share with the partial output to continue it.
    job: BTreeMap<String, Value>,
    /// The first release wrote none.
    #[serde(default)]
    pub(super) provenance: Provenance,
}

impl Manifest {
    pub(super) fn new(format: &Format, layout: &Layout, key: &JobKey) -> Self {
        let record = &layout.record;
        // The folder's name has the ending of any other format.
        let first_file = match format {
            Format::TiffStack(names) => Some(names.name(0, record.shape[0])),
            Format::Pyramid => Some("pyramid".into()),
            Format::Overview => Some("overview".into()),
            _ => None,
        };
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
        let job = key.parts.iter().map(|(name, text)| (*name, json!(text))).chain(own);
        Self {
            version: VERSION,
            first_byte: layout.header().len() as u64,
            options: record.options.clone(),
            provenance: record.provenance.clone(),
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
        io::Write::write_all(&mut &*file, &serde_json::to_vec_pretty(self)?)?;
        file.sync_all()
    }

    /// The name of something that the `earlier` run had otherwise.
    pub(super) fn change_from(&self, earlier: &Self, key: &JobKey) -> Option<&str> {
        let is_kept = |name: &str, value: &Value| {
            let former = key.former_parts.iter().find(|(other, _)| *other == name);
            earlier.job.get(name).is_some_and(|was| was == value || former.is_some_and(|(_, text)| was == text))
        };
        let changed = self.job.iter().find(|(name, value)| !is_kept(name, value));
        let has_other_options = !key.ignores_options && self.options != earlier.options;
        changed.map(|(name, _)| name.as_str()).or(has_other_options.then_some("options"))
    }
}
