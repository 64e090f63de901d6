use std::fmt;

use crate::Algorithm;

/// Something that allows a job but may spoil its result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A doubt about the geometry.
    Scan(radonite_geometry::Warning),
    /// The scan does not fit in memory, and this solver chooses its steps for each slab.
    SolvedInSlabs(Algorithm),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(warning) => warning.fmt(f),
            Self::SolvedInSlabs(algorithm) => write!(
                f,
                "the scan does not fit in memory, so {algorithm} takes its steps on each slab by itself; until it has \
                 converged, the result differs a little from that of one run"
            ),
        }
    }
}
