//! Joseph's method in `f64`, as explicit rows of the matrix.

use std::collections::BTreeMap;

use radonite_geometry::{Beam, Grid, Scan, Vector, View};

use crate::path::dominant_axis;
use crate::rays::subviews;

/// The weight of each `[z, y, x]` voxel in the pixel at `[view, row, column]`.
pub fn matrix_row(scan: &Scan, grid: &Grid, supersampling: usize, pixel: [usize; 3]) -> BTreeMap<[usize; 3], f64> {
    let subviews: Vec<View> = subviews(&scan.views()[pixel[0]], scan.detector_shape(), supersampling).collect();
    let mut row = BTreeMap::new();
    for view in &subviews {
        let point = view.pixel(scan.detector_shape(), pixel[1] as f64, pixel[2] as f64);
        let (origin, behind) = if scan.beam() == Beam::Cone { (view.source, 0.0) } else { (point, f64::MIN) };
        for (voxel, weight) in ray_weights(grid, origin, view.ray(scan.beam(), point).normalize(), behind) {
            *row.entry(voxel).or_default() += weight / subviews.len() as f64;
        }
    }
    row
}

/// The ray is `origin + t · direction` for `t` above `behind`.
fn ray_weights(grid: &Grid, origin: Vector, direction: Vector, behind: f64) -> Vec<([usize; 3], f64)> {
    let ([nz, ny, nx], [dz, dy, dx]) = (grid.shape(), grid.voxel_size());
    let (sides, size) = ([nx, ny, nz], Vector::new(dx, dy, dz));
    let origin = (origin - Vector::from(grid.position_xyz([0; 3]))).component_div(&size);
    let direction = direction.component_div(&size);
    let axis = dominant_axis(&direction);
    let mut weights = Vec::new();
    for slab in 0..sides[axis] {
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
