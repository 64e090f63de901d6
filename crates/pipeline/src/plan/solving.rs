//! The memory of a solver: on the whole volume, or slab by slab where each slice has a detector row to itself.

use std::ops::Range;

use radonite_algorithms::Algorithm;
use radonite_backprojector::MOST_VIEWS_PER_BATCH;

use super::work::{Mode, Work};
use super::workers::Worker;
use crate::budget::{Bytes, shortfall};
use crate::compute::{STAGING_BYTES, least_projector_bytes};
use crate::error::Result;
use crate::queue::share;
use crate::split::Split;

impl Work<'_> {
    /// The slices whose voxels this rank alone holds, if the ranks divide a solver's volume. TV ties neighbouring slices
    /// together, and MLEM starts from their mean, so for those every rank holds them all.
    pub(crate) fn own_slab(&self) -> Option<Range<usize>> {
        let (solved, count) = (self.task.computed(&self.task.slices), self.ranks.count());
        let divides = matches!(self.task.method.algorithm, Algorithm::Sirt | Algorithm::OsSart | Algorithm::Cgls);
        if divides && (2..=solved.len()).contains(&count) {
            share(&[solved], self.ranks.rank(), count).pop()
        } else {
            None
        }
    }

    /// The whole problem on one device if it fits, else with its arrays in host memory, else in slabs. Slabs come first
    /// where they give the same result.
    pub(super) fn choose_solving(&self) -> Result<(Mode, Vec<Bytes>)> {
        let (task, first) = (&self.task, &self.workers[0]);
        if task.is_separable && task.treats_slices_apart() {
            return self.choose_slabs();
        }
        let (slices, rows) = (task.computed(&task.slices).len(), task.rows(&task.slices).len());
        let resident = |batch: usize| self.resident_needs(first, slices, rows, batch);
        let is_alone = self.workers.len() == 1 && self.ranks.count() == 1;
        if let Some(batch) =
            Split::batches(self.most_batch()).find(|&batch| is_alone && resident(batch).fits(first.budget))
        {
            return Ok((Mode::Whole { batch }, vec![resident(batch)]));
        }

        let held = self.own_slab().map_or(slices, |own| own.len());
        let arrays = self.array_bytes(held, rows) + self.source.gather_bytes(&first.corrections, rows);
        let least = self.workers.iter().map(|worker| self.least_spare(worker)).max().unwrap_or(0);
        let (in_host, room) =
            (arrays + self.workers.len() * least, self.workers.iter().map(|worker| worker.budget.host).sum());
        // Ranks with different budgets must still take the same steps together.
        let fits_everywhere = self.ranks.all(in_host <= room)?;
        if !fits_everywhere && task.is_separable {
            return self.choose_slabs();
        } else if in_host > room {
            let algorithm = task.method.algorithm;
            let purpose =
                format!("{algorithm}, which must hold all of this scan at once because its rays cross between slices");
            let needed = if is_alone && !first.device.is_gpu() { in_host.min(resident(1).host) } else { in_host };
            return Err(shortfall(&purpose, Bytes::in_host(needed), Bytes::in_host(room)).into());
        }
        let spare = ((room - arrays) / self.workers.len()).min(STAGING_BYTES.max(least));
        let of_worker = |(index, worker): (usize, &Worker)| Bytes {
            gpu: worker.budget.gpu.min(resident(self.most_batch()).gpu),
            host: spare + if index == 0 { arrays } else { 0 },
        };
        Ok((Mode::WholeInHost { spare }, self.workers.iter().enumerate().map(of_worker).collect()))
    }

    fn choose_slabs(&self) -> Result<(Mode, Vec<Bytes>)> {
        let (task, halos) = (&self.task, 2 * self.task.halo());
        let slices = Split::ideal_slices(task.slab_shape(task.slices.len()), halos, self.workers.len());
        let most = Split { slices, views: task.scan.shape()[0], batch: self.most_batch() };
        let choose = |worker: &Worker| {
            let needs = |split: Split| {
                let slices = (split.slices + halos).min(task.grid.shape()[0]);
                self.resident_needs(worker, slices, slices, split.batch)
            };
            let split = Split::choose(most, true, worker.budget, needs)?;
            Ok((split, needs(split)))
        };
        let (splits, needs) = self.workers.iter().map(choose).collect::<Result<_>>()?;
        Ok((Mode::SolvedSlabs(splits), needs))
    }

    fn most_batch(&self) -> usize {
        (self.task.scan.shape()[0] * self.task.method.supersampling().pow(2)).min(MOST_VIEWS_PER_BATCH)
    }

    /// The host memory that a worker needs for the pieces of a split projector.
    fn least_spare(&self, worker: &Worker) -> usize {
        let task = &self.task;
        if worker.device.is_gpu() {
            return STAGING_BYTES;
        }
        least_projector_bytes(worker.outline.of_projector(), &task.scan, &task.grid, task.shadows.most_rows(1))
    }

    fn rays_bytes(&self, rows: usize) -> usize {
        let [views, _, columns] = self.task.scan.shape();
        size_of::<f32>() * views * rows * columns
    }

    /// The arrays of a solver and of its problem.
    fn array_bytes(&self, slices: usize, rows: usize) -> usize {
        let method = &self.task.method;
        let own = method.solver.arrays(method.algorithm, self.task.scan.shape()[0], method.weights.is_some());
        let volumes = own.volumes + usize::from(method.interest.is_some()) + usize::from(method.start.is_some());
        let projections = own.projections + 1 + usize::from(method.weights.is_some());
        // A slice that is trimmed is held as it was solved, as it is kept, and as its mask.
        let trimmed = if self.task.margins.is_some() { 3 } else { 0 };
        (volumes * slices + trimmed) * self.task.slice_bytes() + projections * self.rays_bytes(rows)
    }

    /// For a solver whose arrays are all on the worker's device.
    fn resident_needs(&self, worker: &Worker, slices: usize, rows: usize, batch: usize) -> Bytes {
        let (task, slice) = (&self.task, self.task.slice_bytes());
        let projector = worker.outline.on_device(task.slab_shape(slices), rows, batch);
        let resident = self.array_bytes(slices, rows) + projector + self.source.gather_bytes(&worker.corrections, rows);
        // Each array is whole in host memory on its way to a GPU, and a mask is made from one of bytes.
        let has_volume = task.method.interest.is_some() || task.method.start.is_some();
        let largest = self.rays_bytes(rows).max(if has_volume { 2 * slices * slice } else { 0 });
        Bytes::on(&worker.device, resident, if worker.device.is_gpu() { largest + 2 * slice } else { 0 })
    }
}
