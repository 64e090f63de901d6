//! Projects rows that share their weights on tensor cores. The constants mirror `project_tensor.cu`.

use cust_core::DeviceCopy;
use radonite_device::Result;
use radonite_device::cuda::{Buffer, Gpu, Launch, Pointer};
use radonite_kernels::{PACK_VOLUME, PROJECT_TENSOR};

use super::parameters::{Arrays, VolumePacking};
use crate::path::{Path, dominant_axis};
use crate::rays::{Problem, Rays};

const BLOCK_VIEWS: usize = 16;
const BLOCK_COLUMNS: usize = 32;
const GROUP_ROWS: usize = 64;
const ZERO_PAIRS: usize = 8;

/// Eight columns that lie further apart than this, in voxels, may not fit in a window.
const MOST_STEP: f64 = 1.85;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct LevelRays {
    first: f64,
    per_column: f64,
    per_slab: f64,
    length: f32,
    image: i32,
}

radonite_device::twin!(LevelRays, LEVEL_RAYS);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct TensorSweep {
    packed: Pointer<f32>,
    views: Pointer<LevelRays>,
    largest_bits: Pointer<u32>,
    projections: Pointer<f32>,
    view_count: i32,
    detector: [i32; 2],
    slabs: i32,
    pairs: i32,
    scale: f32,
}

radonite_device::twin!(TensorSweep, TENSOR_SWEEP);

/// One subray of the views that step through the slabs of one axis.
struct Sweep {
    axis: usize,
    row_heights: [f64; 2],
    views: Buffer<LevelRays>,
    count: usize,
}

pub(super) struct Tensor(Vec<Sweep>);

fn pairs(side: usize) -> usize {
    side.div_ceil(2) + 2 * ZERO_PAIRS
}

/// The floats that hold the packed volume.
pub(super) fn words([nx, ny, _]: [usize; 3], rows: usize) -> usize {
    rows.next_multiple_of(GROUP_ROWS) * (nx * pairs(ny)).max(ny * pairs(nx))
}

impl LevelRays {
    fn new(problem: &Problem, rays: &Rays, axis: usize) -> Self {
        let path = |column| Path::new(problem, &rays.origin.at(0, column), &rays.direction.first, [axis, 1 - axis, 2]);
        let (first, step) = (path(0), rays.origin.per_column);
        Self {
            first: first.start[0],
            per_column: step[1 - axis] - step[axis] * first.slope[0],
            per_slab: first.slope[0],
            length: first.length as f32,
            image: rays.image as i32,
        }
    }
}

impl Tensor {
    /// `None` if the pixels are too much wider than the voxels.
    pub(super) fn new(gpu: &Gpu, problem: &Problem) -> Result<Option<Self>> {
        let mut sweeps = Vec::new();
        for (subray, axis) in (0..problem.subrays).flat_map(|subray| [(subray, 0), (subray, 1)]) {
            let own = problem.subray(subray).filter(|rays| dominant_axis(&rays.direction.first) == axis);
            let mut views: Vec<_> = own.map(|rays| LevelRays::new(problem, rays, axis)).collect();
            if views.iter().any(|view| view.per_column.abs() > MOST_STEP) {
                return Ok(None);
            }
            // Neighbours in the list then read nearly the same voxels.
            views.sort_by(|a, b| {
                (a.per_column > 0.0).cmp(&(b.per_column > 0.0)).then(a.per_slab.total_cmp(&b.per_slab))
            });
            let origin = problem.rays[subray].origin;
            let (row_heights, count) = ([origin.first.z, origin.per_row.z], views.len());
            if count > 0 {
                sweeps.push(Sweep { axis, row_heights, views: gpu.table("the views' rays", &views)?, count });
            }
        }
        Ok(Some(Self(sweeps)))
    }

    /// Adds to the projections.
    ///
    /// # Safety
    /// The arrays must be live and of the problem's shapes, and the packed copy as long as [`words`] says.
    pub(super) unsafe fn project(&self, gpu: &Gpu, problem: &Problem, arrays: Arrays) -> Result<()> {
        let (project, [rows, columns]) = (gpu.kernel(PROJECT_TENSOR, "project_tensor")?, problem.detector);
        let (groups, most_views) = (rows.div_ceil(GROUP_ROWS), gpu.views_per_launch(problem.updates_per_view()));
        for &Sweep { axis, row_heights, ref views, count } in &self.0 {
            let (slabs, pairs) = (problem.sides[axis], pairs(problem.sides[1 - axis]));
            let (pack, [along_x, along_y]) =
                [("pack_pairs_of_y", [slabs, pairs]), ("pack_pairs_of_x", [pairs, slabs])][axis];
            let packing = VolumePacking { row_heights, ..arrays.packing() };
            // SAFETY: the caller's promise.
            unsafe {
                gpu.kernel(PACK_VOLUME, pack)?
                    .launch(Launch::new([along_x.div_ceil(256), along_y, 8 * groups], 256), packing)
            }?;
            for first in (0..count).step_by(most_views) {
                let view_count = most_views.min(count - first);
                let job = TensorSweep {
                    packed: arrays.packed,
                    views: views.pointer().offset(first),
                    largest_bits: arrays.largest_bits,
                    projections: arrays.pixels,
                    view_count: view_count as i32,
                    detector: [rows as i32, columns as i32],
                    slabs: slabs as i32,
                    pairs: pairs as i32,
                    scale: problem.scale,
                };
                let blocks = [view_count.div_ceil(BLOCK_VIEWS), columns.div_ceil(BLOCK_COLUMNS), groups];
                // SAFETY: the caller's promise; the table holds these views.
                unsafe { project.launch(Launch::new(blocks, 512), job) }?;
            }
        }
        Ok(())
    }
}
