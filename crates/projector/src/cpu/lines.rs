//! The volume as lines of voxels along one axis, with zeros around them.

use ndarray::{ArrayView3, ArrayViewMut2, Axis, s};
use radonite_backprojector::strip::GAP;
use rayon::prelude::*;

use crate::sweep::{BORDER, strides};

/// The axes of the packed volume, for each axis along which it may be contiguous.
const FASTEST_FIRST: [[usize; 3]; 3] = [[0, 1, 2], [1, 0, 2], [2, 0, 1]];

pub(super) fn packed_strides(sides: [usize; 3], along: usize) -> ([usize; 3], usize) {
    strides(
        std::array::from_fn(|axis| sides[axis] + if axis == along { GAP } else { 2 * BORDER }),
        FASTEST_FIRST[along],
    )
}

pub(super) fn pack(volume: ArrayView3<'_, f32>, along: usize, packed: &mut [f32]) {
    const BLOCK: usize = 16;
    let volume = volume.permuted_axes([2, 1, 0].map(|rank| 2 - FASTEST_FIRST[along][rank]));
    let (planes, lines, places) = volume.dim();
    let shape = (lines + 2 * BORDER, GAP + places);
    packed.par_chunks_mut(shape.0 * shape.1).enumerate().for_each(|(plane, packed)| {
        packed.fill(0.0);
        let Some(plane) = plane.checked_sub(BORDER).filter(|&plane| plane < planes) else { return };
        let packed = ArrayViewMut2::from_shape(shape, packed).expect("the slice has this shape");
        let (mut to, from) = (packed.slice_move(s![BORDER..BORDER + lines, GAP..]), volume.index_axis(Axis(0), plane));
        let block = if along == 0 { places } else { BLOCK };
        for (mut to, from) in to.axis_chunks_iter_mut(Axis(1), block).zip(from.axis_chunks_iter(Axis(1), block)) {
            to.rows_mut().into_iter().zip(from.rows()).for_each(|(mut to, from)| to.assign(&from));
        }
    });
}
