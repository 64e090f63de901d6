//! Backprojection in `f64`, straight from the view's vectors.

use radonite_geometry::{Beam, Grid, Scan, Vector};

use crate::MIN_DEPTH;
pub use crate::wedges::reference::backproject_wedges;

/// The value of one voxel. `pixel` takes `[view, row, column]` and is asked only for pixels that count.
pub fn backproject_voxel(scan: &Scan, grid: &Grid, index: [usize; 3], pixel: impl Fn([usize; 3]) -> f64) -> f64 {
    let (voxel, [_, rows, columns]) = (Vector::from(grid.position_xyz(index)), scan.shape());
    let mut sum = 0.0;
    for (number, view) in scan.views().iter().enumerate() {
        let normal = view.u.cross(&view.v);
        let (ray, depth) = match scan.beam() {
            Beam::Parallel => (view.source, 1.0),
            Beam::Cone => {
                (voxel - view.source, (voxel - view.source).dot(&normal) / (view.detector - view.source).dot(&normal))
            }
        };
        if depth <= MIN_DEPTH {
            continue;
        }
        let shadow = voxel + ray * (view.detector - voxel).dot(&normal) / ray.dot(&normal);
        let offset = shadow - view.pixel([rows, columns], 0.0, 0.0);
        let column = offset.cross(&view.v).dot(&normal) / normal.norm_squared();
        let row = view.u.cross(&offset).dot(&normal) / normal.norm_squared();
        for (j, row_weight) in taps(row, rows) {
            for (i, column_weight) in taps(column, columns) {
                sum += row_weight * column_weight * pixel([number, j, i]) / (depth * depth);
            }
        }
    }
    sum
}

/// The pixels on either side of a position that are on the detector, with their weights.
pub(crate) fn taps(position: f64, count: usize) -> impl Iterator<Item = (usize, f64)> {
    let sides = [position.floor(), position.floor() + 1.0].into_iter();
    let weighted = sides.map(move |at| (at, 1.0 - (position - at).abs()));
    weighted
        .filter(move |&(at, weight)| at >= 0.0 && at < count as f64 && weight > 1e-12)
        .map(|(at, weight)| (at as usize, weight))
}
