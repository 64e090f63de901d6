//! A helix: its views are rebinned to wedges, filtered as parallel ones, and backprojected with each voxel's shares.

use std::ops::Range;

use radonite_backprojector::{Clearing, MOST_VIEWS_PER_BATCH, Pulse, WedgePlan};
use radonite_device::{Array, ArrayMut, ArrayRef, Device, Error, Result, Scratch, Store, runs};
use radonite_filter::{FilterPlan, HalfAcquisition, Rebinning, RebinningPlan, tilt_warning, wedges_of};
use radonite_geometry::{Orbit, Scan, Setting, Vector, Warning, Wedge};

use super::watching::{briefly_filtered, watch_wedges};
use super::{FbpBuilder, Interpolation, Watch};
use crate::progress::report;

/// A helix's wedges, and what follows from them for a grid.
#[derive(Debug, Clone)]
pub(crate) struct Wedges {
    pub(crate) wedge: Wedge,
    /// Those that see the grid.
    pub(crate) views: Range<usize>,
    /// The most views that one of them is made from.
    pub(super) span: usize,
    pub(super) warnings: Vec<Warning>,
}

impl Wedges {
    /// A scan with the shape of those that see the grid, as the filter takes it.
    pub(crate) fn shape(&self, scan: &Scan) -> Scan {
        scan.with_views(self.wedge.shape, scan.views()[self.views.clone()].to_vec())
    }

    /// What each is multiplied by as it is filtered.
    pub(crate) fn weights(&self) -> impl Iterator<Item = f64> {
        self.views.clone().map(|view| self.wedge.gap(view) / self.wedge.steps[1])
    }

    /// What a batch takes of a device's budget, given the `[rows, columns]` of the detector.
    pub(super) fn working_bytes(&self, device: &Device, [rows, columns]: [usize; 2], batch: usize) -> usize {
        let (shape, held) = (self.wedge.shape, (batch + self.span) * rows * columns);
        size_of::<f32>() * (held + 2 * batch * shape[0] * shape[1]) + batch * WedgePlan::bytes_per_view(device, shape)
    }
}

impl FbpBuilder {
    /// `None` unless the scan is a helix.
    pub(crate) fn wedges(&self) -> Result<Option<Wedges>> {
        let (scan, grid, orbit) = (&self.scan, &self.grid, Orbit::fit(&self.scan));
        let Some(wedge) = wedges_of(scan, &orbit)? else { return Ok(None) };
        let choice = self.weighting.half_acquisition;
        let is_half = choice == HalfAcquisition::On
            || choice == HalfAcquisition::Auto && orbit.reach(scan).is_some_and(|reach| reach.is_one_sided());
        let refused = [
            (is_half, "a half acquisition, with the axis in an outer third of the detector; use a solver".to_owned()),
            (self.interpolation != Interpolation::Linear, format!("any {} but linear", Setting("interpolation"))),
            (
                self.weighting.row_center_shifts.is_some(),
                format!("{}; give detector_roll", Setting("row_center_shifts")),
            ),
        ];
        if let Some((_, what)) = refused.into_iter().find(|(is_asked, _)| *is_asked) {
            return Err(Error::unsupported(format!("on a helix, FBP cannot take {what}")));
        }
        let views = wedge.seeing(grid, &(0..grid.shape()[0]));
        if views.is_empty() {
            return Err(Error::OutsideBeam);
        }
        let ([_, height, width], [_, dy, dx]) = (grid.shape(), grid.voxel_size());
        let off_axis = orbit.flatten(Vector::from(grid.center_xyz()) - orbit.center).norm();
        let of_wedge = wedge.warnings(off_axis + (height as f64 * dy).max(width as f64 * dx) / 2.0);
        let doubts = [tilt_warning(scan, &orbit), Warning::source_inside_volume(scan, grid)].into_iter().flatten();
        Ok(Some(Wedges {
            span: views.clone().map(|view| wedge.sources(view).len()).max().unwrap_or(1),
            warnings: scan.warnings().iter().cloned().chain(doubts).chain(of_wedge).collect(),
            views,
            wedge,
        }))
    }
}

pub(super) struct Helical {
    device: Device,
    pub(super) warnings: Vec<Warning>,
    /// The wedges that see the grid, and for each the last view that it is made from.
    wedges: Range<usize>,
    last_sources: Vec<usize>,
    /// The views that they are made from.
    sources: Range<usize>,
    rebinning: RebinningPlan,
    filter: FilterPlan,
    backprojection: WedgePlan,
    pub(super) clearing: Option<Clearing>,
    batch: usize,
    /// The last views that were given, wrapping round; and a batch of wedges before and after filtering.
    shapes: [[usize; 3]; 3],
    buffers: Scratch<[Array; 3]>,
}

impl Helical {
    pub(super) fn new(settings: &FbpBuilder, wedges: Wedges) -> Result<Self> {
        const FREE_PER_BATCH: usize = 4;
        let (FbpBuilder { device, scan, grid, .. }, Wedges { wedge, views, .. }) = (settings, &wedges);
        let (detector @ [rows, columns], sources) = (scan.detector_shape(), wedge.all_sources(views));
        let room = device.available_memory() / FREE_PER_BATCH;
        let fitting =
            || (1..=MOST_VIEWS_PER_BATCH).rfind(|&batch| wedges.working_bytes(device, detector, batch) <= room);
        let batch = settings.batch.or_else(fitting).unwrap_or(1).clamp(1, MOST_VIEWS_PER_BATCH.min(views.len()));
        let made = [batch, wedge.shape[0], wedge.shape[1]];
        let plan = Self {
            device: device.clone(),
            wedges: views.clone(),
            last_sources: views.clone().map(|view| wedge.sources(view).end - 1).collect(),
            rebinning: RebinningPlan::new(device, Rebinning::wedges(scan, wedge))?,
            filter: FilterPlan::of_rows(device, &wedges.shape(scan), &settings.filter, wedges.weights())?,
            backprojection: WedgePlan::new(device, wedge, grid, settings.precision, batch)?,
            clearing: settings.region()?.map(|region| Clearing::new(device, region)).transpose()?,
            batch,
            shapes: [[sources.len().min(batch + wedges.span), rows, columns], made, made],
            buffers: Scratch::default(),
            sources,
            warnings: wedges.warnings,
        };
        plan.buffers.take(|| plan.allocate())?;
        Ok(plan)
    }

