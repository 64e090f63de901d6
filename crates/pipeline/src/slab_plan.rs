//! A direct method, made ready for one slab.

use std::ops::Range;

use radonite_algorithms::{Fbp, FbpBuilder, Fourier, FourierBuilder, VolumeOfInterest};
use radonite_backprojector::FREE_PER_BATCH;
use radonite_backprojector::strip::GAP;
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result};
use radonite_geometry::{Grid, Scan, Warning};

use crate::crew::cpu_like;
use crate::{Algorithm, Method};

/// A plan takes no more views at once.
pub(crate) const MOST_VIEWS: usize = 256;

/// FBP sizes its own batches to this share of the memory that it finds free. A GPU's are fed from the device, with no
/// staging, and need to be large: each costs a pass over the slab.
fn free_per_batch(device: &Device) -> usize {
    if device.is_gpu() { 4 } else { FREE_PER_BATCH }
}

pub(crate) enum SlabPlan {
    Fbp(Box<Fbp>),
    Fourier(Box<Fourier>),
}

impl SlabPlan {
    /// For projections that hold these rows of the whole `scan`; `None` if no ray reaches these slices of the grid, or
    /// none of them is of interest.
    pub(crate) fn new(
        method: &Method,
        device: &Device,
        scan: &Scan,
        (grid, slices): (&Grid, &Range<usize>),
        rows: Range<usize>,
    ) -> Result<Option<Self>> {
        let slab = &grid.slices(slices.clone())?;
        let mut fbp = method.fbp(device, scan, slab);
        if let Some(interest) = &method.volume_of_interest {
            let Some(interest) = interest.in_slices(grid, slices)? else { return Ok(None) };
            fbp = fbp.volume_of_interest(interest);
        }
        let plan = match method.algorithm {
            _ if rows.is_empty() => return Ok(None),
            Algorithm::Fourier => method
                .fourier(device, scan, slab)
                .build()
                .and_then(|plan| Ok(Self::Fourier(plan.for_rows(rows)?.into()))),
            _ => fbp.build().and_then(|plan| Ok(Self::Fbp(plan.for_rows(rows)?.into()))),
        };
        match plan {
            // The rows have a margin, so a slab may be given some and yet fall on none.
            Err(Error::OutsideBeam) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Takes the views in rising runs. Fourier inversion takes them all in one.
    pub(crate) fn add_run(&self, first_view: usize, projections: ArrayRef<'_>, slab: ArrayMut<'_>) -> Result<()> {
        match self {
            Self::Fbp(plan) => plan.add_run(first_view, projections, slab),
            Self::Fourier(plan) => plan.run_into(projections, slab),
        }
    }
}

impl Method {
    fn fbp(&self, device: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder {
        let builder = Fbp::builder(device, scan, grid)
            .filter(self.filter.clone().unwrap_or_default())
            .precision(self.precision)
            .free_per_batch(free_per_batch(device))
            .interpolation(self.interpolation.unwrap_or_default())
            .half_acquisition(self.half_acquisition.unwrap_or_default());
        self.row_center_shifts.clone().into_iter().fold(builder, FbpBuilder::row_center_shifts)
    }

    fn fourier(&self, device: &Device, scan: &Scan, grid: &Grid) -> FourierBuilder {
        let builder = Fourier::builder(device, scan, grid)
            .filter(self.filter.clone().unwrap_or_default())
            .precision(self.precision)
            .gridding(self.gridding.unwrap_or_default())
            .half_acquisition(self.half_acquisition.unwrap_or_default());
        self.row_center_shifts.clone().into_iter().fold(builder, FourierBuilder::row_center_shifts)
    }

    /// Checks a direct method against the whole geometry. The plan is never run, so its memory is never touched.
    pub(crate) fn warnings(&self, like: &Device, scan: &Scan, grid: &Grid) -> Result<Vec<Warning>> {
        let view_bytes = 4 * scan.shape()[1].max(grid.shape()[0]) * scan.shape()[2];
        let device = cpu_like(like, (1 << 30) + 16 * view_bytes)?;
        Ok(self.fbp(&device, scan, grid).build()?.warnings().to_vec())
    }

    /// What must be free for the plan of a slab that falls on `rows`, and is fed `views` at a time.
    pub(crate) fn plan_bytes(
        &self,
        device: &Device,
        scan: &Scan,
        [slices, height, width]: [usize; 3],
        rows: usize,
        views: usize,
    ) -> usize {
        let [all_views, _, columns] = scan.shape();
        if self.algorithm == Algorithm::Fourier {
            // Filtered rows may be twice as wide as the detector, and transforms are rounded up to quick lengths.
            let period = (columns + columns.max(width) + 16) * 5 / 4;
            let oversampling = self.gridding.unwrap_or_default().checked_oversampling().unwrap_or(1.0);
            let grids = (3.0 * oversampling * oversampling).ceil() as usize;
            let pair_of_slices = 8 * (all_views * period + grids * (height + 8) * (width + 8));
            return 8 * all_views * rows * columns + 3 * pair_of_slices;
        }
        let mask = match &self.volume_of_interest {
            Some(VolumeOfInterest::Mask(mask)) => 3 * mask.dim().0.min(slices) * height * width,
            interest => 2 * usize::from(interest.is_some()) * height * width,
        };
        // Filtered and packed copies of a batch; and at least one view, padded.
        4 * columns * (free_per_batch(device) * views * rows.max(slices) + 4 * (rows + slices + 64))
            + mask
            + 4 * (rows + GAP) * (columns + GAP)
    }
}
