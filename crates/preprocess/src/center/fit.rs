//! Tries every centre on the coarsest level, then follows the best one down to the finest by Newton's method.

use radonite_device::Result;
use radonite_geometry::Angle;
use rayon::prelude::*;

use super::evidence::{BEYOND_STRIPES, Evidence};
use super::mismatch::{Comparison, MARGIN, Sums, Trial};
use super::pyramid::{Level, softer};
use super::turn::Turn;
use super::{Center, LEAST_CORRELATION};
use crate::error::refuse;

const LINES_TO_SEARCH: usize = 96;
const LINES_TO_REFINE: usize = 768;
const LARGEST_ROLL_DEGREES: f64 = 5.0;
const LARGEST_ROLL_ERROR_DEGREES: f64 = 0.2;
/// Another centre is a rival from this share of the best one's score.
const RIVAL_SHARE: f64 = 0.75;

/// Above this a level holds more noise than detail, and its minimum may be an accident.
const NOISE_MISMATCH: f64 = 0.5;

/// Below this correlation, softer levels are tried too.
const WEAK_CORRELATION: f64 = 0.8;

/// The bottom of a valley of the mismatch.
struct Minimum<'a> {
    level: &'a Level,
    trial: Trial,
    mismatch: f64,
    /// Of the mismatch, by the detector's columns.
    curvature: f64,
    error_columns: f64,
    fixes_roll: bool,
}

pub(super) fn fit(turn: &Turn, levels: &[Level]) -> Result<Center> {
    let mut best = fit_in_detail(turn, levels)?;
    // Softening a repeating pattern would only hide its rivals.
    let repeats = best.rival_column.is_some() && best.correlation > BEYOND_STRIPES;
    if best.correlation < WEAK_CORRELATION && best.detector_roll.is_none() || best.doubt().is_some() && !repeats {
        for level in softer(&levels[levels.len() - 1]) {
            let soft = fit_softly(turn, &level).filter(|soft| soft.error_columns < best.error_columns);
            best = soft.unwrap_or(best);
        }
    }
    Ok(best)
}

fn fit_softly(turn: &Turn, level: &Level) -> Option<Center> {
    let (start, rival_column) = search_columns(turn, level, &Comparison::new(turn, level, LINES_TO_SEARCH)).ok()?;
    let minimum = descend(turn, level, start, false);
    (minimum.mismatch < NOISE_MISMATCH).then(|| minimum.center(turn, rival_column))
}

/// The least mismatch on one level.
pub(super) fn least_mismatch(turn: &Turn, level: &Level) -> Result<f64> {
    let (start, _) = search_columns(turn, level, &Comparison::new(turn, level, LINES_TO_SEARCH))?;
    Ok(descend(turn, level, start, false).mismatch)
}

impl Minimum<'_> {
    /// Its error counts the other places where the axis may be, and not only the width of this valley.
    fn center(&self, turn: &Turn, rival_column: Option<f64>) -> Center {
        let (column, correlation) = (self.trial.column, 1.0 - self.mismatch);
        let evidence = Evidence::new(turn, self.level, self.trial);
        // Parts of the data agree by their shared stripes too, so the error is at least what the mismatch implies.
        let error_columns = self.error_columns.max(evidence.error_columns(self.mismatch, self.curvature));
        let anywhere = turn.columns as f64 / 4.0;
        let elsewhere = match rival_column {
            _ if correlation < LEAST_CORRELATION || evidence.could_be_chance(correlation) => anywhere,
            Some(rival) => (rival - column).abs() / 2.0,
            None => 0.0,
        };
        Center {
            column,
            error_columns: error_columns.max(elsewhere).min(anywhere),
            detector_roll: self.fixes_roll.then(|| Angle::degrees(self.trial.roll.to_degrees())),
            correlation,
            rival_column,
        }
    }
}

