use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::{Array3, ArrayView3};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Stage, Store, host_array};
use radonite_geometry::{Grid, MAX_VIEWS, Scan};

use crate::rays::Problem;
use crate::voxel_driven::VoxelDriven;
use crate::{cpu, cuda};

/// The most that a pixel or a voxel is divided by along each side.
pub const MAX_SUPERSAMPLING: usize = 8;

/// The matrix A that takes a volume of attenuation to line integrals, by Joseph's method. A plan; clones share it.
///
/// Each ray steps through the slabs of the axis that it follows most closely, interpolates bilinearly in each with
/// zeros outside the volume, and is scaled by its length per slab. A cone's rays start at the source.
///
/// Methods that end in `_into` take arrays in host memory or on the plan's device. Each direction allocates its
/// working memory when it first runs.
///
/// ```
/// # use {ndarray::Array3, radonite_device::Device, radonite_projector::Projector};
/// # use radonite_geometry::{Angle, Detector, Scan};
/// let scan = Scan::parallel(Detector::new(4, 32), Angle::evenly(10, Angle::degrees(180.0))).build()?;
/// let grid = scan.default_grid();
/// let projector = Projector::new(&Device::auto()?, &scan, &grid)?;
/// let lengths = projector.project(Array3::ones(grid.shape()).view())?;
/// assert!((lengths[[0, 2, 16]] - 32.0).abs() < 0.05);
/// // ⟨A 1, A 1⟩ = ⟨1, Aᵀ A 1⟩
/// assert!((projector.adjoint(lengths.view())?.sum() / lengths.pow2().sum() - 1.0).abs() < 2e-3);
/// # Ok::<(), radonite_device::Error>(())
/// ```
#[derive(Clone)]
pub struct Projector(Arc<Plan>);

struct Plan {
    settings: ProjectorBuilder,
    problem: Problem,
    backend: Backend,
    /// The projector that this one holds some views of, and which.
    parent: Option<(Projector, Vec<usize>)>,
    shared_rows: bool,
    approximate: OnceLock<VoxelDriven>,
    exact: OnceLock<VoxelDriven>,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

impl Backend {
    fn kernel_names(&self) -> [&str; 2] {
        match self {
            Self::Cpu(plan) => plan.kernel_names(),
            Self::Cuda(plan) => plan.kernel_names(),
        }
    }
}

/// Settings for a [`Projector`]. Made by [`Projector::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ProjectorBuilder {
    device: Device,
    scan: Scan,
    grid: Grid,
    precision: Precision,
    detector_supersampling: usize,
    voxel_supersampling: usize,
    scale: f32,
    batch: Option<usize>,
}

impl ProjectorBuilder {
    /// Default: [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Makes each pixel the mean of n × n rays, or of n on a detector with one row. Use it when pixels are wider than
    /// voxels. From 1, the default, to 8.
    pub fn detector_supersampling(self, n: usize) -> Self {
        Self { detector_supersampling: n, ..self }
    }

    /// Makes [`Projector::backproject`] take the mean of n × n × n points of each voxel, or of n × n in a single
    /// slice. Use it when voxels are wider than pixels. From 1, the default, to 8.
    pub fn voxel_supersampling(self, n: usize) -> Self {
        Self { voxel_supersampling: n, ..self }
    }

    /// A factor on the whole matrix. Default: 1.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// The most views that the way back takes at once. Default: by the memory that is free when it first runs.
    #[doc(hidden)]
    pub fn batch(self, views: usize) -> Self {
        Self { batch: Some(views), ..self }
    }

    /// Chooses kernels from the geometry.
    pub fn build(&self) -> Result<Projector> {
        for (name, n) in [("detector", self.detector_supersampling), ("voxel", self.voxel_supersampling)] {
            if !(1..=MAX_SUPERSAMPLING).contains(&n) {
                return Err(Error::Invalid(format!(
                    "{name} supersampling must be 1 to {MAX_SUPERSAMPLING}, but is {n}"
                )));
            }
        }
        if !self.scale.is_finite() {
            return Err(Error::Invalid(format!("scale must be finite, but is {}", self.scale)));
        }
        self.build_within(None)
    }

