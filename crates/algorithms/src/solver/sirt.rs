use radonite_device::{Array, Error, Result, Store};

use super::stability::{Growth, excess_gain, least_sum};
use super::subsets::{Subset, largest_column_sums};
use super::{Arrays, Solver, State, volume_in};
use crate::Problem;
use crate::problem::{multiply_by, weighted_dot};

/// A ray that only grazes the volume counts as no shorter than this share of the longest, lest its noise be blown up.
const SHORTEST_RAY: f32 = 0.02;

/// Ordered-subset SART: x ← x + λ C Aᵀ R (b − A x) for each subset of the views in turn.
///
/// R is one over each ray's sum of weights, and C one over each voxel's. With n subsets, a step gains about as much as
/// n steps of [`Sirt`].
pub struct OsSart<'a> {
    problem: Problem<'a>,
    /// Each with its R, times the ray weights.
    subsets: Vec<(Subset<'a>, Array)>,
    volume: Array,
    column_sums: Array,
    squared_scale: f64,
    relaxation: f32,
    growth: Growth,
    is_new: bool,
}

impl<'a> OsSart<'a> {
    /// Its own are the volume and the column sums, and the gains.
    pub(crate) fn arrays(subsets: usize, has_weights: bool) -> Arrays {
        // Finding the column sums takes one more volume.
        Arrays { volumes: 2 + usize::from(subsets > 1), projections: 1 + Subset::projections(subsets, has_weights) }
    }

    /// Every `subsets`-th view goes to one subset.
    pub fn new(problem: &Problem<'a>, subsets: usize) -> Result<Self> {
        Self::normalized(problem, subsets, false)
    }

    /// The variant whose R is one over each row's squared norm, as in Kaczmarz's and Cimmino's methods.
    pub fn row_normalized(problem: &Problem<'a>, subsets: usize) -> Result<Self> {
        Self::normalized(problem, subsets, true)
    }

    /// The factor λ on each update, between 0 and 2. Default: 1. Less tames noise when there are many subsets.
    pub fn relaxation(self, relaxation: f32) -> Result<Self> {
        if !(relaxation > 0.0 && relaxation < 2.0) {
            return Err(Error::Invalid(format!("relaxation must lie between 0 and 2, but is {relaxation}")));
        }
        Ok(Self { relaxation, ..self })
    }

    fn normalized(problem: &Problem<'a>, subsets: usize, by_squared_norms: bool) -> Result<Self> {
        let volume = problem.first_volume()?;
        let (mut subsets, mut column_sums) = (Subset::deal(problem, subsets)?, problem.new_volume()?);
        problem.fill_support(&mut column_sums)?;
        let mut gains = Vec::new();
        for subset in &mut subsets {
            let mut gain = problem.new_projections(subset.rays.shape())?;
            if by_squared_norms {
                subset.operator.squared_row_norms(&mut gain)?;
            } else {
                subset.operator.apply(&column_sums, &mut gain, Store::Set)?;
            }
            invert(&mut gain, least_sum(problem.operator, SHORTEST_RAY), &mut subset.rays)?;
            // Aᵀ R A 1 bounds Aᵀ R A, whatever R is; for SART's own R it is Aᵀ 1.
            if by_squared_norms {
                subset.operator.apply(&column_sums, &mut subset.rays, Store::Set)?;
                subset.rays.multiply(&gain)?;
            } else {
                // R A 1 is (sums / floored)², which spares a projection.
                subset.rays.multiply(&gain)?;
                subset.rays.square()?;
            }
            let (rays, _, weights) = subset.parts();
            multiply_by(&mut gain, weights)?;
            multiply_by(rays, weights)?;
            gains.push(gain);
        }
        largest_column_sums(problem, &subsets, problem.exact_adjoint, &mut column_sums)?;
        column_sums.scale(subsets.iter().map(|subset| excess_gain(&*subset.operator)).fold(1.0, f32::max))?;
        let subsets = subsets.into_iter().zip(gains).collect();
        Ok(Self {
            problem: *problem,
            subsets,
            volume,
            column_sums,
            squared_scale: problem.squared_scale()?,
            relaxation: 1.0,
            growth: Growth::default(),
            is_new: true,
        })
    }
}

