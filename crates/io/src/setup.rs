//! What the reader of each kind of input finds.

use std::path::PathBuf;
use std::str::FromStr;

use radonite_geometry::{CircularScan, GeometryError, Grid, MAX_SIDE, Scan};
use serde::{Deserialize, Serialize};

use crate::measurement::Measurement;
use crate::{LengthUnit, Warning};

#[derive(Clone)]
pub(crate) struct Contents {
    /// The name of the format, for people.
    pub(crate) format: &'static str,
    pub(crate) measurement: Option<Measurement>,
    pub(crate) trajectory: Trajectory,
    pub(crate) volume: VolumeChoice,
    pub(crate) length_unit: Option<LengthUnit>,
    pub(crate) energy_kev: Option<f64>,
    pub(crate) propagation_distance_m: Option<f64>,
    /// A pixel's size at the sample, in a file whose geometry counts in pixels.
    pub(crate) unused_pixel_m: Option<f64>,
    /// The vendor's polynomial, from its linear term on.
    pub(crate) beam_hardening: Option<Vec<f32>>,
    /// Shifts of the detector in each view that the file lists, and that the frames may or may not show.
    pub(crate) listed_shifts: Option<Vec<f64>>,
    /// The views in use, rising, unless all are. The measurement and the trajectory always hold all.
    pub(crate) chosen_views: Option<Vec<usize>>,
    pub(crate) warnings: Vec<Warning>,
    /// The other files that the geometry was read from.
    pub(crate) side_files: Vec<PathBuf>,
}

impl Contents {
    pub(crate) fn new(format: &'static str, measurement: Option<Measurement>, trajectory: Trajectory) -> Self {
        Self {
            format,
            measurement,
            trajectory,
            volume: VolumeChoice::default(),
            length_unit: None,
            energy_kev: None,
            propagation_distance_m: None,
            unused_pixel_m: None,
            beam_hardening: None,
            listed_shifts: None,
            chosen_views: None,
            warnings: Vec::new(),
            side_files: Vec::new(),
        }
    }

    /// A circular scan from an instrument, with a warning first if it leaves the axis open.
    pub(crate) fn from_instrument(
        format: &'static str,
        measurement: Option<Measurement>,
        circle: CircularScan,
        warnings: Vec<Warning>,
    ) -> Self {
        let warnings = circle.center.is_none().then_some(Warning::NoCenter).into_iter().chain(warnings).collect();
        Self { warnings, ..Self::new(format, measurement, Trajectory::Circular(circle)) }
    }
}

/// How an input gives its rays.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "an input has one")]
pub(crate) enum Trajectory {
    Circular(CircularScan),
    /// From the file that a scan file's `key` names.
    Listed {
        scan: Scan,
        key: &'static str,
        file: PathBuf,
    },
}

impl Trajectory {
    pub(crate) fn scan(&self) -> Result<Scan, GeometryError> {
        match self {
            Self::Circular(circle) => circle.build(),
            Self::Listed { scan, .. } => Ok(scan.clone()),
        }
    }
}

/// What an input says about the volume.
#[derive(Debug, Clone, Default)]
pub(crate) struct VolumeChoice {
    pub(crate) shape: Option<[usize; 3]>,
    pub(crate) voxel_size: Option<[f64; 3]>,
    pub(crate) center_xyz: Option<[f64; 3]>,
}

impl VolumeChoice {
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        let scaled = |lengths: Option<[f64; 3]>| lengths.map(|lengths| lengths.map(|length| factor * length));
        Self { shape: self.shape, voxel_size: scaled(self.voxel_size), center_xyz: scaled(self.center_xyz) }
    }

    pub(crate) fn grid(&self, scan: &Scan) -> Result<Grid, GeometryError> {
        self.covering(&scan.default_grid())
    }

    pub(crate) fn covering(&self, default: &Grid) -> Result<Grid, GeometryError> {
        let voxel_size = Grid::new([1; 3], self.voxel_size.unwrap_or(default.voxel_size()))?.voxel_size();
        let voxels_to_cover = |axis: usize| match default.shape()[axis] {
            // A single row measures a plane, which thinner voxels cannot split.
            1 if axis == 0 => 1,
            count => (count as f64 * default.voxel_size()[axis] / voxel_size[axis]).round().max(1.0) as usize,
        };
        let covering = [0, 1, 2].map(voxels_to_cover);
        if self.shape.is_none() && covering.iter().any(|&side| side > MAX_SIDE) {
            let problem = format!("needs {covering:?} voxels to cover the scan, past the limit of {MAX_SIDE} a side");
            return Err(GeometryError::new("voxel_size", problem));
        }
        Grid::new(self.shape.unwrap_or(covering), voxel_size)?.with_center_xyz(self.center_xyz.unwrap_or_default())
    }
}

/// Where the axis is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected a column, or \"auto\"")]
pub enum CenterChoice {
    /// To be found from the data.
    Auto,
    /// At this column.
    #[serde(untagged)]
    Column(f64),
}

impl FromStr for CenterChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "auto" {
            Ok(Self::Auto)
        } else {
            text.parse().map(Self::Column).map_err(|_| "give a column, or auto")
        }
    }
}
