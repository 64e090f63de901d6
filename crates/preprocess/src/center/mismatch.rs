//! How much opposite rays differ, for a trial axis. Slopes along a row are compared, so a drifting beam does no harm.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::pyramid::Level;
use super::turn::Turn;

/// The data falls into parts, by lines and by distance from the axis, whose disagreement measures the error.
const LINE_PARTS: usize = 4;
const COLUMN_PARTS: usize = 8;
const PARTS: usize = LINE_PARTS * COLUMN_PARTS;
/// Columns at the detector's edges that smoothing has spoilt.
pub(super) const MARGIN: f64 = 2.0;

/// The axis as the detector sees it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trial {
    /// In the central row, in the detector's columns.
    pub(super) column: f64,
    /// In radians.
    pub(super) roll: f64,
}

/// Sums over pairs of opposite slopes a and b.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sums {
    /// Of (a − b)².
    pub(super) difference: f64,
    /// Of a² + b².
    pub(super) energy: f64,
}

impl Sums {
    pub(super) fn total(parts: &[Self]) -> Self {
        let sum = |term: fn(&Self) -> f64| parts.iter().map(term).sum();
        Self { difference: sum(|part| part.difference), energy: sum(|part| part.energy) }
    }

    /// 0 for equal slopes, and 1 for unrelated ones or none.
    pub(super) fn mismatch(self) -> f64 {
        if self.energy > 0.0 { self.difference / self.energy } else { 1.0 }
    }
}

type Blend = ([usize; 2], f32);

/// The rays of one direction: each one's distance from the axis, and where it and its opposite were measured.
type Rays = Vec<(f32, Option<[Blend; 2]>)>;

pub(super) struct Comparison<'a> {
    turn: &'a Turn,
    level: &'a Level,
    directions: Vec<Rays>,
    /// A direction and a row each.
    lines: Vec<(usize, f64)>,
}

/// Evenly spread fractions. Interpolation damps noise most halfway between pixels, which would draw the axis to those
/// places if all samples lay at the same fraction.
fn stagger(index: usize, step: f64) -> f64 {
    (index as f64 * step).fract()
}

impl<'a> Comparison<'a> {
    pub(super) fn new(turn: &'a Turn, level: &'a Level, most_lines: usize) -> Self {
        let (_, rows, columns) = level.frames.dim();
        // A few directions are each taken several times, at other fractions of a column.
        let directions =
            turn.directions.iter().cycle().take(turn.directions.len() * 8usize.div_ceil(turn.directions.len()));
        let rays = |(index, direction): (usize, &f64)| {
            let ray = |column: usize| {
                let distance = column as f64 - (columns / 2) as f64 + stagger(index, 0.618_034);
                let fan = turn.fan_angle(distance * level.column_step);
                let sides = turn.blend_at(direction + fan).zip(turn.blend_at(direction + PI - fan));
                (distance as f32, sides.map(Into::into))
            };
            (0..columns).map(ray).collect()
        };
        let directions: Vec<Rays> = directions.enumerate().map(rays).collect();
        let count = (rows * directions.len()).min(most_lines.max(directions.len()));
        let lines =
            (0..count).map(|line| (line % directions.len(), (rows - 1) as f64 * (line as f64 + 0.5) / count as f64));
        Self { turn, level, lines: lines.collect(), directions }
    }

    /// The sums of each part of the data. Only rays that the detector holds for `usable` count, so that trials near it
    /// are judged on the same ones.
    pub(super) fn sums(&self, trial: Trial, usable: Trial) -> Vec<Sums> {
        let of_line =
            |&(direction, row): &(usize, f64)| self.line_sums(&self.directions[direction], row, trial, usable);
        let lines: Vec<_> = self.lines.par_iter().with_min_len(16).map(of_line).collect();
        let mut parts = vec![Sums::default(); PARTS];
        for (index, line) in lines.iter().enumerate() {
            for (part, sums) in parts[index * LINE_PARTS / lines.len() * COLUMN_PARTS..].iter_mut().zip(line) {
                *part = Sums::total(&[*part, *sums]);
            }
        }
        parts
    }

    pub(super) fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub(super) fn mismatch(&self, trial: Trial) -> f64 {
        Sums::total(&self.sums(trial, trial)).mismatch()
    }

    /// The level's column of the axis in one of its rows, and the rows per column of a line square to the axis.
    fn crossing(&self, row: f64, trial: Trial) -> [f32; 2] {
        let (level, slope) = (self.level, trial.roll.tan());
        let height = level.first_row + row * level.row_step - self.turn.central_row;
        let climb = if level.frames.dim().1 == 1 { 0.0 } else { -slope * self.turn.aspect };
        [
            (trial.column + height * slope / self.turn.aspect) / level.column_step,
            climb * level.column_step / level.row_step,
        ]
        .map(|value| value as f32)
    }

    fn line_sums(&self, rays: &Rays, row: f64, trial: Trial, usable: Trial) -> [Sums; COLUMN_PARTS] {
        let (_, rows, columns) = self.level.frames.dim();
        let ([axis, climb], [usable_axis, usable_climb]) = (self.crossing(row, trial), self.crossing(row, usable));
        let (row, last_row) = (row as f32, (rows - 1) as f32);
        let reach = usable_axis.min((columns - 1) as f32 - usable_axis) - MARGIN as f32;
        let reach = reach.min((row.min(last_row - row) + 1e-3) / usable_climb.abs());
        let rays = &rays[rays.partition_point(|ray| ray.0 < -reach)..];
        let rays = &rays[..rays.partition_point(|ray| ray.0 <= reach)];
        let (mut parts, mut previous) = ([Sums::default(); COLUMN_PARTS], None::<[f32; 2]>);
        for (part, rays) in parts.iter_mut().zip(rays.chunks(rays.len().div_ceil(COLUMN_PARTS).max(1))) {
            for &(distance, sides) in rays {
                let side = |blend, distance: f32| self.sample(blend, row + distance * climb, axis + distance);
                let values = sides.map(|[front, back]| [side(front, distance), side(back, -distance)]);
                if let (Some([a, b]), Some([previous_a, previous_b])) = (values, previous) {
                    let (a, b) = (f64::from(a - previous_a), f64::from(b - previous_b));
                    part.difference += (a - b) * (a - b);
                    part.energy += a * a + b * b;
                }
                previous = values;
            }
        }
        parts
    }

    #[inline(always)]
    fn sample(&self, (views, share): Blend, row: f32, column: f32) -> f32 {
        let (frames, (_, rows, columns)) = (&self.level.frames, self.level.frames.dim());
        let split = |at: f32, count: usize| {
            let below = (at as u32 as usize).min(count - 1);
            (below, (below + 1).min(count - 1), (at - below as f32).max(0.0))
        };
        let ((top, bottom, down), (left, right, across)) = (split(row, rows), split(column, columns));
        let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
        let in_row = |view, row| mix(frames[[view, row, left]], frames[[view, row, right]], across);
        let in_view = |view| mix(in_row(view, top), in_row(view, bottom), down);
        mix(in_view(views[0]), in_view(views[1]), share)
    }
}
