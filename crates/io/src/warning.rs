use std::fmt;

/// Something that an input leaves open, and what is assumed in its place.
///
/// Doubts about the geometry itself are in [`Scan::warnings`](radonite_geometry::Scan::warnings).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The file has no angles, so the views are spread from 0° to 180°, both included.
    NoAngles,
    /// The format has no place for the axis, so it is put in the middle of the detector.
    NoCenter,
    /// The projections are intensities with no flats, so they cannot be read as line integrals.
    NoFlats,
    /// The file has flats and no darks, so the dark is zero.
    NoDarks,
    /// The file has shifts for each view, which are not applied.
    ShiftsNotApplied,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAngles => {
                "the file has no /exchange/theta, so the views are taken to run from 0° to 180° inclusive"
            }
            Self::NoCenter => {
                "the file does not locate the axis, so it is put in the middle column; set it with --center"
            }
            Self::NoFlats => "the projections are intensities and there are no flats to correct them with",
            Self::NoDarks => "the file has no darks, so the dark is taken to be zero",
            Self::ShiftsNotApplied => {
                "the file shifts its views with data_shift_x or data_shift_y, which is not applied, so expect blur"
            }
        })
    }
}
