use std::ops::Range;

use radonite_device::{Array, Result};
use serde::{Deserialize, Serialize};

use super::stability::steepest_slope;
use super::{Arrays, Fista, Solver, State, volume_in};
use crate::Problem;
use crate::data_terms::LeastSquares;
use crate::noise::Sample;
use crate::priors::TotalVariation;
use crate::problem::{multiply_by, non_negative};

/// The default weight on clean data, as a share of the data term's steepest slope at zero, max |Aᵀ b|.
const CLEAN_SHARE: f64 = 2e-4;

/// The default weight on noisy data, as a multiple of about the noise in that slope.
const NOISE_FACTOR: f64 = 1.2;

/// Least squares with total variation, ½ ‖A x − b‖² + λ Σ |∇x|, by FISTA. It suits few or noisy views of an object
/// made of even materials.
///
/// The default λ follows the scale of the data, its noise and the number of views, so it means the same in any unit.
pub struct Tv<'a> {
    fista: Fista<'a, LeastSquares, TotalVariation<'a>>,
    default_weight: f32,
}

/// What TV takes from the data. Slabs that are solved apart share that of the whole.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TvScale {
    steepest_slope: f32,
    default_weight: f32,
}

/// Gathers a [`TvScale`] from bands of a scan's rows.
pub struct TvSurvey {
    views: usize,
    steepest_slope: f32,
    /// max |W b|
    peak: f32,
    sample: Sample,
}

impl TvScale {
    /// As version 0.1 had it, whose slabs a resumed job must match.
    pub fn ignoring_noise(self) -> Self {
        Self { default_weight: CLEAN_SHARE as f32 * self.steepest_slope, ..self }
    }
}

impl TvSurvey {
    /// For projections of this shape.
    pub fn new(shape: [usize; 3]) -> Self {
        Self { views: shape[0], steepest_slope: 0.0, peak: 0.0, sample: Sample::new(shape) }
    }

    /// Only these columns show the noise.
    pub fn measured_columns(mut self, columns: Range<usize>) -> Self {
        self.sample.measured_columns = columns;
        self
    }

    /// Takes in the problem of the rows from this one on. That needs a volume and a set of projections.
    pub fn add(&mut self, problem: &Problem<'_>, first_row: usize) -> Result<()> {
        let (mut volume, mut rays) = (problem.new_volume()?, problem.new_projections(problem.operator.range())?);
        self.steepest_slope = self.steepest_slope.max(steepest_slope(problem, &mut volume, &mut rays)?);
        self.add_rays(problem, first_row, &mut rays)
    }

    fn add_rays(&mut self, problem: &Problem<'_>, first_row: usize, spare: &mut Array) -> Result<()> {
        spare.assign(problem.measured)?;
        multiply_by(spare, problem.weights)?;
        self.peak = self.peak.max(spare.largest_magnitude()?);
        self.sample.add(problem, first_row)
    }

    /// That of all the rows that were taken in.
    pub fn scale(self) -> TvScale {
        let noise = self.sample.noise(false);
        // The steepest slope adds up about the peak of each view, and its noise adds up in squares.
        let noise_share =
            noise.usual_weight * noise.usual_deviation() / (f64::from(self.peak) * (self.views as f64).sqrt());
        let share = CLEAN_SHARE.max(NOISE_FACTOR * noise_share);
        TvScale { steepest_slope: self.steepest_slope, default_weight: share as f32 * self.steepest_slope }
    }
}

impl<'a> Tv<'a> {
    /// The dual counts for three.
    pub(crate) fn arrays() -> Arrays {
        Arrays { volumes: 6, projections: 1 }
    }

    /// Finds the step size and the default weight.
    pub fn new(problem: &Problem<'a>) -> Result<Self> {
        Self::with_scale(problem, None)
    }

    pub(crate) fn with_scale(problem: &Problem<'a>, scale: Option<TvScale>) -> Result<Self> {
        let mut fista = Fista::new(problem, LeastSquares::new(), TotalVariation::new(problem)?, 0.0)?;
        let scale = match scale {
            Some(scale) => scale,
            None => {
                let steepest_slope = fista.steepest_slope.unwrap_or(0.0);
                let mut survey = TvSurvey { steepest_slope, ..TvSurvey::new(problem.operator.range()) };
                survey.add_rays(problem, 0, &mut fista.rays)?;
                survey.scale()
            }
        };
        fista.steepest_slope = Some(scale.steepest_slope);
        Self { fista, default_weight: scale.default_weight }.strength(1.0)
    }

    /// Sets λ to this many times its default. More smooths more.
    pub fn strength(self, factor: f32) -> Result<Self> {
        let weight = non_negative("the total variation's strength", factor)? * self.default_weight;
        self.weight(weight.min(f32::MAX))
    }

    /// Sets λ itself, for differences between neighbouring voxels.
    pub fn weight(mut self, weight: f32) -> Result<Self> {
        self.set_weight(weight).map(|()| self)
    }

    /// For voxels that are not cubes: their `[z, y, x]` sizes. Differences count as they are along the finest axis.
    pub fn voxel_size(mut self, sizes: [f64; 3]) -> Result<Self> {
        self.fista.prior.set_voxel_size(sizes).map(|()| self)
    }
}

impl Solver for Tv<'_> {
    fn step(&mut self) -> Result<f64> {
        self.fista.step()
    }

    volume_in!(fista.volume);

    fn cost(&self) -> Result<f64> {
        self.fista.cost()
    }

    fn set_weight(&mut self, weight: f32) -> Result<()> {
        self.fista.set_weight(non_negative("the total variation's weight", weight)?)
    }

    fn state(&mut self) -> Result<State<'_>> {
        self.fista.state()
    }
}
