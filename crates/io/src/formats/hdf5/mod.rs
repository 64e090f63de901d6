//! HDF5 files, and their datasets of numbers.

mod lattice;
mod links;
mod source;
mod survey;

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use radonite_geometry::MAX_VIEWS;
use rust_hdf5::{DatasetAccess, DatatypeMessage, H5Dataset, H5File, Hdf5Error, StorageLayout};

pub(super) use self::source::Source;
use self::survey::survey;
use super::samples::{Kind, Sample};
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

/// The files that links and virtual datasets have led to, from one that was opened.
#[derive(Clone, Default)]
struct Visited(Arc<Mutex<BTreeSet<PathBuf>>>);

impl Visited {
    fn add(&self, path: &Path) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into());
    }
}

pub(crate) struct Hdf5File {
    path: PathBuf,
    visited: Visited,
    file: H5File,
}

impl Hdf5File {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::open_after(path, &Visited::default())
    }

    fn open_after(path: &Path, visited: &Visited) -> Result<Self> {
        visited.add(path);
        if !is_hdf5(path)? {
            refuse!(path, "is not an HDF5 file");
        }
        // Network file systems often have no locks.
        let file = H5File::options().best_effort_locking().open(path).map_err(damaged(path))?;
        Ok(Self { path: path.into(), visited: visited.clone(), file })
    }

    /// This file, and every other that its datasets have been looked for in.
    pub(crate) fn files_visited(&self) -> Vec<PathBuf> {
        self.visited.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The names of the links in a group; none if there is no such group.
    pub(crate) fn members(&self, group: &str) -> Vec<String> {
        let Ok(Some(target)) = links::follow(self, group, &self.path) else { return Vec::new() };
        let root = target.file.as_ref().unwrap_or(self).file.root_group();
        let names = match target.name.as_str() {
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
            name_in_holder: target.name,
            visited: self.visited.clone(),
            dataset: dataset.into(),
            sides,
        }))
    }
}

/// A dataset of any type.
#[derive(Clone)]
pub(crate) struct Dataset {
    label: PathBuf,
    /// The file and the name by which it was asked for.
    path: PathBuf,
    name: String,
    /// The file that it is in, once links are followed.
    holder: PathBuf,
    name_in_holder: String,
    visited: Visited,
    dataset: Arc<H5Dataset>,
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

    /// Whether it holds one true value: as h5py stores a boolean, as a number, or as a word.
    pub(crate) fn is_set(&self) -> bool {
        match self.text() {
            Some(word) => matches!(&*word.trim().to_ascii_lowercase(), "true" | "yes" | "1"),
            None => {
                self.len() == 1 && self.dataset.read_raw_bytes().is_ok_and(|bytes| bytes.iter().any(|&byte| byte > 0))
            }
        }
    }

    /// Whether soft or external links lead to it under both names.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (&self.holder, &self.name_in_holder) == (&other.holder, &other.name_in_holder)
    }

    /// All the values of a dataset that has at most one for each view.
    pub(crate) fn numbers(&self) -> Result<Vec<f64>> {
        self.sample()?;
        survey(self.clone())?.source.read_all(MAX_VIEWS)
    }

    pub(crate) fn into_array(self) -> Result<StoredArray> {
        let (sample, path, name) = (self.sample()?, self.path.clone(), self.name.clone());
        let axes = if self.sides.len() == 3 { self.text_attribute("axes")? } else { None };
        let found = survey(self)?;
        let (label, sides) = (found.source.label.clone(), found.source.sides.clone());
        let array = StoredArray::new(&label, &sides, sample, Storage::Hdf5(found.source))?;
        Ok(StoredArray {
            path,
            dataset: Some(name),
            linked_files: found.files,
            block: std::array::from_fn(|axis| array.block[axis].max(found.block[axis])),
            axes: axes.and_then(|names| axis_order(&names)).unwrap_or(array.axes),
            ..array
        })
    }

    fn is_virtual(&self) -> Result<bool> {
        Ok(self.dataset.storage_layout().map_err(damaged(&self.label))? == StorageLayout::Virtual)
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
            None => refuse!(Unsupported: &self.label, "holds values of type {datatype}, not integers or floats"),
        }
    }
}

fn to_usize(sides: Vec<u64>) -> Vec<usize> {
    sides.into_iter().map(|side| side.try_into().unwrap_or(usize::MAX)).collect()
}

fn damaged(path: &Path) -> impl Fn(Hdf5Error) -> Error {
    Error::undecodable(path, "HDF5")
}
