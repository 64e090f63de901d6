//! Any geometry. A bundle of neighbouring rays fills the lanes; in each slab they fall within two vectors' worth of a
//! few lines of voxels, so permutes replace gathers.

use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut1, ArrayViewMut3, s};
use radonite_backprojector::strip::GAP;
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use rayon::prelude::*;

use super::boxes;
use super::lines::{pack, packed_strides};
use crate::path::{Path, dominant_axis};
use crate::rays::{Problem, Rays};
use crate::sweep::{BORDER, Course, Sweep};

/// A bundle that crosses more lines than this in a slab is halved.
const MAX_LINES: usize = 5;

/// A task's bundles: neighbouring views read nearly the same voxels, which then stay in the cache.
const VIEWS: usize = 4;
const BUNDLES: usize = 64;

const ROUNDING: f32 = 1e-3;

pub(super) fn project(
    simd: SimdLevel,
    problem: &Problem,
    sweeps: &[Sweep],
    volume: ArrayView3<'_, f32>,
    packed: &mut [f32],
    mut projections: ArrayViewMut3<'_, f32>,
) {
    for sweeps in sweeps.chunk_by(|a, b| a.course.along == b.course.along) {
        let along = sweeps[0].course.along;
        let (strides, length) = packed_strides(problem.sides, along);
        pack(volume, along, &mut packed[..length]);
        let packed = &packed[..length];
        for Sweep { course, rays, .. } in sweeps {
            let axes = if course.lanes_along_rows { [0, 1, 2] } else { [0, 2, 1] };
            let tasks = boxes(projections.view_mut().permuted_axes(axes), [VIEWS, simd.lanes(), BUNDLES]);
            tasks.into_par_iter().for_each(|(first, pixels)| {
                let [from, to] =
                    [first[0], first[0] + VIEWS].map(|view| rays.partition_point(|rays| rays.image < view));
                let volume =
                    Volume { problem, packed, course: *course, strides: course.axes().map(|axis| strides[axis]) };
                simd.run(Bundles { volume, rays: &rays[from..to], first, pixels });
            });
        }
    }
}

struct Volume<'a> {
    problem: &'a Problem,
    packed: &'a [f32],
    course: Course,
    /// `[slab, across, along]`.
    strides: [usize; 3],
}

struct Bundles<'a> {
    volume: Volume<'a>,
    rays: &'a [Rays],
    /// `[view, lane, bundle]`, as are the pixels' axes.
    first: [usize; 3],
    pixels: ArrayViewMut3<'a, f32>,
}

impl SimdKernel for Bundles<'_> {
    #[inline(always)]
    fn run<F: Floats>(mut self) {
        let Course { slab, lanes_along_rows, .. } = self.volume.course;
        let (_, lanes, bundles) = self.pixels.dim();
        let mut paths = [Path::default(); MAX_LANES];
        for (bundle, rays) in (0..bundles).flat_map(|bundle| self.rays.iter().map(move |rays| (bundle, rays))) {
            // Rays share a bundle only if they run the same way through the same slabs.
            let mut headings = [0; MAX_LANES];
            for lane in 0..lanes {
                let (lane_index, bundle_index) = (self.first[1] + lane, self.first[2] + bundle);
                let (row, column) =
                    if lanes_along_rows { (lane_index, bundle_index) } else { (bundle_index, lane_index) };
                let direction = rays.direction.at(row, column);
                if dominant_axis(&direction) == slab {
                    headings[lane] = if direction[slab] > 0.0 { 1 } else { -1 };
                    paths[lane] = Path::new(
                        self.volume.problem,
                        &rays.origin.at(row, column),
                        &direction,
                        self.volume.course.axes(),
                    );
                }
            }
            let mut pixels = self.pixels.slice_mut(s![rays.image - self.first[0], .., bundle]);
            let mut first = 0;
            while first < lanes {
                let mut count =
                    headings[first..lanes].iter().take_while(|&&heading| heading == headings[first]).count();
                while headings[first] != 0 && !self.volume.add::<F>(&paths[first..first + count], &mut pixels, first) {
                    count = count.div_ceil(2);
                }
                first += count;
            }
        }
    }
}

/// How far each ray of a bundle lies from the first, across and along.
struct Spread<F> {
    offsets: [F; 2],
    slopes: [F; 2],
}