    pub(super) fn kernel_name(&self) -> &str {
        self.backprojection.kernel_name()
    }

    pub(super) fn run(
        &self,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        mut watch: Option<Watch<'_>>,
    ) -> Result<()> {
        let (buffers, first, all) =
            (&mut *self.buffers.take(|| self.allocate())?, self.sources.start, projections.shape()[0]);
        let (shape, is_watched) = (volume.shape(), watch.is_some());
        let mut tell =
            |views: usize| watch.iter_mut().try_for_each(|watch| report(watch, all * views / self.sources.len(), all));
        self.device.with_output(volume, Store::Set, |mut volume| {
            self.device.for_each_batch(projections.part(self.sources.clone()), self.batch, |part, projections| {
                let views = first + part.start..first + part.end;
                let work = |pulse: &Pulse| self.add_batch(views, projections, buffers, volume.view_mut(), pulse);
                if is_watched {
                    watch_wedges((&self.device, shape, part.len()), work, |done| tell(part.start + done))?;
                } else {
                    work(&Pulse::default())?;
                }
                tell(part.end)
            })
        })
    }

    /// The buffers keep the last views from one run to the next, so the plan serves one slab at a time.
    pub(super) fn add_run(&self, first_view: usize, projections: ArrayRef<'_>, mut volume: ArrayMut<'_>) -> Result<()> {
        let buffers = &mut *self.buffers.take(|| self.allocate())?;
        let needed = first_view.max(self.sources.start)..self.sources.end.min(first_view + projections.shape()[0]);
        for views in runs(needed.clone(), self.batch) {
            let own = projections.part(views.start - first_view..views.end - first_view);
            self.add_batch(views, own, buffers, volume.view_mut(), &Pulse::default())?;
        }
        Ok(())
    }

    /// Holds these views, and adds the wedges that they complete.
    fn add_batch(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        [held, rebinned, filtered]: &mut [Array; 3],
        mut volume: ArrayMut<'_>,
        pulse: &Pulse,
    ) -> Result<()> {
        if views.start == self.sources.start {
            self.device.prepare_to_add(volume.view_mut(), Store::Set)?;
        }
        let slot = (views.start - self.sources.start) % held.shape()[0];
        let fitting = views.len().min(held.shape()[0] - slot);
        for (part, slot) in
            [(0..fitting, slot), (fitting..views.len(), 0)].into_iter().filter(|(part, _)| !part.is_empty())
        {
            self.device.copy(projections.part(part.clone()), held.view_mut().part(slot..slot + part.len()))?;
        }
        let [first, end] = [views.start, views.end].map(|view| self.last_sources.partition_point(|&last| last < view));
        for run in runs(first..end, self.batch) {
            let [_, rows, columns] = filtered.shape();
            for part in runs(run.clone(), briefly_filtered(&self.device, rows * columns)) {
                pulse.check()?;
                let [mut rebinned, filtered] = [&mut *rebinned, &mut *filtered]
                    .map(|all| all.view_mut().part(part.start - run.start..part.end - run.start));
                let first_wedge = self.wedges.start + part.start;
                self.rebinning.apply(first_wedge, (self.sources.start, held.view()), rebinned.view_mut())?;
                self.filter.apply(part, rebinned.view(), filtered)?;
            }
            let wedges = self.wedges.start + run.start..self.wedges.start + run.end;
            self.backprojection.add(wedges, filtered.view().part(0..run.len()), volume.view_mut(), pulse)?;
        }
        self.clearing
            .as_ref()
            .filter(|_| views.end == self.sources.end)
            .map_or(Ok(()), |clearing| clearing.apply(volume))
    }

    /// Both arrays are on the device, and the projections are all the scan's.
    pub(super) fn add_transposed(&self, volume: ArrayRef<'_>, mut projections: ArrayMut<'_>) -> Result<()> {
        let ([_, rebinned, filtered], count) = (&mut *self.buffers.take(|| self.allocate())?, self.wedges.len());
        for run in runs(0..count, self.batch) {
            let wedges = self.wedges.start + run.start..self.wedges.start + run.end;
            rebinned.fill(0.0)?;
            filtered.fill(0.0)?;
            let [mut rebinned, mut filtered] =
                [&mut *rebinned, &mut *filtered].map(|all| all.view_mut().part(0..run.len()));
            self.backprojection.add_transposed(wedges.clone(), volume, filtered.view_mut())?;
            self.filter.add_transposed(run, filtered.view(), rebinned.view_mut())?;
            self.rebinning.add_transposed(wedges.start, rebinned.view(), (0, projections.view_mut()))?;
        }
        Ok(())
    }

    fn allocate(&self) -> Result<[Array; 3]> {
        let [held, rebinned, filtered] =
            self.shapes.map(|shape| Array::zeros_for(&self.device, "a helix's views", shape));
        Ok([held?, rebinned?, filtered?])
    }
}
