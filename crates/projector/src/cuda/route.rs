//! One way to pack the volume, and the rays that are traced through that copy.

use radonite_device::Result;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer};
use radonite_kernels::{PACK_VOLUME, PROJECT, PROJECT_SLICES};

use super::MAX_BLOCKS;
use super::parameters::{Arrays, GpuRays, MEMBERS, SweepJob, VolumePacking};
use crate::rays::Problem;
use crate::sweep::{BORDER, Sweep, strides, sweeps};
use crate::turns::Turns;

/// An atomic scatter takes about this many times as long as a projection.
const SCATTERING_COST: usize = 10;

/// How the volume is packed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Voxel by voxel.
    Rays { halves: bool },
    /// In cells of rows that share their weights.
    Slices { halves: bool },
    /// Half of it, with the voxels that this many turns take each to.
    Turns(usize),
    /// Voxel by voxel, with the members of a batch side by side.
    Members,
}

impl Form {
    pub(super) fn holds_halves(self) -> bool {
        !matches!(self, Self::Rays { halves: false } | Self::Slices { halves: false } | Self::Members)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Rays { halves } => ["rays_f32", "rays_f16"][usize::from(halves)],
            Self::Slices { halves } => ["slices_f32", "slices_f16"][usize::from(halves)],
            Self::Turns(count) => ["half_turns", "quarter_turns"][count / 4],
            Self::Members => "members",
        }
    }

    /// The rows that a warp of the slices kernel projects.
    fn group_rows(self) -> Option<usize> {
        if let Self::Slices { halves } = self { Some(if halves { 64 } else { 32 }) } else { None }
    }

    /// The sides of the packed volume, in texels or in lines of 32 floats.
    fn sides(self, volume_sides: [usize; 3], detector_rows: usize) -> [usize; 3] {
        let [nx, ny, nz] = volume_sides.map(|side| side + 2 * BORDER);
        [nx, ny, self.group_rows().map_or(nz, |rows| detector_rows.div_ceil(rows))]
    }

    /// The floats that hold the whole volume in this form, or in turns.
    pub(super) fn words(self, volume_sides: [usize; 3], detector_rows: usize) -> usize {
        let [nx, ny, nz] = self.sides(volume_sides, detector_rows);
        match self {
            Self::Slices { .. } => 32 * nx * ny * nz,
            Self::Members => MEMBERS * nx * ny * nz,
            // Two borders more, since a half in four turns has its own.
            Self::Rays { .. } | Self::Turns(_) => nx * (ny + 2 * BORDER + 1) * nz,
        }
    }
}

pub(super) struct Route {
    form: Form,
    pub(super) kernel_name: String,
    problem: Problem,
    sweeps: Vec<(Sweep, Buffer<GpuRays>)>,
    next_images: Option<Buffer<i32>>,
}

impl Route {
    pub(super) fn new(gpu: &Gpu, problem: Problem, form: Form) -> Result<Self> {
        let in_slices = form.group_rows().is_some();
        let upload = |sweep: Sweep| {
            let rays = sweep.rays.iter().map(|rays| if in_slices { GpuRays::level(rays) } else { rays.into() });
            let table = gpu.table("the views' rays", &rays.collect::<Vec<_>>())?;
            Ok((sweep, table))
        };
        let sweeps = sweeps(&problem, in_slices).into_iter().map(upload).collect::<Result<_>>()?;
        Ok(Self { form, kernel_name: format!("project_{}", form.name()), problem, sweeps, next_images: None })
    }

    /// `None` unless the rays of every warp lie side by side along z.
    pub(super) fn in_turns(gpu: &Gpu, problem: &Problem, turns: &Turns) -> Result<Option<Self>> {
        let route = Self::new(gpu, turns.half(problem), Form::Turns(turns.count))?;
        let next: Vec<i32> = turns.next.iter().map(|next| next.unwrap_or(0) as i32).collect();
        let route = Self { next_images: Some(gpu.table("the turned views", &next)?), ..route };
        Ok(route.sweeps.iter().all(|(sweep, _)| sweep.course.along == 2).then_some(route))
    }

    /// Adds this route's share of the projections.
    ///
    /// # Safety
    /// The arrays must be live and of the problem's shapes, and the packed copy as long as [`Form::words`] says.
    pub(super) unsafe fn project(&self, gpu: &Gpu, arrays: Arrays) -> Result<()> {
        let in_slices = self.form.group_rows().is_some();
        let project = gpu.kernel(if in_slices { PROJECT_SLICES } else { PROJECT }, &self.kernel_name)?;
        let pack = gpu.kernel(PACK_VOLUME, &format!("pack_{}", self.form.name()))?;
        let copy = |(sweep, _): &(Sweep, _)| if in_slices { sweep.subray } else { sweep.course.along };
        let [nx, ny, nz] = self.form.sides(self.problem.sides, self.problem.detector[0]);
        for sweeps in self.sweeps.chunk_by(|a, b| copy(a) == copy(b)) {
            let packing = self.packing(&sweeps[0].0, arrays);
            let blocks = match (self.form, sweeps[0].0.course.along) {
                (Form::Slices { .. }, _) => [nx.div_ceil(32), ny, nz],
                (Form::Turns(_), _) => [nx.div_ceil(8), ny.div_ceil(8), nz.div_ceil(32)],
                (Form::Rays { .. }, 2) => [nx.div_ceil(32), nz.div_ceil(32), ny],
                _ => [nx.div_ceil(32), ny.div_ceil(32), nz],
            };
            // SAFETY: the caller's promise.
            unsafe {
                pack.launch(Launch::new(blocks, 256), packing)?;
                self.launch(gpu, &project, sweeps, &packing, arrays.pixels, packing.members as usize)?;
            }
        }
        Ok(())
    }

