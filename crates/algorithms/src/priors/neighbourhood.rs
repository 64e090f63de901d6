//! Sums of Huber's function over each voxel's 18 nearest neighbours. `huber_variation.cu` is its twin.

use cust_core::DeviceCopy;
use radonite_device::cuda::{Launch, Pointer};
use radonite_device::{Array, Error, Result};
use rayon::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(i32)]
pub(super) enum Quantity {
    Cost,
    Gradient,
    /// That of the parabola which touches the cost from above. A wall counts from an edge's distance on, so that it
    /// does not jump.
    Curvature,
}

/// What to find for each voxel.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct Terms {
    /// By the axes along which a neighbour lies off, as the bits z y x, less one.
    pub(super) factors: [f32; 6],
    pub(super) edge: f32,
    pub(super) bounds: [f32; 2],
    /// The curvature past the bounds, over the square of a voxel's pull.
    pub(super) wall: f32,
    pub(super) quantity: Quantity,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Neighbourhood {
    volume: Pointer<f32>,
    pull: Pointer<f32>,
    result: Pointer<f32>,
    sides: [i32; 3],
    terms: Terms,
}

radonite_device::twin!(Neighbourhood, NEIGHBOURHOOD);

/// A line of voxels, and their pulls.
#[derive(Clone, Copy)]
struct Line<'a> {
    values: &'a [f32],
    pulls: &'a [f32],
}

impl Line<'_> {
    fn from(self, first: usize) -> Self {
        Self { values: &self.values[first..], pulls: &self.pulls[first..] }
    }
}

impl Terms {
    /// The arrays are in memory, and have one shape and device.
    pub(super) fn sum(&self, volume: &Array, pull: Option<&Array>, result: &mut Array) -> Result<()> {
        if result.device().is_gpu() { self.on_gpu(volume, pull, result) } else { self.on_cpu(volume, pull, result) }
    }

    fn on_gpu(&self, volume: &Array, pull: Option<&Array>, result: &mut Array) -> Result<()> {
        const THREADS: usize = 128;
        let (device, sides @ [slices, height, width]) = (volume.device(), volume.shape());
        let job = Neighbourhood {
            volume: volume.view().gpu_pointer(device)?,
            pull: pull.map_or(Ok(Pointer::NULL), |pull| pull.view().gpu_pointer(device))?,
            result: result.view().gpu_pointer(device)?,
            sides: sides.map(|side| side as i32),
            terms: *self,
        };
        let gpu = device.gpu().ok_or(Error::WrongDevice)?;
        let kernel = gpu.kernel(radonite_kernels::HUBER_VARIATION, "huber_variation")?;
        // SAFETY: the arrays have one shape, and the one that is written is held exclusively.
        unsafe { kernel.launch(Launch::new([width.div_ceil(THREADS), height, slices], THREADS), job) }
    }

    fn on_cpu(&self, volume: &Array, pull: Option<&Array>, result: &mut Array) -> Result<()> {
        let ([slices, height, width], ones) = (volume.shape(), vec![1.0; volume.shape()[2]]);
        let (values, pulls) = (volume.view().host_slice()?, pull.map(|pull| pull.view().host_slice()).transpose()?);
        let line = |z: usize, y: usize| {
            let voxels = (z * height + y) * width..(z * height + y + 1) * width;
            Line { values: &values[voxels.clone()], pulls: pulls.map_or(&ones[..], |pulls| &pulls[voxels]) }
        };
        let beside = |index: usize, count: usize| index.saturating_sub(1)..count.min(index + 2);
        let sum_line = |(index, sums): (usize, &mut [f32])| {
            let (z, y) = (index / height, index % height);
            let own = line(z, y);
            for ((sum, &value), pull) in sums.iter_mut().zip(own.values).zip(own.pulls) {
                *sum = self.wall * pull * pull * self.of_wall(value);
            }
            for other_z in beside(z, slices) {
                for other_y in beside(y, height) {
                    let axes = 4 * usize::from(other_z != z) + 2 * usize::from(other_y != y);
                    self.add_line(sums, own, line(other_z, other_y), axes);
                }
            }
        };
        let lines = result.view_mut().into_host_slice()?.par_chunks_mut(width).enumerate();
        volume.device().in_threads(|| lines.with_min_len(8).for_each(sum_line));
        Ok(())
    }

    fn of_wall(&self, value: f32) -> f32 {
        let [low, high] = self.bounds;
        let excess = value - value.max(low).min(high);
        match self.quantity {
            Quantity::Cost => 0.5 * excess * excess,
            Quantity::Gradient => excess,
            Quantity::Curvature => (1.0 - (value - low).min(high - value) / self.edge).clamp(0.0, 1.0),
        }
    }

    /// Adds the neighbours in another line, which lies off along `axes`.
    fn add_line(&self, sums: &mut [f32], own: Line<'_>, other: Line<'_>, axes: usize) {
        if axes > 0 {
            self.add_pairs(sums, own, other, self.factors[axes - 1]);
        }
        if axes < 6 {
            self.add_pairs(sums, own, other.from(1), self.factors[axes]);
            self.add_pairs(&mut sums[1..], own.from(1), other, self.factors[axes]);
        }
    }

    fn add_pairs(&self, sums: &mut [f32], own: Line<'_>, other: Line<'_>, factor: f32) {
        let (edge, per_edge) = (self.edge, self.edge.recip());
        let slope = |difference: f32| (difference * per_edge).clamp(-1.0, 1.0);
        // Each of a pair bears half of its cost.
        let cost = |difference: f32| 0.5 * slope(difference) * (difference - 0.5 * edge * slope(difference));
        match self.quantity {
            Quantity::Cost => add_terms(sums, own, other, factor, cost),
            Quantity::Gradient => add_terms(sums, own, other, factor, slope),
            Quantity::Curvature => add_terms(sums, own, other, factor, |difference| difference.abs().max(edge).recip()),
        }
    }
}

fn add_terms(sums: &mut [f32], own: Line<'_>, other: Line<'_>, factor: f32, term: impl Fn(f32) -> f32) {
    let count = sums.len().min(other.values.len());
    let (values, other_values) = (&own.values[..count], &other.values[..count]);
    let (pulls, other_pulls) = (&own.pulls[..count], &other.pulls[..count]);
    for (at, sum) in sums[..count].iter_mut().enumerate() {
        *sum += 0.5 * factor * (pulls[at] + other_pulls[at]) * term(values[at] - other_values[at]);
    }
}
