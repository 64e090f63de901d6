//! Packs a batch of views and launches the kernel that suits the geometry.

mod choice;
pub(crate) mod members;
mod transposed;

use std::sync::Arc;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Buffer, Gpu, HalfScale, Kernel, Launch, Pointer};
use radonite_device::{ArrayRef, Device, Error, Precision, Result, Scratch, Store, runs};
use rayon::prelude::*;

use self::choice::{Choice, PackedLayout, THREADS};
use crate::Region;
use crate::problem::{Finished, Pass, Problem};

/// `VoxelMap` of `backproject.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Map {
    forms: [[f64; 4]; 3],
    hat: [f64; 2],
}

radonite_device::twin!(Map, VOXEL_MAP);

/// `Backprojection` of `backproject.cuh`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Backprojection {
    images: Pointer<f32>,
    maps: Pointer<Map>,
    largest_bits: Pointer<u32>,
    wanted_blocks: Pointer<bool>,
    volume: Pointer<f32>,
    views: i32,
    detector: [i32; 2],
    volume_xyz: [i32; 3],
    first_slice: i32,
    add: i32,
    snapping_term: f32,
    least_depth: f32,
    windows: [i32; 3],
}

radonite_device::twin!(Backprojection, BACKPROJECTION);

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

radonite_device::twin!(Packing, PACKING);

pub(crate) struct Plan {
    choice: Choice,
    backproject: Kernel,
    pack: Option<Kernel>,
    maps: Buffer<Map>,
    /// For each block, if there is a region.
    wanted: Option<Arc<Buffer<bool>>>,
    scratch: Scratch<Packed>,
}

struct Packed {
    images: Buffer<f32>,
    scale: HalfScale,
}

/// The most that a plan takes of the GPU's budget, without a region.
pub(crate) fn memory(
    [views, rows, columns]: [usize; 3],
    slices: usize,
    batch: usize,
    precision: Option<Precision>,
) -> usize {
    const SCALE_BYTES: usize = 64;
    size_of::<f32>() * batch * PackedLayout::most_words([rows, columns], slices, precision == Some(Precision::Fast))
        + views * size_of::<Map>()
        + SCALE_BYTES
}

impl Plan {
    pub(crate) fn new(gpu: &Gpu, problem: &Problem, precision: Precision) -> Result<Self> {
        let mut choice = Choice::new(gpu, problem, precision);
        choice.max_views = choice.max_views.min(gpu.views_per_launch(problem.volume.iter().product()));
        let plan = Self::with_choice(gpu, problem, choice)?;
        plan.scratch.take(|| plan.allocate(gpu, problem))?;
        Ok(plan)
    }

    /// The plan for some of the same views, sharing this one's working memory.
    pub(crate) fn select(&self, device: &Device, problem: &Problem) -> Result<Self> {
        let plan = Self::with_choice(device.gpu().ok_or(Error::WrongDevice)?, problem, self.choice.clone())?;
        Ok(Self { wanted: self.wanted.clone(), scratch: self.scratch.clone(), ..plan })
    }

    fn with_choice(gpu: &Gpu, problem: &Problem, choice: Choice) -> Result<Self> {
        let maps = problem.maps.iter().enumerate();
        let maps =
            maps.map(|(view, map)| Map { forms: [map.column, map.row, map.depth], hat: problem.sampling.hat(view) });
        Ok(Self {
            backproject: gpu.kernel(choice.module, &choice.name)?,
            pack: choice.packing.map(|packing| gpu.kernel(radonite_kernels::PACK, packing.name)).transpose()?,
            maps: gpu.table("the views' geometry", &maps.collect::<Vec<_>>())?,
            wanted: None,
            scratch: Scratch::default(),
            choice,
        })
    }

    pub(crate) fn restrict(&mut self, gpu: &Gpu, problem: &Problem, region: &Region) -> Result<()> {
        let (block, [across, down, deep]) = (self.choice.block, self.blocks(problem));
        let first = |index: usize| {
            [index / (down * across) * block[0], index / across % down * block[1], index % across * block[2]]
        };
        let blocks: Vec<bool> =
            (0..across * down * deep).into_par_iter().map(|index| region.touches(first(index), block)).collect();
        self.wanted = Some(gpu.table("the blocks of interest", &blocks)?.into());
        Ok(())
    }

    pub(crate) fn kernel_name(&self) -> &str {
        &self.choice.name
    }

    fn blocks(&self, problem: &Problem) -> [usize; 3] {
        [2, 1, 0].map(|axis| problem.volume[axis].div_ceil(self.choice.block[axis]))
    }

