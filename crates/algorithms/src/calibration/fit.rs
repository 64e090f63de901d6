//! Newton's steps on the parameters that all views share.
//!
//! Each parameter has a pattern: what no volume can explain of the change that it makes to the projections. At the right
//! geometry, what is left of the views holds none of any pattern. The patterns come from a reconstruction, not from the
//! views themselves, so noise does not draw the result to where it is smoothed most.

use std::f64::consts::PI;

use nalgebra::{DMatrix, DVector};
use ndarray::{Array3, ArrayView2, Zip};
use radonite_device::{Array, Result, Store};
use radonite_geometry::{CircularScan, Vector};
use rayon::prelude::*;

use super::Parameter;
use super::level::{Level, Pair, Treatment, looked_at};

/// A parameter is counted in steps that move the sample's shadow by this many of a level's pixels.
const STEP_PIXELS: f64 = 0.3;

const PASSES: usize = 3;
const MOST_ITERATIONS: usize = 6;

/// In steps: the longest move at once, one that is too small to matter, and the largest error of a parameter that is fixed.
const LONGEST_MOVE: f64 = 5.0;
const SETTLED: f64 = 0.3;
const LARGEST_ERROR: f64 = 1.0;

/// In steps: what the reconstruction's own faults were seen to move a result by, at most, on phantoms.
const LEAST_ERROR: f64 = 0.03;

/// Where the true slope is under this share of that which a pattern promises, the pattern is only the reconstruction's fault.
const LEAST_SLOPE: f64 = 0.3;

/// What lies outside the detector passes for a yaw of several degrees, alike in all sectors, once it leaves this much
/// of the detail unexplained.
const MOST_MISMATCH_FOR_YAW: f64 = 0.25;

/// A given value within this many standard errors of the found one stays.
const AGREEING: f64 = 1.5;

/// The sectors of half a turn whose disagreement gives an error.
const SECTORS: usize = 12;

#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    pub(super) parameter: Parameter,
    /// With its standard error.
    pub(super) found: Option<[f64; 2]>,
    step: f64,
}

impl Estimate {
    pub(super) fn has_moved_far(&self, before: &CircularScan, after: &CircularScan) -> bool {
        (self.parameter.of(after) - self.parameter.of(before)).abs() > self.step
    }
}

/// For each view that is compared, the products of each pattern with another array.
type Products = Vec<DVector<f64>>;

struct Patterns<'a> {
    level: &'a Level<'a>,
    parameters: Vec<Parameter>,
    steps: Vec<f64>,
    patterns: Vec<Array3<f32>>,
    /// For each parameter, the products with what a step of it takes from the rest.
    slopes: Vec<Products>,
}

/// The products with what is left of the views after the last pass, and after the one before.
struct Scores([Products; 2]);

/// Moves the scan to fit the level. `earlier` is what the level before found.
///
/// At the last level, a given value stays if the data agrees with it, since a round one keeps the quickest kernels.
pub(super) fn fit(
    level: &Level<'_>,
    given: &CircularScan,
    scan: &mut CircularScan,
    earlier: &[Estimate],
    is_last: bool,
) -> Result<Vec<Estimate>> {
    let (patterns, mut scores) = Patterns::new(level, scan)?;
    let free = patterns.fixed_by(&scores, scan);
    let mut moves = patterns.solve(&scores.0[1], &free);
    for _ in 1..MOST_ITERATIONS {
        if moves.amax() < SETTLED {
            break;
        }
        patterns.apply(&moves.map(|steps| steps.clamp(-LONGEST_MOVE, LONGEST_MOVE)), scan);
        scores = patterns.scores(scan)?;
        moves = patterns.solve(&scores.0[1], &free);
    }
    let errors = patterns.errors(&scores, &free, scan);
    let estimate = |(index, &parameter): (usize, &Parameter)| {
        let (step, value) = (patterns.steps[index], parameter.of(scan) + moves[index] * patterns.steps[index]);
        let before = earlier.iter().find(|other| other.parameter == parameter).and_then(|other| other.found);
        // A coarser level's faults are several times this one's.
        let drift = before.map_or(0.0, |[before, _]| (value - before) / 4.0);
        let unsettled = (moves[index].abs() - SETTLED).max(0.0);
        let error = (step * errors[index].hypot(unsettled)).hypot(drift);
        Estimate {
            parameter,
            step,
            found: (free.contains(&index) && unsettled < LARGEST_ERROR).then_some([value, error]),
        }
    };
    let estimates: Vec<Estimate> = patterns.parameters.iter().enumerate().map(estimate).collect();

    let is_kept = |estimate: &Estimate| {
        let stated = estimate.parameter.of(given);
        estimate.found.is_none_or(|found| is_last && estimate.parameter != Parameter::Center && agrees(found, stated))
    };
    for estimate in &estimates {
        // A centre that this level does not fix stays where the search put it.
        let kept = if estimate.parameter == Parameter::Center { &*scan } else { given };
        let value =
            estimate.found.filter(|_| !is_kept(estimate)).map_or(estimate.parameter.of(kept), |[value, _]| value);
        if value != estimate.parameter.of(scan) {
            *scan = estimate.parameter.with(scan, value);
        }
    }
    Ok(estimates)
}

