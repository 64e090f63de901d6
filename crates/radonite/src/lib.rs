//! X-ray tomography on CUDA GPUs and CPUs.
//!
//! Volumes are `[z, y, x]` and projections `[view, row, column]`. Projections are line integrals, and every algorithm
//! returns attenuation per unit of the length that the geometry was given in.
//!
//! ```
//! use radonite::{Angle, Detector, Device, Ellipsoid, Fbp, Phantom, Scan};
//!
//! let device = Device::auto()?;
//! let scan = Scan::cone(Detector::new(32, 64).pixel_size(0.4), Angle::evenly(180, Angle::degrees(360.0)))
//!     .source_to_axis(50.0)
//!     .source_to_detector(200.0)
//!     .build()?;
//! let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 1.5, 0.05)?]).project(&scan)?;
//! let volume = Fbp::new(&device, &scan, &scan.default_grid())?.run(projections.view())?;
//! assert!((volume[[16, 32, 32]] - 0.05).abs() < 5e-4);
//! # Ok::<(), radonite::Error>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds | Needs |
//! |---|---|---|
//! | `files` | `io`, which reads scans and writes volumes, and `pipeline`, for scans larger than memory | |
//! | `mpi` | `files`, with jobs on several machines | An MPI library and libclang |
//! | `cust` | `ArrayRef::from_cust`, `ArrayMut::from_cust` and `Device::on_cust_stream` | A CUDA toolkit |
//!
//! None is on by default. GPUs need no feature, and no toolkit to build.

pub use ndarray;
pub use radonite_algorithms::{
    Cgls, Composed, ConjugateGradient, Diagonal, Driver, Fbp, FbpBuilder, FbpStream, Filtered, Fista, Fourier,
    FourierBuilder, Gradient, Interpolation, LinearOperator, Mbir, MbirBuilder, MbirChoices, Mlem, OsSart, Outcome,
    Owning, PrimalDual, Problem, Progress, Scaled, Sirt, Solver, Stacked, State, Stop, Tv, VolumeOfInterest,
    adjoint_mismatch, data_terms, estimate_norm, priors,
};
pub use radonite_device::{
    Array, ArrayMut, ArrayRef, Device, DeviceBuilder, Error, Precision, Result, Stage, Store, Timings,
};
pub use radonite_filter::{Filter, HalfAcquisition, Padding, Window};
pub use radonite_fourier::{Gridding, GriddingKernel};
pub use radonite_geometry::{
    Angle, Beam, CircularScan, Detector, Ellipsoid, ErrorKind, GeometryError, Grid, Isometry, MAX_SIDE, MAX_VIEWS,
    Phantom, Scan, TigreScan, Warning, add_poisson_noise,
};
#[doc(inline)]
pub use radonite_preprocess as preprocess;
pub use radonite_projector::{Projector, ProjectorBuilder, ProjectorModel};
#[cfg(feature = "files")]
#[doc(inline)]
pub use {radonite_io as io, radonite_pipeline as pipeline};
