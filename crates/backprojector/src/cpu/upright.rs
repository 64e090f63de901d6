//! An upright detector: a column of voxels reads two detector columns, at rows that rise evenly.

use radonite_device::simd::{Floats, MAX_LANES, SimdKernel};
use radonite_geometry::VoxelMap;

use super::ahead::Ahead;
use super::lines::{BORDER, GAP, Lines, LinesLayout};
use super::tile::{SIDE, Tile, TileMap, VECTORS};

/// Beyond this, the voxels of a vector span more than a table of two vectors.
pub(super) const MAX_ROWS_PER_SLICE: f64 = 1.99;

/// Views that are summed before the sums leave the registers.
const GROUP: usize = 4;

pub(super) struct Upright<'a> {
    pub(super) lines: &'a Lines<'a>,
    pub(super) maps: &'a [VoxelMap],
    pub(super) tile: Tile<'a>,
}

/// Where a strip of voxel columns falls in one view. Indices count the border and the gap.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Strip {
    line: [i32; MAX_LANES],
    left: [f32; MAX_LANES],
    right: [f32; MAX_LANES],
    step: [f32; MAX_LANES],
    /// For each vector of a run, where its table starts in the line and where its first voxel falls in the table.
    table: [[i32; MAX_LANES]; VECTORS],
    offset: [[f32; MAX_LANES]; VECTORS],
    /// Whether each table starts a vector after the one before. They then overlap, and only the first is located.
    is_chained: bool,
}

impl Strip {
    #[inline(always)]
    fn locate<F: Floats, const N: usize>(&mut self, map: &TileMap, layout: LinesLayout, y: usize, x: usize) {
        const ROUNDING: f32 = 1e-3;
        let inverse = F::splat(1.0) / map.depth.at_runs(y, x);
        let (column, weight) = (map.line.at_runs::<F>(y, x) * inverse, inverse * inverse);
        let right = (column - column.floor()) * weight;
        let line = column.floor() + F::splat(map.anchor_line + BORDER as f32);
        line.clamp(0.0, (layout.lines + BORDER) as f32).store_ints(&mut self.line);
        right.store(&mut self.right);
        (weight - right).store(&mut self.left);

        let (row, step) = (map.place.at_runs::<F>(y, x) * inverse, F::splat(map.place.per_voxel) * inverse);
        let to_lowest = (step * F::splat((F::LANES - 1) as f32)).min(F::splat(0.0)) - F::splat(ROUNDING);
        step.store(&mut self.step);
        if self.is_chained {
            let drift = (step - F::splat(1.0)) * F::splat(((N - 1) * F::LANES) as f32);
            let start = (row + drift.min(F::splat(0.0)) - F::splat(ROUNDING)).floor();
            (row - start).store(&mut self.offset[0]);
            let table = start + F::splat(map.anchor_place + GAP as f32);
            return table.clamp(0.0, layout.pitch() as f32).store_ints(&mut self.table[0]);
        }
        for k in 0..N {
            let first = step.mul_add(F::splat((k * F::LANES) as f32), row);
            let start = (first + to_lowest).floor();
            (first - start).store(&mut self.offset[k]);
            let table = start + F::splat(map.anchor_place + GAP as f32);
            table.clamp(0.0, layout.pitch() as f32).store_ints(&mut self.table[k]);
        }
    }
}

/// Whether, at this many rows a slice, each vector of a run stays within its table of a chain.
#[inline(always)]
fn chains<F: Floats, const N: usize>(step: f32) -> bool {
    let drift = (step - 1.0).abs() * ((N - 1) * F::LANES) as f32;
    step > 0.0 && drift + step * (F::LANES - 1) as f32 + 1.01 < (2 * F::LANES - 1) as f32
}

impl SimdKernel for Upright<'_> {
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

