//! How far a volume's projections are from the measured ones, for [`Fista`](crate::Fista),
//! [`PrimalDual`](crate::PrimalDual) and [`ConjugateGradient`](crate::ConjugateGradient).
//!
//! Below, p is a ray of A x, b its measured line integral, and w its weight in the [`Problem`], or 1.

use std::ops::DerefMut;

use radonite_device::{Array, Error, Result, Scratch};

use crate::Problem;
use crate::problem::{multiply_by, positive};

/// A convex function of the projections A x. Steps are sized for one that bends no more than [`LeastSquares`].
pub trait DataTerm: Send + Sync {
    /// Its value.
    fn cost(&self, problem: &Problem<'_>, projected: &Array) -> Result<f64>;

    /// Replaces the projections by its gradient at them.
    fn gradient(&self, problem: &Problem<'_>, rays: &mut Array) -> Result<()>;

    /// Replaces the rays v by the p that minimises `step` · cost(p) + ½ ‖p − v‖². Default: an error.
    fn proximal(&self, _problem: &Problem<'_>, _step: f32, _rays: &mut Array) -> Result<()> {
        Err(Error::unsupported("this data term has no proximal step; use Fista or ConjugateGradient"))
    }
}

/// An array of the rays' shape, made on first use.
#[derive(Default)]
struct Spare(Scratch<Array>);

impl Spare {
    fn take<'a>(&'a self, problem: &'a Problem<'a>) -> Result<impl DerefMut<Target = Array> + 'a> {
        self.0.take(|| problem.new_projections(problem.operator.range()))
    }

    /// It holds w.
    fn with_weights<'a>(&'a self, problem: &'a Problem<'a>) -> Result<impl DerefMut<Target = Array> + 'a> {
        let mut spare = self.take(problem)?;
        match problem.weights {
            Some(weights) => spare.assign(weights)?,
            None => spare.fill(1.0)?,
        }
        Ok(spare)
    }

    /// 1 + `step` · w
    fn with_stiffness<'a>(&'a self, problem: &'a Problem<'a>, step: f32) -> Result<impl DerefMut<Target = Array> + 'a> {
        let mut spare = self.with_weights(problem)?;
        spare.scale(step)?;
        spare.add_constant(1.0)?;
        Ok(spare)
    }
}

/// ½ Σ w (p − b)², for Gaussian noise of variance 1 / w.
#[derive(Default)]
pub struct LeastSquares(Spare);

impl LeastSquares {
    /// Its proximal step takes an array of the rays' shape.
    pub fn new() -> Self {
        Self::default()
    }
}

impl DataTerm for LeastSquares {
    fn cost(&self, problem: &Problem<'_>, projected: &Array) -> Result<f64> {
        Ok(0.5 * problem.squared_misfit(projected)?)
    }

    fn gradient(&self, problem: &Problem<'_>, rays: &mut Array) -> Result<()> {
        rays.add_scaled(-1.0, problem.measured)?;
        multiply_by(rays, problem.weights)
    }

    fn proximal(&self, problem: &Problem<'_>, step: f32, rays: &mut Array) -> Result<()> {
        rays.add_scaled(-1.0, problem.measured)?;
        rays.divide(&*self.0.with_stiffness(problem, step)?)?;
        rays.add_scaled(1.0, problem.measured)
    }
}

/// Least squares while √w |p − b| is under a threshold, and a straight line beyond, so that outliers pull little.
pub struct Huber {
    threshold: f32,
    spares: [Spare; 2],
}

impl Huber {
    /// The threshold is in standard deviations, if w is one over the variance. It takes an array of the rays' shape,
    /// and its proximal step two.
    pub fn new(threshold: f32) -> Result<Self> {
        Ok(Self { threshold: positive("Huber's threshold", threshold)?, spares: Default::default() })
    }

    /// Keeps slopes within ± threshold · √w.
    fn limit(&self, problem: &Problem<'_>, slopes: &mut Array) -> Result<()> {
        let mut root = self.spares[0].with_weights(problem)?;
        root.sqrt()?;
        slopes.divide(&root)?;
        slopes.clamp(-self.threshold, self.threshold)?;
        slopes.multiply(&root)
    }
}

impl DataTerm for Huber {
    fn cost(&self, problem: &Problem<'_>, projected: &Array) -> Result<f64> {
        // With s the slope, each ray costs s (p − b) − s² / 2 w.
        let mut slopes = projected.duplicate()?;
        self.gradient(problem, &mut slopes)?;
        let along = slopes.dot(projected)? - slopes.dot(problem.measured)?;
        let mut root = self.spares[0].with_weights(problem)?;
        root.sqrt()?;
        slopes.divide(&root)?;
        Ok(along - 0.5 * slopes.dot(&slopes)?)
    }

    fn gradient(&self, problem: &Problem<'_>, rays: &mut Array) -> Result<()> {
        LeastSquares::new().gradient(problem, rays)?;
        self.limit(problem, rays)
    }

    fn proximal(&self, problem: &Problem<'_>, step: f32, rays: &mut Array) -> Result<()> {
        let mut slopes = self.spares[1].take(problem)?;
        slopes.assign(rays)?;
        LeastSquares::new().gradient(problem, &mut slopes)?;
        slopes.divide(&*self.spares[0].with_stiffness(problem, step)?)?;
        self.limit(problem, &mut slopes)?;
        rays.add_scaled(-step, &slopes)
    }
}

/// The negative log-likelihood of photon counts in transmission, Σ w (e⁻ᵖ − e⁻ᵇ + e⁻ᵇ (p − b)).
///
/// Here w is a ray's count in the open beam, and b = ln(w / count). Give a ray that counted nothing a b of 20.
#[derive(Default)]
pub struct Poisson(Spare);

impl Poisson {
    /// It takes an array of the rays' shape, and has no proximal step.
    pub fn new() -> Self {
        Self::default()
    }

    /// w e⁻ᵇ
    fn counts<'a>(&'a self, problem: &'a Problem<'a>) -> Result<impl DerefMut<Target = Array> + 'a> {
        let mut counts = self.0.take(problem)?;
        counts.assign(problem.measured)?;
        transmit(problem, &mut counts)?;
        Ok(counts)
    }
}

/// From line integrals to counts.
fn transmit(problem: &Problem<'_>, rays: &mut Array) -> Result<()> {
    rays.scale(-1.0)?;
    rays.exp()?;
    multiply_by(rays, problem.weights)
}

impl DataTerm for Poisson {
    fn cost(&self, problem: &Problem<'_>, projected: &Array) -> Result<f64> {
        let (counts, mut expected) = (self.counts(problem)?, projected.duplicate()?);
        transmit(problem, &mut expected)?;
        Ok(expected.sum()? - counts.sum()? + counts.dot(projected)? - counts.dot(problem.measured)?)
    }

    fn gradient(&self, problem: &Problem<'_>, rays: &mut Array) -> Result<()> {
        transmit(problem, rays)?;
        rays.combine(-1.0, 1.0, &*self.counts(problem)?)
    }
}

impl<D: DataTerm + ?Sized> DataTerm for Box<D> {
    fn cost(&self, problem: &Problem<'_>, projected: &Array) -> Result<f64> {
        (**self).cost(problem, projected)
    }

    fn gradient(&self, problem: &Problem<'_>, rays: &mut Array) -> Result<()> {
        (**self).gradient(problem, rays)
    }

    fn proximal(&self, problem: &Problem<'_>, step: f32, rays: &mut Array) -> Result<()> {
        (**self).proximal(problem, step, rays)
    }
}
