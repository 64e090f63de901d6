//! The structs of `joseph.cuh`, `sweep.cuh` and `pack_volume.cu`.

use cust_core::DeviceCopy;
use radonite_device::cuda::Pointer;
use radonite_geometry::Beam;

use crate::rays::{OverDetector, Problem, Rays};

/// The members of a batch that a launch takes side by side.
pub(super) const MEMBERS: usize = 16;

/// Where the arrays of one projection are.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub(super) volume: Pointer<f32>,
    pub(super) volume_sides: [usize; 3],
    pub(super) packed: Pointer<f32>,
    pub(super) largest_bits: Pointer<u32>,
    pub(super) pixels: Pointer<f32>,
    /// How many volumes and sets of projections follow each other there, in a batch.
    pub(super) members: Option<usize>,
}

impl Arrays {
    /// Without the packed copy's layout.
    pub(super) fn packing(&self) -> VolumePacking {
        VolumePacking {
            volume: self.volume,
            packed: self.packed,
            largest_bits: self.largest_bits,
            strides: [0; 3],
            row_heights: [0.0; 2],
            sides: self.volume_sides.map(|side| side as i32),
            add: 0,
            members: self.members.unwrap_or(1) as i32,
        }
    }
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct GpuRays {
    origin: [[f64; 3]; 3],
    direction: [[f64; 3]; 3],
    image: u64,
}

radonite_device::twin!(GpuRays, RAYS);

impl GpuRays {
    /// The first row's rays at height 0, for a volume that is packed at each row's own height.
    pub(super) fn level(rays: &Rays) -> Self {
        let mut level = Self::from(rays);
        level.origin[2] = [0.0; 3];
        level.origin.iter_mut().chain(&mut level.direction).for_each(|xyz| xyz[2] = 0.0);
        level
    }
}

impl From<&Rays> for GpuRays {
    fn from(rays: &Rays) -> Self {
        let plain = |over: OverDetector| [over.first, over.per_column, over.per_row].map(Into::into);
        Self { origin: plain(rays.origin), direction: plain(rays.direction), image: rays.image as u64 }
    }
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct GpuBox {
    sides: [f64; 3],
    voxel_size: [f64; 3],
    starts_at_origin: u64,
}

radonite_device::twin!(GpuBox, BOX);

impl From<&Problem> for GpuBox {
    fn from(problem: &Problem) -> Self {
        Self {
            sides: problem.sides.map(|side| side as f64),
            voxel_size: problem.voxel_size.into(),
            starts_at_origin: (problem.beam == Beam::Cone).into(),
        }
    }
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct VolumePacking {
    pub(super) volume: Pointer<f32>,
    pub(super) packed: Pointer<f32>,
    pub(super) largest_bits: Pointer<u32>,
    pub(super) strides: [u64; 3],
    pub(super) row_heights: [f64; 2],
    pub(super) sides: [i32; 3],
    pub(super) add: i32,
    pub(super) members: i32,
}

radonite_device::twin!(VolumePacking, VOLUME_PACKING);

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct SweepJob {
    pub(super) volume: GpuBox,
    pub(super) packed: Pointer<f32>,
    pub(super) rays: Pointer<GpuRays>,
    pub(super) largest_bits: Pointer<u32>,
    pub(super) projections: Pointer<f32>,
    pub(super) next_images: Pointer<i32>,
    pub(super) member_stride: u64,
    pub(super) slab_and_across_strides: [u32; 2],
    pub(super) axes: [i32; 3],
    pub(super) views: i32,
    pub(super) detector: [i32; 2],
    pub(super) lanes_along_rows: i32,
    pub(super) views_per_block: i32,
    pub(super) bands: i32,
    pub(super) members: i32,
    pub(super) scale: f32,
}

radonite_device::twin!(SweepJob, SWEEP);
