use radonite_device::{ArrayMut, ArrayRef, Device, Precision, Result, Stage};
use radonite_geometry::{Grid, Scan};

use crate::layout::Layout;
use crate::{Gridding, cpu, cuda};

/// Backprojects filtered projections, a run of slices at a time.
pub struct FourierPlan {
    device: Device,
    layout: Layout,
    backend: Backend,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

/// What is known of a [`FourierPlan`] before anything is allocated on its device.
pub struct FourierOutline {
    device: Device,
    layout: Layout,
}

impl FourierOutline {
    /// For the plan that [`FourierPlan::new`] would build, for this grid or any of its slices.
    pub fn new(
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        gridding: &Gridding,
        precision: Precision,
    ) -> Result<Self> {
        Ok(Self { device: device.clone(), layout: Layout::new(scan, grid, gridding.tabulate(precision)?)? })
    }

    /// The most that it takes of its device's budget, if it takes up to this many slices at a time.
    pub fn memory(&self, batch: usize) -> usize {
        let pairs = batch.div_ceil(2);
        if self.device.is_gpu() { cuda::memory(&self.layout, pairs) } else { cpu::memory(&self.layout, pairs) }
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn host_memory(&self) -> usize {
        let threads = if self.device.is_gpu() { 0 } else { self.device.threads() };
        let Layout { spokes, table, period, sides, .. } = &self.layout;
        let transforms = 4 * size_of::<[f32; 2]>() * (period + sides[0] + sides[1]);
        4 * size_of_val(&spokes[..])
            + size_of_val(&table.entries[..])
            + transforms
            + threads * cpu::bytes_per_thread(&self.layout)
    }
}

impl FourierPlan {
    /// Takes up to `batch` slices at a time; without it, as many as pay within half of the memory that is left.
    pub fn new(
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        gridding: &Gridding,
        precision: Precision,
        batch: Option<usize>,
    ) -> Result<Self> {
        let layout = Layout::new(scan, grid, gridding.tabulate(precision)?)?;
        let batch = batch.unwrap_or_else(|| 2 * (device.available_memory() / 2 / layout.bytes_per_pair()));
        let pairs = batch.clamp(1, grid.shape()[0]).div_ceil(2);
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &layout, pairs)?)),
            None => Backend::Cpu(cpu::Plan::new(device, &layout, pairs)?),
        };
        Ok(Self { device: device.clone(), layout, backend })
    }

    /// How many slices one call of [`Self::apply`] makes.
    pub fn run_of_slices(&self) -> usize {
        2 * match &self.backend {
            Backend::Cpu(plan) => plan.pairs,
            Backend::Cuda(plan) => plan.pairs,
        }
    }

    /// Overwrites a run of slices. Both arrays are whole, and on the plan's device.
    pub fn apply(&self, first_slice: usize, filtered: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> {
        filtered.expect_shape("filtered projections", self.layout.filtered)?;
        volume.view().expect_shape("volume", self.layout.volume)?;
        self.device.timed(Stage::Backproject, || match &self.backend {
            Backend::Cpu(plan) => plan.apply(&self.device, &self.layout, first_slice, filtered, volume),
            Backend::Cuda(plan) => plan.apply(&self.device, &self.layout, first_slice, filtered, volume),
        })
    }
}
