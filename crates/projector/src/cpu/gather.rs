//! The transpose for any pose. A vector of voxels falls within two vectors' worth of each detector line that it crosses.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use rayon::prelude::*;

use super::boxes;
use crate::gather::{Form, Pass, Shadow};
use crate::path::dominant_axis;
use crate::rays::Problem;
use crate::sweep::ENOUGH_LANES;

/// A task has a square of this many vectors each way.
const SIDE: usize = 32;

/// Zeros before each packed line, which also follow the line before.
const GAP: usize = 2 * MAX_LANES;

const PASSES: usize = 32;

pub(super) struct Gather {
    passes: Vec<Lined>,
    /// The volume's axes that a tile's outer side, its inner side and the lanes lie along.
    axes: [usize; 3],
}

/// A pass, and which of the detector's two directions its packed lines run along: 0 for a row, 1 for a column.
struct Lined {
    pass: Pass,
    along: usize,
}

/// The floats of one packed pass, whichever way its lines run.
pub(super) fn packed_length([rows, columns]: [usize; 2]) -> usize {
    rows * columns + GAP * (rows.max(columns) + 2)
}

impl Gather {
    /// `None` if a source is close, or the voxels are so much wider than the pixels that scattering is quicker.
    pub(super) fn new(simd: SimdLevel, problem: &Problem) -> Option<Self> {
        const MOST_REACH: f64 = 4.0;
        let axes = if problem.sides[2] >= ENOUGH_LANES { [1, 0, 2] } else { [2, 1, 0] };
        let most_step = (2 * simd.lanes() - 3) as f64 / (simd.lanes() - 1) as f64;
        let lined = |pass: Pass| {
            let shadow = Shadow::new(&pass.map, [0.0; 3], problem.sides);
            let [columns, rows] = shadow.steps.map(|steps| steps[axes[2]]);
            let suits = columns.max(rows) < most_step && pass.reach(&shadow).iter().all(|&reach| reach < MOST_REACH);
            suits.then_some(Lined { pass, along: usize::from(rows > columns) })
        };
        Some(Self { passes: Pass::all(problem)?.into_iter().map(lined).collect::<Option<_>>()?, axes })
    }

    /// Adds to the volume. `packed` must hold one pass or more.
    pub(super) fn apply(
        &self,
        simd: SimdLevel,
        problem: &Problem,
        projections: ArrayView3<'_, f32>,
        packed: &mut [f32],
        mut volume: ArrayViewMut3<'_, f32>,
    ) {
        let length = packed_length(problem.detector);
        for passes in self.passes.chunks(PASSES.min(packed.len() / length)) {
            packed.par_chunks_mut(length).zip(passes).for_each(|(packed, lined)| {
                lined.pack(problem, projections.index_axis(Axis(0), lined.pass.rays.image), packed);
            });
            let tasks =
                boxes(volume.view_mut().permuted_axes(self.axes.map(|axis| 2 - axis)), [SIDE, SIDE, simd.lanes()]);
            let packed = &*packed;
            tasks.into_par_iter().for_each(|(first, voxels)| {
                simd.run(Tile { detector: problem.detector, axes: self.axes, passes, packed, first, voxels });
            });
        }
    }
}

impl Lined {
    fn pack(&self, problem: &Problem, image: ArrayView2<'_, f32>, packed: &mut [f32]) {
        let (Pass { rays, axis, pace, .. }, lines) =
            (&self.pass, if self.along == 0 { image } else { image.reversed_axes() });
        packed.fill(0.0);
        for (line, (pixels, packed)) in lines.outer_iter().zip(packed.chunks_mut(GAP + lines.ncols())).enumerate() {
            for (place, (&value, packed)) in pixels.iter().zip(&mut packed[GAP..]).enumerate() {
                let (row, column) = if self.along == 0 { (line, place) } else { (place, line) };
                let (direction, pace) =
                    (rays.direction.at(row, column), pace[0] + pace[1] * column as f64 + pace[2] * row as f64);
                if dominant_axis(&direction) == *axis && pace > 0.0 {
                    let gain =
                        direction.component_mul(&problem.voxel_size).norm() / (direction[*axis].abs() * pace * pace);
                    *packed = value * (gain as f32 * problem.scale);
                }
            }
        }
    }
}

struct Tile<'a> {
    detector: [usize; 2],
    axes: [usize; 3],
    passes: &'a [Lined],
    packed: &'a [f32],
    /// `[outer, inner, lane]`, as are the voxels' axes.
    first: [usize; 3],
    voxels: ArrayViewMut3<'a, f32>,
}

/// A form within a tile.
#[derive(Clone, Copy)]
struct Local<F> {
    in_lanes: F,
    per_outer: f32,
    per_inner: f32,
}

impl<F: Floats> Local<F> {
    #[inline(always)]
    fn new(form: Form, first: [f64; 3], axes: [usize; 3], lanes: F) -> Self {
        let start = form[3] + form[0] * first[0] + form[1] * first[1] + form[2] * first[2];
        let in_lanes = lanes.mul_add(F::splat(form[axes[2]] as f32), F::splat(start as f32));
        Self { in_lanes, per_outer: form[axes[0]] as f32, per_inner: form[axes[1]] as f32 }
    }

    #[inline(always)]
    fn at(&self, [outer, inner]: [f32; 2]) -> F {
        self.in_lanes + F::splat(outer * self.per_outer + inner * self.per_inner)
    }
}

/// A pass as one tile sees it. Pairs are along a packed line and from line to line, and count from `anchor`.
struct View<'a, F> {
    packed: &'a [f32],
    size: [isize; 2],
    anchor: [isize; 2],
    shadow: [Local<F>; 2],
    depth: Local<F>,
    misses: [[Local<F>; 2]; 2],
    pace: [f32; 3],
    reach: [f32; 2],
    taps: isize,
}

