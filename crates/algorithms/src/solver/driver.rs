use std::fmt;
use std::ops::ControlFlow;

use radonite_device::{Error, Result};

use super::Solver;
use crate::Progress;

/// Steps a [`Solver`] until it is time to stop. The solver can be run on afterwards.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Driver {
    iterations: usize,
    tolerance: f64,
}

/// What a run did.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The relative residual of each step.
    pub residuals: Vec<f64>,
    /// Why it ended.
    pub stop: Stop,
}

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It took all its steps.
    Iterations,
    /// The residual fell below the tolerance.
    Tolerance,
    /// The watcher asked for it. The volume is that of the last whole step.
    Cancelled,
    /// The solver found that further steps would hardly change the volume.
    Converged,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Iterations => "stopped at the limit of iterations",
            Self::Tolerance => "stopped below the tolerance",
            Self::Cancelled => "cancelled",
            Self::Converged => "stopped because the volume had settled",
        })
    }
}

impl Driver {
    /// At most this many steps.
    pub fn iterations(count: usize) -> Self {
        Self { iterations: count, tolerance: 0.0 }
    }

    /// Also stops once the relative residual is below this.
    pub fn tolerance(self, relative_residual: f64) -> Self {
        Self { tolerance: relative_residual, ..self }
    }

    /// Runs the solver. A residual or volume that stops being finite is an error.
    pub fn run(&self, solver: &mut dyn Solver) -> Result<Outcome> {
        self.run_watched(solver, |_, _| ControlFlow::Continue(()))
    }

    /// [`Self::run`], showing `watch` each step's residual.
    pub fn run_watched(
        &self,
        solver: &mut dyn Solver,
        mut watch: impl FnMut(Progress, f64) -> ControlFlow<()>,
    ) -> Result<Outcome> {
        if self.tolerance.is_nan() || self.tolerance < 0.0 {
            return Err(Error::Invalid(format!("tolerance must not be negative, but is {}", self.tolerance)));
        }
        let mut outcome = Outcome { residuals: Vec::new(), stop: Stop::Iterations };
        while outcome.stop == Stop::Iterations && outcome.residuals.len() < self.iterations {
            let residual = finite(solver.step()?, outcome.residuals.len() + 1)?;
            outcome.residuals.push(residual);
            tracing::debug!(step = outcome.residuals.len(), residual, "took a step");
            if watch(Progress { done: outcome.residuals.len(), total: self.iterations }, residual).is_break() {
                outcome.stop = Stop::Cancelled;
            } else if residual < self.tolerance {
                outcome.stop = Stop::Tolerance;
            } else if solver.has_converged() {
                outcome.stop = Stop::Converged;
            }
        }
        finite(solver.volume().sum()?, outcome.residuals.len())?;
        Ok(outcome)
    }
}

fn finite(value: f64, step: usize) -> Result<f64> {
    let diverged = || Error::not_finite(format!("the solver diverged: its values are not finite in step {step}"));
    value.is_finite().then_some(value).ok_or_else(diverged)
}
