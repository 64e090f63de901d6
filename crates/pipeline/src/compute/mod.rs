//! Methods, and the plans and operators that carry them out on one slab or on a divided volume.

mod arrays;
mod kept_projectors;
mod method;
mod outline;
mod rank_share;
mod slab_plan;
mod split_builder;
mod split_projector;

pub(crate) use arrays::{Interest, Values};
pub use method::Method;
pub(crate) use outline::Outline;
pub(crate) use rank_share::RankShare;
pub(crate) use slab_plan::{KeptPlan, SlabPlan};
pub use split_builder::SplitProjectorBuilder;
pub(crate) use split_builder::{STAGING_BYTES, least_projector_bytes};
pub use split_projector::SplitProjector;
