use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use radonite_algorithms::LinearOperator;
use radonite_device::{Array, Device, Result, Store, Transfer, runs};
use radonite_geometry::Shadows;
use radonite_projector::ProjectorModel;

use super::split_builder::{SplitProjectorBuilder, Worker};
use crate::queue::{Queue, share};
use crate::threads::on_own_threads;

/// A [`Projector`](radonite_projector::Projector) for data that is larger than its devices. Its arrays are in host memory, on its own
/// [`device`](LinearOperator::device), and the devices take slabs of the volume from a queue.
///
/// Solvers see one operator on the whole volume, so they run unchanged and leave no seams.
pub struct SplitProjector {
    pub(super) settings: SplitProjectorBuilder,
    pub(super) host: Device,
    pub(super) shadows: Shadows,
    pub(super) workers: Vec<Worker>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Project,
    SquaredWeights,
    Transpose,
    Backproject,
}

impl SplitProjector {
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
            let memory = self.host.cpu_with_budget(usize::MAX);
            let mut staging = Array::zeros_for(&memory, "rays on their way to a device", [split.views, rows, columns])?;
            let mut slabs = std::iter::from_fn(|| queue.take(split.slices));
            let outcome = slabs.try_for_each(|slices| self.run_slab(way, worker, slices, from, &sums, &mut staging));
            outcome.inspect_err(|_| queue.clear())
        };
        on_own_threads(self.workers.iter().flat_map(|worker| std::iter::repeat_n(worker, worker.threads)), work)?;
        ranks.sum_array(to)
    }

    fn run_slab(
        &self,
        way: Way,
        Worker { device, outline, split, projectors, .. }: &Worker,
        slices: Range<usize>,
        from: Option<&Array>,
        sums: &Mutex<&mut Array>,
        staging: &mut Array,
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
            let build = || {
                outline.part(device, views.clone(), &rows, slices.clone())?.precision(self.settings.precision).build()
            };
            let projector = projectors.get([slices.clone(), views.clone()], outline.table_bytes(views.len()), build)?;
            let (corner, shape) = ([views.start, rows.start, 0], [views.len(), rows.len(), columns]);
            let mut rays = staging.view_mut().flat().part(0..shape.iter().product()).reshaped(shape);
            if let (Way::Transpose | Way::Backproject, Some(all)) = (way, from) {
                self.host.transfer(all.view(), rays.view_mut(), Transfer::out_of(corner, shape))?;
            }
            let outcome = match way {
                Way::Project => projector.project_into(slab.view(), rays.view_mut(), Store::Set),
                Way::SquaredWeights => projector.squared_row_norms_into(rays.view_mut()),
                Way::Transpose => projector.adjoint_into(rays.view(), slab.view_mut(), Store::Add),
                Way::Backproject => projector.backproject_into(rays.view(), slab.view_mut(), Store::Add),
            };
            projector.release_memory();
            outcome?;
            if matches!(way, Way::Project | Way::SquaredWeights) {
                self.host.transfer(rays.view(), lock().view_mut(), Transfer::into_corner(corner, shape, Store::Add))?;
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
        Ok(Box::new(self.settings.subset(views, self)?))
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
