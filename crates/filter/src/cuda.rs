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

pub(crate) struct Plan {
    weigh_and_pad: Kernel,
    apply_response: Kernel,
    crop: Kernel,
    views: Buffer<ViewWeights>,
    shares: Option<Buffer<f32>>,
    axis_shifts: Buffer<f32>,
    response: Buffer<f32>,
    fft: Scratch<RowFft>,
    lines_per_pass: usize,
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, layout: &Layout) -> Result<Self> {
        let kernel = |name| gpu.kernel(radonite_kernels::FILTER, name);
        let views = layout.weights.iter().map(|weights| weights.narrowed());
        let views: Vec<_> = views.map(|(vectors, shear)| ViewWeights { vectors, shear }).collect();
        let plan = Self {
            weigh_and_pad: kernel("weigh_and_pad")?,
            apply_response: kernel("apply_response")?,
            crop: kernel("crop")?,
            views: gpu.table("view weights", &views)?,
            shares: layout.shares.as_ref().map(|shares| gpu.table("ray weights", shares)).transpose()?,
            axis_shifts: gpu.table(
                "the axis in each row",
                &layout.axis_shifts.iter().map(|&shift| shift as f32).collect::<Vec<_>>(),
            )?,
            response: gpu.table("the filter", &layout.narrow_response())?,
            fft: Scratch::default(),
            lines_per_pass: (FLOATS_PER_PASS / layout.length).min(views.len() * layout.rows.len()),
        };
        plan.fft.take(|| RowFft::new(gpu, layout.length, plan.lines_per_pass))?;
        Ok(plan)
    }

    pub(crate) fn apply(
        &self,
        device: &Device,
        layout: &Layout,
        views: Range<usize>,
        projections: ArrayRef<'_>,
        filtered: ArrayMut<'_>,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let mut fft = self.fft.take(|| RowFft::new(gpu, layout.length, self.lines_per_pass))?;
        let ([input_rows, columns], [count, rows, filtered_columns]) = (layout.input, filtered.shape());
        let mut job = Filtering {
            projections: projections.gpu_pointer(device)?,
            views: self.views.pointer().offset(views.start),
            redundancy: self
                .shares
                .as_ref()
                .map_or(Pointer::NULL, |shares| shares.pointer().offset(views.start * columns)),
            axis_shifts: self.axis_shifts.pointer(),
            response: self.response.pointer(),
            padded: fft.rows(),
            spectra: fft.spectra(),
            filtered: filtered.view().gpu_pointer(device)?,
            first_line: 0,
            input_rows: input_rows as i32,
            columns: columns as i32,
            first_row: layout.rows.start as i32,
            rows: rows as i32,
            margin: layout.margin as i32,
            filtered_columns: filtered_columns as i32,
            length: layout.length as i32,
            pad_with_edges: (layout.padding == Padding::Edge).into(),
            aligns_rows: layout.aligns_rows.into(),
        };
        for first_line in (0..count * rows).step_by(self.lines_per_pass) {
            job.first_line = first_line as u64;
            let lines = self.lines_per_pass.min(count * rows - first_line);
            let over = |values: usize| Launch::new([values.div_ceil(VALUES_PER_BLOCK), lines, 1], THREADS);
            // SAFETY: the arrays' shapes were checked against the layout, and a pass has at most the lines of `fft`.
            unsafe {
                self.weigh_and_pad.launch(over(layout.length), job)?;
                fft.forward()?;
                self.apply_response.launch(over(layout.length / 2 + 1), job)?;
                fft.inverse()?;
                self.crop.launch(over(filtered_columns), job)?;
            }
        }
        Ok(())
    }
}
