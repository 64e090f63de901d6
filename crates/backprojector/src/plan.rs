use std::ops::Range;
use std::sync::Arc;

use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Stage, Store};
use radonite_geometry::{Grid, Scan, VoxelMap};

use crate::{Region, Sampling, cpu, cuda};

/// Each batch costs a pass over the volume, and is held up to five times: staged twice, filtered, and packed.
pub const FREE_PER_BATCH: usize = 16;

/// Adds each view's bilinear sample, over the square of the voxel's depth, to every voxel of a grid.
///
/// Depth is 1 throughout a parallel beam; in a cone it runs from 0 at the source to 1 at the detector.
pub struct BackprojectionPlan {
    device: Device,
    problem: Problem,
    region: Option<Arc<Region>>,
    backend: Backend,
}

/// What every kernel needs.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(crate) maps: Vec<VoxelMap>,
    pub(crate) sampling: Sampling,
    pub(crate) detector: [usize; 2],
    pub(crate) volume: [usize; 3],
    /// The most views that are packed at once.
    pub(crate) batch: usize,
}

/// One batch of views on its way into the volume.
pub(crate) struct Pass<'a> {
    pub(crate) views: Range<usize>,
    pub(crate) projections: ArrayRef<'a>,
    pub(crate) volume: ArrayMut<'a>,
    pub(crate) store: Store,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

impl BackprojectionPlan {
    /// Chooses a kernel from the geometry, and allocates its packed copy.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid, precision: Precision) -> Result<Self> {
        Self::with_sampling(device, scan, grid, precision, &Sampling::Linear)
    }

    /// For any sampling but the linear one, the caller must have checked that the slices share their weights.
    pub fn with_sampling(
        device: &Device,
        scan: &Scan,
        grid: &Grid,
        precision: Precision,
        sampling: &Sampling,
    ) -> Result<Self> {
        Self::with_batches(device, (scan, grid), precision, sampling, FREE_PER_BATCH)
    }

    /// The same, with batches of one part in `free_per_batch` of the memory that is free.
    pub fn with_batches(
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        precision: Precision,
        sampling: &Sampling,
        free_per_batch: usize,
    ) -> Result<Self> {
        let [views, rows, columns] = scan.shape();
        let (most_views, most_bytes) = (256, (device.available_memory() / free_per_batch).min(4 << 30));
        // The gaps of a packed view outweigh a small one.
        let packed = (rows + cpu::strip::GAP) * (columns + cpu::strip::GAP);
        let view_bytes = size_of::<f32>() * (rows.max(grid.shape()[0]) * columns).max(packed / 8);
        let batch = (most_bytes / view_bytes).clamp(1, most_views.min(views));
        let (maps, sampling) = (scan.voxel_maps(grid), sampling.clone());
        let problem = Problem { maps, sampling, detector: [rows, columns], volume: grid.shape(), batch };
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &problem, precision)?)),
            None => Backend::Cpu(cpu::Plan::new(device, &problem)?),
        };
        Ok(Self { device: device.clone(), problem, region: None, backend })
    }

    /// Skips the blocks outside a region, which leaves anything in them until [`Self::clear_outside`].
    pub fn within(mut self, region: Region) -> Result<Self> {
        if let (Backend::Cuda(plan), Some(gpu)) = (&mut self.backend, self.device.gpu()) {
            self.device.in_threads(|| plan.restrict(gpu, &self.problem, &region))?;
        }
        Ok(Self { region: Some(Arc::new(region)), ..self })
    }

    /// The plan for these of the views, in this order. It shares this one's working memory.
    pub fn select(&self, views: &[usize]) -> Result<Self> {
        let Problem { maps, sampling, .. } = &self.problem;
        let (maps, sampling) = (views.iter().map(|&view| maps[view]).collect(), sampling.select(views));
        let problem = Problem { maps, sampling, ..self.problem };
        let backend = match &self.backend {
            Backend::Cpu(plan) => Backend::Cpu(plan.clone()),
            Backend::Cuda(plan) => Backend::Cuda(Box::new(plan.select(&self.device, &problem)?)),
        };
        Ok(Self { device: self.device.clone(), problem, region: self.region.clone(), backend })
    }

    /// Zeroes the voxels outside the region, if there is one.
    pub fn clear_outside(&self, volume: ArrayMut<'_>) -> Result<()> {
        volume.view().expect_shape("volume", self.problem.volume)?;
        match (&self.region, &self.backend) {
            (None, _) => Ok(()),
            (Some(region), Backend::Cuda(plan)) => plan.clear_outside(&self.device, region, volume),
            (Some(region), Backend::Cpu(_)) => {
                volume.into_host_view().map(|volume| self.device.in_threads(|| region.clear_outside(volume)))
            }
        }
    }

    /// How many views are best handed to [`Self::apply_views`] at a time.
    pub fn batch(&self) -> usize {
        self.problem.batch
    }

    /// The kernel that was chosen.
    pub fn kernel_name(&self) -> &str {
        match &self.backend {
            Backend::Cpu(plan) => plan.kernel_name(),
            Backend::Cuda(plan) => plan.kernel_name(),
        }
    }

    /// Backprojects a run of views. `projections` holds them alone, and both arrays are on the plan's device.
    pub fn apply_views(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        mut volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let Problem { detector: [rows, columns], batch, .. } = self.problem;
        if views.is_empty() || views.end > self.problem.maps.len() {
            return Err(Error::Invalid(format!(
                "{views:?} is not a run of the scan's {} views",
                self.problem.maps.len()
            )));
        }
        projections.expect_shape("projections", [views.len(), rows, columns])?;
        volume.view().expect_shape("volume", self.problem.volume)?;
        self.device.timed(Stage::Backproject, || {
            (0..views.len()).step_by(batch).try_for_each(|first| {
                let part = first..views.len().min(first + batch);
                let pass = Pass {
                    views: views.start + part.start..views.start + part.end,
                    projections: projections.part(part),
                    volume: volume.view_mut(),
                    store: if first == 0 { store } else { Store::Add },
                };
                match &self.backend {
                    Backend::Cpu(plan) => plan.apply(&self.device, &self.problem, self.region.as_deref(), pass),
                    Backend::Cuda(plan) => plan.apply(&self.device, &self.problem, pass),
                }
            })
        })
    }
}
