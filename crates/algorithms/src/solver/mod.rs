//! Iterative solvers. Each allocates when it is made, and a step moves nothing but scalars between host and device.

mod cgls;
mod driver;
mod mlem;
mod problem;
mod sirt;
mod stability;
mod subsets;
mod tv;

use radonite_device::{Array, Result};

pub use cgls::Cgls;
pub use driver::{Driver, Outcome, Stop};
pub use mlem::Mlem;
pub use problem::Problem;
pub use sirt::{OsSart, Sirt};
pub use tv::Tv;

/// The most arrays that a solver holds at once, beside those of its [`Problem`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arrays {
    /// Of the operator's domain.
    pub volumes: usize,
    /// Of its range.
    pub projections: usize,
}

/// An iterative method and its current volume. A [`Driver`] repeats its step.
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
}
