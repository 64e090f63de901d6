use std::ops::Range;

use ndarray::{Array3, Zip, s};
use radonite_device::cuda::{Buffer, Launch, Pointer};
use radonite_device::{ArrayMut, Device, Error, Result};

/// The voxels that are wanted. Blocks with none of them are not computed, and every other voxel ends as zero.
#[derive(Debug, Clone)]
pub struct Region {
    /// Nothing outside these slices is wanted.
    pub slices: Range<usize>,
    /// `[z, y, x]` over the whole grid, or one slice that stands for all.
    pub mask: Array3<bool>,
}

impl Region {
    /// Whether any voxel of a `[z, y, x]` box is wanted. The box may reach past the grid.
    pub(crate) fn touches(&self, first: [usize; 3], shape: [usize; 3]) -> bool {
        let (depth, ny, nx) = self.mask.dim();
        let slices = first[0].max(self.slices.start)..(first[0] + shape[0]).min(self.slices.end);
        let (y, x) = (first[1]..ny.min(first[1] + shape[1]), first[2]..nx.min(first[2] + shape[2]));
        !slices.is_empty()
            && self.mask.slice(s![if depth == 1 { 0..1 } else { slices }, y, x]).iter().any(|&is_wanted| is_wanted)
    }
}

/// `Clearing` of `pack.cu`.
#[derive(Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
struct Job {
    volume: Pointer<f32>,
    mask: Pointer<bool>,
    mask_slices: i32,
    wanted_slices: [i32; 2],
    nx: i32,
}

radonite_device::twin!(Job, CLEARING);

/// Zeroes the voxels outside a region.
pub struct Clearing {
    device: Device,
    pub(crate) region: Region,
    on_gpu: Option<Buffer<bool>>,
}

impl Clearing {
    /// Uploads the mask.
    pub fn new(device: &Device, region: Region) -> Result<Self> {
        let mask = region.mask.as_slice().ok_or(Error::NotContiguous)?;
        let on_gpu = device.gpu().map(|gpu| gpu.table("the volume of interest", mask)).transpose()?;
        Ok(Self { device: device.clone(), region, on_gpu })
    }

    /// The volume is on the device.
    pub fn apply(&self, volume: ArrayMut<'_>) -> Result<()> {
        const THREADS: usize = 256;
        let (Region { slices, mask }, device) = (&self.region, &self.device);
        let (mask_slices, ny, nx) = mask.dim();
        let nz = if mask_slices == 1 { volume.shape()[0] } else { mask_slices };
        volume.view().expect_shape("volume", [nz, ny, nx])?;
        let Some((gpu, on_gpu)) = device.gpu().zip(self.on_gpu.as_ref()) else {
            let volume = volume.into_host_view()?;
            let clear = |(z, y, x): (usize, usize, usize), value: &mut f32| {
                if !(slices.contains(&z) && mask[[z.min(mask_slices - 1), y, x]]) {
                    *value = 0.0;
                }
            };
            device.in_threads(|| Zip::indexed(volume).par_for_each(clear));
            return Ok(());
        };
        let job = Job {
            volume: volume.view().gpu_pointer(device)?,
            mask: on_gpu.pointer(),
            mask_slices: mask_slices as i32,
            wanted_slices: [slices.start as i32, slices.end as i32],
            nx: nx as i32,
        };
        let kernel = gpu.kernel(radonite_kernels::PACK, "clear_outside")?;
        // SAFETY: the volume's shape was checked against the mask.
        unsafe { kernel.launch(Launch::new([nx.div_ceil(THREADS), ny, nz], THREADS), job) }
    }
}
