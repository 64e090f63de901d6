//! Keeps the solvers with a fixed step from diverging, and says so if they still do.

use radonite_device::{Error, Result};

use crate::LinearOperator;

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
pub(super) fn least_sum(operator: &dyn LinearOperator, otherwise: f32) -> f32 {
    if operator.has_negative_weights() { 0.25 } else { otherwise }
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
