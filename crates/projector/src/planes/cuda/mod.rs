//! Launches the kernels of `planes_rescale.cu`, `planes_tensor.cu` and `planes_detector.cu`.

mod windows;

use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, HalfScale, Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Precision, Result, Scratch, Store};
use radonite_kernels::{PLANES_DETECTOR, PLANES_RESCALE, PLANES_TENSOR};

use self::windows::{Bundles, Window, slabs_per_block};
use super::layout::{Lengths, Run, Sizes};
use super::plane::{ALIGNMENT, Plane};
use crate::settings::Settings;

/// The sources that one launch can sum.
pub(super) const MOST_VIEWS: usize = 256;
const _: () = assert!(super::course::LONGEST_RUN <= MOST_VIEWS);

const THREADS: usize = 256;
const DETECTOR_TILE: usize = 64;
const PACKING_TILE: usize = 32;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct PlanesJob {
    planes: Pointer<Plane>,
    bundles: Pointer<u32>,
    volume: Pointer<f32>,
    slabs: Pointer<f32>,
    images: Pointer<f32>,
    lines: Pointer<f32>,
    projections: Pointer<f32>,
    largest_bits: Pointer<u32>,
    volume_strides: [u64; 3],
    first_offset: f64,
    first_plane: i32,
    plane_count: i32,
    slab_count: i32,
    sides: [i32; 2],
    packed_slab: [i32; 2],
    packed_plane: [i32; 2],
    most_lines: i32,
    slabs_per_block: i32,
    windows: [i32; 3],
    scale: f32,
    greatest_gain: f32,
}

radonite_device::twin!(PlanesJob, PLANES_JOB);

pub(crate) struct Plan {
    runs: Vec<GpuRun>,
    common: Common,
    memory: Scratch<Memory>,
}

/// What a plan shares with those for some of its views.
#[derive(Clone, Copy)]
struct Common {
    uses_tensor_cores: bool,
    lengths: Lengths,
    batch: usize,
    /// Of x, y and z.
    volume_strides: [usize; 3],
    scale: f32,
}

struct GpuRun {
    run: Run,
    sizes: Sizes,
    bundles: Bundles,
    slab_blocks: (usize, Window),
    greatest_gain: f32,
    planes: Buffer<Plane>,
    starts: Buffer<u32>,
}

struct Memory {
    slabs: Buffer<f32>,
    images: Buffer<f32>,
    lines: Buffer<f32>,
    scale: HalfScale,
}

fn packed_slab(sizes: &Sizes) -> [usize; 2] {
    [0, 1].map(|direction| sizes.slab[direction].next_multiple_of(ALIGNMENT[direction]))
}

pub(super) fn lengths(sizes: Sizes) -> Lengths {
    let [pitch, rows] = packed_slab(&sizes);
    Lengths {
        slabs: sizes.slabs * pitch * rows,
        plane: sizes.plane[0] * sizes.plane[1],
        lines: sizes.plane[0] * sizes.lines,
    }
}

