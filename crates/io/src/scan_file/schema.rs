use radonite_geometry::Numbers;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::LengthUnit;
use crate::setup::CenterChoice;
use crate::units::AngleUnit;

#[derive(Deserialize)]
pub(super) struct Versioned {
    pub(super) version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScanFile {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    pub(super) data: Option<Data>,
    pub(super) geometry: Option<Geometry>,
    #[serde(default)]
    pub(super) volume: Volume,
    #[serde(default)]
    pub(super) physics: Physics,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Data {
    pub(super) projections: Names,
    pub(super) flats: Option<FilesOrNumber>,
    pub(super) flat_positions: Option<Vec<f64>>,
    pub(super) darks: Option<FilesOrNumber>,
    #[serde(default)]
    pub(super) values: ValueKind,
    #[serde(default)]
    pub(super) transpose: bool,
    #[serde(default)]
    pub(super) flip_rows: bool,
    #[serde(default)]
    pub(super) flip_columns: bool,
    pub(super) flat_scale: Option<f32>,
    pub(super) monitor: Option<Vec<f64>>,
    pub(super) views: Option<Numbers>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a file name, a pattern or a number")]
pub(super) enum FilesOrNumber {
    Files(Names),
    Number(f64),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a file name, a pattern or a list of them")]
pub(super) enum Names {
    One(String),
    List(Vec<String>),
}

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ValueKind {
    #[default]
    Intensities,
    LineIntegrals,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Geometry {
    pub(super) beam: BeamName,
    pub(super) angles: Option<Angles>,
    pub(super) angle_unit: Option<AngleUnit>,
    pub(super) pixel_size: Option<Size>,
    pub(super) source_to_axis: Option<f64>,
    pub(super) source_to_detector: Option<f64>,
    pub(super) center: Option<CenterChoice>,
    pub(super) central_row: Option<f64>,
    pub(super) detector_roll: Option<f64>,
    pub(super) detector_tilt: Option<f64>,
    pub(super) detector_yaw: Option<f64>,
    pub(super) detector_radius: Option<f64>,
    pub(super) rise_per_turn: Option<f64>,
    pub(super) tilt: Option<f64>,
    pub(super) center_shifts: Option<Vec<f64>>,
    pub(super) central_row_shifts: Option<Vec<f64>>,
    pub(super) length_unit: Option<LengthUnit>,
    pub(super) detector_shape: Option<Vec<usize>>,
    pub(super) vectors: Option<String>,
    pub(super) matrices: Option<String>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub(super) enum BeamName {
    Parallel,
    Cone,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected { start, step }, { start, step, count }, a list of numbers or the name of a text file")]
pub(super) enum Angles {
    List(Vec<f64>),
    File(String),
    Even { start: f64, step: f64, count: Option<usize> },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a list with one for each axis")]
pub(super) enum Size {
    Even(f64),
    PerAxis(Vec<f64>),
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Volume {
    pub(super) shape: Option<Vec<usize>>,
    pub(super) voxel_size: Option<Size>,
    pub(super) center_xyz: Option<Vec<f64>>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Physics {
    pub(super) energy_kev: Option<f64>,
    pub(super) propagation_distance_m: Option<f64>,
}
