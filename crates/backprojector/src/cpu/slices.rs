//! A parallel beam whose slices share their weights: the slices fill the lanes, and nothing is shuffled.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis};
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use radonite_geometry::VoxelMap;
use rayon::prelude::*;

use super::ahead::Ahead;
use super::tile::{Along, SIDE, Target, Tile, TileMap, VECTORS, for_each_tile};
use crate::problem::Problem;
use crate::{Sampling, row_taps, with_vectors};

/// Zero bins at each end of a view, so that clamping an index stands in for a bounds check.
const BORDER: usize = 2;

/// Pairs of bins that are summed before the sums leave the registers.
const GROUP: usize = 4;

/// The floats of one packed view, `[bin][slice]`.
pub(super) fn packed_length(columns: usize, slices: usize) -> usize {
    (columns + 2 * BORDER) * slices
}

/// Two neighbouring bins under a view's hat. A linear hat has one such pair.
struct Pair<'a> {
    view: usize,
    map: &'a VoxelMap,
    reach: f32,
    slope: f32,
    /// From the bin before the hat's start to the pair's first.
    bins_on: f32,
}

pub(super) fn backproject(
    simd: SimdLevel,
    images: ArrayView3<'_, f32>,
    problem: &Problem,
    views: Range<usize>,
    packed: &mut [f32],
    mut target: Target<'_, '_>,
) {
    let (maps, hat) = (&problem.maps[views.clone()], |view| problem.sampling.hat(views.start + view));
    let pairs = |(view, map)| {
        let reach = hat(view)[1] as f32;
        (0..(reach - 1e-6).ceil().max(1.0) as u32).map(move |pair| Pair {
            view,
            map,
            reach,
            slope: reach.recip(),
            bins_on: (1 + 2 * pair) as f32,
        })
    };
    let pairs: Vec<Pair> = maps.iter().enumerate().flat_map(pairs).collect();
    let (detector, run, snapping_term) = (problem.detector, VECTORS * simd.lanes(), problem.sampling.snapping_term());
    for (index, slab) in target.volume.axis_chunks_iter_mut(Axis(0), run).enumerate() {
        let slices = slab.len_of(Axis(0)).next_multiple_of(simd.lanes());
        let length = packed_length(detector[1], slices);
        let packed = &mut packed[..maps.len() * length];
        if target.pulse.is_some_and(|pulse| !pulse.goes_on_with(0)) {
            return;
        }
        packed.par_chunks_mut(length).zip(maps).enumerate().for_each(|(view, (packed, map))| {
            let rows: Vec<f64> =
                (0..slices).map(|slice| map.row[3] + map.row[2] * (index * run + slice) as f64).collect();
            pack(images.index_axis(Axis(0), view), &rows, hat(view)[0], packed);
        });
        let slab = Target { volume: slab, first_slice: index * run, ..target };
        for_each_tile(simd, slab, Along::Z, |tile| {
            simd.run(Slices { packed, pairs: &pairs, detector, snapping_term, tile })
        });
    }
}

/// Interpolates the image at each slice's row.
fn pack(image: ArrayView2<'_, f32>, slice_rows: &[f64], reach: f64, packed: &mut [f32]) {
    const COLUMNS_IN_CACHE: usize = 64;
    let slices = slice_rows.len();
    let (before, rest) = packed.split_at_mut(BORDER * slices);
    let (bins, after) = rest.split_at_mut(image.ncols() * slices);
    before.fill(0.0);
    after.fill(0.0);
    for (bins, image) in
        bins.chunks_mut(COLUMNS_IN_CACHE * slices).zip(image.axis_chunks_iter(Axis(1), COLUMNS_IN_CACHE))
    {
        bins.fill(0.0);
        for (slice, &at) in slice_rows.iter().enumerate() {
            for (row, weight) in row_taps(at, reach, image.nrows()) {
                bins.chunks_exact_mut(slices).zip(image.row(row)).for_each(|(bin, value)| bin[slice] += weight * value);
            }
        }
    }
}

struct Slices<'a> {
    packed: &'a [f32],
    pairs: &'a [Pair<'a>],
    detector: [usize; 2],
    snapping_term: f32,
    tile: Tile<'a>,
}

impl SimdKernel for Slices<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        with_vectors!(self.tile.vectors, self.sum::<F>())
    }
}

