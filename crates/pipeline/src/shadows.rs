//! The detector rows that each slice falls on.

use std::ops::Range;

use radonite_geometry::{Beam, Grid, Orbit, Scan, View, VoxelMap};
use rayon::prelude::*;

/// A position this close to a row is on it.
const ON_ROW: f64 = 1e-7;

pub(crate) struct Shadows {
    /// For each slice, over all views, the lowest and the highest row that it needs.
    bounds: Vec<[f64; 2]>,
    rows: usize,
}

impl Shadows {
    /// For filtered backprojection, which may filter along level lines that cross a rolled detector's rows.
    pub(crate) fn of_voxels(scan: &Scan, grid: &Grid) -> Self {
        let (axis, middle) = (Orbit::fit(scan).axis, (scan.shape()[2] - 1) as f64 / 2.0);
        let shear = |view: &View| {
            let forward = if scan.beam() == Beam::Cone { view.normal(Beam::Cone) } else { view.source.normalize() };
            let up = axis - axis.dot(&forward) * forward;
            -view.u.dot(&up) / view.v.dot(&up)
        };
        let shears: Vec<f64> = scan.views().iter().map(shear).collect();
        Self::new(scan, grid, 0.0, |view, [column, row]| {
            let shear = shears[view];
            let (line, reach) = (row - shear * (column - middle), shear.abs() * middle);
            // A line is interpolated between rows, and a voxel between lines.
            let reach = reach + if reach > ON_ROW { 1.0 } else { 0.0 };
            [row.min(line - reach), row.max(line + reach)]
        })
    }

    /// For a projector, whose rays fill their pixels and feel a voxel as far as its neighbours' centres.
    pub(crate) fn of_rays(scan: &Scan, grid: &Grid) -> Self {
        Self::new(scan, grid, 1.0, |_, [_, row]| [row, row])
    }

    /// One row for each slice, if every slice is measured by a row of its own and by no other.
    pub(crate) fn one_to_one(scan: &Scan, grid: &Grid) -> Option<Self> {
        let own = Self::new(scan, grid, 0.0, |_, [_, row]| [row, row]);
        let first = own.bounds[0][0].round();
        let is_on_its_row = |(bounds, slice): (&[f64; 2], u32)| {
            bounds.iter().all(|row| (row - first - f64::from(slice)).abs() < ON_ROW)
        };
        let is_level = |view: &View| view.v.xy().norm() < 1e-9 * view.v.norm() && view.source.z.abs() < 1e-9;
        let is_level = scan.beam() == Beam::Parallel && scan.views().iter().all(is_level);
        (is_level && own.bounds.iter().zip(0..).all(is_on_its_row)).then_some(own)
    }

    /// `needs` gives the rows for a view's `[column, row]`. Slices are grown by `reach` voxels on every side.
    fn new(scan: &Scan, grid: &Grid, reach: f64, needs: impl Fn(usize, [f64; 2]) -> [f64; 2] + Sync) -> Self {
        let (maps, [slices, height, width]) = (scan.voxel_maps(grid), grid.shape());
        let bound = |slice: usize| {
            let spans = [[0, width - 1], [0, height - 1], [slice, slice]];
            let ends = spans.map(|[first, last]| [first as f64 - reach, last as f64 + reach]);
            let corners =
                (0..if reach > 0.0 { 8 } else { 4 }).map(|at| [0, 1, 2].map(|axis| ends[axis][at >> axis & 1]));
            let (corners, mut bounds): (Vec<_>, _) = (corners.collect(), [f64::MAX, f64::MIN]);
            for (view, map) in maps.iter().enumerate() {
                for [column, row, depth] in corners.iter().map(|&corner| VoxelMap::project(map, corner)) {
                    let [low, high] = needs(view, [column, row]);
                    if !(depth > 0.0 && low.is_finite() && high.is_finite()) {
                        return [f64::MIN, f64::MAX];
                    }
                    bounds = [bounds[0].min(low), bounds[1].max(high)];
                }
            }
            bounds
        };
        Self { bounds: (0..slices).into_par_iter().map(bound).collect(), rows: scan.shape()[1] }
    }

    pub(crate) fn slices(&self) -> usize {
        self.bounds.len()
    }

    /// Empty if the slices lie outside the beam.
    pub(crate) fn rows(&self, slices: &Range<usize>) -> Range<usize> {
        // Along a voxel column the row moves one way only, so a slab's first and last slices bound it.
        let [first, last] = [slices.start, slices.end - 1].map(|slice| self.bounds[slice]);
        let end = self.rows.min(((first[1].max(last[1]) - ON_ROW).ceil() + 1.0) as usize);
        end.min((first[0].min(last[0]) + ON_ROW).floor() as usize)..end
    }

    /// The most rows that any slab of up to this many slices needs.
    pub(crate) fn most_rows(&self, thickness: usize) -> usize {
        let thickness = thickness.min(self.slices());
        let rows = (0..=self.slices() - thickness).map(|first| self.rows(&(first..first + thickness)).len());
        rows.max().unwrap_or(0).max(1)
    }
}

/// The scan that these views and rows measure.
pub(crate) fn window(scan: &Scan, views: Range<usize>, rows: &Range<usize>) -> Scan {
    let shape @ [_, columns] = scan.detector_shape();
    let [row, column] = [rows.start + rows.end - 1, columns - 1].map(|twice| twice as f64 / 2.0);
    let views = scan.views()[views].iter().map(|view| View { detector: view.pixel(shape, row, column), ..*view });
    scan.with_views([rows.len(), columns], views.collect())
}
