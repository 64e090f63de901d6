//! Voxel-driven backprojection: each voxel sums the bilinear sample at its shadow in every view.

mod cpu;
mod cuda;
mod footprint;
mod plan;
pub mod reference;

pub use plan::BackprojectionPlan;

/// A voxel at this depth or less is level with the source or behind it, and gets nothing from the view.
const MIN_DEPTH: f64 = 1e-9;
