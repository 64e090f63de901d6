//! Moves arrays between host memory and a device, overlapping the transfers with the work on them.

use std::ops::Range;

use rayon::prelude::*;

use crate::array::Place;
use crate::cuda::{Event, Gpu, Pointer, copy_in_threads};
use crate::memory::element_count;
use crate::{Array, ArrayMut, ArrayRef, Device, Error, Result, Stage, Store};

/// A moment in a GPU's queue of kernels.
pub struct Mark(Event);

impl Mark {
    /// Blocks this thread until that moment.
    pub fn wait(&self) -> Result<()> {
        self.0.wait()
    }
}

impl Device {
    /// Copies between two arrays of one shape, each in host memory or on this device.
    pub fn copy(&self, from: ArrayRef<'_>, to: ArrayMut<'_>) -> Result<()> {
        to.view().expect_shape("copy", from.shape())?;
        if matches!(from.place, Place::Disk(_)) || matches!(to.place, Place::Disk(_)) {
            return self.copy_with_disk(from, to);
        }
        let Some(gpu) = self.gpu() else {
            copy_in_threads(&self.0.threads, from.host_slice()?, to.into_host_slice()?);
            return Ok(());
        };
        match (from.place, &to.place) {
            (Place::Host(values), Place::Host(_)) => {
                copy_in_threads(&self.0.threads, values, to.into_host_slice()?);
                Ok(())
            }
            (Place::Host(values), Place::Gpu(..)) => {
                self.upload_after(gpu, &gpu.compute.mark()?, values, to.view().gpu_pointer(self)?)
            }
            (Place::Gpu(..), Place::Host(_)) => self.download_after(&self.mark()?, from, to),
            _ => {
                // SAFETY: both are live arrays of one shape, and the exclusive borrow keeps them apart.
                unsafe { gpu.copy(from.gpu_pointer(self)?, to.view().gpu_pointer(self)?, element_count(from.shape())) }
            }
        }
    }

    /// The moment at which all that has been queued on this GPU is done.
    #[doc(hidden)]
    pub fn mark(&self) -> Result<Mark> {
        self.gpu().ok_or(Error::WrongDevice)?.compute.mark().map(Mark)
    }

    /// Copies to host memory from that moment on, beside any kernels that were queued later.
    #[doc(hidden)]
    pub fn download_after(&self, Mark(ready): &Mark, from: ArrayRef<'_>, to: ArrayMut<'_>) -> Result<()> {
        to.view().expect_shape("copy", from.shape())?;
        let (gpu, from, to) = (self.gpu().ok_or(Error::WrongDevice)?, from.gpu_pointer(self)?, to.into_host_slice()?);
        gpu.download.stream.wait_for(ready)?;
        // SAFETY: `from` is a live array of `to`'s shape, borrowed until the download has ended.
        let download = || unsafe { gpu.download.download(&self.0.threads, from, to) };
        self.timed_on(Some(&gpu.download.stream), Stage::Download, download)
    }

    /// Uploads once `target_is_free` has happened, and makes later kernels wait for it. `to` must hold `from`.
    fn upload_after(&self, gpu: &Gpu, target_is_free: &Event, from: &[f32], to: Pointer<f32>) -> Result<()> {
        gpu.upload.stream.wait_for(target_is_free)?;
        // SAFETY: callers pass an array of `from`'s length, and freeing one waits for all streams.
        let upload = || unsafe { gpu.upload.upload(&self.0.threads, from, to) };
        self.timed_on(Some(&gpu.upload.stream), Stage::Upload, upload)?;
        gpu.compute.wait_for(&gpu.upload.stream.mark()?)
    }

    /// Hands `work` the input in runs of `batch` along its first axis, each on this device.
    ///
    /// Host data reaches a GPU through two buffers, so that one fills while the other is worked on.
    #[doc(hidden)]
    pub fn for_each_batch(
        &self,
        input: ArrayRef<'_>,
        batch: usize,
        mut work: impl FnMut(Range<usize>, ArrayRef<'_>) -> Result<()>,
    ) -> Result<()> {
        let [count, rows, columns] = input.shape();
        let mut ranges = (0..count).step_by(batch).map(|start| start..count.min(start + batch));
        let (Some(gpu), Place::Host(_)) = (self.gpu(), input.place) else {
            return ranges.try_for_each(|range| work(range.clone(), input.part(range)));
        };
        let mut buffers = Vec::new();
        for _ in 0..ranges.len().min(2) {
            let buffer = Array::zeros_for(self, "a batch of input on the GPU", [batch.min(count), rows, columns])?;
            buffers.push((buffer, gpu.compute.mark()?));
        }
        for (index, range) in ranges.enumerate() {
            let (buffer, is_free) = &mut buffers[index % 2];
            let staged = buffer.view().part(0..range.len());
            self.upload_after(gpu, is_free, input.part(range.clone()).host_slice()?, staged.gpu_pointer(self)?)?;
            work(range, staged)?;
            *is_free = gpu.compute.mark()?;
        }
        Ok(())
    }

    /// Zeroes an output on this device if it is to be set, so that parts of the result can be added to it.
    #[doc(hidden)]
    pub fn prepare_to_add(&self, output: ArrayMut<'_>, store: Store) -> Result<()> {
        const FLOATS_PER_TASK: usize = 1 << 16;
        match (store, self.gpu()) {
            (Store::Add, _) => Ok(()),
            // SAFETY: that is the array's length.
            (Store::Set, Some(gpu)) => unsafe {
                gpu.clear(output.view().gpu_pointer(self)?, element_count(output.shape()))
            },
            (Store::Set, None) if self.is_on_disk() => self.change_pieces(output, &mut |piece| {
                piece.fill(0.0);
                Ok(())
            }),
            (Store::Set, None) => {
                let values = output.into_host_slice()?;
                self.in_threads(|| values.par_chunks_mut(FLOATS_PER_TASK).for_each(|values| values.fill(0.0)));
                Ok(())
            }
        }
    }

    /// Hands `work` the whole input on this device.
    #[doc(hidden)]
    pub fn with_input(&self, input: ArrayRef<'_>, work: impl FnOnce(ArrayRef<'_>) -> Result<()>) -> Result<()> {
        if !(self.is_gpu() && matches!(input.place, Place::Host(_))) {
            return work(input);
        }
        let mut resident = Array::zeros_for(self, "the input on the GPU", input.shape())?;
        self.copy(input, resident.view_mut())?;
        work(resident.view())
    }

    /// Hands `work` the output on this device, and brings the result back if the output is in host memory.
    #[doc(hidden)]
    pub fn with_output(
        &self,
        output: ArrayMut<'_>,
        store: Store,
        work: impl FnOnce(ArrayMut<'_>) -> Result<()>,
    ) -> Result<()> {
        if !(self.is_gpu() && matches!(output.place, Place::Host(_))) {
            return work(output);
        }
        let mut resident = Array::zeros_for(self, "the result on the GPU", output.shape())?;
        if store == Store::Add {
            self.copy(output.view(), resident.view_mut())?;
        }
        work(resident.view_mut())?;
        self.copy(resident.view(), output)
    }
}
