//! Looks at a few rows of every view for what would make the volume wrong, and words what it finds.

mod beam;
mod extent;
mod frames;
mod rotation;
mod sampling;
mod survey;

pub use self::beam::Normalization;
pub(crate) use self::frames::{left_out_warnings, odd_views_warning};
pub(crate) use self::rotation::Verdict;
pub(crate) use self::survey::{Survey, Surveying};
