use radonite_device::{Array, Error, Result, Store};

use super::problem::{multiply_by, weighted_dot};
use super::subsets::missed;
use super::{Arrays, Problem, Solver};

/// Conjugate gradients on the least-squares problem. It converges in tens of steps, and then fits the noise.
pub struct Cgls<'a> {
    problem: Problem<'a>,
    volume: Array,
    descent: Array,
    /// Of length 1, so that nothing overflows whatever the data's scale.
    direction: Array,
    residual: Array,
    image: Array,
    /// The lengths of the last descent, and of the last direction before it was scaled.
    last_lengths: Option<[f64; 2]>,
    squared_scale: f64,
}

impl<'a> Cgls<'a> {
    pub(crate) fn arrays() -> Arrays {
        Arrays { volumes: 3, projections: 2 }
    }

    /// Bounds are an error: they would break the conjugacy.
    pub fn new(problem: &Problem<'a>) -> Result<Self> {
        if problem.bounds.is_some() {
            return Err(Error::unsupported("CGLS cannot keep bounds; SIRT, OS-SART, MLEM and TV can"));
        }
        let (operator, volume) = (problem.operator, problem.first_volume()?);
        let (mut descent, mut residual) = (problem.new_volume()?, problem.new_projections(operator.range())?);
        problem.fill_support(&mut descent)?;
        operator.apply(&descent, &mut residual, Store::Set)?;
        if weighted_dot(&residual, &residual, problem.weights)? == 0.0 {
            return Err(missed());
        }
        operator.apply(&volume, &mut residual, Store::Set)?;
        residual.combine(-1.0, 1.0, problem.measured)?;
        Ok(Self {
            problem: *problem,
            volume,
            descent,
            direction: problem.new_volume()?,
            residual,
            image: problem.new_projections(operator.range())?,
            last_lengths: None,
            squared_scale: problem.squared_scale()?,
        })
    }
}

impl Solver for Cgls<'_> {
    fn step(&mut self) -> Result<f64> {
        let Problem { operator, weights, mask, .. } = self.problem;
        self.image.assign(&self.residual)?;
        multiply_by(&mut self.image, weights)?;
        operator.apply_adjoint(&self.image, &mut self.descent, Store::Set)?;
        multiply_by(&mut self.descent, mask)?;
        let descent = self.problem.volume_norm(&self.descent)?;
        // A shorter descent has no inverse in `f32`, and nothing is left to gain along it.
        if descent > 1e-36 {
            let kept = self.last_lengths.map_or(0.0, |[last, direction]| descent / last * direction / last);
            self.direction.combine(kept as f32, descent.recip() as f32, &self.descent)?;
            let length = self.problem.volume_norm(&self.direction)?;
            self.direction.scale(length.recip() as f32)?;
            self.last_lengths = Some([descent, length * descent]);

            // The exact minimum along the direction, so that rounding cannot make the residual rise.
            operator.apply(&self.direction, &mut self.image, Store::Set)?;
            let curvature = weighted_dot(&self.image, &self.image, weights)?.max(f64::MIN_POSITIVE);
            let step = (weighted_dot(&self.residual, &self.image, weights)? / curvature) as f32;
            self.volume.add_scaled(step, &self.direction)?;
            self.residual.add_scaled(-step, &self.image)?;
        }
        Ok((weighted_dot(&self.residual, &self.residual, weights)? / self.squared_scale).sqrt())
    }

    fn volume(&self) -> &Array {
        &self.volume
    }

    fn into_volume(self) -> Array {
        self.volume
    }
}