impl Upright<'_> {
    #[inline(always)]
    fn sum<F: Floats, const N: usize>(self) {
        let (run, layout) = (N * F::LANES, self.lines.layout);
        let mut strips = [Strip::default(); GROUP];
        let mut ahead = Ahead::default();
        for (group, maps) in self.maps.chunks(GROUP).enumerate() {
            let views = &self.lines.packed[group * GROUP * layout.length()..][..maps.len() * layout.length()];
            let window = |(view, map)| {
                let [rows, columns] = self.tile.shadow(map, layout.detector, run);
                let first = view * layout.length() + BORDER * layout.pitch() + GAP;
                let line = move |column| first + column * layout.pitch();
                columns.map(move |column| line(column) + rows.start..line(column) + rows.end + F::LANES)
            };
            let next = self.maps.iter().enumerate().skip((group + 1) * GROUP).take(GROUP);
            ahead.queue(next.flat_map(window), self.tile.runs());
            let mut local = [TileMap::default(); GROUP];
            for ((local, strip), map) in local.iter_mut().zip(&mut strips).zip(maps) {
                *local = self.tile.localize(map, layout.detector);
                let corners = [(0, 0), (0, SIDE - 1), (SIDE - 1, 0), (SIDE - 1, SIDE - 1)];
                strip.is_chained =
                    corners.iter().all(|&(y, x)| chains::<F, N>(local.place.per_voxel / local.depth.at(y, x)));
            }
            for x in (0..self.tile.sides[1]).step_by(F::LANES) {
                for y in 0..self.tile.sides[0] {
                    for (strip, map) in strips.iter_mut().zip(&local) {
                        strip.locate::<F, N>(map, layout, y, x);
                    }
                    let runs = &mut self.tile.sums[(y * SIDE + x) * run..][..F::LANES * run];
                    for (pixel, run) in runs.chunks_exact_mut(run).enumerate() {
                        ahead.step(self.lines.packed);
                        // SAFETY: `views` holds a packed view for each strip used, and `locate` clamped the indices.
                        unsafe { add_views::<F, N>(run, pixel, &strips[..maps.len()], views.as_ptr(), layout) };
                    }
                }
            }
        }
    }
}

/// # Safety
/// `views` must hold one view of `layout` for each strip, whose indices were clamped to that layout.
#[inline(always)]
unsafe fn add_views<F: Floats, const N: usize>(
    run: &mut [f32],
    pixel: usize,
    strips: &[Strip],
    views: *const f32,
    layout: LinesLayout,
) {
    let mut sums = [F::splat(0.0); N];
    for (k, sum) in sums.iter_mut().enumerate() {
        *sum = F::load(&run[k * F::LANES..]);
    }
    for (view, strip) in strips.iter().enumerate() {
        let (left, right, step) =
            (F::splat(strip.left[pixel]), F::splat(strip.right[pixel]), F::splat(strip.step[pixel]));
        let line = view * layout.length() + strip.line[pixel] as usize * layout.pitch();
        // SAFETY: the caller's promise.
        unsafe {
            let (line, weights) = (views.add(line), [left, right]);
            if strip.is_chained {
                let (at, drift) =
                    (line.add(strip.table[0][pixel] as usize), (step - F::splat(1.0)) * F::splat(F::LANES as f32));
                let mut place = F::counting().mul_add(step, F::splat(strip.offset[0][pixel]));
                let mut low = blend(at, layout, weights);
                for (k, sum) in sums.iter_mut().enumerate() {
                    let high = blend(at.add((k + 1) * F::LANES), layout, weights);
                    *sum = *sum + place.interpolate_in([low, high]);
                    (low, place) = (high, place + drift);
                }
                continue;
            }
            for (k, sum) in sums.iter_mut().enumerate() {
                let at = line.add(strip.table[k][pixel] as usize);
                let table = [blend(at, layout, weights), blend(at.add(F::LANES), layout, weights)];
                *sum = *sum + F::counting().mul_add(step, F::splat(strip.offset[k][pixel])).interpolate_in(table);
            }
        }
    }
    for (k, sum) in sums.iter().enumerate() {
        sum.store(&mut run[k * F::LANES..]);
    }
}

/// # Safety
/// A vector must be readable at `at`, and in the next line.
#[inline(always)]
unsafe fn blend<F: Floats>(at: *const f32, layout: LinesLayout, [left, right]: [F; 2]) -> F {
    // SAFETY: the caller's promise.
    unsafe { F::read(at).mul_add(left, F::read(at.add(layout.pitch())) * right) }
}
