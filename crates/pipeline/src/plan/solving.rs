//! The memory of a solver: on the whole volume, or slab by slab where each slice has a detector row to itself.

use std::ops::Range;

use radonite_algorithms::{Algorithm, stencil_bytes};
use radonite_backprojector::MOST_VIEWS_PER_BATCH;

use super::task::Part;
use super::work::{Mode, Work};
use super::workers::Worker;
use crate::budget::{Bytes, shortfall};
use crate::compute::{STAGING_BYTES, least_projector_bytes};
use crate::error::Result;
use crate::queue::share;
use crate::split::Split;

/// A mode, and what each worker holds in it.
type Choice = (Mode, Vec<Bytes>);

impl Work<'_> {
    /// The slices whose voxels this rank alone holds, if the ranks divide a solver's volume.
    pub(crate) fn own_slab(&self) -> Option<Range<usize>> {
        let (solved, count) = (self.task.part(&self.task.slices).slices, self.ranks.count());
        if (2..=solved.len()).contains(&count) { share(&[solved], self.ranks.rank(), count).pop() } else { None }
    }

    /// The whole problem on one device if it fits, else with its arrays in host memory, else in slabs, else on disk.
    /// Slabs come sooner where they give the same result.
    pub(super) fn choose_solving(&self) -> Result<Choice> {
        let (task, first) = (&self.task, &self.workers[0]);
        let whole = task.part(&task.slices);
        let resident = |batch: usize| self.resident_needs(first, &whole, batch);
        let is_alone = self.workers.len() == 1 && self.ranks.count() == 1;
        let fitting_batch = Split::batches(self.most_batch()).find(|&batch| resident(batch).fits(first.budget));
        let slabs = self.choose_slabs()?;
        // A prior's reach is short, so halos cost MBIR little accuracy; but they cost thin slabs much time.
        let are_thick =
            |splits: &[Split]| splits.iter().all(|split| split.slices >= task.halo().min(task.slices.len()));
        let suit_mbir = matches!(&slabs, Some((Mode::SolvedSlabs(splits), _)) if are_thick(splits));
        let prefers_slabs = task.method.algorithm == Algorithm::Mbir && self.ranks.all(suit_mbir)?;
        let slabs = match (slabs, fitting_batch) {
            (Some(slabs), _) if task.treats_slices_apart() => return Ok(slabs),
            (_, Some(batch)) if is_alone => return Ok((Mode::Whole { batch }, vec![resident(batch)])),
            (Some(slabs), _) if prefers_slabs => return Ok(slabs),
            (slabs, _) => slabs.filter(|_| task.method.algorithm != Algorithm::Mbir || self.folder.is_none()),
        };
        let in_host = self.choose_split(&whole, false);
        // Ranks with different budgets must still take the same steps together.
        match (self.ranks.all(in_host.is_ok())?, slabs) {
            (false, Some(slabs)) => Ok(slabs),
            _ if self.folder.is_some() => in_host.or_else(|_| self.choose_split(&whole, true)),
            _ => in_host,
        }
    }

    fn choose_split(&self, whole: &Part, is_on_disk: bool) -> Result<Choice> {
        let (task, first) = (&self.task, &self.workers[0]);
        let has_prior = matches!(task.method.algorithm, Algorithm::Tv | Algorithm::Mbir);
        let stages_prior = has_prior && (is_on_disk || self.own_slab().is_some());
        let held = if is_on_disk { 2 * task.slice_bytes() } else { self.array_bytes(&self.held_part()) };
        let least = self.workers.iter().map(|worker| self.least_spare(worker, is_on_disk)).max().unwrap_or(0);
        // Reading, the prior and the projector take turns.
        let of_prior = if stages_prior { stencil_bytes(task.slab_shape(self.held_part().slices.len())) } else { 0 };
        let beside_projector = of_prior.max(self.passing_bytes(first, whole).iter().sum());
        let needed = held + beside_projector.max(self.workers.len() * least);
        let room = self.workers.iter().map(|worker| worker.budget.host).sum();
        if needed > room {
            let place = if is_on_disk { "even with its arrays on disk" } else { "with its arrays in memory" };
            let purpose = format!("{}, {place}", task.method.algorithm);
            return Err(shortfall(&purpose, Bytes::in_host(needed), Bytes::in_host(room)).into());
        }
        // Each slab takes a pass over its rays, which on disk is worth all the memory there is.
        let most = if is_on_disk && !first.device.is_gpu() { usize::MAX } else { STAGING_BYTES.max(least) };
        let spare = ((room - held) / self.workers.len()).min(most);
        let of_worker = |(index, worker): (usize, &Worker)| Bytes {
            gpu: worker.budget.gpu.min(self.resident_needs(first, whole, self.most_batch()).gpu),
            host: if index == 0 { held + spare.max(beside_projector) } else { spare },
        };
        Ok((Mode::Split { spare, is_on_disk }, self.workers.iter().enumerate().map(of_worker).collect()))
    }

    /// `None` unless the slices can be taken apart, and every rank has room for one.
    fn choose_slabs(&self) -> Result<Option<Choice>> {
        let (task, halos, views) = (&self.task, 2 * self.task.halo(), self.task.scan.shape()[0]);
        if !task.is_separable {
            return Ok(None);
        }
        let slices = Split::ideal_slices(task.slab_shape(task.slices.len()), halos, self.workers.len());
        let choose = |worker: &Worker| {
            let needs = |split: Split| {
                let slices = 0..(split.slices + halos).min(task.grid.shape()[0]);
                self.resident_needs(worker, &Part { views: 0..views, rows: slices.clone(), slices }, split.batch)
            };
            let split = Split::choose(Split { slices, views, batch: self.most_batch() }, true, worker.budget, needs);
            split.ok().map(|split| (split, needs(split)))
        };
        let chosen: Option<(Vec<_>, Vec<_>)> = self.workers.iter().map(choose).collect();
        let fits_everywhere = self.ranks.all(chosen.is_some())?;
        Ok(chosen.filter(|_| fits_everywhere).map(|(splits, needs)| (Mode::SolvedSlabs(splits), needs)))
    }

    fn most_batch(&self) -> usize {
        (self.task.scan.shape()[0] * self.task.method.supersampling().pow(2)).min(MOST_VIEWS_PER_BATCH)
    }

    /// The host memory that a worker needs for the pieces of a split projector.
    fn least_spare(&self, worker: &Worker, is_on_disk: bool) -> usize {
        let (task, outline) = (&self.task, worker.outline.of_projector());
        let [resident, staged] = least_projector_bytes(outline, &task.scan, &task.grid, task.shadows.most_rows(1));
        match (worker.device.is_gpu(), is_on_disk) {
            (true, false) => STAGING_BYTES,
            (true, true) => staged,
            (false, _) => resident + staged,
        }
    }

    /// All the rays, and this rank's slices.
    pub(crate) fn held_part(&self) -> Part {
        let whole = self.task.part(&self.task.slices);
        Part { slices: self.own_slab().unwrap_or(whole.slices), ..whole }
    }

    /// The disk for all the ranks' arrays, if this one's lie there.
    pub(super) fn array_disk_bytes(&self) -> Option<usize> {
        matches!(self.mode, Mode::Split { is_on_disk: true, .. })
            .then(|| self.ranks.count() * self.array_bytes(&self.held_part()))
    }

    /// The arrays of a solver and of its problem.
    fn array_bytes(&self, Part { views, rows, slices }: &Part) -> usize {
        let method = &self.task.method;
        let own = method.solver.arrays(method.algorithm, views.len(), method.weights.is_some());
        let volumes = own.volumes + usize::from(method.interest.is_some()) + usize::from(method.start.is_some());
        let rays = size_of::<f32>() * views.len() * rows.len() * self.task.scan.shape()[2];
        // MBIR measures the moves of a part a slice at a time.
        (volumes * slices.len() + usize::from(self.task.local.is_some())) * self.task.slice_bytes()
            + (own.projections + 1 + usize::from(method.has_ray_weights())) * rays
    }

    /// What passes on its way into those arrays or out of them: on the worker's device, and in host memory.
    fn passing_bytes(&self, worker: &Worker, part: &Part) -> [usize; 2] {
        let (method, gathering) = (&self.task.method, self.source.gather_bytes(&worker.corrections, part.rows.len()));
        let has_volume = method.interest.is_some() || method.start.is_some();
        // A slice that is trimmed is held as it was solved, as it is kept, and as its mask.
        let slices =
            if self.task.margins.is_some() { 3 } else { 2 * usize::from(has_volume || worker.device.is_gpu()) };
        // Exposures are found on the CPU, with its own copy of the flats.
        let of_weights = match method.algorithm {
            Algorithm::Mbir if worker.device.is_gpu() => 2 * gathering + self.source.reference_bytes()[1],
            _ if worker.device.is_gpu() => gathering,
            _ => 0,
        };
        [gathering, slices * self.task.slice_bytes() + of_weights]
    }

    /// For a solver whose arrays are all on the worker's device.
    fn resident_needs(&self, worker: &Worker, part: &Part, batch: usize) -> Bytes {
        let projector = worker.outline.on_device(self.task.slab_shape(part.slices.len()), part.rows.len(), batch);
        let [on_device, in_host] = self.passing_bytes(worker, part);
        Bytes::on(&worker.device, self.array_bytes(part) + projector + on_device, in_host)
    }
}
