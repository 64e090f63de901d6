use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndarray::{Array3, Axis, Zip, s};
use radonite_algorithms::LinearOperator;
use radonite_device::{Array, Device, Error, Precision, Result, Store, host_array};
use radonite_geometry::{Grid, Scan, Shadows};
use radonite_projector::{MAX_SUPERSAMPLING, ProjectorModel, ProjectorOutline};

use crate::budget::{Bytes, free_memory, usable_memory};
use crate::queue::{Queue, runs, share};
use crate::ranks::Ranks;
use crate::split::Split;
use crate::threads::on_own_threads;

/// A [`Projector`](radonite_projector::Projector) for data that is larger than its devices. Its arrays are in host memory, on its own
/// [`device`](LinearOperator::device), and the devices take slabs of the volume from a queue.
///
/// Solvers see one operator on the whole volume, so they run unchanged and leave no seams.
pub struct SplitProjector {
    settings: SplitProjectorBuilder,
    host: Device,
    shadows: Shadows,
    workers: Vec<Worker>,
}

/// A device's part in the work.
struct Worker {
    device: Device,
    outline: ProjectorOutline,
    /// The size of its pieces.
    split: Split,
    /// How many threads feed it.
    threads: usize,
}

/// Settings for a [`SplitProjector`]. Made by [`SplitProjector::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct SplitProjectorBuilder {
    devices: Vec<Device>,
    scan: Scan,
    grid: Grid,
    precision: Precision,
    model: ProjectorModel,
    supersampling: usize,
    ranks: Ranks,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Project,
    SquaredWeights,
    Transpose,
    Backproject,
}

/// What a device holds for one piece of a volume whose slices are `[height, width]`, and what waits in host memory.
fn piece_bytes(
    outline: &ProjectorOutline,
    [height, width]: [usize; 2],
    [rows, columns]: [usize; 2],
    split: Split,
) -> [usize; 2] {
    /// A projector's batches size themselves to what is free, so room for a few views is enough.
    const FEW_VIEWS: usize = 8;
    // A detector of one row would be taken for a 2D scan.
    let (slab, rows) = ([split.slices, height, width], rows.max(2));
    let rays = size_of::<f32>() * split.views * rows * columns;
    let working = outline.part_on_device(slab, [split.views, rows], split.views.min(FEW_VIEWS));
    [size_of::<f32>() * slab.iter().product::<usize>() + rays + working, rays]
}

/// The host memory in which a CPU gets on at a fair pace, if a slice falls on this many rows.
pub(crate) fn least_projector_bytes(outline: &ProjectorOutline, scan: &Scan, grid: &Grid, rows: usize) -> usize {
    let ([views, _, columns], [_, height, width]) = (scan.shape(), grid.shape());
    let views = views.min(8);
    piece_bytes(outline, [height, width], [rows, columns], Split { slices: 1, views, batch: views }).iter().sum()
}

impl SplitProjectorBuilder {
    /// Default: [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Default: [`ProjectorModel::Joseph`].
    pub fn model(self, model: ProjectorModel) -> Self {
        Self { model, ..self }
    }

    /// Makes each pixel the mean of n × n rays. Default: 1.
    pub fn detector_supersampling(self, n: usize) -> Self {
        Self { supersampling: n, ..self }
    }

