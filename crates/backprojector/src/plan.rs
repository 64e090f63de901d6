use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView4, ArrayViewMut4};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Stage, Store, batch_size};
use radonite_geometry::{Beam, Grid, Scan};

use crate::problem::{Finished, Pass, Problem};
use crate::{Clearing, Pulse, Region, Sampling, cpu, cuda};

/// Each batch costs a pass over the volume, which is little beside this many views.
pub const MOST_VIEWS_PER_BATCH: usize = 256;

/// Unless it is told its size, a batch takes one part in this many of the memory that is free. It is held up to five
/// times: staged twice, filtered, and packed.
const FREE_PER_BATCH: usize = 16;
const MOST_BYTES_PER_BATCH: usize = 4 << 30;

/// A GPU backprojects a parallel beam so quickly that a pass over a volume which its cache cannot hold costs as much as
/// 30 views.
const UNCACHED_VOXELS: usize = 1 << 24;
const LONG_BATCH_VIEWS: usize = 1024;
const LONG_BATCH_BYTES: usize = 1 << 30;

/// Adds each view's bilinear sample, over the square of the voxel's depth, to every voxel of a grid.
///
/// Depth is 1 throughout a parallel beam; in a cone it runs from 0 at the source to 1 at the detector.
pub struct BackprojectionPlan {
    device: Device,
    problem: Problem,
    region: Option<Arc<Clearing>>,
    backend: Backend,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

impl BackprojectionPlan {
    /// Chooses a kernel from the geometry, and allocates its packed copy.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid, precision: Precision) -> Result<Self> {
        Self::with_sampling(device, (scan, grid), precision, &Sampling::Linear, None)
    }

