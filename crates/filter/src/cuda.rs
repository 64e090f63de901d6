use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer, RowFft};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result, Scratch};

use crate::Padding;
use crate::layout::Layout;

/// Padded floats that go through all five steps together; so few that they stay in the GPU's cache meanwhile.
const FLOATS_PER_PASS: usize = 3 << 20;
const THREADS: usize = 256;
const VALUES_PER_BLOCK: usize = 4 * THREADS;

/// `ViewWeights` of `filter.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct ViewWeights {
    vectors: [[f32; 3]; 4],
    shear: f32,
}

radonite_device::twin!(ViewWeights, VIEW_WEIGHTS);

/// `Filtering` of `filter.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Filtering {
    projections: Pointer<f32>,
    views: Pointer<ViewWeights>,
    redundancy: Pointer<f32>,
    axis_shifts: Pointer<f32>,
    response: Pointer<f32>,
    padded: Pointer<f32>,
    spectra: Pointer<[f32; 2]>,
    filtered: Pointer<f32>,
    first_line: u64,
    view_count: i32,
    input_rows: i32,
    columns: i32,
    first_row: i32,
    rows: i32,
    margin: i32,
    filtered_columns: i32,
    length: i32,
    pad_with_edges: i32,
    aligns_rows: i32,
}

radonite_device::twin!(Filtering, FILTERING);

pub(crate) struct Plan {
    views: Buffer<ViewWeights>,
    shares: Option<Buffer<f32>>,
    axis_shifts: Buffer<f32>,
    response: Buffer<f32>,
    kernels: Kernels,
}

enum Kernels {
    InSharedMemory { kernel: Kernel, bytes: usize },
    AroundCufft { steps: [Kernel; 3], fft: Scratch<RowFft>, lines_per_pass: usize },
}

/// The shared memory in which two padded rows are transformed, if the GPU has that much.
fn shared_bytes(gpu: &Gpu, layout: &Layout) -> Option<usize> {
    Some(size_of::<[f32; 2]>() * layout.length / 16 * 17).filter(|&bytes| bytes <= gpu.max_shared_bytes())
}

fn lines_per_pass(layout: &Layout) -> usize {
    (FLOATS_PER_PASS / layout.length).min(layout.weights.len() * layout.rows.len())
}

/// The most that a plan takes of the GPU's budget.
pub(crate) fn memory(gpu: &Gpu, layout: &Layout) -> usize {
    // The rows, their spectra, and cuFFT's work area for each direction.
    let around_cufft =
        if shared_bytes(gpu, layout).is_some() { 0 } else { 4 * lines_per_pass(layout) * (layout.length + 2) };
    let tables = layout.shares.as_ref().map_or(0, Vec::len) + layout.axis_shifts.len() + layout.response.len();
    size_of::<f32>() * (around_cufft + tables) + layout.weights.len() * size_of::<ViewWeights>()
}

