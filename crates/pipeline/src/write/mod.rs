//! Where finished slabs go, and whether they will fit there.

mod disk;
mod sink;

pub(crate) use disk::disk_used;
pub use disk::free_disk;
pub(crate) use sink::{Sink, check_finite};