fn fit_in_detail(turn: &Turn, levels: &[Level]) -> Result<Center> {
    // Detail finer than the sample's movement across a seam cannot be continued over it.
    let finest_step = turn.seam * turn.columns as f64 / 8.0;
    let levels =
        &levels[levels.partition_point(|level| 2.0 * level.column_step <= finest_step).min(levels.len() - 1)..];
    let coarsest = &levels[levels.len() - 1];
    let search = Comparison::new(turn, coarsest, LINES_TO_SEARCH);
    let (start, rival_column) = search_columns(turn, coarsest, &search)?;
    let refine = |start: Trial, fits_roll: bool| {
        let mut minimum = descend(turn, coarsest, start, fits_roll);
        for level in levels.iter().rev().skip(1) {
            let finer = descend(turn, level, minimum.trial, fits_roll);
            if finer.mismatch > minimum.mismatch.max(NOISE_MISMATCH) {
                break;
            }
            minimum = finer;
        }
        minimum
    };
    let with_roll = turn.may_fit_roll.then(|| refine(search_rolls(coarsest, &search, start), true));
    let minimum = with_roll.filter(|minimum| minimum.fixes_roll).unwrap_or_else(|| refine(start, false));
    Ok(minimum.center(turn, rival_column))
}

/// The best centre to half a column of the level, and a rival if there is one.
fn search_columns(turn: &Turn, level: &Level, comparison: &Comparison<'_>) -> Result<(Trial, Option<f64>)> {
    let last = (level.frames.dim().2 - 1) as f64;
    // Only a full turn can do with the axis near an edge.
    let edge = (MARGIN + 2.0).max(if turn.may_be_offset { 0.0 } else { 0.15 * last });
    let columns: Vec<f64> =
        (0..).map(|step| edge + f64::from(step) / 2.0).take_while(|&at| at <= last - edge).collect();
    let trial = |column: f64| Trial { column: column * level.column_step, roll: turn.given_roll };
    let sums: Vec<Sums> = columns.par_iter().map(|&at| Sums::total(&comparison.sums(trial(at), trial(at)))).collect();
    let floor = 1e-7 * sums.iter().map(|sums| sums.energy).fold(0.0, f64::max);
    if !(floor > 0.0 && floor.is_finite()) {
        refuse!("the centre cannot be found: rows {}:{} show nothing to match", turn.rows.start, turn.rows.end);
    }
    // A narrow overlap matches by chance more easily, so its match counts for less.
    let score = |(&at, sums): (&f64, &Sums)| {
        ((sums.energy + floor) / (sums.difference + floor)).ln() * (at.min(last - at) - MARGIN).sqrt()
    };
    let scores: Vec<f64> = columns.iter().zip(&sums).map(score).collect();
    let higher = |a: &usize, b: &usize| scores[*a].total_cmp(&scores[*b]);
    let best = (0..scores.len()).max_by(higher).unwrap_or(0);
    let is_rival = |&other: &usize| {
        let valley = scores[best.min(other)..=best.max(other)].iter().copied().fold(f64::MAX, f64::min);
        scores[other] > RIVAL_SHARE * scores[best] && valley < 0.5 * scores[other]
    };
    let rival = (0..scores.len()).filter(is_rival).max_by(higher);
    Ok((trial(columns[best]), rival.map(|rival| columns[rival] * level.column_step)))
}

/// A roll also moves the centre in the central row, if the sample lies above or below it.
fn search_rolls(level: &Level, comparison: &Comparison<'_>, start: Trial) -> Trial {
    let trials = (-10..=10).flat_map(|roll| {
        (-4..=4).map(move |column| Trial {
            column: start.column + f64::from(column) * level.column_step,
            roll: start.roll + (f64::from(roll) / 10.0 * LARGEST_ROLL_DEGREES).to_radians(),
        })
    });
    let judged: Vec<_> =
        trials.collect::<Vec<_>>().into_par_iter().map(|trial| (comparison.mismatch(trial), trial)).collect();
    judged.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(start, |(_, trial)| trial)
}

