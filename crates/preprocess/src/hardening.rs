use cust_core::DeviceCopy;
use radonite_device::cuda::{Kernel, Launch, Pointer};
use radonite_device::{ArrayMut, Device, Result};
use rayon::prelude::*;

use crate::error::refuse;
use crate::workspace::THREADS;

const MOST_TERMS: usize = 8;

/// `Polynomial` of `correct_frames.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Polynomial {
    values: Pointer<f32>,
    count: u64,
    coefficients: [f32; MOST_TERMS],
}

radonite_device::twin!(Polynomial, POLYNOMIAL);

/// The beam-hardening polynomial.
pub(crate) struct HardeningStep {
    device: Device,
    coefficients: [f32; MOST_TERMS],
    kernel: Option<Kernel>,
}

impl HardeningStep {
    pub(crate) fn new(device: &Device, terms: &[f32]) -> Result<Self> {
        if terms.len() > MOST_TERMS || terms.iter().any(|term| !term.is_finite()) || terms.iter().all(|&c| c == 0.0) {
            refuse!("beam hardening takes 1 to {MOST_TERMS} finite coefficients, not all zero, but has {terms:?}");
        }
        let kernel = device.gpu().map(|gpu| gpu.kernel(radonite_kernels::CORRECT_FRAMES, "apply_polynomial"));
        let coefficients = std::array::from_fn(|term| terms.get(term).copied().unwrap_or(0.0));
        Ok(Self { device: device.clone(), coefficients, kernel: kernel.transpose()? })
    }

    pub(crate) fn apply(&self, projections: ArrayMut<'_>) -> Result<()> {
        let ([views, rows, columns], coefficients) = (projections.shape(), self.coefficients);
        let Some(kernel) = &self.kernel else {
            let values = projections.into_host_slice()?;
            let evaluate = |value: &mut f32| *value = coefficients.iter().rfold(0.0, |sum, term| (sum + term) * *value);
            self.device.in_threads(|| values.par_chunks_mut(columns).for_each(|row| row.iter_mut().for_each(evaluate)));
            return Ok(());
        };
        let count = views * rows * columns;
        let job =
            Polynomial { values: projections.view().gpu_pointer(&self.device)?, count: count as u64, coefficients };
        // SAFETY: the kernel touches the array's `count` values and nothing else.
        unsafe { kernel.launch(Launch::new([count.div_ceil(THREADS), 1, 1], THREADS), job) }
    }
}
