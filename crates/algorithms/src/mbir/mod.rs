//! Model-based reconstruction that takes its settings from the data.

mod band;
mod choices;
mod model;
mod offsets;
mod preconditioner;
mod search;
mod start;

use std::ops::{ControlFlow, Range};

use radonite_device::{Array, Device, Error, Result};
use radonite_geometry::{Grid, Scan};
use radonite_projector::Projector;

pub use self::band::Band;
pub use self::choices::MbirChoices;
use self::model::{Model, Options, spread};
use crate::solver::{Arrays, volume_in};
use crate::{Problem, Solver, State};

/// Model-based iterative reconstruction: least squares with each ray weighted by its statistics, plus a prior that
/// smooths noise and keeps edges. It finds the noise and its own strength from the data, starts from FBP, and
/// [converges](Solver::has_converged) in tens of steps.
///
/// The problem's ray weights need only say how rays differ beyond their attenuation, as by the flat's counts, or by
/// zeros. Its bounds default to no negative values.
///
/// ```
/// # use {radonite_algorithms::{Driver, Mbir, Problem, Solver, Stop}, radonite_projector::Projector};
/// # use {radonite_device::{Array, Device}, radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan}};
/// let scan = Scan::parallel(Detector::new(1, 64), Angle::evenly(40, Angle::degrees(180.0))).build()?;
/// let (device, grid) = (Device::auto()?, scan.default_grid());
/// let projector = Projector::new(&device, &scan, &grid)?;
/// let measured = Array::adopt(&device, Phantom::new([Ellipsoid::ball([3.0, 0.0, 0.0], 20.0, 0.05)?]).project(&scan)?)?;
/// let mut solver = Mbir::builder(&Problem::new(&projector, &measured), &scan, &grid).build()?;
/// assert_eq!(Driver::iterations(200).run(&mut solver)?.stop, Stop::Converged);
/// assert!((solver.into_volume().into_host()?[[0, 32, 32]] - 0.05).abs() < 5e-4);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Mbir<'a> {
    model: Model<'a>,
    choices: MbirChoices,
}

/// Far past this, the steps lose their way among the roundings.
pub(crate) const MOST_STRENGTH: f32 = 1e4;

fn check_strength(factor: f32) -> Result<f32> {
    let refusal = || Error::Invalid(format!("the strength must be 0 to {MOST_STRENGTH}, but is {factor}"));
    (0.0..=MOST_STRENGTH).contains(&factor).then_some(factor).ok_or_else(refusal)
}

/// Settings for an [`Mbir`]. Made by [`Mbir::builder`].
#[derive(Clone)]
#[must_use]
pub struct MbirBuilder<'a> {
    problem: Problem<'a>,
    scan: Scan,
    grid: Grid,
    strength: f32,
    options: Options,
    choices: Option<MbirChoices>,
    is_from_counts: bool,
}

impl<'a> Mbir<'a> {
    /// The scan and the grid are those of the problem's operator.
    pub fn builder(problem: &Problem<'a>, scan: &Scan, grid: &Grid) -> MbirBuilder<'a> {
        let options = Options {
            is_robust: false,
            has_ring_offsets: false,
            worker: problem.operator.device().in_memory(),
            watched: None,
        };
        let (problem, (scan, grid)) = (*problem, scan.with_upright(grid));
        MbirBuilder { problem, scan, grid, strength: 1.0, options, choices: None, is_from_counts: false }
    }

    /// What it took from the data.
    pub fn choices(&self) -> MbirChoices {
        self.choices
    }

    /// The ring offsets' few planes count as a set of projections.
    pub(crate) fn arrays(is_robust: bool, has_ring_offsets: bool) -> Arrays {
        Arrays { volumes: 5, projections: 4 + usize::from(is_robust) + 2 * usize::from(has_ring_offsets) }
    }
}

impl<'a> MbirBuilder<'a> {
    /// Multiplies the strength that it chooses, by up to 10,000. More smooths more. Default: 1.
    pub fn strength(self, factor: f32) -> Self {
        Self { strength: factor, ..self }
    }

    /// Lets rays that miss by more than three standard deviations pull no harder, for outliers and metal.
    pub fn robust(mut self, is_robust: bool) -> Self {
        self.options.is_robust = is_robust;
        self
    }

    /// Also solves for an offset of each detector pixel, which would otherwise make a ring.
    pub fn ring_offsets(mut self, has_ring_offsets: bool) -> Self {
        self.options.has_ring_offsets = has_ring_offsets;
        self
    }

    /// Takes these, as from another part of the same scan, in place of making its own.
    pub fn choices(self, choices: MbirChoices) -> Self {
        Self { choices: Some(choices), ..self }
    }

    /// Says that the variance is known to grow as that of counted photons does.
    #[doc(hidden)]
    pub fn from_counts(self, is_from_counts: bool) -> Self {
        Self { is_from_counts, ..self }
    }

