use std::array;

use cust_core::DeviceCopy;
use radonite_device::cuda::{Launch, Pointer};
use radonite_device::{Array, Error, Result, Store};
use radonite_geometry::Grid;
use rayon::prelude::*;

use super::Prior;
use crate::Problem;
use crate::operator::Stencil;
use crate::problem::positive;

/// Σ h(d) over the differences d between each voxel and its 18 nearest neighbours, where h is Huber's function:
/// d² / 2 e under the edge e, and |d| − e / 2 above. It smooths noise, keeps edges, and has a gradient.
///
/// A neighbour that lies off along n axes, and r voxels away, counts 1 / (r √n).
pub struct HuberVariation {
    edge: f32,
    /// By the axes along which a neighbour lies off, as the bits z y x, less one.
    factors: [f32; 6],
    pull: Option<Array>,
    largest_pull: f32,
    stencil: Stencil,
}

/// `Neighbourhood` of `huber_variation.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Neighbourhood {
    volume: Pointer<f32>,
    pull: Pointer<f32>,
    result: Pointer<f32>,
    sides: [i32; 3],
    factors: [f32; 6],
    edge: f32,
    is_cost: i32,
    add: i32,
}

radonite_device::twin!(Neighbourhood, NEIGHBOURHOOD);

/// What to find for each voxel.
#[derive(Clone, Copy)]
struct Terms {
    factors: [f32; 6],
    edge: f32,
    is_cost: bool,
    store: Store,
}

/// Distances are in sides of the square that has a voxel's area in the slice.
fn factors([height, depth, width]: [f64; 3]) -> [f32; 6] {
    array::from_fn(|index| {
        let axes = index + 1;
        let sizes = [width, depth, height].into_iter().enumerate();
        let squared = sizes.map(|(bit, size)| (axes >> bit & 1) as f64 * size * size);
        (depth * width / squared.sum::<f64>() / f64::from(axes.count_ones())).sqrt() as f32
    })
}

impl HuberVariation {
    /// For the problem's volumes. Differences above `edge` count as edges.
    pub fn new(problem: &Problem<'_>, edge: f32) -> Result<Self> {
        let stencil = Stencil { slices: problem.operator.domain()[0], neighbours: problem.operator.neighbours() };
        Ok(Self {
            edge: positive("the edge", edge)?,
            factors: factors([1.0; 3]),
            pull: None,
            largest_pull: 1.0,
            stencil,
        })
    }

    /// For voxels that are not cubes: their `[z, y, x]` sizes.
    pub fn voxel_size(self, sizes: [f64; 3]) -> Result<Self> {
        Ok(Self { factors: factors(Grid::new([1; 3], sizes)?.voxel_size()), ..self })
    }

    /// A volume of factors, none negative. Each pair of voxels counts by the mean of its two.
    pub fn local_weights(self, factors: Array) -> Result<Self> {
        Ok(Self { largest_pull: factors.largest_magnitude()?, pull: Some(factors), ..self })
    }

    pub(crate) fn pull(&self) -> Option<&Array> {
        self.pull.as_ref()
    }

    pub(crate) fn store_gradient(&self, volume: &Array, weight: f32, slopes: &mut Array, store: Store) -> Result<()> {
        self.run(volume, self.terms(weight, false, store), slopes)
    }

    fn terms(&self, weight: f32, is_cost: bool, store: Store) -> Terms {
        Terms { factors: self.factors.map(|factor| weight * factor), edge: self.edge, is_cost, store }
    }

    fn run(&self, volume: &Array, terms: Terms, result: &mut Array) -> Result<()> {
        let ([_, height, width], inputs) = (volume.shape(), [volume].into_iter().chain(&self.pull).collect::<Vec<_>>());
        for array in inputs.iter().chain([&&*result]) {
            array.view().expect_shape("volume of the prior", [self.stencil.slices, height, width])?;
            if array.device() != volume.device() {
                return Err(Error::WrongDevice);
            }
        }
        self.stencil.run(&inputs, result, &|inputs, result| {
            let run = if result.device().is_gpu() { Terms::on_gpu } else { Terms::on_cpu };
            run(&terms, inputs[0], inputs.get(1).copied(), result)
        })
    }
}

impl Prior for HuberVariation {
    fn cost(&self, volume: &Array, weight: f32) -> Result<f64> {
        let mut costs = Array::zeros_for(volume.device(), "the voxels' costs", volume.shape())?;
        self.run(volume, self.terms(weight, true, Store::Set), &mut costs)?;
        costs.sum()
    }

    fn curvature(&self) -> Option<f32> {
        let kinds = if self.stencil.has_several_slices() { 6 } else { 3 };
        let of_neighbours = (0..kinds).map(|index: usize| self.factors[index] * (1 << (index + 1).count_ones()) as f32);
        Some(2.0 * of_neighbours.sum::<f32>() * self.largest_pull / self.edge)
    }

    fn gradient(&self, volume: &Array, weight: f32, slopes: &mut Array) -> Result<()> {
        self.store_gradient(volume, weight, slopes, Store::Set)
    }
}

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
    fn on_gpu(&self, volume: &Array, pull: Option<&Array>, result: &mut Array) -> Result<()> {
        const THREADS: usize = 128;
        let (device, sides @ [slices, height, width]) = (volume.device(), volume.shape());
        let job = Neighbourhood {
            volume: volume.view().gpu_pointer(device)?,
            pull: pull.map_or(Ok(Pointer::NULL), |pull| pull.view().gpu_pointer(device))?,
            result: result.view().gpu_pointer(device)?,
            sides: sides.map(|side| side as i32),
            factors: self.factors,
            edge: self.edge,
            is_cost: self.is_cost.into(),
            add: (self.store == Store::Add).into(),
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
            if self.store == Store::Set {
                sums.fill(0.0);
            }
            for other_z in beside(z, slices) {
                for other_y in beside(y, height) {
                    let axes = 4 * usize::from(other_z != z) + 2 * usize::from(other_y != y);
                    self.add_line(sums, line(z, y), line(other_z, other_y), axes);
                }
            }
        };
        let lines = result.view_mut().into_host_slice()?.par_chunks_mut(width).enumerate();
        volume.device().in_threads(|| lines.with_min_len(8).for_each(sum_line));
        Ok(())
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
        let (per_edge, count) = (self.edge.recip(), sums.len().min(other.values.len()));
        let (values, other_values) = (&own.values[..count], &other.values[..count]);
        let (pulls, other_pulls) = (&own.pulls[..count], &other.pulls[..count]);
        for (at, sum) in sums[..count].iter_mut().enumerate() {
            let difference = values[at] - other_values[at];
            let slope = (difference * per_edge).clamp(-1.0, 1.0);
            // Each of a pair bears half of its cost.
            let term = if self.is_cost { 0.5 * slope * (difference - 0.5 * self.edge * slope) } else { slope };
            *sum += 0.5 * factor * (pulls[at] + other_pulls[at]) * term;
        }
    }
}
