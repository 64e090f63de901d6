//! Projection by the Fourier slice theorem, and its exact transpose: the steps of inversion, backwards and forwards.

use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Store};
use radonite_geometry::{Grid, Scan};

use crate::layout::{Layout, Purpose, Sizes};
use crate::plan::{Backend, host_memory};
use crate::{Gridding, cpu, cuda};

/// What a pair decides for a whole scan and grid. Their parts keep it, and so their weights.
#[derive(Debug, Clone, Copy)]
pub struct PairOutline {
    sizes: Sizes,
    table_length: usize,
}

impl PairOutline {
    /// An error says why the pair cannot serve.
    pub fn new(scan: &Scan, grid: &Grid) -> Result<Self> {
        // The precisions differ only in the kernel's width.
        let table = Gridding::default().tabulate(Precision::Fast)?;
        let sizes = Sizes::new(scan, grid, table.oversampling, ["the fourier projector", "planes or joseph"])?;
        Ok(Self { sizes, table_length: table.entries.len() })
    }

    /// The most that a pair takes of its device's budget, if it takes this many views, and slices at a time.
    pub fn memory(&self, device: &Device, views: usize, slices: usize) -> usize {
        let (sizes, pairs) = (Sizes { views, ..self.sizes }, slices.div_ceil(2));
        if device.is_gpu() {
            cuda::memory(sizes, self.table_length, pairs) + cuda::projecting_memory(sizes, pairs)
        } else {
            cpu::memory(sizes, pairs)
        }
    }

    /// What it takes of host memory beside that, in tables and in this many threads.
    pub fn host_memory(&self, threads: usize) -> usize {
        host_memory(self.sizes, threads)
    }
}

/// A projector and its transpose. Their arrays are whole, of the planned shapes, and on the plan's device.
pub struct FourierPair {
    device: Device,
    layout: Layout,
    backend: Backend,
}

impl FourierPair {
    /// Takes up to `batch` slices at a time; without it, as many as pay within a part of the memory that is left.
    pub fn new(
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        outline: &PairOutline,
        precision: Precision,
        scale: f32,
        batch: Option<usize>,
    ) -> Result<Self> {
        let layout =
            Layout::new(scan, grid, Gridding::default().tabulate(precision)?, outline.sizes, Purpose::Adjoint(scale));
        let batch = batch.unwrap_or_else(|| 2 * (device.available_memory() / 8 / layout.sizes().bytes_per_pair()));
        Ok(Self { device: device.clone(), backend: Backend::new(device, &layout, batch)?, layout })
    }

    /// The pair for these of the views, in this order. It shares this one's working memory, unless it needs more.
    pub fn select(&self, views: &[usize]) -> Result<Self> {
        let (device, layout) = (&self.device, self.layout.select(views));
        let backend = match &self.backend {
            _ if views.len() > self.layout.spokes.len() => Backend::new(device, &layout, self.backend.run_of_slices())?,
            Backend::Cpu(plan) => Backend::Cpu(plan.clone()),
            Backend::Cuda(plan) => {
                Backend::Cuda(Box::new(plan.select(device.gpu().ok_or(Error::WrongDevice)?, &layout)?))
            }
        };
        Ok(Self { device: device.clone(), layout, backend })
    }

    /// A x.
    pub fn project(&self, volume: ArrayRef<'_>, mut projections: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume, projections.view())?;
        self.device.prepare_to_add(projections.view_mut(), store)?;
        self.first_slices().try_for_each(|first| match &self.backend {
            Backend::Cpu(plan) => plan.project(&self.device, &self.layout, first, volume, projections.view_mut()),
            Backend::Cuda(plan) => plan.project(&self.device, &self.layout, first, volume, projections.view_mut()),
        })
    }

    /// Aᵀ y.
    pub fn transpose(&self, projections: ArrayRef<'_>, mut volume: ArrayMut<'_>, store: Store) -> Result<()> {
        self.check_shapes(volume.view(), projections)?;
        let apply =
            |first| self.backend.apply(&self.device, &self.layout, first, (projections, volume.view_mut()), store);
        self.first_slices().try_for_each(apply)
    }

    fn first_slices(&self) -> impl Iterator<Item = usize> {
        (0..self.layout.volume[0]).step_by(self.backend.run_of_slices())
    }

    fn check_shapes(&self, volume: ArrayRef<'_>, projections: ArrayRef<'_>) -> Result<()> {
        volume.expect_shape("volume", self.layout.volume)?;
        projections.expect_shape("projections", self.layout.filtered)
    }

    /// Frees the working memory until the next call.
    pub fn release_memory(&self) {
        match &self.backend {
            Backend::Cpu(plan) => plan.release_memory(),
            Backend::Cuda(plan) => plan.release_memory(),
        }
    }
}
