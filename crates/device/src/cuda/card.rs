//! What a GPU can do, which tests may understate to stand in for a lesser one.

use cudarc::driver::sys::CUdevice_attribute::*;

use super::Context;
use crate::Result;

/// The voxel updates that one multiprocessor gets through in a few tenths of a second, in the slowest usual kernel.
const WATCHED_UPDATES: usize = 1 << 28;

/// The abilities by which kernels are chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Card {
    /// The whole part of the compute capability.
    pub major_version: i32,
    /// The most shared memory that one block can have.
    pub shared_bytes: usize,
    /// The most voxel updates for one launch. A display's watchdog ends a launch after about two seconds.
    pub updates_per_launch: usize,
    /// Whether to look for cuFFT.
    pub may_use_cufft: bool,
}

impl Card {
    pub(super) fn read(context: &Context) -> Result<Self> {
        let is_watched = context.attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0;
        let multiprocessors = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        Ok(Self {
            major_version: context.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            shared_bytes: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            updates_per_launch: if is_watched { multiprocessors * WATCHED_UPDATES } else { usize::MAX },
            may_use_cufft: true,
        })
    }

    pub(super) fn no_better_than(self, other: Self) -> Self {
        Self {
            major_version: self.major_version.min(other.major_version),
            shared_bytes: self.shared_bytes.min(other.shared_bytes),
            updates_per_launch: self.updates_per_launch.min(other.updates_per_launch),
            may_use_cufft: self.may_use_cufft && other.may_use_cufft,
        }
    }
}
