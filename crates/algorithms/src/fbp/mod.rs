mod batch;
mod circle;
mod filtered;
mod helical;
mod interest;
mod outline;
mod stream;
mod transposed;
mod watching;

use std::fmt;
use std::ops::{ControlFlow, Range};

use ndarray::{Array3, ArrayView3};
use radonite_backprojector::Region;
use radonite_device::{ArrayMut, ArrayRef, Device, Precision, Result, host_array};
use radonite_filter::{Filter, HalfAcquisition, Weighting};
use radonite_geometry::{Grid, MAX_SIDE, Scan, Warning};

use self::circle::Circle;
pub use self::filtered::Filtered;
use self::helical::Helical;
pub(crate) use self::helical::Wedges;
pub use self::interest::VolumeOfInterest;
pub use self::outline::FbpOutline;
pub use self::stream::FbpStream;
use crate::progress::Progress;

/// Filtered backprojection, which on a cone beam is FDK, and on a helix is weighted as Stierstorfer's.
///
/// A plan: build it once, and run it on any number of scans.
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
    route: Route,
}

enum Route {
    Circle(Box<Circle>),
    Helix(Box<Helical>),
}

type Watch<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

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
    /// The scan as it was given, and both as they are computed: with the grid upright.
    given: Scan,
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
        let route = match self.wedges()? {
            Some(wedges) => Route::Helix(Helical::new(self, wedges)?.into()),
            None => Route::Circle(Circle::new(self)?.into()),
        };
        let plan = Fbp {
            device: self.device.clone(),
            projection_shape: self.scan.shape(),
            volume_shape: self.grid.shape(),
            route,
        };
        tracing::debug!(kernel = plan.kernel_name(), "planned {plan:?}");
        Ok(plan)
    }

    fn region(&self) -> Result<Option<Region>> {
        self.interest
            .as_ref()
            .map(|interest| self.device.in_threads(|| interest.region(&self.scan, &self.grid)))
            .transpose()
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
        let (given, (scan, grid)) = (scan.clone(), scan.with_upright(grid));
        FbpBuilder {
            device: device.clone(),
            given,
            scan,
            grid,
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
        match &self.route {
            Route::Circle(circle) => circle.filter.warnings(),
            Route::Helix(helix) => &helix.warnings,
        }
    }

    /// Reconstructs `[view, row, column]` projections in host memory to a new `[z, y, x]` volume there.
    pub fn run(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.volume_shape)?;
        self.run_into(projections.as_standard_layout().view().try_into()?, volume.view_mut().try_into()?)?;
        Ok(volume)
    }

    /// Overwrites `volume`. Either array may be in host memory or on the plan's device.
    pub fn run_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> {
        self.run_with(projections, volume, None)
    }

    /// [`Self::run_into`], calling `watch` after each batch of views, and about every 50 ms within a long one. If that breaks, the result is
    /// [`Error::Cancelled`](radonite_device::Error::Cancelled).
    pub fn run_watched(
        &self,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        self.run_with(projections, volume, Some(&mut watch))
    }

    fn run_with(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>, watch: Option<Watch<'_>>) -> Result<()> {
        projections.expect_shape("projections", self.projection_shape)?;
        volume.view().expect_shape("volume", self.volume_shape)?;
        match &self.route {
            Route::Circle(circle) => circle.run(projections, volume, watch),
            Route::Helix(helix) => helix.run(projections, volume, watch),
        }
    }
}

/// What a pipeline needs to reconstruct one slab from batches of the rows that it falls on.
#[doc(hidden)]
impl Fbp {
    pub fn kernel_name(&self) -> &str {
        match &self.route {
            Route::Circle(circle) => circle.backprojection.kernel_name(),
            Route::Helix(helix) => helix.kernel_name(),
        }
    }

    /// The same plan for projections that hold only these rows. A helix needs all.
    pub fn for_rows(mut self, rows: Range<usize>) -> Result<Self> {
        self.projection_shape[1] = rows.len();
        if let Route::Circle(circle) = self.route {
            self.route = Route::Circle(Box::new(Circle { filter: circle.filter.for_rows(rows)?, ..*circle }));
        }
        Ok(self)
    }

    /// Takes the views in rising runs, of which the first overwrites the volume. Both arrays are on the plan's device.
    ///
    /// The runs must cover the views that `Shadows::views_for_fbp` names.
    pub fn add_run(&self, first_view: usize, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> {
        match &self.route {
            Route::Circle(circle) => circle.add_run(first_view, projections, volume),
            Route::Helix(helix) => helix.add_run(first_view, projections, volume),
        }
    }
}

impl fmt::Debug for Fbp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FBP from {:?} to {:?} on {}", self.projection_shape, self.volume_shape, self.device)
    }
}
