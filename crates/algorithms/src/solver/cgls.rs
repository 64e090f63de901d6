use radonite_device::{Array, Error, Result, Store};

use super::subsets::missed;
use super::{Arrays, Solver, State, volume_in};
use crate::Problem;
use crate::problem::{multiply_by, non_negative, weighted_dot};

/// Conjugate gradients on the least-squares problem. It converges in tens of steps, and then fits the noise.
pub struct Cgls<'a> {
    problem: Problem<'a>,
    volume: Array,
    descent: Array,
    /// Of length 1, so that nothing overflows whatever the data's scale.
    direction: Array,
    residual: Array,
    image: Array,
    /// The lengths of the last descent, and of the last direction before it was scaled. Zero at a start.
    last_lengths: [f64; 2],
    damping: f32,
    /// What the damping draws the volume towards, if there is any.
    center: Option<Array>,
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
            last_lengths: [0.0; 2],
            damping: 0.0,
            center: None,
            squared_scale: problem.squared_scale()?,
        })
    }

    /// Adds ½ `weight` ‖x − c‖² to the cost. The centre c is zero until [`Self::restart`], and takes one more volume.
    pub fn damping(mut self, weight: f32) -> Result<Self> {
        self.center = Some(self.problem.new_volume()?);
        self.set_weight(weight).map(|()| self)
    }

    /// Goes on from the current volume with these line integrals and, if one is given, a new centre of the damping.
    /// It takes one projection and allocates nothing, so it suits the inner solve of ADMM.
    pub fn restart(&mut self, measured: &Array, center: Option<&Array>) -> Result<()> {
        if let Some(center) = center {
            self.center.as_mut().ok_or_else(undamped)?.assign(center)?;
        }
        // Assigning checks the array before anything is lost.
        self.image.assign(measured)?;
        self.problem.operator.apply(&self.volume, &mut self.residual, Store::Set)?;
        self.residual.combine(-1.0, 1.0, measured)?;
        self.squared_scale = Problem { measured, ..self.problem }.squared_scale()?;
        self.last_lengths = [0.0; 2];
        Ok(())
    }

    /// ⟨c − x, `other`⟩, times the damping.
    fn damped_dot(&self, other: &Array) -> Result<f64> {
        let Some(center) = &self.center else { return Ok(0.0) };
        Ok(f64::from(self.damping) * self.problem.over_volume(center.dot(other)? - self.volume.dot(other)?))
    }
}

fn undamped() -> Error {
    Error::Invalid("this CGLS has no damping; build it with `damping`".into())
}

impl Solver for Cgls<'_> {
    fn step(&mut self) -> Result<f64> {
        let Problem { operator, weights, mask, .. } = self.problem;
        self.image.assign(&self.residual)?;
        multiply_by(&mut self.image, weights)?;
        operator.apply_adjoint(&self.image, &mut self.descent, Store::Set)?;
        if let Some(center) = &self.center {
            self.descent.add_scaled(self.damping, center)?;
            self.descent.add_scaled(-self.damping, &self.volume)?;
        }
        multiply_by(&mut self.descent, mask)?;
        let descent = self.problem.volume_norm(&self.descent)?;
        // A shorter descent has no inverse in `f32`, and nothing is left to gain along it.
        if descent > 1e-36 {
            let [last, direction] = self.last_lengths;
            let kept = if last > 0.0 { descent / last * direction / last } else { 0.0 };
            self.direction.combine(kept as f32, descent.recip() as f32, &self.descent)?;
            let length = self.problem.volume_norm(&self.direction)?;
            self.direction.scale(length.recip() as f32)?;
            self.last_lengths = [descent, length * descent];

            // The exact minimum along the direction, so that rounding cannot make the residual rise.
            operator.apply(&self.direction, &mut self.image, Store::Set)?;
            let curvature = weighted_dot(&self.image, &self.image, weights)? + f64::from(self.damping);
            let slope = weighted_dot(&self.residual, &self.image, weights)? + self.damped_dot(&self.direction)?;
            let step = (slope / curvature.max(f64::MIN_POSITIVE)) as f32;
            self.volume.add_scaled(step, &self.direction)?;
            self.residual.add_scaled(-step, &self.image)?;
        }
        Ok((weighted_dot(&self.residual, &self.residual, weights)? / self.squared_scale).sqrt())
    }

    volume_in!(volume);

    fn cost(&self) -> Result<f64> {
        let damped = self.center.as_ref().map_or(Ok(0.0), |center| -> Result<f64> {
            Ok(self.damped_dot(center)? - self.damped_dot(&self.volume)?)
        })?;
        Ok(0.5 * (weighted_dot(&self.residual, &self.residual, self.problem.weights)? + damped))
    }

    fn state(&mut self) -> Result<State<'_>> {
        let arrays = [&mut self.volume, &mut self.direction, &mut self.residual].into_iter().chain(&mut self.center);
        Ok(State::new(arrays, self.last_lengths.iter_mut().chain([&mut self.squared_scale])))
    }

    fn set_weight(&mut self, weight: f32) -> Result<()> {
        self.center.as_ref().ok_or_else(undamped)?;
        (self.damping, self.last_lengths) = (non_negative("the damping", weight)?, [0.0; 2]);
        Ok(())
    }
}
