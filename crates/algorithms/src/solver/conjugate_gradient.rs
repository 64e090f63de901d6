use radonite_device::{Array, Error, Result, Store};

use super::{Solver, State, total_cost, volume_in};
use crate::data_terms::DataTerm;
use crate::priors::Prior;
use crate::problem::{multiply_by, non_negative, weighted_dot};
use crate::{LinearOperator, Problem};

/// Preconditioned conjugate gradients, by Polak and Ribière, on a data term plus a weight times a smooth prior.
///
/// Its line search needs no projection, so a step costs one each way. It holds four volumes and three sets of projections.
pub struct ConjugateGradient<'a, D, P> {
    problem: Problem<'a>,
    data: D,
    prior: P,
    weight: f32,
    preconditioner: Option<Box<dyn LinearOperator + 'a>>,
    descent: Descent,
}

impl<'a, D: DataTerm, P: Prior> ConjugateGradient<'a, D, P> {
    /// Bounds are an error: they would break the conjugacy.
    pub fn new(problem: &Problem<'a>, data: D, prior: P, weight: f32) -> Result<Self> {
        if problem.bounds.is_some() || prior.curvature().is_none() {
            return Err(Error::unsupported("conjugate gradients need a smooth prior and no bounds; use Fista"));
        }
        let (weight, descent) =
            (non_negative("the prior's weight", weight)?, Descent::new(problem, problem.first_volume()?)?);
        Ok(Self { problem: *problem, data, prior, weight, preconditioner: None, descent })
    }

    /// A symmetric, positive operator on volumes. The nearer it is to the inverse of the cost's second derivative, up
    /// to a factor, the fewer steps are needed.
    pub fn preconditioner(mut self, operator: impl LinearOperator + 'a) -> Result<Self> {
        if [operator.domain(), operator.range()] != [self.problem.operator.domain(); 2] {
            return Err(Error::Invalid("a preconditioner must take the problem's volumes, and give such".into()));
        }
        self.preconditioner = Some(Box::new(operator));
        self.descent.forget_direction();
        Ok(self)
    }
}

impl<D: DataTerm, P: Prior> Solver for ConjugateGradient<'_, D, P> {
    fn step(&mut self) -> Result<f64> {
        let precondition = |_: &Array, gradient: &Array, scaled: &mut Array| match &self.preconditioner {
            Some(operator) => operator.apply(gradient, scaled, Store::Set),
            None => scaled.assign(gradient),
        };
        let (problem, data, prior, weight) = (self.problem, &self.data, &self.prior, self.weight);
        self.descent.step(&Objective { problem, data, prior, weight, precondition: &precondition }, &|_| Ok(0.0))?;
        problem.relative_residual(&self.descent.projected)
    }

    volume_in!(descent.volume);

    fn cost(&self) -> Result<f64> {
        let Descent { volume, projected, .. } = &self.descent;
        total_cost(&self.problem, (&self.data, projected), (&self.prior, volume), self.weight)
    }

    fn set_weight(&mut self, weight: f32) -> Result<()> {
        self.weight = non_negative("the prior's weight", weight)?;
        self.descent.forget_direction();
        Ok(())
    }

    fn state(&mut self) -> Result<State<'_>> {
        Ok(self.descent.state())
    }
}

/// What a [`Descent`] goes down. The problem's bounds play no part.
pub(crate) struct Objective<'a> {
    pub(crate) problem: Problem<'a>,
    pub(crate) data: &'a dyn DataTerm,
    pub(crate) prior: &'a dyn Prior,
    pub(crate) weight: f32,
    pub(crate) precondition: Preconditioner<'a>,
}

/// Takes the volume and the gradient there, and sets the last array to that gradient, preconditioned.
type Preconditioner<'a> = &'a dyn Fn(&Array, &Array, &mut Array) -> Result<()>;

/// The method itself, which borrows nothing.
pub(crate) struct Descent {
    pub(crate) volume: Array,
    /// A times the volume.
    pub(crate) projected: Array,
    /// Free for any use between steps.
    pub(crate) gradient: Array,
    /// The last gradient, preconditioned.
    scaled: Array,
    direction: Array,
    /// A times the direction. Also free between steps.
    pub(crate) image: Array,
    /// The data term's gradient.
    slopes: Array,
    /// The cost's slope along the direction; zero if there is none yet.
    slope: f64,
    /// The last gradient's product with its preconditioned self.
    steepness: f64,
    /// The last step's length, as a share of what least squares alone would have taken.
    share: f64,
}

/// A place on the line that is searched, and the cost's slope there.
#[derive(Clone, Copy)]
struct Probe {
    length: f64,
    slope: f64,
}

