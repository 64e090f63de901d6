//! Where each format puts its headers and its slices.

use std::path::PathBuf;

use super::format::{Format, INFO, Numbering, PAGE, RESULT, VOL_INFO_START};
use super::record::Record;
use super::{hdf5, tiff, zarr};
use crate::LengthUnit;
use crate::formats::npy;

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
    pub(super) fn new(format: &Format, record: Record) -> Self {
        let (slices, side_files) = match format {
            Format::Npy => (Slices::Packed(npy::header(record.encoding.numpy_type(), record.shape)), Vec::new()),
            Format::Tiff => (Slices::Packed(tiff::header(&record, false)), Vec::new()),
            Format::TiffStack(numbering) => {
                (Slices::TiffFiles(numbering.clone(), tiff::header(&record, true)), Vec::new())
            }
            Format::Hdf5 => (Slices::Packed(hdf5::header(&record)), Vec::new()),
            Format::Zarr => (Slices::ZarrChunks, zarr::metadata(&record)),
            Format::Vol => (Slices::Packed(Vec::new()), vec![(INFO.into(), vol_info(&record))]),
            Format::Png => (Slices::Preview, Vec::new()),
        };
        Self { record, slices, side_files }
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

    /// Of all the slices, without headers.
    pub(super) fn packed_bytes(&self) -> u64 {
        self.record.shape[0] as u64 * self.record.slice_bytes()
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

fn vol_info(record: &Record) -> String {
    let [z, y, x] = record.shape;
    let size = record.voxel_size_in(LengthUnit::Micrometre).unwrap_or(record.voxel_size)[2];
    format!(
        "{VOL_INFO_START}_SLAVE VOLUME INFO FILE\nNUM_X = {x}\nNUM_Y = {y}\nNUM_Z = {z}\nvoxelSize = {size}\n\
         BYTEORDER = LOWBYTEFIRST\n! radonite {}\n",
        record.line()
    )
}
