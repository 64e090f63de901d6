//! Factors that belong to single pixels. `ray_weights.cu` is its twin.

use std::ops::Range;

use ndarray::Zip;
use radonite_device::{ArrayMut, ArrayRef, Device, Result};
use rayon::prelude::*;

use crate::path::{Path, dominant_axis};
use crate::rays::{OverDetector, Problem, Rays};

/// Multiplies each pixel by `scale` and the length of its view's gain there.
pub(crate) fn weigh(
    device: &Device,
    gains: &[OverDetector],
    scale: f32,
    projections: ArrayRef<'_>,
    weighed: ArrayMut<'_>,
) -> Result<()> {
    let ([_, rows, columns], from, to) = (projections.shape(), projections.host_slice()?, weighed.into_host_slice()?);
    device.in_threads(|| {
        to.par_chunks_mut(columns).zip(from.par_chunks(columns)).enumerate().for_each(|(line, (to, from))| {
            let gain = &gains[line / rows];
            let (first, step) = (gain.at(line % rows, 0), gain.per_column);
            let (a, b, c) = (step.norm_squared(), 2.0 * first.dot(&step), first.norm_squared());
            for ((to, from), column) in to.iter_mut().zip(from).zip((0..i32::MAX).map(f64::from)) {
                *to = from * scale * ((a * column + b) * column + c).sqrt() as f32;
            }
        });
    });
    Ok(())
}

/// The squared norm of the mean of each pixel's rows of the matrix.
pub(crate) fn squared_weights(device: &Device, problem: &Problem, sums: ArrayMut<'_>) -> Result<()> {
    let sums = sums.into_host_view()?;
    device.in_threads(|| {
        Zip::indexed(sums).par_for_each(|(view, row, column), sum| {
            let rays = &problem.rays[view * problem.subrays..][..problem.subrays];
            let subrays: Vec<Subray> = rays.iter().map(|rays| Subray::new(problem, rays, row, column)).collect();
            let with_later = |(index, ray): (usize, &Subray)| {
                ray.overlap(ray) + 2.0 * subrays[index + 1..].iter().map(|other| ray.overlap(other)).sum::<f64>()
            };
            *sum = (subrays.iter().enumerate().map(with_later).sum::<f64>() * f64::from(problem.scale).powi(2)) as f32;
        });
    });
    Ok(())
}

struct Subray {
    path: Path,
    axes: [usize; 3],
    sides: [usize; 2],
    slabs: Range<usize>,
}

impl Subray {
    fn new(problem: &Problem, rays: &Rays, row: usize, column: usize) -> Self {
        let direction = rays.direction.at(row, column);
        let axes = [0, 1, 2].map(|step| (dominant_axis(&direction) + step) % 3);
        let (path, sides) = (
            Path::new(problem, &rays.origin.at(row, column), &direction, axes),
            [1, 2].map(|k| problem.sides[axes[k]]),
        );
        Self { path, axes, sides, slabs: path.slabs(sides) }
    }

    /// The two voxels around the ray in a slab on one of the other axes, with weights of zero outside the volume.
    fn taps(&self, slab: usize, k: usize) -> [(usize, f64); 2] {
        let at = self.path.at(slab)[k] + 1.0;
        let (after, fraction) = (at as i32, at - f64::from(at as i32));
        let tap = |index: i32, weight| {
            (index.max(0) as usize, if (0..self.sides[k] as i32).contains(&index) { weight } else { 0.0 })
        };
        [tap(after - 1, 1.0 - fraction), tap(after, fraction)]
    }

    /// The inner product of two rays' rows of the matrix.
    fn overlap(&self, other: &Self) -> f64 {
        let hat = |slab: usize, k: usize, index: usize| (1.0 - (other.path.at(slab)[k] - index as f64).abs()).max(0.0);
        let in_step = |slab: usize| {
            let shared =
                |k| self.taps(slab, k).iter().map(|&(index, weight)| weight * hat(slab, k, index)).sum::<f64>();
            if other.slabs.contains(&slab) { shared(0) * shared(1) } else { 0.0 }
        };
        let crosswise = |slab: usize| {
            let pairs =
                self.taps(slab, 0).into_iter().flat_map(|across| self.taps(slab, 1).map(|along| (across, along)));
            let product = |((across, first), (along, second)): ((usize, f64), (usize, f64))| {
                let mut voxel = [0; 3];
                self.axes.into_iter().zip([slab, across, along]).for_each(|(axis, index)| voxel[axis] = index);
                let [slab, across, along] = other.axes.map(|axis| voxel[axis]);
                if other.slabs.contains(&slab) {
                    first * second * hat(slab, 0, across) * hat(slab, 1, along)
                } else {
                    0.0
                }
            };
            pairs.map(product).sum::<f64>()
        };
        let slabs = self.slabs.clone();
        let sum: f64 = if self.axes == other.axes { slabs.map(in_step).sum() } else { slabs.map(crosswise).sum() };
        sum * self.path.length * other.path.length
    }
}
