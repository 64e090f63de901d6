//! Direct methods, slab by slab. Each worker reads, computes and writes on three threads, with two buffers between each.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

use ndarray::Array3;
use radonite_algorithms::{Fbp, FbpBuilder};
use radonite_device::{Array, Device, Error, host_array};
use radonite_geometry::{Grid, Scan, Warning};

use crate::crew::{Shift, Worker, cpu_like};
use crate::plan::Work;
use crate::split::{Bytes, Split, runs};
use crate::{Method, Result};

/// A plan takes no more views at once.
const MOST_VIEWS: usize = 256;
/// A plan sizes its own batches to this share of the memory that it finds free.
const FREE_PER_BATCH: usize = 16;
/// The most in each of the two buffers through which a GPU's slab reaches the files.
const STAGING_BYTES: usize = 256 << 20;

/// Raw frames on their way to a slab. There are none if the slab lies outside the beam.
struct Batch {
    slices: Range<usize>,
    views: Range<usize>,
    frames: Array3<f32>,
}

/// What one worker holds at once.
struct Buffers {
    raw_floats: usize,
    staging_slices: usize,
    needs: Bytes,
}

fn fbp(method: &Method, device: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder {
    Fbp::builder(device, scan, grid).filter(method.filter.clone().unwrap_or_default()).precision(method.precision)
}

/// Checks the method against the whole geometry. The plan is never run, so its memory is never touched.
pub(crate) fn warnings(method: &Method, like: &Device, scan: &Scan, grid: &Grid) -> Result<Vec<Warning>> {
    let device = cpu_like(like, (1 << 30) + 64 * scan.shape()[1].max(grid.shape()[0]) * scan.shape()[2])?;
    Ok(fbp(method, &device, scan, grid).build()?.warnings().to_vec())
}

impl Work<'_> {
    pub(crate) fn split_direct(&self, worker: &Worker) -> Result<(Split, Bytes)> {
        let ([views, ..], [_, height, width]) = (self.scan().shape(), self.grid.shape());
        let (all_views, extra_rows) = (worker.corrections.needs_all_views(), self.input_rows(1) - 1);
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
        // The plan's filtered and packed copies, for batches as large as ours; and at least one view, padded.
        let own_views = if worker.corrections.needs_all_views() { split.views.min(16) } else { split.views };
        let own = (FREE_PER_BATCH * own_views * rows.max(split.slices) + 4 * (rows + split.slices + 64)) * line;
        let (mut resident, mut staging_slices) = (self.slabs_held(split) * split.slices * slice + corrected + own, 0);
        if worker.device.is_gpu() {
            // Padded rows, their spectra and cuFFT's scratch; and the tables of views and rays.
            resident += 3 * (all_views * rows * 5 * line).min(12 << 20) + all_views * (256 + line);
            staging_slices = (STAGING_BYTES.min(worker.budget.host / 8) / slice).clamp(1, split.slices);
        }
        let needs = Bytes::on(&worker.device, resident, 2 * (4 * raw_floats + staging_slices * slice));
        Buffers { raw_floats, staging_slices, needs }
    }

    fn slabs_held(&self, split: Split) -> usize {
        self.slices.len().div_ceil(split.slices).min(2)
    }

    pub(crate) fn run_direct(&self, worker: &Worker, split: Split, shift: &Shift<'_>) -> Result<()> {
        let (device, buffers, [_, height, width]) = (&worker.device, self.buffers(worker, split), self.grid.shape());
        let ((empty_frames, to_fill), (filled, batches)) = (channel(), channel());
        let ((empty_slabs, to_compute), (computed, to_store)) = (channel(), channel::<(Range<usize>, Array)>());
        for _ in 0..2 {
            let _ = empty_frames.send(host_array("a batch of frames", [1, 1, buffers.raw_floats])?);
        }
        for _ in 0..self.slabs_held(split) {
            let _ = empty_slabs.send(Array::zeros_for(device, "a slab of the volume", [split.slices, height, width])?);
        }
        let staging = || host_array("slices on their way to the disk", [buffers.staging_slices, height, width]);
        let mut staging = [staging()?, staging()?];
        // Pools of their own, so that a slow disk holds up neither the kernels nor the transfers.
        let (readers, writers) = (cpu_like(device, 0)?, cpu_like(device, 0)?);
        let store = move || {
            to_store.into_iter().try_for_each(|(slices, slab)| {
                let part = slab.view().part(0..slices.len());
                writers.in_threads(|| shift.sink.store(device, slices, part, &mut staging))?;
                let _ = empty_slabs.send(slab);
                Ok(())
            })
        };
        // A stage ends quietly when its neighbour has gone, since that one has the cause.
        std::thread::scope(|scope| {
            scope.spawn(|| shift.note(self.read(&readers, split, shift, to_fill, filled)));
            scope.spawn(|| shift.note({ store }()));
            shift.note(self.compute(worker, split, shift, (batches, empty_frames), (to_compute, computed)));
        });
        Ok(())
    }

    fn read(
        &self,
        readers: &Device,
        split: Split,
        shift: &Shift<'_>,
        empty: Receiver<Array3<f32>>,
        filled: Sender<Batch>,
    ) -> Result<()> {
        // A slab is taken only when there is room to start on it, which leaves it to a worker that is free sooner.
        let mut empty = empty.into_iter().peekable();
        while let Some(slices) = empty.peek().and_then(|_| shift.queue.take(split.slices)) {
            let rows = self.shadows.rows(&slices);
            for (views, mut frames) in runs(0..self.scan().shape()[0], split.views).zip(&mut empty) {
                if !rows.is_empty() {
                    let rows = self.workers[0].corrections.input_rows(rows.clone())?;
                    readers.in_threads(|| self.source.read(views.clone(), rows, floats(&mut frames)?))?;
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
        (batches, empty_frames): (Receiver<Batch>, Sender<Array3<f32>>),
        (empty_slabs, computed): (Receiver<Array>, Sender<(Range<usize>, Array)>),
    ) -> Result<()> {
        let (device, [all_views, _, columns]) = (&worker.device, self.scan().shape());
        let (mut batches, mut corrected) = (batches.into_iter().peekable(), None::<Array>);
        while let Some(slices) = batches.peek().map(|batch| batch.slices.clone()) {
            let rows = self.shadows.rows(&slices);
            let shape = [split.views, rows.len(), columns];
            let kept = corrected.take().filter(|array| array.shape() == shape);
            let corrected =
                corrected.insert(kept.map_or_else(|| Array::zeros_for(device, "corrected projections", shape), Ok)?);
            let plan = self.slab_plan(device, &slices, &rows)?;
            let Ok(mut slab) = empty_slabs.recv() else { break };
            if plan.is_none() {
                slab.fill(0.0)?;
            }
            for _ in runs(0..all_views, split.views) {
                let Some(Batch { views, mut frames, .. }) = batches.next() else { return Ok(()) };
                let part = 0..views.len();
                if plan.is_some() {
                    let (window, output) = ([views.clone(), rows.clone()], corrected.view_mut().part(part.clone()));
                    shift.count_repairs(self.source.correct(
                        &worker.corrections,
                        window,
                        floats(&mut frames)?,
                        output,
                    )?);
                }
                let _ = empty_frames.send(frames);
                if let Some(plan) = &plan {
                    plan.add_run(views.start, corrected.view().part(part), slab.view_mut().part(0..slices.len()))?;
                }
                shift.advance(views.len() * slices.len(), all_views)?;
            }
            let _ = computed.send((slices, slab));
        }
        Ok(())
    }

    /// `None` for slices that no ray reaches.
    fn slab_plan(&self, device: &Device, slices: &Range<usize>, rows: &Range<usize>) -> Result<Option<Fbp>> {
        match fbp(&self.method, device, self.scan(), &self.grid.slices(slices.clone())?).build() {
            Ok(plan) if !rows.is_empty() => Ok(Some(plan.for_rows(rows.clone())?)),
            Err(Error::Invalid(cause)) if cause.contains("outside the beam") => Ok(None),
            other => Ok(other.map(|_| None)?),
        }
    }
}

fn floats(buffer: &mut Array3<f32>) -> Result<&mut [f32]> {
    Ok(buffer.as_slice_mut().ok_or(Error::NotContiguous)?)
}
