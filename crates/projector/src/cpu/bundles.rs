//! Any geometry. A bundle of neighbouring rays fills the lanes; in each slab they fall within two vectors' worth of a
//! few lines of voxels, so permutes replace gathers.

use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut3, s};
use radonite_backprojector::strip::GAP;
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel, prefetch};
use rayon::prelude::*;

use super::boxes;
use super::lines::{pack, packed_strides};
use crate::path::{Path, dominant_axis};
use crate::rays::{OverDetector, Problem, Rays};
use crate::sweep::{BORDER, Course, Sweep};

/// A bundle that crosses more lines than this in a slab is halved.
const MAX_LINES: usize = 5;

/// A task's rays: neighbours read nearly the same voxels, which then stay in the cache.
const VIEWS: usize = 4;
const VECTORS: usize = 4;
const RUNS: usize = 16;
const MOST_BUNDLES: usize = VIEWS * VECTORS * RUNS;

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
            let tasks = boxes(projections.view_mut().permuted_axes(axes), [VIEWS, VECTORS * simd.lanes(), RUNS]);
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
    /// `[view, lane, run]`, as are the pixels' axes.
    first: [usize; 3],
    pixels: ArrayViewMut3<'a, f32>,
}

/// Rays that run the same way through the same slabs. Pairs are across and along.
struct Bundle<F> {
    /// Its first pixel among the task's, and how many it has.
    pixel: [usize; 3],
    count: usize,
    lead: Path,
    slabs: Range<usize>,
    /// How far each ray lies from the lead in the first slab, and how that changes.
    offsets: [F; 2],
    slopes: [F; 2],
    /// The same for the last ray.
    last: [[f32; 2]; 2],
    /// Its rays share their position across, so their two lines are blended before the one interpolation.
    is_level: bool,
    /// The way across in which the next bundles lie.
    onward: isize,
    lengths: F,
    sums: F,
}

/// For a vector's worth of slabs: where a bundle's lines and tables start, its lead within them, and its count of lines.
#[derive(Default)]
struct Starts {
    firsts: [[i32; MAX_LANES]; 2],
    leads: [[f32; MAX_LANES]; 2],
    lines: [i32; MAX_LANES],
}

impl SimdKernel for Bundles<'_> {
    #[inline(always)]
    fn run<F: Floats>(mut self) {
        let (mut bundles, (_, lanes, runs)) = (Vec::with_capacity(MOST_BUNDLES + MAX_LANES), self.pixels.dim());
        for (rays, run) in self.rays.iter().flat_map(|rays| (0..runs).map(move |run| (rays, run))) {
            for first in (0..lanes).step_by(F::LANES) {
                self.deal::<F>(rays, first..lanes.min(first + F::LANES), run, &mut bundles);
                if bundles.len() >= MOST_BUNDLES {
                    self.trace(&mut bundles);
                }
            }
        }
        self.trace(&mut bundles);
    }
}

