//! A batch of volumes side by side in the lanes: each ray is traced once for them all.

use ndarray::{ArrayView4, ArrayViewMut4, Axis, Zip, s};
use radonite_device::simd::{Floats, SimdKernel};
use radonite_device::{Device, Result};
use rayon::prelude::*;

use super::scatter::run_length;
use crate::path::{Path, Walk, dominant_axis};
use crate::rays::{Problem, Rays};
use crate::sweep::{BORDER, may_dominate};

/// For each dominant axis, it and the other two. A fan then never moves along the last.
const AXES: [[usize; 3]; 3] = [[0, 1, 2], [1, 0, 2], [2, 0, 1]];

/// The floats that hold the volumes or the projections of one vector's members.
pub(super) fn packed_length(problem: &Problem, lanes: usize) -> usize {
    let voxels: usize = problem.sides.iter().map(|side| side + 2 * BORDER).product();
    lanes * voxels.max(problem.views() * problem.detector[0] * problem.detector[1])
}

/// Copies `[member, …]` arrays to `[…, lane]`, with this many zeros around them.
fn interleave(members: ArrayView4<'_, f32>, border: usize, lanes: usize, packed: &mut [f32]) {
    let (count, deep, high, wide) = members.dim();
    let shape = (deep + 2 * border, high + 2 * border, wide + 2 * border, lanes);
    let mut all = ArrayViewMut4::from_shape(shape, packed).expect("the slice holds this many");
    Zip::from(all.axis_iter_mut(Axis(1))).par_for_each(|mut part| part.fill(0.0));
    let inside = all.slice_move(s![border..border + deep, border..border + high, border..border + wide, ..count]);
    Zip::from(inside).and(members.permuted_axes([1, 2, 3, 0])).par_for_each(|to, &from| *to = from);
}

/// Adds to the projections. Both arrays start with an axis of up to a vector's members.
pub(super) fn project(
    device: &Device,
    problem: &Problem,
    volumes: ArrayView4<'_, f32>,
    packed: &mut [f32],
    mut projections: ArrayViewMut4<'_, f32>,
) {
    let simd = device.simd();
    interleave(volumes, BORDER, simd.lanes(), packed);
    let (packed, views) = (&*packed, projections.axis_iter_mut(Axis(1)).into_par_iter());
    views.zip(problem.rays.par_chunks(problem.subrays)).for_each(|(pixels, rays)| {
        simd.run(Project { problem, packed, rays, pixels });
    });
}

struct Project<'a> {
    problem: &'a Problem,
    packed: &'a [f32],
    rays: &'a [Rays],
    /// `[member, row, column]`.
    pixels: ndarray::ArrayViewMut3<'a, f32>,
}

impl SimdKernel for Project<'_> {
    #[inline(always)]
    fn run<F: Floats>(mut self) {
        let (problem, [rows, columns]) = (self.problem, self.problem.detector);
        let [nx, ny, _] = problem.sides.map(|side| side + 2 * BORDER);
        for (rays, pixel) in self.rays.iter().flat_map(|rays| (0..rows * columns).map(move |pixel| (rays, pixel))) {
            let (row, column) = (pixel / columns, pixel % columns);
            let direction = rays.direction.at(row, column);
            let axes = AXES[dominant_axis(&direction)];
            let path = Path::new(problem, &rays.origin.at(row, column), &direction, axes);
            let [slab_stride, strides @ ..] = axes.map(|axis| [1, nx, nx * ny][axis] * F::LANES);
            let slabs = path.slabs([problem.sides[axes[1]], problem.sides[axes[2]]]);
            let (mut walk, mut sums) = (Walk::new(&path, slabs.start), [F::splat(0.0); 2]);
            for slab in slabs {
                let (first, [across, along]) = walk.step(strides);
                let near = &self.packed[(slab + BORDER) * slab_stride + first..];
                sums[0] = F::load(near).mul_add(F::splat((1.0 - across) * (1.0 - along)), sums[0]);
                sums[1] = F::load(&near[strides[0]..]).mul_add(F::splat(across * (1.0 - along)), sums[1]);
                if along != 0.0 {
                    sums[0] = F::load(&near[strides[1]..]).mul_add(F::splat((1.0 - across) * along), sums[0]);
                    sums[1] = F::load(&near[strides[1] + strides[0]..]).mul_add(F::splat(across * along), sums[1]);
                }
            }
            let sum = (sums[0] + sums[1]) * F::splat(path.length as f32 * problem.scale);
            self.pixels
                .slice_mut(s![.., row, column])
                .into_iter()
                .zip(sum.to_array())
                .for_each(|(pixel, sum)| *pixel += sum);
        }
    }
}

