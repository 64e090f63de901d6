use std::ops::Range;

use radonite_device::Result;
use rayon::prelude::*;

use super::{FIX_PLANES, ROWS_PER_PASS, RingStep, SEGMENTS, SUMMARY_PLANES};

pub(super) fn apply(step: &RingStep, rows: usize, projections: &mut [f32]) -> Result<()> {
    let (views, columns) = (step.views, step.columns);
    let segment_views = |segment: usize| segment * views / SEGMENTS..(segment + 1) * views / SEGMENTS;
    for first_row in (0..rows).step_by(ROWS_PER_PASS) {
        let count = ROWS_PER_PASS.min(rows - first_row);
        let mut summary = vec![0.0; count * SUMMARY_PLANES * columns];
        summary.par_chunks_mut(SUMMARY_PLANES * columns).enumerate().for_each(|(row, summary)| {
            let line = |view: usize| &projections[(view * rows + first_row + row) * columns..][..columns];
            let (means, activities) = summary.split_at_mut(SEGMENTS * columns);
            let segments = means.par_chunks_mut(columns).zip(activities.par_chunks_mut(columns)).enumerate();
            segments.for_each(|(segment, (mean, activity))| summarise(segment_views(segment), line, mean, activity));
        });
        let mut fixes = vec![0.0; count * FIX_PLANES * columns];
        step.find_fixes(&summary, &mut fixes)?;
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
