use std::fmt::Display;

use radonite_device::{Error, Result};
use radonite_geometry::{Grid, Scan, Setting};
use radonite_projector::{MAX_SUPERSAMPLING, ProjectorModel};
use serde::{Deserialize, Serialize};

use super::{Algorithm, unused};
use crate::mbir::MOST_STRENGTH;
use crate::solver::Arrays;
use crate::{Cgls, Driver, Mbir, MbirBuilder, MbirChoices, Mlem, OsSart, Problem, Sirt, Solver, Tv, TvScale};

/// The settings of the solvers. `None` takes the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SolverSettings {
    /// The most passes over the data.
    pub iterations: Option<usize>,
    /// The relative residual at which to stop.
    pub tolerance: Option<f64>,
    /// The model of the rays.
    pub projector: Option<ProjectorModel>,
    /// The rays along each side of a pixel.
    pub supersampling: Option<usize>,
    /// The least value of a voxel.
    pub min: Option<f32>,
    /// The greatest value of a voxel.
    pub max: Option<f32>,
    /// The subsets of views.
    pub subsets: Option<usize>,
    /// The factor on each update.
    pub relaxation: Option<f32>,
    /// Whether to divide by each row's squared norm, in place of its sum.
    pub row_normalized: bool,
    /// The weight of the total variation, as a multiple of the default that follows the data's scale.
    pub tv_strength: Option<f32>,
    /// The factor on the strength that MBIR chooses.
    pub strength: Option<f32>,
    /// Whether MBIR lets outliers pull less.
    pub robust: bool,
    /// Whether MBIR solves for an offset of each detector pixel.
    pub ring_offsets: bool,
    /// The slices beyond the wanted ones whose rays are used.
    pub halo: Option<usize>,
}

/// What a solver would take from its own problem, where a job has taken it from the whole scan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is named after its algorithm")]
pub struct Findings {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mbir: Option<MbirChoices>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tv: Option<TvScale>,
}

