use std::ops::ControlFlow;
use std::sync::Mutex;

use ndarray::{ArrayView3, ArrayViewMut3};
use radonite_algorithms::{Interpolation, VolumeOfInterest};
use radonite_device::{ArrayRef, Device, Precision, named_variants};
use radonite_filter::{Filter, HalfAcquisition};
use radonite_fourier::Gridding;
use radonite_geometry::{Beam, Fingerprint, Grid, MAX_SIDE, Scan};
use radonite_projector::MAX_SUPERSAMPLING;

use crate::crew::Shift;
use crate::error::refuse;
use crate::plan::Work;
use crate::sink::Sink;
use crate::source::Source;
use crate::{Ranks, Result, Summary, machine};

/// A way to turn projections into a volume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Filtered backprojection, which on a cone beam is FDK.
    #[default]
    Fbp,
    /// Direct Fourier inversion of a parallel beam.
    Fourier,
    /// The simultaneous iterative reconstruction technique.
    Sirt,
    /// SIRT with ordered subsets.
    OsSart,
    /// Conjugate gradients on the least-squares problem.
    Cgls,
    /// Maximum-likelihood expectation maximisation.
    Mlem,
    /// Least squares with total variation.
    Tv,
}

named_variants!(Algorithm, "algorithm":
    Fbp "fbp", Fourier "fourier", Sirt "sirt", OsSart "os-sart", Cgls "cgls", Mlem "mlem", Tv "tv");

impl Algorithm {
    pub(crate) fn is_iterative(self) -> bool {
        !matches!(self, Self::Fbp | Self::Fourier)
    }
}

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
    pub(crate) filter: Option<Filter>,
    pub(crate) half_acquisition: Option<HalfAcquisition>,
    pub(crate) interpolation: Option<Interpolation>,
    pub(crate) volume_of_interest: Option<VolumeOfInterest>,
    pub(crate) row_center_shifts: Option<Vec<f64>>,
    pub(crate) gridding: Option<Gridding>,
    pub(crate) row_normalized: bool,
    pub(crate) iterations: Option<usize>,
    pub(crate) tolerance: Option<f64>,
    pub(crate) subsets: Option<usize>,
    pub(crate) bounds: Option<[f32; 2]>,
    pub(crate) tv_strength: Option<f32>,
    pub(crate) detector_supersampling: Option<usize>,
}

