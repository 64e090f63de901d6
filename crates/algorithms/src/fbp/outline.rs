//! What is known of an FBP before it is built.

use radonite_backprojector::{BackprojectionPlan, MOST_VIEWS_PER_BATCH, WedgePlan, slices_share_weights};
use radonite_device::{Device, Precision, Result};
use radonite_filter::{FilterOutline, Rebinning};
use radonite_geometry::{Orbit, Warning};

use super::helical::Wedges;
use super::{FbpBuilder, VolumeOfInterest};

/// The doubts and the memory of an [`Fbp`](super::Fbp) for a grid or any slab of it, on arrays that are on its device.
#[derive(Debug, Clone)]
pub struct FbpOutline {
    device: Device,
    precision: Precision,
    filter: FilterOutline,
    wedges: Option<Wedges>,
    /// The shape of the projections.
    measured: [usize; 3],
    slice: [usize; 2],
    shares_weights: bool,
    /// The slices of the mask that a volume of interest becomes: none, one for all, or one each.
    mask_slices: usize,
}

impl FbpBuilder {
    /// Makes every check that [`build`](Self::build) does, and allocates nothing on the device.
    #[doc(hidden)]
    pub fn outline(&self) -> Result<FbpOutline> {
        let (device, wedges) = (&self.device, self.wedges()?);
        let filter = match &wedges {
            Some(wedges) => FilterOutline::of_rows(device, &wedges.shape(&self.scan), &self.filter)?,
            None => FilterOutline::new(device, &self.scan, &self.grid, &self.filter, &self.weighting)?,
        };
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
            shares_weights: wedges.is_none()
                && slices_share_weights(&filter.filtered_scan.voxel_maps(&self.grid), self.grid.shape()),
            wedges,
            measured: self.scan.shape(),
            filter,
            slice: [height, width],
            mask_slices,
        })
    }
}

impl FbpOutline {
    /// As [`Fbp::warnings`](super::Fbp::warnings).
    pub fn warnings(&self) -> &[Warning] {
        self.wedges.as_ref().map_or(&self.filter.warnings, |wedges| &wedges.warnings)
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
        let masks = COPIES_OF_MASK * self.mask_slices.min(slices) * height * width;
        if let Some(wedges) = &self.wedges {
            let working = wedges.working_bytes(&self.device, [self.measured[1], self.measured[2]], batch);
            return self.filter.memory
                + working
                + masks
                + if self.device.is_gpu() { self.wedge_tables(slices) } else { 0 };
        }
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
        self.filter.memory + self.filter.working_memory(batch, rows) + filtered + packed + masks + wanted_blocks
    }

    fn wedge_tables(&self, slices: usize) -> usize {
        let ([views, ..], [.., columns]) = (self.measured, self.filter.filtered_scan.shape());
        Rebinning::table_bytes(views, columns) + WedgePlan::table_bytes(views, slices)
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn on_host(&self) -> usize {
        let of_wedges = 2 * self.wedge_tables(0) + self.device.threads() * WedgePlan::BYTES_PER_THREAD;
        let of_wedges = if self.wedges.is_some() { of_wedges } else { 0 };
        self.filter.host_memory
            + of_wedges
            + BackprojectionPlan::host_memory(&self.device, self.filter.filtered_scan.shape()[0])
    }
}
