//! The transpose of bilinear backprojection: each voxel adds to the four pixels about its shadow.

use ndarray::{ArrayView3, Axis};
use radonite_geometry::VoxelMap;
use rayon::prelude::*;

use crate::MIN_DEPTH;

/// Overwrites the images, `[member][view][row][column]`, from volumes of `slices` slices each.
pub(crate) fn spread(
    maps: &[VoxelMap],
    volumes: ArrayView3<'_, f32>,
    slices: usize,
    [rows, columns]: [usize; 2],
    images: &mut [f32],
) {
    // A border of one pixel takes what falls beside the detector.
    let width = columns + 2;
    images.par_chunks_mut(rows * columns).enumerate().for_each_init(
        || vec![0.0f32; (rows + 2) * width],
        |bordered, (index, image)| {
            let (first, map) = (index / maps.len() * slices, maps[index % maps.len()].with_first_pixel(-1.0, -1.0));
            bordered.fill(0.0);
            for ((z, y, x), &value) in volumes.slice_axis(Axis(0), (first..first + slices).into()).indexed_iter() {
                let [column, row, depth] = map.project([x, y, z].map(|index| index as f64));
                if depth > MIN_DEPTH
                    && (0.0..(columns + 1) as f64).contains(&column)
                    && (0.0..(rows + 1) as f64).contains(&row)
                {
                    let (i, j, value) = (column as usize, row as usize, value / (depth * depth) as f32);
                    let (right, below) = ((column - i as f64) as f32, (row - j as f64) as f32);
                    for (at, share) in [(j * width + i, value * (1.0 - below)), ((j + 1) * width + i, value * below)] {
                        bordered[at] += share * (1.0 - right);
                        bordered[at + 1] += share * right;
                    }
                }
            }
            image
                .chunks_mut(columns)
                .zip(bordered.chunks(width).skip(1))
                .for_each(|(to, from)| to.copy_from_slice(&from[1..=columns]));
        },
    );
}
