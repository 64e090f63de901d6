//! One module for each kind of file that a facility or a vendor writes.

mod data_exchange;
mod hdf5_fields;
mod nexus;
mod nexus_layout;
pub(crate) mod nikon;
mod nikon_angles;
mod par_syntax;
pub(crate) mod pyhst;
mod series;
mod settings;
pub(crate) mod skyscan;
pub(crate) mod tilt_series;
pub(crate) mod waygate;
pub(crate) mod zeiss;

use std::path::Path;

use crate::error::Result;
use crate::formats::hdf5::Hdf5File;
use crate::setup::Contents;

/// `entry` picks one of a NeXus file's scans.
pub(crate) fn open_hdf5(path: &Path, entry: Option<&str>) -> Result<Contents> {
    let file = Hdf5File::open(path)?;
    let exchange = if entry.is_none() { file.find("/exchange/data")? } else { None };
    let contents = match exchange {
        Some(data) => data_exchange::open(&file, data),
        None => nexus::open(&file, entry.unwrap_or("/")),
    };
    Ok(Contents { side_files: file.files_visited(), ..contents? })
}
