use std::sync::Arc;

use ndarray::Array3;
use radonite_algorithms::{Algorithm, DirectSettings, Interpolation, SolverSettings, VolumeOfInterest, unused};
use radonite_device::Precision;
use radonite_filter::{Filter, HalfAcquisition};
use radonite_fourier::Gridding;
use radonite_geometry::{Grid, MAX_SIDE, Scan};
use radonite_io::ArrayFile;
use radonite_projector::ProjectorModel;

use super::arrays::{Interest, Values};
use crate::error::Result;

/// An [`Algorithm`] and its settings. A setting that the algorithm does not use is an error when it is planned.
///
/// ```
/// # use {radonite_device::Device, radonite_filter::Window, radonite_pipeline::{Algorithm, Method}};
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan};
/// let scan = Scan::parallel(Detector::new(3, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
/// let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 20.0, 0.5)?]).project(&scan)?;
/// let (grid, mut volume) = (scan.default_grid(), ndarray::Array3::zeros([3, 64, 64]));
/// let method = Method::new(Algorithm::Fbp).filter(Window::Hann);
/// method.run_into(&[Device::auto()?], &scan, &grid, projections.view(), volume.view_mut())?;
/// assert!((volume[[1, 32, 32]] - 0.5).abs() < 0.005);
/// # Ok::<(), radonite_pipeline::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Method {
    pub(crate) algorithm: Algorithm,
    pub(crate) precision: Precision,
    pub(crate) direct: DirectSettings,
    pub(crate) solver: SolverSettings,
    /// A filter made from a function, which settings cannot hold.
    pub(crate) own_filter: Option<Filter>,
    pub(crate) interest: Option<Interest>,
    pub(crate) weights: Option<Values>,
    pub(crate) start: Option<Values>,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty => $group:ident.$field:ident),* $(,)?) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.$group.$field = Some($name);
            self
        }
    )*};
}

