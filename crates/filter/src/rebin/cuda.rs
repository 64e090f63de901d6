use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer};
use radonite_device::{ArrayRef, Device, Result};

use super::{Lane, Rebinning, Window};

const THREADS: usize = 128;
const ROWS_PER_THREAD: usize = 16;

/// `Sight` of `rebin.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Sight {
    forms: [[f64; 4]; 3],
    source: [f64; 3],
    columns: [f64; 2],
}

radonite_device::twin!(Sight, SIGHT);

/// `Rebinning` of `rebin.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Job {
    held: Pointer<f32>,
    made: Pointer<f32>,
    sights: Pointer<Sight>,
    angles: Pointer<f64>,
    lanes: Pointer<Lane>,
    all_views: i32,
    first_made: i32,
    first_slot_view: i32,
    slots: i32,
    first_held_row: i32,
    held_shape: [i32; 2],
    made_shape: [i32; 2],
    is_transposed: i32,
}

radonite_device::twin!(Job, REBINNING);

pub(super) struct Tables {
    sights: Buffer<Sight>,
    angles: Buffer<f64>,
    lanes: Buffer<Lane>,
    kernel: Kernel,
}

impl Tables {
    pub(super) fn new(gpu: &Gpu, rebinning: &Rebinning) -> Result<Self> {
        let twin = |own: &radonite_geometry::Sight| Sight {
            forms: own.forms,
            source: own.source,
            columns: [own.middle_column, own.columns_per_radian],
        };
        Ok(Self {
            sights: gpu.table("the views' poses", &rebinning.sights.iter().map(twin).collect::<Vec<_>>())?,
            angles: gpu.table("the views' angles", &rebinning.angles)?,
            lanes: gpu.table("the rebinned columns", &rebinning.lanes)?,
            kernel: gpu.kernel(radonite_kernels::REBIN, "rebin")?,
        })
    }

    /// The caller has the array that is written to itself.
    pub(super) fn launch(
        &self,
        device: &Device,
        rebinning: &Rebinning,
        window: Window,
        [held, made]: [ArrayRef<'_>; 2],
        is_transposed: bool,
    ) -> Result<()> {
        let ([made_shape, held_shape], [views, rows, columns]) = (rebinning.shapes(), made.shape());
        let job = Job {
            held: held.gpu_pointer(device)?,
            made: made.gpu_pointer(device)?,
            sights: self.sights.pointer(),
            angles: self.angles.pointer(),
            lanes: self.lanes.pointer(),
            all_views: rebinning.angles.len() as i32,
            first_made: window.first_made as i32,
            first_slot_view: window.first_slot_view as i32,
            slots: window.slots as i32,
            first_held_row: rebinning.held_rows.start as i32,
            held_shape: held_shape.map(|count| count as i32),
            made_shape: made_shape.map(|count| count as i32),
            is_transposed: is_transposed.into(),
        };
        let blocks = [columns.div_ceil(THREADS), rows.div_ceil(ROWS_PER_THREAD), views];
        // SAFETY: both shapes were checked, taps are clamped to an image, and slots wrap round from a view that is held.
        unsafe { self.kernel.launch(Launch::new(blocks, THREADS), job) }
    }
}
