//! An upright detector: a column of voxels reads two detector columns, at rows that rise evenly.

use radonite_device::simd::{Floats, SimdKernel};
use radonite_geometry::VoxelMap;

use super::ahead::Ahead;
use super::lines::{BORDER, GAP, Lines, LinesLayout};
use super::strip::Strip;
use super::tile::{SIDE, Tile, TileMap};
use crate::with_vectors;

/// Views that are summed before the sums leave the registers.
const GROUP: usize = 4;

pub(super) struct Upright<'a> {
    pub(super) lines: &'a Lines<'a>,
    pub(super) maps: &'a [VoxelMap],
    pub(super) tile: Tile<'a>,
}

/// The strip's lanes are the voxel columns from `x` on.
#[inline(always)]
fn locate<F: Floats, const N: usize>(strip: &mut Strip, map: &TileMap, layout: LinesLayout, y: usize, x: usize) {
    let inverse = F::splat(1.0) / map.depth.at_runs(y, x);
    let (column, row) = (map.line.at_runs::<F>(y, x) * inverse, map.place.at_runs::<F>(y, x) * inverse);
    strip.locate_lines(column, inverse * inverse, map.anchor_line + BORDER as f32, layout.lines + BORDER);
    strip.locate_places::<F, N>(row, F::splat(map.place.per_voxel) * inverse, map.anchor_place, layout.pitch());
}

impl SimdKernel for Upright<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        with_vectors!(self.tile.vectors, self.sum::<F>())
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
                strip.expect_steps::<F, N>(&corners.map(|(y, x)| local.place.per_voxel / local.depth.at(y, x)));
            }
            for x in (0..self.tile.sides[1]).step_by(F::LANES) {
                for y in 0..self.tile.sides[0] {
                    for (strip, map) in strips.iter_mut().zip(&local) {
                        locate::<F, N>(strip, map, layout, y, x);
                    }
                    let runs =
                        &mut self.tile.sums[(y * SIDE + x) * run..][..F::LANES.min(self.tile.sides[1] - x) * run];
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
        let line = view * layout.length() + strip.line[pixel] as usize * layout.pitch();
        // SAFETY: the caller's promise.
        unsafe { strip.add(pixel, views.add(line), layout.pitch(), &mut sums) };
    }
    for (k, sum) in sums.iter().enumerate() {
        sum.store(&mut run[k * F::LANES..]);
    }
}