impl Plan {
    pub(super) fn new(gpu: &Gpu, settings: &Settings, runs: Vec<Run>) -> Result<Self> {
        /// The sides and the floats of a plane that the kernels can count.
        const MOST_SIDE: usize = 1 << 16;
        const MOST_FLOATS: usize = i32::MAX as usize;
        let mut lengths = Lengths::most(runs.iter().map(|run| lengths(run.sizes())));
        if lengths.plane.max(lengths.lines) > MOST_FLOATS
            || runs.iter().flat_map(|run| run.sizes().plane).any(|side| side > MOST_SIDE)
        {
            return Err(Error::unsupported("the planes projector cannot take so large a volume at once; use joseph"));
        }
        let uses_tensor_cores = settings.precision != Precision::Exact
            && gpu.has_tensor_cores()
            && Window::largest(gpu.max_shared_bytes()).holds_one();
        if uses_tensor_cores {
            lengths.slabs /= 2;
        }
        let most = MOST_VIEWS
            .min(settings.scan.shape()[0])
            .min(gpu.views_per_launch(lengths.plane * super::course::LONGEST_RUN));
        let ([_, ny, nx], batch) = (settings.grid.shape(), lengths.batch(settings.batch, gpu.available_memory(), most));
        let common =
            Common { uses_tensor_cores, lengths, batch, volume_strides: [1, nx, nx * ny], scale: settings.scale };
        Self { runs: Vec::new(), common, memory: Scratch::default() }.select(gpu, runs)
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(super) fn select(&self, gpu: &Gpu, runs: Vec<Run>) -> Result<Self> {
        let largest = Window::largest(if self.common.uses_tensor_cores { gpu.max_shared_bytes() } else { usize::MAX });
        let upload = |run: Run| {
            let bundles = Bundles::new(&run, largest, self.common.batch);
            Ok(GpuRun {
                sizes: run.sizes(),
                slab_blocks: slabs_per_block(&run, largest),
                greatest_gain: run.planes.iter().map(Plane::greatest_gain).fold(0.0, f64::max) as f32,
                planes: gpu.table("the views' planes", &run.planes)?,
                starts: gpu.table("the bundles of views", &bundles.starts)?,
                bundles,
                run,
            })
        };
        Ok(Self { runs: runs.into_iter().map(upload).collect::<Result<_>>()?, memory: self.memory.clone(), ..*self })
    }

    pub(super) fn kernel_names(&self) -> [&str; 2] {
        match self.common.uses_tensor_cores {
            true => ["slabs_to_planes_tensor", "planes_to_slabs_tensor"],
            false => ["slabs_to_planes_f32", "planes_to_slabs_f32"],
        }
    }

    fn allocate(&self, gpu: &Gpu) -> Result<Memory> {
        let Common { lengths, batch, .. } = self.common;
        Ok(Memory {
            slabs: gpu.zeros("a run of slabs", lengths.slabs)?,
            images: gpu.zeros("the views' planes", batch * lengths.plane)?,
            lines: gpu.zeros("the views' lines", batch * lengths.lines)?,
            scale: HalfScale::new(gpu)?,
        })
    }

    pub(super) fn project(&self, device: &Device, volume: ArrayRef<'_>, to: ArrayMut<'_>, store: Store) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let memory = self.memory.take(|| self.allocate(gpu))?;
        let arrays = Arrays {
            volume: volume.gpu_pointer(device)?,
            projections: to.view().gpu_pointer(device)?,
            largest_bits: self.prepare(device, &memory, volume, to, store)?,
        };
        let (module, packing, rows_per_word) = match self.common.uses_tensor_cores {
            true => (PLANES_TENSOR, "pack_slabs_f16", 2),
            false => (PLANES_RESCALE, "pack_slabs_f32", 1),
        };
        let (pack, sum) = (gpu.kernel(PLANES_RESCALE, packing)?, gpu.kernel(module, self.kernel_names()[0])?);
        let (up, across) = (gpu.kernel(PLANES_DETECTOR, "average_up")?, gpu.kernel(PLANES_DETECTOR, "average_across")?);
        for own in &self.runs {
            let (whole, [pitch, rows]) =
                (self.job(gpu, own, &memory, arrays, own.bundles.window), packed_slab(&own.sizes));
            let blocks = [pitch.div_ceil(PACKING_TILE), own.sizes.slabs.div_ceil(PACKING_TILE), rows / rows_per_word];
            // SAFETY: the arrays' shapes were checked against the plan, for whose runs the memory was sized.
            unsafe { pack.launch(Launch::new(blocks, THREADS), whole) }?;
            let most_pixels = own.run.planes.iter().map(|plane| plane.detector[0] as usize).max().unwrap_or(0);
            let edges = most_pixels.div_ceil(DETECTOR_TILE - 2) * DETECTOR_TILE;
            for bundles in own.batches_of_bundles(self.common.batch) {
                let planes = own.bundles.starts[bundles.start] as usize..own.bundles.starts[bundles.end] as usize;
                let job = PlanesJob { bundles: whole.bundles.offset(bundles.start), ..whole.with_planes(&planes) };
                // SAFETY: as above, and the planes are no more than a batch.
                unsafe {
                    sum.launch(self.summing(&job, bundles.len(), own.bundles.span), job)?;
                    up.launch(over_tiles([own.sizes.plane[0], own.sizes.lines], &planes), job)?;
                    across.launch(over_tiles([edges, own.sizes.lines], &planes), job)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn transpose(
        &self,
        device: &Device,
        from: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let memory = self.memory.take(|| self.allocate(gpu))?;
        let arrays = Arrays {
            volume: volume.view().gpu_pointer(device)?,
            projections: from.gpu_pointer(device)?,
            largest_bits: self.prepare(device, &memory, from, volume, store)?,
        };
        let (module, spreading) = match self.common.uses_tensor_cores {
            true => (PLANES_TENSOR, "spread_up_f16"),
            false => (PLANES_RESCALE, "spread_up_f32"),
        };
        let (across, up) = (gpu.kernel(PLANES_DETECTOR, "spread_across")?, gpu.kernel(PLANES_DETECTOR, spreading)?);
        let sum = gpu.kernel(module, self.kernel_names()[1])?;
        for own in &self.runs {
            let ((slabs_per_block, window), count) = (own.slab_blocks, own.run.planes.len());
            let whole = self.job(gpu, own, &memory, arrays, window);
            let batch = count.div_ceil(count.div_ceil(self.common.batch));
            for planes in (0..count).step_by(batch).map(|first| first..count.min(first + batch)) {
                let job = whole.with_planes(&planes);
                // SAFETY: the arrays' shapes were checked against the plan, and the planes are no more than a batch.
                unsafe {
                    across.launch(over_tiles([own.sizes.plane[0], own.sizes.lines], &planes), job)?;
                    up.launch(over_tiles(own.sizes.plane, &planes), job)?;
                    sum.launch(self.summing(&job, own.sizes.slabs.div_ceil(slabs_per_block), own.sizes.slab), job)?;
                }
            }
        }
        Ok(())
    }

    /// Clears the output if it is to be set, and returns the scale of the input if that will be held in halves.
    fn prepare(
        &self,
        device: &Device,
        memory: &Memory,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
        store: Store,
    ) -> Result<Pointer<u32>> {
        device.prepare_to_add(to, store)?;
        if self.common.uses_tensor_cores { memory.scale.measure(device, from) } else { Ok(Pointer::NULL) }
    }

    fn job(&self, gpu: &Gpu, own: &GpuRun, memory: &Memory, arrays: Arrays, window: Window) -> PlanesJob {
        let (run, narrow) = (&own.run, |count: usize| count as i32);
        let strides = run.axes.map(|axis| self.common.volume_strides[axis]);
        PlanesJob {
            planes: own.planes.pointer(),
            bundles: own.starts.pointer(),
            volume: arrays.volume.offset(run.slabs.start * strides[0]),
            slabs: memory.slabs.pointer(),
            images: memory.images.pointer(),
            lines: memory.lines.pointer(),
            projections: arrays.projections,
            largest_bits: arrays.largest_bits,
            volume_strides: strides.map(|stride| stride as u64),
            first_offset: run.offset(0),
            first_plane: 0,
            plane_count: 0,
            slab_count: narrow(run.slabs.len()),
            sides: run.sides.map(narrow),
            packed_slab: packed_slab(&own.sizes).map(narrow),
            packed_plane: own.sizes.plane.map(narrow),
            most_lines: narrow(own.sizes.lines),
            slabs_per_block: narrow(own.slab_blocks.0),
            windows: [window.pitch, window.pairs, window.per_group(gpu.max_shared_bytes())].map(narrow),
            scale: self.common.scale,
            greatest_gain: own.greatest_gain,
        }
    }

    /// The launch that sums into this many blocks' worth of images of this size.
    fn summing(&self, job: &PlanesJob, groups: usize, [width, height]: [usize; 2]) -> Launch {
        let words = 2 * job.windows.iter().product::<i32>() as usize;
        let (side, shared_bytes) = if self.common.uses_tensor_cores { (64, size_of::<u32>() * words) } else { (32, 0) };
        Launch { blocks: [groups, width.div_ceil(side), height.div_ceil(side)], threads: THREADS, shared_bytes }
    }

    pub(crate) fn release_memory(&self) {
        self.memory.release();
    }
}

#[derive(Clone, Copy)]
struct Arrays {
    volume: Pointer<f32>,
    projections: Pointer<f32>,
    largest_bits: Pointer<u32>,
}

impl PlanesJob {
    fn with_planes(self, planes: &Range<usize>) -> Self {
        Self {
            planes: self.planes.offset(planes.start),
            first_plane: planes.start as i32,
            plane_count: planes.len() as i32,
            ..self
        }
    }
}

impl GpuRun {
    /// Ranges of bundles that each hold at most `batch` planes.
    fn batches_of_bundles(&self, batch: usize) -> impl Iterator<Item = Range<usize>> {
        let (starts, mut first) = (&self.bundles.starts, 0);
        std::iter::from_fn(move || {
            let last_that_fits = starts.partition_point(|&start| start as usize <= starts[first] as usize + batch) - 1;
            Some(std::mem::replace(&mut first, last_that_fits)..last_that_fits).filter(|bundles| !bundles.is_empty())
        })
    }
}

fn over_tiles([width, height]: [usize; 2], planes: &Range<usize>) -> Launch {
    Launch::new([width.div_ceil(DETECTOR_TILE), height.div_ceil(DETECTOR_TILE), planes.len()], THREADS)
}