macro_rules! optional_settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty),* $(,)?) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $type) -> Self {
            Self { $name: Some($name), ..self }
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

    /// Makes OS-SART divide by each row's squared norm, in place of its sum.
    pub fn row_normalized(self, row_normalized: bool) -> Self {
        Self { row_normalized, ..self }
    }

    /// For the direct methods: a [`Filter`], or just a window. Default: the ramp with edge padding.
    pub fn filter(self, filter: impl Into<Filter>) -> Self {
        Self { filter: Some(filter.into()), ..self }
    }

    /// For the direct methods on a parallel beam: for each corrected row, the columns by which its axis lies past the
    /// scan's own.
    pub fn row_center_shifts(self, columns: impl IntoIterator<Item = f64>) -> Self {
        Self { row_center_shifts: Some(columns.into_iter().take(MAX_SIDE + 1).collect()), ..self }
    }

    /// For Fourier inversion: a [`Gridding`], or just a kernel. Default: Kaiser-Bessel.
    pub fn gridding(self, gridding: impl Into<Gridding>) -> Self {
        Self { gridding: Some(gridding.into()), ..self }
    }

    /// The least and the greatest value of a voxel, for every solver but CGLS. Either may be infinite.
    pub fn bounds(self, low: f32, high: f32) -> Self {
        Self { bounds: Some([low, high]), ..self }
    }

    optional_settings! {
        /// For the direct methods: whether to blend the overlap of an offset detector. Default: by the geometry.
        half_acquisition: HalfAcquisition,
        /// For FBP. Default: linear.
        interpolation: Interpolation,
        /// For FBP: the part of the whole grid to compute. The rest is zero.
        volume_of_interest: VolumeOfInterest,
        /// A solver's most passes. Default: 100 for SIRT and TV, 50 for MLEM, 20 for CGLS, 10 for OS-SART.
        iterations: usize,
        /// Stops a solver once its relative residual is below this.
        tolerance: f64,
        /// The subsets of views. Default: 10 for OS-SART, or as many as there are views; 1 for MLEM.
        subsets: usize,
        /// The weight of the total variation, as a multiple of the default that follows the data's scale.
        tv_strength: f32,
        /// A solver's rays along each side of a pixel. Default: 1.
        detector_supersampling: usize,
    }

    /// Reconstructs line integrals in host memory, in pieces that fit the memory budgets of the devices.
    ///
    /// Pixels that are not finite are repaired.
    pub fn run_into(
        &self,
        devices: &[Device],
        scan: &Scan,
        grid: &Grid,
        projections: ArrayView3<'_, f32>,
        volume: ArrayViewMut3<'_, f32>,
    ) -> Result<Summary> {
        ArrayRef::try_from(projections)?.expect_shape("projections", scan.shape())?;
        ArrayRef::try_from(volume.view())?.expect_shape("volume", grid.shape())?;
        let (source, slices) = (Source::in_memory(scan, projections), 0..grid.shape()[0]);
        let work = Work::new(self, source, devices, machine::free_memory(), (*grid, slices.clone()), Ranks::default())?;
        let shift = Shift::new([slices].into(), Sink::Memory(Mutex::new(volume)), &|_| ControlFlow::Continue(()));
        work.run(&shift)?;
        Ok(Summary { resumed_slices: 0, repaired: shift.repaired(), repaired_is_upper_bound: work.rereads() })
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        // Taken apart, so that a new setting cannot be forgotten.
        let Self {
            algorithm,
            precision,
            filter,
            half_acquisition,
            interpolation,
            volume_of_interest,
            row_center_shifts,
            gridding,
            row_normalized,
            iterations,
            tolerance,
            subsets,
            bounds,
            tv_strength,
            detector_supersampling,
        } = self;
        Fingerprint::default()
            .with("algorithm", algorithm)
            .with("precision", precision)
            .with_any("filter", filter.as_ref().map(Filter::fingerprint))
            .with_any("half_acquisition", *half_acquisition)
            .with_any("interpolation", *interpolation)
            .with_any("volume_of_interest", volume_of_interest.as_ref().map(VolumeOfInterest::fingerprint))
            .with_any("row_center_shifts", row_center_shifts.clone().map(Fingerprint::of))
            .with_any("gridding", gridding.as_ref().map(Gridding::fingerprint))
            .with("row_normalized", row_normalized)
            .with_any("iterations", *iterations)
            .with_any("tolerance", *tolerance)
            .with_any("subsets", *subsets)
            .with_any("bounds", bounds.map(Fingerprint::of))
            .with_any("tv_strength", *tv_strength)
            .with_any("detector_supersampling", *detector_supersampling)
    }

    /// The solvers check their settings too, but only once the scan has been read.
    pub(crate) fn check(&self, scan: &Scan) -> Result<()> {
        use Algorithm::{Cgls, Fbp, Fourier, Mlem, OsSart, Tv};
        let (algorithm, iterates) = (self.algorithm, self.algorithm.is_iterative());
        let settings = [
            ("a filter (--filter, --cutoff, --padding)", self.filter.is_some(), !iterates),
            ("--half-acquisition", self.half_acquisition.is_some(), !iterates),
            ("--interpolation", self.interpolation.is_some(), algorithm == Fbp),
            (
                "a volume of interest (--field-of-view, --box, --mask)",
                self.volume_of_interest.is_some(),
                algorithm == Fbp,
            ),
            ("--row-center-shifts", self.row_center_shifts.is_some(), !iterates),
            (
                "gridding (--gridding, --oversampling, --kernel-width, --table-length)",
                self.gridding.is_some(),
                algorithm == Fourier,
            ),
            ("--row-normalized", self.row_normalized, algorithm == OsSart),
            ("--iterations", self.iterations.is_some(), iterates),
            ("--tolerance", self.tolerance.is_some(), iterates),
            ("--supersampling", self.detector_supersampling.is_some(), iterates),
            ("--subsets", self.subsets.is_some(), matches!(algorithm, OsSart | Mlem)),
            ("bounds (--min, --max)", self.bounds.is_some(), iterates && algorithm != Cgls),
            ("--tv-strength", self.tv_strength.is_some(), algorithm == Tv),
        ];
        if let Some((name, ..)) = settings.into_iter().find(|&(_, is_given, is_used)| is_given && !is_used) {
            refuse!("the algorithm {algorithm} has no use for {name}");
        } else if algorithm == Fourier && scan.beam() == Beam::Cone {
            refuse!("Fourier inversion needs a parallel beam; use fbp for a cone or a fan");
        } else if self.iterations == Some(0) {
            refuse!("--iterations must be at least 1");
        } else if let Some([low, high]) = self.bounds.filter(|[low, high]| !low.lt(high)) {
            refuse!("--min must be below --max, but they are {low} and {high}");
        } else if algorithm == Mlem
            && self.bounds.is_some_and(|[low, high]| low.is_finite() && low < 0.0 || high <= 0.0)
        {
            refuse!("mlem makes no negative values, so --min cannot be negative, and --max must be positive");
        } else if let Some(share) = self.tolerance.filter(|share| !(0.0..).contains(share)) {
            refuse!("--tolerance must not be negative, but is {share}");
        } else if let Some(factor) = self.tv_strength.filter(|factor| !(0.0..f32::INFINITY).contains(factor)) {
            refuse!("--tv-strength must be finite and not negative, but is {factor}");
        } else if let Some(count) = self.subsets.filter(|count| !(1..=scan.shape()[0]).contains(count)) {
            refuse!("--subsets must be 1 to the number of views, {}, but is {count}", scan.shape()[0]);
        } else if let Some(rays) = self.detector_supersampling.filter(|rays| !(1..=MAX_SUPERSAMPLING).contains(rays)) {
            refuse!("--supersampling must be 1 to {MAX_SUPERSAMPLING}, but is {rays}");
        }
        self.gridding.map(|gridding| gridding.checked_oversampling()).transpose()?;
        Ok(())
    }
}