impl Bundles<'_> {
    /// All take a few slabs in turn, so that each finds in the cache what its neighbour read.
    #[inline(always)]
    fn trace<F: Floats>(&mut self, bundles: &mut Vec<Bundle<F>>) {
        let mut starts = Starts::default();
        for first in (0..self.volume.problem.sides[self.volume.course.slab]).step_by(F::LANES) {
            for bundle in bundles.iter_mut() {
                let slabs = bundle.slabs.start.max(first)..bundle.slabs.end.min(first + F::LANES);
                if !slabs.is_empty() {
                    self.volume.locate(bundle, slabs.start, &mut starts);
                    self.volume.add(bundle, slabs, &starts);
                }
            }
        }
        for Bundle { pixel: [view, lane, run], count, lengths, sums, .. } in bundles.drain(..) {
            let pixels = self.pixels.slice_mut(s![view, lane..lane + count, run]);
            pixels.into_iter().zip((sums * lengths).to_array()).for_each(|(pixel, sum)| *pixel += sum);
        }
    }

    /// Deals a vector's worth of a view's rays into bundles.
    #[inline(always)]
    fn deal<F: Floats>(&self, rays: &Rays, own: Range<usize>, run: usize, bundles: &mut Vec<Bundle<F>>) {
        let (Volume { problem, course, .. }, lanes) = (&self.volume, own.len());
        let (mut paths, mut headings) = ([Path::default(); MAX_LANES], [0; MAX_LANES]);
        for lane in 0..lanes {
            let place = (self.first[1] + own.start + lane, self.first[2] + run);
            let (row, column) = if course.lanes_along_rows { place } else { (place.1, place.0) };
            let direction = rays.direction.at(row, column);
            if dominant_axis(&direction) == course.slab {
                headings[lane] = if direction[course.slab] > 0.0 { 1 } else { -1 };
                paths[lane] = Path::new(problem, &rays.origin.at(row, column), &direction, course.axes());
            }
        }
        let next = |over: &OverDetector| if course.lanes_along_rows { over.per_column } else { over.per_row };
        let onward = (next(&rays.origin) + next(&rays.direction))[course.axes()[1]].signum() as isize;
        let mut first = 0;
        while first < lanes {
            let mut count = headings[first..lanes].iter().take_while(|&&heading| heading == headings[first]).count();
            if headings[first] != 0 {
                let pixel = [rays.image - self.first[0], own.start + first, run];
                bundles.push(loop {
                    match self.volume.bundle(&paths[first..first + count], pixel, onward) {
                        Some(bundle) => break bundle,
                        None => count = count.div_ceil(2),
                    }
                });
            }
            first += count;
        }
    }
}

