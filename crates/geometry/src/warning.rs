use std::fmt;

use crate::{Beam, Grid, Scan, Vector, View};

/// Something about a scan that allows a reconstruction but may spoil it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields carry their meaning and unit in their names")]
pub enum Warning {
    /// Angles given in radians span as many radians as a scan usually spans degrees.
    #[non_exhaustive]
    AnglesLookLikeDegrees { span_radians: f64 },
    /// Angles given in degrees span as many degrees as a scan usually spans radians.
    #[non_exhaustive]
    AnglesLookLikeRadians { span_degrees: f64 },
    /// The axis of rotation falls beside the detector in every view.
    #[non_exhaustive]
    AxisOffDetector { columns: usize },
    /// The views cover less than half a turn plus the fan angle.
    #[non_exhaustive]
    ShortArc { covered_degrees: f64, needed_degrees: f64 },
    /// Neighbouring views lie much further apart in one place than elsewhere.
    #[non_exhaustive]
    GapInAngles { gap_degrees: f64 },
    /// The rays are not perpendicular to the axis, so a cone of frequencies is never measured.
    #[non_exhaustive]
    TiltedRays { tilt_degrees: f64 },
    /// Every view is taken from the same direction.
    AnglesAllAlike,
    /// A source lies among the voxels.
    #[non_exhaustive]
    SourceInsideVolume { view: usize },
    /// A half acquisition measures too few columns twice to blend them.
    #[non_exhaustive]
    NarrowOverlap { columns: f64 },
    /// A helix rises so steeply, in heights of its detector a turn, that it misses lines beyond this share of the radius.
    #[non_exhaustive]
    GapsInHelix { pitch: f64, complete_share: f64 },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnglesLookLikeDegrees { span_radians } => write!(
                f,
                "the angles are given in radians and span {span_radians:.1}, which is {:.0} turns; are they degrees?",
                span_radians / std::f64::consts::TAU
            ),
            Self::AnglesLookLikeRadians { span_degrees } => {
                write!(f, "the angles are given in degrees and span only {span_degrees:.2}; are they radians?")
            }
            Self::AxisOffDetector { columns } => write!(
                f,
                "the axis of rotation (center) is off the detector's {columns} columns, so no ray passes through the \
                 middle of the object"
            ),
            Self::ShortArc { covered_degrees, needed_degrees } => write!(
                f,
                "the arc is short: the views cover {covered_degrees:.1}° and this scan needs {needed_degrees:.1}°, \
                 so expect streaks and low values"
            ),
            Self::GapInAngles { gap_degrees } => {
                write!(f, "the angles have a gap of {gap_degrees:.1}° with no view in it, so expect streaks")
            }
            Self::TiltedRays { tilt_degrees } => write!(
                f,
                "the rays are tilted {tilt_degrees:.1}° out of the plane of rotation, as in laminography, so a cone of \
                 frequencies is not measured: features are stretched along the axis, and wide ones read low"
            ),
            Self::AnglesAllAlike => f.write_str(
                "all views have the same angle, so the volume is one view smeared out; give the angles in a scan file",
            ),
            Self::SourceInsideVolume { view } => write!(
                f,
                "the source of view {view} lies inside the volume, where values mean nothing; check source_to_axis, \
                 and the volume's shape and voxel_size"
            ),
            Self::NarrowOverlap { columns } => write!(
                f,
                "the detector reaches only {columns:.1} columns past the axis, too few to blend the two halves of the \
                 turn, so expect a spot at the axis; a solver such as CGLS has none"
            ),
            Self::GapsInHelix { pitch, complete_share } => write!(
                f,
                "the helix has a pitch of {pitch:.2}, which leaves gaps: beyond {:.0}% of the field of view's radius \
                 some lines are never measured, so expect streaks and low values there",
                100.0 * complete_share
            ),
        }
    }
}

#[doc(hidden)]
impl Warning {
    /// Its name in a record.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::AnglesLookLikeDegrees { .. } => "angles-look-like-degrees",
            Self::AnglesLookLikeRadians { .. } => "angles-look-like-radians",
            Self::AxisOffDetector { .. } => "axis-off-detector",
            Self::ShortArc { .. } => "short-arc",
            Self::GapInAngles { .. } => "gap-in-angles",
            Self::TiltedRays { .. } => "tilted-rays",
            Self::AnglesAllAlike => "angles-all-alike",
            Self::SourceInsideVolume { .. } => "source-inside-volume",
            Self::NarrowOverlap { .. } => "narrow-overlap",
            Self::GapsInHelix { .. } => "gaps-in-helix",
        }
    }

    /// For a scan about the z axis.
    pub fn axis_off_detector(scan: &Scan) -> Option<Self> {
        let columns = scan.shape()[2];
        let mut places = scan.views().iter().map(|view| scan.locate(view, Vector::zeros())[0]);
        let is_seen = places.any(|column| (-0.5..=columns as f64 - 0.5).contains(&column));
        (!is_seen).then_some(Self::AxisOffDetector { columns })
    }

    /// For a scan of several views, of any kind.
    pub fn angles_all_alike(scan: &Scan) -> Option<Self> {
        let direction = |view: &View| view.ray(scan.beam(), view.detector).normalize();
        let [first, others @ ..] = scan.views() else { return None };
        // A source that moves along a line gives tomosynthesis.
        let is_alike = |view: &View| {
            (direction(view) - direction(first)).norm() < 1e-3
                && (view.source - first.source).norm() < 1e-3 * first.source.norm()
        };
        (!others.is_empty() && others.iter().all(is_alike)).then_some(Self::AnglesAllAlike)
    }

    /// The corners of the slices do not count, since those of a wide fan's default grid reach its source.
    pub fn source_inside_volume(scan: &Scan, grid: &Grid) -> Option<Self> {
        let [depth, height, width] = [0, 1, 2].map(|axis| grid.shape()[axis] as f64 * grid.voxel_size()[axis] / 2.0);
        let is_inside = |view: &View| {
            let at = view.source - Vector::from(grid.center_xyz());
            at.z.abs() < depth && (at.x / width).hypot(at.y / height) < 1.0
        };
        let view = scan.views().iter().position(is_inside).filter(|_| scan.beam() == Beam::Cone)?;
        Some(Self::SourceInsideVolume { view })
    }

    pub fn narrow_overlap(columns: f64) -> Self {
        Self::NarrowOverlap { columns }
    }

    /// Both arguments are in radians, as is that of each constructor below.
    pub fn short_arc(covered: f64, needed: f64) -> Self {
        Self::ShortArc { covered_degrees: covered.to_degrees(), needed_degrees: needed.to_degrees() }
    }

    pub fn gap_in_angles(gap: f64) -> Self {
        Self::GapInAngles { gap_degrees: gap.to_degrees() }
    }

    pub fn tilted_rays(tilt: f64) -> Self {
        Self::TiltedRays { tilt_degrees: tilt.to_degrees() }
    }
}
