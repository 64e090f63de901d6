//! A parallel beam whose rows share their weights: the rows fill the lanes, and nothing is shuffled.

use ndarray::{ArrayView3, ArrayViewMut3, Axis, s};
use radonite_backprojector::with_vectors;
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use rayon::prelude::*;

use super::boxes;
use crate::path::{Path, dominant_axis};
use crate::rays::{Problem, Rays};
use crate::sweep::BORDER;

/// The vectors of rows that are summed together.
const VECTORS: usize = 4;

/// A task's rays: neighbouring views and columns read nearly the same voxels, which then stay in the cache.
const VIEWS: usize = 16;
const COLUMNS: usize = 16;

/// The floats of the packed volume, `[y][x][row]`.
pub(super) fn packed_length(simd: SimdLevel, sides: [usize; 3], rows: usize) -> usize {
    let rows = rows.next_multiple_of(simd.lanes()).min(VECTORS * simd.lanes());
    (sides[0] + 2 * BORDER) * (sides[1] + 2 * BORDER) * rows
}

pub(super) fn project(
    simd: SimdLevel,
    problem: &Problem,
    volume: ArrayView3<'_, f32>,
    packed: &mut [f32],
    mut projections: ArrayViewMut3<'_, f32>,
) {
    let run = VECTORS * simd.lanes();
    for (index, mut band) in projections.axis_chunks_iter_mut(Axis(1), run).enumerate() {
        let rows = band.len_of(Axis(1)).next_multiple_of(simd.lanes());
        let packed = &mut packed[..(problem.sides[0] + 2 * BORDER) * (problem.sides[1] + 2 * BORDER) * rows];
        for subray in 0..problem.subrays {
            let rays: Vec<&Rays> = problem.subray(subray).collect();
            let heights: Vec<f64> = (0..rows).map(|row| rays[0].origin.at(index * run + row, 0).z).collect();
            pack(volume, &heights, packed);
            let packed = &*packed;
            boxes(band.view_mut(), [VIEWS, run, COLUMNS]).into_par_iter().for_each(|([view, _, column], pixels)| {
                simd.run(Slices { problem, packed, rays: &rays[view..], first_column: column, pixels });
            });
        }
    }
}

/// Interpolates the volume at each row's height. A row that sits on a slice reads that slice alone.
fn pack(volume: ArrayView3<'_, f32>, heights: &[f64], packed: &mut [f32]) {
    const COLUMNS_IN_CACHE: usize = 64;
    let ((nz, ny, nx), rows) = (volume.dim(), heights.len());
    let taps =
        |(row, &z): (usize, &f64)| [z.floor(), z.floor() + 1.0].map(|slice| (row, slice, 1.0 - (z - slice).abs()));
    let taps = heights.iter().enumerate().flat_map(taps);
    let taps: Vec<_> = taps.filter(|&(_, slice, weight)| weight > 1e-6 && slice >= 0.0 && slice < nz as f64).collect();
    packed.par_chunks_mut((nx + 2 * BORDER) * rows).enumerate().for_each(|(y, line)| {
        line.fill(0.0);
        let Some(y) = y.checked_sub(BORDER).filter(|&y| y < ny) else { return };
        for (cells, x) in
            line[BORDER * rows..].chunks_mut(COLUMNS_IN_CACHE * rows).zip((0..nx).step_by(COLUMNS_IN_CACHE))
        {
            for &(row, slice, weight) in &taps {
                let values = volume.slice(s![slice as usize, y, x..]);
                cells.chunks_exact_mut(rows).zip(values).for_each(|(cell, value)| cell[row] += weight as f32 * value);
            }
        }
    });
}

struct Slices<'a> {
    problem: &'a Problem,
    packed: &'a [f32],
    rays: &'a [&'a Rays],
    first_column: usize,
    pixels: ArrayViewMut3<'a, f32>,
}

impl SimdKernel for Slices<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        with_vectors!(self.pixels.len_of(Axis(1)).div_ceil(F::LANES), self.sum::<F>())
    }
}

impl Slices<'_> {
    #[inline(always)]
    fn sum<F: Floats, const N: usize>(mut self) {
        let (problem, columns) = (self.problem, self.pixels.len_of(Axis(2)));
        let [nx, ny, _] = problem.sides;
        assert_eq!(self.packed.len(), (nx + 2 * BORDER) * (ny + 2 * BORDER) * N * F::LANES);
        let mut rays = Vec::with_capacity(VIEWS * COLUMNS);
        for view in &self.rays[..self.pixels.len_of(Axis(0))] {
            let slab = dominant_axis(&view.direction.first);
            for column in self.first_column..self.first_column + columns {
                let path = Path::new(problem, &view.origin.at(0, column), &view.direction.first, [slab, 1 - slab, 2]);
                rays.push((path, slab, [F::splat(0.0); N]));
            }
        }
        let strides = [N * F::LANES, (nx + 2 * BORDER) * N * F::LANES];
        for first in (0..nx.max(ny)).step_by(F::LANES) {
            for (path, slab, sums) in &mut rays {
                let (count, side) =
                    (problem.sides[*slab].saturating_sub(first).min(F::LANES), problem.sides[1 - *slab]);
                let (start, reach) = (path.at(first)[0], F::LANES as f64 + 1.0);
                if count == 0 || start < -reach || start > side as f64 + reach {
                    continue;
                }
                let across =
                    F::counting().mul_add(F::splat(path.slope[0] as f32), F::splat((start - start.floor()) as f32));
                let (mut cells, far) = ([0; MAX_LANES], (across - across.floor()).to_array());
                let whole = across.floor() + F::splat(start.floor() as f32 + BORDER as f32);
                whole.clamp(0.0, (side + BORDER) as f32).store_ints(&mut cells);
                let first_slab = self.packed[(first + BORDER) * strides[*slab]..].as_ptr();
                // SAFETY: the slabs exist and the cells were clamped, so with the borders all lie within `packed`.
                unsafe { add_slabs(sums, first_slab, [strides[*slab], strides[1 - *slab]], &cells[..count], &far) };
            }
        }
        for (index, (path, _, sums)) in rays.iter().enumerate() {
            let mut rows = [0.0; VECTORS * MAX_LANES];
            for (k, sum) in sums.iter().enumerate() {
                (*sum * F::splat(path.length as f32 * problem.scale)).store(&mut rows[k * F::LANES..]);
            }
            let pixels = self.pixels.slice_mut(s![index / columns, .., index % columns]);
            pixels.into_iter().zip(rows).for_each(|(pixel, sum)| *pixel += sum);
        }
    }
}

/// # Safety
/// In each slab from `first_slab` on, its cell and the next one across must be readable.
#[inline(always)]
unsafe fn add_slabs<F: Floats, const N: usize>(
    sums: &mut [F; N],
    first_slab: *const f32,
    [slab_stride, across_stride]: [usize; 2],
    cells: &[i32],
    far: &[f32],
) {
    let (mut near_sums, mut far_sums) = (*sums, [F::splat(0.0); N]);
    for (slab, (&cell, &far)) in cells.iter().zip(far).enumerate() {
        let (near, far) = (F::splat(1.0) - F::splat(far), F::splat(far));
        for k in 0..N {
            // SAFETY: the caller's promise.
            unsafe {
                let at = first_slab.add(slab * slab_stride + cell as usize * across_stride + k * F::LANES);
                near_sums[k] = F::read(at).mul_add(near, near_sums[k]);
                far_sums[k] = F::read(at.add(across_stride)).mul_add(far, far_sums[k]);
            }
        }
    }
    for k in 0..N {
        sums[k] = near_sums[k] + far_sums[k];
    }
}
