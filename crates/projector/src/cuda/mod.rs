//! Packs the volume and launches a kernel for each sweep.

mod parameters;
mod pixel_weights;
mod upright;

use radonite_device::cuda::{Buffer, Gpu, HalfScale, Kernel, Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Scratch, Store};
use radonite_kernels::{PACK_VOLUME, PROJECT, PROJECT_SLICES};

use self::parameters::{GpuRays, SweepJob, VolumePacking};
pub(crate) use self::pixel_weights::{Gains, squared_weights};
use self::upright::Upright;
use crate::rays::Problem;
use crate::sweep::{BORDER, Sweep, strides, sweeps};

/// The most blocks along a launch's y or z.
const MAX_BLOCKS: usize = 65535;

pub(crate) struct Plan {
    form: Form,
    project_name: String,
    project: Kernel,
    pack: Kernel,
    sweeps: Vec<(Sweep, Buffer<GpuRays>)>,
    upright: Option<Upright>,
    packed: Scratch<Packed>,
}

/// How the volume is packed.
#[derive(Clone, Copy)]
struct Form {
    /// In cells of rows that share their weights, rather than voxel by voxel.
    in_slices: bool,
    halves: bool,
}

struct Packed {
    volume: Buffer<f32>,
    scale: HalfScale,
}

impl Form {
    /// The rows that one block of the slices kernel projects.
    fn group_rows(self) -> usize {
        if self.halves { 64 } else { 32 }
    }

    /// The sides of the packed volume, in texels or in lines of 32 floats.
    fn sides(self, problem: &Problem) -> [usize; 3] {
        let [nx, ny, nz] = problem.sides.map(|side| side + 2 * BORDER);
        [nx, ny, if self.in_slices { problem.detector[0].div_ceil(self.group_rows()) } else { nz }]
    }

