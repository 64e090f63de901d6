//! Between a plane and the detector, in two passes: up the plane's columns, and across the detector's lines.
//!
//! Between them the values are `[column of the plane][line]`. In each pass the lanes are neighbours that are resampled
//! nearly alike, so that nothing is gathered.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use rayon::prelude::*;

use crate::planes::plane::Plane;
use crate::planes::warp::{REACH, Warp};

const LANES_PER_TASK: usize = 128;

/// The floats from one column's lines to the next one's.
pub(super) fn pitch(lines: usize) -> usize {
    (lines.div_ceil(MAX_LANES) | 1) * MAX_LANES
}

fn as_lines<'a>(plane: &Plane, lines: &'a mut [f32]) -> ArrayViewMut2<'a, f32> {
    let (width, count) = (plane.size[0] as usize, plane.detector[1] as usize);
    let all = ArrayViewMut2::from_shape((width, pitch(count)), lines).expect("the slice holds this many");
    all.slice_move(s![.., ..count])
}

/// The axes of a `[row, column]` projection as `[pixel, line]`.
fn detector_axes(plane: &Plane) -> [usize; 2] {
    if plane.strides == [1, plane.detector[0]] { [1, 0] } else { [0, 1] }
}

/// Adds an `[up, across]` image of the plane to the pixels.
pub(super) fn average(
    simd: SimdLevel,
    plane: &Plane,
    image: ArrayView2<'_, f32>,
    lines: &mut [f32],
    pixels: ArrayViewMut2<'_, f32>,
) {
    let mut lines = as_lines(plane, lines);
    pass(simd, plane, Step::AverageUp, image, lines.view_mut().reversed_axes());
    pass(simd, plane, Step::AverageAcross, lines.view(), pixels.permuted_axes(detector_axes(plane)));
}

/// The transpose, which overwrites the image.
pub(super) fn spread(
    simd: SimdLevel,
    plane: &Plane,
    pixels: ArrayView2<'_, f32>,
    lines: &mut [f32],
    image: ArrayViewMut2<'_, f32>,
) {
    let mut lines = as_lines(plane, lines);
    pass(simd, plane, Step::SpreadAcross, pixels.permuted_axes(detector_axes(plane)), lines.view_mut());
    pass(simd, plane, Step::SpreadUp, lines.t(), image);
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    AverageUp,
    AverageAcross,
    SpreadAcross,
    SpreadUp,
}

/// Both arrays are `[place, lane]`.
fn pass(simd: SimdLevel, plane: &Plane, step: Step, from: ArrayView2<'_, f32>, mut to: ArrayViewMut2<'_, f32>) {
    let parts = to.axis_chunks_iter_mut(Axis(1), LANES_PER_TASK).into_par_iter();
    parts.zip(from.axis_chunks_iter(Axis(1), LANES_PER_TASK)).enumerate().for_each(|(index, (to, from))| {
        simd.run(Pass { plane, step, first_lane: index * LANES_PER_TASK, from, to });
    });
}

struct Pass<'a, 'b> {
    plane: &'a Plane,
    step: Step,
    first_lane: usize,
    from: ArrayView2<'b, f32>,
    to: ArrayViewMut2<'b, f32>,
}

impl SimdKernel for Pass<'_, '_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let Self { plane, step, first_lane, from, mut to } = self;
        let (mut inputs, mut outputs) = (vec![F::splat(0.0); from.nrows()], vec![F::splat(0.0); to.nrows()]);
        let warp = if matches!(step, Step::AverageUp | Step::SpreadUp) { &plane.up } else { &plane.across };
        let strips = from.axis_chunks_iter(Axis(1), F::LANES).zip(to.axis_chunks_iter_mut(Axis(1), F::LANES));
        for (lane, (from, to)) in (first_lane..).step_by(F::LANES).zip(strips) {
            let strip = Strip::<F>::new(warp, lane, from.ncols());
            load(from, as_floats(&mut inputs), F::LANES);
            if step == Step::SpreadAcross {
                multiply_by_lengths(plane, lane, &mut inputs);
            }
            match step {
                Step::AverageUp | Step::AverageAcross => strip.average(&inputs, &mut outputs),
                Step::SpreadAcross | Step::SpreadUp => strip.spread(&inputs, &mut outputs),
            }
            if step == Step::AverageAcross {
                multiply_by_lengths(plane, lane, &mut outputs);
                store(as_floats(&mut outputs), F::LANES, to, |sum, value| *sum += value);
            } else {
                store(as_floats(&mut outputs), F::LANES, to, |old, value| *old = value);
            }
        }
    }
}

