//! The planes model in `f64`, ray by ray. It shares only each view's course with the kernels.

use std::ops::Range;

use ndarray::ArrayView3;
use radonite_device::Result;
use radonite_geometry::{Beam, Grid, Scan, Vector, VoxelMap};

use super::REACH;
use super::course::Course;
use super::warp::{BLUR_ACROSS, BLUR_UP};
use crate::rays::{Problem, Rays};
use crate::reference::pixels_near;

/// The model's matrix.
pub struct Matrix {
    problem: Problem,
    courses: Vec<Course>,
    maps: Vec<VoxelMap>,
}

impl Matrix {
    /// An error if the model cannot serve.
    pub fn new(scan: &Scan, grid: &Grid) -> Result<Self> {
        let problem = Problem::new(scan, grid, 1, 1.0);
        Ok(Self { courses: Course::of_views(&problem)?, problem, maps: scan.voxel_maps(grid) })
    }

    /// Calls `visit` with `[z, y, x]` voxels and parts of their weights in the pixel at `[view, row, column]`.
    pub fn visit_row(&self, pixel: [usize; 3], visit: impl FnMut([usize; 3], f64)) {
        self.visit_slabs(pixel, 0..usize::MAX, visit);
    }

    /// One pixel of A x.
    pub fn project_pixel(&self, volume: ArrayView3<'_, f32>, pixel: [usize; 3]) -> f64 {
        let mut sum = 0.0;
        self.visit_row(pixel, |voxel, weight| sum += weight * f64::from(volume[voxel]));
        sum
    }

    /// One voxel of Aᵀ y.
    pub fn transpose_voxel(&self, projections: ArrayView3<'_, f32>, voxel: [usize; 3]) -> f64 {
        let mut sum = 0.0;
        for (view, (map, course)) in self.maps.iter().zip(&self.courses).enumerate() {
            let slab = voxel[2 - course.runs.axis];
            for [row, column] in pixels_near(map, self.problem.detector, voxel, REACH as usize) {
                self.visit_slabs([view, row, column], slab..slab + 1, |touched, weight| {
                    if touched == voxel {
                        sum += weight * f64::from(projections[[view, row, column]]);
                    }
                });
            }
        }
        sum
    }

    fn visit_slabs(
        &self,
        [view, row, column]: [usize; 3],
        wanted: Range<usize>,
        mut visit: impl FnMut([usize; 3], f64),
    ) {
        let (rays, course) = (&self.problem.rays[view], &self.courses[view]);
        let (axis, central) = (course.runs.axis, rays.direction.at(row, column));
        let length = central.component_mul(&self.problem.voxel_size).norm() / central[axis].abs();
        for run in course.runs.each() {
            let slabs = run.start.max(wanted.start)..run.end.min(wanted.end);
            if slabs.is_empty() {
                continue;
            }
            let middle = (run.start + run.end - 1) as f64 / 2.0;
            for (point, share) in plane_weights(rays, course, middle, [row, column]) {
                let direction = if self.problem.beam == Beam::Cone { point - rays.origin.first } else { central };
                for slab in slabs.clone() {
                    let mut in_slab = point + direction * ((slab as f64 - middle) / direction[axis]);
                    in_slab[axis] = slab as f64;
                    self.interpolate(in_slab, axis, |voxel, weight| visit(voxel, length * share * weight));
                }
            }
        }
    }

    fn interpolate(&self, point: Vector, axis: usize, mut visit: impl FnMut([usize; 3], f64)) {
        for corner in (0..8).filter(|corner| corner >> axis & 1 == 0) {
            let voxel = Vector::from_fn(|axis, _| point[axis].floor() + f64::from(corner >> axis & 1));
            if (0..3).all(|axis| voxel[axis] >= 0.0 && voxel[axis] < self.problem.sides[axis] as f64) {
                let weight = (point - voxel).iter().map(|offset| 1.0 - offset.abs()).product();
                visit([voxel.z, voxel.y, voxel.x].map(|index| index as usize), weight);
            }
        }
    }
}

/// The points of the plane at `middle` that a pixel averages, with their weights.
fn plane_weights(rays: &Rays, course: &Course, middle: f64, [row, column]: [usize; 2]) -> Vec<(Vector, f64)> {
    let [axis, across, up] = course.runs.axes();
    // Where a ray meets the plane that is this far from the pixel's own, along its line and to the next.
    let meeting = |along: f64, to_next: f64| {
        let [rows, columns] = if course.is_on_its_side { [along, to_next] } else { [to_next, along] };
        let [origin, direction] = [rays.origin, rays.direction]
            .map(|over| over.at(row, column) + rows * over.per_row + columns * over.per_column);
        origin + direction * ((middle - origin[axis]) / direction[axis])
    };
    let height = |to_next: f64, place: f64| {
        let (start, end) = (meeting(-0.5, to_next), meeting(0.5, to_next));
        start[up] + (place - start[across]) * (end[up] - start[up]) / (end[across] - start[across])
    };
    let mut weights = Vec::new();
    for (place, first) in mean_between([-0.5, 0.5].map(|edge| meeting(edge, 0.0)[across]), BLUR_ACROSS) {
        let edges =
            [-0.5, 0.5].map(|edge| if course.is_flat { height(0.0, place) + edge } else { height(edge, place) });
        for (level, second) in mean_between(edges, BLUR_UP) {
            let mut point = Vector::zeros();
            (point[axis], point[across], point[up]) = (middle, place, level);
            weights.push((point, first * second));
        }
    }
    weights
}

/// Whole places, and their weights in the difference of the interpolated running sum between two edges.
fn mean_between([first, second]: [f64; 2], blur: f64) -> impl Iterator<Item = (f64, f64)> {
    let share_before = move |edge: f64, place: f64| {
        // The running sum is known halfway between places, and holds this one from the next such point on.
        let known = (-2..=2).map(|step| edge.floor() + 0.5 + f64::from(step));
        known.filter(|&at| at > place).map(|at| mitchell(edge - at, blur)).sum::<f64>()
    };
    let places = first.min(second).round() as i64 - 1..=first.max(second).round() as i64 + 1;
    places
        .map(move |place| place as f64)
        .map(move |place| (place, (share_before(second, place) - share_before(first, place)) / (second - first)))
}

/// The member of the family with B + 2 C = 1, which reproduces straight lines.
fn mitchell(distance: f64, b: f64) -> f64 {
    let (x, c) = (distance.abs(), (1.0 - b) / 2.0);
    let terms = match x {
        ..1.0 => [6.0 - 2.0 * b, 0.0, -18.0 + 12.0 * b + 6.0 * c, 12.0 - 9.0 * b - 6.0 * c],
        ..2.0 => [8.0 * b + 24.0 * c, -12.0 * b - 48.0 * c, 6.0 * b + 30.0 * c, -b - 6.0 * c],
        _ => [0.0; 4],
    };
    terms.iter().rev().fold(0.0, |sum, term| sum * x + term) / 6.0
}