impl Volume<'_> {
    /// Adds the bundle's sums to the pixels from `first` on; false if its rays lie too far apart. One ray never does.
    #[inline(always)]
    fn add<F: Floats>(&self, paths: &[Path], pixels: &mut ArrayViewMut1<'_, f32>, first: usize) -> bool {
        let ([_, across, along], ends) = (self.course.axes(), [&paths[0], &paths[paths.len() - 1]]);
        let slabs = Path::slabs_between(ends, [self.problem.sides[across], self.problem.sides[along]]);
        if slabs.is_empty() {
            return true;
        }
        let width = |axis: usize| {
            [slabs.start, slabs.end - 1]
                .map(|slab| (ends[1].at(slab)[axis] - ends[0].at(slab)[axis]).abs())
                .into_iter()
                .fold(0.0, f64::max)
        };
        let lines = if width(0) < 1e-6 { 2 } else { (width(0) + 2.0 * f64::from(ROUNDING)).min(99.0) as usize + 3 };
        if lines > MAX_LINES || width(1) + 2.0 * f64::from(ROUNDING) >= (2 * F::LANES - 2) as f64 {
            return false;
        }
        let sums = if lines == 2 {
            self.sum::<F, true>(paths, slabs, lines)
        } else {
            self.sum::<F, false>(paths, slabs, lines)
        };
        for ((pixel, path), sum) in pixels.iter_mut().skip(first).zip(paths).zip(sums.to_array()) {
            *pixel += sum * (path.length as f32 * self.problem.scale);
        }
        true
    }

    /// `LEVEL` rays share their position across, so their two lines are blended before the one interpolation.
    #[inline(always)]
    fn sum<F: Floats, const LEVEL: bool>(&self, paths: &[Path], slabs: Range<usize>, lines: usize) -> F {
        let (lead, last, spread) = (&paths[0], paths.len() - 1, Spread::<F>::new(paths, slabs.start));
        let ([slab_stride, line_stride, _], [_, across, along]) = (self.strides, self.course.axes());
        let (last_line, last_table) = (self.problem.sides[across] + BORDER, self.problem.sides[along] + GAP);
        let mut sum = F::splat(0.0);
        for first in slabs.clone().step_by(F::LANES) {
            // Here the lanes are slabs: where the bundle's lines and tables start in each, and its lead within them.
            let (mut starts, mut leads) = ([[0; MAX_LANES]; 2], [[0.0; MAX_LANES]; 2]);
            let since_start = F::counting() + F::splat((first - slabs.start) as f32);
            for (axis, (before, limit)) in [(BORDER, f32::MAX), (GAP, last_table as f32)].into_iter().enumerate() {
                let at = lead.at(first)[axis];
                let lead = F::counting().mul_add(F::splat(lead.slope[axis] as f32), F::splat((at - at.floor()) as f32));
                let [offset, slope] = [spread.offsets[axis].to_array()[last], spread.slopes[axis].to_array()[last]];
                let to_lowest =
                    since_start.mul_add(F::splat(slope), F::splat(offset)).min(F::splat(0.0)) - F::splat(ROUNDING);
                let start = if LEVEL && axis == 0 { lead.floor() } else { (lead + to_lowest).floor() };
                (lead - start).store(&mut leads[axis]);
                let floor = if axis == 0 { -(MAX_LINES as f32) } else { 0.0 };
                (start + F::splat(at.floor() as f32 + before as f32))
                    .clamp(floor, limit.min(1e9))
                    .store_ints(&mut starts[axis]);
            }
            for k in 0..F::LANES.min(slabs.end - first) {
                let slab = (first + k + BORDER) * slab_stride + starts[1][k] as usize;
                let steps = F::splat((first + k - slabs.start) as f32);
                let place = steps.mul_add(spread.slopes[1], spread.offsets[1]) + F::splat(leads[1][k]);
                if LEVEL {
                    let near = &self.packed[slab + starts[0][k].clamp(0, last_line as i32) as usize * line_stride..];
                    let (near, far, share) =
                        (table::<F>(near), table::<F>(&near[line_stride..]), F::splat(leads[0][k]));
                    let blend =
                        [(far[0] - near[0]).mul_add(share, near[0]), (far[1] - near[1]).mul_add(share, near[1])];
                    sum = sum + place.interpolate_in(blend);
                } else {
                    let mut distance = steps.mul_add(spread.slopes[0], spread.offsets[0]) + F::splat(leads[0][k]);
                    for line in starts[0][k]..starts[0][k] + lines as i32 {
                        let line = &self.packed[slab + line.clamp(0, last_line as i32) as usize * line_stride..];
                        sum = place.interpolate_in(table(line)).mul_add(distance.hat(), sum);
                        distance = distance - F::splat(1.0);
                    }
                }
            }
        }
        sum
    }
}

impl<F: Floats> Spread<F> {
    #[inline(always)]
    fn new(paths: &[Path], slab: usize) -> Self {
        let (mut offsets, mut slopes) = ([[0.0; MAX_LANES]; 2], [[0.0; MAX_LANES]; 2]);
        for (lane, path) in paths.iter().enumerate() {
            for axis in 0..2 {
                offsets[axis][lane] = (path.at(slab)[axis] - paths[0].at(slab)[axis]) as f32;
                slopes[axis][lane] = (path.slope[axis] - paths[0].slope[axis]) as f32;
            }
        }
        Self {
            offsets: [F::load(&offsets[0]), F::load(&offsets[1])],
            slopes: [F::load(&slopes[0]), F::load(&slopes[1])],
        }
    }
}

#[inline(always)]
fn table<F: Floats>(line: &[f32]) -> [F; 2] {
    let line = &line[..2 * F::LANES];
    [F::load(line), F::load(&line[F::LANES..])]
}
