//! HDF5 files, and their datasets of numbers.

mod links;
mod sources;

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView3, ArrayViewMut3, Zip};
use radonite_geometry::MAX_VIEWS;
use rust_hdf5::{DatasetAccess, DatatypeMessage, H5Dataset, H5File, Hdf5Error, ReadNumeric};

use super::samples::{Kind, Pixel, Sample};
use super::{Storage, StoredArray, open_file};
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

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The names of the links in a group; none if there is no such group.
    pub(crate) fn members(&self, group: &str) -> Vec<String> {
        let root = self.file.root_group();
        let names = match group.trim_matches('/') {
            "" => root.link_names(),
            name => root.group(name).and_then(|group| group.link_names()),
        };
        names.unwrap_or_default()
    }

    pub(crate) fn require(&self, name: &str) -> Result<Dataset> {
        self.find(name)?.ok_or_else(|| Error::invalid(&self.path, format!("has no dataset {name}")))
    }

    /// `None` only if nothing has that name: a broken link is an error.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Dataset>> {
        let label = label(&self.path, name);
        let Some(target) = links::follow(self, name, &label)? else { return Ok(None) };
        let holder = target.file.as_ref().unwrap_or(self);
        // Raw files are looked for beside the HDF5 file, not in the working folder.
        let access = DatasetAccess::new().efile_prefix("${ORIGIN}");
        let dataset = holder.file.dataset_with(&target.name, access).map_err(|cause| Error::invalid(&label, cause))?;
        let sides = to_usize(dataset.shape().map_err(damaged(&label))?);
        Ok(Some(Dataset {
            label,
            path: self.path.clone(),
            name: name.into(),
            holder: holder.path.clone(),
            dataset,
            sides,
        }))
    }
}

/// A dataset of any type.
pub(crate) struct Dataset {
    label: PathBuf,
    /// The file and the name by which it was asked for.
    path: PathBuf,
    name: String,
    /// The file that it is in, once links are followed.
    holder: PathBuf,
    dataset: H5Dataset,
    sides: Vec<usize>,
}

impl Dataset {
    pub(crate) fn label(&self) -> &Path {
        &self.label
    }

    pub(crate) fn sides(&self) -> &[usize] {
        &self.sides
    }

    pub(crate) fn len(&self) -> usize {
        self.sides.iter().copied().fold(1, usize::saturating_mul)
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

    /// The value of a dataset that holds one string.
    pub(crate) fn text(&self) -> Option<String> {
        (self.len() == 1).then(|| self.dataset.read_strings_lossy().ok()?.pop()).flatten()
    }

    /// Whether a dataset of one byte, as h5py stores a boolean, is true.
    pub(crate) fn is_set(&self) -> bool {
        self.len() == 1
            && self.dataset.element_size() == 1
            && self.dataset.read_raw_bytes().is_ok_and(|bytes| bytes == [1])
    }

    /// All the values of a dataset that has at most one for each view.
    pub(crate) fn numbers(&self) -> Result<Vec<f64>> {
        if self.len() > MAX_VIEWS {
            refuse!(&self.label, "has shape {:?}, past the limit of {MAX_VIEWS} values", self.sides);
        }
        sources::survey(self)?;
        let numbers = match self.sample()?.kind() {
            Kind::Float => self.dataset.read_numeric_as(),
            _ => self.dataset.read_numeric_as::<i64>().map(|whole| whole.into_iter().map(|n| n as f64).collect()),
        };
        numbers.map_err(damaged(&self.label))
    }

    pub(crate) fn into_array(self) -> Result<StoredArray> {
        let (sample, found) = (self.sample()?, sources::survey(&self)?);
        let axes = if self.sides.len() == 3 { self.text_attribute("axes")? } else { None };
        let array = StoredArray::new(&self.label, &self.sides, sample, Storage::Hdf5(self.dataset))?;
        Ok(StoredArray {
            path: self.path,
            dataset: Some(self.name),
            linked_files: found.files,
            block: std::array::from_fn(|axis| array.block[axis].max(found.block[axis])),
            axes: axes.and_then(|names| axis_order(&names)).unwrap_or(array.axes),
            ..array
        })
    }

    fn sample(&self) -> Result<Sample> {
        let datatype = self.dataset.datatype().map_err(damaged(&self.label))?;
        let kind = match datatype {
            DatatypeMessage::FixedPoint { signed: false, .. } => Some(Kind::Unsigned),
            DatatypeMessage::FixedPoint { .. } => Some(Kind::Signed),
            DatatypeMessage::FloatingPoint { .. } => Some(Kind::Float),
            _ => None,
        };
        // The library returns numbers in the machine's byte order.
        match kind.and_then(|kind| Sample::new(kind, self.dataset.element_size().saturating_mul(8), false)) {
            Some(sample) => Ok(sample.in_native_order()),
            None => refuse!(&self.label, "holds values of type {datatype}, not integers or floats"),
        }
    }
}

pub(super) fn read<T: Pixel>(
    array: &StoredArray,
    dataset: &H5Dataset,
    start: [usize; 3],
    mut out: ArrayViewMut3<T>,
) -> Result<()> {
    let unpadded = |index: [usize; 3]| index[3 - array.rank..].iter().map(|&at| at as u64).collect::<Vec<_>>();
    let (start, count) = (unpadded(start), unpadded(out.dim().into()));
    let outcome = match (out.as_slice_mut(), array.sample.kind()) {
        (Some(values), _) if array.sample == T::SAMPLE => dataset.read_slice_into(values, &start, &count),
        // The library never turns integers into floats, or narrows a float.
        _ if array.sample.fits_u16() => convert(dataset, &start, &count, out, |value: u16| value.into()),
        (_, Kind::Unsigned) => convert(dataset, &start, &count, out, |value: u64| value as f64),
        (_, Kind::Signed) => convert(dataset, &start, &count, out, |value: i64| value as f64),
        (_, Kind::Float) => convert(dataset, &start, &count, out, |value: f64| value),
    };
    outcome.map_err(damaged(&array.label()))
}

fn convert<S: ReadNumeric, T: Pixel>(
    dataset: &H5Dataset,
    start: &[u64],
    count: &[u64],
    out: ArrayViewMut3<T>,
    widen: impl Fn(S) -> f64,
) -> rust_hdf5::Result<()> {
    let values = dataset.read_numeric_slice_as::<S>(start, count)?;
    let values =
        ArrayView3::from_shape(out.dim(), &values).map_err(|cause| Hdf5Error::InvalidState(cause.to_string()))?;
    Zip::from(out).and(values).for_each(|out, &value| *out = T::narrow(widen(value)));
    Ok(())
}

fn to_usize(sides: Vec<u64>) -> Vec<usize> {
    sides.into_iter().map(|side| side.try_into().unwrap_or(usize::MAX)).collect()
}

fn damaged(path: &Path) -> impl Fn(Hdf5Error) -> Error {
    Error::undecodable(path, "HDF5")
}
