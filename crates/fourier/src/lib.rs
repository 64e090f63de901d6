//! Backprojection and projection of a parallel beam in Fourier space.
//!
//! A filtered row is a sum of waves, and each wave backprojects to a plane wave. So a slice is the inverse transform
//! of samples on spokes: those are spread onto a Cartesian grid with a small kernel, whose shading is divided out.

mod cpu;
mod cuda;
mod kernel;
mod layout;
mod pair;
mod plan;

#[doc(hidden)]
pub mod reference;

pub use kernel::{Gridding, GriddingKernel};
#[doc(hidden)]
pub use {
    pair::{FourierPair, PairOutline},
    plan::{FourierOutline, FourierPlan},
};
