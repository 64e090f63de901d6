use radonite_device::{Array, Error, Result, Store};

use crate::LinearOperator;

/// A x = b, and what else is known of x and b. It borrows everything; a solver that cannot honour a part refuses it.
#[derive(Clone, Copy)]
#[must_use]
pub struct Problem<'a> {
    pub(crate) operator: &'a dyn LinearOperator,
    pub(crate) measured: &'a Array,
    pub(crate) bounds: Option<[f32; 2]>,
    pub(crate) mask: Option<&'a Array>,
    pub(crate) weights: Option<&'a Array>,
    pub(crate) start: Option<&'a Array>,
    pub(crate) exact_adjoint: bool,
}

impl<'a> Problem<'a> {
    /// The operator A and the line integrals b.
    pub fn new(operator: &'a dyn LinearOperator, measured: &'a Array) -> Self {
        Self { operator, measured, bounds: None, mask: None, weights: None, start: None, exact_adjoint: false }
    }

    /// Keeps every voxel within `low..=high`. Either may be infinite.
    pub fn bounds(self, low: f32, high: f32) -> Self {
        Self { bounds: Some([low, high]), ..self }
    }

    /// A volume of ones and zeros. Voxels at its zeros stay zero.
    pub fn mask(self, mask: &'a Array) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// How much each ray counts, such as its inverse variance. A weight of zero leaves the ray out.
    pub fn weights(self, weights: &'a Array) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// The volume to start from. Default: zeros, or for MLEM an even grey.
    pub fn start(self, volume: &'a Array) -> Self {
        Self { start: Some(volume), ..self }
    }

    /// Makes SIRT and OS-SART use the exact adjoint, as the other solvers do, in place of the quicker approximate one.
    pub fn exact_adjoint(self) -> Self {
        Self { exact_adjoint: true, ..self }
    }

    /// A.
    pub fn operator(&self) -> &'a dyn LinearOperator {
        self.operator
    }

    /// b.
    pub fn measured(&self) -> &'a Array {
        self.measured
    }

