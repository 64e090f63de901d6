//! In `f64`, straight from the helix.

use std::ops::Range;

use radonite_geometry::{Grid, Vector, Wedge};

use super::cell_of;
use crate::reference::taps;

/// Visits the `[row, column]` of each pixel of a wedge that a voxel reads, with its weight.
pub(super) fn for_each_tap(
    wedge: &Wedge,
    grid: &Grid,
    view: usize,
    [z, y, x]: [usize; 3],
    mut visit: impl FnMut([usize; 2], f64),
) {
    let ((origin, axes), (first, steps)) = (wedge.helix.gantry(wedge.helix.angles[view]), grid.lattice());
    let in_gantry = |[x, y]: [f64; 2]| {
        let point: Vector = first + x * steps[0] + y * steps[1] + z as f64 * steps[2] - origin;
        axes.map(|axis| axis.dot(&point))
    };
    let cell = cell_of(wedge, grid);
    let share =
        wedge.share(view, in_gantry([x, y].map(|index| (index / cell * cell) as f64 + (cell - 1) as f64 / 2.0)));
    if share == 0.0 {
        return;
    }
    let [lateral, ahead, height] = in_gantry([x as f64, y as f64]);
    let slant = wedge.slant(lateral);
    let height = (height - wedge.helix.rise * slant.turn) * slant.magnification(ahead * wedge.helix.curvature);
    for (row, row_weight) in taps((height - wedge.first[0]) / wedge.steps[0], wedge.shape[0]) {
        for (column, weight) in taps((lateral - wedge.first[1]) / wedge.steps[1], wedge.shape[1]) {
            visit([row, column], share * row_weight * weight);
        }
    }
}

/// What these wedges add to one voxel. `pixel` takes `[view, row, column]` and is asked only for pixels that count.
pub fn backproject_wedges(
    wedge: &Wedge,
    grid: &Grid,
    (views, index): (Range<usize>, [usize; 3]),
    mut pixel: impl FnMut([usize; 3]) -> f64,
) -> f64 {
    let mut sum = 0.0;
    for view in views {
        for_each_tap(wedge, grid, view, index, |[row, column], weight| sum += weight * pixel([view, row, column]));
    }
    sum
}
