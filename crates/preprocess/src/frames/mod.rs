//! The corrections that see one frame at a time: cropping, flats, repairs and binning.

mod cpu;
mod cuda;
mod references;

use std::ops::Range;

use ndarray::{ArrayView3, s};
use radonite_device::{ArrayMut, Device, Error, Result};

use self::references::References;
use crate::Corrections;
use crate::error::refuse;
use crate::region::{Region, widened};

/// How far a repair looks for valid pixels. The rows are a window's halo.
const ROW_REACH: usize = 2;
const COLUMN_REACH: usize = 32;

/// A detector's frames in host memory, `[view, row, column]`. Array views of either type convert to it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Frames<'a> {
    /// 16-bit counts, which go to a GPU as they are.
    U16(ArrayView3<'a, u16>),
    /// Counts or line integrals.
    F32(ArrayView3<'a, f32>),
}

impl<'a> From<ArrayView3<'a, u16>> for Frames<'a> {
    fn from(frames: ArrayView3<'a, u16>) -> Self {
        Self::U16(frames)
    }
}

impl<'a> From<ArrayView3<'a, f32>> for Frames<'a> {
    fn from(frames: ArrayView3<'a, f32>) -> Self {
        Self::F32(frames)
    }
}

impl<'a, T> From<&'a ndarray::Array3<T>> for Frames<'a>
where
    Self: From<ArrayView3<'a, T>>,
{
    fn from(frames: &'a ndarray::Array3<T>) -> Self {
        frames.view().into()
    }
}

impl Frames<'_> {
    #[doc(hidden)]
    pub fn of_views(self, views: Range<usize>) -> Self {
        match self {
            Self::U16(frames) => Self::U16(frames.slice_move(s![views, .., ..])),
            Self::F32(frames) => Self::F32(frames.slice_move(s![views, .., ..])),
        }
    }
}

/// The part of a scan that one call corrects.
pub(crate) struct Window {
    pub(crate) views: Range<usize>,
    /// The detector's rows that the frames hold.
    pub(crate) input_rows: Range<usize>,
    /// The binned rows to make.
    pub(crate) rows: Range<usize>,
    /// Those of them that are no halo.
    pub(crate) counted: Range<usize>,
}

pub(crate) struct FrameStep {
    device: Device,
    region: Region,
    references: Option<References>,
    /// Infinite when zingers are left alone.
    zinger_threshold: f32,
    cuda: Option<cuda::Plan>,
}

impl FrameStep {
    pub(crate) fn new(device: &Device, views: usize, region: Region, settings: &Corrections) -> Result<Self> {
        if let Some(threshold) = settings.zinger_threshold.filter(|value| !(value.is_finite() && *value > 0.0)) {
            refuse!("the zinger threshold must be a positive difference of line integrals, but is {threshold}");
        }
        let references = settings.flats.as_ref().map(|flats| References::new(device, flats, views, region.detector));
        let references = references.transpose()?;
        let cuda = device.gpu().map(|gpu| cuda::Plan::new(device, gpu, references.as_ref())).transpose()?;
        let zinger_threshold = settings.zinger_threshold.unwrap_or(f32::INFINITY);
        Ok(Self { device: device.clone(), region, references, zinger_threshold, cuda })
    }

    pub(crate) fn detector_shape(&self) -> [usize; 2] {
        self.region.detector
    }

    pub(crate) fn input_rows(&self, binned: &Range<usize>) -> Range<usize> {
        widened(&self.region.detector_rows(binned), ROW_REACH, &self.region.rows)
    }

    pub(crate) fn working_memory(&self, views: usize, binned_rows: usize) -> usize {
        let rows = (binned_rows * self.region.bin[0] + 2 * ROW_REACH).min(self.region.detector[0]);
        let frame_bytes = rows * self.region.detector[1] * size_of::<f32>();
        match &self.cuda {
            Some(plan) => plan.working_memory(views, frame_bytes),
            None => 2 * frame_bytes * self.device.in_threads(rayon::current_num_threads).min(views),
        }
    }

    /// Returns the number of repaired pixels. `output` holds `window`'s views and rows.
    pub(crate) fn apply(&self, window: &Window, frames: Frames<'_>, output: ArrayMut<'_>) -> Result<usize> {
        match (frames, &self.cuda) {
            (Frames::U16(frames), Some(plan)) => plan.apply(self, window, self.checked(window, frames)?, output),
            (Frames::F32(frames), Some(plan)) => plan.apply(self, window, self.checked(window, frames)?, output),
            (Frames::U16(frames), None) => cpu::apply(self, window, self.checked(window, frames)?, output),
            (Frames::F32(frames), None) => cpu::apply(self, window, self.checked(window, frames)?, output),
        }
    }

    /// The step must be the CPU's.
    pub(crate) fn exposures(&self, window: &Window, frames: Frames<'_>, output: ArrayMut<'_>) -> Result<()> {
        match frames {
            Frames::U16(frames) => cpu::exposures(self, window, self.checked(window, frames)?, output),
            Frames::F32(frames) => cpu::exposures(self, window, self.checked(window, frames)?, output),
        }
    }

    fn checked<'a, T>(&self, window: &Window, frames: ArrayView3<'a, T>) -> Result<&'a [T]> {
        let expected = [window.views.len(), window.input_rows.len(), self.region.detector[1]];
        if frames.shape() != expected {
            refuse!("the shape of the frames is {:?}, but must be {expected:?}", frames.shape());
        }
        let needed = self.input_rows(&window.rows);
        let mut held = self.references.iter().map(|references| &references.rows);
        if let Some(held) = held.find(|held| needed.start < held.start || needed.end > held.end) {
            refuse!("rows {needed:?} are wanted, but the flats are those of rows {held:?}");
        }
        frames.to_slice().ok_or(Error::NotContiguous)
    }
}
