//! FBP in two parts: views that are filtered once, and backprojected onto any grid.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::Array3;
use radonite_backprojector::{BackprojectionPlan, MOST_VIEWS_PER_BATCH, WedgePlan};
use radonite_device::{Array, ArrayMut, ArrayRef, Error, Result, Store, host_array, runs};
use radonite_filter::{FilterPlan, Rebinning, RebinningPlan, Weighting};
use radonite_geometry::{Grid, Scan, Setting, Shadows, View, Warning, Wedge};

use super::watching::{Source, Step, watch_wedges};
use super::{FbpBuilder, Watch, Wedges};
use crate::progress::{Progress, report};

/// The views that are filtered at once.
const BATCH: usize = 32;

/// Weighted and filtered views, kept on a device. Made by [`FbpBuilder::filter_views`]; clones share them.
///
/// ```
/// # use {radonite_algorithms::Fbp, radonite_device::Device};
/// # use radonite_geometry::{Angle, Detector, Ellipsoid, Grid, Isometry, Phantom, Scan};
/// let scan = Scan::parallel(Detector::new(32, 32), Angle::evenly(60, Angle::degrees(180.0))).build()?;
/// let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 10.0, 0.5)?]).project(&scan)?;
/// let filtered = Fbp::builder(&Device::auto()?, &scan, &scan.default_grid()).filter_views(projections.view().try_into()?)?;
/// let oblique = Grid::new([1, 32, 32], [1.0; 3])?.moved(&Isometry::turn([1.0, 1.0, 0.0], Angle::degrees(40.0))?)?;
/// assert!((filtered.backproject(&oblique)?[[0, 16, 16]] - 0.5).abs() < 0.01);
/// # Ok::<(), radonite_device::Error>(())
/// ```
#[derive(Clone)]
pub struct Filtered {
    settings: FbpBuilder,
    views: Arc<Array>,
    geometry: Geometry,
    warnings: Vec<Warning>,
}

/// That of the filtered views.
#[derive(Clone)]
enum Geometry {
    Views(Scan),
    Wedges(Box<Wedge>),
}

impl FbpBuilder {
    /// Does only the first half of FBP, on every row, whatever the grid. The projections may lie anywhere.
    pub fn filter_views(&self, projections: ArrayRef<'_>) -> Result<Filtered> {
        let FbpBuilder { device, given: scan, filter, .. } = self;
        let grid = &if self.scan == *scan { self.grid } else { scan.default_grid() };
        projections.expect_shape("projections", scan.shape())?;
        if self.interest.is_some() {
            return Err(Error::Invalid(
                "a volume of interest belongs to one grid, so it has no use in kept views".into(),
            ));
        }
        let allocate = |shape| Array::zeros_for(device, "filtered projections", shape);
        let Some(wedges) = FbpBuilder { scan: scan.clone(), grid: *grid, ..self.clone() }.wedges()? else {
            let weighting = Weighting { keeps_all_rows: true, ..self.weighting.clone() };
            let plan = FilterPlan::with_weighting(device, scan, grid, filter, &weighting)?;
            let mut all = allocate(plan.filtered_scan().shape())?;
            device.for_each_batch(projections, BATCH, |views, raw| {
                plan.apply(views.clone(), raw, all.view_mut().part(views))
            })?;
            let (geometry, warnings) = (Geometry::Views(plan.filtered_scan().clone()), plan.warnings().into());
            return Ok(Filtered { settings: self.clone(), views: all.into(), geometry, warnings });
        };
        let wedges = Wedges { views: wedges.wedge.views.clone(), ..wedges };
        let (shape, first) = (wedges.shape(scan), wedges.views.start);
        let ([count, rows, columns], rebinning) =
            (shape.shape(), RebinningPlan::new(device, Rebinning::wedges(scan, &wedges.wedge))?);
        let plan = FilterPlan::of_rows(device, &shape, filter, wedges.weights())?;
        let (mut all, mut rebinned) = (allocate(shape.shape())?, allocate([BATCH, rows, columns])?);
        device.with_input(projections, |projections| {
            runs(0..count, BATCH).try_for_each(|run| {
                let mut rebinned = rebinned.view_mut().part(0..run.len());
                rebinning.apply(first + run.start, (0, projections), rebinned.view_mut())?;
                plan.apply(run.clone(), rebinned.view(), all.view_mut().part(run))
            })
        })?;
        Ok(Filtered {
            settings: self.clone(),
            views: all.into(),
            geometry: Geometry::Wedges(wedges.wedge.into()),
            warnings: wedges.warnings,
        })
    }
}

