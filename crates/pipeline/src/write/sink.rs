//! Where a job's finished slabs go.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndarray::{ArrayView3, ArrayViewMut3, s};
use radonite_device::cuda::Landing;
use radonite_device::{Array, ArrayRef, Device, Error};
use radonite_io::OpenOutputs;

use crate::error::Result;
use crate::queue::Queue;
use crate::threads::on_own_threads;

pub(crate) enum Sink<'a> {
    /// Each with the slice of the grid that is its first.
    Memory(Mutex<ArrayViewMut3<'a, f32>>, usize),
    Files(&'a OpenOutputs, usize),
}

impl Sink<'_> {
    /// Room for this many threads to carry a GPU's slices to the files.
    pub(crate) fn landings(&self, device: &Device, count: usize, slice_floats: usize) -> Result<Vec<Landing>> {
        let count = if device.is_gpu() && matches!(self, Self::Files(..)) { count } else { 0 };
        Ok((0..count).map(|_| Landing::new(device, slice_floats)).collect::<Result<_, _>>()?)
    }

    /// Slices from host memory, which count as finished after [`Self::sync`].
    pub(crate) fn store_unsynced(&self, writers: &Device, first: usize, slab: ArrayView3<'_, f32>) -> Result<()> {
        match self {
            Self::Memory(..) => self.store([writers; 2], first..first + slab.dim().0, slab.try_into()?, &mut []),
            Self::Files(outputs, offset) => Ok(writers.in_threads(|| outputs.write(first - offset, slab))?),
        }
    }

    pub(crate) fn sync(&self, writers: &Device) -> Result<()> {
        let Self::Files(outputs, _) = self else { return Ok(()) };
        Ok(writers.in_threads(|| outputs.sync())?)
    }

    /// Writes with the threads of `writers`. The kernels that make the slab must have finished.
    pub(crate) fn store(
        &self,
        [device, writers]: [&Device; 2],
        slices: Range<usize>,
        slab: ArrayRef<'_>,
        landings: &mut [Landing],
    ) -> Result<()> {
        tracing::debug!(?slices, %device, "finished a slab");
        let (outputs, first) = match self {
            Self::Memory(volume, offset) => {
                let slices = slices.start - offset..slices.end - offset;
                let mut volume = volume.lock().unwrap_or_else(PoisonError::into_inner);
                return Ok(device.copy(slab, volume.slice_mut(s![slices, .., ..]).try_into()?)?);
            }
            Self::Files(outputs, offset) => (outputs, slices.start - offset),
        };
        let write = |first: usize, slab: ArrayView3<f32>| writers.in_threads(|| outputs.write(first, slab));
        if let Ok(slab) = slab.as_host() {
            write(first, slab)?;
        } else {
            let queue = Queue::new(std::iter::once(0..slices.len()));
            let carry = |landing: &mut Landing| -> Result<()> {
                while let Some(slice) = queue.take(1) {
                    write(first + slice.start, landing.download(device, slab.part(slice))?)?;
                }
                Ok(())
            };
            // Not on the pool, whose threads take up other work while they wait.
            on_own_threads(landings.iter_mut(), carry)?;
        }
        self.sync(writers)
    }
}

/// On the slab's own device, where the pass over it is quickest.
pub(crate) fn check_finite(slab: &Array) -> Result<()> {
    if !slab.sum()?.is_finite() {
        return Err(Error::not_finite(
            "the volume overflows 32-bit floats; check the scale of the projections and pixel_size",
        )
        .into());
    }
    Ok(())
}
