//! Raw projections, a window at a time, for scans that do not fit in memory.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use ndarray::ArrayViewMut3;
use radonite_device::positioned;
use rayon::prelude::*;

use crate::error::{Error, Result, refuse};
use crate::formats::plain;
use crate::formats::samples::Pixel;
use crate::memory;
use crate::part::{Part, cut};
use crate::stack::{Stack, earliest_fault};

type GoesOn<'a> = &'a (dyn Fn() -> bool + Sync);

/// The projections of an [`Input`](crate::Input) as they were measured, after any transposition.
#[doc(hidden)]
#[derive(Clone)]
pub struct Frames {
    stack: Stack,
    /// The detector row that is the stack's row 0.
    first_row: usize,
}

impl Frames {
    pub(crate) fn new(stack: Stack) -> Self {
        Self { stack, first_row: 0 }
    }

    /// `[frames, rows, columns]`.
    pub fn shape(&self) -> [usize; 3] {
        self.stack.shape()
    }

    /// For each frame of flats, the view at which it was taken, if that is known.
    pub(crate) fn positions(&self) -> impl Iterator<Item = Option<f64>> {
        self.stack.parts().iter().flat_map(|part| part.frames.clone().map(|_| part.position))
    }

    /// Only these frames, which rise and are at least one.
    pub fn select(&self, frames: &[usize]) -> Self {
        Self { stack: self.stack.select(frames), ..*self }
    }

