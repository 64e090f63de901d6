//! Keeps the solvers with a fixed step from diverging, and says so if they still do.

use radonite_device::{Array, Error, Result, Store};

use super::missed;
use crate::problem::multiply_by;
use crate::{LinearOperator, Problem};

/// By how much Aᵀ A may amplify a fine pattern more than an even volume, from which steps are sized.
pub(super) fn excess_gain(operator: &dyn LinearOperator) -> f32 {
    /// Among more views, a pattern that one of them sharpens is hidden from most.
    const FEW_VIEWS: usize = 4;
    match (operator.has_negative_weights(), operator.range()[0]) {
        (false, _) => 1.0,
        (true, ..=FEW_VIEWS) => 3.3,
        (true, _) => 1.25,
    }
}

/// The share of the greatest sum of weights that any sum counts for. At the edge of a beam or a volume negative weights
/// cancel the others, so a small sum does not mean small weights.
pub(crate) fn least_sum(operator: &dyn LinearOperator, otherwise: f32) -> f32 {
    if operator.has_negative_weights() { 0.25 } else { otherwise }
}

/// A bound on the eigenvalues of Aᵀ W A within the mask. The arrays are working memory.
pub(super) fn greatest_gain(problem: &Problem<'_>, volume: &mut Array, rays: &mut Array) -> Result<f32> {
    const POWER_STEPS: usize = 4;
    /// The power method falls short.
    const MARGIN: f64 = 1.1;
    problem.fill_support(volume)?;
    let mut length = problem.volume_norm(volume)?;
    for _ in 0..POWER_STEPS {
        if length == 0.0 {
            return Err(missed());
        }
        volume.scale(length.recip() as f32)?;
        problem.operator.apply(volume, rays, Store::Set)?;
        multiply_by(rays, problem.weights)?;
        problem.operator.apply_adjoint(rays, volume, Store::Set)?;
        multiply_by(volume, problem.mask)?;
        length = problem.volume_norm(volume)?;
    }
    Ok((MARGIN * length) as f32 * excess_gain(problem.operator))
}

/// max |Aᵀ W b|, the steepest slope of least squares at zero. The arrays are working memory.
pub(super) fn steepest_slope(problem: &Problem<'_>, volume: &mut Array, rays: &mut Array) -> Result<f32> {
    rays.assign(problem.measured)?;
    multiply_by(rays, problem.weights)?;
    problem.operator.apply_adjoint(rays, volume, Store::Set)?;
    problem.largest_voxel(volume)
}

/// Watches a solver's relative residuals.
#[derive(Default)]
pub(super) struct Growth {
    first: Option<f64>,
}

impl Growth {
    pub(super) fn check(&mut self, residual: f64) -> Result<f64> {
        const MOST_GROWTH: f64 = 30.0;
        if residual.is_finite() && residual > MOST_GROWTH * *self.first.get_or_insert(residual.max(1.0)) {
            return Err(Error::not_finite(format!(
                "the solver diverged: its residual has grown to {residual:.0} times the data; try less relaxation, \
                 another projector, or CGLS"
            )));
        }
        Ok(residual)
    }
}
