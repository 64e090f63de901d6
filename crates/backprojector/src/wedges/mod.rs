//! Backprojection of a helix's filtered wedges, each voxel with the wedge's share of its line.
//!
//! Shares change slowly across a slice, so a cell of voxel columns takes those of its middle. They still add up to one.

mod cpu;
mod cuda;
pub(crate) mod reference;

use std::ops::Range;

use radonite_device::{ArrayMut, ArrayRef, Device, HostBuffer, Precision, Result, Scratch, Stage};
use radonite_geometry::{Grid, Vector, Wedge};

use crate::Pulse;
use crate::cpu::Along;
use crate::cpu::lines::LinesLayout;

/// The voxels along x and along y in a cell, where the slices lie across the axis.
const CELL: usize = 4;

/// Linear forms of a voxel's `(x, y, z, 1)`, for one wedge.
#[derive(Debug, Clone, Copy)]
struct Forms {
    column: [f64; 4],
    /// Past the axis, in radii.
    ahead: [f64; 4],
    /// Above the source of the ray through the axis, in rows.
    height: [f64; 4],
    /// The radians since the first wedge and until the last, over the width of the ends' taper.
    from_ends: [f64; 2],
}

impl Forms {
    fn new(wedge: &Wedge, grid: &Grid, view: usize) -> Self {
        let (angle, [row_step, column_step]) = (wedge.helix.angles[view], wedge.steps);
        let ((origin, [across, ahead, up]), (first, steps)) = (wedge.helix.gantry(angle), grid.lattice());
        let form = |dual: Vector| [steps[0], steps[1], steps[2], first - origin].map(|step| dual.dot(&step));
        let mut column = form(across / column_step);
        column[3] -= wedge.first[1] / column_step;
        Self {
            column,
            ahead: form(ahead * wedge.helix.curvature),
            height: form(up / row_step),
            from_ends: [angle - wedge.ends[0], wedge.ends[1] - angle].map(|radians| radians / Wedge::TAPERS[1]),
        }
    }
}

#[inline(always)]
fn evaluate(form: [f64; 4], [x, y, z]: [f64; 3]) -> f64 {
    form[0] * x + form[1] * y + form[2] * z + form[3]
}

/// The voxels along x and along y that share their weights.
fn cell_of(wedge: &Wedge, grid: &Grid) -> usize {
    if wedge.helix.axes[2].cross(&grid.lattice().1[2].normalize()).norm() < 1e-9 { CELL } else { 1 }
}

/// The wedges that see a grid.
struct Problem {
    wedge: Wedge,
    grid: Grid,
    views: Range<usize>,
    forms: Vec<Forms>,
    cell: usize,
    /// The wedges that see each slice.
    seeing: Vec<Range<usize>>,
}

impl Problem {
    fn forms(&self, views: &Range<usize>) -> &[Forms] {
        &self.forms[views.start - self.views.start..views.end - self.views.start]
    }

    /// From the first slice that these wedges see to the last.
    fn slices(&self, views: &Range<usize>) -> Range<usize> {
        let is_seen = |seeing: &Range<usize>| seeing.start < views.end && views.start < seeing.end;
        let first = self.seeing.iter().position(is_seen).unwrap_or(0);
        first..self.seeing.iter().rposition(is_seen).map_or(0, |last| last + 1)
    }
}

/// Adds filtered wedges to a grid.
pub struct WedgePlan {
    device: Device,
    problem: Problem,
    batch: usize,
    on_gpu: Option<cuda::Plan>,
    packed: Scratch<HostBuffer>,
}

impl WedgePlan {
    /// For up to `batch` wedges at once, which is at most 256.
    pub fn new(device: &Device, wedge: &Wedge, grid: &Grid, precision: Precision, batch: usize) -> Result<Self> {
        let (slices, views) = (0..grid.shape()[0], wedge.seeing(grid, &(0..grid.shape()[0])));
        let problem = Problem {
            wedge: wedge.clone(),
            grid: *grid,
            forms: views.clone().map(|view| Forms::new(wedge, grid, view)).collect(),
            views,
            cell: cell_of(wedge, grid),
            seeing: slices.map(|slice| wedge.seeing(grid, &(slice..slice + 1))).collect(),
        };
        let on_gpu = device.gpu().map(|gpu| cuda::Plan::new(gpu, &problem, precision)).transpose()?;
        Ok(Self { device: device.clone(), problem, batch, on_gpu, packed: Scratch::default() })
    }

    /// What each wedge of a batch takes of a device's budget.
    pub fn bytes_per_view(device: &Device, shape: [usize; 2]) -> usize {
        size_of::<f32>()
            * if device.is_gpu() { cuda::packed_length(shape) } else { LinesLayout::new(shape, Along::Z).length() }
    }

    /// What its tables take, in host memory and again on a GPU.
    pub fn table_bytes(views: usize, slices: usize) -> usize {
        views * (size_of::<Forms>() + size_of::<f64>()) + slices * size_of::<Range<usize>>()
    }

    /// What a thread of the CPU holds.
    pub const BYTES_PER_THREAD: usize = cpu::BYTES_PER_THREAD;

    /// The wedges that see the grid.
    pub fn views(&self) -> Range<usize> {
        self.problem.views.clone()
    }

    /// The kernel that was chosen.
    pub fn kernel_name(&self) -> &str {
        let takes_columns =
            if self.on_gpu.is_some() { cuda::takes_columns(&self.problem) } else { cpu::takes_columns(&self.problem) };
        if takes_columns { "wedges" } else { "wedges_direct" }
    }

    /// Adds a run of up to a batch of those wedges. Both arrays are on the device.
    pub fn add(&self, views: Range<usize>, filtered: ArrayRef<'_>, volume: ArrayMut<'_>, pulse: &Pulse) -> Result<()> {
        let (device, problem) = (&self.device, &self.problem);
        self.check(&views, filtered, volume.view())?;
        device.timed(Stage::Backproject, || match &self.on_gpu {
            Some(plan) => plan.add(device, problem, self.batch, views, [filtered, volume.view()]),
            None => {
                let length = self.batch * LinesLayout::new(problem.wedge.shape, Along::Z).length();
                let packed = &mut **self.packed.take(|| device.host_buffer("packed projections", length))?;
                let (filtered, volume) = (filtered.as_host()?, volume.into_host_view()?);
                device.in_threads(|| cpu::add(device.simd(), problem, &views, (filtered, packed), volume, pulse));
                Ok(())
            }
        })
    }

    /// The transpose, which adds to the wedges.
    pub fn add_transposed(&self, views: Range<usize>, volume: ArrayRef<'_>, filtered: ArrayMut<'_>) -> Result<()> {
        let (device, problem) = (&self.device, &self.problem);
        self.check(&views, filtered.view(), volume)?;
        let Some(plan) = &self.on_gpu else {
            let (volume, filtered) = (volume.as_host()?, filtered.into_host_view()?);
            device.in_threads(|| cpu::add_transposed(problem, &views, volume, filtered));
            return Ok(());
        };
        plan.add_transposed(device, problem, views, [filtered.view(), volume])
    }

    fn check(&self, views: &Range<usize>, filtered: ArrayRef<'_>, volume: ArrayRef<'_>) -> Result<()> {
        let ([rows, columns], own) = (self.problem.wedge.shape, &self.problem.views);
        assert!(own.start <= views.start && views.end <= own.end && views.len() <= self.batch, "{views:?} of {own:?}");
        filtered.expect_shape("filtered projections", [views.len(), rows, columns])?;
        volume.expect_shape("volume", self.problem.grid.shape())
    }
}
