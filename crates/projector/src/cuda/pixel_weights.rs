//! Launches the kernels of `ray_weights.cu`.

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Result};
use radonite_kernels::RAY_WEIGHTS;

use super::MAX_BLOCKS;
use super::parameters::{GpuBox, GpuRays};
use crate::rays::{OverDetector, Problem};

const THREADS: usize = 128;

type Gain = [[f32; 3]; 3];
const _: () = assert!(size_of::<Gain>() == radonite_kernels::sizes::GAIN);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Weighing {
    projections: Pointer<f32>,
    gains: Pointer<Gain>,
    weighed: Pointer<f32>,
    detector: [i32; 2],
    scale: f32,
}

radonite_device::twin!(Weighing, WEIGHING);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct SquaredWeights {
    volume: GpuBox,
    rays: Pointer<GpuRays>,
    sums: Pointer<f32>,
    subrays: i32,
    detector: [i32; 2],
    scale: f32,
}

radonite_device::twin!(SquaredWeights, SQUARED_WEIGHTS);

pub(crate) struct Gains {
    kernel: Kernel,
    table: Buffer<Gain>,
}

impl Gains {
    pub(crate) fn new(gpu: &Gpu, gains: &[OverDetector]) -> Result<Self> {
        let narrowed =
            |gain: &OverDetector| [gain.first, gain.per_column, gain.per_row].map(|vector| vector.cast().into());
        let table = gpu.table("the views' gains", &gains.iter().map(narrowed).collect::<Vec<Gain>>())?;
        Ok(Self { kernel: gpu.kernel(RAY_WEIGHTS, "weigh_rays")?, table })
    }

    /// Both arrays hold one batch of the table's views, from `first_view` on.
    pub(crate) fn weigh(
        &self,
        device: &Device,
        first_view: usize,
        scale: f32,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
    ) -> Result<()> {
        let [views, rows, columns] = from.shape();
        let job = Weighing {
            projections: from.gpu_pointer(device)?,
            gains: self.table.pointer().offset(first_view),
            weighed: to.view().gpu_pointer(device)?,
            detector: [rows as i32, columns as i32],
            scale,
        };
        // SAFETY: the one caller passes arrays of one shape, and views that the table holds.
        unsafe { self.kernel.launch(Launch::new([columns.div_ceil(THREADS), rows.div_ceil(8), views], THREADS), job) }
    }
}

/// `sums` must be an array of the problem's projections.
pub(crate) fn squared_weights(gpu: &Gpu, problem: &Problem, sums: Pointer<f32>) -> Result<()> {
    let rays = gpu.table("the views' rays", &problem.rays.iter().map(GpuRays::from).collect::<Vec<_>>())?;
    let (kernel, [rows, columns]) = (gpu.kernel(RAY_WEIGHTS, "squared_weights")?, problem.detector);
    // Each pair of subrays is traced, in `f64`.
    let most_views = gpu.views_per_launch(100 * problem.subrays.pow(2) * problem.updates_per_view()).min(MAX_BLOCKS);
    for first in (0..problem.views()).step_by(most_views) {
        let job = SquaredWeights {
            volume: problem.into(),
            rays: rays.pointer().offset(first * problem.subrays),
            sums: sums.offset(first * rows * columns),
            subrays: problem.subrays as i32,
            detector: [rows as i32, columns as i32],
            scale: problem.scale,
        };
        let blocks = [columns.div_ceil(THREADS), rows, most_views.min(problem.views() - first)];
        // SAFETY: the one caller checked the array's shape, and freeing the table waits for the kernel.
        unsafe { kernel.launch(Launch::new(blocks, THREADS), job) }?;
    }
    Ok(())
}
