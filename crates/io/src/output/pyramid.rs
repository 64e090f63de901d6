//! A Zarr store of compressed cubes, with levels that halve the volume until it fits in one.
//!
//! Slices come in any order, so each waits in a file for its layer of cubes. Whoever finishes the layer compresses it,
//! and then any layer of a coarser level that this completes. A mark says that a layer is on the disk.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array3, ArrayView2, indices, s};
use radonite_device::positioned;
use rayon::prelude::*;

use super::claim::is_held_by_others;
use super::format::{PAGE, STAGED};
use super::partial_folder::{FINISHED, create_with};
use super::record::{Encoding, Record};
use super::{blosc, zarr};

const SIDE: usize = 64;

/// What a thread holds while it makes a cube: that, one of its parts as bytes and as floats, and the compressor.
pub(super) const BYTES_PER_THREAD: usize = 6 * size_of::<f32>() * SIDE.pow(3);

#[derive(Debug, Clone, Copy)]
pub(super) struct Level {
    pub(super) shape: [usize; 3],
    pub(super) chunk: [usize; 3],
    /// The finest voxels along each side of one of its own.
    pub(super) factors: [usize; 3],
}

impl Level {
    fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.shape[axis].div_ceil(self.chunk[axis]))
    }

    fn voxels_per_chunk(&self) -> usize {
        self.chunk.iter().product()
    }

    /// The `[y, x]` of each cube in a layer.
    fn in_layer(&self) -> Vec<[usize; 2]> {
        indices([self.counts()[1], self.counts()[2]]).into_iter().map(Into::into).collect()
    }
}

pub(super) struct Pyramid {
    pub(super) levels: Vec<Level>,
    encoding: Encoding,
}

impl Pyramid {
    pub(super) fn new(record: &Record) -> Self {
        let level = |shape: [usize; 3], factors| Level { shape, chunk: shape.map(|side| side.min(SIDE)), factors };
        let halved = |last: &Level| {
            let factors = [0, 1, 2].map(|axis| last.factors[axis] * last.shape[axis].min(2));
            (last.shape != last.chunk).then(|| level(last.shape.map(|side| side.div_ceil(2)), factors))
        };
        Self {
            levels: std::iter::successors(Some(level(record.shape, [1; 3])), halved).collect(),
            encoding: record.encoding,
        }
    }

    /// If nothing could be compressed, and with a few layers waiting.
    pub(super) fn disk_bytes(&self) -> u64 {
        let chunk_bytes =
            |level: &Level| ((level.voxels_per_chunk() * self.encoding.size()) as u64).next_multiple_of(PAGE) + PAGE;
        let layer_bytes = |level: &Level| level.in_layer().len() as u64 * chunk_bytes(level);
        let all: u64 = self.levels.iter().map(|level| level.counts()[0] as u64 * layer_bytes(level)).sum();
        all + self.levels[0].counts()[0].min(8) as u64 * layer_bytes(&self.levels[0])
    }

    fn staged(folder: &Path, level: usize, layer: usize) -> PathBuf {
        folder.join(STAGED).join(format!("{level}-{layer}"))
    }

    fn mark(folder: &Path, level: usize, layer: usize) -> PathBuf {
        folder.join(FINISHED).join(format!("level-{level}-layer-{layer}"))
    }

    fn open_staged(folder: &Path, level: usize, layer: usize) -> io::Result<File> {
        fs::create_dir_all(folder.join(STAGED))?;
        File::options().read(true).write(true).create(true).truncate(false).open(Self::staged(folder, level, layer))
    }

    /// The file in which a slice waits, unless its layer is finished.
    pub(super) fn waiting_place(&self, folder: &Path, slice: usize) -> Option<PathBuf> {
        let layer = slice / self.levels[0].chunk[0];
        (!Self::mark(folder, 0, layer).exists()).then(|| Self::staged(folder, 0, layer))
    }

    /// Puts each piece of a slice where its cube lies in that file.
    pub(super) fn write_slice(&self, folder: &Path, index: usize, slice: ArrayView2<'_, f32>) -> io::Result<()> {
        if self.waiting_place(folder, index).is_none() {
            return Ok(());
        }
        let (level @ Level { chunk: [depth, height, width], .. }, (rows, columns)) = (self.levels[0], slice.dim());
        let (file, mut tile) = (Self::open_staged(folder, 0, index / depth)?, vec![0.0; height * width]);
        for (number, [y, x]) in level.in_layer().into_iter().enumerate() {
            let piece =
                slice.slice(s![y * height..rows.min((y + 1) * height), x * width..columns.min((x + 1) * width)]);
            tile.fill(0.0);
            tile.chunks_mut(width)
                .zip(piece.rows())
                .for_each(|(to, from)| to.iter_mut().zip(from).for_each(|(to, from)| *to = *from));
            let place = (number * depth + index % depth) * tile.len() * self.encoding.size();
            positioned::write(&file, place as u64, &self.encoding.encode(&tile))?;
        }
        Ok(())
    }