/// sums / floored², which is 1 / sums but fades to zero below that of the shortest ray.
fn invert(sums: &mut Array, least_share: f32, floored: &mut Array) -> Result<()> {
    // A model with negative weights has such sums just beside the volume.
    sums.clamp(0.0, f32::INFINITY)?;
    floored.assign(sums)?;
    floored.clamp(least_share * sums.largest_magnitude()?, f32::INFINITY)?;
    sums.divide(floored)?;
    sums.divide(floored)
}

impl Solver for OsSart<'_> {
    fn step(&mut self) -> Result<f64> {
        let mut squared = 0.0;
        for (subset, gains) in &mut self.subsets {
            // Most solves start from nothing.
            if std::mem::take(&mut self.is_new) && self.problem.largest_voxel(&self.volume)? == 0.0 {
                subset.rays.fill(0.0)?;
            } else {
                subset.operator.apply(&self.volume, &mut subset.rays, Store::Set)?;
            }
            let (residual, measured, weights) = subset.parts();
            residual.combine(-self.relaxation, self.relaxation, measured)?;
            squared += weighted_dot(residual, residual, weights)?;
            residual.multiply(gains)?;
            // C (x / C + update) needs no volume for the update.
            self.volume.multiply(&self.column_sums)?;
            subset.backproject(self.problem.exact_adjoint, &mut self.volume, Store::Add)?;
            self.volume.divide(&self.column_sums)?;
            self.problem.constrain(&mut self.volume)?;
        }
        self.growth.check((squared / self.squared_scale).sqrt() / f64::from(self.relaxation))
    }

    volume_in!(volume);

    fn cost(&self) -> Result<f64> {
        self.problem.least_squares_cost(&self.volume)
    }

    fn state(&mut self) -> Result<State<'_>> {
        Ok(State::new([&mut self.volume], []))
    }
}

/// SIRT: [`OsSart`] with all views in one subset. It is slow and steady, and forgiving of noise.
///
/// ```
/// # use {radonite_algorithms::{Driver, Problem, Sirt, Solver}, radonite_projector::Projector};
/// # use radonite_device::{Array, Device};
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan};
/// let scan = Scan::parallel(Detector::new(1, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
/// let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 20.0, 0.5)?]).project(&scan)?;
/// let device = Device::auto()?;
/// let projector = Projector::new(&device, &scan, &scan.default_grid())?;
/// let measured = Array::adopt(&device, projections)?;
/// let mut solver = Sirt::new(&Problem::new(&projector, &measured).bounds(0.0, f32::INFINITY))?;
/// Driver::iterations(50).run(&mut solver)?;
/// assert!((solver.into_volume().into_host()?[[0, 32, 32]] - 0.5).abs() < 0.01);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Sirt<'a>(OsSart<'a>);

impl<'a> Sirt<'a> {
    /// Finds the rays' and the voxels' sums of weights.
    pub fn new(problem: &Problem<'a>) -> Result<Self> {
        OsSart::new(problem, 1).map(Self)
    }

    /// The factor on each update, between 0 and 2. Default: 1. Up to 1.9 it converges that much sooner.
    pub fn relaxation(self, relaxation: f32) -> Result<Self> {
        self.0.relaxation(relaxation).map(Self)
    }
}

impl Solver for Sirt<'_> {
    fn step(&mut self) -> Result<f64> {
        self.0.step()
    }

    volume_in!(0.volume);

    fn cost(&self) -> Result<f64> {
        self.0.cost()
    }

    fn state(&mut self) -> Result<State<'_>> {
        self.0.state()
    }
}
