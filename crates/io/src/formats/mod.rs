//! One module for each format of array file.

pub(crate) mod hdf5;
pub(crate) mod npy;
pub(crate) mod png;
mod samples;
pub(crate) mod tiff;

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ndarray::ArrayViewMut3;

use crate::error::{Error, Result, refuse};

/// An array of up to three axes in a file whose header has been read.
pub(crate) trait StoredArray: Send + Sync {
    /// The lengths of the axes, padded to three with leading ones.
    fn shape(&self) -> [usize; 3];

    /// The number of axes before padding.
    fn rank(&self) -> usize;

    /// The smallest block that the format decodes on its own. Reads that cut across such blocks repeat work.
    fn block(&self) -> [usize; 3];

    /// The stored axes that count frames, rows and columns.
    fn axes(&self) -> [usize; 3] {
        [0, 1, 2]
    }

    /// Fills `out`, of any memory layout, with the box of its shape that begins at `start`.
    fn read(&self, start: [usize; 3], out: ArrayViewMut3<f32>) -> Result<()>;
}

/// The formats that a file's ending selects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Npy,
    Tiff,
    Png,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match ending(path).as_str() {
            "npy" => Some(Self::Npy),
            "tif" | "tiff" => Some(Self::Tiff),
            "png" => Some(Self::Png),
            _ => None,
        }
    }
}

pub(crate) fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Opens a file by its ending, or a dataset in an HDF5 file.
pub(crate) fn open(path: &Path, dataset: Option<&str>) -> Result<Box<dyn StoredArray>> {
    Ok(match (dataset, Format::of(path)) {
        (Some(name), _) => Box::new(hdf5::Hdf5File::open(path)?.require(name)?),
        (None, Some(Format::Npy)) => Box::new(npy::NpyFile::open(path)?),
        (None, Some(Format::Tiff)) => Box::new(tiff::TiffFile::open(path)?),
        (None, Some(Format::Png)) => Box::new(png::PngFile::open(path)?),
        (None, None) => {
            refuse!(path, "must end in .tif, .tiff, .png or .npy; a scan file can also name \"scan.h5:/path/to/data\"")
        }
    })
}

/// A reader of a file, and the file's length.
fn open_file(path: &Path) -> Result<(BufReader<File>, u64)> {
    let file = File::open(path).map_err(Error::reading(path))?;
    let length = file.metadata().map_err(Error::reading(path))?.len();
    Ok((BufReader::new(file), length))
}

fn pad_to_three(path: &Path, shape: &[usize]) -> Result<[usize; 3]> {
    let Some(padding) = 3usize.checked_sub(shape.len()) else {
        refuse!(path, "holds an array of shape {shape:?}, which has more than three axes");
    };
    Ok(std::array::from_fn(|axis| axis.checked_sub(padding).map_or(1, |axis| shape[axis])))
}

/// Refuses an image that its file could not hold however well it was compressed.
fn check_claimed_size(path: &Path, [rows, columns]: [usize; 2], sample_bytes: usize, file_length: u64) -> Result<()> {
    // Deflate reaches 1032 to 1 and LZW about 1400.
    const BEST_COMPRESSION: u128 = 4096;
    if rows as u128 * columns as u128 * sample_bytes as u128 > BEST_COMPRESSION * u128::from(file_length) {
        refuse!(path, "claims {rows} × {columns} pixels, which its {file_length} bytes cannot hold");
    }
    Ok(())
}
