//! Projection with SIMD and threads.

mod bundles;
mod pixel_weights;
mod scatter;
mod slices;

use ndarray::{ArrayViewMut3, Axis, Zip};
use radonite_device::{ArrayMut, ArrayRef, Device, HostBuffer, Result, Scratch, Store};

pub(crate) use self::pixel_weights::{squared_weights, weigh};
use crate::rays::Problem;
use crate::sweep::{Sweep, sweeps};

pub(crate) struct Plan {
    /// Whether the rows fill the lanes and share their weights.
    in_slices: bool,
    sweeps: Vec<Sweep>,
    packed: Scratch<HostBuffer>,
}

impl Plan {
    pub(crate) fn new(device: &Device, problem: &Problem, shared_rows: bool) -> Self {
        let in_slices = shared_rows && problem.detector[0] > device.simd().lanes() / 4;
        Self { in_slices, sweeps: Vec::new(), packed: Scratch::default() }.select(problem)
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, problem: &Problem) -> Self {
        Self { in_slices: self.in_slices, sweeps: sweeps(problem, false), packed: self.packed.clone() }
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        [if self.in_slices { "slices" } else { "bundles" }, "scatter"]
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
        let length =
            if self.in_slices { slices::packed_length(simd, problem) } else { bundles::packed_length(problem) };
        let packed = &mut **self.packed.take(|| device.host_buffer("the packed volume", length))?;
        let (volume, mut projections) = (volume.as_host()?, projections.into_host()?);
        device.in_threads(|| {
            clear(&mut projections, store);
            if self.in_slices {
                slices::project(simd, problem, volume, packed, projections);
            } else {
                bundles::project(simd, problem, &self.sweeps, volume, packed, projections);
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
        let (projections, mut volume) = (projections.as_host()?, volume.into_host()?);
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
