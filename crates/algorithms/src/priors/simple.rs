use radonite_device::{Array, Result};

use super::Prior;

/// ½ ‖x‖².
#[derive(Debug, Clone, Copy, Default)]
pub struct Tikhonov;

impl Prior for Tikhonov {
    fn cost(&self, volume: &Array, weight: f32) -> Result<f64> {
        Ok(0.5 * f64::from(weight) * volume.dot(volume)?)
    }

    fn curvature(&self) -> Option<f32> {
        Some(1.0)
    }

    fn gradient(&self, volume: &Array, weight: f32, slopes: &mut Array) -> Result<()> {
        slopes.combine(0.0, weight, volume)
    }

    fn proximal(&mut self, volume: &Array, weight: f32, nearest: &mut Array) -> Result<()> {
        nearest.combine(0.0, (1.0 + weight).recip(), volume)
    }
}

/// Zero while every voxel lies between the first value and the second, and otherwise infinite.
///
/// [`Problem::bounds`](crate::Problem::bounds) adds the same to another prior.
#[derive(Debug, Clone, Copy)]
pub struct Bounds(pub f32, pub f32);

impl Prior for Bounds {
    fn cost(&self, volume: &Array, _: f32) -> Result<f64> {
        let mut excess = volume.duplicate()?;
        excess.clamp(self.0, self.1)?;
        excess.add_scaled(-1.0, volume)?;
        Ok(if excess.largest_magnitude()? > 0.0 { f64::INFINITY } else { 0.0 })
    }

    fn proximal(&mut self, volume: &Array, _: f32, nearest: &mut Array) -> Result<()> {
        nearest.assign(volume)?;
        nearest.clamp(self.0, self.1)
    }
}

/// Plug and play: a function in place of the proximal step. It has no cost.
///
/// The function is given the noisy volume, the variance that it is to assume, and the array for its result.
#[derive(Debug, Clone, Copy)]
pub struct Denoiser<F: FnMut(&Array, f32, &mut Array) -> Result<()> + Send>(pub F);

impl<F: FnMut(&Array, f32, &mut Array) -> Result<()> + Send> Prior for Denoiser<F> {
    fn proximal(&mut self, volume: &Array, weight: f32, nearest: &mut Array) -> Result<()> {
        (self.0)(volume, weight, nearest)
    }
}
