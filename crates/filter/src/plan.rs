mod row_window;

use std::ops::Range;

use radonite_device::{ArrayMut, ArrayRef, Device, Result, Stage};
use radonite_geometry::{Grid, Scan, Warning};

use crate::layout::Layout;
use crate::{Filter, Weighting, cpu, cuda};

/// Weights and filters a scan's projections, so that backprojecting them gives attenuation.
pub struct FilterPlan {
    device: Device,
    layout: Layout,
    backend: Backend,
}

enum Backend {
    Cpu(cpu::Plan),
    Cuda(Box<cuda::Plan>),
}

/// What is known of a [`FilterPlan`] before anything is allocated on its device.
#[derive(Debug, Clone)]
pub struct FilterOutline {
    /// As [`FilterPlan::filtered_scan`].
    pub filtered_scan: Scan,
    /// As [`FilterPlan::warnings`].
    pub warnings: Vec<Warning>,
    /// What the plan takes of its device's budget.
    pub memory: usize,
    /// What it takes of host memory beside that, in tables and in its threads.
    pub host_memory: usize,
}

impl FilterOutline {
    /// For the plan that [`FilterPlan::with_weighting`] would build.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid, filter: &Filter, weighting: &Weighting) -> Result<Self> {
        /// A view's weights, and its vectors as they are levelled, aligned and cropped.
        const BYTES_PER_VIEW: usize = 512;
        /// A padded row, its spectrum and the transform's scratch; and the tables of the transform and the response.
        const BYTES_PER_FREQUENCY: [usize; 2] = [16, 64];
        let layout = device.in_threads(|| Layout::new(scan, grid, filter, weighting))?;
        let shares = layout.shares.as_deref().map_or(0, size_of_val);
        let transforms = layout.length * (device.threads() * BYTES_PER_FREQUENCY[0] + BYTES_PER_FREQUENCY[1]);
        Ok(Self {
            memory: device.gpu().map_or(0, |gpu| cuda::memory(gpu, &layout)),
            host_memory: layout.weights.len() * BYTES_PER_VIEW + shares + transforms,
            filtered_scan: layout.filtered,
            warnings: layout.warnings,
        })
    }
}

impl FilterPlan {
    /// Only the rows that `grid` falls on are filtered.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid, filter: &Filter) -> Result<Self> {
        Self::with_weighting(device, scan, grid, filter, &Weighting::default())
    }

    /// [`Self::new`], with choices that otherwise follow from the geometry.
    pub fn with_weighting(
        device: &Device,
        scan: &Scan,
        grid: &Grid,
        filter: &Filter,
        weighting: &Weighting,
    ) -> Result<Self> {
        let layout = device.in_threads(|| Layout::new(scan, grid, filter, weighting))?;
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &layout)?)),
            None => Backend::Cpu(cpu::Plan::new(&layout)),
        };
        Ok(Self { device: device.clone(), layout, backend })
    }

    /// The geometry of the filtered projections: rows cropped and perhaps levelled, columns perhaps extended.
    pub fn filtered_scan(&self) -> &Scan {
        &self.layout.filtered
    }

    /// What may spoil the reconstruction.
    pub fn warnings(&self) -> &[Warning] {
        &self.layout.warnings
    }

    /// What does the transforms.
    pub fn kernel_name(&self) -> &str {
        if let Backend::Cuda(plan) = &self.backend { plan.kernel_name() } else { "realfft" }
    }

    /// Filters these views. Both arrays hold them alone, on the plan's device.
    pub fn apply(&self, views: Range<usize>, projections: ArrayRef<'_>, filtered: ArrayMut<'_>) -> Result<()> {
        let (layout, device) = (&self.layout, &self.device);
        let ([count, rows, columns], [input_rows, input_columns]) = (layout.filtered.shape(), layout.input);
        let count = views.end.min(count).saturating_sub(views.start);
        projections.expect_shape("projections", [count, input_rows, input_columns])?;
        filtered.view().expect_shape("filtered projections", [count, rows, columns])?;
        device.timed(Stage::Filter, || match &self.backend {
            Backend::Cuda(plan) => plan.apply(device, layout, views, projections, filtered),
            Backend::Cpu(plan) => {
                let (projections, filtered) = (projections.host_slice()?, filtered.into_host_slice()?);
                device.in_threads(|| plan.apply(layout, views.start, projections, filtered))
            }
        })
    }
}
