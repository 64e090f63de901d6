use std::ops::Range;

use radonite_device::{Array, ArrayMut, ArrayRef, Device, Result, Scratch, Stage, runs};
use radonite_geometry::{Grid, Scan, Warning};

use crate::layout::Layout;
use crate::{Filter, Rebinning, RebinningPlan, Weighting, cpu, cuda};

/// A curved detector's views are flattened in runs of about this many pixels.
const FLATTENED_PIXELS: usize = 4 << 20;

/// Weights and filters a scan's projections, so that backprojecting them gives attenuation.
pub struct FilterPlan {
    device: Device,
    layout: Layout,
    backend: Backend,
    flattening: Option<RebinningPlan>,
    flattened: Scratch<Array>,
    /// The transpose's convolution, and its padded rows.
    transposed: Scratch<Box<(FilterPlan, Array)>>,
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
    /// The columns of a curved detector's flattened views, or 0.
    flattened_columns: usize,
}

impl FilterOutline {
    /// For the plan that [`FilterPlan::with_weighting`] would build.
    pub fn new(device: &Device, scan: &Scan, grid: &Grid, filter: &Filter, weighting: &Weighting) -> Result<Self> {
        Ok(Self::of_layout(device, device.in_threads(|| Layout::new(scan, grid, filter, weighting))?))
    }

    /// For the plan that [`FilterPlan::of_rows`] would build.
    pub fn of_rows(device: &Device, shape: &Scan, filter: &Filter) -> Result<Self> {
        Ok(Self::of_layout(device, Layout::of_rows(shape, filter, shape.views().iter().map(|_| 1.0))?))
    }

    fn of_layout(device: &Device, layout: Layout) -> Self {
        /// A view's weights, and its vectors as they are levelled, aligned and cropped.
        const BYTES_PER_VIEW: usize = 512;
        /// A padded row, its spectrum and the transform's scratch; and the tables of the transform and the response.
        const BYTES_PER_FREQUENCY: [usize; 2] = [16, 64];
        let flattened_columns = if layout.flattening.is_some() { layout.input[1] } else { 0 };
        let rebinning = flattened_columns.min(1) * Rebinning::table_bytes(layout.weights.len(), flattened_columns);
        let shares = layout.shares.as_deref().map_or(0, size_of_val);
        let transforms = layout.length * (device.threads() * BYTES_PER_FREQUENCY[0] + BYTES_PER_FREQUENCY[1]);
        Self {
            memory: device.gpu().map_or(0, |gpu| cuda::memory(gpu, &layout) + rebinning),
            host_memory: layout.weights.len() * BYTES_PER_VIEW + shares + transforms + 3 * rebinning,
            flattened_columns,
            filtered_scan: layout.filtered,
            warnings: layout.warnings,
        }
    }

    /// What it takes of its device's budget besides, for a batch of this many views and rows.
    pub fn working_memory(&self, views: usize, rows: usize) -> usize {
        let pixels = rows * self.flattened_columns;
        size_of::<f32>() * (views * pixels).min(FLATTENED_PIXELS.max(pixels))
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
        Self::of_layout(device, device.in_threads(|| Layout::new(scan, grid, filter, weighting))?)
    }

    /// For rows that have been rebinned, and need only a weight for each view. Only the scan's shape counts.
    pub fn of_rows(device: &Device, shape: &Scan, filter: &Filter, weights: impl Iterator<Item = f64>) -> Result<Self> {
        Self::of_layout(device, Layout::of_rows(shape, filter, weights)?)
    }

    /// The same plan for projections that hold only these rows.
    pub fn for_rows(self, rows: Range<usize>) -> Result<Self> {
        let Self { device, mut layout, backend, flattening, flattened, transposed } = self;
        drop((backend, flattening, flattened, transposed));
        layout.keep_rows(rows)?;
        Self::of_layout(&device, layout)
    }

    fn of_layout(device: &Device, layout: Layout) -> Result<Self> {
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &layout)?)),
            None => Backend::Cpu(cpu::Plan::new(&layout)),
        };
        let flattening = layout.flattening.clone().map(|tables| RebinningPlan::new(device, tables)).transpose()?;
        Ok(Self {
            device: device.clone(),
            layout,
            backend,
            flattening,
            flattened: Scratch::default(),
            transposed: Scratch::default(),
        })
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
    pub fn apply(&self, views: Range<usize>, projections: ArrayRef<'_>, mut filtered: ArrayMut<'_>) -> Result<()> {
        let Some(flattening) = &self.flattening else { return self.apply_to_flat(views, projections, filtered) };
        let [rows, columns] = self.layout.input;
        let most = (FLATTENED_PIXELS / (rows * columns)).min(views.len()).max(1);
        let allocate = || Array::zeros_for(&self.device, "flattened projections", [most, rows, columns]);
        let mut flattened = self.flattened.take(allocate)?;
        let most = flattened.shape()[0];
        for run in runs(0..views.len(), most) {
            let (own, mut flat) =
                (views.start + run.start..views.start + run.end, flattened.view_mut().part(0..run.len()));
            flattening.apply(own.start, (views.start, projections), flat.view_mut())?;
            self.apply_to_flat(own, flat.view(), filtered.view_mut().part(run))?;
        }
        Ok(())
    }

    /// The transpose of [`Self::apply`], which adds to the projections.
    pub fn add_transposed(
        &self,
        views: Range<usize>,
        filtered: ArrayRef<'_>,
        mut projections: ArrayMut<'_>,
    ) -> Result<()> {
        let (layout, device, [all_views, rows, _]) = (&self.layout, &self.device, self.layout.filtered.shape());
        let most = (FLATTENED_PIXELS / (layout.input[0] * layout.length)).clamp(1, all_views);
        let (convolution, padded) = &mut **self.transposed.take(|| {
            let padded = Array::zeros_for(device, "padded rows", [most, rows, layout.length])?;
            Ok(Box::new((Self::of_layout(device, layout.of_transposed_convolution())?, padded)))
        })?;
        for run in runs(0..views.len(), most) {
            let (first, mut padded) = (views.start + run.start, padded.view_mut().part(0..run.len()));
            convolution.apply_to_flat(first..first + run.len(), filtered.part(run.clone()), padded.view_mut())?;
            let Some(flattening) = &self.flattening else {
                self.unweigh(first, padded, projections.view_mut().part(run))?;
                continue;
            };
            let mut flat =
                Array::zeros_for(device, "flattened projections", [run.len(), layout.input[0], layout.input[1]])?;
            self.unweigh(first, padded, flat.view_mut())?;
            flattening.add_transposed(first, flat.view(), (views.start, projections.view_mut()))?;
        }
        Ok(())
    }

    fn unweigh(&self, first_view: usize, padded: ArrayMut<'_>, projections: ArrayMut<'_>) -> Result<()> {
        let (layout, [rows, columns]) = (&self.layout, self.layout.input);
        projections.view().expect_shape("projections", [padded.shape()[0], rows, columns])?;
        if let Backend::Cuda(plan) = &self.backend {
            return plan.unweigh(&self.device, layout, first_view, padded.view(), projections);
        }
        let (padded, projections) = (padded.into_host_slice()?, projections.into_host_slice()?);
        self.device.in_threads(|| cpu::unweigh(layout, first_view, padded, projections));
        Ok(())
    }

    fn apply_to_flat(&self, views: Range<usize>, projections: ArrayRef<'_>, filtered: ArrayMut<'_>) -> Result<()> {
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
