//! Where each format puts its headers and its slices.

use std::io;
use std::path::PathBuf;

use ndarray_npy::npy::header::{self, Header};

use super::record::Record;
use super::{Format, Numbering, hdf5, tiff, zarr};
use crate::LengthUnit;

/// The names, inside the partial folder, of what becomes the output and of PyHST's file beside it.
pub(super) const RESULT: &str = "result";
pub(super) const INFO: &str = "info";
/// Slices start on a page, which is also what a file system takes for the smallest file or folder.
pub(super) const PAGE: u64 = 4096;

pub(super) enum Slices {
    /// They follow each other in one file, after this header.
    Packed(Vec<u8>),
    /// Each is a file of its own, after this header.
    TiffFiles(Numbering, Vec<u8>),
    ZarrChunks,
    /// Only the middle one is kept.
    Preview,
}

pub(super) struct Layout {
    pub(super) record: Record,
    pub(super) slices: Slices,
    /// Files of metadata, named from the partial folder.
    pub(super) side_files: Vec<(PathBuf, String)>,
}

impl Layout {
    pub(super) fn new(format: &Format, record: Record) -> io::Result<Self> {
        let (slices, side_files) = match format {
            Format::Npy => (Slices::Packed(npy_header(&record)?), Vec::new()),
            Format::Tiff => (Slices::Packed(tiff::header(&record, false)), Vec::new()),
            Format::TiffStack(numbering) => {
                (Slices::TiffFiles(numbering.clone(), tiff::header(&record, true)), Vec::new())
            }
            Format::Hdf5 => (Slices::Packed(hdf5::header(&record)), Vec::new()),
            Format::Zarr => (Slices::ZarrChunks, zarr::metadata(&record)),
            Format::Vol => (Slices::Packed(Vec::new()), vec![(INFO.into(), vol_info(&record))]),
            Format::Png => (Slices::Preview, Vec::new()),
        };
        Ok(Self { record, slices, side_files })
    }

    /// The file, named from the partial folder, that holds this slice.
    pub(super) fn file_of(&self, slice: usize) -> PathBuf {
        match &self.slices {
            Slices::Packed(_) | Slices::Preview => RESULT.into(),
            Slices::TiffFiles(numbering, _) => [RESULT, &numbering.name(slice, self.record.shape[0])].iter().collect(),
            Slices::ZarrChunks => zarr::chunk(slice),
        }
    }

    pub(super) fn header(&self) -> &[u8] {
        match &self.slices {
            Slices::Packed(header) | Slices::TiffFiles(_, header) => header,
            Slices::ZarrChunks | Slices::Preview => &[],
        }
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        let (slices, slice, header) =
            (self.record.shape[0] as u64, self.record.slice_bytes(), self.header().len() as u64);
        let pixels = match self.slices {
            Slices::Packed(_) => header + slices * slice,
            Slices::TiffFiles(..) => slices * (header + slice).next_multiple_of(PAGE),
            Slices::ZarrChunks => slices * (slice.next_multiple_of(PAGE) + 2 * PAGE),
            Slices::Preview => 2 * slice,
        };
        pixels + 16 * PAGE + 2 * self.record.line().len() as u64
    }
}

/// The format has no room for anything but the shape and the type.
fn npy_header(record: &Record) -> io::Result<Vec<u8>> {
    let type_descriptor = format!("'{}'", record.encoding.numpy_type()).parse().map_err(io::Error::other)?;
    Header { type_descriptor, layout: header::Layout::Standard, shape: record.shape.to_vec() }
        .to_bytes()
        .map_err(io::Error::other)
}

fn vol_info(record: &Record) -> String {
    let [z, y, x] = record.shape;
    let size = record.voxel_size_in(LengthUnit::Micrometre).unwrap_or(record.voxel_size)[2];
    format!(
        "! PyHST_SLAVE VOLUME INFO FILE\nNUM_X = {x}\nNUM_Y = {y}\nNUM_Z = {z}\nvoxelSize = {size}\n\
         BYTEORDER = LOWBYTEFIRST\n! radonite {}\n",
        record.line()
    )
}
