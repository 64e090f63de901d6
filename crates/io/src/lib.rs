//! Scans in, volumes out.
//!
//! [`Input`] opens a scan file or an instrument's own file and gives its geometry and its line integrals. [`Output`]
//! writes a volume, and [`read_array`] reads one back. Work is shared among the threads of the current rayon pool.
//!
//! ```no_run
//! use radonite_io::{Input, Output};
//!
//! let input = Input::open("scan.toml")?;
//! let output = Output::new("line_integrals.tif", false)?;
//! let read = input.read_line_integrals(&|views| eprintln!("{views} of {}", input.shape()[0]))?;
//! output.write(read.projections.view(), [1.0; 3])?;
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
pub use measurement::LineIntegrals;
pub use output::Output;
pub use stack::read_array;
pub use units::LengthUnit;
pub use warning::Warning;

#[doc(hidden)]
pub use {formats::samples::Pixel, frames::Frames, measurement::FlatGroup, output::PartialOutput};