    /// The device that computes the FBP to start from, within its own budget.
    #[doc(hidden)]
    pub fn worker(mut self, device: &Device) -> Self {
        self.options.worker = device.clone();
        self
    }

    /// Of a larger volume, it holds some slices, and only the `wanted` ones need settle.
    #[doc(hidden)]
    pub fn watched(mut self, held: &Range<usize>, wanted: Option<Range<usize>>) -> Self {
        let own =
            |slices: Vec<usize>| slices.into_iter().filter(|z| held.contains(z)).map(|z| z - held.start).collect();
        self.options.watched = wanted.map(spread).map(own);
        self
    }

    /// Makes its choices on a few slices, and computes the start.
    pub fn build(&self) -> Result<Mbir<'a>> {
        self.build_watched(&mut || ControlFlow::Continue(()))
    }

    /// [`Self::build`], calling `watch` after each step on those slices. If that breaks, it is cancelled.
    #[doc(hidden)]
    pub fn build_watched(&self, watch: &mut dyn FnMut() -> ControlFlow<()>) -> Result<Mbir<'a>> {
        check_strength(self.strength)?;
        self.check_shapes()?;
        let choices = self.choices.map_or_else(|| self.choose_on_band(watch), Ok)?;
        let all_views: Vec<usize> = (0..self.scan.shape()[0]).collect();
        let mut model = Model::new(&self.problem, (&self.scan, &self.grid), &self.options, &choices, &all_views)?;
        model.set_pull(self.strength * choices.pull as f32);
        model.show()?;
        Ok(Mbir { model, choices })
    }

    /// The choices, where the problem is that of this band alone.
    #[doc(hidden)]
    pub fn choose(&self, band: &Band, watch: &mut dyn FnMut() -> ControlFlow<()>) -> Result<MbirChoices> {
        self.check_shapes()?;
        self.problem.first_volume()?;
        let by_rule = MbirChoices::by_rule(&self.problem, (&self.scan, &self.grid), self.is_from_counts)?;
        if !band.is_searched {
            return Ok(by_rule);
        }
        let core = band.core.start - band.slices.start..band.core.end - band.slices.start;
        let options = Options { watched: Some(spread(core)), ..self.options.clone() };
        search::best_strength(&self.problem, (&self.scan, &self.grid), &options, by_rule, watch)
    }

    fn check_shapes(&self) -> Result<()> {
        let operator = self.problem.operator;
        if (operator.range(), operator.domain()) != (self.scan.shape(), self.grid.shape()) {
            return Err(Error::Invalid(format!(
                "the operator takes {:?} to {:?}, but the grid is {:?} and the scan {:?}",
                operator.domain(),
                operator.range(),
                self.grid.shape(),
                self.scan.shape()
            )));
        }
        Ok(())
    }

    fn choose_on_band(&self, watch: &mut dyn FnMut() -> ControlFlow<()>) -> Result<MbirChoices> {
        // A fault outside the band must not wait for the search.
        self.problem.first_volume()?;
        let Problem { measured, weights, .. } = self.problem;
        let (device, columns) = (measured.device(), self.scan.shape()[2]);
        let sum_of = |view: usize, row: usize| {
            let line = |rays: &Array| rays.region([view..view + 1, row..row + 1, 0..columns]);
            weights.map_or_else(|| line(measured)?.sum(), |weights| line(measured)?.dot(&line(weights)?))
        };
        let band = Band::find(device, &self.scan, &self.grid, &sum_of)?;
        let (scan, grid) = (self.scan.window(band.views.clone(), &band.rows), self.grid.slices(band.slices.clone())?);
        let of_band = |rays: &Array| rays.region([band.views.clone(), band.rows.clone(), 0..columns]);
        let (measured, weights) = (of_band(measured)?, weights.map(of_band).transpose()?);
        let projector = Projector::builder(device, &scan, &grid).model(band.model).build()?;
        // A mask may leave nothing of the band.
        let problem =
            Problem { weights: weights.as_ref(), bounds: self.problem.bounds, ..Problem::new(&projector, &measured) };
        MbirBuilder { problem, scan, grid, options: self.options.clone(), ..*self }.choose(&band, watch)
    }
}

#[allow(clippy::misnamed_getters, reason = "the descent's own volume may lie past the bounds")]
impl Solver for Mbir<'_> {
    fn step(&mut self) -> Result<f64> {
        self.model.step()?;
        self.model.show()?;
        self.model.residual()
    }

    volume_in!(model.descent.gradient);

    /// In units of half a ray's variance.
    fn cost(&self) -> Result<f64> {
        self.model.cost()
    }

    /// The factor on the strength that it chose.
    fn set_weight(&mut self, weight: f32) -> Result<()> {
        self.model.set_pull(check_strength(weight)? * self.choices.pull as f32);
        Ok(())
    }

    fn has_converged(&self) -> bool {
        self.model.has_settled(1.0)
    }

    fn state(&mut self) -> Result<State<'_>> {
        Ok(self.model.state())
    }
}
