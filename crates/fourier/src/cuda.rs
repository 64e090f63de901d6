use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, ComplexFft, Gpu, Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result, Scratch, Store};
use radonite_kernels::{FOURIER, FOURIER_PROJECT};

use crate::layout::{Layout, Sizes, Spoke};

const THREADS: usize = 256;
/// A warp works on this many pairs of slices at once.
const LANES: usize = 32;

/// With no more pairs than this, a warp works on several views at once instead.
const FEW_PAIRS: usize = 4;

/// Complex values that are loaded, transformed and weighed together; so few that they stay in the GPU's cache.
const VALUES_PER_PASS: usize = 3 << 20;

/// What gridding a sample costs in the busiest bands of the planes, in voxel updates.
const UPDATES_PER_SAMPLE: usize = 1000;

/// `Gridding` of `fourier.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Job {
    filtered: Pointer<f32>,
    spokes: Pointer<Spoke>,
    inverse_steps: Pointer<[f32; 2]>,
    table: Pointer<f32>,
    gains: [Pointer<f32>; 2],
    lines: Pointer<[f32; 2]>,
    samples: Pointer<[f32; 2]>,
    planes: Pointer<[f32; 2]>,
    volume: Pointer<f32>,
    first_view: i32,
    filtered_shape: [i32; 3],
    first_slice: i32,
    pairs: i32,
    period: i32,
    sides: [i32; 2],
    volume_xyz: [i32; 3],
    table_end: i32,
    reach: f32,
    entries_per_cell: f32,
    furthest: [f32; 2],
    add: i32,
    first_band: i32,
}

radonite_device::twin!(Job, GRIDDING);

pub(crate) struct Plan {
    pub(crate) pairs: usize,
    /// What the working memory is made for.
    sizes: Sizes,
    spokes: Buffer<Spoke>,
    inverse_steps: Buffer<[f32; 2]>,
    tables: std::sync::Arc<Tables>,
    backward: Scratch<(Transforms, Buffer<[f32; 2]>)>,
    forward: Scratch<(Transforms, Buffer<[f32; 2]>)>,
}

struct Tables {
    kernel: Buffer<f32>,
    gains: [Buffer<f32>; 2],
}

struct Transforms {
    lines: ComplexFft,
    planes: ComplexFft,
}

fn views_per_pass(sizes: Sizes, pairs: usize) -> usize {
    (VALUES_PER_PASS / (pairs * sizes.period)).clamp(1, sizes.views.min(1024))
}

/// The most that one direction's transforms take. cuFFT's work area is as large as what it transforms, at most.
fn transform_bytes(Sizes { views, period, sides }: Sizes, most_pairs: usize) -> usize {
    let pairs = most_pairs.min(LANES);
    let lines = VALUES_PER_PASS.clamp(pairs * period, pairs * period * views.min(1024));
    2 * size_of::<[f32; 2]>() * (lines + pairs * sides[0] * sides[1])
}

/// The most that a plan takes of the GPU's budget to backproject.
pub(crate) fn memory(sizes: Sizes, table_length: usize, most_pairs: usize) -> usize {
    let samples = size_of::<[f32; 2]>() * most_pairs.min(LANES) * sizes.views * sizes.period;
    let tables = sizes.views * (size_of::<Spoke>() + size_of::<[f32; 2]>())
        + size_of::<f32>() * (table_length + sizes.sides[0] + sizes.sides[1]);
    samples + transform_bytes(sizes, most_pairs) + tables
}

/// What projecting takes beside that.
pub(crate) fn projecting_memory(sizes: Sizes, most_pairs: usize) -> usize {
    size_of::<[f32; 2]>() * most_pairs.min(LANES) * sizes.sides[0] * sizes.sides[1] + transform_bytes(sizes, most_pairs)
}

