//! Joseph's method in `f64`, as explicit rows of the matrix.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::ArrayView3;
use radonite_geometry::{Beam, Grid, Scan, Vector, View, VoxelMap};

use crate::path::dominant_axis;
use crate::rays::subviews;

/// The weight of each `[z, y, x]` voxel in the pixel at `[view, row, column]`.
pub fn matrix_row(scan: &Scan, grid: &Grid, supersampling: usize, pixel: [usize; 3]) -> BTreeMap<[usize; 3], f64> {
    let subviews: Vec<View> = subviews(&scan.views()[pixel[0]], scan.detector_shape(), supersampling).collect();
    let mut row = BTreeMap::new();
    for view in &subviews {
        for (voxel, weight) in ray_weights(scan, grid, view, [pixel[1], pixel[2]], |axis| 0..grid.shape()[2 - axis]) {
            *row.entry(voxel).or_default() += weight / subviews.len() as f64;
        }
    }
    row
}

/// One pixel of A x.
pub fn project_pixel(scan: &Scan, grid: &Grid, volume: ArrayView3<'_, f32>, pixel: [usize; 3]) -> f64 {
    matrix_row(scan, grid, 1, pixel).iter().map(|(&voxel, weight)| weight * f64::from(volume[voxel])).sum()
}

/// One voxel of Aᵀ y, for a voxel whose neighbours all lie ahead of the source.
pub fn transpose_voxel(scan: &Scan, grid: &Grid, projections: ArrayView3<'_, f32>, voxel: [usize; 3]) -> f64 {
    let mut sum = 0.0;
    for (number, (view, map)) in scan.views().iter().zip(scan.voxel_maps(grid)).enumerate() {
        for [row, column] in pixels_near(&map, scan.detector_shape(), voxel, 1) {
            let weights = ray_weights(scan, grid, view, [row, column], |axis| voxel[2 - axis]..voxel[2 - axis] + 1);
            let own = weights.into_iter().filter(|(touched, _)| *touched == voxel);
            sum += own.map(|(_, weight)| weight * f64::from(projections[[number, row, column]])).sum::<f64>();
        }
    }
    sum
}

/// Each `[row, column]` that the voxels within `reach` of one at `[z, y, x]` may fall on.
pub(crate) fn pixels_near(map: &VoxelMap, detector: [usize; 2], voxel: [usize; 3], reach: usize) -> Vec<[usize; 2]> {
    let first = [2, 1, 0].map(|axis| voxel[axis] as f64 - reach as f64);
    let corners = map.with_first_voxel(first).corners([2 * reach + 1; 3]);
    let [rows, columns] = [0, 1].map(|axis| {
        let places = corners.iter().map(|corner| corner[1 - axis]);
        places.clone().fold(f64::MAX, f64::min) as usize
            ..detector[axis].min((places.fold(f64::MIN, f64::max) + 2.0) as usize)
    });
    rows.flat_map(|row| columns.clone().map(move |column| [row, column])).collect()
}

/// The voxels of one ray, in the slabs that `slabs` picks given the dominant axis.
fn ray_weights(
    scan: &Scan,
    grid: &Grid,
    view: &View,
    [row, column]: [usize; 2],
    slabs: impl Fn(usize) -> Range<usize>,
) -> Vec<([usize; 3], f64)> {
    let pixel = view.pixel(scan.detector_shape(), row as f64, column as f64);
    let (origin, behind) = if scan.beam() == Beam::Cone { (view.source, 0.0) } else { (pixel, f64::MIN) };
    let direction = view.ray(scan.beam(), pixel).normalize();
    let ([nz, ny, nx], [dz, dy, dx]) = (grid.shape(), grid.voxel_size());
    let (sides, size) = ([nx, ny, nz], Vector::new(dx, dy, dz));
    let origin = (origin - Vector::from(grid.position_xyz([0; 3]))).component_div(&size);
    let direction = direction.component_div(&size);
    let axis = dominant_axis(&direction);
    let mut weights = Vec::new();
    for slab in slabs(axis) {
        let t = (slab as f64 - origin[axis]) / direction[axis];
        let mut point = origin + t * direction;
        point[axis] = slab as f64;
        for corner in (0..8).filter(|corner| t > behind && corner >> axis & 1 == 0) {
            let voxel = Vector::from_fn(|axis, _| point[axis].floor() + f64::from(corner >> axis & 1));
            if (0..3).all(|axis| voxel[axis] >= 0.0 && voxel[axis] < sides[axis] as f64) {
                let share: f64 = (point - voxel).iter().map(|offset| 1.0 - offset.abs()).product();
                weights.push(([voxel.z, voxel.y, voxel.x].map(|index| index as usize), share / direction[axis].abs()));
            }
        }
    }
    weights
}