    /// The detector rows that can be read: all of them, or those of a [spool](Self::spool).
    pub fn rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.stack.shape()[1]
    }

    /// Whether the files hold unsigned numbers of at most 16 bits, so that windows can be read as `u16`.
    pub fn is_u16(&self) -> bool {
        self.stack.parts().iter().all(|part| part.array.sample.fits_u16())
    }

    /// Fills `out` with `[view, row, column]`, as `u16` or `f32`, on the threads of the current rayon pool.
    pub fn read<T: Pixel>(&self, views: Range<usize>, rows: Range<usize>, out: &mut [T]) -> Result<()> {
        let (label, [all_views, _, columns]) = (self.stack.label(), self.stack.shape());
        check_range(label, "views", &views, 0..all_views)?;
        check_range(label, "rows", &rows, self.rows())?;
        if T::SAMPLE.fits_u16() && !self.is_u16() {
            refuse!(label, "holds numbers that 16 unsigned bits cannot hold");
        }
        let (shape, length) = ([views.len(), rows.len(), columns], out.len());
        match ArrayViewMut3::from_shape(shape, out) {
            Ok(out) if out.len() == length => self.stack.read(views.start, rows.start - self.first_row, out),
            _ => refuse!(label, "a window of shape {shape:?} does not match a buffer of {length} values"),
        }
    }

    /// [`Self::read`], compiled here once and not with every format's reader in each crate that calls it.
    #[inline(never)]
    pub fn read_u16(&self, views: Range<usize>, rows: Range<usize>, out: &mut [u16]) -> Result<()> {
        self.read(views, rows, out)
    }

    /// As [`Self::read_u16`].
    #[inline(never)]
    pub fn read_f32(&self, views: Range<usize>, rows: Range<usize>, out: &mut [f32]) -> Result<()> {
        self.read(views, rows, out)
    }

    /// The `[views, rows]` that the files decode at once: `[1, 1]` where any row can be read on its own.
    pub fn block(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.stack.parts().iter().map(|part| part.block()[axis]).max().unwrap_or(1))
    }

    /// Whether windows of `[views, rows]` span whole blocks. If not, each decodes again what its neighbours did, and a
    /// [spool](Self::spool) is faster.
    pub fn is_cheap(&self, window: [usize; 2]) -> bool {
        (0..2).all(|axis| window[axis] >= self.block()[axis].min(self.stack.shape()[axis]))
    }

    /// An upper estimate of the memory that [`read`](Self::read) or [`spool`](Self::spool) takes, besides the caller's
    /// buffer, in each thread, for windows of this many rows.
    pub fn scratch_bytes(&self, rows: usize) -> u64 {
        let per_thread = self.stack.parts().iter().map(|part| {
            let ([frames, piece_rows], [block_frames, block_rows]) = (part.piece(rows), part.block());
            let [frames, rows, block] =
                [frames, piece_rows.min(rows), block_frames * block_rows].map(|count| count as u64);
            let (columns, stored) = (part.shape()[2] as u64, part.array.sample.bytes(1) as u64);
            // A piece as stored, widened and spooled; a block as coded, decoded and unshuffled.
            let widened = if part.array.sample.fits_u16() { 2 } else { 8 };
            columns * (frames * rows * (stored + widened + 4) + 3 * block * stored)
        });
        per_thread.max().unwrap_or(0)
    }

    /// The disk that a [spool](Self::spool) of this many rows takes.
    pub fn spool_bytes(&self, rows: usize) -> u64 {
        let [views, _, columns] = self.stack.shape();
        views as u64 * rows as u64 * columns as u64 * if self.is_u16() { 2 } else { 4 }
    }

    /// Decodes these rows of every view once, into a file in `folder` from which any window is cheap. Rows keep their
    /// numbers. The file has no name, so it goes with the last clone of the result, or with the process.
    ///
    /// The result is `None` if `goes_on`, which is asked before each piece, ever says no.
    pub fn spool(&self, rows: Range<usize>, folder: &Path, goes_on: GoesOn<'_>) -> Result<Option<Self>> {
        check_range(self.stack.label(), "rows", &rows, self.rows())?;
        if self.is_u16() {
            self.spool_as::<u16>(rows, folder, goes_on)
        } else {
            self.spool_as::<f32>(rows, folder, goes_on)
        }
    }

    fn spool_as<T: Pixel>(&self, rows: Range<usize>, folder: &Path, goes_on: GoesOn<'_>) -> Result<Option<Self>> {
        let (label, [views, _, columns]) = (folder.join("(spooled projections)"), self.stack.shape());
        let file = tempfile::tempfile_in(folder).map_err(Error::writing(&label))?;
        let (first, height) = (rows.start - self.first_row, rows.len());
        let batches = self.stack.batches(0..views, |part| part.piece(height)[0]);
        let pieces: Vec<_> = batches
            .iter()
            .flat_map(|batch| cut(first..first + height, batch.part.piece(height)[1]).map(move |band| (batch, band)))
            .collect();
        let stopped = OnceLock::new();
        earliest_fault(pieces.into_par_iter().map(|(batch, band)| {
            if stopped.get().is_some() || !goes_on() {
                stopped.get_or_init(|| ());
                return Ok(());
            }
            let mut values = memory::zeros::<T>(&label, [batch.frames.len(), band.len(), columns])?;
            batch.part.read(batch.frames.start, band.start, values.view_mut())?;
            let bytes: &[u8] = bytemuck::cast_slice(values.as_slice().expect("the layout is standard"));
            let row_bytes = columns * size_of::<T>();
            bytes.chunks(band.len() * row_bytes).zip(batch.index..).try_for_each(|(bytes, view)| {
                let row = view as u64 * height as u64 + (band.start - first) as u64;
                positioned::write(&file, row * row_bytes as u64, bytes).map_err(Error::writing(&label))
            })
        }))?;
        let array = plain::in_open_file(&label, file, [views, height, columns], T::SAMPLE)?;
        let stack = Stack::new(self.stack.label(), vec![Part::new(array)])?;
        Ok(stopped.get().is_none().then_some(Self { stack, first_row: rows.start }))
    }
}

pub(crate) fn check_range(path: &Path, what: &str, range: &Range<usize>, all: Range<usize>) -> Result<()> {
    if range.is_empty() || range.start < all.start || range.end > all.end {
        refuse!(path, "{what} {}:{} are not a part of {}:{}", range.start, range.end, all.start, all.end);
    }
    Ok(())
}