fn descend<'a>(turn: &Turn, level: &'a Level, mut trial: Trial, fits_roll: bool) -> Minimum<'a> {
    const MOST_STEPS: usize = 12;
    let comparison = Comparison::new(turn, level, LINES_TO_REFINE);
    // Either unit moves no sample by more than half a column of the level.
    let units = [0.5 * level.column_step, level.column_step / turn.columns.max(turn.rows.len()) as f64];
    let moved =
        |from: Trial, [x, y]: [f64; 2]| Trial { column: from.column + x * units[0], roll: from.roll + y * units[1] };
    let mut steps = 0;
    loop {
        let bowl = Bowl::measure(|step| comparison.sums(moved(trial, step), trial), fits_roll);
        let step = bowl.step_down();
        (trial, steps) = (moved(trial, step), steps + 1);
        let has_settled = step[0].hypot(step[1]) < 0.05;
        if has_settled || steps == MOST_STEPS {
            let [column_error, roll_error] = bowl.errors();
            // A ball looks the same at any roll, and its parts then agree on whatever rounding prefers.
            let rise_in_a_degree = bowl.roll_curvature() * (1f64.to_radians() / units[1]).powi(2) / 2.0;
            let fixes_roll = fits_roll
                && rise_in_a_degree > 0.01 * bowl.mismatch + 1e-4
                && (roll_error * units[1]).to_degrees() < LARGEST_ROLL_ERROR_DEGREES;
            let unsettled = if has_settled { 0.0 } else { step[0].abs() };
            return Minimum {
                level,
                trial,
                mismatch: bowl.mismatch,
                curvature: bowl.curvature[0] / units[0].powi(2),
                error_columns: (column_error + unsettled) * units[0],
                fixes_roll,
            };
        }
    }
}

/// The mismatch as a quadratic in the column and the roll.
struct Bowl {
    mismatch: f64,
    /// What each part of the data adds to the gradient.
    pulls: Vec<[f64; 2]>,
    /// Second derivatives: by the column, by the roll, and mixed.
    curvature: [f64; 3],
}

impl Bowl {
    fn measure(sums_at: impl Fn([f64; 2]) -> Vec<Sums>, fits_roll: bool) -> Self {
        let middle = Sums::total(&sums_at([0.0; 2]));
        let mismatch = middle.mismatch();
        let along = |[x, y]: [f64; 2]| {
            let (ahead, behind) = (sums_at([x, y]), sums_at([-x, -y]));
            let excess = |sums: &Sums| (sums.difference - mismatch * sums.energy) / middle.energy;
            let pulls: Vec<f64> = ahead.iter().zip(&behind).map(|(a, b)| (excess(a) - excess(b)) / 2.0).collect();
            (pulls, ahead.iter().chain(&behind).map(excess).sum::<f64>())
        };
        let (column_pulls, by_column) = along([1.0, 0.0]);
        if !fits_roll {
            let pulls = column_pulls.into_iter().map(|pull| [pull, 0.0]).collect();
            return Self { mismatch, pulls, curvature: [by_column, 1.0, 0.0] };
        }
        let (roll_pulls, by_roll) = along([0.0, 1.0]);
        let mixed = (along([1.0, 1.0]).1 - along([1.0, -1.0]).1) / 4.0;
        let pulls = column_pulls.into_iter().zip(roll_pulls).map(Into::into).collect();
        Self { mismatch, pulls, curvature: [by_column, by_roll, mixed] }
    }

    /// Along the valley in which the column follows the roll.
    fn roll_curvature(&self) -> f64 {
        let [by_column, by_roll, mixed] = self.curvature;
        by_roll - mixed * mixed / by_column
    }

    /// The step that cancels a gradient, if the bowl curves upwards.
    fn solve(&self, [x, y]: [f64; 2]) -> Option<[f64; 2]> {
        let [by_column, by_roll, mixed] = self.curvature;
        let determinant = by_column * by_roll - mixed * mixed;
        (by_column > 0.0 && determinant > 0.0)
            .then(|| [(mixed * y - by_roll * x) / determinant, (mixed * x - by_column * y) / determinant])
    }

    fn step_down(&self) -> [f64; 2] {
        const LONGEST: f64 = 2.0;
        let gradient = [0, 1].map(|axis| self.pulls.iter().map(|pull| pull[axis]).sum::<f64>());
        let downhill = gradient.map(|slope| f64::from(i8::from(slope < 0.0) - i8::from(slope > 0.0)));
        let step = self.solve(gradient).unwrap_or(downhill);
        step.map(|length| length * (LONGEST / step[0].hypot(step[1])).min(1.0))
    }

    /// Standard errors, from the steps that the parts would take by their own pulls.
    fn errors(&self) -> [f64; 2] {
        let square = |pull: &[f64; 2], axis: usize| self.solve(*pull).map_or(f64::INFINITY, |step| step[axis].powi(2));
        [0, 1].map(|axis| self.pulls.iter().map(|pull| square(pull, axis)).sum::<f64>().sqrt())
    }
}
