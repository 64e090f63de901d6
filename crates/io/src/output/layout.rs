//! Where each format puts its headers and its slices.

use std::path::PathBuf;

use super::format::{Format, INFO, Numbering, PAGE, RESULT};
use super::overview::Overview;
use super::pyramid::Pyramid;
use super::record::Record;
use super::{hdf5, headers, tiff, zarr};
use crate::formats::npy;

pub(super) enum Slices {
    /// They follow each other in one file, after this header.
    Packed(Vec<u8>),
    /// Each is a file of its own, after this header.
    TiffFiles(Numbering, Vec<u8>),
    ZarrChunks,
    /// Only the middle one is kept.
    Preview,
    /// They wait in other files until they can take their form.
    Pyramid(Pyramid),
    Overview(Overview),
}

pub(super) struct Layout {
    pub(super) record: Record,
    pub(super) slices: Slices,
    /// Files of metadata, named from the partial folder.
    pub(super) side_files: Vec<(PathBuf, String)>,
}

impl Layout {
    /// `name` is that which the output will have.
    pub(super) fn new(format: &Format, name: &str, record: Record) -> Self {
        let (slices, side_files) = match format {
            Format::Npy => (Slices::Packed(npy::header(record.encoding.numpy_type(), record.shape)), Vec::new()),
            Format::Tiff => (Slices::Packed(tiff::header(&record, false)), Vec::new()),
            Format::TiffStack(numbering) => {
                (Slices::TiffFiles(numbering.clone(), tiff::header(&record, true)), Vec::new())
            }
            Format::Hdf5 => (Slices::Packed(hdf5::header(&record)), Vec::new()),
            Format::Zarr => (Slices::ZarrChunks, zarr::metadata(&record)),
            Format::Pyramid => (Slices::Pyramid(Pyramid::new(&record)), zarr::pyramid_metadata(&record)),
            Format::Vol => (Slices::Packed(Vec::new()), vec![(INFO.into(), headers::vol_info(&record))]),
            Format::Raw => (Slices::Packed(Vec::new()), vec![(INFO.into(), headers::vgi(&record, name))]),
            Format::Nrrd => (Slices::Packed(headers::nrrd(&record).into()), Vec::new()),
            Format::Overview => (Slices::Overview(Overview::new(&record)), Vec::new()),
            Format::Png => (Slices::Preview, Vec::new()),
        };
        Self { record, slices, side_files }
    }

    /// The file, named from the partial folder, that holds this slice.
    pub(super) fn file_of(&self, slice: usize) -> PathBuf {
        match &self.slices {
            Slices::Packed(_) | Slices::Preview | Slices::Pyramid(_) | Slices::Overview(_) => RESULT.into(),
            Slices::TiffFiles(numbering, _) => [RESULT, &numbering.name(slice, self.record.shape[0])].iter().collect(),
            Slices::ZarrChunks => zarr::chunk(slice),
        }
    }

    pub(super) fn header(&self) -> &[u8] {
        match &self.slices {
            Slices::Packed(header) | Slices::TiffFiles(_, header) => header,
            _ => &[],
        }
    }

    /// Of all the slices, without headers.
    pub(super) fn packed_bytes(&self) -> u64 {
        self.record.shape[0] as u64 * self.record.slice_bytes()
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        let (slices, slice, header) =
            (self.record.shape[0] as u64, self.record.slice_bytes(), self.header().len() as u64);
        let pixels = match &self.slices {
            Slices::Packed(_) => header + slices * slice,
            Slices::TiffFiles(..) => slices * (header + slice).next_multiple_of(PAGE),
            Slices::ZarrChunks => slices * (slice.next_multiple_of(PAGE) + 2 * PAGE),
            Slices::Preview => 2 * slice,
            Slices::Pyramid(pyramid) => pyramid.disk_bytes(),
            Slices::Overview(overview) => overview.disk_bytes(),
        };
        pixels + 16 * PAGE + 2 * self.record.line().len() as u64
    }
}
