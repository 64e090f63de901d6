//! Reads a whole array, such as a volume that was written earlier.

use std::path::Path;

use ndarray::Array3;

use crate::error::{Result, refuse};
use crate::formats::hdf5::Hdf5File;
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
    let (mut values, scale) = read_stored(path.as_ref())?;
    if let Some([low, step]) = scale {
        values.par_mapv_inplace(|level| (low + f64::from(level) * step) as f32);
    }
    Ok(values)
}

/// Where the numbers that a file holds are not zero, whatever they stand for.
#[doc(hidden)]
pub fn read_mask(path: &Path) -> Result<Array3<bool>> {
    let (values, _) = read_stored(path)?;
    if values.iter().any(|value| value.is_nan()) {
        refuse!(path, "a mask must not hold NaN");
    }
    Ok(values.mapv(|value| value != 0.0))
}

/// The numbers, and the value of 0 and the step if they are an output's integers.
fn read_stored(path: &Path) -> Result<(Array3<f32>, Option<[f64; 2]>)> {
    let (path, dataset) = split_dataset(path);
    let dataset = dataset.or(matches!(&*ending(path), "h5" | "hdf5").then_some(VOLUME));
    let array = formats::open(path, dataset)?;
    if array.rank < 2 {
        refuse!(path, "holds a {}D array, but a volume has two or three axes", array.rank);
    }
    let record = if array.sample.fits_u16() { record(path, dataset)? } else { None };
    let scale = record.and_then(|record| scale_in_record(&record, array.sample.bytes(8) as u32));
    Ok((Stack::new(path, vec![Part::new(array)])?.read_all()?, scale))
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
