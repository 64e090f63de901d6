use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUresult};

use super::context::check;
use super::{Context, DeviceCopy, Gpu};
use crate::Result;
use crate::memory::{Reservation, out_of_memory};

/// An address in GPU memory, laid out as a kernel's `T*`.
#[derive(Debug, Clone, Copy)]
#[repr(transparent)]
pub struct Pointer<T>(pub(super) sys::CUdeviceptr, PhantomData<T>);

// SAFETY: a device address means the same on both sides.
unsafe impl<T: Copy> DeviceCopy for Pointer<T> {}

impl<T> Pointer<T> {
    /// For a kernel argument that is absent.
    pub const NULL: Self = Self(0, PhantomData);

    pub(crate) fn address(self) -> u64 {
        self.0
    }

    /// The address `count` elements on.
    pub fn offset(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64, PhantomData)
    }
}

/// GPU memory that counts against the budget.
pub struct Buffer<T> {
    pointer: Pointer<T>,
    context: Arc<Context>,
    _reservation: Reservation,
}

impl<T: Copy> Buffer<T> {
    /// The first element's address.
    pub fn pointer(&self) -> Pointer<T> {
        self.pointer
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and no queued work is left to use it.
        self.context.release_when_idle(|| unsafe { sys::cuMemFree_v2(self.pointer.0) });
    }
}

impl Gpu {
    /// `count` elements of zero bits. `purpose` says what they are for if they do not fit.
    pub fn zeros<T: DeviceCopy>(&self, purpose: &str, count: usize) -> Result<Buffer<T>> {
        let bytes = count.saturating_mul(size_of::<T>());
        let reservation = self.budget.reserve(purpose, bytes)?;
        let mut address = 0;
        self.context.bind()?;
        // SAFETY: writes one address. The driver refuses a size of zero.
        match unsafe { sys::cuMemAlloc_v2(&mut address, bytes.max(1)) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                return Err(out_of_memory(purpose, bytes, self.context.free_memory()?));
            }
            status => check("allocating memory", status)?,
        }
        let buffer =
            Buffer { pointer: Pointer(address, PhantomData), context: self.context.clone(), _reservation: reservation };
        // SAFETY: the buffer holds `count` elements.
        unsafe { self.clear(buffer.pointer, count) }?;
        Ok(buffer)
    }

    /// A small table copied to the GPU.
    pub fn table<T: DeviceCopy>(&self, purpose: &str, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.zeros(purpose, values.len())?;
        // SAFETY: the buffer holds `values`, which stay borrowed until the copy has ended.
        self.context.call("copying a table", || unsafe {
            sys::cuMemcpyHtoDAsync_v2(
                buffer.pointer.0,
                values.as_ptr().cast(),
                size_of_val(values),
                self.compute.handle,
            )
        })?;
        self.synchronize()?;
        Ok(buffer)
    }

    /// A few values, once the queued work is done.
    ///
    /// # Safety
    /// They must lie within one live buffer.
    pub(super) unsafe fn read<T: DeviceCopy + Default>(&self, start: Pointer<T>, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::default(); count];
        // SAFETY: the caller's promise; `values` stay borrowed until the copy has ended.
        self.context.call("reading a result", || unsafe {
            sys::cuMemcpyDtoHAsync_v2(values.as_mut_ptr().cast(), start.0, count * size_of::<T>(), self.compute.handle)
        })?;
        self.synchronize()?;
        Ok(values)
    }

    /// Queues the zeroing of `count` elements.
    ///
    /// # Safety
    /// They must lie within one live buffer.
    pub unsafe fn clear<T>(&self, start: Pointer<T>, count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context.call("clearing memory", || unsafe {
            sys::cuMemsetD8Async(start.0, 0, count * size_of::<T>(), self.compute.handle)
        })
    }

    /// # Safety
    /// Both ranges must lie within live buffers, and apart.
    pub(crate) unsafe fn copy(&self, from: Pointer<f32>, to: Pointer<f32>, count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context.call("copying an array", || unsafe {
            sys::cuMemcpyDtoDAsync_v2(to.0, from.0, count * size_of::<f32>(), self.compute.handle)
        })
    }
}
