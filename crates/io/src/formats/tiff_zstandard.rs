//! Strips and tiles of Zstandard, which the TIFF library decodes only with the help of a C compiler.

use std::fs::File;
use std::path::Path;

use super::samples::Sample;
use crate::error::{Error, Result, refuse};
use crate::{memory, positioned};

/// Its number in the `Compression` tag.
pub(super) const COMPRESSION: u16 = 50000;

pub(super) struct Chunks {
    /// The offset and the size of each.
    pub(super) spans: Vec<(u64, u64)>,
    pub(super) shape: [usize; 2],
    pub(super) predictor: u16,
    pub(super) sample: Sample,
    pub(super) big_endian: bool,
}

impl Chunks {
    /// The pixels of a chunk, in the file's byte order. Only `used_rows` need be stored.
    pub(super) fn decode(&self, (path, file): (&Path, &File), index: usize, used_rows: usize) -> Result<Vec<u8>> {
        let ((offset, size), rows, row_bytes) = (self.spans[index], self.shape[0], self.sample.bytes(self.shape[1]));
        let (mut coded, mut bytes) = (memory::bytes(path, size as usize)?, memory::bytes(path, rows * row_bytes)?);
        positioned::read(file, offset, &mut coded).map_err(Error::reading(path))?;
        let decoded = rust_zstd::Decompressor::new().decompress_to_slice(&coded, &mut bytes);
        if decoded.map_err(Error::undecodable(path, "TIFF"))? < used_rows * row_bytes {
            refuse!(path, "is damaged: strip or tile {index} has too few pixels");
        }
        let (width, has_whole_bytes) = (self.sample.bytes(1), self.sample.bytes(8).is_multiple_of(8));
        for row in bytes.chunks_mut(row_bytes) {
            match self.predictor {
                1 => {}
                2 if has_whole_bytes => add_up(row, width, self.big_endian),
                3 if has_whole_bytes => join_planes(row, width, self.big_endian),
                other => refuse!(path, "has predictor {other}, which does not suit its pixels"),
            }
        }
        Ok(bytes)
    }
}

/// Undoes the differences between neighbouring numbers of `width` bytes.
fn add_up(row: &mut [u8], width: usize, big_endian: bool) {
    for start in (width..row.len()).step_by(width) {
        let mut carry = 0;
        for at in (0..width).map(|byte| start + if big_endian { width - 1 - byte } else { byte }) {
            let sum = u16::from(row[at]) + u16::from(row[at - width]) + carry;
            (row[at], carry) = (sum as u8, sum >> 8);
        }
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
