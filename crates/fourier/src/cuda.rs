use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, ComplexFft, Gpu, Kernel, Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result, Scratch};

use crate::layout::{Layout, Spoke};

const THREADS: usize = 256;
/// A warp works on this many pairs of slices at once.
const LANES: usize = 32;

/// Complex values that are loaded, transformed and weighed together; so few that they stay in the GPU's cache.
const VALUES_PER_PASS: usize = 3 << 20;

/// `Gridding` of `fourier.cu`.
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
}

radonite_device::twin!(Job, GRIDDING);

pub(crate) struct Plan {
    pub(crate) pairs: usize,
    views_per_pass: usize,
    kernels: Vec<Kernel>,
    spokes: Buffer<Spoke>,
    inverse_steps: Buffer<[f32; 2]>,
    table: Buffer<f32>,
    gains: [Buffer<f32>; 2],
    memory: Scratch<Memory>,
}

struct Memory {
    lines: ComplexFft,
    samples: Buffer<[f32; 2]>,
    planes: ComplexFft,
}

fn views_per_pass(layout: &Layout, pairs: usize) -> usize {
    (VALUES_PER_PASS / (pairs * layout.period)).clamp(1, layout.spokes.len().min(1024))
}

/// The most that a plan takes of the GPU's budget. cuFFT's work area is as large as what it transforms, at most.
pub(crate) fn memory(layout: &Layout, most_pairs: usize) -> usize {
    let (pairs, [width, height], views) = (most_pairs.min(LANES), layout.sides, layout.spokes.len());
    let lines = VALUES_PER_PASS.clamp(pairs * layout.period, pairs * layout.period * views.min(1024));
    let transforms = size_of::<[f32; 2]>() * (2 * lines + pairs * width * height);
    let tables = views * (size_of::<Spoke>() + size_of::<[f32; 2]>())
        + size_of::<f32>() * (layout.table.entries.len() + width + height);
    pairs * layout.bytes_per_pair() + transforms + tables
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, layout: &Layout, most_pairs: usize) -> Result<Self> {
        let all_pairs = layout.volume[0].div_ceil(2);
        let pairs = all_pairs.div_ceil(all_pairs.div_ceil(most_pairs.min(LANES)));
        let inverse = |spoke: &Spoke| spoke.step.map(|step| step.recip().clamp(-1e20, 1e20) as f32);
        let names = ["load_lines", "weigh_spectra", "grid_samples", "crop_planes"];
        let plan = Self {
            pairs,
            views_per_pass: views_per_pass(layout, pairs),
            kernels: names.iter().map(|name| gpu.kernel(radonite_kernels::FOURIER, name)).collect::<Result<_>>()?,
            spokes: gpu.table("the views' spokes", &layout.spokes)?,
            inverse_steps: gpu.table("the views' steps", &layout.spokes.iter().map(inverse).collect::<Vec<_>>())?,
            table: gpu.table("the gridding kernel", &layout.table.entries)?,
            gains: [gpu.table("gains", &layout.gains[0])?, gpu.table("gains", &layout.gains[1])?],
            memory: Scratch::default(),
        };
        plan.memory.take(|| plan.allocate(gpu, layout))?;
        Ok(plan)
    }

    fn allocate(&self, gpu: &Gpu, layout: &Layout) -> Result<Memory> {
        Ok(Memory {
            lines: ComplexFft::new(gpu, &[layout.period], self.views_per_pass * self.pairs)?,
            samples: gpu.zeros("the views' spectra", layout.spokes.len() * layout.period * self.pairs)?,
            planes: ComplexFft::new(gpu, &[layout.sides[1], layout.sides[0]], self.pairs)?,
        })
    }

    pub(crate) fn apply(
        &self,
        device: &Device,
        layout: &Layout,
        first_slice: usize,
        filtered: ArrayRef<'_>,
        volume: ArrayMut<'_>,
    ) -> Result<()> {
        let (Some(gpu), [load, weigh, grid, crop]) = (device.gpu(), &self.kernels[..]) else {
            return Err(Error::WrongDevice);
        };
        let mut memory = self.memory.take(|| self.allocate(gpu, layout))?;
        let (views, period, [nz, ny, nx]) = (layout.spokes.len(), layout.period, layout.volume);
        let job = Job {
            filtered: filtered.gpu_pointer(device)?,
            spokes: self.spokes.pointer(),
            inverse_steps: self.inverse_steps.pointer(),
            table: self.table.pointer(),
            gains: self.gains.each_ref().map(Buffer::pointer),
            lines: memory.lines.values(),
            samples: memory.samples.pointer(),
            planes: memory.planes.values(),
            volume: volume.view().gpu_pointer(device)?,
            first_view: 0,
            filtered_shape: layout.filtered.map(|side| side as i32),
            first_slice: first_slice as i32,
            pairs: self.pairs as i32,
            period: period as i32,
            sides: layout.sides.map(|side| side as i32),
            volume_xyz: [nx, ny, nz].map(|side| side as i32),
            table_end: layout.table.entries.len() as i32 - 2,
            reach: layout.table.width as f32 / 2.0,
            entries_per_cell: layout.table.entries_per_cell,
            furthest: layout.furthest().map(|cells| cells as f32),
        };
        // SAFETY: the arrays' shapes were checked against the layout, for which the memory was sized.
        unsafe {
            for first in (0..views).step_by(self.views_per_pass) {
                let (job, views) = (Job { first_view: first as i32, ..job }, self.views_per_pass.min(views - first));
                load.launch(Launch::new([period.div_ceil(THREADS), self.pairs, views], THREADS), job)?;
                memory.lines.transform(-1)?;
                weigh.launch(Launch::new([period.div_ceil(32), 1, views], THREADS), job)?;
            }
            grid.launch(Launch::new([layout.sides[0] / 16, layout.sides[1] / 8, 1], THREADS), job)?;
            memory.planes.transform(1)?;
            crop.launch(Launch::new([nx.div_ceil(THREADS), ny, self.pairs], THREADS), job)
        }
    }
}
