//! Runs a user's own CUDA kernels on arrays.

use crate::cuda::Launch;
use crate::{Array, Device, Error, Result};

impl Array {
    /// The address of the first element, for [`Device::run_kernel`]; an error if the array is not on a GPU.
    ///
    /// On the CPU, `view_mut().into_host_view()` gives the elements themselves.
    pub fn gpu_address(&self) -> Result<u64> {
        Ok(self.view().gpu_pointer(self.device())?.address())
    }
}

impl Device {
    /// Queues the kernel `name` of `ptx` in order with all other work on this GPU. The text is compiled on first use.
    ///
    /// The kernel takes `parameters` as its one argument, and each block has `threads` threads along x.
    ///
    /// ```no_run
    /// # use radonite_device::{Array, Device};
    /// // struct Squares { float* values; unsigned long long count; };
    /// // extern "C" __global__ void square(Squares job) {
    /// //     unsigned long long at = blockIdx.x * 256ull + threadIdx.x;
    /// //     if (at < job.count) job.values[at] *= job.values[at];
    /// // }
    /// let ptx = std::fs::read_to_string("square.ptx")?.leak(); // From `nvcc --ptx square.cu`.
    /// let device = Device::cuda(0)?;
    /// let volume = Array::zeros(&device, [64; 3])?;
    /// let job = [volume.gpu_address()?, 64 * 64 * 64];
    /// // SAFETY: the kernel takes two 64-bit numbers, and keeps within the count.
    /// unsafe { device.run_kernel(ptx, "square", [1024, 1, 1], 256, job)? };
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Safety
    /// `P` must have the layout of that argument. The kernel must stay within the arrays whose addresses it is given,
    /// and write only to those that the caller could borrow mutably.
    pub unsafe fn run_kernel<P: Copy>(
        &self,
        ptx: &'static str,
        name: &str,
        blocks: [usize; 3],
        threads: usize,
        parameters: P,
    ) -> Result<()> {
        let gpu = self.gpu().ok_or_else(|| Error::unsupported(format!("a CUDA kernel cannot run on the {self}")))?;
        // SAFETY: the caller's promise.
        unsafe { gpu.kernel(ptx, name)?.launch_any(Launch::new(blocks, threads), parameters) }
    }
}
