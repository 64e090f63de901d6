//! Direct methods, slab by slab. Each worker reads, computes and writes on three threads, with two buffers between each.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

use radonite_device::cuda::Lockable;
use radonite_device::{Array, Device};

use crate::crew::{Shift, Worker, cpu_like};
use crate::plan::Work;
use crate::sink::check_finite;
use crate::slab_plan::{MOST_VIEWS, SlabPlan};
use crate::split::{Bytes, Split, runs};
use crate::{Algorithm, Result, machine};

/// The most in the buffers through which a GPU's slices reach the files.
const LANDING_BYTES: usize = 512 << 20;

/// Raw frames on their way to a slab. There are none if the slab lies outside the beam.
struct Batch {
    slices: Range<usize>,
    views: Range<usize>,
    frames: Lockable,
}

/// What one worker holds at once.
struct Buffers {
    raw_floats: usize,
    landings: usize,
    correcting_bytes: usize,
    needs: Bytes,
}

impl Work<'_> {
    pub(crate) fn split_direct(&self, worker: &Worker) -> Result<(Split, Bytes)> {
        let ([views, ..], [_, height, width]) = (self.scan().shape(), self.grid.shape());
        let (all_views, extra_rows) = (self.needs_all_views(), self.input_rows(1) - 1);
        let most = Split {
            slices: Split::ideal_slices([self.slices.len(), height, width], extra_rows, self.workers.len()),
            views: if all_views { views } else { views.min(MOST_VIEWS) },
        };
        let needs = |split| self.buffers(worker, split).needs;
        let split = Split::choose(most, all_views, worker.budget, needs)?;
        Ok((split, needs(split)))
    }

    fn buffers(&self, worker: &Worker, split: Split) -> Buffers {
        let ([all_views, _, columns], [_, height, width]) = (self.scan().shape(), self.grid.shape());
        let (rows, slice, line) = (self.shadows.most_rows(split.slices), 4 * height * width, 4 * columns);
        let raw_floats = self.source.buffer_length(split.views, self.input_rows(split.slices));
        let corrected = split.views * rows * line + worker.corrections.working_memory(split.views, rows);
        let own_views = if self.needs_all_views() { split.views.min(16) } else { split.views };
        let own = self.method.plan_bytes(&worker.device, self.scan(), [split.slices, height, width], rows, own_views);
        let (mut resident, mut landings) = (self.slabs_held(split) * split.slices * slice + corrected + own, 0);
        if worker.device.is_gpu() {
            // Padded rows, their spectra and cuFFT's scratch; and the tables of views and rays.
            resident += 3 * (all_views * rows * 5 * line).min(12 << 20) + all_views * (256 + line);
            let threads = worker.device.in_threads(rayon::current_num_threads);
            landings = (LANDING_BYTES.min(worker.budget.host / 4) / slice).clamp(1, threads.min(split.slices));
        }
        let needs = Bytes::on(&worker.device, resident, 2 * 4 * raw_floats + landings * slice);
        Buffers { raw_floats, landings, correcting_bytes: corrected, needs }
    }

    fn needs_all_views(&self) -> bool {
        self.method.algorithm == Algorithm::Fourier || self.workers[0].corrections.needs_all_views()
    }

    fn slabs_held(&self, split: Split) -> usize {
        self.slices.len().div_ceil(split.slices).min(2)
    }

    pub(crate) fn run_direct(&self, worker: &Worker, split: Split, shift: &Shift<'_>) -> Result<()> {
        let (device, buffers, [_, height, width]) = (&worker.device, self.buffers(worker, split), self.grid.shape());
        let ((empty_frames, to_fill), (filled, batches)) = (channel(), channel());
        let ((empty_slabs, to_compute), (computed, to_store)) = (channel(), channel::<(Range<usize>, Array)>());
        // Pools of their own, so that a slow disk holds up neither the kernels nor the transfers.
        let (readers, writers) = (cpu_like(device, worker.budget.host)?, cpu_like(device, 0)?);
        if device.is_gpu() {
            // Whatever feeds the GPU comes first; writing then fills the time in which it computes.
            writers.in_threads(|| rayon::broadcast(|_| machine::lower_thread_priority()));
        }
        // On the CPU the frames count against the device, whose plans then see what is truly left.
        let host = if device.is_gpu() { &readers } else { device };
        for _ in 0..2 {
            let _ = empty_frames.send(Lockable::new(host, "a batch of frames", buffers.raw_floats)?);
        }
        for _ in 0..self.slabs_held(split) {
            let _ = empty_slabs.send(Array::zeros_for(device, "a slab of the volume", [split.slices, height, width])?);
        }
        let store = move || {
            let mut landings = shift.sink.landings(device, buffers.landings, height * width)?;
            to_store.into_iter().try_for_each(|(slices, slab)| {
                check_finite(&slab)?;
                let part = slab.view().part(0..slices.len());
                shift.sink.store([device, &writers], slices, part, &mut landings)?;
                let _ = empty_slabs.send(slab);
                Ok(())
            })
        };
        // A stage ends quietly when its neighbour has gone, since that one has the cause.
        std::thread::scope(|scope| {
            scope.spawn(|| shift.note(self.read([device, &readers], split, shift, to_fill, filled)));
            scope.spawn(|| shift.note({ store }()));
            shift.note(self.compute(worker, split, shift, (batches, empty_frames), (to_compute, computed)));
        });
        Ok(())
    }

    fn read(
        &self,
        [device, readers]: [&Device; 2],
        split: Split,
        shift: &Shift<'_>,
        empty: Receiver<Lockable>,
        filled: Sender<Batch>,
    ) -> Result<()> {
        // A slab is taken only when there is room to start on it, which leaves it to a worker that is free sooner.
        let mut empty = empty.into_iter().peekable();
        while let Some(slices) = empty.peek().and_then(|_| shift.queue.take(split.slices)) {
            let rows = self.shadows.rows(&slices);
            for (views, mut frames) in runs(0..self.scan().shape()[0], split.views).zip(&mut empty) {
                if !rows.is_empty() {
                    let rows = self.workers[0].corrections.input_rows(rows.clone())?;
                    readers.in_threads(|| self.source.read(views.clone(), rows, frames.values()?))?;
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
        shift: &Shift<'_>,
        (batches, empty_frames): (Receiver<Batch>, Sender<Lockable>),
        (empty_slabs, computed): (Receiver<Array>, Sender<(Range<usize>, Array)>),
    ) -> Result<()> {
        let (device, [all_views, _, columns]) = (&worker.device, self.scan().shape());
        let correcting_bytes = self.buffers(worker, split).correcting_bytes;
        let (mut batches, mut corrected, mut plan) = (batches.into_iter().peekable(), None::<Array>, None);
        while let Some(slices) = batches.peek().map(|batch| batch.slices.clone()) {
            let rows = self.shadows.rows(&slices);
            let shape = [split.views, rows.len(), columns];
            // Freeing a plan waits for its kernels, so where there is room it stays while the next frames go up.
            if device.available_memory() < correcting_bytes {
                plan = None;
            }
            let kept = corrected.take().filter(|array| array.shape() == shape);
            let corrected =
                corrected.insert(kept.map_or_else(|| Array::zeros_for(device, "corrected projections", shape), Ok)?);
            let Ok(mut slab) = empty_slabs.recv() else { break };
            for _ in runs(0..all_views, split.views) {
                let Some(Batch { views, mut frames, .. }) = batches.next() else { return Ok(()) };
                let part = 0..views.len();
                if !rows.is_empty() {
                    let (window, output) = ([views.clone(), rows.clone()], corrected.view_mut().part(part.clone()));
                    let frames = frames.values()?;
                    shift.count_repairs(self.source.correct(&worker.corrections, window, frames, output)?);
                }
                let _ = empty_frames.send(frames);
                // A plan takes a share of what is free, so it must come after the corrections have taken theirs.
                if views.start == 0 {
                    drop(plan.take());
                    plan = SlabPlan::new(&self.method, device, self.scan(), (&self.grid, &slices), rows.clone())?;
                }
                match &plan {
                    Some(plan) => {
                        plan.add_run(views.start, corrected.view().part(part), slab.view_mut().part(0..slices.len()))?
                    }
                    None if views.start == 0 => slab.fill(0.0)?,
                    None => {}
                }
                shift.advance(views.len() * slices.len(), all_views)?;
            }
            let _ = computed.send((slices, slab));
        }
        Ok(())
    }
}
