//! Any geometry. A vector of voxels is interpolated along each line that it crosses, and the lines are then blended.

use radonite_device::simd::{Floats, MAX_LANES, SimdKernel};
use radonite_geometry::VoxelMap;

use super::lines::{BORDER, GAP, Lines, LinesLayout};
use super::tile::{SIDE, Tile, TileMap};
use crate::MIN_DEPTH;

/// A vector that needs more tables than this is quicker one voxel at a time.
const MAX_TABLES: f32 = 24.0;

pub(super) struct AnyPose<'a> {
    pub(super) lines: &'a Lines<'a>,
    pub(super) maps: &'a [VoxelMap],
    pub(super) tile: Tile<'a>,
}

impl SimdKernel for AnyPose<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let (run, layout) = (self.tile.vectors * F::LANES, self.lines.layout);
        for (map, image) in self.maps.iter().zip(self.lines.packed.chunks(layout.length())) {
            let view = View { image, layout, map: self.tile.localize(map, layout.detector) };
            for outer in 0..self.tile.sides[0] {
                for inner in 0..self.tile.sides[1] {
                    let (map, mut voxels) = (&view.map, F::counting());
                    let first = [map.place.at(outer, inner), map.line.at(outer, inner), map.depth.at(outer, inner)];
                    for sums in self.tile.sums[(outer * SIDE + inner) * run..][..run].chunks_exact_mut(F::LANES) {
                        (F::load(sums) + view.sample(first, voxels)).store(sums);
                        voxels = voxels + F::splat(F::LANES as f32);
                    }
                }
            }
        }
    }
}

struct View<'a> {
    image: &'a [f32],
    layout: LinesLayout,
    map: TileMap,
}

impl View<'_> {
    /// The weighted samples of some voxels of the run whose three forms start at `first`.
    #[inline(always)]
    fn sample<F: Floats>(&self, first: [f32; 3], voxels: F) -> F {
        const ON_LINE: f32 = 1e-6;
        let (map, one) = (&self.map, F::splat(1.0));
        let depth = voxels.mul_add(F::splat(map.depth.per_voxel), F::splat(first[2]));
        let inverse = one / depth;
        let place = voxels.mul_add(F::splat(map.place.per_voxel), F::splat(first[0])) * inverse;
        let line = voxels.mul_add(F::splat(map.line.per_voxel), F::splat(first[1])) * inverse;

        // In front of the source the lanes keep their order, so the two ends bound them all.
        let ([nearest, _], [low_place, high_place], [low_line, high_line]) = (depth.ends(), place.ends(), line.ends());
        let (start, first_line) = (low_place.floor(), (low_line + ON_LINE).floor());
        let (reach, lines) = ((2 * F::LANES - 2) as f32, (high_line - ON_LINE).ceil() - first_line + 1.0);
        let tables = ((high_place - start) * reach.recip()).floor() + 1.0;
        if !(nearest > MIN_DEPTH as f32 && tables * lines <= MAX_TABLES) {
            return F::load(&self.sample_one_by_one(F::LANES, [place.to_array(), line.to_array(), depth.to_array()]));
        }

        let place = (place - F::splat(start)).max(F::splat(0.0));
        let mut sum = self.blend_lines(place, start, line, first_line, lines);
        if tables > 1.0 {
            let table_of_lane = (place * F::splat(reach.recip())).floor().min(F::splat(tables - 1.0));
            let place = (place - table_of_lane * F::splat(reach)).max(F::splat(0.0));
            sum = F::splat(0.0);
            for table in 0..tables as i32 {
                let blend = self.blend_lines(place, start + table as f32 * reach, line, first_line, lines);
                sum = blend.mul_add((table_of_lane - F::splat(table as f32)).hat(), sum);
            }
        }
        sum * inverse * inverse
    }

    /// Bilinear samples at `place`, counted from `start`, from this many lines.
    #[inline(always)]
    fn blend_lines<F: Floats>(&self, place: F, start: f32, line: F, first_line: f32, lines: f32) -> F {
        let (map, layout) = (&self.map, self.layout);
        let table = ((start + map.anchor_place + GAP as f32) as i32).clamp(0, layout.pitch() as i32) as usize;
        let first = i64::from((first_line + map.anchor_line) as i32);
        let (mut sum, mut distance) = (F::splat(0.0), line - F::splat(first_line));
        for line in first..first + i64::from(lines as i32) {
            let line = (line.clamp(-1, layout.lines as i64) + BORDER as i64) as usize;
            let pixels = &self.image[line * layout.pitch() + table..][..2 * F::LANES];
            sum = place.interpolate_in([F::load(pixels), F::load(&pixels[F::LANES..])]).mul_add(distance.hat(), sum);
            distance = distance - F::splat(1.0);
        }
        sum
    }

    #[inline(never)]
    fn sample_one_by_one(&self, lanes: usize, [places, lines, depths]: [[f32; MAX_LANES]; 3]) -> [f32; MAX_LANES] {
        let (map, layout) = (&self.map, self.layout);
        let mut samples = [0.0; MAX_LANES];
        for lane in (0..lanes).filter(|&lane| depths[lane] > MIN_DEPTH as f32) {
            let (place, line) = (places[lane].floor(), lines[lane].floor());
            let table = ((place + map.anchor_place + GAP as f32) as usize).min(layout.pitch());
            let first = ((line + map.anchor_line + BORDER as f32) as usize).min(layout.lines + BORDER);
            let [before, after] = [first, first + 1].map(|line| {
                let pixels = &self.image[line * layout.pitch() + table..];
                pixels[0] + (pixels[1] - pixels[0]) * (places[lane] - place)
            });
            samples[lane] = (before + (after - before) * (lines[lane] - line)) / (depths[lane] * depths[lane]);
        }
        samples
    }
}
