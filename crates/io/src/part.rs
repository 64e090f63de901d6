use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayViewMut3, Axis};

use crate::error::Result;
use crate::formats::StoredArray;
use crate::formats::samples::Pixel;

/// The values that a thread reads at once, unless the file's blocks are larger. It bounds each thread's scratch memory.
const VALUES_PER_PIECE: usize = 1 << 19;

/// Frames that follow each other in one file or dataset.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) array: Arc<StoredArray>,
    /// The stored axes that count frames, rows and columns.
    axes: [usize; 3],
    /// The frames of the array that belong to the part.
    pub(crate) frames: Range<usize>,
    /// For flats, the index of the view at which they were taken.
    pub(crate) position: Option<f64>,
    /// Whether the rows, and the columns, are read from the last to the first.
    pub(crate) flips: [bool; 2],
}

impl Part {
    pub(crate) fn new(array: StoredArray) -> Self {
        let frames = 0..array.shape[array.axes[0]];
        Self { axes: array.axes, frames, array: array.into(), position: None, flips: [false; 2] }
    }

    /// Swaps the rows and columns of each frame. A 1D array is a detector row either way.
    pub(crate) fn transpose(&mut self) {
        if self.array.rank > 1 {
            self.axes.swap(1, 2);
        }
    }

    /// Takes each row of a 2D array as a frame of its own.
    pub(crate) fn split_rows(&mut self) {
        if self.array.rank == 2 {
            self.axes.swap(0, 1);
            self.frames = 0..self.stored_frames();
        }
    }

    pub(crate) fn is_split(&self) -> bool {
        self.array.rank == 2 && self.axes[0] != 0
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.frames.len() == self.stored_frames()
    }

    /// `frames` counts in the array.
    pub(crate) fn select(&self, frames: Range<usize>) -> Self {
        Self { frames, ..self.clone() }
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        [self.frames.len(), self.array.shape[self.axes[1]], self.array.shape[self.axes[2]]]
    }

    /// The frames and rows of the smallest window that is decoded on its own.
    pub(crate) fn block(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.array.block[self.axes[axis]].clamp(1, self.array.shape[self.axes[axis]]))
    }

    /// The frames and rows of the pieces in which a window of this height is read: whole blocks, of a handy size.
    pub(crate) fn piece(&self, window_rows: usize) -> [usize; 2] {
        let ([_, all_rows, columns], [block_frames, block_rows]) = (self.shape(), self.block());
        let fitting = |values_each: usize| (VALUES_PER_PIECE / values_each.max(1)).max(1);
        let rows = match fitting(block_frames * columns) {
            rows if rows >= window_rows => all_rows,
            rows => rows.next_multiple_of(block_rows),
        };
        [fitting(rows.min(window_rows).max(block_rows) * columns).next_multiple_of(block_frames), rows]
    }

    /// Fills `out` from this frame of the array and this row on, in one thread.
    pub(crate) fn read<T: Pixel>(&self, frame: usize, row: usize, mut out: ArrayViewMut3<T>) -> Result<()> {
        let row = if self.flips[0] { self.shape()[1] - row - out.dim().1 } else { row };
        (0..2).filter(|&axis| self.flips[axis]).for_each(|axis| out.invert_axis(Axis(axis + 1)));
        self.array.read(self.axes, [frame, row, 0], out)
    }

    pub(crate) fn check_present(&self) -> Result<()> {
        self.array.check_present(self.axes[0], &self.frames)
    }

    fn stored_frames(&self) -> usize {
        self.array.shape[self.axes[0]]
    }
}

/// Cuts a range at the multiples of `step`.
pub(crate) fn cut(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let pieces = if range.is_empty() { 0..0 } else { range.start / step..range.end.div_ceil(step) };
    pieces.map(move |piece| (piece * step).max(range.start)..((piece + 1) * step).min(range.end))
}