impl<'a> Patterns<'a> {
    fn new(level: &'a Level<'a>, scan: &CircularScan) -> Result<(Self, Scores)> {
        let (pair, mut volume) = (level.pair(scan)?, level.new_volume()?);
        let rests = rests(level, &pair, Some(&mut volume))?;
        let mut parameters: Vec<_> = Parameter::ALL.into_iter().filter(|parameter| parameter.can_show(scan)).collect();
        let is_cut_off = level.treatment == Treatment::Geometry { is_cut_off: true };
        if is_cut_off
            && parameters.contains(&Parameter::DetectorYaw)
            && level.share_of_detail(&rests[0])? > MOST_MISMATCH_FOR_YAW
        {
            parameters.retain(|&parameter| parameter != Parameter::DetectorYaw);
        }
        let steps = parameters.iter().map(|&parameter| step_of(level, scan, parameter)).collect::<Result<Vec<_>>>()?;
        let mut own = Self { level, parameters, steps, patterns: Vec::new(), slopes: Vec::new() };
        for (parameter, step) in own.parameters.iter().zip(&own.steps) {
            let mut change = Array::zeros_for(volume.device(), "coarse projections", level.measured.shape())?;
            for side in [-1.0, 1.0] {
                change.scale(-1.0)?;
                level.projector(&parameter.moved(scan, side * step))?.project_into(
                    volume.view(),
                    change.view_mut(),
                    Store::Add,
                )?;
            }
            change.scale(0.5)?;
            level.explain(&pair, 2, &mut change, None)?;
            own.patterns.push(level.band_of(&change)?);
        }
        for (parameter, step) in own.parameters.iter().zip(&own.steps) {
            let taken = &rests[1] - &level.unexplained(&parameter.moved(scan, *step), PASSES)?;
            own.slopes.push(own.products(&taken));
        }
        let scores = Scores(rests.map(|rest| own.products(&rest)));
        Ok((own, scores))
    }

    fn scores(&self, scan: &CircularScan) -> Result<Scores> {
        Ok(Scores(rests(self.level, &self.level.pair(scan)?, None)?.map(|rest| self.products(&rest))))
    }

    fn products(&self, views: &Array3<f32>) -> Products {
        let of_view = |(view, image): (usize, ArrayView2<'_, f32>)| {
            let product = |pattern: &Array3<f32>| {
                Zip::from(pattern.index_axis(ndarray::Axis(0), view))
                    .and(image)
                    .fold(0.0, |sum, &a, &b| sum + f64::from(a * b))
            };
            DVector::from_iterator(self.patterns.len(), self.patterns.iter().map(product))
        };
        self.level
            .calibrator
            .device
            .in_threads(|| views.outer_iter().into_par_iter().enumerate().map(of_view).collect())
    }

    /// The steps of the `free` parameters that would take these products to zero.
    fn solve(&self, products: &[DVector<f64>], free: &[usize]) -> DVector<f64> {
        let total = |products: &[DVector<f64>], index: usize| products.iter().map(|own| own[index]).sum::<f64>();
        let slopes =
            DMatrix::from_fn(free.len(), free.len(), |row, column| total(&self.slopes[free[column]], free[row]));
        let totals = DVector::from_iterator(free.len(), free.iter().map(|&index| total(products, index)));
        let (solved, mut moves) =
            (slopes.try_inverse().map(|inverse| inverse * totals), DVector::zeros(self.parameters.len()));
        for (place, &index) in free.iter().enumerate() {
            moves[index] = solved.as_ref().map_or(f64::NAN, |solved| solved[place]);
        }
        moves
    }

