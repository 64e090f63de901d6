use radonite_device::{Array, Result, Store};
use radonite_geometry::Grid;

use super::Prior;
use crate::{Gradient, LinearOperator, Problem};

/// Steps on the dual for each proximal step. They go on from those of the step before.
const DUAL_STEPS: usize = 10;

/// Σ |∇x|, with differences between neighbouring voxels. Its proximal step keeps the problem's bounds and mask.
pub struct TotalVariation<'a> {
    problem: Problem<'a>,
    gradient: Gradient,
    dual: Array,
}

impl<'a> TotalVariation<'a> {
    /// It takes three arrays of the volume's shape.
    pub fn new(problem: &Problem<'a>) -> Result<Self> {
        let gradient = Gradient::in_domain(problem.operator, [1.0; 3])?;
        let dual = Array::zeros_for(gradient.device(), "the dual of the total variation", gradient.range())?;
        Ok(Self { problem: *problem, gradient, dual })
    }

    /// For voxels that are not cubes: their `[z, y, x]` sizes. Differences count as they are along the finest axis.
    pub fn voxel_size(mut self, sizes: [f64; 3]) -> Result<Self> {
        self.set_voxel_size(sizes).map(|()| self)
    }

    pub(crate) fn set_voxel_size(&mut self, sizes: [f64; 3]) -> Result<()> {
        let finest = Grid::new([1; 3], sizes)?.voxel_size().into_iter().fold(f64::MAX, f64::min);
        self.gradient = Gradient::in_domain(self.problem.operator, sizes.map(|size| size / finest))?;
        Ok(())
    }
}

impl Prior for TotalVariation<'_> {
    fn cost(&self, volume: &Array, weight: f32) -> Result<f64> {
        let (device, [slices, height, width]) = (volume.device(), volume.shape());
        let (mut slopes, mut lengths) = (Array::zeros(device, self.gradient.range())?, self.problem.new_volume()?);
        self.gradient.apply(volume, &mut slopes, Store::Set)?;
        for first in [0, slices, 2 * slices] {
            let along = slopes.region([first..first + slices, 0..height, 0..width])?;
            let mut squares = along.duplicate()?;
            squares.multiply(&along)?;
            lengths.add_scaled(1.0, &squares)?;
        }
        lengths.sqrt()?;
        Ok(f64::from(weight) * lengths.sum()?)
    }

    fn proximal(&mut self, volume: &Array, weight: f32, nearest: &mut Array) -> Result<()> {
        let dual_step = self.gradient.squared_norm_bound().max(1.0).recip();
        for remaining in (0..=DUAL_STEPS).rev() {
            self.gradient.apply_adjoint(&self.dual, nearest, Store::Set)?;
            nearest.combine(-dual_step, 1.0, volume)?;
            self.problem.constrain(nearest)?;
            if remaining > 0 {
                self.gradient.apply(nearest, &mut self.dual, Store::Add)?;
                self.gradient.limit_lengths(&mut self.dual, weight / dual_step)?;
            }
        }
        Ok(())
    }

    fn warm_start(&mut self) -> Option<&mut Array> {
        Some(&mut self.dual)
    }
}
