//! Reconstruction algorithms, written once for every device.

mod fbp;
mod progress;

#[doc(hidden)]
pub mod reference;

pub use fbp::{Fbp, FbpBuilder};
pub use progress::Progress;
