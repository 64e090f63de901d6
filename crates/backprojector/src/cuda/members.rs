//! Launches the kernels of `backproject_members.cu`.

use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result};
use radonite_kernels::BACKPROJECT_MEMBERS;

use super::choice::THREADS;
use super::{Backprojection, Plan};
use crate::problem::Problem;

/// The members of a batch that a launch takes side by side.
pub(crate) const MEMBERS: usize = 16;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct MemberBackprojection {
    common: Backprojection,
    packed: Pointer<f32>,
    members: i32,
}

radonite_device::twin!(MemberBackprojection, MEMBER_BACKPROJECTION);

impl Plan {
    /// The caller has checked the shapes, and that `packed` holds these views of as many members as go side by side.
    pub(crate) fn add_members(
        &self,
        device: &Device,
        problem: &Problem,
        views: Range<usize>,
        (images, packed): (ArrayRef<'_>, ArrayMut<'_>),
        volumes: ArrayMut<'_>,
    ) -> Result<()> {
        let (gpu, [nz, ny, nx]) = (device.gpu().ok_or(Error::WrongDevice)?, problem.volume);
        let job = MemberBackprojection {
            common: self.job(device, problem, views.start, images.part(0..views.len()), volumes.view())?,
            packed: packed.view().gpu_pointer(device)?,
            members: (volumes.shape()[0] / nz) as i32,
        };
        let packing =
            Launch::new([(problem.detector[0] * problem.detector[1]).div_ceil(THREADS), views.len(), 1], THREADS);
        // SAFETY: as the caller has checked; a batch has no more views than the kernel takes.
        unsafe {
            gpu.kernel(BACKPROJECT_MEMBERS, "pack_member_views")?.launch(packing, job)?;
            gpu.kernel(BACKPROJECT_MEMBERS, "backproject_members")?
                .launch(Launch::new([nx.div_ceil(16), ny.div_ceil(16), nz], THREADS), job)
        }
    }
}
