//! The structs of `joseph.cuh`, `sweep.cuh` and `pack_volume.cu`.

use cust_core::DeviceCopy;
use radonite_device::cuda::Pointer;
use radonite_geometry::Beam;

use crate::rays::{OverDetector, Problem, Rays};
use crate::sweep::{Course, Sweep};

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct GpuRays {
    origin: [[f64; 3]; 3],
    direction: [[f64; 3]; 3],
    image: u64,
}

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
}

impl VolumePacking {
    pub(super) fn new(
        problem: &Problem,
        sweep: &Sweep,
        strides: [usize; 3],
        volume: Pointer<f32>,
        packed: Pointer<f32>,
    ) -> Self {
        let origin = sweep.rays[0].origin;
        Self {
            volume,
            packed,
            largest_bits: Pointer::NULL,
            strides: strides.map(|stride| stride as u64),
            row_heights: [origin.first.z, origin.per_row.z],
            sides: problem.sides.map(|side| side as i32),
            add: 0,
        }
    }
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct SweepJob {
    volume: GpuBox,
    packed: Pointer<f32>,
    rays: Pointer<GpuRays>,
    largest_bits: Pointer<u32>,
    projections: Pointer<f32>,
    slab_and_across_strides: [u32; 2],
    axes: [i32; 3],
    views: i32,
    detector: [i32; 2],
    lanes_along_rows: i32,
    views_per_block: i32,
    scale: f32,
}

impl SweepJob {
    pub(super) fn new(
        problem: &Problem,
        course: Course,
        packing: &VolumePacking,
        rays: Pointer<GpuRays>,
        projections: Pointer<f32>,
        [views, views_per_block]: [usize; 2],
    ) -> Self {
        Self {
            volume: problem.into(),
            packed: packing.packed,
            rays,
            largest_bits: packing.largest_bits,
            projections,
            slab_and_across_strides: [0, 1].map(|k| packing.strides[course.axes()[k]] as u32),
            axes: course.axes().map(|axis| axis as i32),
            views: views as i32,
            detector: problem.detector.map(|count| count as i32),
            lanes_along_rows: course.lanes_along_rows.into(),
            views_per_block: views_per_block as i32,
            scale: problem.scale,
        }
    }
}
