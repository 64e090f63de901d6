use std::array;

use radonite_device::{Array, Error, Result};
use radonite_geometry::Grid;

use super::Prior;
use super::neighbourhood::{Quantity, Terms};
use crate::Problem;
use crate::operator::Stencil;
use crate::problem::positive;

/// Σ h(d) over the differences d between each voxel and its 18 nearest neighbours, where h is Huber's function:
/// d² / 2 e under the edge e, and |d| − e / 2 above. It smooths noise, keeps edges, and has a gradient.
///
/// A neighbour that lies off along n axes, and r voxels away, counts 1 / (r √n).
pub struct HuberVariation {
    /// Those of its cost, at a weight of one.
    terms: Terms,
    pull: Option<Array>,
    largest_pull: f32,
    stencil: Stencil,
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
        let terms = Terms {
            factors: factors([1.0; 3]),
            edge: positive("the edge", edge)?,
            bounds: [f32::MIN, f32::MAX],
            wall: 0.0,
            quantity: Quantity::Cost,
        };
        Ok(Self { terms, pull: None, largest_pull: 1.0, stencil })
    }

    /// For voxels that are not cubes: their `[z, y, x]` sizes.
    pub fn voxel_size(self, sizes: [f64; 3]) -> Result<Self> {
        let factors = factors(Grid::new([1; 3], sizes)?.voxel_size());
        Ok(Self { terms: Terms { factors, ..self.terms }, ..self })
    }

    /// A volume of factors, none negative. Each pair of voxels counts by the mean of its two.
    pub fn local_weights(self, factors: Array) -> Result<Self> {
        Ok(Self { largest_pull: factors.largest_magnitude()?, pull: Some(factors), ..self })
    }

    /// Adds ½ `wall` (factor · excess)² for each voxel past a bound, whatever the prior's weight.
    pub(crate) fn walled(self, bounds: [f32; 2], wall: f32) -> Self {
        Self { terms: Terms { bounds, wall, ..self.terms }, ..self }
    }

    pub(crate) fn pull(&self) -> Option<&Array> {
        self.pull.as_ref()
    }

    /// How sharply the cost bends along each voxel alone.
    pub(crate) fn local_curvature(&self, volume: &Array, weight: f32, curvature: &mut Array) -> Result<()> {
        self.run(Quantity::Curvature, volume, weight, curvature)
    }

    fn run(&self, quantity: Quantity, volume: &Array, weight: f32, result: &mut Array) -> Result<()> {
        let ([_, height, width], inputs) = (volume.shape(), [volume].into_iter().chain(&self.pull).collect::<Vec<_>>());
        for array in inputs.iter().chain([&&*result]) {
            array.view().expect_shape("volume of the prior", [self.stencil.slices, height, width])?;
            if array.device() != volume.device() {
                return Err(Error::WrongDevice);
            }
        }
        let terms = Terms { factors: self.terms.factors.map(|factor| weight * factor), quantity, ..self.terms };
        self.stencil.run(&inputs, result, &|inputs, result| terms.sum(inputs[0], inputs.get(1).copied(), result))
    }
}

impl Prior for HuberVariation {
    fn cost(&self, volume: &Array, weight: f32) -> Result<f64> {
        let mut costs = Array::zeros_for(volume.device(), "the voxels' costs", volume.shape())?;
        self.run(Quantity::Cost, volume, weight, &mut costs)?;
        costs.sum()
    }

    fn curvature(&self) -> Option<f32> {
        let kinds = if self.stencil.has_several_slices() { 6 } else { 3 };
        let of_neighbours =
            (0..kinds).map(|index: usize| self.terms.factors[index] * (1 << (index + 1).count_ones()) as f32);
        Some(2.0 * of_neighbours.sum::<f32>() * self.largest_pull / self.terms.edge)
    }

    fn gradient(&self, volume: &Array, weight: f32, slopes: &mut Array) -> Result<()> {
        self.run(Quantity::Gradient, volume, weight, slopes)
    }
}
