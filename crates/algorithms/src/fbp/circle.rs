//! Views that turn in one plane.

use std::ops::Range;

use radonite_backprojector::{BackprojectionPlan, Sampling, slices_share_weights};
use radonite_device::{Array, ArrayMut, ArrayRef, Device, Error, Result, Scratch, Store};
use radonite_filter::FilterPlan;
use radonite_geometry::Scan;

use super::watching::{Source, Step};
use super::{FbpBuilder, Interpolation, Watch};
use crate::progress::report;

pub(super) struct Circle {
    pub(super) device: Device,
    pub(super) filter: FilterPlan,
    pub(super) backprojection: BackprojectionPlan,
    pub(super) filtered: Scratch<Array>,
    /// A batch as it is filtered, and as it is packed.
    pub(super) filtered_members: Scratch<[Array; 2]>,
}

impl FbpBuilder {
    pub(super) fn sampling(&self, filtered: &Scan) -> Result<Sampling> {
        let steps = match self.interpolation {
            Interpolation::Linear => return Ok(Sampling::Linear),
            Interpolation::Nearest => 1,
            Interpolation::OversampledNearest => 4,
        };
        if slices_share_weights(&filtered.voxel_maps(&self.grid), self.grid.shape()) {
            return Ok(Sampling::Snapped(steps));
        }
        Err(Error::unsupported("nearest interpolation needs a parallel beam whose rays lie in the slices; use linear"))
    }
}

impl Circle {
    pub(super) fn new(settings: &FbpBuilder) -> Result<Self> {
        let FbpBuilder { device, scan, grid, .. } = settings;
        let filter = FilterPlan::with_weighting(device, scan, grid, &settings.filter, &settings.weighting)?;
        let (geometry, sampling) = ((filter.filtered_scan(), grid), settings.sampling(filter.filtered_scan())?);
        let mut backprojection =
            BackprojectionPlan::with_sampling(device, geometry, settings.precision, &sampling, settings.batch)?;
        if let Some(region) = settings.region()? {
            backprojection = backprojection.within(region)?;
        }
        let (filtered, filtered_members) = Default::default();
        let plan = Self { device: device.clone(), filter, backprojection, filtered, filtered_members };
        plan.filtered.take(|| plan.allocate())?;
        Ok(plan)
    }

    pub(super) fn run(
        &self,
        projections: ArrayRef<'_>,
        mut volume: ArrayMut<'_>,
        mut watch: Option<Watch<'_>>,
    ) -> Result<()> {
        let mut filtered = self.filtered.take(|| self.allocate())?;
        let must_travel = self.device.is_gpu() && volume.view().host_slice().is_ok();
        let mut resident =
            must_travel.then(|| Array::zeros_for(&self.device, "the result on the GPU", volume.shape())).transpose()?;
        let all_views = projections.shape()[0];
        self.device.for_each_batch(projections, self.backprojection.batch_for(projections), |views, projections| {
            match &mut resident {
                Some(resident) if views.end == all_views => {
                    let (mut filtered, store) = (
                        filtered.view_mut().part(0..views.len()),
                        if views.start == 0 { Store::Set } else { Store::Add },
                    );
                    self.filter.apply(views.clone(), projections, filtered.view_mut())?;
                    let volumes = (resident.view_mut(), volume.view_mut());
                    self.backprojection.finish_into(views.clone(), filtered.view(), volumes, store)?;
                }
                resident => {
                    let volume = resident.as_mut().map_or(volume.view_mut(), Array::view_mut);
                    self.step(views.clone(), projections, filtered.view_mut())
                        .run(volume, watch.as_mut().map(|watch| watch as Watch<'_>))?;
                }
            }
            watch.iter_mut().try_for_each(|watch| report(watch, views.end, all_views))
        })?;
        if must_travel { Ok(()) } else { self.backprojection.clear_outside(volume) }
    }

    /// Adds the views from `first_view` on; view 0 overwrites instead. Both arrays are on the device.
    pub(super) fn add_run(&self, first_view: usize, projections: ArrayRef<'_>, mut volume: ArrayMut<'_>) -> Result<()> {
        let mut filtered = self.filtered.take(|| self.allocate())?;
        self.device.for_each_batch(projections, self.backprojection.batch(), |part, projections| {
            let views = first_view + part.start..first_view + part.end;
            self.step(views, projections, filtered.view_mut()).run(volume.view_mut(), None)
        })?;
        let is_last = first_view + projections.shape()[0] == self.filter.filtered_scan().shape()[0];
        if is_last { self.backprojection.clear_outside(volume) } else { Ok(()) }
    }

    fn step<'a>(&'a self, views: Range<usize>, projections: ArrayRef<'a>, scratch: ArrayMut<'a>) -> Step<'a> {
        let (source, all_views) =
            (Source::Raw(&self.filter, projections, scratch), self.filter.filtered_scan().shape()[0]);
        Step { device: &self.device, backprojection: &self.backprojection, views, all_views, source }
    }

    pub(super) fn allocate(&self) -> Result<Array> {
        let [_, rows, columns] = self.filter.filtered_scan().shape();
        Array::zeros_for(&self.device, "filtered projections", [self.backprojection.longest_batch(), rows, columns])
    }
}
