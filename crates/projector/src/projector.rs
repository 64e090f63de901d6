mod batch;
mod slopes;

use std::fmt;
use std::sync::{Arc, OnceLock};

use ndarray::{Array3, ArrayView3};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Stage, Store, host_array};
use radonite_fourier::FourierPair;
use radonite_geometry::{Grid, MAX_VIEWS, Scan};

use crate::facets::{Faceting, Facets};
use crate::joseph::Joseph;
use crate::model::{Choice, ProjectorModel};
use crate::planes::Planes;
use crate::settings::Settings;
use crate::voxel_driven::{VoxelDriven, built_once};

/// The most that a pixel or a voxel is divided by along each side.
pub const MAX_SUPERSAMPLING: usize = 8;

/// The matrix A that takes a volume of attenuation to line integrals. A plan; clones share it.
///
/// Its [`ProjectorModel`] is Joseph's unless the builder is given another. Outside the volume all is zero, and a cone's
/// rays start at the source. A curved detector is taken as narrow flat facets, within 0.01 pixels.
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
    /// As they were given. The settings have them with the grid upright.
    given: (Scan, Grid),
    settings: Settings,
    choice: Choice,
    model: Model,
    /// The projector that this one holds some views of, and which.
    parent: Option<(Projector, Vec<usize>)>,
    approximate: OnceLock<VoxelDriven>,
}

enum Model {
    Joseph(Arc<Joseph>),
    Planes(Planes),
    Fourier(Box<FourierPair>),
    /// The projector of a curved detector's facets.
    Faceted(Faceting, Projector),
}

/// Settings for a [`Projector`]. Made by [`Projector::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ProjectorBuilder {
    settings: Settings,
    model: ProjectorModel,
    /// In place of `model`, for a part of a larger projector.
    choice: Option<Choice>,
}

impl ProjectorBuilder {
    /// Default: [`ProjectorModel::Joseph`]. One that cannot serve is an error that says why.
    pub fn model(self, model: ProjectorModel) -> Self {
        Self { model, ..self }
    }

    /// Default: [`Precision::Fast`].
    pub fn precision(mut self, precision: Precision) -> Self {
        self.settings.precision = precision;
        self
    }

    /// Makes each pixel of Joseph's model the mean of n × n rays, or of n on a detector with one row. Use it when
    /// pixels are wider than voxels. From 1, the default, to 8.
    pub fn detector_supersampling(mut self, n: usize) -> Self {
        self.settings.detector_supersampling = n;
        self
    }

    /// Makes [`Projector::backproject`] take the mean of n × n × n points of each voxel, or of n × n in a single
    /// slice. Use it when voxels are wider than pixels. From 1, the default, to 8.
    pub fn voxel_supersampling(mut self, n: usize) -> Self {
        self.settings.voxel_supersampling = n;
        self
    }

    /// A factor on the whole matrix. Default: 1.
    pub fn scale(mut self, scale: f32) -> Self {
        self.settings.scale = scale;
        self
    }

    /// The most views to take at once, or slices in Fourier's model. Default: by the memory that is free.
    #[doc(hidden)]
    pub fn batch(mut self, views: usize) -> Self {
        self.settings.batch = Some(views);
        self
    }

    pub(crate) fn with_choice(self, choice: Choice) -> Self {
        Self { choice: Some(choice), ..self }
    }

    /// Chooses kernels from the geometry.
    pub fn build(&self) -> Result<Projector> {
        let &Settings { ref scan, ref grid, detector_supersampling, voxel_supersampling, scale, .. } = &self.settings;
        let (scan, grid) = scan.with_upright(grid);
        for (name, n) in [("detector", detector_supersampling), ("voxel", voxel_supersampling)] {
            if !(1..=MAX_SUPERSAMPLING).contains(&n) {
                return Err(Error::Invalid(format!(
                    "{name} supersampling must be 1 to {MAX_SUPERSAMPLING}, but is {n}"
                )));
            }
        }
        if !scale.is_finite() {
            return Err(Error::Invalid(format!("scale must be finite, but is {scale}")));
        }
        let choice =
            self.choice.clone().map_or_else(|| Choice::new(self.model, &scan, &grid, detector_supersampling), Ok)?;
        tracing::debug!(model = %choice.model(), "planned a projector");
        Projector::of_choice(self.settings.clone(), choice, None)
    }
}

