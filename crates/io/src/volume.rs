//! Reads an array, such as a volume that was written earlier.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::Array3;

use crate::error::{Result, refuse};
use crate::formats::{self, ending};
use crate::frames::check_range;
use crate::output::scale_in_record;
use crate::part::Part;
use crate::pattern::split_dataset;
use crate::stack::Stack;
use crate::{memory, stored_record};

const VOLUME: &str = "/volume";

/// Reads a `.npy`, TIFF, EDF or PNG file, or `file.h5:/dataset`, as `[z, y, x]`. A single image is one slice.
///
/// An HDF5 file alone stands for its `/volume`, where [`Output`](crate::Output) puts one. A TIFF or HDF5 output of
/// [integers](crate::Output::integers) gives the values that they stand for; any other file, the numbers that it holds.
pub fn read_array(path: impl AsRef<Path>) -> Result<Array3<f32>> {
    ArrayFile::open(path.as_ref())?.read_all()
}

/// What [`read_array`] reads, a window at a time.
#[derive(Clone)]
pub struct ArrayFile {
    name: PathBuf,
    stack: Stack,
    /// The `[offset, step]` of an output's integers.
    scale: Option<[f64; 2]>,
}

impl ArrayFile {
    /// Reads the header alone.
    pub fn open(name: &Path) -> Result<Self> {
        let (path, dataset) = split_dataset(name);
        let dataset = dataset.or(matches!(&*ending(path), "h5" | "hdf5").then_some(VOLUME));
        let array = formats::open(path, dataset)?;
        if array.rank < 2 {
            refuse!(path, "holds a {}D array, but a volume has two or three axes", array.rank);
        }
        let record = match (dataset, &*ending(path)) {
            _ if !array.sample.fits_u16() => None,
            (Some(VOLUME), _) => stored_record::in_hdf5(path)?,
            (None, "tif" | "tiff") => stored_record::in_tiff(path)?,
            _ => None,
        };
        let scale = record.and_then(|record| scale_in_record(&record, array.sample.bits() as u32));
        Ok(Self { name: name.into(), stack: Stack::new(path, vec![Part::new(array)])?, scale })
    }

    /// As it was opened.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Padded to three axes.
    pub fn shape(&self) -> [usize; 3] {
        self.stack.shape()
    }

    /// Those that the numbers come from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let array = &self.stack.parts()[0].array;
        [&array.path].into_iter().chain(&array.linked_files).map(AsRef::as_ref)
    }

    /// These ranges of the first two axes.
    pub fn read(&self, planes: Range<usize>, rows: Range<usize>) -> Result<Array3<f32>> {
        let mut values = self.read_stored(planes, rows)?;
        if let Some([low, step]) = self.scale {
            values.par_mapv_inplace(|level| (low + f64::from(level) * step) as f32);
        }
        Ok(values)
    }

    /// The whole array.
    pub fn read_all(&self) -> Result<Array3<f32>> {
        self.read(0..self.shape()[0], 0..self.shape()[1])
    }

    /// Where the stored numbers of these slices are not zero.
    pub fn read_mask(&self, slices: Range<usize>) -> Result<Array3<bool>> {
        let values = self.read_stored(slices, 0..self.shape()[1])?;
        if values.iter().any(|value| value.is_nan()) {
            refuse!(NotFinite: &self.name, "a mask must not hold NaN");
        }
        Ok(values.mapv(|value| value != 0.0))
    }

    fn read_stored(&self, planes: Range<usize>, rows: Range<usize>) -> Result<Array3<f32>> {
        let [all_planes, all_rows, columns] = self.shape();
        check_range(&self.name, "planes", &planes, 0..all_planes)?;
        check_range(&self.name, "rows", &rows, 0..all_rows)?;
        let mut values = memory::filled(&self.name, [planes.len(), rows.len(), columns], 0.0)?;
        self.stack.read(planes.start, rows.start, values.view_mut())?;
        Ok(values)
    }
}

impl fmt::Debug for ArrayFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
