use std::ops::Range;

use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Stage, Store};
use radonite_geometry::{Grid, Scan};

use crate::{cpu, cuda};

/// Adds each view's bilinear sample, over the square of the voxel's depth, to every voxel of a grid.
///
/// Depth is 1 throughout a parallel beam; in a cone it runs from 0 at the source to 1 at the detector.
pub struct BackprojectionPlan {
    device: Device,
    problem: Problem,
    backend: Backend,
}

/// The sizes that every kernel needs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Problem {
    pub(crate) views: usize,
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
        let [views, rows, columns] = scan.shape();
        // Each batch costs a pass over the volume, and is held up to five times: staged twice, filtered, and packed.
        let (most_views, most_bytes) = (256, (device.available_memory() / 16).min(4 << 30));
        let view_bytes = size_of::<f32>() * rows.max(grid.shape()[0]) * columns;
        let batch = (most_bytes / view_bytes).clamp(1, most_views.min(views));
        let (problem, maps) =
            (Problem { views, detector: [rows, columns], volume: grid.shape(), batch }, scan.voxel_maps(grid));
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, problem, &maps, precision)?)),
            None => Backend::Cpu(cpu::Plan::new(device, problem, maps)?),
        };
        Ok(Self { device: device.clone(), problem, backend })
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
        if views.is_empty() || views.end > self.problem.views {
            return Err(Error::Invalid(format!("{views:?} is not a run of the scan's {} views", self.problem.views)));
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
                    Backend::Cpu(plan) => plan.apply(&self.device, pass),
                    Backend::Cuda(plan) => plan.apply(&self.device, pass),
                }
            })
        })
    }
}
