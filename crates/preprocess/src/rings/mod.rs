//! Ring removal. The scan is cut into segments of consecutive views, and each pixel is summarised in each segment.
//! Stripes are found in that small summary, so only two simple passes touch every pixel.

mod cpu;
mod cuda;

use radonite_device::{ArrayMut, Device, Result};
use radonite_geometry::Fingerprint;

use crate::error::refuse;

const SEGMENTS: usize = 16;

/// Settings for ring removal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Rings {
    pub(crate) widest_columns: Option<usize>,
}

impl Rings {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The widest stripe to remove, in columns after binning. Default: a 64th of the detector, from 4 to 16.
    pub fn widest_columns(self, columns: usize) -> Self {
        Self { widest_columns: Some(columns) }
    }

    pub(crate) fn fingerprint(self) -> Fingerprint {
        let Self { widest_columns } = self;
        Fingerprint::default().with_any("widest_columns", widest_columns)
    }
}

pub(crate) struct RingStep {
    device: Device,
    views: usize,
    columns: usize,
    widest: usize,
    backend: Backend,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(cuda::Plan),
}

impl RingStep {
    pub(crate) fn new(device: &Device, [views, _, columns]: [usize; 3], rings: Rings) -> Result<Self> {
        // A second difference needs three views.
        let (fewest_views, fewest_columns) = (3 * SEGMENTS, 16);
        if views < fewest_views || columns < fewest_columns {
            refuse!(
                "ring removal needs {fewest_views} views of {fewest_columns} columns to tell stripes from the sample, \
                 but the scan has {views} of {columns}"
            );
        }
        let widest = rings.widest_columns.unwrap_or((columns / 64).clamp(4, 16));
        if !(1..=columns / 4).contains(&widest) {
            refuse!("the widest ring must be 1 to {} columns, a quarter of the detector, but is {widest}", columns / 4);
        }
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(cuda::Plan::new(gpu)?),
            None => Backend::Cpu(cpu::Plan::default()),
        };
        Ok(Self { device: device.clone(), views, columns, widest, backend })
    }

    pub(crate) fn working_memory(&self, rows: usize) -> usize {
        let floats_per_column = match self.backend {
            Backend::Cuda(_) => cuda::floats_per_column(rows),
            Backend::Cpu(_) => cpu::floats_per_column(rows, self.device.in_threads(rayon::current_num_threads)),
        };
        floats_per_column * self.columns * size_of::<f32>()
    }

    /// `projections` holds all views of this many rows.
    pub(crate) fn apply(&self, rows: usize, projections: ArrayMut<'_>) -> Result<()> {
        match &self.backend {
            Backend::Cuda(plan) => plan.apply(self, rows, projections),
            Backend::Cpu(plan) => {
                let projections = projections.into_host_slice()?;
                self.device.in_threads(|| plan.apply(self, rows, projections))
            }
        }
    }
}
