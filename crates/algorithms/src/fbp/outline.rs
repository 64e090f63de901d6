//! What is known of an FBP before it is built.

use radonite_backprojector::{BackprojectionPlan, MOST_VIEWS_PER_BATCH, slices_share_weights};
use radonite_device::{Device, Precision, Result};
use radonite_filter::FilterOutline;
use radonite_geometry::{Orbit, Warning};

use super::{FbpBuilder, VolumeOfInterest};

/// The doubts and the memory of an [`Fbp`](super::Fbp) for a grid or any slab of it, on arrays that are on its device.
#[derive(Debug, Clone)]
pub struct FbpOutline {
    device: Device,
    precision: Precision,
    filter: FilterOutline,
    slice: [usize; 2],
    shares_weights: bool,
    /// The slices of the mask that a volume of interest becomes: none, one for all, or one each.
    mask_slices: usize,
}

impl FbpBuilder {
    /// Makes every check that [`build`](Self::build) does, and allocates nothing on the device.
    #[doc(hidden)]
    pub fn outline(&self) -> Result<FbpOutline> {
        let filter = FilterOutline::new(&self.device, &self.scan, &self.grid, &self.filter, &self.weighting)?;
        self.sampling(&filter.filtered_scan)?;
        let [slices, height, width] = self.grid.shape();
        let mask_slices = match &self.interest {
            None => 0,
            Some(VolumeOfInterest::Box(_)) => 1,
            Some(VolumeOfInterest::FieldOfView) if Orbit::fit(&self.scan).axis.xy().norm() < 1e-7 => 1,
            Some(VolumeOfInterest::FieldOfView) => slices,
            Some(VolumeOfInterest::Mask(mask)) => mask.dim().0,
        };
        Ok(FbpOutline {
            device: self.device.clone(),
            precision: self.precision,
            shares_weights: slices_share_weights(&filter.filtered_scan.voxel_maps(&self.grid), self.grid.shape()),
            filter,
            slice: [height, width],
            mask_slices,
        })
    }
}

impl FbpOutline {
    /// As [`Fbp::warnings`](super::Fbp::warnings).
    pub fn warnings(&self) -> &[Warning] {
        &self.filter.warnings
    }

    /// The same with a mask of this many slices, which need not be in memory yet.
    #[must_use]
    pub fn with_mask(self, mask_slices: usize) -> Self {
        Self { mask_slices, ..self }
    }

    /// The most that it takes on its device for this many slices, which fall on `rows`, in batches of this many views.
    pub fn on_device(&self, slices: usize, rows: usize, batch: usize) -> usize {
        // The builder's, the region's, and one on its way to either.
        const COPIES_OF_MASK: usize = 3;
        let ([views, _, columns], [height, width]) = (self.filter.filtered_scan.shape(), self.slice);
        let batch = batch.min(views).min(MOST_VIEWS_PER_BATCH);
        let filtered = size_of::<f32>() * batch * rows * columns;
        let packed = BackprojectionPlan::memory(
            &self.device,
            [views, rows, columns],
            [slices, height, width],
            batch,
            Some(self.precision),
            self.shares_weights,
        );
        let wanted_blocks = self.mask_slices.min(1) * slices.div_ceil(4) * height.div_ceil(16) * width.div_ceil(16);
        self.filter.memory
            + filtered
            + packed
            + COPIES_OF_MASK * self.mask_slices.min(slices) * height * width
            + wanted_blocks
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn on_host(&self) -> usize {
        self.filter.host_memory + BackprojectionPlan::host_memory(&self.device, self.filter.filtered_scan.shape()[0])
    }
}
