//! Voxel grids, scans and analytic phantoms, all in `f64` and free of device code.
//!
//! Shapes and sizes are in array order: `[z, y, x]` for volumes and `[row, column]` for detectors.
//! Points and directions in the world are `[x, y, z]`.

mod angle;
mod circular;
mod curved;
mod default_grids;
mod described;
mod detector;
mod drawing;
mod error;
mod failure;
mod fingerprint;
mod grid;
mod helix;
mod isometry;
#[doc(hidden)]
pub mod lettering;
mod matrices;
mod orbit;
mod phantom;
mod random;
mod scan;
mod shadows;
mod sight;
mod spelling;
#[cfg(feature = "serde")]
mod stored;
mod tigre;
mod view;
mod warning;
mod wedge;

pub use angle::Angle;
pub use circular::CircularScan;
pub use detector::Detector;
pub use error::GeometryError;
pub use failure::ErrorKind;
pub use grid::Grid;
pub use isometry::Isometry;
pub use phantom::{Ellipsoid, Phantom};
pub use random::add_poisson_noise;
pub use scan::{Beam, Scan};
pub use tigre::TigreScan;
pub use warning::Warning;

#[doc(hidden)]
pub use {
    failure::Setting,
    fingerprint::Fingerprint,
    helix::Helix,
    orbit::{Coverage, Orbit, Overlap, WIDEST_GAP_IN_A_TURN, extremes},
    shadows::Shadows,
    sight::Sight,
    spelling::{Numbers, PerAxis, Span, VoxelBox, VoxelRegion},
    view::{Vector, View, VoxelMap},
    wedge::{Slant, Wedge},
};

/// The most voxels along an axis of a grid, and the most rows or columns of a detector.
pub const MAX_SIDE: usize = 1 << 15;

/// The most views in a scan.
pub const MAX_VIEWS: usize = 1 << 20;
