use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer};
use radonite_device::{ArrayMut, Error, Result};

use super::{RingStep, SEGMENTS};
use crate::workspace::{Growing, THREADS};

/// Stripes are found by a block for each row, so a pass needs about as many rows as a GPU has multiprocessors.
const ROWS_PER_PASS: usize = 128;
const THREADS_PER_ROW: usize = 1024;
/// `TABLES` of `rings.cuh`.
const TABLES: usize = 5;

/// `Rings` of `rings.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Job {
    projections: Pointer<f32>,
    tables: Pointer<f32>,
    bridges: Pointer<[u32; 2]>,
    shape: [u32; 3],
    widest: u32,
}

radonite_device::twin!(Job, RINGS);

pub(super) fn floats_per_column(rows: usize) -> usize {
    rows.min(ROWS_PER_PASS) * (TABLES * SEGMENTS + 2)
}

pub(super) struct Plan {
    summarise: Kernel,
    find_stripes: Kernel,
    subtract_offsets: Kernel,
    bridge_dead_columns: Kernel,
    tables: Growing<(Buffer<f32>, Buffer<[u32; 2]>)>,
}

impl Plan {
    pub(super) fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = |name| gpu.kernel(radonite_kernels::CORRECT_RINGS, name);
        Ok(Self {
            summarise: kernel("summarise")?,
            find_stripes: kernel("find_stripes")?,
            subtract_offsets: kernel("subtract_offsets")?,
            bridge_dead_columns: kernel("bridge_dead_columns")?,
            tables: Growing::default(),
        })
    }

    pub(super) fn apply(&self, step: &RingStep, widest: usize, rows: usize, projections: ArrayMut<'_>) -> Result<()> {
        let (device, columns, most) = (&step.device, step.columns, rows.min(ROWS_PER_PASS));
        let (gpu, purpose) = (device.gpu().ok_or(Error::WrongDevice)?, "the tables of ring removal");
        let make =
            || Ok((gpu.zeros(purpose, most * columns * TABLES * SEGMENTS)?, gpu.zeros(purpose, most * columns)?));
        self.tables.with(most, make, |(tables, bridges)| {
            for first_row in (0..rows).step_by(most) {
                let count = most.min(rows - first_row);
                let job = Job {
                    projections: projections.view().gpu_pointer(device)?.offset(first_row * columns),
                    tables: tables.pointer(),
                    bridges: bridges.pointer(),
                    shape: [step.views, rows, columns].map(|count| count as u32),
                    widest: widest as u32,
                };
                let over_tracks = Launch::new([columns.div_ceil(THREADS), count, SEGMENTS], THREADS);
                // SAFETY: the projections have `job.shape`, and the tables have room for `count` rows. A bridge names
                // only sound columns of its own row, which no thread writes while it is laid.
                unsafe {
                    self.summarise.launch(over_tracks, job)?;
                    self.find_stripes.launch(Launch::new([count, 1, 1], THREADS_PER_ROW), job)?;
                    self.subtract_offsets.launch(over_tracks, job)?;
                    self.bridge_dead_columns.launch(over_tracks, job)?;
                }
            }
            Ok(())
        })
    }
}