    /// Shares the slabs among processes. Each holds whole arrays, and all must make the same calls with equal ones.
    pub fn ranks(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    /// Plans each device's pieces from the memory that it has now.
    pub fn build(&self) -> Result<SplitProjector> {
        let first =
            self.devices.first().ok_or_else(|| Error::Invalid("a projector needs at least one device".into()))?;
        if !(1..=MAX_SUPERSAMPLING).contains(&self.supersampling) {
            let problem =
                format!("detector supersampling must be 1 to {MAX_SUPERSAMPLING}, but is {}", self.supersampling);
            return Err(Error::Invalid(problem));
        }
        self.build_on(first.cpu_with_budget(free_memory()))
    }

    fn build_on(&self, host: Device) -> Result<SplitProjector> {
        let model = self.model.chosen(&self.scan, &self.grid, self.supersampling, 1);
        let shadows = host.in_threads(|| model.shadows(&self.scan, &self.grid));
        let ([views, _, columns], [slices, height, width]) = (self.scan.shape(), self.grid.shape());
        let workers = self.devices.len();
        let thickest = slices.div_ceil(self.ranks.count() * (2 * workers - 1));
        let choose = |device: &Device| {
            let outline = ProjectorOutline::new(device, (&self.scan, &self.grid), model, self.supersampling)?;
            let needs = |split: Split| {
                let [resident, staged] =
                    piece_bytes(&outline, [height, width], [shadows.most_rows(split.slices), columns], split);
                Bytes::on(device, resident, staged)
            };
            let staging = if device.is_gpu() { STAGING_BYTES } else { 0 };
            let shared_by = |threads: usize| {
                let budget = Bytes::on(device, usable_memory(device) / threads, staging / threads);
                let most = Split { slices: thickest.div_ceil(threads), views, batch: views };
                Split::choose(most, false, budget, needs).map(|split| (split, threads))
            };
            // Two threads keep a GPU busy: one's slab travels while the other's is computed.
            let overlapped =
                shared_by(2).ok().filter(|(split, _)| device.is_gpu() && split.slices >= OVERLAPPED_SLICES);
            let (split, threads) = overlapped.map_or_else(|| shared_by(1), Ok)?;
            Ok(Worker { device: device.clone(), outline, split, threads })
        };
        let workers = self.devices.iter().map(choose).collect::<Result<_>>()?;
        Ok(SplitProjector { settings: Self { model, ..self.clone() }, host, shadows, workers })
    }
}

/// Halving a budget costs more than overlap gains if it leaves slabs thinner than this.
const OVERLAPPED_SLICES: usize = 32;

/// The most host memory for the rays on their way to or from one GPU.
pub(crate) const STAGING_BYTES: usize = 512 << 20;

impl SplitProjector {
    /// Starts a projector whose work these devices share, each within its own memory budget.
    pub fn builder(devices: &[Device], scan: &Scan, grid: &Grid) -> SplitProjectorBuilder {
        let (precision, model, ranks) = Default::default();
        SplitProjectorBuilder {
            devices: devices.into(),
            scan: scan.clone(),
            grid: *grid,
            precision,
            model,
            supersampling: 1,
            ranks,
        }
    }

    /// Adds the pieces to `to`, which on all ranks but the first starts from zero, and then sums over the ranks.
    fn run(&self, way: Way, from: Option<&Array>, to: &mut Array, store: Store) -> Result<()> {
        let is_forward = matches!(way, Way::Project | Way::SquaredWeights);
        let (volume, rays) = if is_forward { (from, Some(&*to)) } else { (Some(&*to), from) };
        volume.map_or(Ok(()), |volume| volume.view().expect_shape("volume", self.domain()))?;
        rays.map_or(Ok(()), |rays| rays.view().expect_shape("projections", self.range()))?;
        let ranks = self.settings.ranks;
        let _turn = ranks.turn()?;
        if store == Store::Set || ranks.rank() > 0 {
            to.fill(0.0)?;
        }
        let queue = Queue::new(share(std::slice::from_ref(&(0..self.domain()[0])), ranks.rank(), ranks.count()));
        let sums = Mutex::new(&mut *to);
        let work = |worker: &Worker| {
            let (split, [_, _, columns]) = (worker.split, self.range());
            let rows = self.shadows.most_rows(split.slices).max(2);
            let mut staging = host_array("rays on their way to a device", [split.views, rows, columns])?;
            let mut slabs = std::iter::from_fn(|| queue.take(split.slices));
            let outcome = slabs.try_for_each(|slices| self.run_slab(way, worker, slices, from, &sums, &mut staging));
            outcome.inspect_err(|_| queue.clear())
        };
        on_own_threads(self.workers.iter().flat_map(|worker| std::iter::repeat_n(worker, worker.threads)), work)?;
        ranks.sum(to.view_mut().into_host_slice()?)
    }

