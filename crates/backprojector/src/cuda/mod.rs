//! Packs a batch of views and launches the kernel that suits the geometry.

mod choice;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, Kernel, Launch, Pointer};
use radonite_device::{Device, Error, Precision, Result, Scratch, Store};
use radonite_geometry::VoxelMap;

use self::choice::{Choice, THREADS};
use crate::plan::{Pass, Problem};

/// `VoxelMap` of `backproject.cuh`.
type Map = [[f64; 4]; 3];

/// `Backprojection` of `backproject.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Backprojection {
    images: Pointer<f32>,
    maps: Pointer<Map>,
    largest_bits: Pointer<u32>,
    volume: Pointer<f32>,
    views: i32,
    detector: [i32; 2],
    volume_xyz: [i32; 3],
    add: i32,
    scale: f32,
    windows: [i32; 3],
}

/// `Packing` of `pack.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Packing {
    images: Pointer<f32>,
    maps: Pointer<Map>,
    largest_bits: Pointer<u32>,
    packed: Pointer<f32>,
    detector: [i32; 2],
}

/// `Largest` of `pack.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Largest {
    values: Pointer<f32>,
    largest_bits: Pointer<u32>,
    count: u64,
}

pub(crate) struct Plan {
    problem: Problem,
    choice: Choice,
    backproject: Kernel,
    pack: Option<Kernel>,
    find_largest: Kernel,
    maps: Buffer<Map>,
    scratch: Scratch<Packed>,
}

struct Packed {
    images: Buffer<f32>,
    largest_bits: Buffer<u32>,
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, problem: Problem, maps: &[VoxelMap], precision: Precision) -> Result<Self> {
        let choice = Choice::new(gpu, problem, maps, precision);
        let maps: Vec<Map> = maps.iter().map(|map| [map.column, map.row, map.depth]).collect();
        let plan = Self {
            problem,
            backproject: gpu.kernel(choice.module, &choice.name)?,
            pack: choice.packing.map(|packing| gpu.kernel(radonite_kernels::PACK, packing.name)).transpose()?,
            find_largest: gpu.kernel(radonite_kernels::PACK, "largest_magnitude")?,
            maps: gpu.table("the views' geometry", &maps)?,
            scratch: Scratch::default(),
            choice,
        };
        plan.scratch.take(|| plan.allocate(gpu))?;
        Ok(plan)
    }

    pub(crate) fn kernel_name(&self) -> &str {
        &self.choice.name
    }

    fn allocate(&self, gpu: &Gpu) -> Result<Packed> {
        let words = self.choice.packing.map_or(0, |packing| packing.words_per_view)
            * self.problem.batch.min(self.choice.max_views);
        Ok(Packed { images: gpu.zeros("packed projections", words)?, largest_bits: gpu.zeros("a scale", 1)? })
    }

    pub(crate) fn apply(&self, device: &Device, pass: Pass<'_>) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let packed = self.scratch.take(|| self.allocate(gpu))?;
        let (choice, [nz, ny, nx]) = (&self.choice, self.problem.volume);
        let blocks = [nx.div_ceil(choice.block[2]), ny.div_ceil(choice.block[1]), nz.div_ceil(choice.block[0])];
        for first in (0..pass.views.len()).step_by(choice.max_views) {
            let part = first..pass.views.len().min(first + choice.max_views);
            let mut job = Backprojection {
                views: part.len() as i32,
                images: pass.projections.part(part).gpu_pointer(device)?,
                maps: self.maps.pointer().offset(pass.views.start + first),
                largest_bits: Pointer::NULL,
                volume: pass.volume.view().gpu_pointer(device)?,
                detector: self.problem.detector.map(|count| count as i32),
                volume_xyz: [nx, ny, nz].map(|count| count as i32),
                add: (first > 0 || pass.store == Store::Add).into(),
                scale: 1.0,
                windows: choice.windows.map(|count| count as i32),
            };
            // SAFETY: the arrays' shapes were checked against the problem, for which `choice` sized the packed copy,
            // the shared memory and the views in a launch.
            unsafe {
                self.pack(gpu, &packed, &mut job)?;
                self.backproject.launch(Launch { blocks, threads: THREADS, shared_bytes: choice.shared_bytes }, job)?;
            }
        }
        Ok(())
    }

    /// Points `job` at a packed copy of its plain images, if the kernel needs one.
    ///
    /// # Safety
    /// `job` must hold no more views than `packed` was allocated for, at live addresses.
    unsafe fn pack(&self, gpu: &Gpu, packed: &Packed, job: &mut Backprojection) -> Result<()> {
        let (Some(packing), Some(kernel)) = (self.choice.packing, &self.pack) else { return Ok(()) };
        let Backprojection { images, maps, detector, .. } = *job;
        let (views, largest_bits) = (job.views as usize, packed.largest_bits.pointer());
        if packing.makes_halves {
            let count = views * self.problem.detector[0] * self.problem.detector[1];
            let shape = Launch::new([count.div_ceil(16 * THREADS).min(2048), 1, 1], THREADS);
            // SAFETY: the caller's promise.
            unsafe {
                gpu.clear(largest_bits, 1)?;
                self.find_largest.launch(shape, Largest { values: images, largest_bits, count: count as u64 })?;
            }
            job.largest_bits = largest_bits;
        }
        job.images = packed.images.pointer();
        let shape = Launch::new([packing.columns.div_ceil(THREADS), packing.layers, views], THREADS);
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(shape, Packing { images, maps, largest_bits, packed: job.images, detector }) }
    }
}
