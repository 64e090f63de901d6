//! Iterative solvers. Each allocates when it is made, and a step moves nothing but scalars between host and device.

mod cgls;
mod conjugate_gradient;
mod driver;
mod fista;
mod mlem;
mod owning;
mod primal_dual;
mod sirt;
mod stability;
mod state;
mod subsets;
mod tv;

use radonite_device::{Array, Error, Result};

use crate::Problem;
use crate::data_terms::DataTerm;
use crate::priors::Prior;

pub use cgls::Cgls;
pub use conjugate_gradient::ConjugateGradient;
pub(crate) use conjugate_gradient::{Descent, Objective};
pub use driver::{Driver, Outcome, Stop};
pub use fista::Fista;
pub use mlem::Mlem;
pub use owning::Owning;
pub use primal_dual::PrimalDual;
pub use sirt::{OsSart, Sirt};
pub(crate) use stability::least_sum;
pub use state::State;
pub(crate) use subsets::missed;
pub use tv::{Tv, TvScale, TvSurvey};

/// The most arrays that a solver holds at once, beside those of its [`Problem`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arrays {
    /// Of the operator's domain.
    pub volumes: usize,
    /// Of its range.
    pub projections: usize,
}

/// An iterative method and its current volume. A [`Driver`] repeats its step.
///
/// Those of this crate are `Send`, and [`Owning`] frees one from what it borrows.
pub trait Solver {
    /// One pass over all the data. Returns the relative residual ‖b − A x‖ / ‖b‖, under the problem's ray weights,
    /// that the pass met on its way: it costs no projection of its own, so it may lag the volume by a step.
    fn step(&mut self) -> Result<f64>;

    /// The current estimate.
    fn volume(&self) -> &Array;

    /// Frees the working memory and keeps the estimate.
    fn into_volume(self) -> Array
    where
        Self: Sized;

    /// [`Self::into_volume`] for a `Box<dyn Solver>`. Default: a copy.
    fn into_boxed_volume(self: Box<Self>) -> Result<Array> {
        self.volume().duplicate()
    }

    /// What it minimises, at the current estimate. That may take a projection, and memory. Default: an error.
    fn cost(&self) -> Result<f64> {
        Err(Error::unsupported("this solver does not know its cost"))
    }

    /// Changes the factor on its prior, from the next step on. Default: an error.
    fn set_weight(&mut self, _weight: f32) -> Result<()> {
        Err(Error::unsupported("this solver has no prior to weigh"))
    }

    /// Whether further steps would hardly change the volume. A [`Driver`] then stops. Default: never.
    fn has_converged(&self) -> bool {
        false
    }

    /// All that its steps change, to be saved or loaded. Default: an error.
    fn state(&mut self) -> Result<State<'_>> {
        Err(Error::unsupported("this solver cannot be saved"))
    }
}

/// The data term of a volume's projections, plus `weight` times the prior of the whole volume.
pub(crate) fn total_cost(
    problem: &Problem<'_>,
    (data, projected): (&dyn DataTerm, &Array),
    (prior, volume): (&dyn Prior, &Array),
    weight: f32,
) -> Result<f64> {
    Ok(data.cost(problem, projected)? + problem.over_volume(prior.cost(volume, weight)?))
}

/// Implements the three ways to the volume, which is this field.
macro_rules! volume_in {
    ($($field:tt).+) => {
        fn volume(&self) -> &Array {
            &self.$($field).+
        }

        fn into_volume(self) -> Array {
            self.$($field).+
        }

        fn into_boxed_volume(self: Box<Self>) -> Result<Array> {
            Ok(self.into_volume())
        }
    };
}
pub(crate) use volume_in;
