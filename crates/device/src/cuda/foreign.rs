//! Memory and streams that belong to another CUDA library in this process.

use std::ffi::c_void;

use cudarc::driver::sys::{self, CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CUresult};

use super::{Gpu, Pointer};
use crate::array::Place;
use crate::{ArrayMut, ArrayRef, Device, Error, Result};

impl<'a> ArrayRef<'a> {
    /// Borrows GPU memory that another library owns, without a copy. Use it within [`Device::on_cuda_stream`].
    ///
    /// # Safety
    /// `address` must hold `shape` floats, last index fastest, that stay allocated and unchanged until the device has
    /// done the work that it was given on them.
    pub unsafe fn from_cuda_address(device: &'a Device, address: u64, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { shape, place: Place::Gpu(device, gpu_of(device)?.foreign_pointer(address)?) })
    }
}

impl<'a> ArrayMut<'a> {
    /// Borrows GPU memory that another library owns, without a copy. Use it within [`Device::on_cuda_stream`].
    ///
    /// # Safety
    /// `address` must hold `shape` floats, last index fastest, that stay allocated and that nothing else uses until
    /// the device has done the work that it was given on them.
    pub unsafe fn from_cuda_address(device: &'a Device, address: u64, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { shape, place: Place::Gpu(device, gpu_of(device)?.foreign_pointer(address)?) })
    }
}

impl Device {
    /// Orders what `work` queues on this GPU as if it were queued on `stream`: after what that holds now, and before
    /// what it is given later. The host does not wait.
    ///
    /// # Safety
    /// `stream` must be a live `CUstream` of this GPU's primary context, or one of CUDA's default streams.
    pub unsafe fn on_cuda_stream<T>(&self, stream: *mut c_void, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let compute = &gpu_of(self)?.compute;
        // SAFETY: the caller's promise.
        unsafe { compute.follow(stream.cast()) }?;
        let result = work();
        // SAFETY: the caller's promise. Work that failed may have queued kernels too, so they are waited for as well.
        let ordered = unsafe { compute.lead(stream.cast()) };
        result.and_then(|value| ordered.map(|()| value))
    }
}

fn gpu_of(device: &Device) -> Result<&Gpu> {
    device.gpu().ok_or_else(|| {
        let reason = device.why_no_gpu().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Error::Invalid(format!("the data is on a GPU, but the device is the CPU{reason}"))
    })
}

impl Gpu {
    fn foreign_pointer(&self, address: u64) -> Result<Pointer<f32>> {
        let (mut own, mut owner) = (0, 0i32);
        // SAFETY: writes one integer.
        self.context.call("finding the GPU", || unsafe { sys::cuCtxGetDevice(&mut own) })?;
        // SAFETY: this attribute is one integer, and the driver refuses an address that it does not know.
        let status = unsafe {
            sys::cuPointerGetAttribute((&raw mut owner).cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
        };
        if status != CUresult::CUDA_SUCCESS || !address.is_multiple_of(align_of::<f32>() as u64) {
            return Err(Error::Invalid(format!("{address:#x} is not the address of a float in GPU memory")));
        } else if owner != own {
            return Err(Error::Invalid(format!("the data is on CUDA {owner}, but the device is {}", self.name)));
        }
        let mut pointer = Pointer::NULL;
        pointer.0 = address;
        Ok(pointer)
    }
}
