use cust_core::DeviceCopy;
use ndarray::{Array3, s};
use radonite_device::cuda::{Gpu, Kernel, Launch, Pointer};
use radonite_device::{Array, ArrayMut, ArrayRef, Result, host_array};

use super::{FIX_PLANES, ROWS_PER_PASS, RingStep, SEGMENTS, SUMMARY_PLANES};
use crate::workspace::{Growing, THREADS};

/// `Rings` of `correct_rings.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Job {
    projections: Pointer<f32>,
    summary: Pointer<f32>,
    fixes: Pointer<f32>,
    shape: [u32; 3],
}

/// A table on the GPU, and its copy on the host.
type Table = (Array, Array3<f32>);

pub(super) struct Plan {
    summarise: Kernel,
    subtract_offsets: Kernel,
    bridge_dead_columns: Kernel,
    tables: Growing<[Table; 2]>,
}

impl Plan {
    pub(super) fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = |name| gpu.kernel(radonite_kernels::CORRECT_RINGS, name);
        Ok(Self {
            summarise: kernel("summarise")?,
            subtract_offsets: kernel("subtract_offsets")?,
            bridge_dead_columns: kernel("bridge_dead_columns")?,
            tables: Growing::default(),
        })
    }

    pub(super) fn apply(&self, step: &RingStep, rows: usize, projections: ArrayMut<'_>) -> Result<()> {
        let (device, columns, most) = (&step.device, step.columns, rows.min(ROWS_PER_PASS));
        let table = |planes: usize| -> Result<Table> {
            let (purpose, shape) = ("the tables of ring removal", [most, planes, columns]);
            Ok((Array::zeros_for(device, purpose, shape)?, host_array(purpose, shape)?))
        };
        let passes = |[(summary, host_summary), (fixes, host_fixes)]: &mut [Table; 2]| {
            for first_row in (0..rows).step_by(most) {
                let count = most.min(rows - first_row);
                let job = Job {
                    projections: projections.view().gpu_pointer(device)?.offset(first_row * columns),
                    summary: summary.view().gpu_pointer(device)?,
                    fixes: fixes.view().gpu_pointer(device)?,
                    shape: [step.views, rows, columns].map(|count| count as u32),
                };
                let shape = Launch::new([columns.div_ceil(THREADS), count, SEGMENTS], THREADS);
                // SAFETY: the projections have `job.shape`, and the summary has room for `count` rows.
                unsafe { self.summarise.launch(shape, job) }?;

                let mut host_summary = ArrayMut::try_from(host_summary.slice_mut(s![..count, .., ..]))?;
                device.copy(summary.view().part(0..count), host_summary.view_mut())?;
                let found = ArrayMut::try_from(host_fixes.view_mut())?.into_host_slice()?;
                let host_summary = host_summary.into_host_slice()?;
                device.in_threads(|| step.find_fixes(host_summary, found))?;
                device.copy(ArrayRef::try_from(host_fixes.view())?.part(0..count), fixes.view_mut().part(0..count))?;

                // SAFETY: as above; and the fixes name only sound columns of the same row, which no thread writes.
                unsafe {
                    self.subtract_offsets.launch(shape, job)?;
                    self.bridge_dead_columns.launch(shape, job)?;
                }
            }
            Ok(())
        };
        self.tables.with(most, || Ok([table(SUMMARY_PLANES)?, table(FIX_PLANES)?]), passes)
    }
}
