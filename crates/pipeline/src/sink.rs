//! Where a job's finished slabs go.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndarray::{Array3, ArrayView3, ArrayViewMut3, s};
use radonite_device::{Array, ArrayRef, Device};
use radonite_io::PartialOutput;

use crate::Result;
use crate::error::refuse;
use crate::split::runs;

pub(crate) enum Sink<'a> {
    Memory(Mutex<ArrayViewMut3<'a, f32>>),
    /// Outputs, and the slice of the grid that is their first.
    Files(&'a [PartialOutput], usize),
}

impl Sink<'_> {
    /// `staging` is two buffers of whole slices, through which a GPU's slab reaches files.
    pub(crate) fn store(
        &self,
        device: &Device,
        slices: Range<usize>,
        slab: ArrayRef<'_>,
        staging: &mut [Array3<f32>; 2],
    ) -> Result<()> {
        let (outputs, first) = match self {
            Self::Memory(volume) => {
                let mut volume = volume.lock().unwrap_or_else(PoisonError::into_inner);
                return Ok(device.copy(slab, volume.slice_mut(s![slices, .., ..]).try_into()?)?);
            }
            Self::Files(outputs, offset) => (outputs, slices.start - offset),
        };
        if let Ok(slab) = slab.as_host() {
            write(outputs, first, slab)?;
        } else {
            // One piece is written while the next comes down.
            let mut waiting: Option<Range<usize>> = None;
            for next in runs(0..slices.len(), staging[0].dim().0).map(Some).chain([None]) {
                let [filling, filled] = &mut *staging;
                let download = |part: Range<usize>| {
                    device.copy(slab.part(part.clone()), filling.slice_mut(s![..part.len(), .., ..]).try_into()?)
                };
                let store =
                    |part: Range<usize>| write(outputs, first + part.start, filled.slice(s![..part.len(), .., ..]));
                // Not on the pool, whose threads take up a write whenever they wait, and would leave the bus idle.
                let (downloaded, written) = std::thread::scope(|scope| {
                    let downloading = scope.spawn(|| next.clone().map(download));
                    let written = waiting.map(store);
                    (downloading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), written)
                });
                downloaded.transpose()?;
                written.transpose()?;
                staging.swap(0, 1);
                waiting = next;
            }
        }
        Ok(outputs.iter().try_for_each(PartialOutput::sync)?)
    }
}

fn write(outputs: &[PartialOutput], first: usize, slab: ArrayView3<f32>) -> Result<()> {
    Ok(outputs.iter().try_for_each(|output| output.write(first, slab))?)
}

/// On the slab's own device, where the pass over it is quickest.
pub(crate) fn check_finite(slab: &Array) -> Result<()> {
    if !slab.sum()?.is_finite() {
        refuse!("the volume overflows 32-bit floats; check the scale of the projections and pixel_size");
    }
    Ok(())
}