impl Projector {
    /// Joseph's model with one ray for each pixel, in fast precision.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid) -> Result<Self> {
        Self::builder(device, scan, grid).build()
    }

    /// Starts a projector with other settings.
    pub fn builder(device: &Device, scan: &Scan, grid: &Grid) -> ProjectorBuilder {
        let settings = Settings {
            device: device.clone(),
            scan: scan.clone(),
            grid: *grid,
            precision: Precision::default(),
            detector_supersampling: 1,
            voxel_supersampling: 1,
            scale: 1.0,
            batch: None,
        };
        ProjectorBuilder { settings, model: ProjectorModel::default(), choice: None }
    }

    fn of_choice(settings: Settings, choice: Choice, parent: Option<(Self, Vec<usize>)>) -> Result<Self> {
        let (scan, grid) = settings.scan.with_upright(&settings.grid);
        let (given, settings) = ((settings.scan.clone(), settings.grid), Settings { scan, grid, ..settings });
        let &Settings { ref device, ref scan, ref grid, precision, scale, batch, .. } = &settings;
        let model = match (&choice, parent.as_ref().map(|(parent, views)| (&parent.0.model, views))) {
            (_, Some((Model::Joseph(parent), views))) => {
                Model::Joseph(Joseph::new(&settings, Some((parent.clone(), views.clone())))?.into())
            }
            (Choice::Faceted(facets, of_facets), parent) => {
                let batch = batch.map(|views| views.saturating_mul(facets.count));
                let flat = Settings { scan: Facets::scan(Some(*facets), scan).into_owned(), batch, ..settings.clone() };
                let (scratch, parent) = match parent {
                    Some((Model::Faceted(faceting, flat), views)) => {
                        (faceting.scratch.clone(), Some((flat.clone(), facets.views(views))))
                    }
                    _ => Default::default(),
                };
                let faceting = Faceting { device: device.clone(), facets: *facets, scratch };
                Model::Faceted(faceting, Self::of_choice(flat, (**of_facets).clone(), parent)?)
            }
            (Choice::Joseph, _) => Model::Joseph(Joseph::new(&settings, None)?.into()),
            (Choice::Planes(outline), Some((Model::Planes(parent), _))) => {
                Model::Planes(Planes::new(&settings, outline, Some(parent))?)
            }
            (Choice::Planes(outline), _) => Model::Planes(Planes::new(&settings, outline, None)?),
            (_, Some((Model::Fourier(parent), views))) => Model::Fourier(parent.select(views)?.into()),
            (Choice::Fourier(outline), _) => {
                Model::Fourier(FourierPair::new(device, (scan, grid), outline, precision, scale, batch)?.into())
            }
        };
        Ok(Self(Arc::new(Plan { given, settings, choice, model, parent, approximate: OnceLock::new() })))
    }

    /// The projector for these views, in this order. It shares this one's working memory.
    pub fn select(&self, views: impl IntoIterator<Item = usize>) -> Result<Self> {
        let views: Vec<usize> = views.into_iter().take(MAX_VIEWS + 1).collect();
        let settings = Settings {
            scan: self.scan().select(views.iter().copied())?,
            grid: *self.grid(),
            ..self.0.settings.clone()
        };
        Self::of_choice(settings, self.0.choice.part(&views, 0), Some((self.clone(), views)))
    }

    /// The model that it has, which is never [`ProjectorModel::Auto`].
    pub fn model(&self) -> ProjectorModel {
        self.0.choice.model()
    }

    /// Where it computes.
    pub fn device(&self) -> &Device {
        &self.0.settings.device
    }

    /// The rays.
    pub fn scan(&self) -> &Scan {
        &self.0.given.0
    }

    /// The voxels.
    pub fn grid(&self) -> &Grid {
        &self.0.given.1
    }

    /// A x: the line integrals of a volume in host memory.
    pub fn project(&self, volume: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut projections = host_array("the projections", self.scan().shape())?;
        self.project_into(
            volume.as_standard_layout().view().try_into()?,
            projections.view_mut().try_into()?,
            Store::Set,
        )?;
        Ok(projections)
    }

    /// [`Self::project`] into the caller's array.
    pub fn project_into(&self, volume: ArrayRef<'_>, projections: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume, projections.view())?;
        let device = self.device();
        device.with_input(volume, |volume| {
            device.with_output(projections, store, |to| match &self.0.model {
                Model::Joseph(model) => device.timed(Stage::Project, || model.project(volume, to, store)),
                Model::Planes(model) => device.timed(Stage::Project, || model.project(device, volume, to, store)),
                Model::Fourier(model) => device.timed(Stage::Project, || model.project(volume, to, store)),
                Model::Faceted(faceting, flat) => {
                    faceting.store(to, store, |to| flat.project_into(volume, to, Store::Set))
                }
            })
        })
    }

    /// Aᵀ y: the exact transpose of [`Self::project`], on projections in host memory.
    pub fn adjoint(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.grid().shape())?;
        self.adjoint_into(
            projections.as_standard_layout().view().try_into()?,
            volume.view_mut().try_into()?,
            Store::Set,
        )?;
        Ok(volume)
    }

    /// [`Self::adjoint`] into the caller's array.
    pub fn adjoint_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume.view(), projections)?;
        let device = self.device();
        let on_device = |work: &mut dyn FnMut(ArrayRef<'_>) -> Result<()>| {
            device.with_input(projections, |projections| device.timed(Stage::Backproject, || work(projections)))
        };
        device.with_output(volume, store, |mut volume| match &self.0.model {
            Model::Joseph(model) => model.transpose(projections, volume, store),
            Model::Planes(model) => on_device(&mut |from| model.transpose(device, from, volume.view_mut(), store)),
            Model::Fourier(model) => on_device(&mut |from| model.transpose(from, volume.view_mut(), store)),
            Model::Faceted(faceting, flat) => faceting.read(projections, |from| flat.adjoint_into(from, volume, store)),
        })
    }

    /// Voxel-driven backprojection, scaled to approximate [`Self::adjoint`]. On a cone beam it is several times
    /// quicker than Joseph's, and smoother; methods that need a true transpose, such as CGLS, must not use it.
    ///
    /// A fan is weighted as a thin cone: each view is too strong by the ratio of the axis's depth to the voxel's.
    pub fn backproject(&self, projections: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", self.grid().shape())?;
        self.backproject_into(
            projections.as_standard_layout().view().try_into()?,
            volume.view_mut().try_into()?,
            Store::Set,
        )?;
        Ok(volume)
    }

    /// [`Self::backproject`] into the caller's array.
    pub fn backproject_into(&self, projections: ArrayRef<'_>, volume: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume.view(), projections)?;
        if let Model::Faceted(faceting, flat) = &self.0.model {
            return faceting.read(projections, |from| flat.backproject_into(from, volume, store));
        }
        self.device().with_output(volume, store, |volume| self.approximate()?.apply(projections, volume, store))
    }

    /// The diagonal of A Aᵀ, which ASTRA calls SumSqW: for each pixel, the sum of the squares of its weights.
    ///
    /// Only Joseph's model knows it.
    pub fn squared_row_norms_into(&self, sums: ArrayMut<'_>) -> Result<()> {
        sums.view().expect_shape("sums of squared weights", self.scan().shape())?;
        if let Model::Faceted(faceting, flat) = &self.0.model {
            return faceting.store(sums, Store::Set, |sums| flat.squared_row_norms_into(sums));
        }
        let Model::Joseph(model) = &self.0.model else {
            return Err(Error::unsupported(format!(
                "the {} projector does not know the norms of its rows; use joseph",
                self.model()
            )));
        };
        self.device().with_output(sums, Store::Set, |sums| model.squared_row_norms(sums))
    }

    /// The kernels of the projection and of its transpose.
    #[doc(hidden)]
    pub fn kernel_names(&self) -> Result<[&str; 2]> {
        match &self.0.model {
            Model::Joseph(model) => model.kernel_names(),
            Model::Planes(model) => Ok(model.kernel_names()),
            Model::Fourier(_) => Ok(["fourier"; 2]),
            Model::Faceted(_, flat) => flat.kernel_names(),
        }
    }

    /// Frees the working memory until the next call, and keeps the tables.
    #[doc(hidden)]
    pub fn release_memory(&self) {
        match &self.0.model {
            Model::Joseph(model) => model.release_memory(),
            Model::Planes(model) => model.release_memory(),
            Model::Fourier(model) => model.release_memory(),
            Model::Faceted(faceting, flat) => {
                faceting.scratch.release();
                flat.release_memory();
            }
        }
        self.0.approximate.get().into_iter().for_each(VoxelDriven::release_memory);
    }

    fn check_shapes(&self, volume: ArrayRef<'_>, projections: ArrayRef<'_>) -> Result<()> {
        volume.expect_shape("volume", self.grid().shape())?;
        projections.expect_shape("projections", self.scan().shape())
    }

    fn approximate(&self) -> Result<&VoxelDriven> {
        built_once(&self.0.approximate, || match &self.0.parent {
            Some((parent, views)) => parent.approximate()?.select(views),
            None => VoxelDriven::approximate(&self.0.settings),
        })
    }
}

impl fmt::Debug for Projector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projector from {:?} to {:?} on {}", self.grid().shape(), self.scan().shape(), self.device())
    }
}
