//! Soft bands. In a sinogram they look like the sample's own bends, so they are looked for in a slice.
//!
//! Half a turn makes half a ring of a band, whose slope along the radius is the same in every direction. The sample's
//! edges cross a circle in few places, so the median slope is the ring's. Its projection shows the band alone.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, ArrayView1, ArrayView2};
use radonite_device::Result;
use radonite_geometry::{Orbit, Scan};

use super::Finder;
use super::bump::{Bump, Candidate, clearest, ramp};
use crate::region::axis_column;

const GROUPS: usize = 64;
const DIRECTIONS: usize = 32;
/// The share of the half ring at each end that its streaks spoil.
const SPOILT_SHARE: f64 = 0.12;
/// The standard deviation of the narrowest band, in bins.
const NARROWEST: f32 = 1.5;
const WIDTH_PER_DEVIATION: f32 = 2.35;
/// Columns are binned until the widest band has fewer than twice this many.
const BINS_PER_BAND: usize = 16;

pub(super) struct Bands {
    groups: Vec<Vec<usize>>,
    /// The mean angle of each group.
    angles: Vec<f64>,
    bin: usize,
    /// In bins, like the radius of the slice and the width of the widest band.
    axis: f32,
    radius: usize,
    widest: usize,
    /// Each with its standard deviation.
    bumps: Vec<(f32, Bump)>,
}

/// What one half of the slice shows, by the distance from the axis.
struct Side {
    /// The projection of the median over all directions, and over each half of them.
    profiles: [Vec<f32>; 3],
    /// How far the median slope stands out from the spread of the directions.
    prominence: Vec<f32>,
}

impl Bands {
    /// `None` if the scan lacks half a turn, or the width allows no band.
    pub(super) fn new(scan: &Scan, widest: usize) -> Result<Option<Self>> {
        let angles = Orbit::fit(scan).angles;
        let direction = (angles[1] - angles[0]).sin().signum();
        let turned = |view: usize| (direction * (angles[view] - angles[0]) + 1e-9).rem_euclid(TAU);
        let mut groups = vec![Vec::new(); GROUPS];
        for view in (0..angles.len()).filter(|&view| turned(view) < PI) {
            groups[(turned(view) / PI * GROUPS as f64) as usize].push(view);
        }
        let has_half_turn = groups.chunks(GROUPS / 8).all(|eighth| eighth.iter().any(|group| !group.is_empty()));
        groups.retain(|group| !group.is_empty());
        let angles = groups
            .iter()
            .map(|group| group.iter().map(|&view| turned(view)).sum::<f64>() / group.len() as f64)
            .collect();

        let bin = (widest / BINS_PER_BAND).max(1);
        let (bins, widest) = (scan.shape()[2] / bin, widest / bin);
        let axis = ((axis_column(scan) + 0.5) / bin as f64 - 0.5) as f32;
        let radius = axis.min((bins - 1) as f32 - axis) as usize;
        let deviations = std::iter::successors(Some(NARROWEST), |deviation| Some(deviation * 2f32.powf(0.25)));
        let bump = |deviation: f32| {
            let reach = (3.0 * deviation).ceil() as i32 + 2;
            (deviation, Bump::new((-reach..=reach).map(|at| bell(at as f32 / deviation)).collect()))
        };
        let bumps = deviations.take_while(|deviation| WIDTH_PER_DEVIATION * deviation <= widest as f32).map(bump);
        let bumps: Vec<_> = bumps.filter(|(_, bump)| bump.shape.len() < radius).collect();
        Ok((has_half_turn && !bumps.is_empty()).then_some(Self { groups, angles, bin, axis, radius, widest, bumps }))
    }

    /// The slopes of the slice along each direction, outwards on the side of the higher columns and of the lower.
    fn slopes(&self, means: ArrayView2<'_, f32>) -> [Array2<f32>; 2] {
        let filtered: Vec<Vec<f32>> = means.outer_iter().map(|mean| ramp_filtered(&self.binned(mean))).collect();
        let weight = PI as f32 / filtered.len() as f32;
        [1.0, -1.0].map(|side| {
            let mut slopes = Array2::zeros((self.radius, DIRECTIONS));
            for (direction, mut slopes) in slopes.columns_mut().into_iter().enumerate() {
                let share = SPOILT_SHARE + (1.0 - 2.0 * SPOILT_SHARE) * (direction as f64 + 0.5) / DIRECTIONS as f64;
                let mut values = vec![0.0; self.radius + 1];
                for (row, angle) in filtered.iter().zip(&self.angles) {
                    let step = side * (angle - PI * share).cos() as f32;
                    for (distance, value) in values.iter_mut().enumerate() {
                        let at = self.axis + step * distance as f32;
                        let below = (at as usize).min(row.len() - 2);
                        *value += row[below] + (row[below + 1] - row[below]) * (at - below as f32);
                    }
                }
                slopes
                    .iter_mut()
                    .zip(values.windows(2))
                    .for_each(|(slope, pair)| *slope = weight * (pair[1] - pair[0]));
            }
            slopes
        })
    }

    fn binned(&self, row: ArrayView1<'_, f32>) -> Vec<f32> {
        row.exact_chunks(self.bin).into_iter().map(|bin| bin.sum() / self.bin as f32).collect()
    }
}

fn bell(deviations: f32) -> f32 {
    (-0.5 * deviations * deviations).exp()
}

