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

impl FourierPlan {
    /// Takes as many slices at a time as pay, within half of the memory that is left.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid, gridding: &Gridding, precision: Precision) -> Result<Self> {
        let layout = Layout::new(scan, grid, gridding.tabulate(precision)?)?;
        let pairs = (device.available_memory() / 2 / layout.bytes_per_pair()).clamp(1, grid.shape()[0].div_ceil(2));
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
