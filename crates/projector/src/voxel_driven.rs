//! Backprojection through the voxel-driven kernels: each pixel is weighed, and each voxel then gathers.
//!
//! That approximates the adjoint in any geometry, and is the adjoint itself where the rows share their weights.

use std::sync::OnceLock;

use radonite_backprojector::{BackprojectionPlan, Sampling};
use radonite_device::{Array, ArrayMut, ArrayRef, Device, Result, Scratch, Store};
use radonite_geometry::{Beam, Vector, View};

use crate::path::dominant_axis;
use crate::rays::{OverDetector, Problem, offsets, subviews};
use crate::settings::Settings;
use crate::{cpu, cuda};

pub(crate) struct VoxelDriven {
    device: Device,
    /// Holds all views once for each pass.
    plan: BackprojectionPlan,
    passes: usize,
    detector: [usize; 2],
    /// A pixel is multiplied by this vector's length, and by `scale`.
    gains: Vec<OverDetector>,
    scale: f32,
    gpu_gains: Option<cuda::Gains>,
    weighed: Scratch<Array>,
}

impl VoxelDriven {
    /// A voxel's weights in one view add up to its volume times the density of the rays that cross it.
    pub(crate) fn approximate(settings: &Settings) -> Result<Self> {
        let &Settings { ref device, ref scan, ref grid, precision, scale, batch, .. } = settings;
        let supersampling = settings.voxel_supersampling;
        let ([dz, dy, dx], beam) = (grid.voxel_size(), scan.beam());
        let is_flat = scan.detector_shape()[0] == 1 && grid.shape()[0] == 1;
        let gain = |view: &View| {
            // A single slice meets a single row once, however thick it is.
            let dz = if is_flat { view.v.norm() * scan.scale_at(view, Vector::zeros()) } else { dz };
            let first = view.ray(beam, view.pixel(scan.detector_shape(), 0.0, 0.0));
            let density = dx * dy * dz / view.u.cross(&view.v).dot(&first).abs();
            let spread = if beam == Beam::Cone { density } else { 0.0 };
            OverDetector { first: density * first, per_column: spread * view.u, per_row: spread * view.v }
        };
        let mut views = Vec::new();
        for z in offsets(supersampling, grid.shape()[0] == 1) {
            for (y, x) in offsets(supersampling, false).flat_map(|y| offsets(supersampling, false).map(move |x| (y, x)))
            {
                let shift = Vector::new(x * dx, y * dy, z * dz);
                let source_shift = if beam == Beam::Cone { shift } else { Vector::zeros() };
                let moved =
                    |view: &View| View { source: view.source - source_shift, detector: view.detector - shift, ..*view };
                views.extend(scan.views().iter().map(moved));
            }
        }
        let passes = views.len() / scan.views().len();
        let shifted = scan.with_views(scan.detector_shape(), views);
        let plan = BackprojectionPlan::with_sampling(device, (&shifted, grid), precision, &Sampling::Linear, batch)?;
        let gains = scan.views().iter().map(gain).collect();
        Self::new(device, plan, (passes, scan.detector_shape()), gains, scale / passes as f32)
    }

    /// A voxel lies under a hat that is one voxel wide across the ray's slab, whichever axis that is.
    pub(crate) fn exact(settings: &Settings, problem: &Problem) -> Result<Self> {
        let &Settings { ref device, ref scan, ref grid, precision, batch, .. } = settings;
        let supersampling = settings.detector_supersampling;
        let detector = scan.detector_shape();
        let pass = |pass| scan.views().iter().filter_map(move |view| subviews(view, detector, supersampling).nth(pass));
        let passes = scan.with_views(detector, (0..problem.subrays).flat_map(pass).collect());
        let (mut gains, mut hats) = (Vec::new(), Vec::new());
        for (rays, map) in problem.subray(0).zip(passes.voxel_maps(grid)) {
            let (direction, slab) = (rays.direction.first, dominant_axis(&rays.direction.first));
            let first = direction.component_mul(&problem.voxel_size) / direction[slab];
            gains.push(OverDetector { first, per_column: Vector::zeros(), per_row: Vector::zeros() });
            hats.push([map.row[2].abs(), map.column[1 - slab].abs()]);
        }
        let sampling = Sampling::Hats(hats.repeat(problem.subrays));
        let plan = BackprojectionPlan::with_sampling(device, (&passes, grid), precision, &sampling, batch)?;
        Self::new(device, plan, (problem.subrays, detector), gains, problem.scale)
    }

    fn new(
        device: &Device,
        plan: BackprojectionPlan,
        (passes, detector): (usize, [usize; 2]),
        gains: Vec<OverDetector>,
        scale: f32,
    ) -> Result<Self> {
        let gpu_gains = device.gpu().map(|gpu| cuda::Gains::new(gpu, &gains)).transpose()?;
        Ok(Self {
            device: device.clone(),
            plan,
            passes,
            detector,
            gains,
            scale,
            gpu_gains,
            weighed: Scratch::default(),
        })
    }

    /// The same for some of the views, sharing this one's working memory.
    pub(crate) fn select(&self, views: &[usize]) -> Result<Self> {
        let in_pass = |pass: usize| views.iter().map(move |view| pass * self.gains.len() + view);
        let plan = self.plan.select(&(0..self.passes).flat_map(in_pass).collect::<Vec<_>>())?;
        let gains = views.iter().map(|&view| self.gains[view]).collect();
        let selected = Self::new(&self.device, plan, (self.passes, self.detector), gains, self.scale)?;
        Ok(Self { weighed: self.weighed.clone(), ..selected })
    }

    pub(crate) fn kernel_name(&self) -> &str {
        self.plan.kernel_name()
    }

    /// The volume is on the device; the projections may be in host memory.
    pub(crate) fn apply(&self, projections: ArrayRef<'_>, mut volume: ArrayMut<'_>, mut store: Store) -> Result<()> {
        let (device, batch, [rows, columns]) = (&self.device, self.plan.longest_batch(), self.detector);
        let mut weighed =
            self.weighed.take(|| Array::zeros_for(device, "weighed projections", [batch, rows, columns]))?;
        device.for_each_batch(projections, self.plan.batch_for(projections), |views, projections| {
            let mut weighed = weighed.view_mut().part(0..views.len());
            match &self.gpu_gains {
                Some(gains) => gains.weigh(device, views.start, self.scale, projections, weighed.view_mut())?,
                None => cpu::weigh(device, &self.gains[views.clone()], self.scale, projections, weighed.view_mut())?,
            }
            for first in (0..self.passes).map(|pass| pass * self.gains.len()) {
                self.plan.apply_views(
                    first + views.start..first + views.end,
                    weighed.view(),
                    volume.view_mut(),
                    store,
                )?;
                store = Store::Add;
            }
            Ok(())
        })
    }

    pub(crate) fn release_memory(&self) {
        self.weighed.release();
        self.plan.release_memory();
    }
}

/// Two threads may both build it. Waiting for the other could deadlock under rayon.
pub(crate) fn built_once<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| build().map(|built| cell.get_or_init(|| built)), Ok)
}