    /// The shorter of the other two axes goes in the middle, which keeps the kernels' offsets within 32 bits.
    fn strides(self, problem: &Problem, along: usize) -> [usize; 3] {
        let (sides, mut order) = (self.sides(problem), [0, 1, 2]);
        if !self.in_slices {
            order.sort_by_key(|&axis| (axis != along, sides[axis]));
        }
        strides(sides, order).0
    }
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, problem: &Problem, shared_rows: bool, precision: Precision) -> Result<Self> {
        const ENOUGH_ROWS: usize = 8;
        let form =
            Form { in_slices: shared_rows && problem.detector[0] > ENOUGH_ROWS, halves: precision != Precision::Exact };
        Self::in_form(gpu, problem, form, Upright::new(gpu, problem, None)?, Scratch::default())
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let upright = self.upright.as_ref().map(|parent| Upright::new(gpu, problem, Some(parent))).transpose()?;
        Self::in_form(gpu, problem, self.form, upright.flatten(), self.packed.clone())
    }

    fn in_form(
        gpu: &Gpu,
        problem: &Problem,
        form: Form,
        upright: Option<Upright>,
        packed: Scratch<Packed>,
    ) -> Result<Self> {
        let (module, kind) = if form.in_slices { (PROJECT_SLICES, "slices") } else { (PROJECT, "rays") };
        let variant = format!("{kind}_{}", if form.halves { "f16" } else { "f32" });
        let upload = |sweep: Sweep| {
            let rays = sweep.rays.iter().map(|rays| if form.in_slices { GpuRays::level(rays) } else { rays.into() });
            let table = gpu.table("the views' rays", &rays.collect::<Vec<_>>())?;
            Ok((sweep, table))
        };
        Ok(Self {
            form,
            project_name: format!("project_{variant}"),
            project: gpu.kernel(module, &format!("project_{variant}"))?,
            pack: gpu.kernel(PACK_VOLUME, &format!("pack_{variant}"))?,
            sweeps: sweeps(problem, form.in_slices).into_iter().map(upload).collect::<Result<_>>()?,
            upright,
            packed,
        })
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        [&self.project_name, if self.upright.is_some() { "adjoint_upright" } else { "scatter_rays" }]
    }

    fn allocate(&self, gpu: &Gpu, problem: &Problem) -> Result<Packed> {
        let words = self.form.sides(problem).iter().product::<usize>() * if self.form.in_slices { 32 } else { 1 };
        Ok(Packed { volume: gpu.zeros("the packed volume", words)?, scale: HalfScale::new(gpu)? })
    }

    pub(crate) fn project(
        &self,
        device: &Device,
        problem: &Problem,
        volume: ArrayRef<'_>,
        projections: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let packed = self.packed.take(|| self.allocate(gpu, problem))?;
        let largest_bits = if self.form.halves { packed.scale.measure(device, volume)? } else { Pointer::NULL };
        let (volume, pixels) = (volume.gpu_pointer(device)?, projections.view().gpu_pointer(device)?);
        if store == Store::Set {
            // SAFETY: that is the array's length.
            unsafe { gpu.clear(pixels, projections.shape().iter().product()) }?;
        }
        let packing = |(sweep, _): &(Sweep, _)| if self.form.in_slices { sweep.subray } else { sweep.course.along };
        for sweeps in self.sweeps.chunk_by(|a, b| packing(a) == packing(b)) {
            let (first, [nx, ny, nz]) = (&sweeps[0].0, self.form.sides(problem));
            let strides = self.form.strides(problem, first.course.along);
            let job = VolumePacking {
                largest_bits,
                ..VolumePacking::new(problem, first, strides, volume, packed.volume.pointer())
            };
            let blocks = match (self.form.in_slices, first.course.along) {
                (true, _) => [nx.div_ceil(32), ny, nz],
                (false, 2) => [nx.div_ceil(32), nz.div_ceil(32), ny],
                (false, _) => [nx.div_ceil(32), ny.div_ceil(32), nz],
            };
            // SAFETY: the arrays' shapes were checked against the problem, for which the packed copy was sized.
            unsafe {
                self.pack.launch(Launch::new(blocks, 256), job)?;
                self.launch(&self.project, problem, sweeps, &job, pixels)?;
            }
        }
        Ok(())
    }

    /// Not for rows that share their weights, whose transpose is voxel-driven.
    pub(crate) fn transpose(
        &self,
        device: &Device,
        problem: &Problem,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let (volume, pixels) = (volume.view().gpu_pointer(device)?, projections.gpu_pointer(device)?);
        if let Some(upright) = &self.upright {
            // SAFETY: the arrays' shapes were checked against the problem.
            return unsafe { upright.apply(gpu, problem, pixels, volume, store) };
        }
        let packed = self.packed.take(|| self.allocate(gpu, problem))?;
        let (scatter, unpack) = (gpu.kernel(PROJECT, "scatter_rays")?, gpu.kernel(PACK_VOLUME, "unpack_rays")?);
        let [nx, ny, nz] = problem.sides;
        for (index, sweeps) in self.sweeps.chunk_by(|a, b| a.0.course.along == b.0.course.along).enumerate() {
            let (first, add) = (&sweeps[0].0, (index > 0 || store == Store::Add).into());
            let strides = self.form.strides(problem, first.course.along);
            let job =
                VolumePacking { add, ..VolumePacking::new(problem, first, strides, volume, packed.volume.pointer()) };
            // SAFETY: the arrays' shapes were checked against the problem, for which the packed copy was sized.
            unsafe {
                gpu.clear(job.packed, self.form.sides(problem).iter().product())?;
                self.launch(&scatter, problem, sweeps, &job, pixels)?;
                unpack.launch(Launch::new([nx.div_ceil(256), ny, nz], 256), job)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// `packing` must describe a live copy in this plan's form, and `pixels` the problem's projections.
    unsafe fn launch(
        &self,
        kernel: &Kernel,
        problem: &Problem,
        sweeps: &[(Sweep, Buffer<GpuRays>)],
        packing: &VolumePacking,
        pixels: Pointer<f32>,
    ) -> Result<()> {
        let (warps, views_per_block) = (32, if self.form.in_slices { 8 } else { 4 });
        let [rows, columns] = problem.detector;
        for (sweep, table) in sweeps {
            let views_per_block = views_per_block.min(sweep.rays.len().next_power_of_two());
            let (bundles, lane_groups) = match (self.form.in_slices, sweep.course.lanes_along_rows) {
                (true, _) => (columns.div_ceil(4), rows.div_ceil(self.form.group_rows())),
                (false, true) => (columns, rows.div_ceil(32)),
                (false, false) => (rows, columns.div_ceil(32)),
            };
            // A thin detector has too few bundles to fill a block.
            let views_per_block = views_per_block.max(warps / bundles.next_power_of_two());
            for first in (0..sweep.rays.len()).step_by(MAX_BLOCKS) {
                let views = MAX_BLOCKS.min(sweep.rays.len() - first);
                let job = SweepJob::new(
                    problem,
                    sweep.course,
                    packing,
                    table.pointer().offset(first),
                    pixels,
                    [views, views_per_block],
                );
                let blocks = [bundles.div_ceil(warps / views_per_block), views.div_ceil(views_per_block), lane_groups];
                // SAFETY: the caller's promise; the table holds these views.
                unsafe { kernel.launch(Launch::new(blocks, 32 * warps), job) }?;
            }
        }
        Ok(())
    }
}
