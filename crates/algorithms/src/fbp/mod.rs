mod batch;
mod interest;
mod outline;
mod row_window;
mod stream;

use std::fmt;
use std::ops::{ControlFlow, Range};

use ndarray::{Array3, ArrayView3};
use radonite_backprojector::{BackprojectionPlan, Sampling, slices_share_weights};
use radonite_device::{Array, ArrayMut, ArrayRef, Device, Error, Precision, Result, Scratch, Store, host_array};
use radonite_filter::{Filter, FilterPlan, HalfAcquisition, Weighting};
use radonite_geometry::{Grid, MAX_SIDE, Scan, Warning};

pub use self::interest::VolumeOfInterest;
pub use self::outline::FbpOutline;
pub use self::stream::FbpStream;
use crate::progress::{Progress, report};

/// Filtered backprojection, which on a cone beam is FDK. A plan: build it once, and run it on any number of scans.
///
/// It takes line integrals, and returns attenuation per unit of the geometry's length.
///
/// ```
/// # use {radonite_algorithms::Fbp, radonite_filter::Window};
/// # use radonite_device::Device;
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Phantom, Scan};
/// let scan = Scan::parallel(Detector::new(1, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
/// let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 20.0, 0.5)?]).project(&scan)?;
/// let fbp = Fbp::builder(&Device::auto()?, &scan, &scan.default_grid()).filter(Window::Hann).build()?;
/// assert!((fbp.run(projections.view())?[[0, 32, 32]] - 0.5).abs() < 0.005);
/// # Ok::<(), radonite_device::Error>(())
/// ```
pub struct Fbp {
    device: Device,
    projection_shape: [usize; 3],
    volume_shape: [usize; 3],
    filter: FilterPlan,
    backprojection: BackprojectionPlan,
    filtered: Scratch<Array>,
    /// A batch as it is filtered, and as it is packed.
    filtered_members: Scratch<[Array; 2]>,
}

/// How a voxel reads between the columns of a parallel beam.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Between the two nearest columns. It is the most accurate, and no slower.
    #[default]
    Linear,
    /// The nearest column.
    Nearest,
    /// The nearest sample of a row that was interpolated linearly to four times as many, as in PyHST on the CPU.
    OversampledNearest,
}

radonite_device::named_variants!(Interpolation, "interpolation":
    Linear "linear", Nearest "nearest", OversampledNearest "oversampled-nearest");

/// Settings for an [`Fbp`]. Made by [`Fbp::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct FbpBuilder {
    device: Device,
    scan: Scan,
    grid: Grid,
    filter: Filter,
    precision: Precision,
    weighting: Weighting,
    interpolation: Interpolation,
    interest: Option<VolumeOfInterest>,
    batch: Option<usize>,
}

impl FbpBuilder {
    /// A [`Filter`], or just a [`Window`](radonite_filter::Window). Default: the ramp with edge padding.
    pub fn filter(self, filter: impl Into<Filter>) -> Self {
        Self { filter: filter.into(), ..self }
    }

    /// Default: [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Any but the default, [`Interpolation::Linear`], needs a parallel beam whose rays lie in the slices.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// Whether to blend the band that a full turn on an offset detector measures twice. Default: by the geometry.
    pub fn half_acquisition(mut self, choice: HalfAcquisition) -> Self {
        self.weighting.half_acquisition = choice;
        self
    }

    /// A centre for each row of a parallel beam, as the columns by which its axis lies past the scan's own.
    pub fn row_center_shifts(mut self, columns: impl IntoIterator<Item = f64>) -> Self {
        self.weighting.row_center_shifts = Some(columns.into_iter().take(MAX_SIDE + 1).collect());
        self
    }

    /// Computes only this part of the grid, and leaves the rest zero.
    pub fn volume_of_interest(self, interest: VolumeOfInterest) -> Self {
        Self { interest: Some(interest), ..self }
    }

    /// The most views to filter and backproject at once. Default: by the memory that is free.
    #[doc(hidden)]
    pub fn batch(self, views: usize) -> Self {
        Self { batch: Some(views), ..self }
    }

    /// Chooses weights and kernels from the geometry, and allocates the working memory.
    pub fn build(&self) -> Result<Fbp> {
        let (device, grid) = (&self.device, &self.grid);
        let filter = FilterPlan::with_weighting(device, &self.scan, grid, &self.filter, &self.weighting)?;
        let sampling = self.sampling(filter.filtered_scan())?;
        let mut backprojection = BackprojectionPlan::with_sampling(
            device,
            (filter.filtered_scan(), grid),
            self.precision,
            &sampling,
            self.batch,
        )?;
        if let Some(interest) = &self.interest {
            backprojection = backprojection.within(device.in_threads(|| interest.region(&self.scan, grid))?)?;
        }
        let plan = Fbp {
            device: self.device.clone(),
            projection_shape: self.scan.shape(),
            volume_shape: self.grid.shape(),
            backprojection,
            filter,
            filtered: Scratch::default(),
            filtered_members: Scratch::default(),
        };
        plan.filtered.take(|| plan.allocate())?;
        tracing::debug!(kernel = plan.kernel_name(), batch = plan.backprojection.batch(), "planned {plan:?}");
        Ok(plan)
    }

