//! Projection with SIMD and threads.

mod bundles;
mod gather;
mod lines;
mod members;
mod pixel_weights;
mod scatter;
mod slices;
mod upright;

use ndarray::{ArrayView4, ArrayViewMut3, ArrayViewMut4, Axis};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, HostBuffer, Result, Scratch, Store};

use self::gather::Gather;
pub(crate) use self::pixel_weights::{squared_weights, weigh};
use crate::rays::Problem;
use crate::sweep::{ENOUGH_LANES, Sweep, sweeps};

pub(crate) struct Plan {
    kernel: Kernel,
    sweeps: Vec<Sweep>,
    gather: Option<Gather>,
    /// The volume, or on the way back some views.
    packed: Scratch<HostBuffer>,
    packed_length: usize,
    packed_members: Scratch<HostBuffer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kernel {
    Slices,
    Upright,
    Bundles,
}

/// The most that the packed volume and the transpose's sums take, for `[x, y, z]` sides.
pub(crate) fn working_bytes(
    device: &Device,
    sides: [usize; 3],
    detector @ [rows, _]: [usize; 2],
    may_share_rows: bool,
) -> usize {
    // Lines run along z only in a thick volume, or where the detector lies on its side.
    let in_lines = |along| lines::packed_strides(sides, along).1;
    let along_z = if sides[2] >= ENOUGH_LANES || rows >= sides[0].min(sides[1]) { in_lines(2) } else { 0 };
    let in_slices = if may_share_rows { slices::packed_length(device.simd(), sides, rows) } else { 0 };
    let packed = in_slices.max(along_z).max(in_lines(0)).max(in_lines(1)).max(gather::packed_length(detector));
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
        let gather = if shared_rows { None } else { Gather::new(device.simd(), problem) };
        let packed_length =
            packed_length.max(if gather.is_some() { gather::packed_length(problem.detector) } else { 0 });
        Self { kernel, sweeps, gather, packed: Scratch::default(), packed_length, packed_members: Scratch::default() }
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, device: &Device, problem: &Problem) -> Self {
        let gather = self.gather.as_ref().and_then(|_| Gather::new(device.simd(), problem));
        Self {
            sweeps: sweeps(problem, false),
            gather,
            packed: self.packed.clone(),
            packed_members: Scratch::default(),
            ..*self
        }
    }

    pub(crate) fn kernel_names(&self) -> [&str; 2] {
        [
            ["slices", "upright", "bundles"][self.kernel as usize],
            if self.gather.is_some() { "gather" } else { "scatter" },
        ]
    }

    /// Adds to the projections.
    pub(crate) fn project(
        &self,
        device: &Device,
        problem: &Problem,
        volume: ArrayRef<'_>,
        projections: ArrayMut<'_>,
    ) -> Result<()> {
        let simd = device.simd();
        let packed = &mut **self.packed.take(|| device.host_buffer("the packed volume", self.packed_length))?;
        let (volume, projections) = (volume.as_host()?, projections.into_host_view()?);
        device.in_threads(|| match self.kernel {
            Kernel::Slices => slices::project(simd, problem, volume, packed, projections),
            Kernel::Upright => upright::project(simd, problem, volume, packed, projections),
            Kernel::Bundles => bundles::project(simd, problem, &self.sweeps, volume, packed, projections),
        });
        Ok(())
    }

    pub(crate) fn transpose(
        &self,
        device: &Device,
        problem: &Problem,
        projections: ArrayRef<'_>,
        mut volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        device.prepare_to_add(volume.view_mut(), store)?;
        let (projections, mut volume) = (projections.as_host()?, volume.into_host_view()?);
        if let Some(gather) = &self.gather {
            let packed = &mut **self.packed.take(|| device.host_buffer("packed projections", self.packed_length))?;
            device.in_threads(|| gather.apply(device.simd(), problem, projections, packed, volume));
            return Ok(());
        }
        device.in_threads(|| {
            let mut courses = self.sweeps.chunk_by(|a, b| a.course.axes() == b.course.axes());
            courses.try_for_each(|sweeps| scatter::scatter(device, problem, sweeps, projections, volume.view_mut()))
        })
    }

    pub(crate) fn can_take_members(&self, device: &Device, problem: &Problem) -> bool {
        let lanes = device.simd().lanes();
        let floats =
            members::packed_length(problem, lanes) + lanes * scatter::most_sums(device.threads(), problem.sides);
        size_of::<f32>() * floats <= device.available_memory()
    }

    pub(crate) fn project_members(
        &self,
        device: &Device,
        problem: &Problem,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
    ) -> Result<()> {
        let count = from.shape()[0] / problem.sides[2];
        self.for_each_vector(device, problem, count, (from, to), |volumes, packed, projections| {
            members::project(device, problem, volumes, packed, projections);
            Ok(())
        })
    }

    pub(crate) fn transpose_members(
        &self,
        device: &Device,
        problem: &Problem,
        from: ArrayRef<'_>,
        to: ArrayMut<'_>,
    ) -> Result<()> {
        let count = from.shape()[0] / problem.views();
        self.for_each_vector(device, problem, count, (from, to), |projections, packed, volumes| {
            members::transpose(device, problem, projections, packed, volumes)
        })
    }

    /// Hands `work` a vector's worth of the members at a time, along an axis of their own.
    fn for_each_vector(
        &self,
        device: &Device,
        problem: &Problem,
        count: usize,
        (from, to): (ArrayRef<'_>, ArrayMut<'_>),
        work: impl Fn(ArrayView4<'_, f32>, &mut [f32], ArrayViewMut4<'_, f32>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (lanes, unstacked) =
            (device.simd().lanes(), |[length, rows, columns]: [usize; 3]| (count, length / count, rows, columns));
        let allocate = || device.host_buffer("a packed batch", members::packed_length(problem, lanes));
        let packed = &mut **self.packed_members.take(allocate)?;
        let from =
            ArrayView4::from_shape(unstacked(from.shape()), from.host_slice()?).map_err(|_| Error::NotContiguous)?;
        let mut to = ArrayViewMut4::from_shape(unstacked(to.shape()), to.into_host_slice()?)
            .map_err(|_| Error::NotContiguous)?;
        let mut vectors = from.axis_chunks_iter(Axis(0), lanes).zip(to.axis_chunks_iter_mut(Axis(0), lanes));
        device.in_threads(|| vectors.try_for_each(|(from, to)| work(from, packed, to)))
    }

    pub(crate) fn release_memory(&self) {
        self.packed.release();
        self.packed_members.release();
    }
}

/// Boxes of at most this shape that cover an array, each with its first index.
pub(crate) fn boxes(values: ArrayViewMut3<'_, f32>, shape: [usize; 3]) -> Vec<([usize; 3], ArrayViewMut3<'_, f32>)> {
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
