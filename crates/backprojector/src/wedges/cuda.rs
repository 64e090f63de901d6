use std::f64::consts::PI;
use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, HalfScale, Kernel, Launch, Pointer};
use radonite_device::{ArrayRef, Device, Error, Precision, Result, Scratch, runs};
use radonite_geometry::Wedge;

use super::{CELL, Forms, Problem};

const PATCH: usize = 16;
const THREADS: usize = PATCH * PATCH;
const DEPTH: usize = 32;

/// `WedgeView` of `wedge.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct WedgeView {
    forms: [[f64; 4]; 3],
    from_ends: [f32; 2],
}

radonite_device::twin!(WedgeView, WEDGE_VIEW);

/// `Wedges` of `wedge.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Wedges {
    images: Pointer<f32>,
    texels: Pointer<f32>,
    largest_bits: Pointer<u32>,
    views: Pointer<WedgeView>,
    volume: Pointer<f32>,
    images_shape: [i32; 3],
    slice_xy: [i32; 2],
    slices: [i32; 2],
    cell: i32,
    first_sine: f32,
    sine_per_column: f32,
    flatness: f32,
    rise: f32,
    first_row: f32,
    middle: f32,
    half_height: f32,
    row_taper: f32,
    half_turn: f32,
    limits: [f32; 3],
}

radonite_device::twin!(Wedges, WEDGES);

/// The kernel for halves keeps a row of texels in 12 bits.
const MOST_ROWS_OF_HALVES: usize = (1 << 12) - 2;

/// With fewer slices, most of a column's registers would idle.
pub(super) fn takes_columns(problem: &Problem) -> bool {
    problem.cell == CELL && problem.grid.shape()[0] >= DEPTH / 8
}

/// The floats of one wedge's texels.
pub(super) fn packed_length([rows, columns]: [usize; 2]) -> usize {
    4 * (rows + 2) * (columns + 2)
}

pub(super) struct Plan {
    views: Buffer<WedgeView>,
    pack: Kernel,
    backproject: Kernel,
    takes_halves: bool,
    texels: Scratch<(Buffer<f32>, HalfScale)>,
}

impl Plan {
    pub(super) fn new(gpu: &Gpu, problem: &Problem, precision: Precision) -> Result<Self> {
        let twin = |own: &Forms| WedgeView {
            forms: [own.column, own.ahead, own.height],
            from_ends: own.from_ends.map(|share| share as f32),
        };
        let has_few_rows = problem.wedge.shape[0] <= MOST_ROWS_OF_HALVES;
        let takes_halves = takes_columns(problem) && has_few_rows && precision == Precision::Fast;
        let [pack, backproject] = match takes_columns(problem) {
            true if takes_halves => ["pack_wedge_halves", "backproject_wedge_halves"],
            true => ["pack_wedges", "backproject_wedges"],
            false => ["pack_wedges", "backproject_wedges_direct"],
        };
        Ok(Self {
            views: gpu.table("the wedges", &problem.forms.iter().map(twin).collect::<Vec<_>>())?,
            pack: gpu.kernel(radonite_kernels::BACKPROJECT_WEDGES, pack)?,
            backproject: gpu.kernel(radonite_kernels::BACKPROJECT_WEDGES, backproject)?,
            takes_halves,
            texels: Scratch::default(),
        })
    }

    /// The caller has the volume to itself.
    pub(super) fn add(
        &self,
        device: &Device,
        problem: &Problem,
        batch: usize,
        views: Range<usize>,
        arrays: [ArrayRef<'_>; 2],
    ) -> Result<()> {
        let (gpu, shape @ [rows, columns]) = (device.gpu().ok_or(Error::WrongDevice)?, problem.wedge.shape);
        let allocate = || Ok((gpu.zeros("packed projections", batch * packed_length(shape))?, HalfScale::new(gpu)?));
        let (texels, scale) = &*self.texels.take(allocate)?;
        let largest_bits = if self.takes_halves { scale.measure(device, arrays[0])? } else { Pointer::NULL };
        let job = Wedges { texels: texels.pointer(), largest_bits, ..self.job(device, problem, &views, arrays)? };
        // SAFETY: the images' shape was checked, and the texels hold a batch.
        unsafe {
            self.pack.launch(Launch::new([(columns + 2).div_ceil(THREADS), rows + 2, views.len()], THREADS), job)?
        };
        over_slices(gpu, &self.backproject, job, if takes_columns(problem) { DEPTH } else { 1 })
    }

    /// The caller has the images to itself.
    pub(super) fn add_transposed(
        &self,
        device: &Device,
        problem: &Problem,
        views: Range<usize>,
        arrays: [ArrayRef<'_>; 2],
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let kernel = gpu.kernel(radonite_kernels::BACKPROJECT_WEDGES, "scatter_to_wedges")?;
        over_slices(gpu, &kernel, self.job(device, problem, &views, arrays)?, 1)
    }

    fn job(
        &self,
        device: &Device,
        problem: &Problem,
        views: &Range<usize>,
        [images, volume]: [ArrayRef<'_>; 2],
    ) -> Result<Wedges> {
        let (wedge, slices, [_, ny, nx]) = (&problem.wedge, problem.slices(views), problem.grid.shape());
        let ([row_step, column_step], [row_taper, end_taper]) = (wedge.steps, Wedge::TAPERS);
        let [below, above] = wedge.edges().map(|edge| edge / row_step);
        Ok(Wedges {
            images: images.gpu_pointer(device)?,
            texels: Pointer::NULL,
            largest_bits: Pointer::NULL,
            views: self.views.pointer().offset(views.start - problem.views.start),
            volume: volume.gpu_pointer(device)?,
            images_shape: images.shape().map(|count| count as i32),
            slice_xy: [nx as i32, ny as i32],
            slices: [slices.start as i32, slices.end as i32],
            cell: problem.cell as i32,
            first_sine: (wedge.first[1] * wedge.helix.curvature) as f32,
            sine_per_column: (column_step * wedge.helix.curvature) as f32,
            flatness: wedge.flatness as f32,
            rise: (wedge.helix.rise / row_step) as f32,
            first_row: (wedge.first[0] / row_step) as f32,
            middle: below.midpoint(above) as f32,
            half_height: ((above - below) / 2.0) as f32,
            row_taper: (2.0 / (row_taper * (above - below))) as f32,
            half_turn: (PI / end_taper) as f32,
            limits: Wedge::LIMITS.map(|limit| limit as f32),
        })
    }
}

/// In as many launches as a watchdog needs. A block has `depth` slices.
fn over_slices(gpu: &Gpu, kernel: &Kernel, job: Wedges, depth: usize) -> Result<()> {
    /// How many times longer a voxel takes by itself than in a column.
    const COST_ALONE: usize = 16;
    let ([nx, ny], [first, end]) = (job.slice_xy.map(|side| side as usize), job.slices.map(|slice| slice as usize));
    let at_once =
        depth * gpu.views_per_launch(nx * ny * depth.max(COST_ALONE) * job.images_shape[0] as usize).min(end + 1);
    for slices in runs(first..end, at_once) {
        let blocks = [nx.div_ceil(PATCH), ny.div_ceil(PATCH), slices.len().div_ceil(depth)];
        let job = Wedges { slices: [slices.start as i32, slices.end as i32], ..job };
        // SAFETY: the shapes were checked, there are no more views than threads, and each read is clamped to its image.
        unsafe { kernel.launch(Launch::new(blocks, THREADS), job)? };
    }
    Ok(())
}
