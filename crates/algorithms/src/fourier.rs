mod outline;
mod row_window;

use std::fmt;
use std::ops::ControlFlow;

use ndarray::{Array3, ArrayView3};
use radonite_device::{Array, ArrayMut, ArrayRef, Device, Error, Precision, Result, Scratch, Store, host_array};
use radonite_filter::{Filter, FilterPlan, HalfAcquisition, Weighting};
use radonite_fourier::{FourierPlan, Gridding};
use radonite_geometry::{Beam, Grid, MAX_SIDE, Scan, Warning};

pub use self::outline::FourierOutline;
use crate::progress::{Progress, report};

/// The floats of projections that are uploaded at a time.
const FLOATS_PER_BATCH: usize = 1 << 24;

/// Direct Fourier inversion of a parallel beam: the values and orientation of [`Fbp`](crate::Fbp), in a time that
/// grows as n² log n for a slice rather than n³. A plan: build it once, and run it on any number of scans.
///
/// ```
/// # use radonite_algorithms::Fourier;
/// # use radonite_device::Device;
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan};
/// let scan = Scan::parallel(Detector::new(1, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
/// let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 20.0, 0.5)?]).project(&scan)?;
/// let volume = Fourier::new(&Device::auto()?, &scan, &scan.default_grid())?.run(projections.view())?;
/// assert!((volume[[0, 32, 32]] - 0.5).abs() < 0.005);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Fourier {
    device: Device,
    projection_shape: [usize; 3],
    volume_shape: [usize; 3],
    filter: FilterPlan,
    inversion: FourierPlan,
    filtered: Scratch<Array>,
}

/// Settings for a [`Fourier`]. Made by [`Fourier::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct FourierBuilder {
    device: Device,
    scan: Scan,
    grid: Grid,
    filter: Filter,
    weighting: Weighting,
    precision: Precision,
    gridding: Gridding,
    batch: Option<usize>,
}

impl FourierBuilder {
    /// As [`FbpBuilder::filter`](crate::FbpBuilder::filter).
    pub fn filter(self, filter: impl Into<Filter>) -> Self {
        Self { filter: filter.into(), ..self }
    }

    /// Chooses the default width of the gridding kernel. Default: [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// A [`Gridding`], or just a [`GriddingKernel`](radonite_fourier::GriddingKernel).
    pub fn gridding(self, gridding: impl Into<Gridding>) -> Self {
        Self { gridding: gridding.into(), ..self }
    }

    /// As [`FbpBuilder::half_acquisition`](crate::FbpBuilder::half_acquisition).
    pub fn half_acquisition(mut self, choice: HalfAcquisition) -> Self {
        self.weighting.half_acquisition = choice;
        self
    }

    /// As [`FbpBuilder::row_center_shifts`](crate::FbpBuilder::row_center_shifts).
    pub fn row_center_shifts(mut self, columns: impl IntoIterator<Item = f64>) -> Self {
        self.weighting.row_center_shifts = Some(columns.into_iter().take(MAX_SIDE + 1).collect());
        self
    }

    /// The most slices to make at once. Default: by the memory that is free.
    #[doc(hidden)]
    pub fn batch(self, slices: usize) -> Self {
        Self { batch: Some(slices), ..self }
    }

    /// Plans the transforms, and allocates the working memory.
    pub fn build(&self) -> Result<Fourier> {
        check_beam(&self.scan)?;
        let filter = FilterPlan::with_weighting(&self.device, &self.scan, &self.grid, &self.filter, &self.weighting)?;
        let filtered = Scratch::default();
        filtered.take(|| allocate(&self.device, &filter))?;
        Ok(Fourier {
            device: self.device.clone(),
            projection_shape: self.scan.shape(),
            volume_shape: self.grid.shape(),
            inversion: FourierPlan::new(
                &self.device,
                (filter.filtered_scan(), &self.grid),
                &self.gridding,
                self.precision,
                self.batch,
            )?,
            filter,
            filtered,
        })
    }
}

pub(crate) fn check_beam(scan: &Scan) -> Result<()> {
    if scan.beam() == Beam::Cone {
        return Err(Error::unsupported("Fourier inversion needs a parallel beam; use FBP for a cone or a fan"));
    }
    Ok(())
}

fn allocate(device: &Device, filter: &FilterPlan) -> Result<Array> {
    Array::zeros_for(device, "filtered projections", filter.filtered_scan().shape())
}

impl Fourier {
    /// A plan with the ramp filter and Kaiser-Bessel gridding, in fast precision.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Self> {
        Self::builder(device, scan, grid).build()
    }

    /// Starts a plan with other settings.
    pub fn builder(device: &Device, scan: &Scan, grid: &Grid) -> FourierBuilder {
        let (filter, weighting, precision, gridding) = Default::default();
        let (scan, grid) = scan.with_upright(grid);
        FourierBuilder { device: device.clone(), scan, grid, filter, weighting, precision, gridding, batch: None }
    }

    /// What may spoil the result, such as a short arc. It includes the scan's own warnings.
    pub fn warnings(&self) -> &[Warning] {
        self.filter.warnings()
    }

    /// Reconstructs `[view, row, column]` projections in host memory to a new `[z, y, x]` volume there.
    pub fn run(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.volume_shape)?;
        self.run_into(projections.as_standard_layout().view().try_into()?, volume.view_mut().try_into()?)
            .map(|()| volume)
    }

    /// Overwrites `volume`. Either array may be in host memory or on the plan's device.
    pub fn run_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> {
        self.run_watched(projections, volume, |_| ControlFlow::Continue(()))
    }

    /// [`Self::run_into`], calling `watch` after each run of slices. If that breaks, the result is [`Error::Cancelled`].
    pub fn run_watched(
        &self,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        let ([_, rows, columns], slices, run) =
            (self.projection_shape, self.volume_shape[0], self.inversion.run_of_slices());
        projections.expect_shape("projections", self.projection_shape)?;
        volume.view().expect_shape("volume", self.volume_shape)?;
        let mut filtered = self.filtered.take(|| allocate(&self.device, &self.filter))?;
        let batch = (FLOATS_PER_BATCH.min(self.device.available_memory() / 16) / (rows * columns)).max(1);
        self.device.for_each_batch(projections, batch, |views, batch| {
            self.filter.apply(views.clone(), batch, filtered.view_mut().part(views))
        })?;
        self.device.with_output(volume, Store::Set, |mut volume| {
            (0..slices).step_by(run).try_for_each(|first| {
                self.inversion.apply(first, filtered.view(), volume.view_mut())?;
                report(&mut watch, slices.min(first + run), slices)
            })
        })
    }
}

impl fmt::Debug for Fourier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fourier inversion from {:?} to {:?} on {}", self.projection_shape, self.volume_shape, self.device)
    }
}