    /// The transpose, for a route that is packed voxel by voxel.
    ///
    /// # Safety
    /// As for [`Self::project`].
    pub(super) unsafe fn scatter(&self, gpu: &Gpu, arrays: Arrays, add: bool) -> Result<()> {
        let (scatter, unpack) = (gpu.kernel(PROJECT, "scatter_rays")?, gpu.kernel(PACK_VOLUME, "unpack_rays")?);
        let [nx, ny, nz] = self.problem.sides;
        for (index, sweeps) in self.sweeps.chunk_by(|a, b| a.0.course.along == b.0.course.along).enumerate() {
            let packing = VolumePacking { add: (index > 0 || add).into(), ..self.packing(&sweeps[0].0, arrays) };
            // SAFETY: the caller's promise.
            unsafe {
                gpu.clear(
                    arrays.packed,
                    self.form.sides(self.problem.sides, self.problem.detector[0]).iter().product(),
                )?;
                self.launch(gpu, &scatter, sweeps, &packing, arrays.pixels, SCATTERING_COST)?;
                unpack.launch(Launch::new([nx.div_ceil(256), ny, nz], 256), packing)?;
            }
        }
        Ok(())
    }

    fn packing(&self, sweep: &Sweep, arrays: Arrays) -> VolumePacking {
        let (sides, mut order) = (self.form.sides(self.problem.sides, self.problem.detector[0]), [0, 1, 2]);
        if self.form.group_rows().is_none() {
            // The shorter of the other two axes goes in the middle, which keeps the kernels' offsets within 32 bits.
            order.sort_by_key(|&axis| (axis != sweep.course.along, sides[axis]));
        }
        let origin = sweep.rays[0].origin;
        let strides = strides(sides, order).0.map(|stride| stride as u64);
        VolumePacking { strides, row_heights: [origin.first.z, origin.per_row.z], ..arrays.packing() }
    }

    /// `cost` is that of a sample, in usual voxel updates.
    ///
    /// # Safety
    /// `packing` must describe a live copy in this route's form, and `pixels` the problem's projections.
    unsafe fn launch(
        &self,
        gpu: &Gpu,
        kernel: &Kernel,
        sweeps: &[(Sweep, Buffer<GpuRays>)],
        packing: &VolumePacking,
        pixels: Pointer<f32>,
        cost: usize,
    ) -> Result<()> {
        const WARPS: usize = 32;
        const BAND_BLOCKS: usize = 16;
        const MEMBERS_PER_TEXEL: usize = 4;
        let [rows, columns] = self.problem.detector;
        let most_views = gpu.views_per_launch(cost * self.problem.updates_per_view()).min(MAX_BLOCKS);
        for (sweep, table) in sweeps {
            let (bundles, lane_groups, views_per_block) = match (self.form.group_rows(), sweep.course.lanes_along_rows)
            {
                (Some(group_rows), _) => (columns.div_ceil(4), rows.div_ceil(group_rows), 8),
                (None, true) => (columns, rows.div_ceil(32), 4),
                (None, false) => (rows, columns.div_ceil(32), 4),
            };
            let lane_groups = lane_groups * (packing.members as usize).div_ceil(MEMBERS_PER_TEXEL);
            // A thin detector has too few bundles to fill a block.
            let views_per_block =
                sweep.rays.len().next_power_of_two().min(views_per_block).max(WARPS / bundles.next_power_of_two());
            let blocks = bundles.div_ceil(WARPS / views_per_block);
            let bands = blocks.div_ceil(BAND_BLOCKS).min(MAX_BLOCKS / lane_groups);
            for first in (0..sweep.rays.len()).step_by(most_views) {
                let views = most_views.min(sweep.rays.len() - first);
                let job = SweepJob {
                    volume: (&self.problem).into(),
                    packed: packing.packed,
                    rays: table.pointer().offset(first),
                    largest_bits: packing.largest_bits,
                    projections: pixels,
                    next_images: self.next_images.as_ref().map_or(Pointer::NULL, Buffer::pointer),
                    member_stride: (self.problem.views() * rows * columns) as u64,
                    slab_and_across_strides: [0, 1].map(|k| packing.strides[sweep.course.axes()[k]] as u32),
                    axes: sweep.course.axes().map(|axis| axis as i32),
                    views: views as i32,
                    detector: [rows as i32, columns as i32],
                    lanes_along_rows: sweep.course.lanes_along_rows.into(),
                    views_per_block: views_per_block as i32,
                    bands: bands as i32,
                    members: packing.members,
                    scale: self.problem.scale,
                };
                let blocks = [blocks.div_ceil(bands), views.div_ceil(views_per_block), bands * lane_groups];
                // SAFETY: the caller's promise; the table holds these views.
                unsafe { kernel.launch(Launch::new(blocks, 32 * WARPS), job) }?;
            }
        }
        Ok(())
    }
}
