//! Scans in, volumes out.
//!
//! [`Input`] opens a scan file or an instrument's own file and gives its geometry and its frames. [`Output`]
//! writes a volume, and [`read_array`] reads one back. Work is shared among the threads of the current rayon pool.

mod angle_list;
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
mod scan_file;
mod setup;
mod stack;
mod stored_record;
mod text;
mod units;
mod volume;
mod warning;

pub use error::Error;
pub use input::{CenterOrigin, Input};
pub use output::{IfExists, Output};
pub use units::{LengthUnit, UnknownUnit};
pub use volume::read_array;
pub use warning::Warning;

#[doc(hidden)]
pub use {
    formats::samples::Pixel,
    frames::Frames,
    input::{LeftOut, Overrides, ReferenceFrames},
    measurement::FlatGroup,
    output::{EarlierRun, JobKey, JobOutputs, OpenOutputs, PartialOutput, Provenance, write_text},
    scan_file::read_toml,
    setup::CenterChoice,
    stored_record::read_record,
    volume::ArrayFile,
};
