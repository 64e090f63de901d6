//! The cost that MBIR minimises, and its way down.

use std::ops::Range;

use radonite_device::{Array, Device, Result, Scratch, Store};
use radonite_geometry::{Grid, Scan};

use super::choices::{MbirChoices, voxel_width};
use super::offsets::RingOffsets;
use super::preconditioner::precondition;
use super::start::start_from_fbp;
use crate::data_terms::{DataTerm, Huber, LeastSquares};
use crate::priors::HuberVariation;
use crate::problem::multiply_by;
use crate::solver::{Descent, Objective, least_sum, missed, total_cost};
use crate::{Problem, State};

/// In standard deviations.
pub(super) const OUTLIER: f32 = 3.0;

/// A voxel past a bound is pushed back this many times harder than the data holds it.
const WALL: f32 = 16.0;

/// A voxel that few rays cross counts as having this share of a usual one's, so that the prior still fills it in.
const LEAST_RAYS: f32 = 0.01;

/// No ray is taken to be darker than this, lest its weight vanish.
const DARKEST: f32 = 12.0;

/// The volume has settled once steps move it by less than this share, if there is a view for each voxel of its width.
/// With fewer, the prior must fill in more, which takes many small steps; so the share falls with them, down to a fifth.
const SETTLED: f64 = 1e-3;

const MOST_WATCHED: usize = 8;

#[derive(Clone)]
pub(super) struct Options {
    pub(super) is_robust: bool,
    pub(super) has_ring_offsets: bool,
    pub(super) worker: Device,
    /// A few of the slices that must settle, if not all must.
    pub(super) watched: Option<Vec<usize>>,
}

pub(super) struct Model<'a> {
    /// With the bounds that hold, and the caller's own weights.
    problem: Problem<'a>,
    /// One over each ray's variance.
    weights: Array,
    data: Box<dyn DataTerm>,
    offsets: Option<RingOffsets>,
    /// With walls at the bounds. Both follow how sure the data is of each voxel, which is the prior's pull: about the
    /// standard deviation of the noise in the data term's gradient.
    prior: HuberVariation,
    pull: f32,
    pub(super) descent: Descent,
    /// The norm below which a volume counts as empty.
    least_norm: f64,
    /// The last steps' moves, as shares of the volume's norm.
    moves: [f64; 3],
    settled_move: f64,
    /// A few of the slices that must settle, if not all must.
    watched: Option<Vec<usize>>,
    slice: Scratch<Array>,
}

impl<'a> Model<'a> {
    /// Only these views count.
    pub(super) fn new(
        problem: &Problem<'a>,
        (scan, grid): (&Scan, &Grid),
        options: &Options,
        choices: &MbirChoices,
        views: &[usize],
    ) -> Result<Self> {
        let bounds = problem.bounds.unwrap_or([0.0, f32::INFINITY]);
        let mut volume = Problem { bounds: None, ..*problem }.first_volume()?;
        if problem.start.is_none() {
            start_from_fbp(&options.worker, (scan, grid), problem.measured, views, &mut volume)?;
            multiply_by(&mut volume, problem.mask)?;
        }
        let problem = Problem { bounds: Some(bounds), ..*problem };
        let weights = ray_weights(&problem, choices, views)?;
        let usual_sureness = voxel_width(grid) * (views.len() as f64).sqrt() / choices.noise;
        let least_sureness = f64::from(least_sum(problem.operator, LEAST_RAYS)).sqrt() * usual_sureness;
        let sureness = sureness(&problem, &weights, voxel_width(grid), least_sureness)?;
        let variation = HuberVariation::new(&problem, choices.edge as f32)?.voxel_size(grid.voxel_size())?;
        let usual_integral = 0.5 * choices.level() * voxel_width(grid) * grid.shape()[2] as f64;
        let (watched, [slices, height, width]) = (options.watched.clone(), grid.shape());
        let voxels = problem.over_volume((watched.as_ref().map_or(slices, Vec::len) * height * width) as f64);
        Ok(Self {
            data: if options.is_robust { Box::new(Huber::new(OUTLIER)?) } else { Box::new(LeastSquares::new()) },
            offsets: options
                .has_ring_offsets
                .then(|| RingOffsets::new(&weights, usual_integral, options.is_robust))
                .transpose()?,
            prior: variation.local_weights(sureness)?.walled(bounds, WALL),
            pull: 0.0,
            descent: Descent::new(&problem, volume)?,
            least_norm: 0.1 * choices.level() * voxels.sqrt(),
            moves: [f64::MAX; 3],
            settled_move: SETTLED * views_per_voxel(views.len(), grid).clamp(0.2, 1.0),
            watched,
            slice: Scratch::default(),
            problem,
            weights,
        })
    }

    pub(super) fn set_pull(&mut self, pull: f32) {
        (self.pull, self.moves) = (pull, [f64::MAX; 3]);
        self.descent.forget_direction();
    }