    fn build_within(&self, parent: Option<(Projector, Vec<usize>)>) -> Result<Projector> {
        let problem = Problem::new(&self.scan, &self.grid, self.detector_supersampling, self.scale);
        let shared_rows =
            parent.as_ref().map_or_else(|| problem.rows_share_weights(), |(parent, _)| parent.0.shared_rows);
        let backend = match (self.device.gpu(), parent.as_ref().map(|(parent, _)| &parent.0.backend)) {
            (_, Some(Backend::Cpu(plan))) => Backend::Cpu(plan.select(&problem)),
            (Some(gpu), Some(Backend::Cuda(plan))) => Backend::Cuda(Box::new(plan.select(gpu, &problem)?)),
            (Some(gpu), _) => {
                Backend::Cuda(Box::new(cuda::Plan::new(gpu, &problem, shared_rows, self.precision, self.batch)?))
            }
            (None, _) => Backend::Cpu(cpu::Plan::new(&self.device, &problem, shared_rows)),
        };
        if parent.is_none() {
            tracing::debug!(kernels = ?backend.kernel_names(), shared_rows, "planned a projector");
        }
        let (approximate, exact) = Default::default();
        Ok(Projector(Arc::new(Plan {
            settings: self.clone(),
            problem,
            backend,
            parent,
            shared_rows,
            approximate,
            exact,
        })))
    }
}

