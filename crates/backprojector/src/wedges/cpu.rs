//! Heights lie in the lanes. A task sums a band of cells, each in a buffer that stays in its cache.

use std::f64::consts::PI;
use std::ops::Range;

use ndarray::{ArrayView3, ArrayViewMut3, Axis, Zip, s};
use radonite_device::simd::{Floats, MAX_LANES, SimdKernel, SimdLevel};
use radonite_geometry::{Slant, Wedge};
use rayon::prelude::*;

use super::reference::{backproject_wedges, for_each_tap};
use super::{CELL, Forms, Problem, evaluate};
use crate::cpu::Along;
use crate::cpu::lines::{BORDER, GAP, Lines};
use crate::cpu::strip::{MAX_STEP, Strip, VECTORS};
use crate::{Pulse, with_vectors};

const MEMBERS: usize = CELL * CELL;

/// The cells along each side of a tile, whose windows in a group of wedges stay in the cache.
const TILE: usize = 4;
const GROUP: usize = 32;

pub(super) const BYTES_PER_THREAD: usize = size_of::<f32>() * TILE * TILE * MEMBERS * VECTORS * MAX_LANES;

/// The place of each of a cell's voxel columns, from its middle.
const ACROSS_X: [f32; MEMBERS] =
    [-1.5, -0.5, 0.5, 1.5, -1.5, -0.5, 0.5, 1.5, -1.5, -0.5, 0.5, 1.5, -1.5, -0.5, 0.5, 1.5];
const ACROSS_Y: [f32; MEMBERS] =
    [-1.5, -1.5, -1.5, -1.5, -0.5, -0.5, -0.5, -0.5, 0.5, 0.5, 0.5, 0.5, 1.5, 1.5, 1.5, 1.5];

/// Whether a cell is small enough beside the helix for its rays' turns to follow from that of its middle.
pub(super) fn takes_columns(problem: &Problem) -> bool {
    const WIDEST_VOXEL_RADII: f64 = 0.05;
    let [_, height, width] = problem.grid.voxel_size();
    problem.cell == CELL && height.max(width) * problem.wedge.helix.curvature < WIDEST_VOXEL_RADII
}

pub(super) fn add(
    simd: SimdLevel,
    problem: &Problem,
    views: &Range<usize>,
    (filtered, packed): (ArrayView3<'_, f32>, &mut [f32]),
    mut volume: ArrayViewMut3<'_, f32>,
    pulse: &Pulse,
) {
    let slices = problem.slices(views);
    let mut reached = volume.slice_mut(s![slices.clone(), .., ..]);
    if !takes_columns(problem) {
        return Zip::indexed(reached).par_for_each(|(z, y, x), value| {
            if !pulse.goes_on_with(1) {
                return;
            }
            let pixel = |[view, row, column]: [usize; 3]| filtered[[view - views.start, row, column]].into();
            let voxel = [slices.start + z, y, x];
            *value += backproject_wedges(&problem.wedge, &problem.grid, (views.clone(), voxel), pixel) as f32;
        });
    }
    let (lines, run) = (&Lines::pack(filtered, Along::Z, packed), VECTORS * simd.lanes());
    reached.axis_chunks_iter_mut(Axis(0), run).into_par_iter().enumerate().for_each(|(z, mut slab)| {
        slab.axis_chunks_iter_mut(Axis(1), TILE * CELL).into_par_iter().enumerate().for_each(|(y, band)| {
            let first = [slices.start + z * run, y * TILE * CELL];
            simd.run(Band { wedge: &problem.wedge, forms: problem.forms(views), lines, first, band, pulse });
        });
    });
}

pub(super) fn add_transposed(
    problem: &Problem,
    views: &Range<usize>,
    volume: ArrayView3<'_, f32>,
    mut filtered: ArrayViewMut3<'_, f32>,
) {
    filtered.outer_iter_mut().into_par_iter().enumerate().for_each(|(index, mut image)| {
        let view = views.start + index;
        let slices = problem.slices(&(view..view + 1));
        for ((z, y, x), &value) in volume.slice(s![slices.clone(), .., ..]).indexed_iter() {
            let add = |pixel: [usize; 2], weight: f64| image[pixel] += weight as f32 * value;
            for_each_tap(&problem.wedge, &problem.grid, view, [slices.start + z, y, x], add);
        }
    });
}

struct Band<'a> {
    wedge: &'a Wedge,
    forms: &'a [Forms],
    lines: &'a Lines<'a>,
    /// Its first slice and its first line.
    first: [usize; 2],
    band: ArrayViewMut3<'a, f32>,
    pulse: &'a Pulse,
}

/// A wedge as the middle of a cell sees it, in the band's first slice.
struct Cell<'a> {
    forms: &'a Forms,
    column: f64,
    ahead: f64,
    height: f64,
    slant: Slant,
}

impl SimdKernel for Band<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        with_vectors!(self.band.dim().0.div_ceil(F::LANES), self.sum::<F>())
    }
}

