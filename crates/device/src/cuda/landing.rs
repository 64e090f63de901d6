//! Downloads that are read where they land, which saves a copy on the way to a file.

use ndarray::ArrayView3;

use super::staging::Pinned;
use crate::memory::element_count;
use crate::{ArrayRef, Device, Error, Result, Stage};

/// Pinned memory for one download at a time.
pub struct Landing(Pinned);

impl Landing {
    /// Makes room for this many floats.
    pub fn new(device: &Device, floats: usize) -> Result<Self> {
        Pinned::new(&device.gpu().ok_or(Error::WrongDevice)?.context, floats).map(Self)
    }

    /// The array's values. The kernels that make them must have finished.
    pub fn download(&mut self, device: &Device, from: ArrayRef<'_>) -> Result<ArrayView3<'_, f32>> {
        let stream = &device.gpu().ok_or(Error::WrongDevice)?.download.stream;
        let (count, start) = (element_count(from.shape()), from.gpu_pointer(device)?);
        // SAFETY: `from` holds that many floats, and is borrowed until the wait below has ended.
        device.timed_on(Some(stream), Stage::Download, || unsafe { self.0.request(stream, start, count) })?;
        ArrayView3::from_shape(from.shape(), &*self.0.wait(count)?).map_err(|_| Error::NotContiguous)
    }
}
