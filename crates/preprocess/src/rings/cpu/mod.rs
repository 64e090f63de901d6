mod dead_columns;
mod lanes;
mod offsets;

use std::ops::Range;

use radonite_device::simd::{Floats, SimdKernel};
use radonite_device::{Result, Scratch};
use rayon::prelude::*;

use self::lanes::Lanes;
use self::offsets::Detail;
use super::{RingStep, SEGMENTS};

/// For each column of a row: the mean in each segment, then the mean size of the second difference between views.
const SUMMARY_PLANES: usize = 2 * SEGMENTS;
/// For each column of a row: the offset in each segment, then the distances to the sound columns left and right.
const FIX_PLANES: usize = SEGMENTS + 2;
const ROWS_PER_PASS: usize = 64;
/// A generous count of the floats per column that finding one row's fixes needs.
const FLOATS_TO_FIND_FIXES: usize = 16 * SEGMENTS;

pub(super) fn floats_per_column(rows: usize, threads: usize) -> usize {
    rows.min(ROWS_PER_PASS) * (SUMMARY_PLANES + FIX_PLANES) + threads.min(rows) * FLOATS_TO_FIND_FIXES
}

#[derive(Default)]
pub(super) struct Plan {
    lines: Scratch<Lines>,
}

impl Plan {
    pub(super) fn apply(&self, step: &RingStep, widest: usize, rows: usize, projections: &mut [f32]) -> Result<()> {
        let (views, columns) = (step.views, step.columns);
        let segment_views = |segment: usize| segment * views / SEGMENTS..(segment + 1) * views / SEGMENTS;
        for first_row in (0..rows).step_by(ROWS_PER_PASS) {
            let count = ROWS_PER_PASS.min(rows - first_row);
            let mut summary = vec![0.0; count * SUMMARY_PLANES * columns];
            summary.par_chunks_mut(SUMMARY_PLANES * columns).enumerate().for_each(|(row, summary)| {
                let line = |view: usize| &projections[(view * rows + first_row + row) * columns..][..columns];
                let (means, activities) = summary.split_at_mut(SEGMENTS * columns);
                let segments = means.par_chunks_mut(columns).zip(activities.par_chunks_mut(columns)).enumerate();
                segments
                    .for_each(|(segment, (mean, activity))| summarise(segment_views(segment), line, mean, activity));
            });
            let mut fixes = vec![0.0; count * FIX_PLANES * columns];
            self.find_fixes(step, widest, &summary, &mut fixes)?;
            projections.par_chunks_mut(rows * columns).enumerate().for_each(|(view, frame)| {
                let segment = ((view + 1) * SEGMENTS - 1) / views;
                let own = segment_views(segment);
                let lean = ((view - own.start) as f32 + 0.5) / own.len() as f32 - 0.5;
                for (line, fixes) in
                    frame[first_row * columns..].chunks_mut(columns).zip(fixes.chunks(FIX_PLANES * columns))
                {
                    fix(line, fixes, segment, lean);
                }
            });
        }
        Ok(())
    }

    fn find_fixes(&self, step: &RingStep, widest: usize, summary: &[f32], fixes: &mut [f32]) -> Result<()> {
        let columns = step.columns;
        let rows = summary.par_chunks(SUMMARY_PLANES * columns).zip(fixes.par_chunks_mut(FIX_PLANES * columns));
        let line = || vec![Lanes::default(); columns];
        rows.try_for_each(|(summary, fixes)| {
            let lines = &mut *self.lines.take(|| Ok(([line(), line(), line()], Detail::new(columns))))?;
            step.device.simd().run(Row { summary, fixes, widest, lines });
            Ok(())
        })
    }
}

/// The working memory of one row. It is kept, since fresh pages for each row would cost more than the arithmetic.
type Lines = ([Vec<Lanes>; 3], Detail);

struct Row<'a> {
    summary: &'a [f32],
    fixes: &'a mut [f32],
    widest: usize,
    lines: &'a mut Lines,
}

impl SimdKernel for Row<'_> {
    #[inline(always)]
    fn run<F: Floats>(self) {
        let (columns, ([means, activities, offsets], detail)) = (self.summary.len() / SUMMARY_PLANES, self.lines);
        for (plane, values) in self.summary.chunks(columns).enumerate() {
            let to = if plane < SEGMENTS { &mut *means } else { &mut *activities };
            to.iter_mut().zip(values).for_each(|(lanes, &value)| lanes.0[plane % SEGMENTS] = value);
        }
        let bridges = dead_columns::bridge(means, activities, offsets);
        offsets.fill(Lanes::default());
        offsets::find(means, self.widest, detail, offsets);
        for (plane, fixes) in self.fixes.chunks_mut(columns).enumerate() {
            for ((fix, offset), bridge) in fixes.iter_mut().zip(&*offsets).zip(&bridges) {
                *fix = if plane < SEGMENTS { offset.0[plane] } else { bridge[plane - SEGMENTS] as f32 };
            }
        }
    }
}

fn summarise<'a>(views: Range<usize>, line: impl Fn(usize) -> &'a [f32], mean: &mut [f32], activity: &mut [f32]) {
    for view in views.clone() {
        mean.iter_mut().zip(line(view)).for_each(|(sum, value)| *sum += value);
        if view >= views.start + 2 {
            for (((sum, value), old), older) in
                activity.iter_mut().zip(line(view)).zip(line(view - 1)).zip(line(view - 2))
            {
                *sum += ((value - old) - (old - older)).abs();
            }
        }
    }
    mean.iter_mut().for_each(|sum| *sum /= views.len() as f32);
    activity.iter_mut().for_each(|sum| *sum /= (views.len() - 2) as f32);
}

/// The offsets hold in the middle of their segments. `lean` is the view's distance from there, in segments.
fn fix(line: &mut [f32], fixes: &[f32], segment: usize, lean: f32) {
    let columns = line.len();
    let plane = |plane: usize| &fixes[plane * columns..][..columns];
    let neighbour = if lean < 0.0 { segment.saturating_sub(1) } else { (segment + 1).min(SEGMENTS - 1) };
    for ((value, own), other) in line.iter_mut().zip(plane(segment)).zip(plane(neighbour)) {
        *value -= own + (other - own) * lean.abs();
    }
    for (column, (&left, &right)) in plane(SEGMENTS).iter().zip(plane(SEGMENTS + 1)).enumerate() {
        if left > 0.0 {
            line[column] =
                (line[column - left as usize] * right + line[column + right as usize] * left) / (left + right);
        }
    }
}
