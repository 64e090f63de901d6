//! What a job adds to its outputs' records. Every later release must read it.

use std::collections::BTreeMap;

use radonite_algorithms::Findings;
use radonite_io::LeftOut;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::VERSION;
use crate::warning::Warning;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    /// With the algorithm's defaults filled in, and files under their full names.
    #[serde(serialize_with = "as_storable")]
    pub(crate) recipe: Table,
    /// What the job was given that a record cannot hold, such as an array in memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unrecorded: Vec<String>,
    /// A fingerprint of the recipe and the geometry before the data settled anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) asked: Option<String>,
    pub(crate) input: InputFacts,
    /// The tables of a scan file but `[data]`, as they were used.
    pub(crate) scan: Table,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) found: Option<Found>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) left_out: Option<LeftOut>,
    /// The voxels on each side of the volume, `[z, y, x]`, that a solver solved for and dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) margins: Option<[usize; 3]>,
    /// What a solver took from the data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) chosen: Option<Findings>,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) devices: Vec<String>,
    pub(crate) date: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InputFacts {
    pub(crate) path: String,
    pub(crate) shape: [usize; 3],
    /// Of the frames' files, the geometry, and each array that the method takes.
    pub(crate) fingerprints: BTreeMap<String, String>,
}

/// The values that were taken from the data.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Found {
    pub(crate) center: f64,
    /// In degrees: the roll that goes with that centre.
    pub(crate) detector_roll: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub(crate) kind: String,
    pub(crate) message: String,
}

impl Doubt {
    pub(crate) fn of(warning: &Warning) -> Self {
        Self { kind: warning.kind().into(), message: warning.to_string() }
    }

    /// Those that the search for the axis raised, which hold as long as its result is used.
    pub(crate) fn about_axis(doubts: &[Self]) -> Vec<Warning> {
        let own = doubts.iter().filter(|doubt| doubt.kind.starts_with("center-")).cloned();
        own.map(|Self { kind, message }| Warning::Recorded { kind, message }).collect()
    }
}

/// With its version, and with the largest number for infinity, which JSON lacks.
pub(super) fn storable(mut recipe: Table) -> Table {
    for (_, value) in recipe.iter_mut() {
        if let Value::Float(number) = value {
            *number = number.clamp(f64::MIN, f64::MAX);
        }
    }
    recipe.insert("version".into(), VERSION.into());
    recipe
}

fn as_storable<S: serde::Serializer>(recipe: &Table, to: S) -> Result<S::Ok, S::Error> {
    storable(recipe.clone()).serialize(to)
}
