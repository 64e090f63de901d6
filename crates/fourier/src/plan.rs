use radonite_device::{ArrayMut, ArrayRef, Device, Precision, Result, Stage, Store};
use radonite_geometry::{Grid, Scan};

use crate::layout::{Layout, Sizes};
use crate::{Gridding, cpu, cuda};

/// Backprojects filtered projections, a run of slices at a time.
pub struct FourierPlan {
    device: Device,
    layout: Layout,
    backend: Backend,
}

pub(crate) enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

impl Backend {
    /// For up to `batch` slices at a time.
    pub(crate) fn new(device: &Device, layout: &Layout, batch: usize) -> Result<Self> {
        let pairs = batch.clamp(1, layout.volume[0]).div_ceil(2);
        Ok(match device.gpu() {
            Some(gpu) => Self::Cuda(Box::new(cuda::Plan::new(gpu, layout, pairs)?)),
            None => Self::Cpu(cpu::Plan::new(layout, pairs)),
        })
    }

    pub(crate) fn run_of_slices(&self) -> usize {
        2 * match self {
            Self::Cpu(plan) => plan.pairs,
            Self::Cuda(plan) => plan.pairs,
        }
    }

    /// Backprojects into a run of slices.
    pub(crate) fn apply(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        arrays: (ArrayRef<'_>, ArrayMut<'_>),
        store: Store,
    ) -> Result<()> {
        match self {
            Self::Cpu(plan) => plan.apply(device, layout, first_slice, arrays, store),
            Self::Cuda(plan) => plan.apply(device, layout, first_slice, arrays, store),
        }
    }
}

/// What a plan takes of host memory in its spokes and transforms, and in this many threads.
pub(crate) fn host_memory(sizes: Sizes, threads: usize) -> usize {
    let transforms = 4 * size_of::<[f32; 2]>() * (sizes.period + sizes.sides[0] + sizes.sides[1]);
    4 * sizes.views * size_of::<crate::layout::Spoke>() + transforms + threads * cpu::bytes_per_thread(sizes)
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
        Ok(Self { device: device.clone(), layout: Layout::of_inversion(scan, grid, gridding.tabulate(precision)?)? })
    }

    /// The most that it takes of its device's budget, if it takes up to this many slices at a time.
    pub fn memory(&self, batch: usize) -> usize {
        let (sizes, pairs) = (self.layout.sizes(), batch.div_ceil(2));
        if self.device.is_gpu() {
            cuda::memory(sizes, self.layout.table.entries.len(), pairs)
        } else {
            cpu::memory(sizes, pairs)
        }
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn host_memory(&self) -> usize {
        let threads = if self.device.is_gpu() { 0 } else { self.device.threads() };
        host_memory(self.layout.sizes(), threads) + size_of_val(&self.layout.table.entries[..])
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
        let layout = Layout::of_inversion(scan, grid, gridding.tabulate(precision)?)?;
        let batch = batch.unwrap_or_else(|| 2 * (device.available_memory() / 2 / layout.sizes().bytes_per_pair()));
        let backend = Backend::new(device, &layout, batch)?;
        match &backend {
            Backend::Cpu(plan) => plan.reserve(device)?,
            Backend::Cuda(plan) => plan.reserve(device)?,
        }
        Ok(Self { device: device.clone(), layout, backend })
    }

    /// How many slices one call of [`Self::apply`] makes.
    pub fn run_of_slices(&self) -> usize {
        self.backend.run_of_slices()
    }

    /// Overwrites a run of slices. Both arrays are whole, and on the plan's device.
    pub fn apply(&self, first_slice: usize, filtered: ArrayRef<'_>, volume: ArrayMut<'_>) -> Result<()> {
        filtered.expect_shape("filtered projections", self.layout.filtered)?;
        volume.view().expect_shape("volume", self.layout.volume)?;
        self.device.timed(Stage::Backproject, || {
            self.backend.apply(&self.device, &self.layout, first_slice, (filtered, volume), Store::Set)
        })
    }
}