    /// The ray weights, if it has any.
    pub fn ray_weights(&self) -> Option<&'a Array> {
        self.weights
    }

    /// Checks every part, and returns the starting volume within the bounds and the mask.
    pub fn first_volume(&self) -> Result<Array> {
        let (domain, range) = (self.operator.domain(), self.operator.range());
        let parts = [
            ("projections", Some(self.measured), range),
            ("ray weights", self.weights, range),
            ("mask", self.mask, domain),
            ("starting volume", self.start, domain),
        ];
        for (name, array, shape) in parts {
            let Some(array) = array else { continue };
            array.view().expect_shape(name, shape)?;
            if array.device() != self.operator.device() {
                return Err(Error::WrongDevice);
            }
            if !array.sum()?.is_finite() {
                return Err(Error::not_finite(format!("the {name} must be finite, but a value is NaN or infinite")));
            }
        }
        self.check_weights_and_mask()?;
        let mut volume = self.start.map_or_else(|| self.new_volume(), Array::duplicate)?;
        self.constrain(&mut volume)?;
        Ok(volume)
    }

    fn check_weights_and_mask(&self) -> Result<()> {
        if let Some(mut negatives) = self.weights.map(Array::duplicate).transpose()? {
            negatives.clamp(f32::NEG_INFINITY, 0.0)?;
            if negatives.largest_magnitude()? > 0.0 {
                return Err(Error::Invalid("ray weights must not be negative".into()));
            }
        }
        if let Some(mask) = self.mask {
            let mut strays = mask.duplicate()?;
            strays.add_constant(-1.0)?;
            strays.multiply(mask)?;
            if strays.largest_magnitude()? > 0.0 {
                return Err(Error::Invalid("a mask must hold only ones and zeros".into()));
            }
        }
        Ok(())
    }

    pub(crate) fn new_volume(&self) -> Result<Array> {
        Array::zeros_for(self.operator.device(), "a solver's volume", self.operator.domain())
    }

    pub(crate) fn new_projections(&self, shape: [usize; 3]) -> Result<Array> {
        Array::zeros_for(self.operator.device(), "a solver's projections", shape)
    }

    /// Brings a volume within the bounds and the mask.
    pub fn constrain(&self, volume: &mut Array) -> Result<()> {
        self.bounds.map_or(Ok(()), |[low, high]| volume.clamp(low, high))?;
        multiply_by(volume, self.mask)
    }

    pub(crate) fn volume_norm(&self, volume: &Array) -> Result<f64> {
        Ok(self.operator.of_each_share(volume.norm()?).into_iter().fold(0.0, f64::hypot))
    }

    /// A sum over the voxels, given that over those which this process holds.
    pub(crate) fn over_volume(&self, own_sum: f64) -> f64 {
        self.operator.of_each_share(own_sum).into_iter().sum()
    }

    pub(crate) fn largest_voxel(&self, volume: &Array) -> Result<f32> {
        Ok(self.operator.of_each_share(volume.largest_magnitude()?.into()).into_iter().fold(0.0, f64::max) as f32)
    }

    /// Ones within the mask.
    pub(crate) fn fill_support(&self, volume: &mut Array) -> Result<()> {
        volume.fill(1.0)?;
        multiply_by(volume, self.mask)
    }

    /// A x, in a new array.
    pub(crate) fn projections_of(&self, volume: &Array) -> Result<Array> {
        let mut projected = self.new_projections(self.operator.range())?;
        self.operator.apply(volume, &mut projected, Store::Set)?;
        Ok(projected)
    }

    /// ‖A x − b‖² under the weights, with no array for the difference.
    pub(crate) fn squared_misfit(&self, projected: &Array) -> Result<f64> {
        self.misfit_given(projected, self.squared_measured()?)
    }

    /// ‖A x − b‖ / ‖b‖ in the same way.
    pub(crate) fn relative_residual(&self, projected: &Array) -> Result<f64> {
        let squared_measured = self.squared_measured()?;
        Ok((self.misfit_given(projected, squared_measured)? / one_if_zero(squared_measured)).sqrt())
    }

    fn misfit_given(&self, projected: &Array, squared_measured: f64) -> Result<f64> {
        let dot = |other: &Array| weighted_dot(projected, other, self.weights);
        let squared = dot(projected)? - 2.0 * dot(self.measured)? + squared_measured;
        // Unlike `max`, this keeps a NaN.
        Ok(if squared < 0.0 { 0.0 } else { squared })
    }

    fn squared_measured(&self) -> Result<f64> {
        weighted_dot(self.measured, self.measured, self.weights)
    }

    /// ½ ‖A x − b‖² under the weights.
    pub(crate) fn least_squares_cost(&self, volume: &Array) -> Result<f64> {
        Ok(0.5 * self.squared_misfit(&self.projections_of(volume)?)?)
    }

    /// What a squared residual is relative to; 1 if nothing was measured.
    pub(crate) fn squared_scale(&self) -> Result<f64> {
        self.squared_measured().map(one_if_zero)
    }
}

fn one_if_zero(scale: f64) -> f64 {
    if scale > 0.0 { scale } else { 1.0 }
}

pub(crate) fn multiply_by(values: &mut Array, factors: Option<&Array>) -> Result<()> {
    factors.map_or(Ok(()), |factors| values.multiply(factors))
}

pub(crate) fn weighted_dot(a: &Array, b: &Array, weights: Option<&Array>) -> Result<f64> {
    weights.map_or_else(|| a.dot(b), |weights| a.weighted_dot(b, weights))
}

pub(crate) fn non_negative(name: &str, value: f32) -> Result<f32> {
    let refusal = || Error::Invalid(format!("{name} must be finite and not negative, but is {value}"));
    (value.is_finite() && value >= 0.0).then_some(value).ok_or_else(refusal)
}

pub(crate) fn positive(name: &str, value: f32) -> Result<f32> {
    let refusal = || Error::Invalid(format!("{name} must be finite and above zero, but is {value}"));
    (value.is_normal() && value > 0.0).then_some(value).ok_or_else(refusal)
}