    pub(super) fn step(&mut self) -> Result<()> {
        let problem = Problem { weights: Some(&self.weights), ..self.problem };
        let with_offsets = self.offsets.as_ref().map(|offsets| offsets.around(&*self.data));
        let data = with_offsets.as_ref().map_or(&*self.data, |data| data);
        let precondition = |volume: &Array, gradient: &Array, scaled: &mut Array| {
            self.prior.local_curvature(volume, self.pull, scaled)?;
            precondition(gradient, self.prior.pull().expect("the prior was given the sureness"), scaled)
        };
        let objective = Objective { problem, data, prior: &self.prior, weight: self.pull, precondition: &precondition };
        let norm = |volume: &Array| match (&self.watched, volume.shape()) {
            (Some(slices), [_, height, width]) => {
                let mut slice =
                    self.slice.take(|| Array::zeros_for(volume.device(), "a watched slice", [1, height, width]))?;
                let squared = |&z: &usize| slice.assign_views(volume, &[z]).and_then(|()| slice.dot(&slice));
                Ok(problem.over_volume(slices.iter().map(squared).sum::<Result<f64>>()?).sqrt())
            }
            (None, _) => problem.volume_norm(volume),
        };
        let moved = self.descent.step(&objective, &norm)?;
        self.moves.rotate_left(1);
        self.moves[2] = moved / norm(&self.descent.volume)?.max(self.least_norm);
        Ok(())
    }

    /// With this many times the usual tolerance.
    pub(super) fn has_settled(&self, laxity: f64) -> bool {
        self.moves.iter().all(|&share| share < laxity * self.settled_move)
    }

    /// Puts the volume, cut to its bounds, in the descent's free array.
    pub(super) fn show(&mut self) -> Result<()> {
        self.descent.gradient.assign(&self.descent.volume)?;
        self.problem.constrain(&mut self.descent.gradient)
    }

    fn weighted_problem(&self) -> Problem<'_> {
        Problem { weights: Some(&self.weights), ..self.problem }
    }

    /// What the detector would measure of the volume, in the descent's free rays.
    pub(super) fn predicted(&mut self) -> Result<&Array> {
        let (problem, rays) = (Problem { weights: Some(&self.weights), ..self.problem }, &mut self.descent.image);
        rays.assign(&self.descent.projected)?;
        if let Some(offsets) = &self.offsets {
            offsets.shift(&problem, &*self.data, rays)?;
        }
        Ok(rays)
    }

    pub(super) fn residual(&self) -> Result<f64> {
        self.weighted_problem().relative_residual(&self.descent.projected)
    }

    pub(super) fn cost(&self) -> Result<f64> {
        let with_offsets = self.offsets.as_ref().map(|offsets| offsets.around(&*self.data));
        let data = with_offsets.as_ref().map_or(&*self.data, |data| data);
        let Descent { volume, projected, .. } = &self.descent;
        total_cost(&self.weighted_problem(), (data, projected), (&self.prior, volume), self.pull)
    }

    pub(super) fn state(&mut self) -> State<'_> {
        self.descent.state().and(State::new([], &mut self.moves))
    }
}

/// The middle slices of a few equal parts. The very ends, which few rays cross, would not stand for theirs.
pub(super) fn spread(slices: Range<usize>) -> Vec<usize> {
    let parts = slices.len().min(MOST_WATCHED);
    (0..parts).map(|part| slices.start + (2 * part + 1) * slices.len() / (2 * parts)).collect()
}

/// Across a slice.
pub(super) fn views_per_voxel(views: usize, grid: &Grid) -> f64 {
    views as f64 / grid.shape()[2] as f64
}

fn ray_weights(problem: &Problem<'_>, choices: &MbirChoices, views: &[usize]) -> Result<Array> {
    let (mut weights, device) = (problem.measured.duplicate()?, problem.measured.device());
    weights.scale(-choices.growth as f32)?;
    // A zinger must not count for more than the open beam.
    weights.clamp(-DARKEST, 0.0)?;
    weights.exp()?;
    multiply_by(&mut weights, problem.weights)?;
    weights.scale(choices.variance.recip() as f32)?;
    for view in (0..weights.shape()[0]).filter(|view| views.binary_search(view).is_err()) {
        device.prepare_to_add(weights.view_mut().part(view..view + 1), Store::Set)?;
    }
    Ok(weights)
}

/// About √(Σ a² w) over the rays of each voxel.
fn sureness(problem: &Problem<'_>, weights: &Array, voxel_width: f64, least: f64) -> Result<Array> {
    let mut sureness = problem.new_volume()?;
    problem.operator.apply_adjoint(weights, &mut sureness, Store::Set)?;
    if problem.largest_voxel(&sureness)? == 0.0 {
        return Err(missed());
    }
    sureness.clamp(0.0, f32::INFINITY)?;
    sureness.sqrt()?;
    sureness.scale(voxel_width.sqrt() as f32)?;
    sureness.clamp(least as f32, f32::INFINITY)?;
    Ok(sureness)
}
