use radonite_device::{Array, Error, Result, Store};

use super::subsets::{Subset, largest_column_sums};
use super::{Arrays, Solver, State, volume_in};
use crate::Problem;
use crate::problem::{multiply_by, weighted_dot};

/// Maximum-likelihood expectation maximisation: x ← x · Aᵀ(b / A x) / Aᵀ 1, with ordered subsets.
///
/// The volume is never negative, and a voxel that starts at zero stays there. Negative measurements count as zero.
pub struct Mlem<'a> {
    problem: Problem<'a>,
    /// Each with room for its ratios.
    subsets: Vec<(Subset<'a>, Array)>,
    volume: Array,
    factors: Array,
    column_sums: Array,
    /// A projection below this counts as this, which keeps the ratios finite.
    least_projection: f32,
    squared_scale: f64,
}

impl<'a> Mlem<'a> {
    pub(crate) fn arrays(subsets: usize, has_weights: bool) -> Arrays {
        Arrays { volumes: 3, projections: 1 + Subset::projections(subsets, has_weights) }
    }

    /// Every `subsets`-th view goes to one subset; 1 is plain MLEM.
    pub fn new(problem: &Problem<'a>, subsets: usize) -> Result<Self> {
        if problem.bounds.is_some_and(|[low, high]| low.is_finite() && low < 0.0 || high <= 0.0) {
            return Err(Error::Invalid("MLEM makes no negative values, so its bounds cannot be negative".into()));
        }
        if problem.operator.has_negative_weights() {
            return Err(Error::unsupported(
                "MLEM needs weights that are never negative, as only the projector joseph has",
            ));
        }
        let mut volume = problem.first_volume()?;
        let (mut subsets, mut column_sums) = (Subset::deal(problem, subsets)?, problem.new_volume()?);
        for subset in &mut subsets {
            let (rays, _, weights) = subset.parts();
            rays.fill(1.0)?;
            multiply_by(rays, weights)?;
        }
        largest_column_sums(problem, &subsets, true, &mut column_sums)?;
        volume.clamp(0.0, f32::INFINITY)?;
        let largest = problem.measured.largest_magnitude()?;
        if problem.start.is_none() {
            // The grey whose longest ray is as dark as the darkest one measured.
            problem.fill_support(&mut volume)?;
            let Subset { operator, rays, .. } = &mut subsets[0];
            operator.apply(&volume, rays, Store::Set)?;
            volume.scale(largest / rays.largest_magnitude()?.max(f32::MIN_POSITIVE))?;
        } else if problem.largest_voxel(&volume)? == 0.0 {
            return Err(Error::Invalid("MLEM cannot start from a volume with no positive value".into()));
        }
        let with_ratios =
            |subset: Subset<'a>| problem.new_projections(subset.rays.shape()).map(|ratios| (subset, ratios));
        Ok(Self {
            problem: *problem,
            subsets: subsets.into_iter().map(with_ratios).collect::<Result<_>>()?,
            volume,
            factors: problem.new_volume()?,
            column_sums,
            least_projection: 1e-5 * largest,
            squared_scale: problem.squared_scale()?,
        })
    }
}

impl Solver for Mlem<'_> {
    fn step(&mut self) -> Result<f64> {
        let mut squared = 0.0;
        for (subset, projected) in &mut self.subsets {
            subset.operator.apply(&self.volume, projected, Store::Set)?;
            let (excess, measured, weights) = subset.parts();
            excess.assign(measured)?;
            excess.add_scaled(-1.0, projected)?;
            squared += weighted_dot(excess, excess, weights)?;
            projected.clamp(self.least_projection, f32::INFINITY)?;
            excess.divide(projected)?;
            excess.clamp(-1.0, f32::INFINITY)?;
            multiply_by(excess, weights)?;
            // As 1 + Aᵀ(b / A x − 1) / s, the factor is right for any s at or above the subset's own Aᵀ 1.
            subset.backproject(true, &mut self.factors, Store::Set)?;
            self.factors.divide(&self.column_sums)?;
            self.factors.add_constant(1.0)?;
            self.factors.clamp(0.0, f32::INFINITY)?;
            self.volume.multiply(&self.factors)?;
            self.problem.constrain(&mut self.volume)?;
        }
        Ok((squared / self.squared_scale).sqrt())
    }

    volume_in!(volume);

    /// The Kullback-Leibler divergence, Σ w (b ln(b / A x) − b + A x).
    fn cost(&self) -> Result<f64> {
        let (mut projected, mut measured) =
            (self.problem.projections_of(&self.volume)?, self.problem.measured.duplicate()?);
        projected.clamp(self.least_projection.max(f32::MIN_POSITIVE), f32::INFINITY)?;
        measured.clamp(0.0, f32::INFINITY)?;
        let mut terms = measured.duplicate()?;
        terms.divide(&projected)?;
        terms.clamp(f32::MIN_POSITIVE, f32::INFINITY)?;
        terms.ln()?;
        terms.add_constant(-1.0)?;
        terms.multiply(&measured)?;
        terms.add_scaled(1.0, &projected)?;
        multiply_by(&mut terms, self.problem.weights)?;
        terms.sum()
    }

    fn state(&mut self) -> Result<State<'_>> {
        Ok(State::new([&mut self.volume], []))
    }
}
