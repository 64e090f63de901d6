//! Buffers and streams that an application made with cust.

use cust::memory::DeviceSlice;
use cust::stream::Stream;

use crate::memory::element_count;
use crate::{ArrayMut, ArrayRef, Device, Error, Result};

impl<'a> ArrayRef<'a> {
    /// Borrows a cust buffer as an array of `shape`, without a copy. Use it within [`Device::on_cust_stream`].
    pub fn from_cust(device: &'a Device, buffer: &'a DeviceSlice<f32>, shape: [usize; 3]) -> Result<Self> {
        // SAFETY: the length is checked, and cust frees with `cuMemFree`, which waits for queued work.
        unsafe { Self::from_cuda_address(device, address_of(buffer, shape)?, shape) }
    }
}

impl<'a> ArrayMut<'a> {
    /// Borrows a cust buffer as an array of `shape`, without a copy. Use it within [`Device::on_cust_stream`].
    pub fn from_cust(device: &'a Device, buffer: &'a mut DeviceSlice<f32>, shape: [usize; 3]) -> Result<Self> {
        // SAFETY: as for an input, and the borrow is exclusive.
        unsafe { Self::from_cuda_address(device, address_of(buffer, shape)?, shape) }
    }
}

impl Device {
    /// [`Self::on_cuda_stream`] for a cust stream. It must come from a `cust::context::Context` of this GPU.
    pub fn on_cust_stream<T>(&self, stream: &Stream, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the borrow keeps the stream alive, and the driver refuses one of another context.
        unsafe { self.on_cuda_stream(stream.as_inner().cast(), work) }
    }
}

fn address_of(buffer: &DeviceSlice<f32>, shape: [usize; 3]) -> Result<u64> {
    let (found, needed) = (buffer.len(), element_count(shape));
    if found != needed {
        return Err(Error::Invalid(format!("the buffer holds {found} floats, but {shape:?} needs {needed}")));
    }
    Ok(buffer.as_device_ptr().as_raw())
}
