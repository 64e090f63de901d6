use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer, RowFft};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result};

use super::{Filter, PhaseStep, Smoothing};
use crate::workspace::{Growing, THREADS};

/// The recursion has a thread for each frequency of each view, so it needs many views in a pass to fill the GPU.
const MOST_FLOATS_PER_PASS: usize = 32 << 20;
/// The limit of a launch's second and third axes.
const MOST_VIEWS_PER_PASS: usize = 65535;
/// The padded rows, their spectra and the smoothed spectra; and two work areas of cuFFT, allowed twice the rows each.
const COPIES: usize = 7;

/// `Phase` of `correct_phase.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Job {
    projections: Pointer<f32>,
    smoothing: Pointer<Smoothing>,
    padded: Pointer<f32>,
    spectra: Pointer<[f32; 2]>,
    smoothed: Pointer<[f32; 2]>,
    retrieved: Pointer<f32>,
    detector: [u32; 2],
    window_top_and_rows: [u32; 2],
    first_row_and_rows: [u32; 2],
    halo: u32,
    length: u32,
}

radonite_device::twin!(Job, PHASE);

pub(super) struct Plan {
    pad_transmission: Kernel,
    smooth_across_rows: Kernel,
    keep_smoothed: Kernel,
    crop_logarithm: Kernel,
    smoothing: Buffer<Smoothing>,
    lines_per_pass: usize,
    buffers: Growing<(RowFft, Buffer<[f32; 2]>)>,
}

impl Plan {
    pub(super) fn new(device: &Device, gpu: &Gpu, filter: &Filter) -> Result<Self> {
        let kernel = |name| gpu.kernel(radonite_kernels::CORRECT_PHASE, name);
        let affordable = device.available_memory() / 16 / (COPIES * size_of::<f32>());
        Ok(Self {
            pad_transmission: kernel("pad_transmission")?,
            smooth_across_rows: kernel("smooth_across_rows")?,
            keep_smoothed: kernel("keep_smoothed")?,
            crop_logarithm: kernel("crop_logarithm")?,
            smoothing: gpu.table("the phase filter", &filter.smoothing)?,
            lines_per_pass: affordable.min(MOST_FLOATS_PER_PASS) / filter.length,
            buffers: Growing::default(),
        })
    }

    pub(super) fn lines_held(&self, views: usize, window_rows: usize) -> usize {
        COPIES * self.lines(views, window_rows)
    }

    /// The same for all large windows, so that they share one cuFFT plan.
    fn lines(&self, views: usize, window_rows: usize) -> usize {
        self.lines_per_pass.clamp(window_rows, views * window_rows)
    }

    pub(super) fn apply(
        &self,
        step: &PhaseStep,
        window: &Range<usize>,
        projections: ArrayRef<'_>,
        rows: &Range<usize>,
        output: ArrayMut<'_>,
    ) -> Result<()> {
        let (device, filter, [views, _, columns]) = (&step.device, &step.filter, output.shape());
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let (lines, frequencies) = (self.lines(views, window.len()), filter.smoothing.len());
        let (batch, narrow) = ((lines / window.len()).min(MOST_VIEWS_PER_PASS), |count: usize| count as u32);
        let make =
            || Ok((RowFft::new(gpu, filter.length, lines)?, gpu.zeros("smoothed spectra", lines * frequencies)?));
        self.buffers.with(lines, make, |(fft, smoothed)| {
            for first in (0..views).step_by(batch) {
                let job = Job {
                    projections: projections.gpu_pointer(device)?.offset(first * window.len() * columns),
                    smoothing: self.smoothing.pointer(),
                    padded: fft.rows(),
                    spectra: fft.spectra(),
                    smoothed: smoothed.pointer(),
                    retrieved: output.view().gpu_pointer(device)?.offset(first * rows.len() * columns),
                    detector: filter.detector.map(narrow),
                    window_top_and_rows: [window.start, window.len()].map(narrow),
                    first_row_and_rows: [rows.start, rows.len()].map(narrow),
                    halo: narrow(filter.halo),
                    length: narrow(filter.length),
                };
                let count = batch.min(views - first);
                let over = |values: usize, y: usize, z: usize| Launch::new([values.div_ceil(THREADS), y, z], THREADS);
                // SAFETY: the window holds every row within the halo, and a pass has at most the buffers' lines.
                unsafe {
                    self.pad_transmission.launch(over(filter.length, window.len(), count), job)?;
                    fft.forward()?;
                    self.smooth_across_rows.launch(over(2 * frequencies, count, 1), job)?;
                    self.keep_smoothed.launch(over(frequencies, rows.len(), count), job)?;
                    fft.inverse()?;
                    self.crop_logarithm.launch(over(columns, rows.len(), count), job)?;
                }
            }
            Ok(())
        })
    }
}
