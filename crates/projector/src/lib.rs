//! Forward projection by Joseph's method, its exact transpose, and a quicker approximation of that.

mod cpu;
mod cuda;
mod memory;
mod path;
mod projector;
mod rays;
mod sweep;
mod turns;
mod voxel_driven;

#[doc(hidden)]
pub mod reference;

pub use projector::{MAX_SUPERSAMPLING, Projector, ProjectorBuilder};

#[doc(hidden)]
pub use memory::ProjectorMemory;
