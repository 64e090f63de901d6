//! What is expected of a volume before it is measured, for [`Fista`](crate::Fista), [`PrimalDual`](crate::PrimalDual)
//! and [`ConjugateGradient`](crate::ConjugateGradient).

mod huber_variation;
mod neighbourhood;
mod simple;
mod total_variation;

use radonite_device::{Array, Error, Result};

pub use huber_variation::HuberVariation;
pub use simple::{Bounds, Denoiser, Tikhonov};
pub use total_variation::TotalVariation;

/// A function R of the volume, which a solver multiplies by its weight and adds to the data term.
///
/// A smooth one implements [`curvature`](Self::curvature) and [`gradient`](Self::gradient), and any other
/// [`proximal`](Self::proximal).
pub trait Prior: Send {
    /// `weight` · R(x). Default: an error.
    fn cost(&self, _volume: &Array, _weight: f32) -> Result<f64> {
        Err(Error::unsupported("this prior has no cost"))
    }

    /// A bound on the eigenvalues of R's second derivative, if R is smooth. Default: `None`.
    fn curvature(&self) -> Option<f32> {
        None
    }

    /// Sets `slopes` to the gradient of `weight` · R. Default: an error.
    fn gradient(&self, _volume: &Array, _weight: f32, _slopes: &mut Array) -> Result<()> {
        Err(Error::unsupported("this prior has no gradient; use Fista or PrimalDual"))
    }

    /// Sets `nearest` to the x that minimises `weight` · R(x) + ½ ‖x − `volume`‖². Default: an error.
    fn proximal(&mut self, _volume: &Array, _weight: f32, _nearest: &mut Array) -> Result<()> {
        Err(Error::unsupported("this prior has no proximal step"))
    }

    /// Where the proximal step is found by iteration: the array from which the next one goes on. Default: `None`.
    fn warm_start(&mut self) -> Option<&mut Array> {
        None
    }
}

impl<P: Prior + ?Sized> Prior for Box<P> {
    fn cost(&self, volume: &Array, weight: f32) -> Result<f64> {
        (**self).cost(volume, weight)
    }

    fn curvature(&self) -> Option<f32> {
        (**self).curvature()
    }

    fn gradient(&self, volume: &Array, weight: f32, slopes: &mut Array) -> Result<()> {
        (**self).gradient(volume, weight, slopes)
    }

    fn proximal(&mut self, volume: &Array, weight: f32, nearest: &mut Array) -> Result<()> {
        (**self).proximal(volume, weight, nearest)
    }

    fn warm_start(&mut self) -> Option<&mut Array> {
        (**self).warm_start()
    }
}
