//! Uncompressed rows at known offsets: `.npy`, EDF, plain TIFF and the spool.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use ndarray::{ArrayViewMut2, ArrayViewMut3, s};
use radonite_device::positioned;

use super::samples::{Pixel, Sample};
use super::{Storage, StoredArray};
use crate::error::{Error, Result};
use crate::memory;

/// Rows of a plane that follow each other in the file, up to the next run.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) first_row: usize,
    pub(super) offset: u64,
}

pub(super) enum Placement {
    /// All planes follow each other from this offset.
    Packed(u64),
    /// The runs of each plane, of which the first starts at row 0.
    Listed(Vec<Vec<Run>>),
}

pub(super) struct PlainFile {
    placement: Placement,
    /// Only a file without a name stays open: a series may have more files than a process can hold.
    held: Option<File>,
}

/// An array that fills an open file. `label` names it in messages.
pub(crate) fn in_open_file(label: &Path, file: File, shape: [usize; 3], sample: Sample) -> Result<StoredArray> {
    let file = PlainFile { placement: Placement::Packed(0), held: Some(file) };
    StoredArray::new(label, &shape, sample, Storage::Plain(file))
}

impl PlainFile {
    pub(super) fn new(placement: Placement) -> Self {
        Self { placement, held: None }
    }

    pub(super) fn read<T: Pixel>(
        &self,
        array: &StoredArray,
        start: [usize; 3],
        mut out: ArrayViewMut3<T>,
    ) -> Result<()> {
        let opened;
        let file = match &self.held {
            Some(file) => file,
            None => {
                opened = File::open(&array.path).map_err(Error::reading(&array.path))?;
                &opened
            }
        };
        let [_, rows, columns] = array.shape;
        let row_bytes = array.sample.bytes(columns) as u64;
        let mut scratch = Vec::new();
        for (mut out, plane) in out.outer_iter_mut().zip(start[0]..) {
            let runs = match &self.placement {
                Placement::Packed(first) => {
                    &[Run { first_row: 0, offset: first + plane as u64 * rows as u64 * row_bytes }]
                }
                Placement::Listed(planes) => planes[plane].as_slice(),
            };
            let run_ends = runs.iter().skip(1).map(|run| run.first_row).chain([rows]);
            for (run, run_end) in runs.iter().zip(run_ends) {
                let (first, end) = (run.first_row.max(start[1]), run_end.min(start[1] + out.nrows()));
                if first < end {
                    let offset = run.offset + (first - run.first_row) as u64 * row_bytes;
                    let out = out.slice_mut(s![first - start[1]..end - start[1], ..]);
                    read_rows(array, file, offset, start[2], out, &mut scratch)?;
                }
            }
        }
        Ok(())
    }
}

fn read_rows<T: Pixel>(
    array: &StoredArray,
    file: &File,
    offset: u64,
    first_column: usize,
    mut out: ArrayViewMut2<T>,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    let read = |bytes: &mut [u8]| {
        positioned::read(file, offset, bytes).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => Error::invalid(&array.path, "has been cut short since it was opened"),
            _ => Error::reading(&array.path)(cause),
        })
    };
    let columns = array.shape[2];
    if array.sample == T::SAMPLE
        && out.ncols() == columns
        && let Some(values) = out.as_slice_mut()
    {
        return read(bytemuck::cast_slice_mut(values));
    }
    let length = out.nrows() * array.sample.bytes(columns);
    if scratch.len() < length {
        *scratch = memory::bytes(&array.path, length)?;
    }
    read(&mut scratch[..length])?;
    array.sample.decode_window(scratch, columns, [0, first_column], out);
    Ok(())
}
