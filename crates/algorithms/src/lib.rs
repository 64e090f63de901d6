//! Reconstruction algorithms, written once for every device.

mod fbp;
mod fourier;
mod operator;
mod progress;
mod settings;
mod solver;

#[doc(hidden)]
pub mod reference;

pub use fbp::{Fbp, FbpBuilder, FbpStream, Interpolation, VolumeOfInterest};
pub use fourier::{Fourier, FourierBuilder};
pub use operator::{Composed, Diagonal, Gradient, LinearOperator, Scaled, Stacked, adjoint_mismatch, estimate_norm};
pub use progress::Progress;
pub use settings::Algorithm;
pub use solver::{Cgls, Driver, Mlem, OsSart, Outcome, Problem, Sirt, Solver, Stop, Tv};

#[doc(hidden)]
pub use {
    fbp::FbpOutline,
    fourier::FourierOutline,
    settings::{DirectSettings, SolverSettings, unused},
    solver::Arrays,
};