impl Volume<'_> {
    /// `None` if the rays lie too far apart. One ray never does.
    #[inline(always)]
    fn bundle<F: Floats>(&self, paths: &[Path], pixel: [usize; 3], onward: isize) -> Option<Bundle<F>> {
        let ([_, across, along], lead, last) = (self.course.axes(), paths[0], paths.len() - 1);
        let slabs = Path::slabs_between([&lead, &paths[last]], [self.problem.sides[across], self.problem.sides[along]]);
        let apart = |path: &Path, slab: usize, axis: usize| path.at(slab)[axis] - lead.at(slab)[axis];
        let ends = slabs.clone().next().into_iter().chain(slabs.clone().next_back());
        let width = |axis| ends.clone().map(|slab| apart(&paths[last], slab, axis).abs()).fold(0.0, f64::max);
        let margin = 2.0 * f64::from(ROUNDING);
        if width(0) + margin >= (MAX_LINES - 2) as f64 || width(1) + margin >= (2 * F::LANES - 2) as f64 {
            return None;
        }

        let (mut offsets, mut slopes, mut lengths) = ([[0.0; MAX_LANES]; 2], [[0.0; MAX_LANES]; 2], [0.0; MAX_LANES]);
        for (lane, path) in paths.iter().enumerate() {
            lengths[lane] = path.length as f32 * self.problem.scale;
            for axis in 0..2 {
                offsets[axis][lane] = apart(path, slabs.start, axis) as f32;
                slopes[axis][lane] = (path.slope[axis] - lead.slope[axis]) as f32;
            }
        }
        Some(Bundle {
            pixel,
            count: paths.len(),
            lead,
            is_level: width(0) < 1e-6,
            onward,
            slabs,
            offsets: [F::load(&offsets[0]), F::load(&offsets[1])],
            slopes: [F::load(&slopes[0]), F::load(&slopes[1])],
            last: [0, 1].map(|axis| [offsets[axis][last], slopes[axis][last]]),
            lengths: F::load(&lengths),
            sums: F::splat(0.0),
        })
    }

    /// Here the lanes are the slabs from `first` on.
    #[inline(always)]
    fn locate<F: Floats>(&self, bundle: &Bundle<F>, first: usize, starts: &mut Starts) {
        let last_table = self.problem.sides[self.course.along] + GAP;
        let limits = [(BORDER, -(MAX_LINES as f32), 1e9), (GAP, 0.0, last_table as f32)];
        let steps = F::counting() + F::splat((first - bundle.slabs.start) as f32);
        for (axis, (before, lowest, highest)) in limits.into_iter().enumerate() {
            let (at, [offset, slope]) = (bundle.lead.at(first)[axis], bundle.last[axis]);
            let lead =
                F::counting().mul_add(F::splat(bundle.lead.slope[axis] as f32), F::splat((at - at.floor()) as f32));
            let last = lead + steps.mul_add(F::splat(slope), F::splat(offset));
            let start = if bundle.is_level && axis == 0 { lead } else { lead.min(last) - F::splat(ROUNDING) }.floor();
            (lead - start).store(&mut starts.leads[axis]);
            let place = start + F::splat(at.floor() as f32 + before as f32);
            place.clamp(lowest, highest).store_ints(&mut starts.firsts[axis]);
            if axis == 0 {
                (lead.max(last) - start + F::splat(2.0 + ROUNDING)).store_ints(&mut starts.lines);
            }
        }
    }

    #[inline(always)]
    fn add<F: Floats>(&self, bundle: &mut Bundle<F>, slabs: Range<usize>, starts: &Starts) {
        /// The line that a bundle this far on will read is fetched now.
        const LINES_AHEAD: isize = 4;
        let ([slab_stride, line_stride, _], [_, across, _]) = (self.strides, self.course.axes());
        let last_line = (self.problem.sides[across] + BORDER) as i32;
        let (first_slab, [first_lines, tables]) = ((slabs.start + BORDER) * slab_stride, &starts.firsts);
        let onward = bundle.onward * LINES_AHEAD * line_stride as isize;
        let (one, mut sums) = (F::splat(1.0), bundle.sums);
        let first_step = F::splat((slabs.start - bundle.slabs.start) as f32);
        let spread = [
            first_step.mul_add(bundle.slopes[0], bundle.offsets[0]),
            first_step.mul_add(bundle.slopes[1], bundle.offsets[1]),
        ];
        // A slightly rolled bundle mostly lies between two lines. The slabs where it does not are noted for later.
        let (mut wide, mut wide_count) = ([0; MAX_LANES], 0);
        for (k, (&line, &start)) in first_lines.iter().zip(tables).enumerate().take(slabs.len()) {
            let in_slab = first_slab + k * slab_stride + start as usize;
            let first = in_slab + line.max(0).min(last_line) as usize * line_stride;
            prefetch(self.packed, (first + F::LANES).wrapping_add_signed(onward));
            let lines = &self.packed[first..first + line_stride + 2 * F::LANES];
            let (near, far) = (table::<F>(lines), table::<F>(&lines[line_stride..]));
            let (share, place) = bundle.at(k, spread, starts);
            if bundle.is_level {
                let share = F::splat(starts.leads[0][k]);
                let blend = [(far[0] - near[0]).mul_add(share, near[0]), (far[1] - near[1]).mul_add(share, near[1])];
                sums = sums + place.interpolate_in(blend);
            } else {
                let own = place.interpolate_in(near) * (one - share).max(F::splat(0.0));
                sums = sums + place.interpolate_in(far).mul_add((share - one).hat(), own);
                wide[wide_count % MAX_LANES] = k;
                wide_count += usize::from(starts.lines[k] > 2);
            }
        }
        for &k in &wide[..wide_count] {
            let (share, place) = bundle.at(k, spread, starts);
            let in_slab = first_slab + k * slab_stride + tables[k] as usize;
            for line in 2..starts.lines[k] {
                let first = in_slab + (first_lines[k] + line).max(0).min(last_line) as usize * line_stride;
                let values = place.interpolate_in(table(&self.packed[first..]));
                sums = values.mul_add((share - F::splat(line as f32)).hat(), sums);
            }
        }
        bundle.sums = sums;
    }
}

impl<F: Floats> Bundle<F> {
    /// Where the rays lie among their lines and in their tables, `k` slabs after they were spread like this.
    #[inline(always)]
    fn at(&self, k: usize, spread: [F; 2], starts: &Starts) -> (F, F) {
        let steps = F::splat(k as u8 as f32);
        (
            steps.mul_add(self.slopes[0], spread[0]) + F::splat(starts.leads[0][k]),
            steps.mul_add(self.slopes[1], spread[1]) + F::splat(starts.leads[1][k]),
        )
    }
}

#[inline(always)]
fn table<F: Floats>(line: &[f32]) -> [F; 2] {
    let line = &line[..2 * F::LANES];
    [F::load(line), F::load(&line[F::LANES..])]
}
