//! Finds the strength at which a volume best predicts views that it was not given.

use std::ops::ControlFlow;

use radonite_device::{Array, Error, Result};
use radonite_geometry::{Grid, Scan};

use super::choices::MbirChoices;
use super::model::{Model, OUTLIER, Options, views_per_voxel};
use crate::Problem;
use crate::noise::{lines_of, trusted};

/// One view in this many is held out.
pub(super) const HELD_OUT: usize = 5;

/// The strength is doubled or halved at most this often.
const MOST_OCTAVES: i32 = 7;

/// A trial starts from the volume of the one before, and need not settle as well as the result. Few views get up to
/// three times the steps.
const MOST_STEPS: f64 = 20.0;
const LAXITY: f64 = 1.5;

struct Trials<'a> {
    problem: Problem<'a>,
    model: Model<'a>,
    held_out: Vec<usize>,
    by_rule: MbirChoices,
    /// The most that a ray's error counts for.
    largest_error: f32,
    most_steps: usize,
}

pub(super) fn best_strength(
    problem: &Problem<'_>,
    geometry: (&Scan, &Grid),
    options: &Options,
    by_rule: MbirChoices,
    watch: &mut dyn FnMut() -> ControlFlow<()>,
) -> Result<MbirChoices> {
    let (held_out, kept): (Vec<_>, Vec<_>) = (0..geometry.0.shape()[0]).partition(|view| view % HELD_OUT == 2);
    let model = Model::new(problem, geometry, options, &by_rule, &kept)?;
    let largest_error = if options.is_robust { 2.0 * OUTLIER * by_rule.noise as f32 } else { f32::INFINITY };
    let most_steps = (MOST_STEPS / views_per_voxel(geometry.0.shape()[0], geometry.1).clamp(1.0 / 3.0, 1.0)) as usize;
    let mut trials = Trials { problem: *problem, model, held_out, by_rule, largest_error, most_steps };

    // Three octaves in a row, of which the middle one is the best so far.
    let mut errors = [trials.error_at(1, watch)?, trials.error_at(0, watch)?, trials.error_at(-1, watch)?];
    if errors[1] == 0.0 {
        return Ok(by_rule);
    }
    let way = if errors[0] < errors[2] { 1 } else { -1 };
    if way > 0 {
        errors.reverse();
    }
    let mut middle: i32 = 0;
    while errors[2] < errors[1] && middle.abs() + 1 < MOST_OCTAVES {
        middle += way;
        errors = [errors[1], errors[2], trials.error_at(middle + way, watch)?];
    }
    let [behind, least, ahead] = errors;
    let bend = behind - 2.0 * least + ahead;
    let past_middle =
        if bend > 0.0 { (0.5 * (behind - ahead) / bend).clamp(-1.0, 1.0) } else { f64::from(ahead < least) };
    let octaves = f64::from(middle) + f64::from(way) * past_middle;
    Ok(MbirChoices { pull: by_rule.pull * octaves.exp2(), is_tried: true, ..by_rule })
}

impl Trials<'_> {
    fn error_at(&mut self, octaves: i32, watch: &mut dyn FnMut() -> ControlFlow<()>) -> Result<f64> {
        let pull = self.by_rule.pull * f64::from(octaves).exp2();
        self.model.set_pull(pull as f32);
        let mut steps = 0;
        while steps < self.most_steps && !self.model.has_settled(LAXITY) {
            self.model.step()?;
            steps += 1;
            if watch().is_break() {
                return Err(Error::Cancelled);
            }
        }
        let error = self.held_out_error()?;
        tracing::debug!(pull, steps, error, "tried a strength");
        Ok(error)
    }

    fn held_out_error(&mut self) -> Result<f64> {
        let shifted = self.model.predicted()?;
        let ([_, rows, columns], mut error) = (shifted.shape(), 0.0);
        let view_of = |array: &Array, view: usize| lines_of(array, view, 0, rows);
        for &view in &self.held_out {
            let (mut misses, measured) = (view_of(shifted, view)?, view_of(self.problem.measured, view)?);
            let weights = self.problem.weights.map(|weights| view_of(weights, view)).transpose()?;
            let counts: Option<Vec<bool>> = weights.map(|weights| weights.chunks(columns).flat_map(trusted).collect());
            for (at, miss) in misses.iter_mut().enumerate() {
                let is_left_out = counts.as_ref().is_some_and(|counts| !counts[at]);
                *miss = if is_left_out {
                    f32::NAN
                } else {
                    (*miss - measured[at]).clamp(-self.largest_error, self.largest_error)
                };
            }
            error += misses.chunks(columns).map(ramp_energy).sum::<f64>();
        }
        Ok(error)
    }
}

/// About the energy of a row after a ramp filter's root, which makes an error in projections stand for that in the
/// volume. Squared differences over 1, 2, 4, … pixels, each over its distance, add up to that response.
fn ramp_energy(row: &[f32]) -> f64 {
    let distances =
        std::iter::successors(Some(1), |distance| Some(2 * distance)).take_while(|&distance| distance < row.len());
    let at_distance = |distance: usize| {
        let squares = row.iter().zip(&row[distance..]).map(|(&one, &other)| f64::from(one - other).powi(2));
        squares.filter(|square| !square.is_nan()).sum::<f64>() / distance as f64
    };
    distances.map(at_distance).sum()
}
