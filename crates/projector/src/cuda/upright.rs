//! The transpose of a cone beam with an upright detector, as a gather. The constants mirror `adjoint_upright.cu`.

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer};
use radonite_device::{Result, Scratch, Store};
use radonite_geometry::Vector;
use radonite_kernels::ADJOINT_UPRIGHT;

use super::parameters::{GpuBox, GpuRays};
use crate::rays::{Problem, Rays};
use crate::sweep::may_dominate;

const BLOCK_XYZ: [usize; 3] = [8, 2, 256];
const PAD: usize = 8;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Gathering {
    volume_box: GpuBox,
    rays: Pointer<GpuRays>,
    projections: Pointer<f32>,
    packed: Pointer<f32>,
    volume: Pointer<f32>,
    views: i32,
    detector: [i32; 2],
    candidates: i32,
    add: i32,
    scale: f32,
}

radonite_device::twin!(Gathering, GATHERING);

pub(super) struct Upright {
    pack: Kernel,
    gather: Kernel,
    rays: Buffer<GpuRays>,
    candidates: usize,
    batch: usize,
    packed: Scratch<Buffer<f32>>,
}

/// What a packed view takes.
pub(crate) fn view_bytes([rows, columns]: [usize; 2]) -> usize {
    size_of::<f32>() * (rows + 2 * PAD) * columns
}

impl Upright {
    /// `None` if the geometry does not allow it, or most lanes would idle.
    pub(super) fn new(gpu: &Gpu, problem: &Problem, batch: Option<usize>) -> Result<Option<Self>> {
        let suits = problem.is_upright_cone() && problem.sides[2] >= BLOCK_XYZ[2] / 8;
        let widest =
            || problem.rays.iter().try_fold(0.0, |widest, rays| Some(columns_touched(problem, rays)?.max(widest)));
        let Some(widest) = suits.then(widest).flatten() else { return Ok(None) };
        let view_bytes = view_bytes(problem.detector);
        let batch = batch.unwrap_or_else(|| gpu.available_memory() / 16 / view_bytes).min((1 << 30) / view_bytes);
        let batch = batch.min(gpu.views_per_launch(2 * problem.updates_per_view()));
        Ok(Some(Self {
            pack: gpu.kernel(ADJOINT_UPRIGHT, "pack_upright")?,
            gather: gpu.kernel(ADJOINT_UPRIGHT, "adjoint_upright")?,
            rays: gpu.table("the views' rays", &problem.rays.iter().map(GpuRays::from).collect::<Vec<_>>())?,
            candidates: (widest + 0.05).ceil() as usize,
            batch: batch.clamp(1, problem.rays.len().min(1024)),
            packed: Scratch::default(),
        }))
    }

    /// The same for some of the views, sharing this one's working memory.
    pub(super) fn select(&self, gpu: &Gpu, problem: &Problem) -> Result<Option<Self>> {
        let own = Self::new(gpu, problem, Some(self.batch))?;
        Ok(own.map(|own| Self { batch: self.batch, packed: self.packed.clone(), ..own }))
    }

    /// # Safety
    /// The pointers must be those of live arrays of the problem's shapes.
    pub(super) unsafe fn apply(
        &self,
        gpu: &Gpu,
        problem: &Problem,
        projections: Pointer<f32>,
        volume: Pointer<f32>,
        store: Store,
    ) -> Result<()> {
        let (rows, columns) = (problem.detector[0] + 2 * PAD, problem.detector[1]);
        let packed = self.packed.take(|| gpu.zeros("packed projections", self.batch * rows * columns))?;
        let blocks = [0, 1, 2].map(|axis| problem.sides[axis].div_ceil(BLOCK_XYZ[axis]));
        for first in (0..problem.rays.len()).step_by(self.batch) {
            let views = self.batch.min(problem.rays.len() - first);
            let job = Gathering {
                volume_box: problem.into(),
                rays: self.rays.pointer().offset(first),
                projections,
                packed: packed.pointer(),
                volume,
                views: views as i32,
                detector: problem.detector.map(|count| count as i32),
                candidates: self.candidates as i32,
                add: (first > 0 || store == Store::Add).into(),
                scale: problem.scale,
            };
            // SAFETY: the caller's promise; the packed copy holds a batch.
            unsafe {
                self.pack.launch(Launch::new([columns.div_ceil(32), rows.div_ceil(32), views], 256), job)?;
                self.gather.launch(Launch::new(blocks, 32 * BLOCK_XYZ[0] * BLOCK_XYZ[1]), job)?;
            }
        }
        Ok(())
    }

    pub(super) fn release_memory(&self) {
        self.packed.release();
    }
}

/// A bound on the width in columns of any voxel's hat; `None` if the hats are too large, or some ray is steep.
fn columns_touched(problem: &Problem, Rays { origin, direction, .. }: &Rays) -> Option<f64> {
    const MAX_COLUMNS: f64 = 12.0;
    let (corners, step) = (direction.corners(problem.detector), direction.per_column);
    let cross =
        |vector: Vector| (vector.x * step.y - vector.y * step.x) * direction.first.xy().perp(&step.xy()).signum();
    // A voxel's hat reaches one voxel beyond the volume, and is widest where it is nearest to the source.
    let [xs, ys] = [0, 1].map(|axis| [-1.0, problem.sides[axis] as f64]);
    let depths = xs.into_iter().flat_map(|x| ys.map(|y| cross(Vector::new(x, y, 0.0) - origin.first)));
    let nearest = depths.fold(f64::MAX, f64::min);
    let columns = 2.0 * corners.iter().map(|ray| ray.xy().amax()).fold(0.0, f64::max) / nearest;
    let rows = 2.0 * cross(direction.first) / (nearest * direction.per_row.z.abs());
    (nearest > 0.0 && columns < MAX_COLUMNS && rows < PAD as f64 && !may_dominate(corners, 2)).then_some(columns)
}
