use std::sync::Arc;

use cudarc::cufft::sys::{self, cufftResult, cufftType};

use super::{Buffer, Gpu, Pointer, Stream};
use crate::{Error, Result};

pub(super) fn find_library() -> Result<()> {
    // SAFETY: loading NVIDIA's own library is sound. cudarc panics on any other call if it is missing.
    if unsafe { sys::is_culib_present() } {
        return Ok(());
    }
    Err(Error::Device("cuFFT (libcufft) was not found; install it, or add its folder to the library path".into()))
}

/// Real transforms of a fixed batch of rows, there and back, with the memory that they work in.
pub struct RowFft {
    forward: Plan,
    inverse: Plan,
    rows: Buffer<f32>,
    spectra: Buffer<[f32; 2]>,
}

impl RowFft {
    /// Plans `count` rows of an even `length`.
    pub fn new(gpu: &Gpu, length: usize, count: usize) -> Result<Self> {
        Ok(Self {
            forward: Plan::new(gpu, cufftType::CUFFT_R2C, &[length], count)?,
            inverse: Plan::new(gpu, cufftType::CUFFT_C2R, &[length], count)?,
            rows: gpu.zeros("padded rows", length * count)?,
            spectra: gpu.zeros("spectra", (length / 2 + 1) * count)?,
        })
    }

    /// `[count][length]` reals.
    pub fn rows(&self) -> Pointer<f32> {
        self.rows.pointer()
    }

    /// `[count][length / 2 + 1]` complex numbers.
    pub fn spectra(&self) -> Pointer<[f32; 2]> {
        self.spectra.pointer()
    }

    /// Queues the transform from the rows to the spectra.
    pub fn forward(&mut self) -> Result<()> {
        self.forward.stream.context.bind()?;
        // SAFETY: both buffers have the sizes that the plan was made for.
        check(unsafe { sys::cufftExecR2C(self.forward.handle, self.rows().0 as _, self.spectra().0 as _) })
    }

    /// Queues the unnormalised transform back, which spoils the spectra.
    pub fn inverse(&mut self) -> Result<()> {
        self.inverse.stream.context.bind()?;
        // SAFETY: both buffers have the sizes that the plan was made for.
        check(unsafe { sys::cufftExecC2R(self.inverse.handle, self.spectra().0 as _, self.rows().0 as _) })
    }
}

/// Unnormalised complex transforms in place, of a fixed batch of rows or planes, with the memory that they work in.
pub struct ComplexFft {
    plan: Plan,
    values: Buffer<[f32; 2]>,
}

impl ComplexFft {
    /// Plans `count` transforms of this shape.
    pub fn new(gpu: &Gpu, shape: &[usize], count: usize) -> Result<Self> {
        let values = gpu.zeros("Fourier transforms", shape.iter().product::<usize>() * count)?;
        Ok(Self { plan: Plan::new(gpu, cufftType::CUFFT_C2C, shape, count)?, values })
    }

    /// What is transformed.
    pub fn values(&self) -> Pointer<[f32; 2]> {
        self.values.pointer()
    }

    /// Queues the transform with this sign in its exponent: −1 is the forward one.
    pub fn transform(&mut self, sign: i32) -> Result<()> {
        self.plan.stream.context.bind()?;
        // SAFETY: the buffer has the size that the plan was made for.
        check(unsafe { sys::cufftExecC2C(self.plan.handle, self.values().0 as _, self.values().0 as _, sign) })
    }
}

struct Plan {
    handle: sys::cufftHandle,
    stream: Arc<Stream>,
    work_area: Option<Buffer<u8>>,
}

impl Plan {
    /// The work area is ours rather than cuFFT's, so that the budget counts it.
    fn new(gpu: &Gpu, kind: cufftType, shape: &[usize], count: usize) -> Result<Self> {
        gpu.context.bind()?;
        let (mut handle, mut work_bytes) = (0, 0);
        let mut shape: Vec<i32> = shape.iter().map(|&side| side as i32).collect();
        let (rank, shape, packed) = (shape.len() as i32, shape.as_mut_ptr(), std::ptr::null_mut());
        // SAFETY: the library was found when the GPU was opened; the plan keeps its stream and work area alive.
        unsafe {
            check(sys::cufftCreate(&mut handle))?;
            let mut plan = Self { handle, stream: gpu.compute.clone(), work_area: None };
            check(sys::cufftSetAutoAllocation(handle, 0))?;
            check(sys::cufftMakePlanMany(
                handle,
                rank,
                shape,
                packed,
                1,
                0,
                packed,
                1,
                0,
                kind,
                count as i32,
                &mut work_bytes,
            ))?;
            let work_area = plan.work_area.insert(gpu.zeros("cuFFT's work area", work_bytes)?);
            check(sys::cufftSetWorkArea(handle, work_area.pointer().0 as _))?;
            check(sys::cufftSetStream(handle, gpu.compute.handle.cast()))?;
            Ok(plan)
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: the plan is ours, and no transform is still running.
        self.stream.context.release_when_idle(|| unsafe { sys::cufftDestroy(self.handle) });
    }
}

fn check(status: cufftResult) -> Result<()> {
    status.result().map_err(|_| Error::Device(format!("cuFFT failed: {status:?}")))
}