    /// Makes every layer that lacks none of these slices, and that no other process is making.
    pub(super) fn make_layers(&self, folder: &Path, missing: &[Range<usize>]) -> io::Result<()> {
        for (number, level) in self.levels.iter().enumerate() {
            for layer in 0..level.counts()[0] {
                let slices = layer * level.chunk[0]..(layer + 1) * level.chunk[0];
                let is_ready = || match number.checked_sub(1) {
                    None => !missing.iter().any(|gap| gap.start < slices.end && slices.start < gap.end),
                    Some(finer) => {
                        let mut parts = 2 * layer..self.levels[finer].counts()[0].min(2 * layer + 2);
                        parts.all(|part| Self::mark(folder, finer, part).exists())
                    }
                };
                if !Self::mark(folder, number, layer).exists() && is_ready() {
                    self.make_layer(folder, number, layer)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn is_whole(&self, folder: &Path) -> bool {
        Self::mark(folder, self.levels.len() - 1, 0).exists()
    }

    fn make_layer(&self, folder: &Path, number: usize, layer: usize) -> io::Result<()> {
        // A coarser level's file holds nothing, and is only there to be locked.
        let (staged, mark) = (Self::open_staged(folder, number, layer)?, Self::mark(folder, number, layer));
        if is_held_by_others(staged.try_lock()) || mark.exists() {
            return Ok(());
        }
        let (level, size) = (&self.levels[number], self.encoding.size());
        let (length, filled) =
            (level.voxels_per_chunk() * size, level.chunk[0].min(level.shape[0] - layer * level.chunk[0]));
        level.in_layer().into_par_iter().enumerate().try_for_each(|(index, [y, x])| {
            let mut bytes = vec![0; length];
            if number == 0 {
                positioned::read(&staged, (index * length) as u64, &mut bytes[..length / level.chunk[0] * filled])?;
            } else {
                bytes = self.bytes_of(&self.halved(folder, number, [layer, y, x])?);
            }
            create_with(&folder.join(zarr::chunk_in_level(number, [layer, y, x])), &blosc::compress(&bytes, size)?)?
                .sync_all()
        })?;
        File::create(mark)?;
        drop(staged);
        // What is left goes with the partial folder.
        let _ = fs::remove_file(Self::staged(folder, number, layer));
        Ok(())
    }

    /// A cube of a level, as the means of the voxels in the level before.
    fn halved(&self, folder: &Path, number: usize, place: [usize; 3]) -> io::Result<Array3<f32>> {
        let (finer, size) = (&self.levels[number - 1], self.encoding.size());
        let mut means = Array3::zeros(self.levels[number].chunk);
        for offset in indices([2; 3]).into_iter().map(<[usize; 3]>::from) {
            let part = [0, 1, 2].map(|axis| 2 * place[axis] + offset[axis]);
            if (0..3).any(|axis| part[axis] >= finer.counts()[axis]) {
                continue;
            }
            let frame = fs::read(folder.join(zarr::chunk_in_level(number - 1, part)))?;
            let values = self.numbers_in(&blosc::expand(&frame, size, finer.voxels_per_chunk() * size)?);
            let values = Array3::from_shape_vec(finer.chunk, values).map_err(io::Error::other)?;
            let filled =
                [0, 1, 2].map(|axis| finer.chunk[axis].min(finer.shape[axis] - part[axis] * finer.chunk[axis]));
            let [z, y, x] =
                [0, 1, 2].map(|axis| offset[axis] * SIDE / 2..offset[axis] * SIDE / 2 + filled[axis].div_ceil(2));
            for ((z, y, x), mean) in means.slice_mut(s![z, y, x]).indexed_iter_mut() {
                // At an odd end, the last voxel stands for its missing neighbour too.
                let [z, y, x] = [(z, 0), (y, 1), (x, 2)].map(|(at, axis)| [2 * at, (2 * at + 1).min(filled[axis] - 1)]);
                *mean = (0..8).map(|corner| values[[z[corner >> 2], y[corner >> 1 & 1], x[corner & 1]]] / 8.0).sum();
            }
        }
        Ok(means)
    }

    /// As they are stored, without an integer's scale.
    fn numbers_in(&self, bytes: &[u8]) -> Vec<f32> {
        match self.encoding.size() {
            1 => bytes.iter().map(|&byte| byte.into()).collect(),
            2 => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair).into()).collect(),
            _ => bytes.as_chunks().0.iter().map(|&four| f32::from_le_bytes(four)).collect(),
        }
    }

    fn bytes_of(&self, numbers: &Array3<f32>) -> Vec<u8> {
        match self.encoding.size() {
            1 => numbers.iter().map(|number| number.round_ties_even() as u8).collect(),
            2 => numbers.iter().flat_map(|number| (number.round_ties_even() as u16).to_le_bytes()).collect(),
            _ => numbers.iter().flat_map(|number| number.to_le_bytes()).collect(),
        }
    }
}
