//! Reads a whole array, such as a volume that was written earlier.

use std::path::Path;

use ndarray::Array3;

use crate::error::{Result, refuse};
use crate::formats::hdf5::Hdf5File;
use crate::formats::samples::Sample;
use crate::formats::{self, ending, tiff};
use crate::output::scale_in_record;
use crate::part::Part;
use crate::pattern::split_dataset;
use crate::stack::Stack;

const VOLUME: &str = "/volume";

/// Reads a `.npy`, TIFF, EDF or PNG file, or `file.h5:/dataset`, as `[z, y, x]`. A single image is one slice.
///
/// An HDF5 file alone stands for its `/volume`, where [`Output`](crate::Output) puts one. A TIFF or HDF5 output of
/// [integers](crate::Output::integers) gives the values that they stand for; any other file, the numbers that it holds.
pub fn read_array(path: impl AsRef<Path>) -> Result<Array3<f32>> {
    let (path, dataset) = locate(path.as_ref());
    let (mut values, sample) = read_stored(path, dataset)?;
    let record = if sample.fits_u16() { record(path, dataset)? } else { None };
    if let Some([low, step]) = record.and_then(|record| scale_in_record(&record, sample.bits() as u32)) {
        values.par_mapv_inplace(|level| (low + f64::from(level) * step) as f32);
    }
    Ok(values)
}

/// Where the numbers that a file holds are not zero, whatever they stand for.
#[doc(hidden)]
pub fn read_mask(name: &Path) -> Result<Array3<bool>> {
    let (path, dataset) = locate(name);
    let (values, _) = read_stored(path, dataset)?;
    if values.iter().any(|value| value.is_nan()) {
        refuse!(name, "a mask must not hold NaN");
    }
    Ok(values.mapv(|value| value != 0.0))
}

/// The file, and the dataset in it.
fn locate(name: &Path) -> (&Path, Option<&str>) {
    let (path, dataset) = split_dataset(name);
    (path, dataset.or(matches!(&*ending(path), "h5" | "hdf5").then_some(VOLUME)))
}

/// The numbers as they are stored, and their type.
fn read_stored(path: &Path, dataset: Option<&str>) -> Result<(Array3<f32>, Sample)> {
    let array = formats::open(path, dataset)?;
    if array.rank < 2 {
        refuse!(path, "holds a {}D array, but a volume has two or three axes", array.rank);
    }
    let sample = array.sample;
    Ok((Stack::new(path, vec![Part::new(array)])?.read_all()?, sample))
}

/// The text in which an output would describe itself.
fn record(path: &Path, dataset: Option<&str>) -> Result<Option<String>> {
    Ok(match (dataset, &*ending(path)) {
        (Some(VOLUME), _) => Hdf5File::open(path)?.find("/radonite")?.and_then(|record| record.text()),
        (None, "tif" | "tiff") => tiff::description(path)?
            .map(|text| text.lines().find_map(|line| line.strip_prefix("radonite=")).unwrap_or(&text).to_owned()),
        _ => None,
    })
}
