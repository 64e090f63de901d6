//! Images as lines of pixels that follow the voxel runs, with zeros around them.
//!
//! The voxels of a vector then fall within two vectors' worth of a line, and a permute replaces the gather.

use ndarray::{ArrayView3, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

pub(crate) use super::strip::GAP;
use super::tile::Along;

/// Zero lines on each side of an image.
pub(crate) const BORDER: usize = 2;

#[derive(Debug, Clone, Copy)]
pub(crate) struct LinesLayout {
    pub(crate) detector: [usize; 2],
    pub(crate) lines: usize,
    pub(crate) places: usize,
}

impl LinesLayout {
    pub(crate) fn new(detector @ [rows, columns]: [usize; 2], along: Along) -> Self {
        let (lines, places) = if along == Along::X { (rows, columns) } else { (columns, rows) };
        Self { detector, lines, places }
    }

    #[inline(always)]
    pub(crate) fn pitch(&self) -> usize {
        GAP + self.places
    }

    /// The floats of one view. A line more gives the last one its following gap.
    #[inline(always)]
    pub(crate) fn length(&self) -> usize {
        (self.lines + 2 * BORDER + 1) * self.pitch()
    }
}

pub(crate) struct Lines<'a> {
    pub(crate) layout: LinesLayout,
    pub(crate) packed: &'a [f32],
}

impl<'a> Lines<'a> {
    /// Writes only the pixels: the rest of `packed` must be zero already.
    pub(crate) fn pack(images: ArrayView3<'_, f32>, along: Along, packed: &'a mut [f32]) -> Self {
        const BLOCK: usize = 16;
        let (views, rows, columns) = images.dim();
        let layout = LinesLayout::new([rows, columns], along);
        let packed = &mut packed[..views * layout.length()];
        packed.par_chunks_mut(layout.length()).enumerate().for_each(|(view, packed)| {
            let shape = (layout.length() / layout.pitch(), layout.pitch());
            let packed = ArrayViewMut2::from_shape(shape, packed).expect("the slice has this shape");
            let mut lines = packed.slice_move(s![BORDER..BORDER + layout.lines, GAP..]);
            let image = images.index_axis(Axis(0), view);
            match along {
                Along::X => lines.assign(&image),
                Along::Z => {
                    for (mut to, from) in
                        lines.axis_chunks_iter_mut(Axis(1), BLOCK).zip(image.axis_chunks_iter(Axis(0), BLOCK))
                    {
                        to.rows_mut().into_iter().zip(from.columns()).for_each(|(mut to, from)| to.assign(&from));
                    }
                }
            }
        });
        Self { layout, packed }
    }
}
