//! The transpose for any pose, as a gather. The constants mirror `adjoint_gather.cu`.

use cust_core::DeviceCopy;
use radonite_device::Result;
use radonite_device::cuda::{Buffer, Gpu, Launch, Pointer};
use radonite_kernels::ADJOINT_GATHER;

use super::parameters::{Arrays, GpuBox, MEMBERS};
use crate::gather::{Form, Pass};
use crate::rays::Problem;

const PATCH: usize = 16;
const DEPTH: usize = 16;
const MAX_PASSES: usize = 128;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct GpuPass {
    direction: [[f64; 3]; 3],
    map: [Form; 3],
    misses: [[Form; 2]; 2],
    pace: [f64; 3],
    image: i32,
    axis: i32,
}

radonite_device::twin!(GpuPass, GATHER_PASS);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct GatherJob {
    volume_box: GpuBox,
    passes: Pointer<GpuPass>,
    projections: Pointer<f32>,
    packed: Pointer<f32>,
    volume: Pointer<f32>,
    projections_stride: u64,
    pass_count: i32,
    members: i32,
    detector: [i32; 2],
    scale: f32,
}

radonite_device::twin!(GatherJob, GATHER_JOB);

pub(super) struct Gather {
    passes: Buffer<GpuPass>,
    count: usize,
}

impl Gather {
    /// `None` if a source comes close to the volume.
    pub(super) fn new(gpu: &Gpu, problem: &Problem) -> Result<Option<Self>> {
        let Some(passes) = Pass::all(problem) else { return Ok(None) };
        let plain = |&Pass { rays, axis, map, misses, pace }: &Pass| GpuPass {
            direction: [rays.direction.first, rays.direction.per_column, rays.direction.per_row].map(Into::into),
            map: [map.column, map.row, map.depth],
            misses,
            pace,
            image: rays.image as i32,
            axis: axis as i32,
        };
        let table = gpu.table("the views' passes", &passes.iter().map(plain).collect::<Vec<_>>())?;
        Ok(Some(Self { passes: table, count: passes.len() }))
    }

    pub(super) fn kernel_name(problem: &Problem) -> &'static str {
        if problem.sides[2] > DEPTH / 2 { "adjoint_gather" } else { "adjoint_gather_thin" }
    }

    /// Adds to the volume, or to each of the members'.
    ///
    /// # Safety
    /// The arrays must be live and of the problem's shapes, and the packed copy hold `packed_words`: one pass or more.
    pub(super) unsafe fn apply(&self, gpu: &Gpu, problem: &Problem, arrays: Arrays, packed_words: usize) -> Result<()> {
        let (names, width) = match arrays.members {
            None => (["pack_passes", Self::kernel_name(problem)], 1),
            Some(_) => (["pack_member_passes", "adjoint_gather_members"], MEMBERS),
        };
        let (pack, gather) = (gpu.kernel(ADJOINT_GATHER, names[0])?, gpu.kernel(ADJOINT_GATHER, names[1])?);
        let (pixels, [nx, ny, nz]) = (problem.detector[0] * problem.detector[1], problem.sides);
        let blocks = [
            nx.div_ceil(PATCH),
            ny.div_ceil(PATCH),
            if names[1] == "adjoint_gather" { nz.div_ceil(DEPTH) } else { nz },
        ];
        let batch = MAX_PASSES
            .min(packed_words / (width * pixels))
            .min(gpu.views_per_launch(4 * width * problem.updates_per_view()));
        for first in (0..self.count).step_by(batch) {
            let count = batch.min(self.count - first);
            let job = GatherJob {
                volume_box: problem.into(),
                passes: self.passes.pointer().offset(first),
                projections: arrays.pixels,
                packed: arrays.packed,
                volume: arrays.volume,
                projections_stride: (problem.views() * pixels) as u64,
                pass_count: count as i32,
                members: arrays.members.unwrap_or(1) as i32,
                detector: problem.detector.map(|count| count as i32),
                scale: problem.scale,
            };
            // SAFETY: the caller's promise; the table holds these passes.
            unsafe {
                pack.launch(Launch::new([pixels.div_ceil(PATCH * PATCH), count, 1], PATCH * PATCH), job)?;
                gather.launch(Launch::new(blocks, PATCH * PATCH), job)?;
            }
        }
        Ok(())
    }
}