    fn run_slab(
        &self,
        way: Way,
        Worker { device, outline, split, .. }: &Worker,
        slices: Range<usize>,
        from: Option<&Array>,
        sums: &Mutex<&mut Array>,
        staging: &mut Array3<f32>,
    ) -> Result<()> {
        let ([_, all_rows, columns], seen) = (self.range(), self.shadows.rows(&slices));
        if seen.is_empty() {
            return Ok(());
        }
        // A detector of one row would be taken for a 2D scan.
        let rows = seen.start.min(all_rows.saturating_sub(2))..seen.end.max(2).min(all_rows);
        let (grid, lock) =
            (self.settings.grid.slices(slices.clone())?, || sums.lock().unwrap_or_else(PoisonError::into_inner));
        let mut slab = Array::zeros_for(device, "a slab of the volume", grid.shape())?;
        match (way, from) {
            (Way::Project, Some(volume)) => device.copy(volume.view().part(slices.clone()), slab.view_mut())?,
            (Way::Transpose | Way::Backproject, _) => {
                device.copy(lock().view().part(slices.clone()), slab.view_mut())?
            }
            _ => {}
        }
        for views in runs(self.shadows.views(&slices), split.views) {
            let projector = outline
                .part(device, views.clone(), &rows, slices.clone())?
                .precision(self.settings.precision)
                .build()?;
            let values = staging.as_slice_mut().ok_or(Error::NotContiguous)?;
            let rays = ndarray::ArrayViewMut3::from_shape([views.len(), rows.len(), columns], values);
            let (mut rays, place) = (rays.map_err(|_| Error::NotContiguous)?, s![views, rows.clone(), ..]);
            if let (Way::Transpose | Way::Backproject, Some(all)) = (way, from) {
                let all = all.view().as_host()?.slice_move(place);
                let lines = Zip::from(rays.rows_mut()).and(all.rows());
                self.host.in_threads(|| lines.par_for_each(|mut to, from| to.assign(&from)));
            }
            match way {
                Way::Project => projector.project_into(slab.view(), rays.view_mut().try_into()?, Store::Set)?,
                Way::SquaredWeights => projector.squared_row_norms_into(rays.view_mut().try_into()?)?,
                Way::Transpose => projector.adjoint_into(rays.view().try_into()?, slab.view_mut(), Store::Add)?,
                Way::Backproject => projector.backproject_into(rays.view().try_into()?, slab.view_mut(), Store::Add)?,
            }
            if matches!(way, Way::Project | Way::SquaredWeights) {
                let mut sums = lock();
                let mut all = sums.view_mut().into_host_view()?.slice_move(place);
                let images = Zip::from(all.axis_iter_mut(Axis(0))).and(rays.axis_iter(Axis(0)));
                self.host.in_threads(|| images.par_for_each(|mut sum, image| sum += &image));
            }
        }
        if matches!(way, Way::Transpose | Way::Backproject) {
            device.copy(slab.view(), lock().view_mut().part(slices))?;
        }
        Ok(())
    }
}

impl LinearOperator for SplitProjector {
    fn device(&self) -> &Device {
        &self.host
    }

    fn domain(&self) -> [usize; 3] {
        self.settings.grid.shape()
    }

    fn range(&self) -> [usize; 3] {
        self.settings.scan.shape()
    }

    fn apply(&self, x: &Array, y: &mut Array, store: Store) -> Result<()> {
        self.run(Way::Project, Some(x), y, store)
    }

    fn apply_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        self.run(Way::Transpose, Some(y), x, store)
    }

    fn apply_approximate_adjoint(&self, y: &Array, x: &mut Array, store: Store) -> Result<()> {
        // The other models' own transposes are as quick.
        let way = if self.settings.model == ProjectorModel::Joseph { Way::Backproject } else { Way::Transpose };
        self.run(way, Some(y), x, store)
    }

    fn select_views(&self, views: &[usize]) -> Result<Box<dyn LinearOperator + '_>> {
        let scan = self.settings.scan.select(views.iter().copied())?;
        Ok(Box::new(SplitProjectorBuilder { scan, ..self.settings.clone() }.build_on(self.host.clone())?))
    }

    fn squared_row_norms(&self, norms: &mut Array) -> Result<()> {
        self.run(Way::SquaredWeights, None, norms, Store::Set)
    }

    fn has_negative_weights(&self) -> bool {
        self.settings.model != ProjectorModel::Joseph
    }
}

impl fmt::Debug for SplitProjector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let splits: Vec<_> = self.workers.iter().map(|worker| (worker.split, worker.threads)).collect();
        write!(f, "projector from {:?} to {:?} in {splits:?}", self.domain(), self.range())
    }
}