#[inline(always)]
fn as_floats<F: Floats>(vectors: &mut [F]) -> &mut [f32] {
    assert_eq!(size_of::<F>(), F::LANES * size_of::<f32>());
    // SAFETY: a vector is that many floats and nothing else.
    unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), vectors.len() * F::LANES) }
}

/// Copies a strip to `[place][lanes]`, along whichever of its axes is contiguous.
#[inline(always)]
fn load(from: ArrayView2<'_, f32>, to: &mut [f32], lanes: usize) {
    if from.ncols() == lanes && from.stride_of(Axis(1)) == 1 {
        for (to, from) in to.chunks_exact_mut(lanes).zip(from.outer_iter()) {
            to.copy_from_slice(from.to_slice().expect("the row is contiguous"));
        }
        return;
    }
    for (lane, from) in from.axis_iter(Axis(1)).enumerate() {
        to.chunks_exact_mut(lanes).enumerate().for_each(|(place, to)| to[lane] = from[place]);
    }
}

#[inline(always)]
fn store(from: &[f32], lanes: usize, mut to: ArrayViewMut2<'_, f32>, put: impl Fn(&mut f32, f32)) {
    if to.ncols() == lanes && to.stride_of(Axis(1)) == 1 {
        for (from, to) in from.chunks_exact(lanes).zip(to.outer_iter_mut()) {
            let to = &mut to.into_slice().expect("the row is contiguous")[..lanes];
            to.iter_mut().zip(from).for_each(|(to, &value)| put(to, value));
        }
        return;
    }
    for (lane, mut to) in to.axis_iter_mut(Axis(1)).enumerate() {
        from.chunks_exact(lanes).enumerate().for_each(|(place, from)| put(&mut to[place], from[lane]));
    }
}

/// By each ray's length per slab. The lanes are lines.
#[inline(always)]
fn multiply_by_lengths<F: Floats>(plane: &Plane, first_line: usize, pixels: &mut [F]) {
    let ([first, per_pixel, per_line], lines) = (plane.ray, F::counting() + F::splat(first_line as f32));
    let mut in_lines = [lines; 4];
    for (entry, in_lines) in in_lines.iter_mut().enumerate() {
        *in_lines = lines.mul_add(F::splat(per_line[entry]), F::splat(first[entry]));
    }
    for (pixel, value) in pixels.iter_mut().enumerate() {
        let mut ray = in_lines;
        for (entry, per_pixel) in ray.iter_mut().zip(per_pixel) {
            *entry = *entry + F::splat(pixel as f32 * per_pixel);
        }
        let [x, y, z, depth] = ray;
        *value = *value * x.mul_add(x, y.mul_add(y, z * z)).sqrt() / depth;
    }
}

/// A vector's worth of lanes of a warp.
struct Strip<F> {
    warp: Warp,
    /// Those past the last lane repeat it.
    lanes: F,
    last_lane: f64,
    cubic: [F; 4],
}

/// Where two pixels or lines meet.
#[derive(Clone, Copy)]
struct Edge<F> {
    /// Places before `first` count wholly in the running sum, and those from `end` on not at all.
    first: isize,
    end: isize,
    /// Counted from `first`.
    at: F,
}

