//! The strips or tiles of a page, decoded here because the TIFF library lacks some compressions and depths.

use std::fs::File;
use std::path::Path;

use radonite_device::positioned;

use super::codec::{Codec, decode_jpeg_2000};
use crate::error::{Error, Result, refuse};
use crate::formats::samples::{Number, Sample};
use crate::memory;

pub(super) struct Chunks {
    /// The offset and the size of each.
    pub(super) spans: Vec<(u64, u64)>,
    pub(super) shape: [usize; 2],
    pub(super) predictor: u16,
    pub(super) sample: Sample,
    pub(super) big_endian: bool,
}

/// One chunk of a file. Only its first `used_rows` need be stored.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'a> {
    pub(super) path: &'a Path,
    pub(super) file: &'a File,
    pub(super) index: usize,
    pub(super) used_rows: usize,
}

impl Chunks {
    /// The pixels of a chunk, and how they lie.
    pub(super) fn decode(&self, chunk: Chunk<'_>, codec: Codec) -> Result<(Vec<u8>, Sample)> {
        let mut bytes = self.expand(chunk, self.sample, |coded, bytes| codec.decode(coded, bytes))?;
        let (width, has_whole_bytes) = (self.sample.bytes(1), self.sample.bits().is_multiple_of(8));
        for row in bytes.chunks_mut(self.sample.bytes(self.shape[1])) {
            match self.predictor {
                1 => {}
                2 if has_whole_bytes => add_up(row, width, self.big_endian),
                3 if has_whole_bytes => join_planes(row, width, self.big_endian),
                other => refuse!(chunk.path, "has predictor {other}, which does not suit its pixels"),
            }
        }
        Ok((bytes, self.sample))
    }

    pub(super) fn decode_jpeg_2000(&self, chunk: Chunk<'_>) -> Result<(Vec<u8>, Sample)> {
        if !self.sample.fits_u16() || self.predictor != 1 {
            refuse!(chunk.path, "has JPEG 2000, which is read only with unsigned pixels of up to 16 bits");
        }
        Ok((
            self.expand(chunk, u16::SAMPLE, |coded, bytes| decode_jpeg_2000(coded, self.shape[1], bytes))?,
            u16::SAMPLE,
        ))
    }

    fn expand<E: std::fmt::Display>(
        &self,
        Chunk { path, file, index, used_rows }: Chunk<'_>,
        sample: Sample,
        decode: impl FnOnce(&[u8], &mut [u8]) -> std::result::Result<usize, E>,
    ) -> Result<Vec<u8>> {
        let ((offset, size), row_bytes) = (self.spans[index], sample.bytes(self.shape[1]));
        let (mut coded, mut bytes) =
            (memory::bytes(path, size as usize)?, memory::bytes(path, self.shape[0] * row_bytes)?);
        positioned::read(file, offset, &mut coded).map_err(Error::reading(path))?;
        if decode(&coded, &mut bytes).map_err(Error::undecodable(path, "TIFF"))? < used_rows * row_bytes {
            refuse!(path, "is damaged: strip or tile {index} has too few pixels");
        }
        Ok(bytes)
    }
}

/// Undoes the differences between neighbouring numbers of `width` bytes.
fn add_up(row: &mut [u8], width: usize, big_endian: bool) {
    match width {
        1 => add_up_words::<1>(row, big_endian),
        2 => add_up_words::<2>(row, big_endian),
        4 => add_up_words::<4>(row, big_endian),
        _ => add_up_words::<8>(row, big_endian),
    }
}

fn add_up_words<const WIDTH: usize>(row: &mut [u8], big_endian: bool) {
    let shifts: [usize; WIDTH] = std::array::from_fn(|at| 8 * if big_endian { WIDTH - 1 - at } else { at });
    let mut sum = 0u64;
    for word in row.as_chunks_mut::<WIDTH>().0 {
        sum = sum.wrapping_add(word.iter().zip(shifts).map(|(&byte, shift)| u64::from(byte) << shift).sum());
        *word = shifts.map(|shift| (sum >> shift) as u8);
    }
}

/// Floats are stored as differences between bytes, with the highest bytes of all first.
fn join_planes(row: &mut [u8], width: usize, big_endian: bool) {
    add_up(row, 1, big_endian);
    let (planes, count) = (row.to_vec(), row.len() / width);
    for (plane, bytes) in planes.chunks(count).enumerate() {
        let place = if big_endian { plane } else { width - 1 - plane };
        row.chunks_mut(width).zip(bytes).for_each(|(number, &byte)| number[place] = byte);
    }
}