    fn allocate(&self, gpu: &Gpu, problem: &Problem) -> Result<Packed> {
        let words =
            self.choice.packing.map_or(0, |packing| packing.words_per_view) * problem.batch.min(self.choice.max_views);
        Ok(Packed { images: gpu.zeros("packed projections", words)?, scale: HalfScale::new(gpu)? })
    }

    /// With `finished`, the last launch is made in parts along z where the kernel can, and it is told after each.
    pub(crate) fn apply(
        &self,
        device: &Device,
        problem: &Problem,
        pass: Pass<'_>,
        mut finished: Option<Finished<'_>>,
    ) -> Result<()> {
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let (choice, packed) = (&self.choice, self.scratch.take(|| self.allocate(gpu, problem))?);
        let ([across, down, deep], [nz, ny, nx]) = (self.blocks(problem), problem.volume);
        // Each of some 50 ms at most.
        let parts = ((pass.views.len() * nz * ny * nx) >> 37).max(8);
        let can_part = self.wanted.is_none() && !choice.packing.is_some_and(|packing| packing.is_by_slice);
        for first in (0..pass.views.len()).step_by(choice.max_views) {
            let end = pass.views.len().min(first + choice.max_views);
            let (images, is_last) = (pass.projections.part(first..end), end == pass.views.len());
            let job = self.job(device, problem, pass.views.start + first, images, pass.volume.view())?;
            let mut job = Backprojection { add: (first > 0 || pass.store == Store::Add).into(), ..job };
            // SAFETY: the arrays' shapes were checked against the problem, for which `choice` sized the packed copy.
            unsafe { self.pack(device, images, &packed, &mut job) }?;
            let thickness =
                choice.block[0] * if is_last && can_part && finished.is_some() { deep.div_ceil(parts) } else { deep };
            for slices in runs(0..nz, thickness) {
                let volume_xyz = [nx, ny, slices.len()].map(|side| side as i32);
                let volume = job.volume.offset(slices.start * ny * nx);
                let blocks = [across, down, slices.len().div_ceil(choice.block[0])];
                let shape = Launch { blocks, threads: choice.threads, shared_bytes: choice.shared_bytes };
                // SAFETY: as above; `choice` also sized the shared memory and the views in a launch.
                unsafe {
                    self.backproject
                        .launch(shape, Backprojection { volume, volume_xyz, first_slice: slices.start as i32, ..job })
                }?;
                finished.iter_mut().filter(|_| is_last).try_for_each(|finished| finished(slices.clone()))?;
            }
        }
        Ok(())
    }

    /// The job that adds these plain images.
    fn job(
        &self,
        device: &Device,
        problem: &Problem,
        first_view: usize,
        images: ArrayRef<'_>,
        volume: ArrayRef<'_>,
    ) -> Result<Backprojection> {
        Ok(Backprojection {
            views: images.shape()[0] as i32,
            images: images.gpu_pointer(device)?,
            maps: self.maps.pointer().offset(first_view),
            largest_bits: Pointer::NULL,
            wanted_blocks: self.wanted.as_ref().map_or(Pointer::NULL, |wanted| wanted.pointer()),
            volume: volume.gpu_pointer(device)?,
            detector: problem.detector.map(|count| count as i32),
            volume_xyz: [2, 1, 0].map(|axis| problem.volume[axis] as i32),
            first_slice: 0,
            add: 1,
            snapping_term: problem.sampling.snapping_term(),
            least_depth: self.choice.least_depth,
            windows: self.choice.windows.map(|count| count as i32),
        })
    }

    /// Points `job` at a packed copy of its plain images, if the kernel needs one.
    ///
    /// # Safety
    /// `job` must hold no more views than `packed` was allocated for, at live addresses.
    unsafe fn pack(
        &self,
        device: &Device,
        plain: ArrayRef<'_>,
        packed: &Packed,
        job: &mut Backprojection,
    ) -> Result<()> {
        let (Some(packing), Some(kernel)) = (self.choice.packing, &self.pack) else { return Ok(()) };
        if packing.makes_halves {
            job.largest_bits = packed.scale.measure(device, plain)?;
        }
        let Backprojection { images, maps, largest_bits, detector, .. } = *job;
        job.images = packed.images.pointer();
        let shape = Launch::new([packing.columns.div_ceil(THREADS), packing.layers, job.views as usize], THREADS);
        // SAFETY: the caller's promise.
        unsafe { kernel.launch(shape, Packing { images, maps, largest_bits, packed: job.images, detector }) }
    }

    pub(crate) fn release_memory(&self) {
        self.scratch.release();
    }
}
