//! Scans in, volumes out.
//!
//! [`Input`] opens a scan file or an instrument's own file and gives its geometry and its frames. [`Output`]
//! writes a volume, and [`read_array`] reads one back. Work is shared among the threads of the current rayon pool.
//!
//! ```no_run
//! use radonite_io::{Input, Output, read_array};
//!
//! let voxel_size = Input::open("scan.toml")?.grid()?.voxel_size();
//! Output::new("volume.tif", false)?.write(read_array("volume.npy")?.view(), voxel_size)?;
//! # Ok::<(), radonite_io::Error>(())
//! ```

mod angle_list;
mod circle;
mod error;
mod formats;
mod frames;
mod input;
mod instruments;
mod measurement;
mod memory;
mod output;
mod part;
mod pattern;
mod positioned;
mod scan_file;
mod setup;
mod stack;
mod text;
mod units;
mod warning;

pub use error::Error;
pub use input::{Center, Input};
pub use output::Output;
pub use stack::read_array;
pub use units::LengthUnit;
pub use warning::Warning;

#[doc(hidden)]
pub use {formats::samples::Pixel, frames::Frames, measurement::FlatGroup, output::PartialOutput};