impl Descent {
    pub(crate) fn new(problem: &Problem<'_>, volume: Array) -> Result<Self> {
        let rays = || problem.new_projections(problem.operator.range());
        Ok(Self {
            projected: problem.projections_of(&volume)?,
            volume,
            gradient: problem.new_volume()?,
            scaled: problem.new_volume()?,
            direction: problem.new_volume()?,
            image: rays()?,
            slopes: rays()?,
            slope: 0.0,
            steepness: 0.0,
            share: 1.0,
        })
    }

    /// For when the objective changes.
    pub(crate) fn forget_direction(&mut self) {
        (self.slope, self.steepness) = (0.0, 0.0);
    }

    /// Returns how far the volume moved, in the given norm.
    pub(crate) fn step(&mut self, objective: &Objective<'_>, norm: &dyn Fn(&Array) -> Result<f64>) -> Result<f64> {
        if self.slope == 0.0 {
            self.find_slopes(objective)?;
            self.turn(objective)?;
        }
        if self.slope == 0.0 {
            return Ok(0.0);
        }
        let moved = self.search(objective)? * norm(&self.direction)?;
        self.turn(objective)?;
        Ok(moved)
    }

    pub(crate) fn state(&mut self) -> State<'_> {
        let arrays = [&mut self.volume, &mut self.projected, &mut self.gradient, &mut self.scaled, &mut self.direction];
        State::new(arrays, [&mut self.slope, &mut self.steepness, &mut self.share])
    }

    /// The data term's gradient among the rays, and the prior's among the voxels.
    fn find_slopes(&mut self, Objective { problem, data, prior, weight, .. }: &Objective<'_>) -> Result<()> {
        self.slopes.assign(&self.projected)?;
        data.gradient(problem, &mut self.slopes)?;
        prior.gradient(&self.volume, *weight, &mut self.gradient)
    }

    /// Takes the next direction from those.
    fn turn(&mut self, Objective { problem, precondition, .. }: &Objective<'_>) -> Result<()> {
        let dot = |one: &Array, other: &Array| one.dot(other).map(|own| problem.over_volume(own));
        problem.operator.apply_adjoint(&self.slopes, &mut self.gradient, Store::Add)?;
        multiply_by(&mut self.gradient, problem.mask)?;
        let with_last = dot(&self.gradient, &self.scaled)?;
        precondition(&self.volume, &self.gradient, &mut self.scaled)?;
        multiply_by(&mut self.scaled, problem.mask)?;
        let (steepness, along_last) = (dot(&self.gradient, &self.scaled)?, dot(&self.gradient, &self.direction)?);
        let mut kept = if self.steepness > 0.0 { ((steepness - with_last) / self.steepness).max(0.0) } else { 0.0 };
        if kept * along_last > 0.5 * steepness {
            kept = 0.0;
        }
        self.direction.combine(kept as f32, -1.0, &self.scaled)?;
        (self.slope, self.steepness) = (kept * along_last - steepness, steepness);
        Ok(())
    }

    /// Moves along the direction to where the slope vanishes, by secants, and returns the length.
    fn search(&mut self, objective: &Objective<'_>) -> Result<f64> {
        const MOST_PROBES: usize = 12;
        /// Of the slope at the start.
        const FLAT: f64 = 0.1;
        let problem = &objective.problem;
        problem.operator.apply(&self.direction, &mut self.image, Store::Set)?;
        let of_least_squares = -self.slope / weighted_dot(&self.image, &self.image, problem.weights)?;
        if !of_least_squares.is_finite() {
            return if self.slope.is_finite() { Ok(0.0) } else { Ok(f64::NAN) };
        }
        let (mut falling, mut rising) = (Probe { length: 0.0, slope: self.slope }, None);
        let (mut length, mut next) = (0.0, self.share * of_least_squares);
        for probes in 1..=MOST_PROBES {
            self.volume.add_scaled((next - length) as f32, &self.direction)?;
            self.projected.add_scaled((next - length) as f32, &self.image)?;
            self.find_slopes(objective)?;
            length = next;
            let slope = self.slopes.dot(&self.image)? + problem.over_volume(self.gradient.dot(&self.direction)?);
            if probes > 1 && slope.abs() <= FLAT * self.slope.abs() {
                break;
            }
            let (probe, before) = (Probe { length, slope }, falling);
            if slope > 0.0 {
                rising = Some(probe)
            } else {
                falling = probe
            }
            next = match rising {
                // Where secants creep up on a sharp bend, halving is quicker.
                Some(rising) if probes > 3 => falling.length.midpoint(rising.length),
                Some(rising) => falling.root_with(rising),
                None if slope > before.slope => before.root_with(probe).min(4.0 * length),
                None => 4.0 * length,
            };
        }
        self.share = (length / of_least_squares).clamp(1e-6, 1e3);
        Ok(length)
    }
}

impl Probe {
    fn root_with(self, other: Self) -> f64 {
        self.length + (other.length - self.length) * self.slope / (self.slope - other.slope)
    }
}
