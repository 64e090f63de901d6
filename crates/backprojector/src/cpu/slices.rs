//! A parallel beam whose slices share their weights: the slices fill the lanes, and nothing is shuffled.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};
use radonite_device::Store;
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use radonite_geometry::VoxelMap;
use rayon::prelude::*;

use super::tile::{Along, SIDE, Tile, TileMap, VECTORS, for_each_tile};

/// Zero bins at each end of a view, so that clamping an index stands in for a bounds check.
const BORDER: usize = 2;

/// Views that are summed before the sums leave the registers.
const GROUP: usize = 4;

/// The floats of one packed view, `[bin][slice]`.
pub(super) fn packed_length(columns: usize, slices: usize) -> usize {
    (columns + 2 * BORDER) * slices
}

pub(super) fn backproject(
    simd: SimdLevel,
    images: ArrayView3<'_, f32>,
    maps: &[VoxelMap],
    packed: &mut [f32],
    mut volume: ArrayViewMut3<'_, f32>,
    store: Store,
) {
    let ((_, rows, columns), run) = (images.dim(), VECTORS * simd.lanes());
    for (index, slab) in volume.axis_chunks_iter_mut(Axis(0), run).enumerate() {
        let slices = slab.len_of(Axis(0)).next_multiple_of(simd.lanes());
        let packed = &mut packed[..maps.len() * packed_length(columns, slices)];
        packed.par_chunks_mut(packed_length(columns, slices)).zip(maps).enumerate().for_each(
            |(view, (packed, map))| {
                let row_of = |slice: usize| map.row[3] + map.row[2] * (index * run + slice) as f64;
                pack(images.index_axis(Axis(0), view), &(0..slices).map(row_of).collect::<Vec<_>>(), packed);
            },
        );
        for_each_tile(simd, slab, Along::Z, store, |tile| {
            simd.run(Slices { packed, maps, detector: [rows, columns], tile })
        });
    }
}

/// Interpolates the image at each slice's row. A slice that sits on a row reads that row alone.
fn pack(image: ArrayView2<'_, f32>, slice_rows: &[f64], packed: &mut [f32]) {
    const ON_ROW: f64 = 1e-6;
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
            let below = (at + ON_ROW).floor();
            let fraction = if at - below < ON_ROW { 0.0 } else { (at - below) as f32 };
            for (row, weight) in [(below, 1.0 - fraction), (below + 1.0, fraction)] {
                if weight > 0.0 && row >= 0.0 && row < image.nrows() as f64 {
                    bins.chunks_exact_mut(slices)
                        .zip(image.row(row as usize))
                        .for_each(|(bin, value)| bin[slice] += weight * value);
                }
            }
        }
    }
}

struct Slices<'a> {
    packed: &'a [f32],
    maps: &'a [VoxelMap],
    detector: [usize; 2],
    tile: Tile<'a>,
}

impl SimdKernel for Slices<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        match self.tile.vectors {
            1 => self.sum::<F, 1>(),
            2 => self.sum::<F, 2>(),
            3 => self.sum::<F, 3>(),
            _ => self.sum::<F, VECTORS>(),
        }
    }
}

/// Where a strip of pixels falls in one view.
#[derive(Clone, Copy, Default)]
struct Strip {
    bin: [i32; MAX_LANES],
    left: [f32; MAX_LANES],
    right: [f32; MAX_LANES],
}

impl Slices<'_> {
    #[inline(always)]
    fn sum<F: Floats, const N: usize>(self) {
        let (run, columns) = (N * F::LANES, self.detector[1]);
        let length = packed_length(columns, run);
        let mut strips = [Strip::default(); GROUP];
        for (maps, views) in self.maps.chunks(GROUP).zip(self.packed.chunks(GROUP * length)) {
            assert_eq!(views.len(), maps.len() * length);
            let mut local = [TileMap::default(); GROUP];
            for (local, map) in local.iter_mut().zip(maps) {
                *local = self.tile.localize(map, self.detector);
            }
            for x in (0..self.tile.sides[1]).step_by(F::LANES) {
                for y in 0..self.tile.sides[0] {
                    for (strip, map) in strips.iter_mut().zip(&local) {
                        let column: F = map.line.at_runs(y, x);
                        let whole = column.floor();
                        let bin = whole + F::splat(map.anchor_line + BORDER as f32);
                        bin.clamp(0.0, (columns + BORDER) as f32).store_ints(&mut strip.bin);
                        (column - whole).store(&mut strip.right);
                        (F::splat(1.0) - (column - whole)).store(&mut strip.left);
                    }
                    let runs = &mut self.tile.sums[(y * SIDE + x) * run..][..F::LANES * run];
                    for (pixel, run) in runs.chunks_exact_mut(run).enumerate() {
                        // SAFETY: `views` holds a packed view for each strip used, and the bins were clamped.
                        unsafe { add_views::<F, N>(run, pixel, &strips[..maps.len()], views.as_ptr(), length) };
                    }
                }
            }
        }
    }
}

/// # Safety
/// Each strip's bins and the ones after them must lie within its view; the views start `length` floats apart.
#[inline(always)]
unsafe fn add_views<F: Floats, const N: usize>(
    run: &mut [f32],
    pixel: usize,
    strips: &[Strip],
    views: *const f32,
    length: usize,
) {
    let mut sums = [F::splat(0.0); N];
    for (k, sum) in sums.iter_mut().enumerate() {
        *sum = F::load(&run[k * F::LANES..]);
    }
    for (view, strip) in strips.iter().enumerate() {
        let (left, right) = (F::splat(strip.left[pixel]), F::splat(strip.right[pixel]));
        for (k, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                let at = views.add(view * length + (strip.bin[pixel] as usize * N + k) * F::LANES);
                *sum = F::read(at).mul_add(left, F::read(at.add(N * F::LANES)).mul_add(right, *sum));
            }
        }
    }
    for (k, sum) in sums.iter().enumerate() {
        sum.store(&mut run[k * F::LANES..]);
    }
}