impl SolverSettings {
    /// The names of those that are given, and that the algorithm has no use for.
    pub fn unused(&self, algorithm: Algorithm) -> Vec<&'static str> {
        use Algorithm::{Cgls, Mbir, Mlem, OsSart, Sirt, Tv};
        // Taken apart, so that a new setting cannot be forgotten.
        let Self {
            iterations,
            tolerance,
            projector,
            supersampling,
            min,
            max,
            subsets,
            relaxation,
            row_normalized,
            tv_strength,
            strength,
            robust,
            ring_offsets,
            halo,
        } = *self;
        let iterates = algorithm.is_iterative();
        unused([
            ("iterations", iterations.is_some(), iterates),
            ("tolerance", tolerance.is_some(), iterates),
            ("projector", projector.is_some(), iterates),
            ("supersampling", supersampling.is_some(), iterates),
            ("min", min.is_some(), iterates && algorithm != Cgls),
            ("max", max.is_some(), iterates && algorithm != Cgls),
            ("subsets", subsets.is_some(), matches!(algorithm, OsSart | Mlem)),
            ("relaxation", relaxation.is_some(), matches!(algorithm, Sirt | OsSart)),
            ("row_normalized", row_normalized, algorithm == OsSart),
            ("tv_strength", tv_strength.is_some(), algorithm == Tv),
            ("strength", strength.is_some(), algorithm == Mbir),
            ("robust", robust, algorithm == Mbir),
            ("ring_offsets", ring_offsets, algorithm == Mbir),
            ("halo", halo.is_some(), iterates),
        ])
    }

    /// What the algorithm takes for each that is not given, on a scan of this many views.
    pub fn defaults(algorithm: Algorithm, views: usize) -> Self {
        let projector = Some(ProjectorModel::Joseph);
        let common = Self { tolerance: Some(0.0), projector, supersampling: Some(1), ..Self::default() };
        match algorithm {
            Algorithm::Fbp | Algorithm::Fourier => Self::default(),
            Algorithm::Sirt => Self { iterations: Some(100), relaxation: Some(1.0), ..common },
            Algorithm::OsSart => {
                Self { iterations: Some(10), subsets: Some(views.min(10)), relaxation: Some(1.0), ..common }
            }
            Algorithm::Cgls => Self { iterations: Some(20), ..common },
            Algorithm::Mlem => Self { iterations: Some(50), subsets: Some(1), ..common },
            Algorithm::Tv => Self { iterations: Some(100), tv_strength: Some(1.0), ..common },
            Algorithm::Mbir => {
                let projector = Some(ProjectorModel::Auto);
                Self { iterations: Some(200), projector, min: Some(0.0), strength: Some(1.0), ..common }
            }
        }
    }

    /// Refuses now what the solver would refuse once the scan has been read.
    pub fn check(&self, algorithm: Algorithm, views: usize) -> Result<()> {
        algorithm.refuse_unused(&self.unused(algorithm))?;
        require("iterations", self.iterations, "be at least 1", |count| count > 0)?;
        require("tolerance", self.tolerance, "not be negative", |share| share >= 0.0)?;
        let rays = 1..=MAX_SUPERSAMPLING;
        require("supersampling", self.supersampling, format_args!("be 1 to {}", rays.end()), |count| {
            rays.contains(&count)
        })?;
        if let Some(model @ (ProjectorModel::Planes | ProjectorModel::Fourier)) = self.projector {
            if self.row_normalized {
                return Err(Error::unsupported(format!(
                    "{} needs the projector joseph, not {model}",
                    Setting("row_normalized")
                )));
            } else if algorithm == Algorithm::Mlem {
                return Err(Error::unsupported(format!(
                    "mlem needs the projector joseph, since {model} has some negative weights"
                )));
            }
        }
        let subsets = format!("be 1 to the number of views, {views}");
        require("subsets", self.subsets, subsets, |count| (1..=views).contains(&count))?;
        require("relaxation", self.relaxation, "lie between 0 and 2", |factor| factor > 0.0 && factor < 2.0)?;
        require("tv_strength", self.tv_strength, "be finite and not negative", |factor| {
            factor.is_finite() && factor >= 0.0
        })?;
        require("strength", self.strength, format_args!("be 0 to {MOST_STRENGTH}"), |factor| {
            (0.0..=MOST_STRENGTH).contains(&factor)
        })?;
        let Some([low, high]) = self.bounds_of(algorithm) else { return Ok(()) };
        let (min, max) = (Setting("min"), Setting("max"));
        if !low.lt(&high) {
            return Err(Error::Invalid(format!("{min} must be below {max}, but they are {low} and {high}")));
        } else if algorithm == Algorithm::Mlem && (low.is_finite() && low < 0.0 || high <= 0.0) {
            let problem =
                format!("mlem makes no negative values, so {min} cannot be negative, and {max} must be positive");
            return Err(Error::Invalid(problem));
        }
        Ok(())
    }

    /// `[min, max]`, if either is given.
    pub fn bounds(&self) -> Option<[f32; 2]> {
        self.min.or(self.max).map(|_| [self.min.unwrap_or(f32::NEG_INFINITY), self.max.unwrap_or(f32::INFINITY)])
    }

    fn bounds_of(&self, algorithm: Algorithm) -> Option<[f32; 2]> {
        Self { min: self.min.or(Self::defaults(algorithm, 1).min), ..*self }.bounds()
    }

    /// The projector's model for this geometry, which is never `Auto`.
    pub fn model(&self, algorithm: Algorithm, scan: &Scan, grid: &Grid) -> ProjectorModel {
        let (subsets, supersampling) = (self.subset_count(algorithm, scan.shape()[0]), self.supersampling.unwrap_or(1));
        match self.projector.or(Self::defaults(algorithm, 1).projector).unwrap_or_default() {
            ProjectorModel::Auto if self.needs_joseph(algorithm) => ProjectorModel::Joseph,
            model => model.chosen(scan, grid, supersampling, subsets),
        }
    }

    fn needs_joseph(&self, algorithm: Algorithm) -> bool {
        self.row_normalized || algorithm == Algorithm::Mlem
    }

    /// A model with which the solver would be much quicker, if none was asked for.
    pub fn quicker_model(&self, algorithm: Algorithm, scan: &Scan, grid: &Grid) -> Option<ProjectorModel> {
        let is_free = algorithm.is_iterative()
            && algorithm != Algorithm::Mbir
            && self.projector.is_none()
            && !self.needs_joseph(algorithm)
            && self.supersampling.unwrap_or(1) == 1;
        let (subsets, is_approximate) =
            (self.subset_count(algorithm, scan.shape()[0]), matches!(algorithm, Algorithm::Sirt | Algorithm::OsSart));
        is_free.then(|| ProjectorModel::much_quicker(scan, grid, subsets, !is_approximate)).flatten()
    }

    /// The most steps.
    pub fn steps(&self, algorithm: Algorithm) -> usize {
        self.iterations.or(Self::defaults(algorithm, 1).iterations).unwrap_or(1)
    }

    fn subset_count(&self, algorithm: Algorithm, views: usize) -> usize {
        self.subsets.or(Self::defaults(algorithm, views).subsets).unwrap_or(1)
    }

    /// What the solver holds beside the arrays of its problem.
    pub fn arrays(&self, algorithm: Algorithm, views: usize, has_weights: bool) -> Arrays {
        let subsets = self.subset_count(algorithm, views);
        match algorithm {
            Algorithm::Fbp | Algorithm::Fourier => Arrays { volumes: 0, projections: 0 },
            Algorithm::Sirt | Algorithm::OsSart => OsSart::arrays(subsets, has_weights),
            Algorithm::Cgls => Cgls::arrays(),
            Algorithm::Mlem => Mlem::arrays(subsets, has_weights),
            Algorithm::Tv => Tv::arrays(),
            Algorithm::Mbir => Mbir::arrays(self.robust, self.ring_offsets),
        }
    }

    /// The problem within the bounds. It keeps its own if none are given.
    fn bound<'a>(&self, algorithm: Algorithm, problem: Problem<'a>) -> Problem<'a> {
        self.bounds().and(self.bounds_of(algorithm)).map_or(problem, |[low, high]| problem.bounds(low, high))
    }

    /// MBIR of a problem that has this geometry.
    pub fn mbir<'a>(&self, problem: Problem<'a>, (scan, grid): (&Scan, &Grid)) -> MbirBuilder<'a> {
        Mbir::builder(&self.bound(Algorithm::Mbir, problem), scan, grid)
            .strength(self.strength.unwrap_or(1.0))
            .robust(self.robust)
            .ring_offsets(self.ring_offsets)
    }

    /// The solver of a problem that has this geometry. TV finds its own scale unless it is given one.
    pub fn solver<'a>(
        &self,
        (algorithm, tv_scale): (Algorithm, Option<TvScale>),
        problem: Problem<'a>,
        (scan, grid): (&Scan, &Grid),
    ) -> Result<Box<dyn Solver + Send + 'a>> {
        let (problem, subsets) = (&self.bound(algorithm, problem), self.subset_count(algorithm, scan.shape()[0]));
        let relaxation = self.relaxation.unwrap_or(1.0);
        Ok(match algorithm {
            Algorithm::Fbp | Algorithm::Fourier => {
                return Err(Error::Invalid(format!("the algorithm {algorithm} is no solver")));
            }
            Algorithm::Sirt => Box::new(Sirt::new(problem)?.relaxation(relaxation)?),
            Algorithm::OsSart => {
                let new = if self.row_normalized { OsSart::row_normalized } else { OsSart::new };
                Box::new(new(problem, subsets)?.relaxation(relaxation)?)
            }
            Algorithm::Cgls => Box::new(Cgls::new(problem)?),
            Algorithm::Mlem => Box::new(Mlem::new(problem, subsets)?),
            Algorithm::Tv => {
                let tv = Tv::with_scale(problem, tv_scale)?.strength(self.tv_strength.unwrap_or(1.0))?;
                Box::new(tv.voxel_size(grid.voxel_size())?)
            }
            Algorithm::Mbir => Box::new(self.mbir(*problem, (scan, grid)).build()?),
        })
    }

    /// What steps it.
    pub fn driver(&self, algorithm: Algorithm) -> Driver {
        Driver::iterations(self.steps(algorithm)).tolerance(self.tolerance.unwrap_or(0.0))
    }
}

fn require<T: Copy + Display>(
    name: &str,
    value: Option<T>,
    rule: impl Display,
    holds: impl Fn(T) -> bool,
) -> Result<()> {
    match value {
        Some(value) if !holds(value) => Err(Error::Invalid(format!("{} must {rule}, but is {value}", Setting(name)))),
        _ => Ok(()),
    }
}
