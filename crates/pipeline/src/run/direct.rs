//! Direct methods, slab by slab. Each worker reads, computes and writes on three threads, with two buffers between each.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use radonite_device::cuda::Lockable;
use radonite_device::{Array, Device, runs};

use super::state::Run;
use crate::compute::SlabPlan;
use crate::error::Result;
use crate::plan::{Work, Worker};
use crate::split::Split;
use crate::threads::lower_thread_priority;
use crate::write::check_finite;

/// Raw frames on their way to a slab. There are none if the slab lies outside the beam.
struct Batch {
    slices: Range<usize>,
    views: Range<usize>,
    frames: Lockable,
}

impl Work<'_> {
    pub(super) fn run_direct(&self, worker: &Worker, split: Split, run: &Run<'_>) -> Result<()> {
        let (device, buffers, [_, height, width]) =
            (&worker.device, self.buffers(worker, split), self.task.grid.shape());
        let ((empty_frames, to_fill), (filled, batches)) = (channel(), channel());
        let ((empty_slabs, to_compute), (computed, to_store)) = (channel(), channel::<(Range<usize>, Array)>());
        // A pool of its own, like the decoders', so that a slow disk holds up neither the kernels nor the transfers.
        let writers = Device::builder().threads(worker.writers).memory_budget(0).cpu()?;
        if device.is_gpu() {
            // Whatever feeds the GPU comes first; writing then fills the time in which it computes.
            writers.in_threads(|| rayon::broadcast(|_| lower_thread_priority()));
        }
        // On the CPU the frames count against the device, whose plans then see what is truly left.
        let host = if device.is_gpu() { device.cpu_with_budget(worker.budget.host) } else { device.clone() };
        for _ in 0..2 {
            let _ = empty_frames.send(Lockable::new(&host, "a batch of frames", buffers.raw_floats)?);
        }
        for _ in 0..buffers.slabs {
            let _ = empty_slabs.send(Array::zeros_for(device, "a slab of the volume", [split.slices, height, width])?);
        }
        let store = move || {
            let mut landings = run.sink.landings(device, buffers.landings, height * width)?;
            to_store.into_iter().try_for_each(|(slices, slab)| {
                check_finite(&slab)?;
                let part = slab.view().part(0..slices.len());
                run.sink.store([device, &writers], slices, part, &mut landings)?;
                let _ = empty_slabs.send(slab);
                Ok(())
            })
        };
        // A stage ends quietly when its neighbour has gone, since that one has the cause.
        std::thread::scope(|scope| {
            scope.spawn(|| run.note(self.read(device, split, run, to_fill, filled)));
            scope.spawn(|| run.note({ store }()));
            run.note(self.compute(worker, split, run, (batches, empty_frames), (to_compute, computed)));
        });
        Ok(())
    }

    /// A slab of a helix needs only some, unless a correction needs all.
    fn views_read(&self, slices: &Range<usize>) -> Range<usize> {
        let count = self.task.scan.shape()[0];
        if self.workers[0].corrections.needs_all_views() {
            0..count
        } else {
            self.task.shadows.views_for_fbp(slices, count)
        }
    }

    fn read(
        &self,
        device: &Device,
        split: Split,
        run: &Run<'_>,
        empty: Receiver<Lockable>,
        filled: Sender<Batch>,
    ) -> Result<()> {
        // A slab is taken only when there is room to start on it, which leaves it to a worker that is free sooner.
        let mut empty = empty.into_iter().peekable();
        while let Some(slices) = empty.peek().and_then(|_| run.queue.take(split.slices)) {
            let rows = self.task.shadows.rows(&slices);
            for (views, mut frames) in runs(self.views_read(&slices), split.views).zip(&mut empty) {
                if !rows.is_empty() {
                    let rows = self.workers[0].corrections.input_rows(rows.clone())?;
                    self.source.read(device, views.clone(), rows, frames.values()?)?;
                    frames.lock_for(device)?;
                }
                let _ = filled.send(Batch { slices: slices.clone(), views, frames });
            }
        }
        Ok(())
    }

    fn compute(
        &self,
        worker: &Worker,
        split: Split,
        run: &Run<'_>,
        (batches, empty_frames): (Receiver<Batch>, Sender<Lockable>),
        (empty_slabs, computed): (Receiver<Array>, Sender<(Range<usize>, Array)>),
    ) -> Result<()> {
        let (device, [all_views, _, columns]) = (&worker.device, self.task.scan.shape());
        let correcting_bytes = self.buffers(worker, split).correcting_bytes;
        let (mut batches, mut corrected, mut plan) = (batches.into_iter().peekable(), None::<Array>, None);
        while let Some(slices) = batches.peek().map(|batch| batch.slices.clone()) {
            let rows = self.task.shadows.rows(&slices);
            let shape = [split.views, rows.len(), columns];
            // Where there is room, the last plan stays while the next frames go up.
            if device.available_memory() < correcting_bytes {
                plan = None;
            }
            let kept = corrected.take().filter(|array| array.shape() == shape);
            let corrected =
                corrected.insert(kept.map_or_else(|| Array::zeros_for(device, "corrected projections", shape), Ok)?);
            let Ok(mut slab) = empty_slabs.recv() else { break };
            let read = self.views_read(&slices);
            for _ in runs(read.clone(), split.views) {
                let Some(Batch { views, mut frames, .. }) = batches.next() else { return Ok(()) };
                let part = 0..views.len();
                if !rows.is_empty() {
                    let (window, output) = ([views.clone(), rows.clone()], corrected.view_mut().part(part.clone()));
                    let frames = frames.values()?;
                    run.count_repairs(self.source.correct(&worker.corrections, window, frames, output)?);
                }
                let _ = empty_frames.send(frames);
                // The last slab's plan goes only now, since freeing it waits for its kernels.
                if views.start == read.start {
                    drop(plan.take());
                    let (of_scan, of_grid) = ((&self.task.scan, rows.clone()), (&self.task.grid, &slices));
                    let build = || SlabPlan::new(&self.task.method, device, of_scan.clone(), of_grid, split.batch);
                    plan = match &run.kept {
                        Some(kept) => kept.get_or(of_scan.clone(), of_grid, split.batch, build)?,
                        None => build()?.map(Arc::new),
                    };
                }
                match &plan {
                    Some(plan) => {
                        plan.add_run(views.start, corrected.view().part(part), slab.view_mut().part(0..slices.len()))?
                    }
                    None if views.start == read.start => slab.fill(0.0)?,
                    None => {}
                }
                let [before, after] = [views.start, views.end].map(|view| all_views * (view - read.start) / read.len());
                run.advance((after - before) * slices.len())?;
            }
            let _ = computed.send((slices, slab));
        }
        Ok(())
    }
}