    /// For any sampling but the linear one, the caller must have checked that the slices share their weights.
    ///
    /// `batch` is the most views to pack at once; without it, that follows the memory that is free.
    pub fn with_sampling(
        device: &Device,
        (scan, grid): (&Scan, &Grid),
        precision: Precision,
        sampling: &Sampling,
        batch: Option<usize>,
    ) -> Result<Self> {
        let [views, rows, columns] = scan.shape();
        // The gaps of a packed view outweigh a small one.
        let packed = (rows + cpu::strip::GAP) * (columns + cpu::strip::GAP);
        let view_bytes = size_of::<f32>() * (rows.max(grid.shape()[0]) * columns).max(packed / 8);
        let is_large = grid.shape().iter().product::<usize>() >= UNCACHED_VOXELS;
        let may_be_long = batch.is_none() && device.is_gpu() && scan.beam() == Beam::Parallel && is_large;
        let long = if may_be_long { LONG_BATCH_BYTES / view_bytes } else { 0 };
        let most = long.clamp(MOST_VIEWS_PER_BATCH, LONG_BATCH_VIEWS).min(views);
        let batch = batch.unwrap_or_else(|| device.available_memory() / FREE_PER_BATCH / view_bytes);
        let batch = batch.min(MOST_BYTES_PER_BATCH / view_bytes).clamp(1, most);
        let (maps, sampling) = (scan.voxel_maps(grid), sampling.clone());
        let problem = Problem { maps, sampling, detector: [rows, columns], volume: grid.shape(), batch };
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &problem, precision)?)),
            None => Backend::Cpu(cpu::Plan::new(device, &problem)?),
        };
        Ok(Self { device: device.clone(), problem, region: None, backend })
    }

    /// The most that a plan for these `[views, rows, columns]` and this volume takes of its device's budget,
    /// in this precision or else in either. `shares_weights` is what `slices_share_weights` says of the whole grid.
    pub fn memory(
        device: &Device,
        [views, rows, columns]: [usize; 3],
        volume: [usize; 3],
        batch: usize,
        precision: Option<Precision>,
        shares_weights: bool,
    ) -> usize {
        let batch = batch.min(views).min(MOST_VIEWS_PER_BATCH);
        match device.gpu() {
            Some(_) => cuda::memory([views, rows, columns], volume[0], batch, precision),
            None => batch * cpu::bytes_per_view(device.simd(), [rows, columns], volume[0], shares_weights),
        }
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn host_memory(device: &Device, views: usize) -> usize {
        let threads = if device.is_gpu() { 0 } else { device.threads() };
        2 * views * size_of::<radonite_geometry::VoxelMap>() + threads * cpu::BYTES_PER_THREAD
    }

    /// Skips the blocks outside a region, which leaves anything in them until [`Self::clear_outside`].
    pub fn within(mut self, region: Region) -> Result<Self> {
        if let (Backend::Cuda(plan), Some(gpu)) = (&mut self.backend, self.device.gpu()) {
            self.device.in_threads(|| plan.restrict(gpu, &self.problem, &region))?;
        }
        Ok(Self { region: Some(Clearing::new(&self.device, region)?.into()), ..self })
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
        self.region.as_ref().map_or(Ok(()), |clearing| clearing.apply(volume))
    }

    /// How many views are best handed to [`Self::apply_views`] at a time.
    pub fn batch(&self) -> usize {
        self.problem.batch.min(MOST_VIEWS_PER_BATCH)
    }

    /// The same for views that are on the device already, so that nothing waits for them.
    pub fn longest_batch(&self) -> usize {
        self.problem.batch
    }

    /// The one of the two that suits these views.
    pub fn batch_for(&self, projections: ArrayRef<'_>) -> usize {
        if projections.host_slice().is_ok() { self.batch() } else { self.longest_batch() }
    }

    /// The kernel that was chosen.
    pub fn kernel_name(&self) -> &str {
        match &self.backend {
            Backend::Cpu(plan) => plan.kernel_name(),
            Backend::Cuda(plan) => plan.kernel_name(),
        }
    }

    /// How many volumes [`Self::add_members`] takes side by side; `None` if this many are as quick one after another.
    pub fn members_at_once(&self, members: usize) -> Option<usize> {
        /// With fewer members most lanes would idle, and in a thicker volume the kernels share weights among its slices.
        const FEWEST_MEMBERS: usize = 4;
        const THIN: usize = 8;
        let lanes = if self.device.is_gpu() { cuda::members::MEMBERS } else { self.device.simd().lanes() };
        let Problem { volume, sampling, .. } = &self.problem;
        (members >= FEWEST_MEMBERS && volume[0] <= THIN && *sampling == Sampling::Linear).then_some(lanes)
    }

    /// Adds up to a batch of views to each of several volumes, which `volumes` holds one after another, as `projections`
    /// does their views. `packed` is working memory for those views of [`Self::members_at_once`] volumes.
    pub fn add_members(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        packed: ArrayMut<'_>,
        volumes: ArrayMut<'_>,
    ) -> Result<()> {
        let Problem { detector: [rows, columns], volume: shape @ [nz, ny, nx], ref maps, .. } = self.problem;
        let members = batch_size((volumes.view(), shape), (projections, [views.len(), rows, columns]))?;
        let lanes = self
            .members_at_once(usize::MAX)
            .filter(|&lanes| members <= lanes && views.len() <= self.batch() && views.end <= maps.len());
        let lanes =
            lanes.ok_or_else(|| Error::Invalid(format!("{views:?} of {members} volumes cannot go side by side")))?;
        packed.view().expect_shape("packed batch", [lanes * views.len(), rows, columns])?;
        self.device.timed(Stage::Backproject, || match &self.backend {
            Backend::Cuda(plan) => plan.add_members(&self.device, &self.problem, views, (projections, packed), volumes),
            Backend::Cpu(_) => {
                let images = ArrayView4::from_shape((members, views.len(), rows, columns), projections.host_slice()?);
                let volumes = ArrayViewMut4::from_shape((members, nz, ny, nx), volumes.into_host_slice()?);
                let (Ok(images), Ok(volumes), packed) = (images, volumes, packed.into_host_slice()?) else {
                    return Err(Error::NotContiguous);
                };
                self.device.in_threads(|| cpu::members::add(self.device.simd(), &maps[views], images, packed, volumes));
                Ok(())
            }
        })
    }

    /// Backprojects a run of views. `projections` holds them alone, and both arrays are on the plan's device.
    pub fn apply_views(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        self.apply(views, projections, volume, store, None, None)
    }

    /// [`Self::apply_views`] on the CPU, for another thread to watch.
    pub fn apply_with_pulse(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
        pulse: &Pulse,
    ) -> Result<()> {
        self.apply(views, projections, volume, store, None, Some(pulse))
    }

    /// [`Self::apply_views`] on a GPU, which tells of the slices that are done. It returns while the last are computed.
    pub fn apply_in_parts(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
        tell: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        // Two parts stay queued, so that the GPU is busy while the next views travel.
        let mut queued = VecDeque::new();
        let mut note = |slices: Range<usize>| {
            queued.push_back((slices.end, self.device.mark()?));
            let oldest = if queued.len() > 2 { queued.pop_front() } else { None };
            oldest.map_or(Ok(()), |(done, mark)| mark.wait().and_then(|()| tell(done)))
        };
        self.apply(views, projections, volume, store, Some(&mut note), None)
    }

    /// The transpose of backprojecting up to a batch of views, for one or more volumes. It overwrites their views, which
    /// lie one member after another.
    pub fn spread(&self, views: Range<usize>, volumes: ArrayRef<'_>, images: ArrayMut<'_>) -> Result<()> {
        let Problem { detector: detector @ [rows, columns], volume, ref maps, ref sampling, .. } = self.problem;
        batch_size((volumes, volume), (images.view(), [views.len(), rows, columns]))?;
        if *sampling != Sampling::Linear {
            return Err(Error::unsupported("only linear interpolation has a transpose"));
        }
        let maps = &maps[views.clone()];
        if let Backend::Cuda(plan) = &self.backend {
            return plan.spread(&self.device, &self.problem, views, volumes, images);
        }
        let (volumes, images) = (volumes.host_slice()?, images.into_host_slice()?);
        self.device.in_threads(|| cpu::transposed::spread(maps, volumes, volume, detector, images));
        Ok(())
    }

    /// What clears the voxels outside the region, if there is one.
    pub fn clearing(&self) -> Option<&Clearing> {
        self.region.as_deref()
    }

    /// [`Self::apply_views`] on a GPU for the last views, which also brings the volume to `host`. Its first slices
    /// travel while the last are computed.
    pub fn finish_into(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        (mut volume, mut host): (ArrayMut<'_>, ArrayMut<'_>),
        store: Store,
    ) -> Result<()> {
        if self.region.is_some() {
            self.apply_views(views, projections, volume.view_mut(), store)?;
            self.clear_outside(volume.view_mut())?;
            return self.device.copy(volume.view(), host);
        }
        let mut parts = Vec::new();
        let mut note = |slices| self.device.mark().map(|mark| parts.push((slices, mark)));
        self.apply(views, projections, volume.view_mut(), store, Some(&mut note), None)?;
        parts.into_iter().try_for_each(|(slices, mark): (Range<usize>, _)| {
            self.device.download_after(&mark, volume.view().part(slices.clone()), host.view_mut().part(slices))
        })
    }

    fn apply(
        &self,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        mut volume: ArrayMut<'_>,
        store: Store,
        mut finished: Option<Finished<'_>>,
        pulse: Option<&Pulse>,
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
                let finished = finished.take_if(|_| part.end == views.len());
                let pass = Pass {
                    views: views.start + part.start..views.start + part.end,
                    projections: projections.part(part),
                    volume: volume.view_mut(),
                    store: if first == 0 { store } else { Store::Add },
                    pulse,
                };
                match &self.backend {
                    Backend::Cpu(plan) => {
                        plan.apply(&self.device, &self.problem, self.region.as_ref().map(|own| &own.region), pass)
                    }
                    Backend::Cuda(plan) => plan.apply(&self.device, &self.problem, pass, finished),
                }
            })
        })
    }

    /// Frees the working memory until the next call.
    pub fn release_memory(&self) {
        match &self.backend {
            Backend::Cpu(plan) => plan.release_memory(),
            Backend::Cuda(plan) => plan.release_memory(),
        }
    }
}
