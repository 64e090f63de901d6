use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute::*};

use super::{Context, DeviceCopy, Gpu, Stream};
use crate::{Error, Result, lock};

/// PTX that the driver has compiled for this GPU.
pub(super) struct Module {
    ptx: &'static str,
    handle: sys::CUmodule,
    context: Arc<Context>,
}

/// A kernel that takes one struct of parameters.
pub struct Kernel {
    handle: sys::CUfunction,
    stream: Arc<Stream>,
    _module: Arc<Module>,
}

// SAFETY: modules and functions belong to a context, not a thread, and never change.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}
// SAFETY: as above.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

/// A struct that CUDA declares too, and whose size has been checked by [`twin`](crate::twin).
pub trait Twin: DeviceCopy {}

/// Fails to compile unless a struct has the size that its twin in CUDA has under this name in `radonite_kernels::sizes`.
#[doc(hidden)]
#[macro_export]
macro_rules! twin {
    ($type:ty, $name:ident) => {
        const _: () = assert!(size_of::<$type>() == radonite_kernels::sizes::$name, "CUDA's struct has another size");
        impl $crate::cuda::Twin for $type {}
    };
}

/// The shape of a launch.
#[derive(Debug, Clone, Copy)]
pub struct Launch {
    /// Blocks along x, y and z.
    pub blocks: [usize; 3],
    /// Threads in a block, all along x.
    pub threads: usize,
    /// Dynamic shared memory for each block.
    pub shared_bytes: usize,
}

impl Launch {
    /// A launch with no dynamic shared memory.
    pub fn new(blocks: [usize; 3], threads: usize) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }
}

impl Gpu {
    /// Finds a kernel, compiling its module on first use.
    pub fn kernel(&self, ptx: &'static str, name: &str) -> Result<Kernel> {
        let module = self.module(ptx)?;
        let symbol = CString::new(name).map_err(|error| Error::Invalid(error.to_string()))?;
        let (mut handle, mut static_bytes, action) = (null_mut(), 0, format!("loading the kernel {name}"));
        // SAFETY: the module is alive, and each call writes only to the local that it is given.
        unsafe {
            self.context.call(&action, || sys::cuModuleGetFunction(&mut handle, module.handle, symbol.as_ptr()))?;
            self.context.call(&action, || {
                sys::cuFuncGetAttribute(&mut static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
            })?;
            // Without this a launch gets at most 48 KiB.
            let dynamic_bytes = self.max_shared_bytes() as i32 - static_bytes;
            self.context.call(&action, || {
                sys::cuFuncSetAttribute(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes)
            })?;
        }
        Ok(Kernel { handle, stream: self.compute.clone(), _module: module })
    }

    fn module(&self, ptx: &'static str) -> Result<Arc<Module>> {
        let mut modules = lock(&self.modules);
        if let Some(module) = modules.iter().find(|module| std::ptr::eq(module.ptx, ptx)) {
            return Ok(module.clone());
        }
        // A card that only pretends to be older would load it.
        if !self.has_tensor_cores() && ptx.contains(".target sm_80") {
            return Err(Error::Device("these kernels need compute capability 8.0".into()));
        }
        let (text, mut handle) = (CString::new(ptx).map_err(|error| Error::Invalid(error.to_string()))?, null_mut());
        // SAFETY: the text ends in a zero byte; writes one handle.
        let load = || unsafe { sys::cuModuleLoadData(&mut handle, text.as_ptr().cast()) };
        self.context.call("compiling kernels", load)?;
        let module = Arc::new(Module { ptx, handle, context: self.context.clone() });
        modules.push(module.clone());
        Ok(module)
    }
}

impl Kernel {
    /// Queues the kernel.
    ///
    /// # Safety
    /// `P` must have the layout of the kernel's parameter, and with these values and this shape the kernel must stay
    /// within live buffers.
    pub unsafe fn launch<P: Twin>(&self, shape: Launch, parameters: P) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_any(shape, parameters) }
    }

    /// # Safety
    /// As for [`Self::launch`].
    pub(crate) unsafe fn launch_any<P: Copy>(&self, shape: Launch, mut parameters: P) -> Result<()> {
        // A count past `u32` saturates, and the driver refuses it.
        let [x, y, z] = shape.blocks.map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let (threads, shared, stream) =
            (u32::try_from(shape.threads).unwrap_or(u32::MAX), shape.shared_bytes as u32, self.stream.handle);
        let mut arguments = [(&raw mut parameters).cast()];
        // SAFETY: the caller's promise; the driver copies the parameters before it returns.
        self.stream.context.call("launching a kernel", || unsafe {
            sys::cuLaunchKernel(self.handle, x, y, z, threads, 1, 1, shared, stream, arguments.as_mut_ptr(), null_mut())
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every kernel of the module has been dropped, and none is still running.
        self.context.release_when_idle(|| unsafe { sys::cuModuleUnload(self.handle) });
    }
}