impl Filtered {
    /// `[view, row, column]`. They are wider than the detector where its rows were extended or moved, and a helix's are
    /// rebinned to parallel wedges.
    pub fn views(&self) -> &Array {
        &self.views
    }

    /// What may spoil a reconstruction.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The same views with the axis this many columns further on, at no cost. The weights stay those of the scan's own
    /// centre, which matters in a half acquisition.
    pub fn with_center_shift(&self, columns: f64) -> Result<Self> {
        let Geometry::Views(scan) = &self.geometry else {
            return Err(Error::unsupported(format!(
                "a helix's views must be filtered again for another {}",
                Setting("center")
            )));
        };
        if !(0.0..=scan.shape()[2] as f64).contains(&columns.abs()) {
            return Err(Error::Invalid(format!(
                "the centre's shift must be within the detector's width, but is {columns}"
            )));
        }
        let views = scan.views().iter().map(|view: &View| view.moved_by(0.0, -columns)).collect();
        Ok(Self { geometry: Geometry::Views(scan.with_views(scan.detector_shape(), views)), ..self.clone() })
    }

    /// What FBP gives on this grid, in host memory.
    pub fn backproject(&self, grid: &Grid) -> Result<Array3<f32>> {
        let mut volume = host_array("the volume", grid.shape())?;
        self.backproject_watched(grid, volume.view_mut().try_into()?, |_| ControlFlow::Continue(()))?;
        Ok(volume)
    }

    /// The same into an array that lies anywhere, calling `watch` as [`Fbp::run_watched`](super::Fbp::run_watched) does.
    pub fn backproject_watched(
        &self,
        grid: &Grid,
        volume: ArrayMut<'_>,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        volume.view().expect_shape("volume", grid.shape())?;
        self.settings.device.with_output(volume, Store::Set, |volume| match &self.geometry {
            Geometry::Views(scan) => self.add_views(scan.with_upright(grid), volume, &mut watch),
            Geometry::Wedges(wedge) => self.add_wedges(wedge, grid, volume, &mut watch),
        })
    }

    fn add_views(&self, (scan, grid): (Scan, Grid), mut volume: ArrayMut<'_>, watch: Watch<'_>) -> Result<()> {
        let (device, [all_views, all_rows, columns]) = (&self.settings.device, scan.shape());
        let rows = Shadows::rows_of_grid(&scan, &grid);
        if rows.is_empty() {
            return Err(Error::OutsideBeam);
        }
        // A thin slab would spend its time packing rows that it never reads.
        let rows = if 2 * rows.len() < all_rows { rows } else { 0..all_rows };
        let (settings, scan) = (FbpBuilder { grid, ..self.settings.clone() }, scan.window(0..all_views, &rows));
        let plan = BackprojectionPlan::with_sampling(
            device,
            (&scan, &grid),
            settings.precision,
            &settings.sampling(&scan)?,
            settings.batch,
        )?;
        for views in runs(0..all_views, plan.batch()) {
            let band = (rows.len() < all_rows)
                .then(|| self.views.region([views.clone(), rows.clone(), 0..columns]))
                .transpose()?;
            let source = Source::Filtered(band.as_ref().map_or(self.views.view().part(views.clone()), Array::view));
            Step { device, backprojection: &plan, views: views.clone(), all_views, source }
                .run(volume.view_mut(), Some(&mut *watch))?;
            report(watch, views.end, all_views)?;
        }
        Ok(())
    }

    fn add_wedges(&self, wedge: &Wedge, grid: &Grid, mut volume: ArrayMut<'_>, watch: Watch<'_>) -> Result<()> {
        let (device, views) = (&self.settings.device, wedge.seeing(grid, &(0..grid.shape()[0])));
        if views.is_empty() {
            return Err(Error::OutsideBeam);
        }
        let batch = if device.is_gpu() { MOST_VIEWS_PER_BATCH } else { BATCH }.min(views.len());
        let plan = WedgePlan::new(device, wedge, grid, self.settings.precision, batch)?;
        device.prepare_to_add(volume.view_mut(), Store::Set)?;
        for run in runs(views.clone(), batch) {
            let filtered = self.views.view().part(run.start - wedge.views.start..run.end - wedge.views.start);
            watch_wedges(
                (device, grid.shape(), run.len()),
                |pulse| plan.add(run.clone(), filtered, volume.view_mut(), pulse),
                |done| report(watch, run.start - views.start + done, views.len()),
            )?;
            report(watch, run.end - views.start, views.len())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Filtered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "filtered views {:?} on {}", self.views.shape(), self.settings.device)
    }
}