impl SimdKernel for Tile<'_> {
    #[inline(always)]
    fn run<F: Floats>(mut self) {
        let (outers, inners, _) = self.voxels.dim();
        let mut sums = vec![F::splat(0.0); outers * inners];
        for (lined, packed) in self.passes.iter().zip(self.packed.chunks(packed_length(self.detector))) {
            let Some(view) = self.view::<F>(lined, packed) else { continue };
            for (outer, sums) in sums.chunks_exact_mut(inners).enumerate() {
                for (inner, sum) in sums.iter_mut().enumerate() {
                    *sum = *sum + view.gather([outer as f32, inner as f32]);
                }
            }
        }
        for (voxels, sum) in self.voxels.rows_mut().into_iter().zip(sums) {
            voxels.into_iter().zip(sum.to_array()).for_each(|(voxel, sum)| *voxel += sum);
        }
    }
}

impl Tile<'_> {
    /// `None` if the tile falls off the detector.
    #[inline(always)]
    fn view<'p, F: Floats>(&self, Lined { pass, along }: &Lined, packed: &'p [f32]) -> Option<View<'p, F>> {
        let (mut first, mut sides, axes) = ([0.0; 3], [0; 3], self.axes);
        for (own, axis) in axes.into_iter().enumerate() {
            (first[axis], sides[axis]) = (self.first[own] as f64, self.voxels.len_of(Axis(own)));
        }
        let (shadow, size) = (Shadow::new(&pass.map, first, sides), [self.detector[1], self.detector[0]]);
        if (0..2).any(|direction| shadow.high[direction] < 0.0 || shadow.low[direction] > (size[direction] - 1) as f64)
        {
            return None;
        }
        let anchor = [0, 1].map(|direction| ((shadow.low[direction] + shadow.high[direction]) / 2.0).round());
        let (map, [one, other]) = (pass.map.with_first_pixel(anchor[1], anchor[0]), [*along, 1 - along]);
        let (forms, reach) = ([map.column, map.row], pass.reach(&shadow));
        // Lanes past the volume repeat its last voxel.
        let lanes = F::counting().min(F::splat((sides[axes[2]] - 1) as f32));
        let [first_misses, second_misses] = pass.misses;
        let pace = pass.pace[0] + pass.pace[1] * anchor[0] + pass.pace[2] * anchor[1];
        Some(View {
            packed,
            size: [size[one] as isize, size[other] as isize],
            anchor: [anchor[one] as isize, anchor[other] as isize],
            shadow: [Local::new(forms[one], first, axes, lanes), Local::new(forms[other], first, axes, lanes)],
            depth: Local::new(map.depth, first, axes, lanes),
            misses: [
                [
                    Local::new(first_misses[one], first, axes, lanes),
                    Local::new(first_misses[other], first, axes, lanes),
                ],
                [
                    Local::new(second_misses[one], first, axes, lanes),
                    Local::new(second_misses[other], first, axes, lanes),
                ],
            ],
            pace: [pace as f32, pass.pace[1 + one] as f32, pass.pace[1 + other] as f32],
            reach: [reach[one] as f32, reach[other] as f32],
            taps: (2.0 * reach[one] - 1e-6).ceil() as isize,
        })
    }
}

impl<F: Floats> View<'_, F> {
    #[inline(always)]
    fn gather(&self, voxel: [f32; 2]) -> F {
        let (zero, inverse) = (F::splat(0.0), F::splat(1.0) / self.depth.at(voxel));
        let (place, line) = (self.shadow[0].at(voxel) * inverse, self.shadow[1].at(voxel) * inverse);
        let first_taps = (place + F::splat(1.0 - self.reach[0])).floor();
        let ([start, _], [low, high]) = (first_taps.ends(), line.ends());
        let first_line = ((low - self.reach[1]).floor() as i32 as isize + 1).max(-self.anchor[1]);
        let end_line = ((high + self.reach[1]).ceil() as i32 as isize).min(self.size[1] - self.anchor[1]);
        let (in_table, table) =
            ((first_taps - F::splat(start)).max(zero), start as i32 as isize + self.anchor[0] + GAP as isize);

        // The pace and the two misses, and their steps.
        let [one, other] = &self.misses;
        let per_tap = [F::splat(self.pace[1]), one[0].at(voxel), other[0].at(voxel)];
        let per_line = [F::splat(self.pace[2]), one[1].at(voxel), other[1].at(voxel)];
        let (to_tap, to_line) = (first_taps - place, F::splat(first_line as f32) - line);
        let mut in_line = [
            first_taps.mul_add(per_tap[0], F::splat(self.pace[0] + self.pace[2] * first_line as f32)),
            to_tap.mul_add(per_tap[1], to_line * per_line[1]),
            to_tap.mul_add(per_tap[2], to_line * per_line[2]),
        ];
        let (pitch, mut sum) = (GAP as isize + self.size[0], zero);
        for line in first_line + self.anchor[1]..end_line + self.anchor[1] {
            let mut at_tap = in_line;
            for table in table..table + self.taps {
                let pixels = &self.packed[(line * pitch + table.clamp(0, pitch)) as usize..][..2 * F::LANES];
                let [value, _] = in_table.neighbours_in([F::load(pixels), F::load(&pixels[F::LANES..])]);
                let [pace, one, other] = at_tap;
                sum = ((pace - one.abs()).max(zero) * (pace - other.abs()).max(zero)).mul_add(value, sum);
                at_tap = plus(at_tap, per_tap);
            }
            in_line = plus(in_line, per_line);
        }
        sum
    }
}

#[inline(always)]
fn plus<F: Floats>(a: [F; 3], b: [F; 3]) -> [F; 3] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}
