use std::ffi::CStr;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;

use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result};

/// The oldest driver, as 1000 · major + 10 · minor, that loads the committed PTX.
const OLDEST_DRIVER: i32 = 12020;

/// A hold on a GPU's primary context, which other CUDA libraries in the process share.
pub(crate) struct Context {
    device: sys::CUdevice,
    handle: sys::CUcontext,
    /// The newest major version of CUDA that the driver can run.
    pub(super) cuda_major: i32,
    /// The addresses of the host memory that was locked for it.
    pub(super) locked: Mutex<Vec<Range<usize>>>,
}

// SAFETY: a context may be current on several threads at once, and the driver's calls are thread-safe.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        // SAFETY: loading NVIDIA's own library is sound. cudarc panics on any other call if it is missing.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Device("no NVIDIA driver (libcuda) was found".into()));
        }
        let (mut version, mut count, mut device, mut handle) = (0, 0, 0, null_mut());
        // SAFETY: the library is present, and each call writes only to the local that it is given.
        unsafe {
            check("starting the driver", sys::cuInit(0))?;
            check("reading the driver's version", sys::cuDriverGetVersion(&mut version))?;
            if version < OLDEST_DRIVER {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                return Err(Error::Device(format!("the driver supports CUDA {major}.{minor}, and 12.2 is needed")));
            }
            check("counting GPUs", sys::cuDeviceGetCount(&mut count))?;
            if ordinal >= count as usize {
                return Err(Error::Device(format!("this machine has {count} of them, numbered from 0")));
            }
            check("finding the GPU", sys::cuDeviceGet(&mut device, ordinal as i32))?;
            check("opening the GPU", sys::cuDevicePrimaryCtxRetain(&mut handle, device))?;
        }
        Ok(Self { device, handle, cuda_major: version / 1000, locked: Mutex::default() })
    }

    /// Makes the context current on this thread.
    pub(crate) fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained for as long as `self` lives.
        check("selecting the GPU", unsafe { sys::cuCtxSetCurrent(self.handle) })
    }

    /// Makes one driver call in this context. `action` words the error.
    pub(crate) fn call(&self, action: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        self.bind()?;
        check(action, call())
    }

    /// Frees something that queued work may still use. A GPU that has failed has nothing left to free.
    pub(crate) fn release_when_idle<Status>(&self, release: impl FnOnce() -> Status) {
        // SAFETY: takes no arguments.
        let _ = self.call("waiting", || unsafe { sys::cuCtxSynchronize() });
        release();
    }

    pub(crate) fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the length given leaves the last byte zero.
        self.call("reading the name", || unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device) })?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(crate) fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: writes one integer.
        self.call("reading a property", || unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, self.device) })?;
        Ok(value)
    }

    pub(crate) fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: writes two integers.
        self.call("reading the free memory", || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: pairs with the retain in `open`; everything made in the context holds it alive.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

pub(crate) fn check(action: &str, status: CUresult) -> Result<()> {
    status.result().map_err(|error| {
        let text = error.error_string().unwrap_or(c"no description").to_string_lossy();
        Error::Device(format!("CUDA failed while {action}: {text} ({status:?})"))
    })
}