impl Projector {
    /// A projector with one ray for each pixel, in fast precision.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Self> {
        Self::builder(device, scan, grid).build()
    }

    /// Starts a projector with other settings.
    pub fn builder(device: &Device, scan: &Scan, grid: &Grid) -> ProjectorBuilder {
        ProjectorBuilder {
            device: device.clone(),
            scan: scan.clone(),
            grid: *grid,
            precision: Precision::default(),
            detector_supersampling: 1,
            voxel_supersampling: 1,
            scale: 1.0,
            batch: None,
        }
    }

    /// The projector for these views, in this order. It shares this one's working memory.
    pub fn select(&self, views: impl IntoIterator<Item = usize>) -> Result<Self> {
        let views: Vec<usize> = views.into_iter().take(MAX_VIEWS + 1).collect();
        let settings = ProjectorBuilder { scan: self.scan().select(views.iter().copied())?, ..self.0.settings.clone() };
        settings.build_within(Some((self.clone(), views)))
    }

    /// Where it computes.
    pub fn device(&self) -> &Device {
        &self.0.settings.device
    }

    /// The rays.
    pub fn scan(&self) -> &Scan {
        &self.0.settings.scan
    }

    /// The voxels.
    pub fn grid(&self) -> &Grid {
        &self.0.settings.grid
    }

    /// A x: the line integrals of a volume in host memory.
    pub fn project(&self, volume: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut projections = host_array("the projections", self.scan().shape())?;
        self.project_into(volume.try_into()?, projections.view_mut().try_into()?, Store::Set)?;
        Ok(projections)
    }

    /// [`Self::project`] into the caller's array.
    pub fn project_into(&self, volume: ArrayRef<'_>, projections: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume, projections.view())?;
        let (device, problem) = (self.device(), &self.0.problem);
        device.with_input(volume, |volume| {
            device.with_output(projections, store, |projections| {
                device.timed(Stage::Project, || match &self.0.backend {
                    Backend::Cpu(plan) => plan.project(device, problem, volume, projections, store),
                    Backend::Cuda(plan) => plan.project(device, problem, volume, projections, store),
                })
            })
        })
    }

    /// Aᵀ y: the exact transpose of [`Self::project`], on projections in host memory.
    pub fn adjoint(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.grid().shape())?;
        self.adjoint_into(projections.try_into()?, volume.view_mut().try_into()?, Store::Set)?;
        Ok(volume)
    }

    /// [`Self::adjoint`] into the caller's array.
    pub fn adjoint_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume.view(), projections)?;
        let (device, problem) = (self.device(), &self.0.problem);
        device.with_output(volume, store, |volume| {
            if self.0.shared_rows {
                return self.exact()?.apply(projections, volume, store);
            }
            device.with_input(projections, |projections| {
                device.timed(Stage::Backproject, || match &self.0.backend {
                    Backend::Cpu(plan) => plan.transpose(device, problem, projections, volume, store),
                    Backend::Cuda(plan) => plan.transpose(device, problem, projections, volume, store),
                })
            })
        })
    }

    /// Voxel-driven backprojection, scaled to approximate [`Self::adjoint`]. On a cone beam it is several times
    /// quicker, and smoother; methods that need a true transpose, such as CGLS, must not use it.
    ///
    /// A fan is weighted as a thin cone: each view is too strong by the ratio of the axis's depth to the voxel's.
    pub fn backproject(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.grid().shape())?;
        self.backproject_into(projections.try_into()?, volume.view_mut().try_into()?, Store::Set)?;
        Ok(volume)
    }

    /// [`Self::backproject`] into the caller's array.
    pub fn backproject_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume.view(), projections)?;
        self.device().with_output(volume, store, |volume| self.approximate()?.apply(projections, volume, store))
    }

    /// The diagonal of A Aᵀ, which ASTRA calls SumSqW: for each pixel, the sum of the squares of its weights.
    pub fn squared_row_norms_into(&self, sums: ArrayMut<'_>) -> Result<()> {
        sums.view().expect_shape("sums of squared weights", self.scan().shape())?;
        let (device, problem) = (self.device(), &self.0.problem);
        device.with_output(sums, Store::Set, |sums| match device.gpu() {
            Some(gpu) => cuda::squared_weights(gpu, problem, sums.view().gpu_pointer(device)?),
            None => cpu::squared_weights(device, problem, sums),
        })
    }

    /// The kernels of the projection and of its transpose.
    #[doc(hidden)]
    pub fn kernel_names(&self) -> Result<[&str; 2]> {
        let [forward, transpose] = self.0.backend.kernel_names();
        Ok([forward, if self.0.shared_rows { self.exact()?.kernel_name() } else { transpose }])
    }

    fn check_shapes(&self, volume: ArrayRef<'_>, projections: ArrayRef<'_>) -> Result<()> {
        volume.expect_shape("volume", self.grid().shape())?;
        projections.expect_shape("projections", self.scan().shape())
    }

    fn approximate(&self) -> Result<&VoxelDriven> {
        let ProjectorBuilder { device, scan, grid, precision, voxel_supersampling, scale, .. } = &self.0.settings;
        built_once(&self.0.approximate, || match &self.0.parent {
            Some((parent, views)) => parent.approximate()?.select(views),
            None => VoxelDriven::approximate(
                device,
                (scan, grid),
                *precision,
                *voxel_supersampling,
                *scale,
                self.0.settings.batch,
            ),
        })
    }

    fn exact(&self) -> Result<&VoxelDriven> {
        let ProjectorBuilder { device, scan, grid, precision, detector_supersampling, .. } = &self.0.settings;
        built_once(&self.0.exact, || match &self.0.parent {
            Some((parent, views)) => parent.exact()?.select(views),
            None => VoxelDriven::exact(
                device,
                (scan, grid),
                *precision,
                *detector_supersampling,
                &self.0.problem,
                self.0.settings.batch,
            ),
        })
    }
}

/// Two threads may both build it. Waiting for the other could deadlock under rayon.
fn built_once<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| build().map(|built| cell.get_or_init(|| built)), Ok)
}

impl fmt::Debug for Projector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projector from {:?} to {:?} on {}", self.grid().shape(), self.scan().shape(), self.device())
    }
}