/// The transpose, which adds to the volumes. Each task owns a run of slabs, and spreads every ray through it.
pub(super) fn transpose(
    device: &Device,
    problem: &Problem,
    projections: ArrayView4<'_, f32>,
    packed: &mut [f32],
    mut volumes: ArrayViewMut4<'_, f32>,
) -> Result<()> {
    let (simd, lanes) = (device.simd(), device.simd().lanes());
    interleave(projections, 0, lanes, packed);
    for axes @ [axis, across, along] in AXES {
        let rays: Vec<&Rays> =
            problem.rays.iter().filter(|rays| may_dominate(rays.direction.corners(problem.detector), axis)).collect();
        if rays.is_empty() {
            continue;
        }
        let (packed, run) = (&*packed, run_length(problem.sides[axis], device.threads()));
        let in_slabs = volumes.view_mut().permuted_axes([3 - axis, 3 - along, 3 - across, 0]);
        in_slabs.into_axis_chunks_iter_mut(Axis(0), run).into_par_iter().enumerate().try_for_each(
            |(index, mut part)| {
                let (slabs, lines, places, members) = part.dim();
                let shape = (slabs, lines + 2 * BORDER, places + 2 * BORDER, lanes);
                let mut sums = device.host_buffer("a run of slabs", shape.0 * shape.1 * shape.2 * lanes)?;
                simd.run(Spread {
                    problem,
                    packed,
                    rays: &rays,
                    axes,
                    slabs: index * run..index * run + slabs,
                    sums: &mut sums,
                });
                let sums = ArrayView4::from_shape(shape, &sums).expect("the slice has this shape");
                part += &sums.slice(s![.., BORDER..BORDER + lines, BORDER..BORDER + places, ..members]);
                Result::<()>::Ok(())
            },
        )?;
    }
    Ok(())
}

struct Spread<'a> {
    problem: &'a Problem,
    packed: &'a [f32],
    rays: &'a [&'a Rays],
    axes: [usize; 3],
    slabs: std::ops::Range<usize>,
    /// `[slab][along][across][lane]`.
    sums: &'a mut [f32],
}

impl SimdKernel for Spread<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let Self { problem, packed, axes, sums, .. } = self;
        let ([rows, columns], sides) = (problem.detector, [problem.sides[axes[1]], problem.sides[axes[2]]]);
        let strides = [F::LANES, (sides[0] + 2 * BORDER) * F::LANES];
        for (rays, pixel) in self.rays.iter().flat_map(|rays| (0..rows * columns).map(move |pixel| (rays, pixel))) {
            let (row, column) = (pixel / columns, pixel % columns);
            let direction = rays.direction.at(row, column);
            if dominant_axis(&direction) != axes[0] {
                continue;
            }
            let path = Path::new(problem, &rays.origin.at(row, column), &direction, axes);
            let values = F::load(&packed[(rays.image * rows * columns + pixel) * F::LANES..]);
            let (values, touched) = (values * F::splat(path.length as f32 * problem.scale), path.slabs(sides));
            let slabs = touched.start.max(self.slabs.start)..touched.end.min(self.slabs.end);
            let mut walk = Walk::new(&path, slabs.start);
            for slab in slabs {
                let (first, [across, along]) = walk.step(strides);
                let near = &mut sums[(slab - self.slabs.start) * (sides[1] + 2 * BORDER) * strides[1] + first..];
                add_to_pair(near, values * F::splat(1.0 - along), across);
                if along != 0.0 {
                    add_to_pair(&mut near[strides[1]..], values * F::splat(along), across);
                }
            }
        }
    }
}

#[inline(always)]
fn add_to_pair<F: Floats>(pair: &mut [f32], values: F, fraction: f32) {
    let (near, far) = pair.split_at_mut(F::LANES);
    values.mul_add(F::splat(1.0 - fraction), F::load(near)).store(near);
    values.mul_add(F::splat(fraction), F::load(far)).store(far);
}
