use std::fmt;

use radonite_algorithms::Algorithm;
use radonite_geometry::Setting;
use radonite_preprocess::Doubt;

use crate::error::{Result, refuse};

/// Something that allows a job but may spoil its result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum Warning {
    /// A doubt about the geometry.
    Scan(radonite_geometry::Warning),
    /// The scan does not fit in memory, and this solver chooses its steps for each slab.
    SolvedInSlabs(Algorithm),
    /// Only the rays near the wanted slices are used, and the slices that those cross.
    #[non_exhaustive]
    SolvedInPart { solved: usize, of: usize },
    /// The run that is resumed divided its work otherwise, so the solver starts again.
    CheckpointUnused,
    /// Something that a recipe's input leaves open.
    Input(radonite_io::Warning),
    /// A doubt about the axis that was found.
    Center(Doubt),
    /// The axis was found with another roll of the detector than the one that was given, and is used.
    #[non_exhaustive]
    RollDiffers { found_degrees: f64 },
    /// A recipe that was read has a setting which the algorithm that was set afterwards does not use.
    #[non_exhaustive]
    SettingDropped { name: String, algorithm: Algorithm },
    /// A file is not as it was when the record was made.
    #[non_exhaustive]
    ChangedSinceRecord { what: String },
    /// The input now states another geometry than the recorded one, which is used.
    RecordedGeometryUsed,
    /// A doubt that an earlier run recorded about a value which it found, and which is used again.
    #[non_exhaustive]
    Recorded { kind: String, message: String },
    /// The output's format has no place for the range of its integers.
    RangeNotStored,
    /// A fault that the frames show, such as a view with no beam or a sample that is wider than the detector.
    #[non_exhaustive]
    Data { kind: &'static str, message: String },
}

/// What `strict` makes of warnings: an error, unless they say nothing against the data or the geometry.
pub fn refuse_doubts(warnings: &[Warning]) -> Result<()> {
    const HARMLESS: [&str; 7] = [
        "solved-in-slabs",
        "checkpoint-unused",
        "solved-in-part",
        "setting-dropped",
        "range-not-stored",
        "clipped",
        "tilted-rays",
    ];
    let is_doubt = |warning: &&Warning| !HARMLESS.contains(&warning.kind());
    let doubts: Vec<String> = warnings.iter().filter(is_doubt).map(Warning::to_string).collect();
    if !doubts.is_empty() {
        refuse!("{} makes these doubts errors:\n  {}", Setting("strict"), doubts.join("\n  "));
    }
    Ok(())
}

impl Warning {
    pub(crate) fn data(kind: &'static str, message: String) -> Self {
        Self::Data { kind, message }
    }

    /// Its name in a record, such as `"truncated"`, for a program to match on.
    pub fn kind(&self) -> &str {
        match self {
            Self::Scan(warning) => warning.kind(),
            Self::Input(warning) => warning.kind(),
            Self::Center(doubt) => doubt.kind(),
            Self::SolvedInSlabs(_) => "solved-in-slabs",
            Self::SolvedInPart { .. } => "solved-in-part",
            Self::CheckpointUnused => "checkpoint-unused",
            Self::RollDiffers { .. } => "center-roll-differs",
            Self::SettingDropped { .. } => "setting-dropped",
            Self::ChangedSinceRecord { .. } => "changed-since-record",
            Self::RecordedGeometryUsed => "recorded-geometry-used",
            Self::Recorded { kind, .. } => kind,
            Self::Data { kind, .. } => kind,
            Self::RangeNotStored => "range-not-stored",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(warning) => warning.fmt(f),
            Self::Input(warning) => warning.fmt(f),
            Self::Center(doubt) => doubt.fmt(f),
            Self::SolvedInSlabs(algorithm) => write!(
                f,
                "the scan does not fit in memory, so {algorithm} takes its steps on each slab by itself; until it has \
                 converged, the result differs a little from that of one run"
            ),
            Self::SolvedInPart { solved, of } => write!(
                f,
                "only {solved} of the {of} slices are solved for, from the rays near the wanted ones, which so differ a \
                 little from a whole run's; {} {of} makes them the same",
                Setting("halo")
            ),
            Self::CheckpointUnused => f.write_str(
                "the solver starts again, since its checkpoint was made by another number of ranks or with more memory",
            ),
            Self::RollDiffers { found_degrees } => {
                write!(
                    f,
                    "that centre goes with a roll of {found_degrees:.2}°, not that of {}",
                    Setting("detector_roll")
                )
            }
            Self::SettingDropped { name, algorithm } => {
                write!(f, "the recipe gives {}, which is left out because {algorithm} has no use for it", Setting(name))
            }
            Self::ChangedSinceRecord { what } => {
                write!(f, "{what} changed since the record was made, so the volume may differ from the recorded one")
            }
            Self::RecordedGeometryUsed => write!(
                f,
                "the input now states another geometry than the record, whose own is used; give {} to use the input's",
                Setting("input")
            ),
            Self::Recorded { message, .. } | Self::Data { message, .. } => f.write_str(message),
            Self::RangeNotStored => {
                write!(f, "a .npy file has no place for {}, so it will hold the integers alone", Setting("range"))
            }
        }
    }
}
