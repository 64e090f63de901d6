//! Every setting of a job but its files. Each group is declared in the crate that uses it.

use radonite_algorithms::{Algorithm, DirectSettings, SolverSettings, VolumeOfInterest};
use radonite_device::Precision;
use radonite_geometry::{Setting, Span, VoxelBox, VoxelRegion};
use radonite_io::Overrides;
use radonite_preprocess::CorrectionSettings;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::check::Normalization;
use crate::error::refuse;

/// The groups share one level, so that a setting has one name as a key, a flag and a keyword.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "docs/recipes.md lists them")]
pub struct Settings {
    #[serde(flatten)]
    pub overrides: Overrides,
    #[serde(flatten)]
    pub corrections: CorrectionSettings,
    pub interpolate_flats: bool,
    pub normalize: Option<Normalization>,
    pub keep_bad_frames: bool,
    pub vendor_hardening: bool,

    pub algorithm: Option<Algorithm>,
    pub precision: Option<Precision>,
    #[serde(flatten)]
    pub direct: DirectSettings,
    #[serde(flatten)]
    pub solver: SolverSettings,
    pub field_of_view: bool,
    pub r#box: Option<VoxelBox>,

    pub slices: Option<Span>,
    pub region: Option<VoxelRegion>,
    pub bits: Option<u32>,
    pub range: Option<GreyRange>,
    pub pyramid: bool,
    pub number_in_volume: bool,
}

/// The attenuations that become the least and the greatest integer.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GreyRange {
    /// To be taken from a few slices.
    Auto,
    /// These.
    #[serde(untagged)]
    Between([f64; 2]),
}

impl Settings {
    pub(crate) fn names() -> Vec<String> {
        let all = serde_json::to_value(Self::default()).unwrap_or_default();
        all.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect()
    }

    /// Those that are given.
    pub(crate) fn table(&self) -> Table {
        // Through text, so that an `f32` keeps its few digits.
        let text = toml::to_string(self).expect("settings hold only what TOML can");
        let mut table: Table = text.parse().expect("TOML reads what it wrote");
        table.retain(|_, value| value.as_bool() != Some(false));
        table
    }

    /// With one setting replaced, or without it. The error says what is wrong with the value.
    pub(crate) fn with(&self, name: &str, value: Option<Value>) -> Result<Self, String> {
        let mut table = self.table();
        table.remove(name);
        table.extend(value.map(|value| (name.to_owned(), value)));
        table.try_into().map_err(|cause: toml::de::Error| in_plain_words(cause.message()))
    }

    fn defaults(&self, views: usize) -> Table {
        let algorithm = self.algorithm.unwrap_or_default();
        let (direct, solver) = (DirectSettings::defaults(algorithm), SolverSettings::defaults(algorithm, views));
        Self { direct, solver, ..Self::default() }.table()
    }

    /// Those that are given, and the algorithm's defaults for the rest on a scan of this many views.
    pub(crate) fn table_with_defaults(&self, views: usize) -> Table {
        let mut table = self.defaults(views);
        table.extend(self.table());
        table
    }

    /// Those that differ from the algorithm's defaults.
    pub(crate) fn table_without_defaults(&self, views: usize) -> Table {
        let (mut table, defaults) = (self.table(), self.defaults(views));
        table.retain(|name, value| defaults.get(name) != Some(value));
        table
    }

    /// The bits and the range, which is 0 to 1 until it has been chosen.
    pub(crate) fn integer_form(&self) -> crate::Result<Option<(u32, [f64; 2])>> {
        let (bits, range) = (Setting("bits"), Setting("range"));
        match (self.bits, self.range) {
            (Some(bits), Some(GreyRange::Between(range))) => Ok(Some((bits, range))),
            (Some(bits), Some(GreyRange::Auto)) => Ok(Some((bits, [0.0, 1.0]))),
            (Some(_), None) => refuse!("{bits} needs {range}"),
            (None, Some(_)) => refuse!("{range} needs {bits}"),
            (None, None) => Ok(None),
        }
    }

    /// The field of view, the box, both or neither.
    pub fn volumes_of_interest(&self) -> impl Iterator<Item = VolumeOfInterest> + use<> {
        let voxels = self.r#box.clone().map(|VoxelBox(ranges)| VolumeOfInterest::Box(ranges));
        self.field_of_view.then_some(VolumeOfInterest::FieldOfView).into_iter().chain(voxels)
    }
}

/// Serde names Rust's types.
fn in_plain_words(problem: &str) -> String {
    const WHOLE: &str = "expected a whole number that is not negative";
    let words = [
        ("expected usize", WHOLE),
        ("expected u32", WHOLE),
        ("expected f64", "expected a number"),
        ("expected f32", "expected a number"),
        ("expected a sequence", "expected a list, as in [1, 0.1]"),
        ("data did not match any variant of untagged enum CenterChoice", "expected a column, or \"auto\""),
        (
            "data did not match any variant of untagged enum GreyRange",
            "expected two numbers, as in [0, 0.1], or \"auto\"",
        ),
        ("data did not match any variant of untagged enum Hardening", "expected a list, as in [1, 0.1], or \"auto\""),
        ("data did not match any variant of untagged enum SampleWidth", "expected a factor, or \"auto\""),
    ];
    words.into_iter().fold(problem.trim().to_owned(), |problem, (serde, plain)| problem.replace(serde, plain))
}
