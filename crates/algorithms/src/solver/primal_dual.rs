use std::mem::swap;

use radonite_device::{Array, Result, Store};

use super::stability::{Growth, greatest_gain};
use super::{Solver, State, total_cost, volume_in};
use crate::Problem;
use crate::data_terms::DataTerm;
use crate::priors::Prior;
use crate::problem::non_negative;

/// The primal-dual method of Chambolle and Pock, on a data term's proximal step plus a weight times any prior. A smooth
/// prior enters by its gradient, as Condat and Vũ showed.
///
/// It holds three volumes and two sets of projections.
pub struct PrimalDual<'a, D, P> {
    problem: Problem<'a>,
    data: D,
    prior: P,
    weight: f32,
    volume: Array,
    /// The volume carried on by its last move, and then moved against the dual.
    ahead: Array,
    next: Array,
    dual: Array,
    rays: Array,
    dual_step: f32,
    /// ‖A‖²
    gain: f32,
    growth: Growth,
}

impl<'a, D: DataTerm, P: Prior> PrimalDual<'a, D, P> {
    /// Finds the step sizes.
    pub fn new(problem: &Problem<'a>, data: D, prior: P, weight: f32) -> Result<Self> {
        /// Of the mean ray weight. A short dual step allows a long primal one, which fine detail needs.
        const DUAL_STEP: f64 = 0.1;
        let (weight, volume) = (non_negative("the prior's weight", weight)?, problem.first_volume()?);
        let (range, mut next) = (problem.operator.range(), problem.new_volume()?);
        let (mut rays, count) = (problem.new_projections(range)?, range.iter().product::<usize>() as f64);
        let mean_weight = problem.weights.map_or(Ok(count), Array::sum)? / count;
        if mean_weight == 0.0 {
            return Err(super::missed());
        }
        Ok(Self {
            problem: *problem,
            gain: greatest_gain(&Problem { weights: None, ..*problem }, &mut next, &mut rays)?,
            dual_step: (DUAL_STEP * mean_weight) as f32,
            data,
            prior,
            weight,
            ahead: volume.duplicate()?,
            volume,
            next,
            dual: problem.new_projections(range)?,
            rays,
            growth: Growth::default(),
        })
    }
}

impl<D: DataTerm, P: Prior> Solver for PrimalDual<'_, D, P> {
    fn step(&mut self) -> Result<f64> {
        let (problem, dual_step, curvature) = (&self.problem, self.dual_step, self.prior.curvature());
        problem.operator.apply(&self.ahead, &mut self.rays, Store::Set)?;
        let residual = problem.relative_residual(&self.rays)?;
        // Moreau's identity gives the proximal step of the conjugate from the term's own.
        self.dual.add_scaled(dual_step, &self.rays)?;
        self.rays.combine(0.0, dual_step.recip(), &self.dual)?;
        self.data.proximal(problem, dual_step.recip(), &mut self.rays)?;
        self.dual.add_scaled(-dual_step, &self.rays)?;

        let step_size = (dual_step * self.gain + self.weight * curvature.unwrap_or(0.0)).recip();
        problem.operator.apply_adjoint(&self.dual, &mut self.ahead, Store::Set)?;
        self.ahead.combine(-step_size, 1.0, &self.volume)?;
        if curvature.is_some() {
            self.prior.gradient(&self.volume, self.weight, &mut self.next)?;
            self.next.combine(-step_size, 1.0, &self.ahead)?;
        } else {
            self.prior.proximal(&self.ahead, self.weight * step_size, &mut self.next)?;
        }
        problem.constrain(&mut self.next)?;
        swap(&mut self.ahead, &mut self.volume);
        swap(&mut self.volume, &mut self.next);
        self.ahead.combine(-1.0, 2.0, &self.volume)?;
        self.growth.check(residual)
    }

    volume_in!(volume);

    fn cost(&self) -> Result<f64> {
        let projected = self.problem.projections_of(&self.volume)?;
        total_cost(&self.problem, (&self.data, &projected), (&self.prior, &self.volume), self.weight)
    }

    fn set_weight(&mut self, weight: f32) -> Result<()> {
        self.weight = non_negative("the prior's weight", weight)?;
        Ok(())
    }

    fn state(&mut self) -> Result<State<'_>> {
        let arrays = [&mut self.volume, &mut self.ahead, &mut self.dual].into_iter().chain(self.prior.warm_start());
        Ok(State::new(arrays, []))
    }
}