impl<F: Floats> Strip<F> {
    #[inline(always)]
    fn new(warp: &Warp, first_lane: usize, count: usize) -> Self {
        let blur = warp.blur as f32;
        let [linear, cubed, beyond, beyond_cubed] = [1.25 - blur / 2.0, blur / 1.5 - 1.0, 0.5 - blur / 2.0, 1.5 - blur];
        Self {
            warp: warp.counted_from(0.0, first_lane as f64),
            lanes: F::counting().min(F::splat((count - 1) as f32)),
            last_lane: (count - 1) as f64,
            cubic: [F::splat(linear), F::splat(cubed), F::splat(beyond), F::splat(beyond_cubed)],
        }
    }

    /// That before pixel or line `k`.
    #[inline(always)]
    fn edge(&self, k: usize) -> Edge<F> {
        let (warp, k) = (&self.warp, k as f64 - 0.5);
        let ([above, below], last) = (warp.forms(k, 0.0), warp.at(k, self.last_lane));
        let (inverse, start) = (below.recip(), above / below);
        let (low, high) = if start < last { (start, last) } else { (last, start) };
        let first = (low - REACH).ceil();
        let above_per_lane = (warp.above[2] + warp.above[3] * k - first * warp.below[2]) * inverse;
        let above = self.lanes.mul_add(F::splat(above_per_lane as f32), F::splat((start - first) as f32));
        let below = self.lanes.mul_add(F::splat((warp.below[2] * inverse) as f32), F::splat(1.0));
        Edge { first: first as i32 as isize, end: (high + REACH).ceil() as i32 as isize, at: above / below }
    }

    /// The share of a place in the running sum at an edge.
    #[inline(always)]
    fn share(&self, edge: &Edge<F>, place: usize) -> F {
        let [linear, cubed, beyond, beyond_cubed] = self.cubic;
        let past = (edge.at - F::splat((place as isize - edge.first) as f32)).clamp(-REACH as f32, REACH as f32);
        let excess = past - past.clamp(-0.5, 0.5);
        let inner = (past * past).mul_add(cubed, linear).mul_add(past, F::splat(0.5));
        excess.abs().mul_add(beyond_cubed, beyond).mul_add(excess * excess.abs(), inner)
    }

    #[inline(always)]
    fn average(&self, plane: &[F], means: &mut [F]) {
        let (mut before, mut sum_before) = (self.edge(0), F::splat(0.0));
        for k in 0..=means.len() {
            let (after, mut sum_after) = (self.edge(k), F::splat(0.0));
            for place in within(after.first..after.end, plane.len()) {
                sum_after = plane[place].mul_add(self.share(&after, place), sum_after);
            }
            if k > 0 {
                let (sign, mut sum) =
                    (F::splat(if after.first < before.first { -1.0 } else { 1.0 }), sum_after - sum_before);
                for place in within(before.first.min(after.first)..before.first.max(after.first), plane.len()) {
                    sum = plane[place].mul_add(sign, sum);
                }
                means[k - 1] = sum / width(&before, &after);
            }
            (before, sum_before) = (after, sum_after);
        }
    }

    #[inline(always)]
    fn spread(&self, values: &[F], plane: &mut [F]) {
        plane.fill(F::splat(0.0));
        let (mut before, mut density_before) = (self.edge(0), F::splat(0.0));
        for k in 0..=values.len() {
            let (mut after, mut density) = (before, F::splat(0.0));
            if k < values.len() {
                after = self.edge(k + 1);
                density = values[k] / width(&before, &after);
            }
            for place in within(before.first..before.end, plane.len()) {
                plane[place] = (density_before - density).mul_add(self.share(&before, place), plane[place]);
            }
            let sign = F::splat(if after.first < before.first { -1.0 } else { 1.0 });
            for place in within(before.first.min(after.first)..before.first.max(after.first), plane.len()) {
                plane[place] = density.mul_add(sign, plane[place]);
            }
            (before, density_before) = (after, density);
        }
    }
}

/// It is negative where the detector runs against the plane.
#[inline(always)]
fn width<F: Floats>(before: &Edge<F>, after: &Edge<F>) -> F {
    after.at - before.at + F::splat((after.first - before.first) as f32)
}

#[inline(always)]
fn within(places: Range<isize>, count: usize) -> Range<usize> {
    places.start.max(0) as usize..places.end.clamp(0, count as isize) as usize
}
