use radonite_device::{Array, Error, Result, Store};
use radonite_geometry::Grid;

use super::problem::{multiply_by, weighted_dot};
use super::stability::{Growth, excess_gain};
use super::subsets::missed;
use super::{Arrays, Problem, Solver};
use crate::{Gradient, LinearOperator};

/// The default weight, as a share of the data term's steepest slope at zero, max |Aᵀ b|.
const DEFAULT_WEIGHT: f32 = 2e-4;

/// Steps on the dual of the total variation for each projection. They go on from those of the step before.
const DUAL_STEPS: usize = 10;

const POWER_STEPS: usize = 4;

/// Least squares with total variation, ½ ‖A x − b‖² + λ Σ |∇x|, by FISTA. It suits few or noisy views of an object
/// made of even materials.
///
/// The default λ follows the scale of the data and the number of views, so it means the same in any unit.
pub struct Tv<'a> {
    problem: Problem<'a>,
    gradient: Gradient,
    volume: Array,
    /// The volume carried on by its momentum, and then moved down the data term's slope.
    ahead: Array,
    next: Array,
    dual: Array,
    residual: Array,
    momentum: f32,
    step_size: f32,
    default_weight: f32,
    weight: f32,
    squared_scale: f64,
    growth: Growth,
}

impl<'a> Tv<'a> {
    /// The dual counts for three.
    pub(crate) fn arrays() -> Arrays {
        Arrays { volumes: 6, projections: 1 }
    }

    /// Finds the step size and the default weight.
    pub fn new(problem: &Problem<'a>) -> Result<Self> {
        let (operator, volume) = (problem.operator, problem.first_volume()?);
        let gradient = Gradient::new(operator.device(), &Grid::new(operator.domain(), [1.0; 3])?);
        let (mut next, mut residual) = (problem.new_volume()?, problem.new_projections(operator.range())?);
        let step_size = step_size(problem, &mut next, &mut residual)?;
        residual.assign(problem.measured)?;
        multiply_by(&mut residual, problem.weights)?;
        operator.apply_adjoint(&residual, &mut next, Store::Set)?;
        let default_weight = DEFAULT_WEIGHT * next.largest_magnitude()?;
        Ok(Self {
            problem: *problem,
            dual: Array::zeros_for(operator.device(), "the dual of the total variation", gradient.range())?,
            gradient,
            ahead: volume.duplicate()?,
            volume,
            next,
            residual,
            momentum: 1.0,
            step_size,
            default_weight,
            weight: default_weight,
            squared_scale: problem.squared_scale()?,
            growth: Growth::default(),
        })
    }

    /// Sets λ to this many times its default. More smooths more.
    pub fn strength(self, factor: f32) -> Result<Self> {
        let weight = non_negative("strength", factor)? * self.default_weight;
        Ok(Self { weight, ..self })
    }

    /// Sets λ itself, for differences between neighbouring voxels.
    pub fn weight(self, weight: f32) -> Result<Self> {
        Ok(Self { weight: non_negative("weight", weight)?, ..self })
    }

    /// For voxels that are not cubes: their `[z, y, x]` sizes. Differences count as they are along the finest axis.
    pub fn voxel_size(self, sizes: [f64; 3]) -> Result<Self> {
        let finest = Grid::new([1; 3], sizes)?.voxel_size().into_iter().fold(f64::MAX, f64::min);
        let grid = Grid::new(self.volume.shape(), sizes.map(|size| size / finest))?;
        Ok(Self { gradient: Gradient::new(self.volume.device(), &grid), ..self })
    }

    /// Sets `next` to the volume near `ahead` that keeps the constraints and trades distance for variation.
    fn denoise(&mut self) -> Result<()> {
        let dual_step = self.gradient.squared_norm_bound().max(1.0).recip();
        for remaining in (0..=DUAL_STEPS).rev() {
            self.gradient.apply_adjoint(&self.dual, &mut self.next, Store::Set)?;
            self.next.combine(-dual_step, 1.0, &self.ahead)?;
            self.problem.constrain(&mut self.next)?;
            if remaining > 0 {
                self.gradient.apply(&self.next, &mut self.dual, Store::Add)?;
                self.gradient.limit_lengths(&mut self.dual, self.weight * self.step_size / dual_step)?;
            }
        }
        Ok(())
    }
}

fn non_negative(name: &str, value: f32) -> Result<f32> {
    let refusal =
        || Error::Invalid(format!("the total variation's {name} must be finite and not negative, but is {value}"));
    (value.is_finite() && value >= 0.0).then_some(value).ok_or_else(refusal)
}

/// One over the largest eigenvalue of Aᵀ W A, with a margin since the power method falls short of it.
fn step_size(problem: &Problem<'_>, volume: &mut Array, rays: &mut Array) -> Result<f32> {
    problem.fill_support(volume)?;
    let mut length = volume.norm()?;
    for _ in 0..POWER_STEPS {
        if length == 0.0 {
            return Err(missed());
        }
        volume.scale(length.recip() as f32)?;
        problem.operator.apply(volume, rays, Store::Set)?;
        multiply_by(rays, problem.weights)?;
        problem.operator.apply_adjoint(rays, volume, Store::Set)?;
        multiply_by(volume, problem.mask)?;
        length = volume.norm()?;
    }
    Ok((1.1 * length).recip() as f32 / excess_gain(problem.operator))
}

impl Solver for Tv<'_> {
    fn step(&mut self) -> Result<f64> {
        let Problem { operator, measured, weights, .. } = self.problem;
        operator.apply(&self.ahead, &mut self.residual, Store::Set)?;
        self.residual.combine(-1.0, 1.0, measured)?;
        let squared = weighted_dot(&self.residual, &self.residual, weights)?;
        multiply_by(&mut self.residual, weights)?;
        self.residual.scale(self.step_size)?;
        operator.apply_adjoint(&self.residual, &mut self.ahead, Store::Add)?;
        self.denoise()?;

        let momentum = 0.5 + (0.25 + self.momentum * self.momentum).sqrt();
        let carried = (self.momentum - 1.0) / momentum;
        self.momentum = momentum;
        std::mem::swap(&mut self.ahead, &mut self.volume);
        std::mem::swap(&mut self.volume, &mut self.next);
        self.ahead.combine(-carried, 1.0 + carried, &self.volume)?;
        self.growth.check((squared / self.squared_scale).sqrt())
    }

    fn volume(&self) -> &Array {
        &self.volume
    }

    fn into_volume(self) -> Array {
        self.volume
    }
}
