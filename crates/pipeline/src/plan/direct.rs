//! The memory of a direct method, slab by slab.

use radonite_algorithms::Algorithm;
use radonite_backprojector::MOST_VIEWS_PER_BATCH;

use super::work::{Mode, Work};
use super::workers::Worker;
use crate::budget::Bytes;
use crate::error::Result;
use crate::split::Split;

/// The most in the buffers through which a GPU's slices reach the files.
const LANDING_BYTES: usize = 512 << 20;

/// What one worker holds at once.
pub(crate) struct Buffers {
    /// In each of its two batches of frames.
    pub(crate) raw_floats: usize,
    pub(crate) slabs: usize,
    pub(crate) landings: usize,
    pub(crate) correcting_bytes: usize,
    needs: Bytes,
}

impl Work<'_> {
    pub(super) fn choose_direct(&self) -> Result<(Mode, Vec<Bytes>)> {
        let (task, views) = (&self.task, self.task.scan.shape()[0]);
        let is_fourier = task.method.algorithm == Algorithm::Fourier;
        let needs_all_views = is_fourier || self.workers[0].corrections.needs_all_views();
        let slices =
            Split::ideal_slices(task.slab_shape(task.slices.len()), self.input_rows(1) - 1, self.workers.len());
        let most = Split { slices, views, batch: if is_fourier { slices } else { views.min(MOST_VIEWS_PER_BATCH) } };
        let choose = |worker: &Worker| {
            let needs = |split| self.buffers(worker, split).needs;
            let split = Split::choose(most, needs_all_views, worker.budget, needs)?;
            Ok((split, needs(split)))
        };
        let (splits, needs) = self.workers.iter().map(choose).collect::<Result<_>>()?;
        Ok((Mode::DirectSlabs(splits), needs))
    }

    pub(crate) fn buffers(&self, worker: &Worker, split: Split) -> Buffers {
        let (task, slice) = (&self.task, self.task.slice_bytes());
        let rows = task.shadows.most_rows(split.slices);
        let raw_floats = self.source.buffer_length(split.views, self.input_rows(split.slices));
        let corrected = size_of::<f32>() * split.views * rows * task.scan.shape()[2];
        let correcting_bytes = corrected + worker.corrections.working_memory(split.views, rows);
        let slabs = task.slices.len().div_ceil(split.slices).min(2);
        let plan = worker.outline.on_device(task.slab_shape(split.slices), rows, split.batch);
        let resident = slabs * split.slices * slice + correcting_bytes + plan;

        let (mut landings, mut host) = (0, 2 * size_of::<f32>() * raw_floats);
        let interest = task.method.interest.as_ref();
        // A slice of a mask is read as floats.
        host += interest.and_then(|interest| interest.file()).map_or(0, |_| slice + slice / 4);
        if worker.device.is_gpu() {
            landings = (LANDING_BYTES.min(worker.budget.host / 4) / slice).clamp(1, worker.writers.min(split.slices));
            // The copies of a mask, at a byte for each voxel, stay in host memory.
            let mask_slices = interest.map_or(0, |interest| interest.mask_slices().unwrap_or(1).min(split.slices));
            host += (landings + mask_slices) * slice;
        }
        Buffers { raw_floats, slabs, landings, correcting_bytes, needs: Bytes::on(&worker.device, resident, host) }
    }
}