    /// In steps: from how the sectors disagree, and from what the last pass changed.
    fn errors(&self, Scores([before_last, last]): &Scores, free: &[usize], scan: &CircularScan) -> DVector<f64> {
        let moves = self.solve(last, free);
        let mut sectors = vec![DVector::zeros(moves.len()); SECTORS];
        for (view, &place) in self.level.judged.iter().enumerate() {
            let angle = scan.angles[self.level.views[place]].to_radians().rem_euclid(PI);
            let explained = free
                .iter()
                .fold(DVector::zeros(moves.len()), |sum, &index| sum + moves[index] * &self.slopes[index][view]);
            sectors[((angle / PI * SECTORS as f64) as usize).min(SECTORS - 1)] += &last[view] - explained;
        }
        // Neighbouring sectors err alike, so their scatter alone would be too small.
        let scatter = sectors.iter().map(|sector| 1.5 * self.solve(std::slice::from_ref(sector), free));
        let parts = scatter.chain([self.solve(before_last, free) - &moves]);
        parts.fold(DVector::repeat(moves.len(), LEAST_ERROR), |sum, part| sum.zip_map(&part, f64::hypot))
    }

    /// The parameters that the data fixes.
    fn fixed_by(&self, scores: &Scores, scan: &CircularScan) -> Vec<usize> {
        let has_slope = |&index: &usize| {
            let [slope, promised] = [&self.slopes[index], &self.products(&self.patterns[index])]
                .map(|all| all.iter().map(|own| own[index]).sum::<f64>());
            promised > 0.0 && slope > LEAST_SLOPE * promised
        };
        let mut free: Vec<usize> = (0..self.parameters.len()).filter(has_slope).collect();
        loop {
            // Far from the answer, the other parameters' misfit adds to each error.
            let (errors, moves) = (self.errors(scores, &free, scan), self.solve(&scores.0[1], &free));
            let excess = |index: usize| (errors[index] / (LARGEST_ERROR + moves[index].abs() / 2.0)).min(f64::MAX);
            match (0..free.len()).max_by(|&a, &b| excess(free[a]).total_cmp(&excess(free[b]))) {
                Some(worst) if excess(free[worst]) > 1.0 => free.remove(worst),
                _ => return free,
            };
        }
    }

    fn apply(&self, moves: &DVector<f64>, scan: &mut CircularScan) {
        for (index, parameter) in self.parameters.iter().enumerate().filter(|&(index, _)| moves[index] != 0.0) {
            *scan = parameter.moved(scan, moves[index] * self.steps[index]);
        }
    }
}

/// What is left of the views before the last pass, and after it. The volumes are added to `volume`.
fn rests(level: &Level<'_>, pair: &Pair, mut volume: Option<&mut Array>) -> Result<[Array3<f32>; 2]> {
    let mut rest = level.measured.duplicate()?;
    level.explain(pair, PASSES - 1, &mut rest, volume.as_deref_mut())?;
    let before_last = level.band_of(&rest)?;
    level.explain(pair, 1, &mut rest, volume)?;
    Ok([before_last, level.band_of(&rest)?])
}

/// Whether a found value, with its error, lets the given one stay.
pub(super) fn agrees([value, error]: [f64; 2], given: f64) -> bool {
    (value - given).abs() < AGREEING * error
}

/// By how much a parameter must change to move the shadows of points about the sample by [`STEP_PIXELS`].
fn step_of(level: &Level<'_>, scan: &CircularScan, parameter: Parameter) -> Result<f64> {
    const PROBE: f64 = 1e-3;
    /// In degrees; over more, a turn no longer moves the shadows evenly.
    const LONGEST_TURN: f64 = 8.0;
    let scans = [level.scan(scan)?, level.scan(&parameter.moved(scan, PROBE))?];
    let (view, [rows, columns]) = (&scans[0].views()[0], scans[0].detector_shape());
    let scale = scans[0].scale_at(view, Vector::zeros()) / 4.0;
    let [height, width] = [rows as f64 * view.v.norm(), columns as f64 * view.u.norm()].map(|side| scale * side);
    let mut squares = 0.0;
    for corner in 0..8 {
        let sign = |bit: usize| if corner & bit == 0 { -1.0 } else { 1.0 };
        let offset = Vector::new(sign(1) * width, sign(2) * width, sign(4) * height);
        let [before, after] =
            scans.each_ref().map(|scan| scan.locate(&scan.views()[0], looked_at(scan, &scan.views()[0]) + offset));
        squares += ((after[0] - before[0]).powi(2) + (after[1] - before[1]).powi(2)) / 8.0;
    }
    let step = STEP_PIXELS * PROBE / squares.sqrt();
    Ok(step.min(if matches!(parameter, Parameter::Center | Parameter::CentralRow) {
        scan.detector.shape[1] as f64 / 4.0
    } else {
        LONGEST_TURN
    }))
}
