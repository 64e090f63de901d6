//! Projection with SIMD and threads.

mod bundles;
mod lines;
mod pixel_weights;
mod scatter;
mod slices;
mod upright;

use ndarray::{ArrayViewMut3, Axis, Zip};
use radonite_device::{ArrayMut, ArrayRef, Device, HostBuffer, Result, Scratch, Store};

pub(crate) use self::pixel_weights::{squared_weights, weigh};
use crate::rays::Problem;
use crate::sweep::{ENOUGH_LANES, Sweep, sweeps};

pub(crate) struct Plan {
    kernel: Kernel,
    sweeps: Vec<Sweep>,
    packed_length: usize,
    packed: Scratch<HostBuffer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kernel {
    Slices,
    Upright,
    Bundles,
}

/// The most that the packed volume and the transpose's sums take, for `[x, y, z]` sides and this many rows.
pub(crate) fn working_bytes(device: &Device, sides: [usize; 3], rows: usize, may_share_rows: bool) -> usize {
    // Lines run along z only in a thick volume, or where the detector lies on its side.
    let in_lines = |along| lines::packed_strides(sides, along).1;
    let along_z = if sides[2] >= ENOUGH_LANES || rows >= sides[0].min(sides[1]) { in_lines(2) } else { 0 };
    let in_slices = if may_share_rows { slices::packed_length(device.simd(), sides, rows) } else { 0 };
    let packed = in_slices.max(along_z).max(in_lines(0)).max(in_lines(1));
    size_of::<f32>() * (packed + scatter::most_sums(device.threads(), sides))
}

impl Plan {
    pub(crate) fn new(device: &Device, problem: &Problem, shared_rows: bool) -> Self {
        // Lanes along the rows would mostly idle on a thin detector.
        let kernel = match problem.detector[0] > device.simd().lanes() / 4 {
            true if shared_rows => Kernel::Slices,
            true if upright::suits(problem) => Kernel::Upright,
            _ => Kernel::Bundles,
        };
        let (sweeps, length) = (sweeps(problem, false), |along| lines::packed_strides(problem.sides, along).1);
        let packed_length = match kernel {
            Kernel::Slices => slices::packed_length(device.simd(), problem.sides, problem.detector[0]),
            Kernel::Upright => length(2),
            Kernel::Bundles => sweeps.iter().map(|sweep| length(sweep.course.along)).max().unwrap_or(0),
        };
        Self { kernel, sweeps, packed_length, packed: Scratch::default() }
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, problem: &Problem) -> Self {
        Self { sweeps: sweeps(problem, false), packed: self.packed.clone(), ..*self }
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        [["slices", "upright", "bundles"][self.kernel as usize], "scatter"]
    }

    pub(crate) fn project(
        &self,
        device: &Device,
        problem: &Problem,
        volume: ArrayRef<'_>,
        projections: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let simd = device.simd();
        let packed = &mut **self.packed.take(|| device.host_buffer("the packed volume", self.packed_length))?;
        let (volume, mut projections) = (volume.as_host()?, projections.into_host_view()?);
        device.in_threads(|| {
            clear(&mut projections, store);
            match self.kernel {
                Kernel::Slices => slices::project(simd, problem, volume, packed, projections),
                Kernel::Upright => upright::project(simd, problem, volume, packed, projections),
                Kernel::Bundles => bundles::project(simd, problem, &self.sweeps, volume, packed, projections),
            }
        });
        Ok(())
    }

    pub(crate) fn transpose(
        &self,
        device: &Device,
        problem: &Problem,
        projections: ArrayRef<'_>,
        volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        let (projections, mut volume) = (projections.as_host()?, volume.into_host_view()?);
        device.in_threads(|| {
            clear(&mut volume, store);
            let mut courses = self.sweeps.chunk_by(|a, b| a.course.axes() == b.course.axes());
            courses.try_for_each(|sweeps| scatter::scatter(device, problem, sweeps, projections, volume.view_mut()))
        })
    }
}

fn clear(values: &mut ArrayViewMut3<'_, f32>, store: Store) {
    if store == Store::Set {
        Zip::from(values).par_for_each(|value| *value = 0.0);
    }
}

/// Boxes of at most this shape that cover an array, each with its first index.
fn boxes(values: ArrayViewMut3<'_, f32>, shape: [usize; 3]) -> Vec<([usize; 3], ArrayViewMut3<'_, f32>)> {
    let mut parts = vec![([0; 3], values)];
    for axis in [1, 0, 2] {
        let mut smaller = Vec::new();
        for (mut first, part) in parts {
            for piece in part.into_axis_chunks_iter_mut(Axis(axis), shape[axis]) {
                smaller.push((first, piece));
                first[axis] += shape[axis];
            }
        }
        parts = smaller;
    }
    parts
}