fn upload_spokes(gpu: &Gpu, layout: &Layout) -> Result<(Buffer<Spoke>, Buffer<[f32; 2]>)> {
    let inverse = |spoke: &Spoke| spoke.step.map(|step| step.recip().clamp(-1e20, 1e20) as f32);
    let inverse_steps: Vec<_> = layout.spokes.iter().map(inverse).collect();
    Ok((gpu.table("the views' spokes", &layout.spokes)?, gpu.table("the views' steps", &inverse_steps)?))
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, layout: &Layout, most_pairs: usize) -> Result<Self> {
        let (all_pairs, (spokes, inverse_steps)) = (layout.volume[0].div_ceil(2), upload_spokes(gpu, layout)?);
        let tables = Tables {
            kernel: gpu.table("the gridding kernel", &layout.table.entries)?,
            gains: [gpu.table("gains", &layout.gains[0])?, gpu.table("gains", &layout.gains[1])?],
        };
        Ok(Self {
            pairs: all_pairs.div_ceil(all_pairs.div_ceil(most_pairs.min(LANES))),
            sizes: layout.sizes(),
            spokes,
            inverse_steps,
            tables: tables.into(),
            backward: Scratch::default(),
            forward: Scratch::default(),
        })
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, gpu: &Gpu, layout: &Layout) -> Result<Self> {
        let ((spokes, inverse_steps), tables) = (upload_spokes(gpu, layout)?, self.tables.clone());
        Ok(Self {
            spokes,
            inverse_steps,
            tables,
            backward: self.backward.clone(),
            forward: self.forward.clone(),
            ..*self
        })
    }

    /// Allocates the working memory for backprojecting now.
    pub(crate) fn reserve(&self, device: &Device) -> Result<()> {
        self.backward.take(|| self.allocate_backward(device.gpu().ok_or(Error::WrongDevice)?)).map(drop)
    }

    fn allocate_backward(&self, gpu: &Gpu) -> Result<(Transforms, Buffer<[f32; 2]>)> {
        let samples = gpu.zeros("the views' spectra", self.sizes.views * self.sizes.period * self.pairs)?;
        Ok((self.plan_transforms(gpu)?, samples))
    }

    fn allocate_forward(&self, gpu: &Gpu) -> Result<(Transforms, Buffer<[f32; 2]>)> {
        let cells = gpu.zeros("the slices' spectra", self.sizes.sides[0] * self.sizes.sides[1] * self.pairs)?;
        Ok((self.plan_transforms(gpu)?, cells))
    }

    fn plan_transforms(&self, gpu: &Gpu) -> Result<Transforms> {
        let Sizes { period, sides: [width, height], .. } = self.sizes;
        Ok(Transforms {
            lines: ComplexFft::new(gpu, &[period], views_per_pass(self.sizes, self.pairs) * self.pairs)?,
            planes: ComplexFft::new(gpu, &[height, width], self.pairs)?,
        })
    }

    /// `arrays` are the projections and the volume.
    fn job(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        transforms: &Transforms,
        arrays: [ArrayRef<'_>; 2],
    ) -> Result<Job> {
        let [nz, ny, nx] = layout.volume;
        Ok(Job {
            filtered: arrays[0].gpu_pointer(device)?,
            spokes: self.spokes.pointer(),
            inverse_steps: self.inverse_steps.pointer(),
            table: self.tables.kernel.pointer(),
            gains: self.tables.gains.each_ref().map(Buffer::pointer),
            lines: transforms.lines.values(),
            samples: Pointer::NULL,
            planes: transforms.planes.values(),
            volume: arrays[1].gpu_pointer(device)?,
            first_view: 0,
            filtered_shape: layout.filtered.map(|side| side as i32),
            first_slice: first_slice as i32,
            pairs: self.pairs as i32,
            period: layout.period as i32,
            sides: layout.sides.map(|side| side as i32),
            volume_xyz: [nx, ny, nz].map(|side| side as i32),
            table_end: layout.table.entries.len() as i32 - 2,
            reach: layout.table.width as f32 / 2.0,
            entries_per_cell: layout.table.entries_per_cell,
            furthest: layout.furthest().map(|cells| cells as f32),
            add: 0,
            first_band: 0,
        })
    }

    /// The job and the count of views for each pass through the lines.
    fn passes(&self, job: Job) -> impl Iterator<Item = (Job, usize)> {
        let (views, at_once) = (job.filtered_shape[0] as usize, views_per_pass(self.sizes, self.pairs));
        (0..views)
            .step_by(at_once)
            .map(move |first| (Job { first_view: first as i32, ..job }, at_once.min(views - first)))
    }

    pub(crate) fn apply(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        (filtered, volume): (ArrayRef<'_>, ArrayMut<'_>),
        store: Store,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let (transforms, samples) = &mut *self.backward.take(|| self.allocate_backward(gpu))?;
        let job = self.job(device, layout, first_slice, transforms, [filtered, volume.view()])?;
        let job = Job { samples: samples.pointer(), add: (store == Store::Add).into(), ..job };
        let (load, weigh) = (gpu.kernel(FOURIER, "load_lines")?, gpu.kernel(FOURIER, "weigh_spectra")?);
        let (grid, layers) = if self.pairs <= FEW_PAIRS { ("grid_one_pair", self.pairs) } else { ("grid_samples", 1) };
        let (period, [width, height], [_, ny, nx]) = (layout.period, layout.sides, layout.volume);
        let bands = height / 8;
        let at_once = gpu.views_per_launch(UPDATES_PER_SAMPLE * layout.spokes.len() * period / bands);
        // SAFETY: the arrays' shapes were checked against the layout, for which the memory was sized.
        unsafe {
            for (job, views) in self.passes(job) {
                load.launch(Launch::new([period.div_ceil(THREADS), self.pairs, views], THREADS), job)?;
                transforms.lines.transform(-1)?;
                weigh.launch(Launch::new([period.div_ceil(32), 1, views], THREADS), job)?;
            }
            for first in (0..bands).step_by(at_once) {
                let shape = Launch::new([width / 16, at_once.min(bands - first), layers], THREADS);
                gpu.kernel(FOURIER, grid)?.launch(shape, Job { first_band: first as i32, ..job })?;
            }
            transforms.planes.transform(1)?;
            gpu.kernel(FOURIER, "crop_planes")?
                .launch(Launch::new([nx.div_ceil(THREADS), ny, self.pairs], THREADS), job)
        }
    }

    /// Adds a run of slices to the projections. The kernel must be a default one.
    pub(crate) fn project(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        volume: ArrayRef<'_>,
        projections: ArrayMut<'_>,
    ) -> Result<()> {
        const PAIRS_PER_THREAD: usize = 4;
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let (transforms, cells) = &mut *self.forward.take(|| self.allocate_forward(gpu))?;
        let job = self.job(device, layout, first_slice, transforms, [projections.view(), volume])?;
        let job = Job { samples: cells.pointer(), ..job };
        let interpolate = gpu.kernel(FOURIER_PROJECT, &format!("interpolate_{}", layout.table.width))?;
        let (add, [width, height]) = (gpu.kernel(FOURIER_PROJECT, "add_lines")?, layout.sides);
        let threads_per_view = layout.period * self.pairs.div_ceil(PAIRS_PER_THREAD);
        // SAFETY: the arrays' shapes were checked against the layout, for which the memory was sized.
        unsafe {
            gpu.kernel(FOURIER_PROJECT, "pad_planes")?
                .launch(Launch::new([width.div_ceil(THREADS), height, 1], THREADS), job)?;
            transforms.planes.transform(1)?;
            gpu.kernel(FOURIER_PROJECT, "interleave_planes")?
                .launch(Launch::new([width.div_ceil(32), height, 1], THREADS), job)?;
            for (job, views) in self.passes(job) {
                interpolate.launch(Launch::new([views, threads_per_view.div_ceil(THREADS), 1], THREADS), job)?;
                transforms.lines.transform(-1)?;
                add.launch(Launch::new([layout.filtered[2].div_ceil(THREADS), self.pairs, views], THREADS), job)?;
            }
        }
        Ok(())
    }

    pub(crate) fn release_memory(&self) {
        self.backward.release();
        self.forward.release();
    }
}
