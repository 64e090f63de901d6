use std::mem::swap;

use radonite_device::{Array, Result, Store};

use super::stability::{Growth, greatest_gain, steepest_slope};
use super::{Solver, State, total_cost, volume_in};
use crate::Problem;
use crate::data_terms::DataTerm;
use crate::priors::Prior;
use crate::problem::non_negative;

/// The accelerated proximal gradient method, on a data term plus a weight times any prior.
///
/// It holds three volumes and one set of projections.
///
/// ```
/// # use radonite_algorithms::{Driver, Fista, Problem, Solver, data_terms::Huber, priors::TotalVariation};
/// # use {radonite_device::{Array, Device}, radonite_projector::Projector};
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan};
/// # let scan = Scan::parallel(Detector::new(1, 32), Angle::evenly(30, Angle::degrees(180.0))).build()?;
/// # let projector = Projector::new(&Device::auto()?, &scan, &scan.default_grid())?;
/// # let ball = Phantom::new([Ellipsoid::ball([0.0; 3], 10.0, 0.1)?]);
/// # let measured = Array::adopt(projector.device(), ball.project(&scan)?)?;
/// let problem = Problem::new(&projector, &measured).bounds(0.0, f32::INFINITY);
/// let mut solver = Fista::new(&problem, Huber::new(0.5)?, TotalVariation::new(&problem)?, 0.1)?;
/// Driver::iterations(60).run(&mut solver)?;
/// assert!((solver.into_volume().into_host()?[[0, 16, 16]] - 0.1).abs() < 0.005);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Fista<'a, D, P> {
    problem: Problem<'a>,
    data: D,
    pub(super) prior: P,
    weight: f32,
    pub(super) volume: Array,
    /// The volume carried on by its momentum, and then moved down the slope.
    ahead: Array,
    next: Array,
    pub(super) rays: Array,
    momentum: f64,
    gain: f32,
    /// That of the data at zero, if the prior's proximal step is not exact.
    pub(super) steepest_slope: Option<f32>,
    growth: Growth,
}

impl<'a, D: DataTerm, P: Prior> Fista<'a, D, P> {
    /// Finds the step size. It takes the prior's gradient if that is smooth, and otherwise its proximal step.
    pub fn new(problem: &Problem<'a>, data: D, mut prior: P, weight: f32) -> Result<Self> {
        let (weight, volume) = (non_negative("the prior's weight", weight)?, problem.first_volume()?);
        let (mut next, mut rays) = (problem.new_volume()?, problem.new_projections(problem.operator.range())?);
        Ok(Self {
            problem: *problem,
            gain: greatest_gain(problem, &mut next, &mut rays)?,
            steepest_slope: prior.warm_start().map(|_| steepest_slope(problem, &mut next, &mut rays)).transpose()?,
            data,
            prior,
            weight,
            ahead: volume.duplicate()?,
            volume,
            next,
            rays,
            momentum: 1.0,
            growth: Growth::default(),
        })
    }

    /// An unfinished proximal step lags behind the volume, the more so the greater its weight. Momentum then makes the
    /// two swing, unless no more than half of it is kept.
    fn most_carried(&self) -> f32 {
        self.steepest_slope.map_or(1.0, |steepest| (1.0 - 5.0 * self.weight / steepest).max(0.5))
    }
}

impl<D: DataTerm, P: Prior> Solver for Fista<'_, D, P> {
    fn step(&mut self) -> Result<f64> {
        let (problem, curvature) = (&self.problem, self.prior.curvature());
        let step_size = (self.gain + self.weight * curvature.unwrap_or(0.0)).recip();
        problem.operator.apply(&self.ahead, &mut self.rays, Store::Set)?;
        let residual = problem.relative_residual(&self.rays)?;
        self.data.gradient(problem, &mut self.rays)?;
        self.rays.scale(-step_size)?;
        if curvature.is_some() {
            self.prior.gradient(&self.ahead, self.weight, &mut self.next)?;
            self.next.combine(-step_size, 1.0, &self.ahead)?;
            problem.operator.apply_adjoint(&self.rays, &mut self.next, Store::Add)?;
        } else {
            problem.operator.apply_adjoint(&self.rays, &mut self.ahead, Store::Add)?;
            self.prior.proximal(&self.ahead, self.weight * step_size, &mut self.next)?;
        }
        problem.constrain(&mut self.next)?;

        let momentum = 0.5 + (0.25 + self.momentum * self.momentum).sqrt();
        let carried = (((self.momentum - 1.0) / momentum) as f32).min(self.most_carried());
        self.momentum = momentum;
        swap(&mut self.ahead, &mut self.volume);
        swap(&mut self.volume, &mut self.next);
        self.ahead.combine(-carried, 1.0 + carried, &self.volume)?;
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
        let arrays = [&mut self.volume, &mut self.ahead].into_iter().chain(self.prior.warm_start());
        Ok(State::new(arrays, [&mut self.momentum]))
    }
}
