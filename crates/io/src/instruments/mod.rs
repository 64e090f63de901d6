//! One module for each kind of file that a facility or a vendor writes.

mod data_exchange;
mod hdf5_fields;
pub(crate) mod nexus;
pub(crate) mod nikon;
mod par_syntax;
pub(crate) mod pyhst;
mod series;
mod settings;
pub(crate) mod skyscan;

use std::path::Path;

use crate::error::Result;
use crate::formats::hdf5::Hdf5File;
use crate::setup::Contents;

pub(crate) fn open_hdf5(path: &Path) -> Result<Contents> {
    let file = Hdf5File::open(path)?;
    match file.find("/exchange/data")? {
        Some(data) => data_exchange::open(&file, data),
        None => nexus::open(&file, "/"),
    }
}
