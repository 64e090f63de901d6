//! Backprojection with SIMD and threads. Each task sums one tile of the volume in a buffer that stays in its cache.

mod any_pose;
mod lines;
mod slices;
mod tile;
mod upright;

use radonite_device::{Device, HostBuffer, Result, Scratch};
use radonite_geometry::VoxelMap;

use self::lines::{Lines, LinesLayout};
use self::tile::{Along, SIDE, VECTORS, for_each_tile};
use crate::footprint::{Footprint, Pose, slices_share_weights};
use crate::plan::{Pass, Problem};

pub(crate) struct Plan {
    problem: Problem,
    maps: Vec<VoxelMap>,
    kernel: Kernel,
    packed: Scratch<HostBuffer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kernel {
    Slices,
    Upright,
    AnyPose(Along),
}

impl Plan {
    pub(crate) fn new(device: &Device, problem: Problem, maps: Vec<VoxelMap>) -> Result<Self> {
        let (lanes, slices) = (device.simd().lanes(), problem.volume[0]);
        let is_upright = || {
            let footprint = Footprint::bound(&maps, problem.volume, [VECTORS * lanes, SIDE, SIDE]);
            footprint
                .is_some_and(|bound| bound.pose == Pose::Upright && bound.rows_per_slice < upright::MAX_ROWS_PER_SLICE)
        };
        // Lanes along z would mostly idle in a thin volume.
        let kernel = if slices > lanes / 4 && slices_share_weights(&maps, problem.volume) {
            Kernel::Slices
        } else if slices <= lanes / 2 {
            Kernel::AnyPose(Along::X)
        } else if is_upright() {
            Kernel::Upright
        } else {
            Kernel::AnyPose(Along::Z)
        };
        let plan = Self { problem, maps, kernel, packed: Scratch::default() };
        plan.packed.take(|| plan.allocate(device))?;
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

    fn along(&self) -> Along {
        if let Kernel::AnyPose(along) = self.kernel { along } else { Along::Z }
    }

    fn allocate(&self, device: &Device) -> Result<HostBuffer> {
        let per_view = match self.kernel {
            Kernel::Slices => slices::packed_length(self.problem.detector[1], VECTORS * device.simd().lanes()),
            _ => LinesLayout::new(self.problem.detector, self.along()).length(),
        };
        device.host_buffer("packed projections", per_view * self.problem.batch)
    }

    pub(crate) fn apply(&self, device: &Device, pass: Pass<'_>) -> Result<()> {
        let packed = &mut **self.packed.take(|| self.allocate(device))?;
        let (images, volume) = (pass.projections.as_host()?, pass.volume.into_host()?);
        let (simd, maps, store) = (device.simd(), &self.maps[pass.views], pass.store);
        device.in_threads(|| {
            if self.kernel == Kernel::Slices {
                return slices::backproject(simd, images, maps, packed, volume, store);
            }
            let lines = &Lines::pack(images, self.along(), packed);
            for_each_tile(simd, volume, self.along(), store, |tile| match self.kernel {
                Kernel::Upright => simd.run(upright::Upright { lines, maps, tile }),
                _ => simd.run(any_pose::AnyPose { lines, maps, tile }),
            });
        });
        Ok(())
    }
}
