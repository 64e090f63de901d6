//! Voxel-driven backprojection: each voxel sums the bilinear sample at its shadow in every view.

mod cpu;
mod cuda;
mod footprint;
mod plan;
mod problem;
mod pulse;
pub mod reference;
mod region;
mod sampling;
mod wedges;

pub use cpu::strip;
pub use footprint::slices_share_weights;
pub use plan::{BackprojectionPlan, MOST_VIEWS_PER_BATCH};
pub use pulse::Pulse;
pub use region::{Clearing, Region};
pub use sampling::{Sampling, row_taps};
pub use wedges::WedgePlan;

/// A voxel at this depth or less is level with the source or behind it, and gets nothing from the view.
const MIN_DEPTH: f64 = 1e-9;
