//! Scans of any size, from an instrument's files to a volume on disk.
//!
//! A [`Job`] reads, corrects, reconstructs and writes slab by slab within a memory budget, on one or more devices and
//! machines, and can be resumed. [`Method::run_into`] splits a scan that is in host memory among devices, and
//! [`SplitProjector`] lets any solver do the same.

mod axis;
mod crew;
mod direct;
mod error;
mod job;
mod machine;
mod method;
mod plan;
mod rank_share;
mod ranks;
mod shadows;
mod sink;
mod slab_plan;
mod solve;
mod source;
mod split;
mod split_projector;
mod warning;

pub use axis::{place_axis, sweep_centers};
pub use error::{Error, Result};
pub use job::Job;
pub use method::{Algorithm, Method};
pub use plan::{Plan, Summary};
pub use ranks::Ranks;
pub use source::{LineIntegrals, read_line_integrals};
pub use split_projector::{SplitProjector, SplitProjectorBuilder};
pub use warning::Warning;

#[doc(hidden)]
pub use machine::free_disk;
