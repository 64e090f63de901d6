use std::fmt;
use std::path::PathBuf;

use radonite_geometry::Setting;

use crate::LengthUnit;

/// Something that an input leaves open, and what is assumed in its place.
///
/// Doubts about the geometry itself are in [`Scan::warnings`](radonite_geometry::Scan::warnings).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The file has no angles, so the views are spread from 0° to 180°, both included.
    NoAngles,
    /// The instrument's file does not locate the axis, so it lies in the middle of the detector until it is set.
    NoCenter,
    /// The projections are intensities with no flats, so they cannot be read as line integrals.
    NoFlats,
    /// The file has flats and no darks, so the dark is zero.
    NoDarks,
    /// The file has shifts for each view, which are not applied.
    ShiftsNotApplied,
    /// The images that an instrument's file describes are not there, so only its geometry can be read.
    #[non_exhaustive]
    NoImages {
        /// The names that were looked for.
        pattern: PathBuf,
    },
    /// The file has settings that Radonite does not act on.
    #[non_exhaustive]
    NotHonoured {
        /// Their names, as the file has them.
        keys: Vec<String>,
    },
    /// The file's voxel size, which is used, is not the one that its camera and distances give.
    #[non_exhaustive]
    VoxelSizesDiffer {
        /// The file's own figure.
        stated_um: f64,
        /// The camera's pixel divided by the magnification.
        implied_um: f64,
    },
    /// The file can be read in more than one way; the text says which was taken.
    Assumed(String),
    /// A recipe names another unit than the file's, for lengths that it leaves as they are.
    #[non_exhaustive]
    UnitRenamed {
        /// The file's unit.
        from: LengthUnit,
        /// The recipe's.
        to: LengthUnit,
    },
    /// The file's axis may count from the first column or from the middle, and has not been checked against the data.
    #[non_exhaustive]
    CenterAmbiguous {
        /// The column that is taken.
        used: f64,
        /// That of the other reading.
        other: f64,
    },
    /// The file's central row may count from the top or from the bottom, and the difference shows in the volume.
    #[non_exhaustive]
    CentralRowAmbiguous {
        /// The row that is taken.
        used: f64,
        /// That of the other reading.
        other: f64,
    },
    /// The file lists shifts of the detector, which have not been checked against the data.
    ShiftsUnchecked,
    /// The file has the vendor's terms against beam hardening, which are applied only on request.
    HardeningNotApplied,
    /// The views turn about a point that is far from the middle of the default volume.
    #[non_exhaustive]
    GridMissesOrbit {
        /// That point.
        center_xyz: [f64; 3],
    },
}

impl Warning {
    /// Its name in a record.
    #[doc(hidden)]
    pub fn kind(&self) -> &'static str {
        match self {
            Self::NoAngles => "no-angles",
            Self::NoCenter => "no-center",
            Self::NoFlats => "no-flats",
            Self::NoDarks => "no-darks",
            Self::ShiftsNotApplied => "shifts-not-applied",
            Self::NoImages { .. } => "no-images",
            Self::NotHonoured { .. } => "not-honoured",
            Self::VoxelSizesDiffer { .. } => "voxel-sizes-differ",
            Self::Assumed(_) => "assumed",
            Self::UnitRenamed { .. } => "unit-renamed",
            Self::CenterAmbiguous { .. } => "axis-ambiguous",
            Self::CentralRowAmbiguous { .. } => "central-row-ambiguous",
            Self::ShiftsUnchecked => "shifts-unchecked",
            Self::HardeningNotApplied => "hardening-not-applied",
            Self::GridMissesOrbit { .. } => "grid-misses-orbit",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAngles => {
                "the file has no /exchange/theta, so the views are taken to run from 0° to 180° inclusive"
            }
            Self::NoCenter => "the file does not locate the axis, so it is taken to be in the middle until `reconstruct` finds it",
            Self::NoFlats => "the projections are intensities and there are no flats to correct them with",
            Self::NoDarks => "the file has no darks, so the dark is taken to be zero",
            Self::ShiftsNotApplied => {
                "the file shifts its views with data_shift_x or data_shift_y, which is not applied, so expect blur"
            }
            Self::NoImages { pattern } => {
                return write!(f, "there are no images {}, so only the geometry can be read", pattern.display());
            }
            Self::NotHonoured { keys } => return write!(f, "these settings are not honoured: {}", keys.join(", ")),
            Self::VoxelSizesDiffer { stated_um, implied_um } => {
                return write!(
                    f,
                    "the file states a voxel of {stated_um} µm, but its camera and distances imply {implied_um:.4} µm; \
                     the stated size is used, unless {} gives the detector's pixel in mm",
                    Setting("pixel_size")
                );
            }
            Self::UnitRenamed { from, to } => {
                let setting = Setting("length_unit");
                return write!(f, "the input gives its lengths in {from}; {setting} does not convert them, but takes the same numbers as {to}");
            }
            Self::CenterAmbiguous { used, other } => {
                return write!(
                    f,
                    "the file's axis is taken to be at column {used}, but may mean column {other}; {} settles it",
                    Setting("center")
                );
            }
            Self::CentralRowAmbiguous { used, other } => {
                return write!(
                    f,
                    "the optical axis is taken to count from the top, at row {used}; if slices are blurred, it counts \
                     from the bottom, so give {} {other}",
                    Setting("central_row")
                );
            }
            Self::ShiftsUnchecked => {
                "the detector was shifted between views, and the frames have not been checked for whether they show \
                 it; if they are blurred, give `center_shifts` in a scan file"
            }
            Self::HardeningNotApplied => {
                let setting = Setting("vendor_hardening");
                return write!(f, "the file has terms against beam hardening, which are not applied without {setting}");
            }
            Self::GridMissesOrbit { center_xyz: [x, y, z] } => {
                return write!(
                    f,
                    "the volume lies about the origin, but the views turn about another point and see that best; give \
                     `center_xyz = [{x:.6}, {y:.6}, {z:.6}]` in the scan file's [volume]"
                );
            }
            Self::Assumed(text) => text,
        })
    }
}
