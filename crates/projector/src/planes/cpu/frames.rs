//! Images with zeros around them, so that a sample near an edge needs no bounds check.

use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip, s};
use radonite_device::simd::MAX_LANES;
use rayon::prelude::*;

/// Zero rows below and above an image. They hold all that a band of outputs reads.
pub(super) const BORDER: usize = 10;

/// Zeros before each row, which also follow the row before. They hold all that a vector of outputs reads.
pub(super) const GAP: usize = 2 * MAX_LANES;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    size: [usize; 2],
    pub(super) pitch: usize,
}

impl Frame {
    pub(super) fn around(size: [usize; 2]) -> Self {
        // An odd count of cache lines spreads the rows over the cache's sets.
        Self { size, pitch: ((GAP + size[0]).div_ceil(MAX_LANES) | 1) * MAX_LANES }
    }

    pub(super) fn length(&self) -> usize {
        (self.size[1] + 2 * BORDER) * self.pitch
    }

    /// The first `count` images of `framed`, as `[image, up, across]`.
    pub(super) fn insides<'a>(&self, count: usize, framed: &'a mut [f32]) -> ArrayViewMut3<'a, f32> {
        let [width, height] = self.size;
        let all = ArrayViewMut3::from_shape((count, height + 2 * BORDER, self.pitch), framed);
        all.expect("the slice holds this many").slice_move(s![.., BORDER..BORDER + height, GAP..GAP + width])
    }

    /// Returns the part of `framed` that holds them.
    pub(super) fn pack<'a>(&self, images: ArrayView3<'_, f32>, framed: &'a mut [f32]) -> &'a [f32] {
        let at_once = if images.stride_of(Axis(0)) == 1 { MAX_LANES } else { 1 };
        let framed = &mut framed[..images.len_of(Axis(0)) * self.length()];
        let parts = framed.par_chunks_mut(at_once * self.length()).zip(images.axis_chunks_iter(Axis(0), at_once));
        parts.for_each(|(framed, images)| {
            framed.fill(0.0);
            let (order, insides) = (memory_order(images.strides()), self.insides(images.len_of(Axis(0)), framed));
            Zip::from(insides.permuted_axes(order)).and(images.permuted_axes(order)).for_each(|to, &from| *to = from);
        });
        framed
    }
}

/// The axes from the slowest to the fastest.
pub(super) fn memory_order(strides: &[isize]) -> [usize; 3] {
    let mut order = [0, 1, 2];
    order.sort_by_key(|&axis| -strides[axis]);
    order
}
