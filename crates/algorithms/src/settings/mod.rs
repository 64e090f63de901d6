//! The algorithms by name, and their settings as plain data. Jobs, the command and Python all build from these.

mod direct;
mod solver;

use radonite_device::{Error, Result, named_variants};
use radonite_geometry::Setting;

pub use direct::DirectSettings;
pub use solver::{Findings, SolverSettings};

/// A way to turn projections into a volume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Filtered backprojection, which on a cone beam is FDK.
    #[default]
    Fbp,
    /// Direct Fourier inversion of a parallel beam.
    Fourier,
    /// The simultaneous iterative reconstruction technique.
    Sirt,
    /// SIRT with ordered subsets.
    OsSart,
    /// Conjugate gradients on the least-squares problem.
    Cgls,
    /// Maximum-likelihood expectation maximisation.
    Mlem,
    /// Least squares with total variation.
    Tv,
    /// Model-based reconstruction, which takes its strength from the data.
    Mbir,
}

named_variants!(Algorithm, "algorithm":
    Fbp "fbp", Fourier "fourier", Sirt "sirt", OsSart "os-sart", Cgls "cgls", Mlem "mlem", Tv "tv", Mbir "mbir");

impl Algorithm {
    #[doc(hidden)]
    pub fn is_iterative(self) -> bool {
        match self {
            Self::Fbp | Self::Fourier => false,
            Self::Sirt | Self::OsSart | Self::Cgls | Self::Mlem | Self::Tv | Self::Mbir => true,
        }
    }

    /// An error if a setting is given that this algorithm does not use.
    #[doc(hidden)]
    pub fn refuse_unused(self, names: &[&str]) -> Result<()> {
        let Some(name) = names.first() else { return Ok(()) };
        Err(Error::Invalid(format!("the algorithm {self} has no use for {}", Setting(name))))
    }
}

/// The names of those `(name, is_given, is_used)` that are given in vain.
pub fn unused<const N: usize>(settings: [(&'static str, bool, bool); N]) -> Vec<&'static str> {
    settings.into_iter().filter(|&(_, is_given, is_used)| is_given && !is_used).map(|(name, ..)| name).collect()
}