/// With a window of about one bin's blur, and with its ends continued.
fn ramp_filtered(row: &[f32]) -> Vec<f32> {
    /// The kernel's tail beyond this gives only broad shading, which a band's fit ignores.
    const REACH: usize = 128;
    let plain = |at: usize| match at {
        0 => 0.25,
        _ if at % 2 == 1 => -(PI as f32 * at as f32).powi(-2),
        _ => 0.0,
    };
    let blurred = |at: usize| {
        [1.0, 4.0, 6.0, 4.0, 1.0]
            .iter()
            .zip(0..)
            .map(|(share, step)| share * plain((at + step).abs_diff(2)))
            .sum::<f32>()
            / 16.0
    };
    let padded = [&[row[0]; REACH][..], row, &[row[row.len() - 1]; REACH]].concat();
    let mut filtered = vec![0.0; row.len()];
    for (shift, values) in padded.windows(row.len()).enumerate() {
        let tap = blurred(shift.abs_diff(REACH));
        filtered.iter_mut().zip(values).for_each(|(sum, value)| *sum += tap * value);
    }
    filtered
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<f32> = values.collect();
    values.sort_unstable_by(f32::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The mean of the values within `reach` of one.
fn mean_about(values: &[f32], at: usize, reach: usize) -> f32 {
    let near = &values[at.saturating_sub(reach)..values.len().min(at + reach + 1)];
    near.iter().sum::<f32>() / near.len() as f32
}

impl Side {
    fn new(slopes: &Array2<f32>) -> Self {
        let medians = [0..DIRECTIONS, 0..DIRECTIONS / 2, DIRECTIONS / 2..DIRECTIONS].map(|part| {
            let of_circle = |circle: ArrayView1<'_, f32>| median(part.clone().map(|direction| circle[direction]));
            slopes.outer_iter().map(of_circle).collect::<Vec<_>>()
        });
        let spread =
            |(circle, usual): (ArrayView1<'_, f32>, &f32)| median(circle.iter().map(|slope| (slope - usual).abs()));
        let spreads: Vec<f32> = slopes.outer_iter().zip(&medians[0]).map(spread).collect();
        let squares: Vec<f32> = medians[0].iter().map(|slope| slope * slope).collect();
        let prominence =
            (0..spreads.len()).map(|at| mean_about(&squares, at, 3).sqrt() / mean_about(&spreads, at, 4)).collect();
        // Each step down is the rim of a disc, whose chords are known.
        let project = |slopes: Vec<f32>| {
            let chord = |rim: usize, at: usize| 2.0 * ((rim as f32 + 0.5).powi(2) - (at as f32).powi(2)).sqrt();
            (0..slopes.len()).map(|at| (at..slopes.len()).map(|rim| -slopes[rim] * chord(rim, at)).sum()).collect()
        };
        Self { profiles: medians.map(project), prominence }
    }
}

impl Finder for Bands {
    fn groups(&self) -> &[Vec<usize>] {
        &self.groups
    }

    fn floats_per_column(&self) -> usize {
        GROUPS + 2 * DIRECTIONS
    }

    fn find(&self, means: ArrayView2<'_, f32>, offsets: &mut [f32]) {
        let sides = self.slopes(means).each_ref().map(Side::new);
        let peak = means.fold(0.0f32, |most, value| most.max(value.abs()));
        let mut candidates = Vec::new();
        for (deviation, bump) in &self.bumps {
            let (reach, places) = (bump.shape.len() / 2, self.radius - bump.shape.len() + 1);
            let heights = sides
                .each_ref()
                .map(|side| (0..places).map(|first| bump.height(&side.profiles[0], first)).collect::<Vec<_>>());
            for (index, first) in (0..2).flat_map(|index| (0..places).map(move |first| (index, first))) {
                let (Side { profiles: [whole, halves @ ..], prominence }, height) =
                    (&sides[index], heights[index][first]);
                let share = ramp(prominence[first + reach], [0.7, 1.1]);
                if share == 0.0 {
                    continue;
                }
                let clarity = bump.clarity(whole, first);
                let agreement = halves.iter().map(|half| bump.height(half, first) / height).fold(f32::MAX, f32::min);
                // A wall of the sample shows on both sides of the axis, and a strong one may lie well off its middle.
                let leeway = if height.abs() > 0.1 * peak { self.widest } else { *deviation as usize };
                let opposite = &heights[1 - index][first.saturating_sub(leeway)..places.min(first + leeway + 1)];
                let mirrored = opposite.iter().fold(0.0f32, |most, other| most.max(other.abs())) / height.abs();
                let share =
                    share * ramp(clarity, [2.5, 3.5]) * ramp(agreement, [0.4, 0.6]) * ramp(mirrored, [0.7, 0.5]);
                let middle = self.axis + [1.0, -1.0][index] * (first + reach) as f32;
                let core = (middle - 2.0 * deviation) as usize..(middle + 2.0 * deviation) as usize + 1;
                let stripe = [middle, *deviation, share * height];
                candidates.extend((share > 0.0).then_some(Candidate { clarity: share * clarity, core, stripe }));
            }
        }
        for [middle, deviation, height] in clearest(candidates, offsets.len()) {
            for (column, offset) in offsets.iter_mut().enumerate() {
                *offset += height * bell(((column as f32 + 0.5) / self.bin as f32 - 0.5 - middle) / deviation);
            }
        }
    }
}
