//! How many independent samples a match rests on. Stripes are the same in every view, and may be in every row.

use ndarray::Axis;

use super::mismatch::{Comparison, MARGIN, Sums, Trial};
use super::pyramid::Level;
use super::turn::Turn;

const LINES: usize = 192;
/// Stripes alone hardly correlate better than this.
pub(super) const BEYOND_STRIPES: f64 = 0.97;

pub(super) struct Evidence {
    /// Pairs of places on either side of the axis, over all rows.
    pairs: f64,
    directions: f64,
}

impl Evidence {
    pub(super) fn new(turn: &Turn, level: &Level, trial: Trial) -> Self {
        /// Smoothing leaves one independent slope in this many columns.
        const COLUMNS_PER_SAMPLE: f64 = 2.0;
        let (columns, axis) = (level.frames.dim().2, trial.column / level.column_step);
        let reach = axis.min((columns - 1) as f64 - axis) - MARGIN;
        let pairs = (reach / COLUMNS_PER_SAMPLE).max(1.0) * independent_rows(turn, level, trial);
        Self { pairs, directions: turn.directions.len() as f64 }
    }

    /// That of least squares, at a minimum of the mismatch.
    pub(super) fn error_columns(&self, mismatch: f64, curvature: f64) -> f64 {
        /// Two, and more because the best of several levels is taken.
        const GAIN: f64 = 3.5;
        if curvature > 0.0 { (GAIN * mismatch / (curvature * self.pairs)).sqrt() } else { f64::INFINITY }
    }

    /// Whether one of the many centres that were tried might have matched this well by itself.
    pub(super) fn could_be_chance(&self, correlation: f64) -> bool {
        const DEVIATIONS: f64 = 4.0;
        // Beyond what stripes can do, the sample's turning adds samples.
        let samples = self.pairs * if correlation > BEYOND_STRIPES { self.directions } else { 1.0 };
        correlation.atanh() * samples.sqrt() < DEVIATIONS
    }
}

/// By how many times averaging the rows weakens the differences between opposite rays.
fn independent_rows(turn: &Turn, level: &Level, trial: Trial) -> f64 {
    let rows = level.frames.dim().1;
    let Some(mean) = level.frames.mean_axis(Axis(1)).filter(|_| rows > 1) else { return 1.0 };
    let first_row = level.first_row + level.row_step * (rows - 1) as f64 / 2.0;
    let averaged = Level { frames: mean.insert_axis(Axis(1)), first_row, ..*level };
    let [apart, together] = [level, &averaged].map(|level| {
        let comparison = Comparison::new(turn, level, LINES);
        Sums::total(&comparison.sums(trial, trial)).difference / comparison.line_count() as f64
    });
    (apart / together).max(1.0).min(rows as f64)
}
