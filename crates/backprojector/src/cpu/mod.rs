//! Backprojection with SIMD and threads. Each task sums one tile of the volume in a buffer that stays in its cache.

mod ahead;
mod any_pose;
pub(crate) mod lines;
pub(crate) mod members;
mod slices;
pub mod strip;
mod tile;
pub(crate) mod transposed;
mod upright;

use radonite_device::simd::SimdLevel;
use radonite_device::{Device, HostBuffer, Result, Scratch};

use self::lines::{Lines, LinesLayout};
pub(crate) use self::tile::{Along, BYTES_PER_THREAD};
use self::tile::{SIDE, Target, VECTORS, for_each_tile, largest_tile};
use crate::footprint::{Footprint, Pose, slices_share_weights};
use crate::problem::{Pass, Problem};
use crate::{Region, Sampling};

#[derive(Clone)]
pub(crate) struct Plan {
    kernel: Kernel,
    largest_tile: [usize; 3],
    packed: Scratch<HostBuffer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kernel {
    Slices,
    Upright,
    AnyPose(Along),
}

impl Kernel {
    fn along(self) -> Along {
        if let Self::AnyPose(along) = self { along } else { Along::Z }
    }

    /// The floats of one packed view.
    fn packed_length(self, simd: SimdLevel, detector: [usize; 2], slices: usize) -> usize {
        let lanes = simd.lanes();
        match self {
            Self::Slices => slices::packed_length(detector[1], slices.next_multiple_of(lanes).min(VECTORS * lanes)),
            Self::Upright | Self::AnyPose(_) => LinesLayout::new(detector, self.along()).length(),
        }
    }
}

/// The most that a packed view takes, in any kernel that a volume of up to this many slices may get.
pub(crate) fn bytes_per_view(simd: SimdLevel, detector: [usize; 2], slices: usize, shares_weights: bool) -> usize {
    let length = |kernel: Kernel| kernel.packed_length(simd, detector, slices);
    if shares_weights {
        // Only a slab that is too thin for the lanes gets another kernel, and it falls on few of the rows.
        let ([rows, columns], thin) = (detector, simd.lanes() / 4);
        let few_rows = rows.min(rows.div_ceil(slices.max(1)) * (thin + 2) + 4);
        let of_thin = Kernel::AnyPose(Along::X).packed_length(simd, [few_rows, columns], thin);
        return size_of::<f32>() * of_thin.max(length(Kernel::Slices));
    }
    let along_z = if slices > simd.lanes() / 2 { length(Kernel::Upright) } else { 0 };
    size_of::<f32>() * along_z.max(length(Kernel::Slices)).max(length(Kernel::AnyPose(Along::X)))
}

impl Plan {
    pub(crate) fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let (lanes, slices) = (device.simd().lanes(), problem.volume[0]);
        let is_upright = || {
            let footprint = Footprint::bound(&problem.maps, problem.volume, [VECTORS * lanes, SIDE, SIDE]);
            footprint.is_some_and(|bound| bound.pose == Pose::Upright && bound.rows_per_slice < strip::MAX_STEP)
        };
        // Lanes along z would mostly idle in a thin volume.
        let kernel = if problem.sampling != Sampling::Linear
            || slices > lanes / 4 && slices_share_weights(&problem.maps, problem.volume)
        {
            Kernel::Slices
        } else if slices <= lanes / 2 {
            Kernel::AnyPose(Along::X)
        } else if is_upright() {
            Kernel::Upright
        } else {
            Kernel::AnyPose(Along::Z)
        };
        let mut largest_tile = largest_tile(&problem.maps, problem.volume);
        if kernel == Kernel::Slices {
            // Its slices are placed in `f64`, as they are packed.
            largest_tile[0] = usize::MAX;
        }
        let plan = Self { kernel, largest_tile, packed: Scratch::default() };
        plan.packed.take(|| plan.allocate(device, problem))?;
        Ok(plan)
    }

    pub(crate) fn kernel_name(&self) -> &str {
        match self.kernel {
            Kernel::Slices => "slices",
            Kernel::Upright => "upright",
            Kernel::AnyPose(Along::X) => "any_pose_along_x",
            Kernel::AnyPose(Along::Z) => "any_pose_along_z",
        }
    }

    fn allocate(&self, device: &Device, problem: &Problem) -> Result<HostBuffer> {
        let per_view = self.kernel.packed_length(device.simd(), problem.detector, problem.volume[0]);
        device.host_buffer("packed projections", per_view * problem.batch)
    }

    pub(crate) fn apply(
        &self,
        device: &Device,
        problem: &Problem,
        region: Option<&Region>,
        pass: Pass<'_>,
    ) -> Result<()> {
        let packed = &mut **self.packed.take(|| self.allocate(device, problem))?;
        let (images, volume) = (pass.projections.as_host()?, pass.volume.into_host_view()?);
        let (simd, maps) = (device.simd(), &problem.maps[pass.views.clone()]);
        let target = Target {
            volume,
            first_slice: 0,
            store: pass.store,
            largest_tile: self.largest_tile,
            region,
            pulse: pass.pulse,
        };
        device.in_threads(|| {
            if self.kernel == Kernel::Slices {
                return slices::backproject(simd, images, problem, pass.views, packed, target);
            }
            let lines = &Lines::pack(images, self.kernel.along(), packed);
            for_each_tile(simd, target, self.kernel.along(), |tile| match self.kernel {
                Kernel::Upright => simd.run(upright::Upright { lines, maps, tile }),
                _ => simd.run(any_pose::AnyPose { lines, maps, tile }),
            });
        });
        Ok(())
    }

    pub(crate) fn release_memory(&self) {
        self.packed.release();
    }
}