impl Kernels {
    fn new(gpu: &Gpu, layout: &Layout) -> Result<Self> {
        let kernel = |name| gpu.kernel(radonite_kernels::FILTER, name);
        if let Some(bytes) = shared_bytes(gpu, layout) {
            return Ok(Self::InSharedMemory { kernel: kernel("filter_row_pairs")?, bytes });
        }
        let lines_per_pass = lines_per_pass(layout);
        let fft = Scratch::default();
        fft.take(|| RowFft::new(gpu, layout.length, lines_per_pass))?;
        let steps = [kernel("weigh_and_pad")?, kernel("apply_response")?, kernel("crop")?];
        Ok(Self::AroundCufft { steps, fft, lines_per_pass })
    }
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, layout: &Layout) -> Result<Self> {
        let views = layout.weights.iter().map(|weights| weights.narrowed());
        let views: Vec<_> = views.map(|(vectors, shear)| ViewWeights { vectors, shear }).collect();
        let axis_shifts: Vec<_> = layout.axis_shifts.iter().map(|&shift| shift as f32).collect();
        Ok(Self {
            views: gpu.table("view weights", &views)?,
            shares: layout.shares.as_ref().map(|shares| gpu.table("ray weights", shares)).transpose()?,
            axis_shifts: gpu.table("the axis in each row", &axis_shifts)?,
            response: gpu.table("the filter", &layout.narrow_response())?,
            kernels: Kernels::new(gpu, layout)?,
        })
    }

    pub(crate) fn kernel_name(&self) -> &str {
        if matches!(self.kernels, Kernels::AroundCufft { .. }) { "cufft" } else { "filter_row_pairs" }
    }

    pub(crate) fn apply(
        &self,
        device: &Device,
        layout: &Layout,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        filtered: ArrayMut<'_>,
    ) -> Result<()> {
        /// Pairs of them stay within a launch's blocks along y.
        const MAX_VIEWS: usize = 1 << 16;
        if views.len() > MAX_VIEWS {
            let mut filtered = filtered;
            return (0..views.len()).step_by(MAX_VIEWS).try_for_each(|first| {
                let part = first..views.len().min(first + MAX_VIEWS);
                let run = views.start + part.start..views.start + part.end;
                self.apply(device, layout, run, projections.part(part.clone()), filtered.view_mut().part(part))
            });
        }
        let (job, [count, rows, filtered_columns]) =
            (self.job(device, layout, views.start, [projections, filtered.view()])?, filtered.shape());
        let ([weigh_and_pad, apply_response, crop], fft, lines_per_pass) = match &self.kernels {
            Kernels::AroundCufft { steps, fft, lines_per_pass } => (steps, fft, *lines_per_pass),
            Kernels::InSharedMemory { kernel, bytes } => {
                let threads = (layout.length / 16).next_multiple_of(32).min(THREADS);
                let shape = Launch { blocks: [rows, count.div_ceil(2), 1], threads, shared_bytes: *bytes };
                // SAFETY: the arrays' shapes were checked against the layout, whose padded row fits the shared memory.
                return unsafe { kernel.launch(shape, job) };
            }
        };
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let mut fft = fft.take(|| RowFft::new(gpu, layout.length, lines_per_pass))?;
        for first_line in (0..count * rows).step_by(lines_per_pass) {
            let job = Filtering { padded: fft.rows(), spectra: fft.spectra(), first_line: first_line as u64, ..job };
            let lines = lines_per_pass.min(count * rows - first_line);
            let over = |values: usize| Launch::new([values.div_ceil(VALUES_PER_BLOCK), lines, 1], THREADS);
            // SAFETY: the arrays' shapes were checked against the layout, and a pass has at most the lines of `fft`.
            unsafe {
                weigh_and_pad.launch(over(layout.length), job)?;
                fft.forward()?;
                apply_response.launch(over(layout.length / 2 + 1), job)?;
                fft.inverse()?;
                crop.launch(over(filtered_columns), job)?;
            }
        }
        Ok(())
    }

    /// The transpose of weighing and padding, which adds to the projections.
    pub(crate) fn unweigh(
        &self,
        device: &Device,
        layout: &Layout,
        first_view: usize,
        padded: ArrayRef<'_>,
        projections: ArrayMut<'_>,
    ) -> Result<()> {
        let (job, [views, rows, _]) =
            (self.job(device, layout, first_view, [projections.view(), padded])?, padded.shape());
        let kernel = device.gpu().ok_or(Error::WrongDevice)?.kernel(radonite_kernels::FILTER, "unweigh")?;
        // SAFETY: the arrays' shapes were checked against the layout.
        unsafe { kernel.launch(Launch::new([(views * rows).div_ceil(THREADS / 32), 1, 1], THREADS), job) }
    }

    fn job(
        &self,
        device: &Device,
        layout: &Layout,
        first_view: usize,
        [projections, filtered]: [ArrayRef<'_>; 2],
    ) -> Result<Filtering> {
        let ([input_rows, columns], [count, rows, filtered_columns]) = (layout.input, filtered.shape());
        Ok(Filtering {
            projections: projections.gpu_pointer(device)?,
            views: self.views.pointer().offset(first_view),
            redundancy: self
                .shares
                .as_ref()
                .map_or(Pointer::NULL, |shares| shares.pointer().offset(first_view * columns)),
            axis_shifts: self.axis_shifts.pointer(),
            response: self.response.pointer(),
            padded: Pointer::NULL,
            spectra: Pointer::NULL,
            filtered: filtered.gpu_pointer(device)?,
            first_line: 0,
            view_count: count as i32,
            input_rows: input_rows as i32,
            columns: columns as i32,
            first_row: layout.rows.start as i32,
            rows: rows as i32,
            margin: layout.margin as i32,
            filtered_columns: filtered_columns as i32,
            length: layout.length as i32,
            pad_with_edges: (layout.padding == Padding::Edge).into(),
            aligns_rows: layout.aligns_rows.into(),
        })
    }
}
