use radonite_device::{Array, Device, Result, Store, host_array};

use super::LinearOperator;

/// |⟨A x, y⟩ − ⟨x, Aᵀ y⟩| for zero-mean noise x and y, over ‖A x‖ ‖y‖ / √(length of y), which is the usual size of either
/// product. A true adjoint gives the size of its rounding errors; an unrelated operator, about 1.
pub fn adjoint_mismatch(operator: &dyn LinearOperator) -> Result<f64> {
    let device = operator.device();
    let (mut x, y) = (noise(device, operator.domain(), 1)?, noise(device, operator.range(), 2)?);
    let mut image = Array::zeros(device, operator.range())?;
    operator.apply(&x, &mut image, Store::Set)?;
    let usual = image.norm()? * y.norm()? / (y.shape().iter().product::<usize>() as f64).sqrt();
    let (forward, original) = (image.dot(&y)?, x.duplicate()?);
    operator.apply_adjoint(&y, &mut x, Store::Set)?;
    let difference = (forward - original.dot(&x)?).abs();
    Ok(if difference == 0.0 { 0.0 } else { difference / usual })
}

/// The largest singular value ‖A‖, approached from below by this many steps of the power method. Ten suit a projector.
pub fn estimate_norm(operator: &dyn LinearOperator, iterations: usize) -> Result<f64> {
    // A projector's strongest input is nearly constant, and a gradient's nearly noise.
    let mut x = noise(operator.device(), operator.domain(), 3)?;
    x.add_constant(0.5)?;
    let (mut y, mut norm) = (Array::zeros(operator.device(), operator.range())?, x.norm()?);
    for _ in 0..iterations.max(1) {
        x.scale(norm.recip() as f32)?;
        operator.apply(&x, &mut y, Store::Set)?;
        let length = y.norm()?;
        if length == 0.0 {
            return Ok(0.0);
        }
        y.scale(length.recip() as f32)?;
        operator.apply_adjoint(&y, &mut x, Store::Set)?;
        norm = x.norm()?;
    }
    Ok(norm)
}

/// Uniform between −1 and 1, and the same on every run.
fn noise(device: &Device, shape: [usize; 3], seed: u64) -> Result<Array> {
    let (mut values, mut state) = (host_array("noise", shape)?, seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    values.mapv_inplace(|_| {
        state = state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    });
    Array::adopt(device, values)
}
