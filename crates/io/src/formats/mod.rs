//! One module for each format of array file.

mod edf;
pub(crate) mod hdf5;
mod kept_open;
pub(crate) mod mrc;
pub(crate) mod npy;
pub(crate) mod plain;
mod png;
pub(crate) mod samples;
pub(crate) mod tiff;
pub(crate) mod xradia;

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::ArrayViewMut3;

use crate::error::{Error, Result, refuse};
use samples::{Pixel, Sample};

/// An array of up to three axes in a file whose header has been read.
pub(crate) struct StoredArray {
    pub(crate) path: PathBuf,
    pub(crate) dataset: Option<String>,
    /// The files besides `path` that the numbers come from.
    pub(crate) linked_files: Vec<PathBuf>,
    /// The lengths of the stored axes, padded to three with leading ones.
    pub(crate) shape: [usize; 3],
    /// The number of axes before padding.
    pub(crate) rank: usize,
    /// The smallest block that the format decodes on its own. Reads that cut across such blocks repeat work.
    pub(crate) block: [usize; 3],
    /// The stored axes that count frames, rows and columns.
    pub(crate) axes: [usize; 3],
    pub(crate) sample: Sample,
    storage: Storage,
}

enum Storage {
    Plain(plain::PlainFile),
    Hdf5(hdf5::Source),
    CodedTiff(tiff::CodedPages),
    CodedEdf(edf::CodedFrames),
    Xradia(xradia::Images),
    Png,
}

impl StoredArray {
    fn new(path: &Path, sides: &[usize], sample: Sample, storage: Storage) -> Result<Self> {
        let Some(padding) = 3usize.checked_sub(sides.len()) else {
            refuse!(path, "holds an array of shape {sides:?}, which has more than three axes");
        };
        let shape = std::array::from_fn(|axis| axis.checked_sub(padding).map_or(1, |axis| sides[axis]));
        let (path, rank, block) = (path.into(), sides.len(), [1, 1, shape[2]]);
        Ok(Self { path, dataset: None, linked_files: Vec::new(), shape, rank, block, axes: [0, 1, 2], sample, storage })
    }

    /// Its name in messages.
    pub(crate) fn label(&self) -> PathBuf {
        self.dataset.as_ref().map_or_else(|| self.path.clone(), |dataset| hdf5::label(&self.path, dataset))
    }

    /// Fills `out`, of any memory layout, with the box of its shape that begins at `start`. Both have their axes in
    /// the order of `axes`.
    pub(crate) fn read<T: Pixel>(&self, axes: [usize; 3], start: [usize; 3], out: ArrayViewMut3<T>) -> Result<()> {
        let mut stored_order = [0; 3];
        (0..3).for_each(|axis| stored_order[axes[axis]] = axis);
        let (start, out) = (stored_order.map(|axis| start[axis]), out.permuted_axes(stored_order));
        match &self.storage {
            Storage::Plain(file) => file.read(self, start, out),
            Storage::Hdf5(source) => source.read(&start[3 - self.rank..], out),
            Storage::CodedTiff(pages) => pages.read(self, start, out),
            Storage::CodedEdf(frames) => frames.read(self, start, out),
            Storage::Xradia(images) => images.read(self, start, out),
            Storage::Png => png::read(self, start, out),
        }
    }

    /// Refuses a virtual dataset that lacks a source for this range of a stored axis.
    pub(crate) fn check_present(&self, axis: usize, range: &Range<usize>) -> Result<()> {
        let Storage::Hdf5(source) = &self.storage else { return Ok(()) };
        let mut window = self.shape.map(|side| 0..side);
        window[axis] = range.clone();
        source.check_present(&window[3 - self.rank..])
    }
}

pub(crate) fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Opens a file by its ending, or a dataset in an HDF5 file.
pub(crate) fn open(path: &Path, dataset: Option<&str>) -> Result<StoredArray> {
    match (dataset, ending(path).as_str()) {
        (_, "txrm" | "xrm") => xradia::Container::open(path)?.images(dataset),
        (Some(name), _) => hdf5::Hdf5File::open(path)?.require(name)?.into_array(),
        (None, "npy") => npy::open(path),
        (None, "tif" | "tiff") => tiff::open(path),
        (None, "png") => png::open(path),
        (None, "edf") => edf::open(path, false),
        (None, "gz") if ending(&path.with_extension("")) == "edf" => edf::open(path, true),
        (None, other) if mrc::ENDINGS.contains(&other) => Ok(mrc::open(path)?.frames),
        _ => refuse!(
            path,
            "must end in .tif, .tiff, .png, .edf, .edf.gz, .mrc, .txrm, .xrm or .npy, or be a dataset: \
             \"scan.h5:/path/to/data\""
        ),
    }
}

/// A reader of a file, and the file's length.
fn open_file(path: &Path) -> Result<(BufReader<File>, u64)> {
    let file = File::open(path).map_err(Error::reading(path))?;
    let length = file.metadata().map_err(Error::reading(path))?.len();
    Ok((BufReader::new(file), length))
}

/// Refuses an image that its file could not hold however well it was compressed.
fn check_claimed_size(path: &Path, [rows, columns]: [usize; 2], sample: Sample, file_length: u64) -> Result<()> {
    // Deflate reaches 1032 to 1, LZW about 1400, and Zstandard, on a blank frame, about 30000.
    const BEST_COMPRESSION: u128 = 1 << 15;
    if rows as u128 * sample.bytes(columns) as u128 > BEST_COMPRESSION * u128::from(file_length) {
        refuse!(path, "claims {rows} × {columns} pixels, which its {file_length} bytes cannot hold");
    }
    Ok(())
}
