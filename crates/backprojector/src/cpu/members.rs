//! A batch of volumes side by side in the lanes: each voxel's place in a view is found once for them all.

use ndarray::{ArrayView4, ArrayViewMut3, ArrayViewMut4, Axis, Zip, s};
use radonite_device::simd::{Floats, SimdKernel, SimdLevel};
use radonite_geometry::VoxelMap;
use rayon::prelude::*;

use crate::MIN_DEPTH;

/// The rows of a slice that a task sums.
const BAND: usize = 8;

/// Adds to the volumes. Both arrays start with an axis of up to a vector's members, and `packed` holds a vector for each
/// pixel.
pub(crate) fn add(
    simd: SimdLevel,
    maps: &[VoxelMap],
    images: ArrayView4<'_, f32>,
    packed: &mut [f32],
    mut volumes: ArrayViewMut4<'_, f32>,
) {
    let (members, views, rows, columns) = images.dim();
    let all =
        ArrayViewMut4::from_shape((views, rows, columns, simd.lanes()), packed).expect("the slice holds this many");
    Zip::from(all.slice_move(s![.., .., .., ..members]))
        .and(images.permuted_axes([1, 2, 3, 0]))
        .par_for_each(|to, &from| *to = from);
    let packed = &*packed;
    for (z, mut slices) in volumes.axis_iter_mut(Axis(1)).enumerate() {
        slices.axis_chunks_iter_mut(Axis(1), BAND).into_par_iter().enumerate().for_each(|(band, voxels)| {
            simd.run(Band { maps, packed, detector: [rows, columns], first: [z, band * BAND], voxels });
        });
    }
}

struct Band<'a> {
    maps: &'a [VoxelMap],
    packed: &'a [f32],
    detector: [usize; 2],
    /// Its z and y.
    first: [usize; 2],
    /// `[member, y, x]`.
    voxels: ArrayViewMut3<'a, f32>,
}

impl SimdKernel for Band<'_> {
    #[inline(always)]
    fn run<F: Floats>(mut self) {
        const ON_ROW: f64 = 1e-6;
        let ((_, height, width), [rows, columns]) = (self.voxels.dim(), self.detector);
        let mut sums = vec![F::splat(0.0); height * width];
        for (map, image) in self.maps.iter().zip(self.packed.chunks(rows * columns * F::LANES)) {
            for (y, sums) in sums.chunks_exact_mut(width).enumerate() {
                let map = map.with_first_voxel([0.0, (self.first[1] + y) as f64, self.first[0] as f64]);
                for (sum, x) in sums.iter_mut().zip((0..i32::MAX).map(f64::from)) {
                    let depth = map.depth[0] * x + map.depth[3];
                    let inverse = depth.recip();
                    // Counted from the pixel before the first.
                    let column = (map.column[0] * x + map.column[3]) * inverse + 1.0;
                    let row = (map.row[0] * x + map.row[3]) * inverse + (1.0 + ON_ROW);
                    if depth > MIN_DEPTH && column >= 0.0 && row >= 0.0 {
                        let (right, above) = (column as u32, row as u32);
                        let (across, up) =
                            ((column - f64::from(right)) as f32, (row - ON_ROW - f64::from(above)) as f32);
                        let (right, above, weight) = (right as usize, above as usize, (inverse * inverse) as f32);
                        for (row, share) in [(above.wrapping_sub(1), 1.0 - up), (above, up)] {
                            for (column, part) in [(right.wrapping_sub(1), 1.0 - across), (right, across)] {
                                if row < rows && column < columns && share > ON_ROW as f32 {
                                    let pixel = F::load(&image[(row * columns + column) * F::LANES..]);
                                    *sum = pixel.mul_add(F::splat(weight * share * part), *sum);
                                }
                            }
                        }
                    }
                }
            }
        }
        for (members, sum) in self.voxels.lanes_mut(Axis(0)).into_iter().zip(sums) {
            members.into_iter().zip(sum.to_array()).for_each(|(voxel, sum)| *voxel += sum);
        }
    }
}
