//! Ring removal. The scan is cut into segments of consecutive views, and each pixel is summarised in each segment.
//! Stripes are found in that small summary, so only two simple passes touch every pixel.

mod cpu;
mod cuda;
mod steady;

use radonite_device::{ArrayMut, Device, Result};
use radonite_geometry::{Fingerprint, Scan};

use self::steady::SteadyStripes;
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
    ///
    /// Giving it also has soft bands up to that width looked for, which needs the scan's centre to be right.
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
    /// The widest stripe of each pass.
    widths: Vec<usize>,
    steady: SteadyStripes,
    backend: Backend,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(cuda::Plan),
}

impl RingStep {
    pub(crate) fn new(device: &Device, scan: &Scan, rings: Rings) -> Result<Self> {
        let [views, _, columns] = scan.shape();
        // A second difference needs three views.
        let (fewest_views, fewest_columns) = (3 * SEGMENTS, 16);
        if views < fewest_views || columns < fewest_columns {
            refuse!(
                "ring removal needs {fewest_views} views of {fewest_columns} columns to tell stripes from the sample, \
                 but the scan has {views} of {columns}"
            );
        }
        let usual = (columns / 64).clamp(4, 16);
        let widest = rings.widest_columns.unwrap_or(usual);
        if !(1..=columns / 4).contains(&widest) {
            refuse!("the widest ring must be 1 to {} columns, a quarter of the detector, but is {widest}", columns / 4);
        }
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(cuda::Plan::new(gpu)?),
            None => Backend::Cpu(cpu::Plan::default()),
        };
        // A wide pass takes the sample's own bends for stripes as strong as the narrow ones, so those go first.
        let widths = if widest > usual { vec![usual, widest] } else { vec![widest] };
        let steady = SteadyStripes::new(device, scan, widest, rings.widest_columns.is_some())?;
        Ok(Self { device: device.clone(), views, columns, widths, steady, backend })
    }

    pub(crate) fn working_memory(&self, rows: usize) -> usize {
        let floats_per_column = match self.backend {
            Backend::Cuda(_) => cuda::floats_per_column(rows),
            Backend::Cpu(_) => cpu::floats_per_column(rows, self.device.in_threads(rayon::current_num_threads)),
        };
        floats_per_column * self.columns * size_of::<f32>() + self.steady.working_memory(rows)
    }

    /// `projections` holds all views of this many rows.
    pub(crate) fn apply(&self, rows: usize, mut projections: ArrayMut<'_>) -> Result<()> {
        for &widest in &self.widths {
            match &self.backend {
                Backend::Cuda(plan) => plan.apply(self, widest, rows, projections.view_mut())?,
                Backend::Cpu(plan) => {
                    let projections = projections.view_mut().into_host_slice()?;
                    self.device.in_threads(|| plan.apply(self, widest, rows, projections))?;
                }
            }
        }
        self.steady.remove(rows, projections)
    }
}
