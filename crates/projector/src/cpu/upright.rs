//! A cone beam with an upright detector: a column of pixels reads two columns of voxels in each slab, at heights that
//! rise evenly.

use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut3, Axis, s};
use radonite_backprojector::strip::{MAX_STEP, Strip, VECTORS};
use radonite_backprojector::with_vectors;
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel, prefetch};
use radonite_geometry::Vector;
use rayon::prelude::*;

use super::boxes;
use super::lines::{pack, packed_strides};
use crate::path::{Path, dominant_axis};
use crate::rays::{Problem, Rays};
use crate::sweep::{BORDER, ENOUGH_LANES, may_dominate};

/// A task's rays: neighbouring views and columns read nearly the same voxels, which then stay in the cache.
const VIEWS: usize = 8;
const COLUMNS: usize = 64;

/// No if the volume is thin, a ray is steep, or the rows lie too many slices apart anywhere in the volume.
pub(super) fn suits(problem: &Problem) -> bool {
    let is_gentle = |Rays { origin, direction, .. }: &Rays| {
        let across = direction.per_column.xy();
        let [xs, ys] = [0, 1].map(|axis| [-2.0, problem.sides[axis] as f64 + 1.0]);
        let depth =
            |x, y| (Vector::new(x, y, 0.0) - origin.first).xy().perp(&across) / direction.first.xy().perp(&across);
        xs.iter().all(|&x| ys.iter().all(|&y| (depth(x, y) * direction.per_row.z).abs() < MAX_STEP))
            && !may_dominate(direction.corners(problem.detector), 2)
    };
    problem.is_upright_cone() && problem.sides[2] >= ENOUGH_LANES && problem.rays.iter().all(is_gentle)
}

pub(super) fn project(
    simd: SimdLevel,
    problem: &Problem,
    volume: ArrayView3<'_, f32>,
    packed: &mut [f32],
    projections: ArrayViewMut3<'_, f32>,
) {
    let packed = &mut packed[..packed_strides(problem.sides, 2).1];
    pack(volume, 2, packed);
    let packed = &*packed;
    let tasks = boxes(projections, [VIEWS, VECTORS * simd.lanes(), COLUMNS]);
    tasks.into_par_iter().for_each(|(first, pixels)| simd.run(Upright { problem, packed, first, pixels }));
}

struct Upright<'a> {
    problem: &'a Problem,
    packed: &'a [f32],
    /// `[view, row, column]`.
    first: [usize; 3],
    pixels: ArrayViewMut3<'a, f32>,
}

/// A run of rows of one detector column.
struct Fan<'a, F, const N: usize> {
    rays: &'a Rays,
    column: usize,
    slab: usize,
    lowest: Path,
    slabs: Range<usize>,
    /// The rise from row to row is this times the slabs since the source.
    widening: f64,
    sums: [F; N],
}

impl SimdKernel for Upright<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        with_vectors!(self.pixels.len_of(Axis(1)).div_ceil(F::LANES), self.sum::<F>())
    }
}

impl Upright<'_> {
    #[inline(always)]
    fn sum<F: Floats, const N: usize>(mut self) {
        let (problem, [view, row, first_column], (views, rows, columns)) =
            (self.problem, self.first, self.pixels.dim());
        let mut fans = Vec::new();
        for rays in &problem.rays[view * problem.subrays..][..views * problem.subrays] {
            for column in first_column..first_column + columns {
                let directions = [row, row + rows - 1].map(|row| rays.direction.at(row, column));
                let slab = dominant_axis(&directions[0]);
                let [lowest, highest] =
                    directions.map(|way| Path::new(problem, &rays.origin.first, &way, [slab, 1 - slab, 2]));
                let slabs = Path::slabs_between([&lowest, &highest], [problem.sides[1 - slab], problem.sides[2]]);
                let widening = rays.direction.per_row.z / directions[0][slab];
                fans.push(Fan { rays, column, slab, lowest, slabs, widening, sums: [F::splat(0.0); N] });
            }
        }
        let ((strides, length), mut strip) = (packed_strides(problem.sides, 2), Strip::default());
        assert_eq!(self.packed.len(), length);
        for first in (0..problem.sides[0].max(problem.sides[1])).step_by(F::LANES) {
            for fan in &mut fans {
                self.add_slabs(
                    fan,
                    fan.slabs.start.max(first)..fan.slabs.end.min(first + F::LANES),
                    strides,
                    &mut strip,
                );
            }
        }
        for Fan { rays, column, slab, sums, .. } in &fans {
            let mut values = [0.0; VECTORS * MAX_LANES];
            for (k, sum) in sums.iter().enumerate() {
                sum.store(&mut values[k * F::LANES..]);
            }
            let pixels = self.pixels.slice_mut(s![rays.image - view, .., column - first_column]);
            for ((pixel, sum), row) in pixels.into_iter().zip(values).zip(row..) {
                let direction = rays.direction.at(row, *column);
                let length = direction.component_mul(&problem.voxel_size).norm() / direction[*slab].abs();
                *pixel += sum * (length as f32 * problem.scale);
            }
        }
    }

    /// The strip's lanes are the slabs.
    #[inline(always)]
    fn add_slabs<F: Floats, const N: usize>(
        &self,
        fan: &mut Fan<'_, F, N>,
        slabs: Range<usize>,
        strides: [usize; 3],
        strip: &mut Strip,
    ) {
        /// The line that a column this far on will read is fetched now.
        const LINES_AHEAD: isize = 4;
        if slabs.is_empty() {
            return;
        }
        let [at, slope] = [fan.lowest.at(slabs.start), fan.lowest.slope];
        let [across, height] = [0, 1].map(|axis| [slope[axis] as f32, (at[axis] - at[axis].floor()) as f32]);
        let (step, widening) = ((slabs.start as f64 - fan.rays.origin.first[fan.slab]) * fan.widening, fan.widening);
        strip.expect_steps::<F, N>(&[step as f32, (step + widening * F::LANES as f64) as f32]);
        let (line, last) = (along::<F>(across), self.problem.sides[1 - fan.slab] + BORDER);
        strip.locate_lines(line, F::splat(1.0), at[0].floor() as f32 + BORDER as f32, last);
        strip.locate_places::<F, N>(
            along(height),
            along([widening as f32, step as f32]),
            at[1].floor() as f32,
            strides[0],
        );

        let (slab_stride, line_stride, mut sums) = (strides[fan.slab], strides[1 - fan.slab], fan.sums);
        let onward = fan.rays.direction.per_column[1 - fan.slab].signum() as isize * LINES_AHEAD * line_stride as isize;
        for (lane, slab) in slabs.enumerate() {
            let line = (slab + BORDER) * slab_stride + strip.line[lane] as usize * line_stride;
            let ahead = (line + strip.first_place(lane)).wrapping_add_signed(onward);
            for k in 0..(N + 1) * F::LANES / MAX_LANES + 1 {
                prefetch(self.packed, ahead.wrapping_add(k * MAX_LANES));
            }
            // SAFETY: the slab exists and the line was clamped, so both lines and a border after them are in `packed`.
            unsafe { strip.add(lane, self.packed.as_ptr().add(line), line_stride, &mut sums) };
        }
        fan.sums = sums;
    }
}

#[inline(always)]
fn along<F: Floats>([slope, first]: [f32; 2]) -> F {
    F::counting().mul_add(F::splat(slope), F::splat(first))
}
