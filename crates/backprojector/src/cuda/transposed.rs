//! Launches the kernel of `backproject_transposed.cu`.

use std::ops::Range;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Launch, Pointer};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result};

use super::{Map, Plan};
use crate::problem::Problem;

const MEMBERS: usize = 8;
const THREADS: usize = 128;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Spreading {
    volumes: Pointer<f32>,
    maps: Pointer<Map>,
    images: Pointer<f32>,
    members: i32,
    views: i32,
    detector: [i32; 2],
    volume_xyz: [i32; 3],
}

radonite_device::twin!(Spreading, SPREADING);

impl Plan {
    /// The caller has checked the shapes.
    pub(crate) fn spread(
        &self,
        device: &Device,
        problem: &Problem,
        views: Range<usize>,
        volumes: ArrayRef<'_>,
        images: ArrayMut<'_>,
    ) -> Result<()> {
        let Problem { detector: detector @ [rows, columns], volume: [nz, ny, nx], .. } = *problem;
        let members = volumes.shape()[0] / nz;
        let job = Spreading {
            volumes: volumes.gpu_pointer(device)?,
            maps: self.maps.pointer().offset(views.start),
            images: images.view().gpu_pointer(device)?,
            members: members as i32,
            views: views.len() as i32,
            detector: detector.map(|side| side as i32),
            volume_xyz: [nx, ny, nz].map(|side| side as i32),
        };
        let kernel = device
            .gpu()
            .ok_or(Error::WrongDevice)?
            .kernel(radonite_kernels::BACKPROJECT_TRANSPOSED, "spread_voxels")?;
        // SAFETY: as the caller has checked.
        unsafe {
            kernel.launch(
                Launch::new([(rows * columns).div_ceil(THREADS), views.len(), members.div_ceil(MEMBERS)], THREADS),
                job,
            )
        }
    }
}
