//! Reconstruction algorithms, written once for every device.

#[doc(hidden)]
pub mod calibration;
mod fbp;
mod fourier;
mod mbir;
mod noise;
mod operator;
mod problem;
mod progress;
mod settings;
mod solver;

pub mod data_terms;
pub mod priors;
#[doc(hidden)]
pub mod reference;

pub use fbp::{Fbp, FbpBuilder, FbpStream, Filtered, Interpolation, VolumeOfInterest};
pub use fourier::{Fourier, FourierBuilder};
pub use mbir::{Mbir, MbirBuilder, MbirChoices};
pub use operator::{Composed, Diagonal, Gradient, LinearOperator, Scaled, Stacked, adjoint_mismatch, estimate_norm};
pub use problem::Problem;
pub use progress::Progress;
pub use settings::Algorithm;
pub use solver::{
    Cgls, ConjugateGradient, Driver, Fista, Mlem, OsSart, Outcome, Owning, PrimalDual, Sirt, Solver, State, Stop, Tv,
};

#[doc(hidden)]
pub use {
    fbp::FbpOutline,
    fourier::FourierOutline,
    mbir::Band,
    operator::{Neighbours, stencil_bytes},
    settings::{DirectSettings, Findings, SolverSettings, unused},
    solver::{Arrays, TvScale, TvSurvey},
};