impl Band<'_> {
    #[inline(always)]
    fn sum<F: Floats, const N: usize>(mut self) {
        let ((_, height, width), run, view_length) = (self.band.dim(), N * F::LANES, self.lines.layout.length());
        let mut sums = vec![0.0; TILE * TILE * MEMBERS * run];
        for left in (0..width).step_by(TILE * CELL) {
            if !self.pulse.goes_on_with(self.band.dim().0 * height * (TILE * CELL).min(width - left)) {
                return;
            }
            sums.fill(0.0);
            for (group, forms) in self.forms.chunks(GROUP).enumerate() {
                for (index, sums) in sums.chunks_exact_mut(MEMBERS * run).enumerate() {
                    let (x, y) = (left + index % TILE * CELL, index / TILE * CELL);
                    if x >= width || y >= height {
                        continue;
                    }
                    let middle = [x as f64 + 1.5, (self.first[1] + y) as f64 + 1.5, self.first[0] as f64];
                    for (view, forms) in forms.iter().enumerate() {
                        let image = &self.lines.packed[(group * GROUP + view) * view_length..][..view_length];
                        self.add_wedge::<F, N>(&self.cell(forms, middle), image, sums);
                    }
                }
            }
            let mut tile = self.band.slice_mut(s![.., .., left..width.min(left + TILE * CELL)]);
            for ((z, y, x), value) in tile.indexed_iter_mut() {
                *value += sums[((y / CELL * TILE + x / CELL) * MEMBERS + y % CELL * CELL + x % CELL) * run + z];
            }
        }
    }

    #[inline(always)]
    fn cell<'f>(&self, forms: &'f Forms, middle: [f64; 3]) -> Cell<'f> {
        let [column, ahead, height] = [forms.column, forms.ahead, forms.height].map(|form| evaluate(form, middle));
        Cell {
            forms,
            column,
            ahead,
            height,
            slant: self.wedge.slant(self.wedge.first[1] + column * self.wedge.steps[1]),
        }
    }

    /// As `Wedge::share`, for each slice. `None` if all are zero.
    #[inline(always)]
    fn shares<F: Floats, const N: usize>(&self, cell: &Cell<'_>) -> Option<[F; N]> {
        let ([row_taper, end_taper], [since_start, until_end]) = (Wedge::TAPERS, cell.forms.from_ends);
        let (rise, per_slice) = (self.wedge.helix.rise / self.wedge.steps[0], cell.forms.height[2]);
        let [below, above] = self.wedge.edges().map(|edge| edge / self.wedge.steps[0]);
        let (middle, half_height, half_turn) = (below.midpoint(above), (above - below) / 2.0, PI / end_taper);
        let half_run = per_slice * (N * F::LANES - 1) as f64 / 2.0;
        let (mut own, mut totals) = (None, [F::splat(Wedge::LIMITS[2] as f32); N]);
        for (parity, side) in [(0.0, 1.0), (1.0, -1.0)] {
            let (scale, height) =
                (cell.slant.magnification(side * cell.ahead), cell.height - side * rise * cell.slant.turn);
            let centre = (height + half_run - middle / scale) / (PI * rise);
            let reach = (half_height / scale + half_run.abs()) / (PI * rise.abs());
            let (first, last) =
                ((centre - reach).max(-since_start / half_turn), (centre + reach).min(until_end / half_turn));
            if parity == 0.0 && !(first..=last).contains(&0.0) {
                return None;
            }
            let mut half_turns = parity + 2.0 * ((first - parity) / 2.0).ceil();
            while half_turns <= last {
                let from_end = (since_start + half_turns * half_turn).min(until_end - half_turns * half_turn);
                let of_ends = taper(F::splat(from_end as f32));
                let start = ((height - half_turns * PI * rise) * scale - middle) / half_height;
                let (step, mut weights) = (per_slice * scale / half_height, totals);
                for k in 0..N {
                    let first = F::splat((start + step * (k * F::LANES) as f64) as f32);
                    let inside = F::splat(1.0) - F::counting().mul_add(F::splat(step as f32), first).abs();
                    weights[k] = taper(inside * F::splat(row_taper.recip() as f32)) * of_ends;
                    totals[k] = totals[k] + weights[k];
                }
                if half_turns == 0.0 {
                    own = Some(weights);
                }
                half_turns += 2.0;
            }
        }
        let mut shares = own?;
        for k in 0..N {
            shares[k] = shares[k] / totals[k];
        }
        Some(shares)
    }

    #[inline(always)]
    fn add_wedge<F: Floats, const N: usize>(&self, cell: &Cell<'_>, image: &[f32], sums: &mut [f32]) {
        let (layout, reach) =
            (self.lines.layout, 1.0 + 1.5 * (cell.forms.column[0].abs() + cell.forms.column[1].abs()));
        if !(-reach..layout.lines as f64 + reach).contains(&cell.column) {
            return;
        }
        let Some(shares) = self.shares::<F, N>(cell) else { return };
        let mut strip = Strip::default();
        for first in (0..MEMBERS).step_by(F::LANES) {
            let (columns, rows, steps) = self.place::<F>(cell, first);
            let anchor = cell.column.floor();
            let columns = columns + F::splat((cell.column - anchor) as f32);
            let sums = sums[first * N * F::LANES..].chunks_exact_mut(N * F::LANES).take(F::LANES);
            let all_steps = &steps.to_array()[..F::LANES];
            let extremes =
                all_steps.iter().fold([f32::MAX, f32::MIN], |[low, high], &step| [low.min(step), high.max(step)]);
            if extremes[1].max(-extremes[0]) >= MAX_STEP as f32 {
                let places = [columns + F::splat(anchor as f32), rows, steps].map(F::to_array);
                sums.enumerate()
                    .for_each(|(member, sums)| self.add_steep(image, places.map(|of| of[member]), &shares, sums));
                continue;
            }
            strip.expect_steps::<F, N>(&extremes);
            strip.locate_lines(columns, F::splat(1.0), anchor as f32 + BORDER as f32, layout.lines + BORDER);
            strip.locate_places::<F, N>(rows, steps, 0.0, layout.pitch());
            for (member, sums) in sums.enumerate() {
                let mut samples = [F::splat(0.0); N];
                let line = image[strip.line[member] as usize * layout.pitch()..].as_ptr();
                // SAFETY: the image is a whole packed view, to whose layout the indices were clamped.
                unsafe { strip.add(member, line, layout.pitch(), &mut samples) };
                for k in 0..N {
                    samples[k].mul_add(shares[k], F::load(&sums[k * F::LANES..])).store(&mut sums[k * F::LANES..]);
                }
            }
        }
    }

    /// For the members from `first` on: the columns past the middle's, the first slice's rows, and their steps.
    #[inline(always)]
    fn place<F: Floats>(&self, cell: &Cell<'_>, first: usize) -> (F, F, F) {
        let (wedge, forms, one) = (self.wedge, cell.forms, F::splat(1.0));
        let (x, y) = (F::load(&ACROSS_X[first..]), F::load(&ACROSS_Y[first..]));
        let columns = x.mul_add(F::splat(forms.column[0] as f32), y * F::splat(forms.column[1] as f32));
        let ahead = x.mul_add(
            F::splat(forms.ahead[0] as f32),
            y.mul_add(F::splat(forms.ahead[1] as f32), F::splat(cell.ahead as f32)),
        );
        let sine_of_middle = ((wedge.first[1] + cell.column * wedge.steps[1]) * wedge.helix.curvature) as f32;
        let sine = columns.mul_add(F::splat((wedge.steps[1] * wedge.helix.curvature) as f32), F::splat(sine_of_middle));
        let sine = sine.clamp(-Wedge::LIMITS[0] as f32, Wedge::LIMITS[0] as f32);
        let reach = (one - sine * sine).sqrt();
        // The sine of the small angle from the middle's turn, and then that angle.
        let further = sine * F::splat(cell.slant.reach as f32) - reach * F::splat(sine_of_middle);
        let further = further * (further * further).mul_add(F::splat(1.0 / 6.0), one);
        let rise = wedge.helix.rise / wedge.steps[0];
        let height = further.mul_add(F::splat(-rise as f32), F::splat((cell.height - rise * cell.slant.turn) as f32));
        let stretch = (one / reach - one).mul_add(F::splat(wedge.flatness as f32), one);
        let scale = stretch / (reach + ahead).max(F::splat(Wedge::LIMITS[1] as f32));
        let rows = height.mul_add(scale, F::splat((-wedge.first[0] / wedge.steps[0]) as f32));
        (columns, rows, scale * F::splat(forms.height[2] as f32))
    }

    /// One column of voxels whose slices lie too many rows apart for a strip.
    #[inline(always)]
    fn add_steep<F: Floats, const N: usize>(
        &self,
        image: &[f32],
        [column, first_row, step]: [f32; 3],
        shares: &[F; N],
        sums: &mut [f32],
    ) {
        let (layout, left) = (self.lines.layout, column.floor());
        if !(-1.0..layout.lines as f32).contains(&left) {
            return;
        }
        let line = &image[(left + BORDER as f32) as usize * layout.pitch() + GAP - 1..];
        let between = |from: f32, to: f32, share: f32| from + (to - from) * share;
        let along = |place: usize| between(line[place], line[place + layout.pitch()], column - left);
        for (k, sums) in sums.chunks_exact_mut(F::LANES).enumerate() {
            for (lane, (sum, share)) in sums.iter_mut().zip(shares[k].to_array()).enumerate() {
                let place = first_row + 1.0 + step * (k * F::LANES + lane) as f32;
                if (0.0..layout.places as f32 + 1.0).contains(&place) {
                    *sum += share
                        * between(along(place as usize), along(place as usize + 1), place - (place as usize) as f32);
                }
            }
        }
    }
}

#[inline(always)]
fn taper<F: Floats>(x: F) -> F {
    let x = x.clamp(0.0, 1.0);
    x * x * x.mul_add(F::splat(-2.0), F::splat(3.0))
}
