use std::fmt;

use radonite_algorithms::Stop;

/// How a job's solver ended. Where slabs are solved apart, it has the worst of each figure. It displays as a line for people.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Convergence {
    /// All its passes over the data.
    pub steps: usize,
    /// Those of them that an earlier run had saved.
    pub resumed_steps: usize,
    /// ‖b − A x‖ / ‖b‖, under the ray weights.
    pub residual: f64,
    /// Why it took no more.
    pub stop: Stop,
}

/// A residual that is not finite is an error.
impl Eq for Convergence {}

impl Convergence {
    pub(super) fn worst(self, other: Self) -> Self {
        let longer = if self.steps > other.steps { self } else { other };
        Self { residual: self.residual.max(other.residual), ..longer }
    }
}

impl fmt::Display for Convergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes = if self.steps == 1 { "pass" } else { "passes" };
        write!(f, "residual {:.3e} after {} {passes}", self.residual, self.steps)?;
        if self.resumed_steps > 0 {
            write!(f, ", {} of them from a checkpoint", self.resumed_steps)?;
        }
        write!(f, "; {}", self.stop)
    }
}