    fn sampling(&self, filtered: &Scan) -> Result<Sampling> {
        let steps = match self.interpolation {
            Interpolation::Linear => return Ok(Sampling::Linear),
            Interpolation::Nearest => 1,
            Interpolation::OversampledNearest => 4,
        };
        if slices_share_weights(&filtered.voxel_maps(&self.grid), self.grid.shape()) {
            return Ok(Sampling::Snapped(steps));
        }
        Err(Error::unsupported("nearest interpolation needs a parallel beam whose rays lie in the slices; use linear"))
    }
}

impl Fbp {
    /// A plan with the ramp filter and fast precision.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Self> {
        Self::builder(device, scan, grid).build()
    }

    /// Starts a plan with other settings.
    pub fn builder(device: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder {
        let (filter, precision, weighting, interpolation, interest) = Default::default();
        FbpBuilder {
            device: device.clone(),
            scan: scan.clone(),
            grid: *grid,
            filter,
            precision,
            weighting,
            interpolation,
            interest,
            batch: None,
        }
    }

    /// What may spoil the result, such as a short arc. It includes the scan's own warnings.
    pub fn warnings(&self) -> &[Warning] {
        self.filter.warnings()
    }

    /// Reconstructs `[view, row, column]` projections in host memory to a new `[z, y, x]` volume there.
    pub fn run(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.volume_shape)?;
        self.run_into(projections.try_into()?, volume.view_mut().try_into()?)?;
        Ok(volume)
    }

    /// Overwrites `volume`. Either array may be in host memory or on the plan's device.
    pub fn run_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> {
        self.run_watched(projections, volume, |_| ControlFlow::Continue(()))
    }

    /// [`Self::run_into`], calling `watch` after each batch of views. If that breaks, the result is
    /// [`Error::Cancelled`].
    pub fn run_watched(
        &self,
        projections: ArrayRef<'_>,
        mut volume: ArrayMut<'_>,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        projections.expect_shape("projections", self.projection_shape)?;
        volume.view().expect_shape("volume", self.volume_shape)?;
        let mut filtered = self.filtered.take(|| self.allocate())?;
        let must_travel = self.device.is_gpu() && volume.view().host_slice().is_ok();
        let mut resident = must_travel
            .then(|| Array::zeros_for(&self.device, "the result on the GPU", self.volume_shape))
            .transpose()?;
        let all_views = self.projection_shape[0];
        self.device.for_each_batch(projections, self.backprojection.batch_for(projections), |views, projections| {
            match &mut resident {
                Some(resident) if views.end == all_views => {
                    let (filtered, store) = self.filter_batch(views.clone(), projections, filtered.view_mut())?;
                    let volumes = (resident.view_mut(), volume.view_mut());
                    self.backprojection.finish_into(views.clone(), filtered.view(), volumes, store)?;
                }
                Some(resident) => {
                    self.add_batch(views.clone(), projections, filtered.view_mut(), resident.view_mut())?
                }
                None => self.add_batch(views.clone(), projections, filtered.view_mut(), volume.view_mut())?,
            }
            report(&mut watch, views.end, all_views)
        })?;
        if must_travel { Ok(()) } else { self.backprojection.clear_outside(volume) }
    }

    #[doc(hidden)]
    pub fn kernel_name(&self) -> &str {
        self.backprojection.kernel_name()
    }

    /// Filters the views into `scratch` and adds them to `volume`; view 0 overwrites instead.
    fn add_batch(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        scratch: ArrayMut<'_>,
        volume: ArrayMut<'_>,
    ) -> Result<()> {
        let (filtered, store) = self.filter_batch(views.clone(), projections, scratch)?;
        self.backprojection.apply_views(views, filtered.view(), volume, store)
    }

    /// The part of `scratch` that then holds the views, and how they go into the volume.
    fn filter_batch<'a>(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        scratch: ArrayMut<'a>,
    ) -> Result<(ArrayMut<'a>, Store)> {
        let (mut filtered, store) =
            (scratch.part(0..views.len()), if views.start == 0 { Store::Set } else { Store::Add });
        self.filter.apply(views, projections, filtered.view_mut())?;
        Ok((filtered, store))
    }

    fn allocate(&self) -> Result<Array> {
        let [_, rows, columns] = self.filter.filtered_scan().shape();
        Array::zeros_for(&self.device, "filtered projections", [self.backprojection.longest_batch(), rows, columns])
    }
}

impl fmt::Debug for Fbp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FBP from {:?} to {:?} on {}", self.projection_shape, self.volume_shape, self.device)
    }
}
