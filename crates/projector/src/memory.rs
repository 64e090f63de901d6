//! What a projector will take, known before it is built.

use radonite_backprojector::BackprojectionPlan;
use radonite_device::Device;
use radonite_geometry::{Beam, Scan};

use crate::{cpu, cuda};

/// The memory of a [`Projector`](crate::Projector) for a scan or any window of it, on arrays that are on its device.
///
/// It covers projecting and one way back, exact or approximate, through the projector and through subsets of its views.
#[derive(Debug, Clone)]
pub struct ProjectorMemory {
    device: Device,
    may_share_rows: bool,
    columns: usize,
    /// Each view counts once for each ray of a pixel.
    passes: usize,
}

/// A view's rays in each sweep that holds them, its map and its gains; all twice, for subsets.
const TABLE_BYTES_PER_PASS: usize = 2048;

impl ProjectorMemory {
    /// For this many rays along each side of a pixel.
    pub fn new(device: &Device, scan: &Scan, detector_supersampling: usize) -> Self {
        let [views, _, columns] = scan.shape();
        let passes = views * detector_supersampling.pow(2);
        Self { device: device.clone(), may_share_rows: scan.beam() == Beam::Parallel, columns, passes }
    }

    /// The most that it takes of its device's budget, for a volume that falls on `rows` and a batch of this many views.
    pub fn on_device(&self, volume @ [slices, height, width]: [usize; 3], rows: usize, batch: usize) -> usize {
        /// The partial sums of a GPU's reductions.
        const SUMS_BYTES: usize = 16 << 10;
        let (device, sides, batch) = (&self.device, [width, height, slices], batch.min(self.passes));
        let weighed = size_of::<f32>() * batch * rows * self.columns;
        let voxel_driven =
            weighed + BackprojectionPlan::memory(device, [self.passes, rows, self.columns], volume, batch);
        if !device.is_gpu() {
            return cpu::working_bytes(device, sides, rows, self.may_share_rows) + voxel_driven;
        }
        let way_back = voxel_driven.max(batch * cuda::view_bytes([rows, self.columns]));
        cuda::packed_bytes(sides, rows, self.may_share_rows)
            + way_back
            + self.passes * TABLE_BYTES_PER_PASS
            + SUMS_BYTES
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn on_host(&self) -> usize {
        self.passes * TABLE_BYTES_PER_PASS + BackprojectionPlan::host_memory(&self.device, self.passes)
    }
}
