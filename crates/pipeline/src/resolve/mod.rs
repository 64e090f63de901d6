//! From what was asked for to what is done: the values that come from the data, the record, and the key of resuming.

mod axis;
mod calibration;
mod checking;
mod date;
mod found_axis;
mod geometry;
mod inspection;
mod key;
mod recording;
mod request;
mod surroundings;
mod sweep;

pub(crate) use axis::bytes_to_find_axis;
pub use calibration::{Calibration, CalibrationBuilder};
pub(crate) use checking::{Checked, Checking};
pub use found_axis::FoundAxis;
pub(crate) use geometry::Geometry;
pub use inspection::{Inspection, check_scan, place_axis, read_line_integrals};
pub(crate) use request::Request;
pub(crate) use surroundings::outside_warning;
pub use sweep::sweep_centers;
