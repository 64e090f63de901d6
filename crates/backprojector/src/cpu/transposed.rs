//! The transpose of bilinear backprojection: each voxel adds to the four pixels about its shadow.

use radonite_geometry::VoxelMap;
use rayon::prelude::*;

use crate::MIN_DEPTH;

/// The voxels of a line that are placed together, in lanes, before they are added one by one.
const RUN: usize = 32;

/// Overwrites the images, `[member][view][row][column]`, from volumes of one shape.
pub(crate) fn spread(
    maps: &[VoxelMap],
    volumes: &[f32],
    [nz, ny, nx]: [usize; 3],
    [rows, columns]: [usize; 2],
    images: &mut [f32],
) {
    // A border of one pixel takes what falls beside the detector.
    let (width, voxels) = (columns + 2, nz * ny * nx);
    let new_image = || vec![0.0f32; (rows + 2) * width];
    images.par_chunks_mut(rows * columns).enumerate().for_each_init(new_image, |bordered, (index, image)| {
        let (volume, map) =
            (&volumes[index / maps.len() * voxels..][..voxels], maps[index % maps.len()].with_first_pixel(-1.0, -1.0));
        bordered.fill(0.0);
        for (number, line) in volume.chunks(nx).enumerate() {
            for (first, run) in (0..nx).step_by(RUN).zip(line.chunks(RUN)) {
                add_run(
                    &map.with_first_voxel([first, number % ny, number / ny].map(|at| at as f64)),
                    run,
                    [rows, columns],
                    bordered,
                );
            }
        }
        image
            .chunks_mut(columns)
            .zip(bordered.chunks(width).skip(1))
            .for_each(|(to, from)| to.copy_from_slice(&from[1..=columns]));
    });
}

fn add_run(map: &VoxelMap, values: &[f32], [rows, columns]: [usize; 2], bordered: &mut [f32]) {
    let (width, [mut across, mut down, mut inverses]) = (columns + 2, [[0.0; RUN]; 3]);
    for x in 0..RUN {
        let at = |form: [f64; 4]| form[0] * f64::from(x as i32) + form[3];
        inverses[x] = if at(map.depth) > MIN_DEPTH { at(map.depth).recip() } else { f64::NAN };
        (across[x], down[x]) = (at(map.column) * inverses[x], at(map.row) * inverses[x]);
    }
    let (end_column, end_row) = ((columns + 1) as f64, (rows + 1) as f64);
    for (((&value, column), row), inverse) in values.iter().zip(across).zip(down).zip(inverses) {
        if (0.0..end_column).contains(&column) && (0.0..end_row).contains(&row) {
            let (i, j, value) = (column as i32, row as i32, value * (inverse * inverse) as f32);
            let (right, lower) = ((column - f64::from(i)) as f32, value * (row - f64::from(j)) as f32);
            let pixels = &mut bordered[j as usize * width + i as usize..][..width + 2];
            for (at, share) in [(0, value - lower), (width, lower)] {
                pixels[at] += share * (1.0 - right);
                pixels[at + 1] += share * right;
            }
        }
    }
}
