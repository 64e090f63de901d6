//! Repeatable random numbers, each a hash of its index.

use radonite::ndarray::Array3;
use radonite_device::host_array;
use rayon::prelude::*;

use crate::Result;

/// Uniform in 0..1.
pub fn uniform(index: usize) -> f64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let stirred = (0..3).fold(index as u64 + 1, |bits, _| (bits ^ (bits >> 29)).wrapping_mul(ODD));
    (stirred >> 40) as f64 / f64::from(1 << 24)
}

pub fn array(shape: [usize; 3]) -> Result<Array3<f32>> {
    let mut values = host_array("the workload's input", shape)?;
    let flat = values.as_slice_mut().unwrap_or_default();
    flat.par_iter_mut().enumerate().for_each(|(index, value)| *value = uniform(index) as f32);
    Ok(values)
}

/// Indices spread over an array, and its last one.
pub fn indices(shape: [usize; 3], count: usize) -> Vec<[usize; 3]> {
    let drawn = |sample: usize| [0, 1, 2].map(|axis| (uniform(3 * sample + axis) * shape[axis] as f64) as usize);
    (1..count).map(drawn).chain([shape.map(|side| side - 1)]).collect()
}