impl Method {
    /// The algorithm with its defaults.
    pub fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, ..Self::default() }
    }

    /// Default: [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// For the direct methods: a [`Filter`], or just a window. Default: the ramp with edge padding.
    pub fn filter(self, filter: impl Into<Filter>) -> Self {
        let filter = filter.into();
        let (window, cutoff, padding) = filter.settings();
        let direct = DirectSettings { filter: window, cutoff: Some(cutoff), padding: Some(padding), ..self.direct };
        Self { direct, own_filter: window.is_none().then_some(filter), ..self }
    }

    /// For the direct methods on a parallel beam: for each corrected row, the columns by which its axis lies past the
    /// scan's own.
    pub fn row_center_shifts(mut self, columns: impl IntoIterator<Item = f64>) -> Self {
        self.direct.row_center_shifts = Some(columns.into_iter().take(MAX_SIDE + 1).collect());
        self
    }

    /// For Fourier inversion: a [`Gridding`], or just a kernel. Default: Kaiser-Bessel.
    pub fn gridding(self, gridding: impl Into<Gridding>) -> Self {
        let (kernel, oversampling, kernel_width, table_length) = gridding.into().settings();
        Self {
            direct: DirectSettings { gridding: Some(kernel), oversampling, kernel_width, table_length, ..self.direct },
            ..self
        }
    }

    /// For FBP and the solvers: the part of the whole grid to compute. The rest is zero.
    pub fn volume_of_interest(self, volume_of_interest: VolumeOfInterest) -> Self {
        Self { interest: Some(Interest::Given(volume_of_interest.into())), ..self }
    }

    /// A solver's most passes. Default: 100 for SIRT and TV, 50 for MLEM, 20 for CGLS, 10 for OS-SART, 200 for MBIR.
    pub fn iterations(mut self, iterations: usize) -> Self {
        // A recipe's integers are signed.
        self.solver.iterations = Some(iterations.min(isize::MAX as usize));
        self
    }

    /// Makes a solver use only the rays of the wanted slices and of this many more on each side. Default: all that are
    /// tied to them, but 8 for MBIR, and for TV where each slice has a row to itself.
    pub fn halo(mut self, slices: usize) -> Self {
        self.solver.halo = Some(slices.min(MAX_SIDE));
        self
    }

    /// Makes OS-SART divide by each row's squared norm, in place of its sum.
    pub fn row_normalized(mut self, row_normalized: bool) -> Self {
        self.solver.row_normalized = row_normalized;
        self
    }

    /// Makes MBIR let rays that miss by more than three standard deviations pull no harder, for outliers and metal.
    pub fn robust(mut self, robust: bool) -> Self {
        self.solver.robust = robust;
        self
    }

    /// Makes MBIR also solve for an offset of each detector pixel, which would otherwise make a ring.
    pub fn ring_offsets(mut self, ring_offsets: bool) -> Self {
        self.solver.ring_offsets = ring_offsets;
        self
    }

    /// The least and the greatest value of a voxel, for every solver but CGLS. Either may be infinite.
    pub fn bounds(mut self, low: f32, high: f32) -> Self {
        (self.solver.min, self.solver.max) = (Some(low), Some(high));
        self
    }

    /// For a solver: how much each ray of the corrected projections counts, such as its inverse variance.
    pub fn weights(self, weights: Array3<f32>) -> Self {
        Self { weights: Some(Values::Memory(Arc::new(weights))), ..self }
    }

    /// For a solver: the whole grid's volume to start from. Default: zeros, or for MLEM an even grey and for MBIR an FBP.
    pub fn start(self, volume: Array3<f32>) -> Self {
        Self { start: Some(Values::Memory(Arc::new(volume))), ..self }
    }

    setters! {
        /// For the direct methods: whether to blend the overlap of an offset detector. Default: by the geometry.
        half_acquisition: HalfAcquisition => direct.half_acquisition,
        /// For FBP. Default: linear.
        interpolation: Interpolation => direct.interpolation,
        /// Stops a solver once its relative residual is below this.
        tolerance: f64 => solver.tolerance,
        /// The subsets of views. Default: 10 for OS-SART, or as many as there are views; 1 for MLEM.
        subsets: usize => solver.subsets,
        /// The factor on each update of SIRT and OS-SART, between 0 and 2. Default: 1.
        relaxation: f32 => solver.relaxation,
        /// The weight of the total variation, as a multiple of the default that follows the data's scale.
        tv_strength: f32 => solver.tv_strength,
        /// The factor on the strength that MBIR chooses. More smooths more. Default: 1.
        strength: f32 => solver.strength,
        /// A solver's model of the rays. Default: Joseph's, or for MBIR the quickest.
        projector: ProjectorModel => solver.projector,
        /// A solver's rays along each side of a pixel. Default: 1.
        detector_supersampling: usize => solver.supersampling,
    }

    pub(crate) fn supersampling(&self) -> usize {
        self.solver.supersampling.unwrap_or(1)
    }

    /// That of a solver's projector, once [`Self::with_model_chosen`] has chosen it.
    pub(crate) fn model(&self) -> ProjectorModel {
        self.solver.projector.unwrap_or_default()
    }

    /// The same, with what `Auto` stands for in this geometry.
    pub(crate) fn with_model_chosen(mut self, scan: &Scan, grid: &Grid) -> Self {
        if self.solver.projector.is_some() || self.algorithm == Algorithm::Mbir {
            self.solver.projector = Some(self.solver.model(self.algorithm, scan, grid));
        }
        self
    }

    /// MBIR's are the pixels' exposures, if no more.
    pub(crate) fn has_ray_weights(&self) -> bool {
        self.weights.is_some() || self.algorithm == Algorithm::Mbir
    }

    pub(crate) fn steps(&self) -> usize {
        self.solver.steps(self.algorithm)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &ArrayFile> {
        let of_solver = [&self.weights, &self.start].into_iter().flatten().filter_map(Values::file);
        of_solver.chain(self.interest.iter().filter_map(Interest::file))
    }

    /// The arrays and the volume of interest that the algorithm has no use for, of those that are `given`.
    pub(crate) fn unused_parts(algorithm: Algorithm, given: impl Fn(&str) -> bool) -> Vec<&'static str> {
        let (iterates, takes_interest) = (algorithm.is_iterative(), algorithm != Algorithm::Fourier);
        let parts = [
            ("field_of_view", takes_interest),
            ("box", takes_interest),
            ("mask", takes_interest),
            ("weights", iterates),
            ("start", iterates),
        ];
        unused(parts.map(|(name, is_used)| (name, given(name), is_used)))
    }

    /// Makes the checks that need no frames, against the corrected scan and the whole grid.
    pub(crate) fn check(&self, scan: &Scan, grid: &Grid) -> Result<()> {
        let given = [
            self.interest.as_ref().map(Interest::name),
            self.weights.as_ref().map(|_| "weights"),
            self.start.as_ref().map(|_| "start"),
        ];
        self.algorithm.refuse_unused(&Self::unused_parts(self.algorithm, |name| given.contains(&Some(name))))?;
        self.solver.check(self.algorithm, scan.shape()[0])?;
        self.direct.check(self.algorithm, scan)?;
        self.interest.iter().try_for_each(|interest| interest.check(grid))?;
        self.weights
            .iter()
            .try_for_each(|weights| weights.check_shape("weights", "the corrected projections", scan.shape()))?;
        self.start.iter().try_for_each(|start| start.check_shape("start", "the whole volume", grid.shape()))
    }
}
