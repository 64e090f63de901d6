//! For a half turn whose last two views at each end are too noisy: each end is continued by a line through many views.
//!
//! The sinogram bends alike on both sides of the seam, so what the two lines miss by that cancels.

use ndarray::{Array3, Axis};
use radonite_device::{Device, Error};

use super::pyramid::{self, Level};
use super::reader::Reader;
use super::turn::Turn;
use super::{Center, fit};

/// Of each end.
const SPAN_DEGREES: f64 = 12.0;
const MOST_VIEWS: usize = 32;
const FEWEST_VIEWS: usize = 4;
const MOST_ROWS: usize = 8;
/// What is left is mostly stripes, and on simulated scans they move the centre this much more than the fit implies.
const ERROR_GAIN: f64 = 1.5;

/// The better of `center` and what the wide seam gives.
pub(super) fn refine<E: From<Error>>(
    device: &Device,
    turn: &Turn,
    center: Center,
    reader: &mut Reader<'_, E>,
) -> Result<Center, E> {
    let meetings = [turn.directions[0], turn.directions[0] + std::f64::consts::PI];
    let ends = meetings.map(|meeting| {
        let is_near = |view: &(f64, usize)| (view.0 - meeting).abs() < SPAN_DEGREES.to_radians();
        turn.all_views.iter().copied().filter(is_near).collect::<Vec<_>>()
    });
    if ends.iter().any(|views| views.len() < FEWEST_VIEWS) {
        return Ok(center);
    }
    let bin = turn.rows.len().div_ceil(MOST_ROWS);
    let rows = turn.rows.start..turn.rows.start + turn.rows.len() / bin * bin;
    let mut frames = Array3::zeros([2, rows.len() / bin, turn.columns]);
    for ((views, meeting), mut continued) in ends.iter().zip(meetings).zip(frames.outer_iter_mut()) {
        let mut views: Vec<_> = views.iter().step_by(views.len().div_ceil(MOST_VIEWS)).collect();
        views.sort_unstable_by_key(|view| view.1);
        let read = reader.binned(views.iter().map(|view| view.1), rows.clone(), bin)?;
        let weights = weights_of_line(&views.iter().map(|view| view.0 - meeting).collect::<Vec<_>>());
        read.axis_iter(Axis(0)).zip(weights).for_each(|(frame, weight)| continued.scaled_add(weight, &frame));
    }
    let first_row = rows.start as f64 + (bin - 1) as f64 / 2.0;
    let level = Level { frames, column_step: 1.0, row_step: bin as f64, first_row };
    let wide = device.in_threads(|| fit::fit(&turn.of_two_ends(meetings), &pyramid::build(level)));
    let better = wide.ok().filter(|wide| wide.error_columns < center.error_columns);
    Ok(better.map_or(center, |wide| Center { error_columns: ERROR_GAIN * wide.error_columns, ..wide }))
}

/// What the value at each of these places adds to that of their least-squares line at 0.
fn weights_of_line(places: &[f64]) -> Vec<f32> {
    let count = places.len() as f64;
    let mean = places.iter().sum::<f64>() / count;
    let spread: f64 = places.iter().map(|place| (place - mean).powi(2)).sum();
    places.iter().map(|place| (1.0 / count - mean * (place - mean) / spread) as f32).collect()
}
