//! From what was asked for to what is done: the values that come from the data, the record, and the key of resuming.

mod axis;
mod date;
mod found_axis;
mod geometry;
mod key;
mod recording;
mod request;
mod sweep;

pub(crate) use axis::bytes_to_find_axis;
pub use axis::place_axis;
pub use found_axis::{FoundAxis, find_axis};
pub(crate) use geometry::Geometry;
pub(crate) use request::Request;
pub use sweep::sweep_centers;
