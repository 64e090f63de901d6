use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView3, ArrayViewMut3, Zip};
use radonite_geometry::MAX_VIEWS;
use rust_hdf5::dataset::ReadNumeric;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, Hdf5Error};

use super::{StoredArray, open_file, pad_to_three};
use crate::error::{Error, Result, refuse};

/// Looks for the signature at the start of the file, and after each size that a user block can have.
pub(crate) fn is_hdf5(path: &Path) -> Result<bool> {
    let (mut file, length) = open_file(path)?;
    let mut signature = [0; 8];
    for offset in [0].into_iter().chain((9..63).map(|power| 1 << power)).take_while(|offset| offset + 8 <= length) {
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut signature))
            .map_err(Error::reading(path))?;
        if signature == *b"\x89HDF\r\n\x1a\n" {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) struct Hdf5File {
    path: PathBuf,
    file: H5File,
}

impl Hdf5File {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if !is_hdf5(path)? {
            refuse!(path, "is not an HDF5 file");
        }
        // Network file systems often have no locks.
        let file = H5File::options().best_effort_locking().open(path).map_err(damaged(path))?;
        Ok(Self { path: path.into(), file })
    }

    pub(crate) fn require(&self, name: &str) -> Result<Dataset> {
        self.find(name)?.ok_or_else(|| Error::invalid(&self.path, format!("has no dataset {name}")))
    }

    /// `None` only if nothing has that name: a broken link is an error.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Dataset>> {
        let label = label(&self.path, name);
        let dataset = match self.file.dataset(name.trim_start_matches('/')) {
            Err(Hdf5Error::NotFound(_)) => return Ok(None),
            found => found.map_err(|cause| Error::invalid(&label, cause))?,
        };
        let sides = to_usize(dataset.shape().map_err(damaged(&label))?);
        let shape = pad_to_three(&label, &sides)?;
        let block = match dataset.chunk_dims() {
            Some(chunk) => pad_to_three(&label, &to_usize(chunk))?,
            None => [1, 1, shape[2]],
        };
        let read = match dataset.datatype().map_err(damaged(&label))? {
            DatatypeMessage::FixedPoint { size: ..=2, signed: false, .. } => read_as::<u16>,
            DatatypeMessage::FixedPoint { signed: false, .. } => read_as::<u64>,
            DatatypeMessage::FixedPoint { .. } => read_as::<i64>,
            DatatypeMessage::FloatingPoint { size: ..=4, .. } => read_as::<f32>,
            DatatypeMessage::FloatingPoint { .. } => read_as::<f64>,
            other => refuse!(&label, "holds values of type {other}, not integers or floats"),
        };
        let mut found = Dataset { label, dataset, shape, rank: sides.len(), block, axes: [0, 1, 2], read };
        if found.rank == 3 {
            found.axes = found.text_attribute("axes")?.and_then(|names| axis_order(&names)).unwrap_or(found.axes);
        }
        Ok(Some(found))
    }
}

/// A dataset as messages and scan files name it.
pub(crate) fn label(path: &Path, dataset: &str) -> PathBuf {
    format!("{}:{dataset}", path.display()).into()
}

/// The stored axes of frames, rows and columns, from a Data Exchange `axes` attribute such as `y:theta:x`.
pub(crate) fn axis_order(names: &str) -> Option<[usize; 3]> {
    let names: [&str; 3] = names.split(':').map(str::trim).collect::<Vec<_>>().try_into().ok()?;
    let named = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    Some([names.iter().position(|name| name.to_ascii_lowercase().starts_with("theta"))?, named("y")?, named("x")?])
}

type ReadBox = fn(&Dataset, [usize; 3], ArrayViewMut3<f32>) -> Result<()>;

/// A dataset of numbers.
pub(crate) struct Dataset {
    label: PathBuf,
    dataset: H5Dataset,
    shape: [usize; 3],
    rank: usize,
    block: [usize; 3],
    axes: [usize; 3],
    read: ReadBox,
}

impl Dataset {
    pub(crate) fn label(&self) -> &Path {
        &self.label
    }

    /// An array of strings comes joined by colons.
    pub(crate) fn text_attribute(&self, name: &str) -> Result<Option<String>> {
        if !self.dataset.attr_names().map_err(damaged(&self.label))?.iter().any(|found| found == name) {
            return Ok(None);
        }
        match self.dataset.attr(name).and_then(|attribute| attribute.read_strings_lossy()) {
            Ok(strings) => Ok(Some(strings.join(":"))),
            Err(cause) => refuse!(&self.label, "its attribute `{name}` cannot be read as text ({cause})"),
        }
    }

    /// All the values of a dataset that has at most one for each view.
    pub(crate) fn numbers(&self) -> Result<Vec<f64>> {
        if self.shape.into_iter().fold(1, usize::saturating_mul) > MAX_VIEWS {
            refuse!(&self.label, "has shape {:?}, past the limit of {MAX_VIEWS} values", &self.shape[3 - self.rank..]);
        }
        let numbers = match self.dataset.datatype().map_err(damaged(&self.label))? {
            DatatypeMessage::FloatingPoint { .. } => self.dataset.read_numeric_as(),
            _ => self.dataset.read_numeric_as::<i64>().map(|whole| whole.into_iter().map(|n| n as f64).collect()),
        };
        numbers.map_err(damaged(&self.label))
    }
}

impl StoredArray for Dataset {
    fn shape(&self) -> [usize; 3] {
        self.shape
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn block(&self) -> [usize; 3] {
        self.block
    }

    fn axes(&self) -> [usize; 3] {
        self.axes
    }

    fn read(&self, start: [usize; 3], out: ArrayViewMut3<f32>) -> Result<()> {
        (self.read)(self, start, out)
    }
}

/// The types that the HDF5 library converts to: it never turns integers into floats, or narrows a float.
trait Stored: ReadNumeric {
    fn to_f32(self) -> f32;
}

macro_rules! stored {
    ($($number:ty),+) => {$(
        impl Stored for $number {
            fn to_f32(self) -> f32 {
                self as f32
            }
        }
    )+};
}
stored!(u16, u64, i64, f32, f64);

fn read_as<T: Stored>(from: &Dataset, start: [usize; 3], out: ArrayViewMut3<f32>) -> Result<()> {
    let unpadded = |index: [usize; 3]| index[3 - from.rank..].iter().map(|&at| at as u64).collect::<Vec<_>>();
    let values = from.dataset.read_numeric_slice_as::<T>(&unpadded(start), &unpadded(out.dim().into()));
    let values = values.map_err(damaged(&from.label))?;
    let values = ArrayView3::from_shape(out.dim(), &values).map_err(Error::undecodable(&from.label, "HDF5"))?;
    Zip::from(out).and(values).for_each(|out, value| *out = value.to_f32());
    Ok(())
}

fn to_usize(sides: Vec<u64>) -> Vec<usize> {
    sides.into_iter().map(|side| side.try_into().unwrap_or(usize::MAX)).collect()
}

fn damaged(path: &Path) -> impl Fn(Hdf5Error) -> Error {
    Error::undecodable(path, "HDF5")
}