/// Where a strip of pixels falls in one pair.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Strip {
    /// In floats.
    bin: [i32; MAX_LANES],
    left: [f32; MAX_LANES],
    right: [f32; MAX_LANES],
    view_start: usize,
}

impl Slices<'_> {
    #[inline(always)]
    fn sum<F: Floats, const N: usize>(self) {
        let (run, columns) = (N * F::LANES, self.detector[1]);
        let length = packed_length(columns, run);
        let mut strips = [Strip::default(); GROUP];
        let mut ahead = Ahead::default();
        for (group, pairs) in self.pairs.chunks(GROUP).enumerate() {
            let window = |pair: &Pair| {
                let ([_, bins], first) =
                    (self.tile.shadow(pair.map, self.detector, 1), pair.view * length + BORDER * run);
                first + bins.start.min(bins.end) * run..first + bins.end * run
            };
            ahead.queue(
                self.pairs.iter().skip((group + 1) * GROUP).take(GROUP).map(window),
                self.tile.runs().div_ceil(F::LANES),
            );
            let mut local = [TileMap::default(); GROUP];
            for ((local, strip), pair) in local.iter_mut().zip(&mut strips).zip(pairs) {
                *local = self.tile.localize(pair.map, self.detector);
                strip.view_start = pair.view * length;
                assert!(strip.view_start + length <= self.packed.len());
            }
            for x in (0..self.tile.sides[1]).step_by(F::LANES) {
                for y in 0..self.tile.sides[0] {
                    for ((strip, map), pair) in strips.iter_mut().zip(&local).zip(pairs) {
                        let mut column: F = map.line.at_runs(y, x);
                        if self.snapping_term != 0.0 {
                            let term = F::splat(self.snapping_term);
                            column = column + F::splat(Sampling::TIE_BREAK as f32) + term - term;
                        }
                        let first = (column - F::splat(pair.reach)).floor() + F::splat(pair.bins_on);
                        let bin = first + F::splat(map.anchor_line + BORDER as f32);
                        (bin.clamp(0.0, (columns + BORDER) as f32) * F::splat(run as f32)).store_ints(&mut strip.bin);
                        if pair.reach == 1.0 {
                            (column - first).store(&mut strip.right);
                            (first - column + F::splat(1.0)).store(&mut strip.left);
                            continue;
                        }
                        let slope = F::splat(pair.slope);
                        ((first - column) * slope).hat().store(&mut strip.left);
                        (first - column).mul_add(slope, slope).hat().store(&mut strip.right);
                    }
                    ahead.step(self.packed);
                    let runs = &mut self.tile.sums[(y * SIDE + x) * run..][..F::LANES * run];
                    for (pixel, run) in runs.chunks_exact_mut(run).enumerate() {
                        // SAFETY: each strip used starts a whole packed view, and its bins were clamped.
                        unsafe {
                            // A known count lets the loop be unrolled.
                            if pairs.len() == GROUP {
                                add_views::<F, N>(run, pixel, &strips, self.packed.as_ptr());
                            } else {
                                add_views::<F, N>(run, pixel, &strips[..pairs.len()], self.packed.as_ptr());
                            }
                        }
                    }
                }
            }
        }
    }
}

/// # Safety
/// Each strip's bins and the ones after them must lie within `packed`.
#[inline(always)]
unsafe fn add_views<F: Floats, const N: usize>(run: &mut [f32], pixel: usize, strips: &[Strip], packed: *const f32) {
    let mut sums = [F::splat(0.0); N];
    for (k, sum) in sums.iter_mut().enumerate() {
        *sum = F::load(&run[k * F::LANES..]);
    }
    for strip in strips {
        let (left, right) = (F::splat(strip.left[pixel]), F::splat(strip.right[pixel]));
        // SAFETY: the caller's promise.
        unsafe {
            let at = packed.add(strip.view_start + strip.bin[pixel] as usize);
            for (k, sum) in sums.iter_mut().enumerate() {
                let at = at.add(k * F::LANES);
                *sum = F::read(at).mul_add(left, F::read(at.add(N * F::LANES)).mul_add(right, *sum));
            }
        }
    }
    for (k, sum) in sums.iter().enumerate() {
        sum.store(&mut run[k * F::LANES..]);
    }
}
