//! Repeatable random numbers, each a hash of its index.

use std::f64::consts::TAU;

use radonite::ndarray::Array3;
use radonite::{Grid, Phantom, Scan};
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

/// Shepp and Logan's head as 10,000 photons a pixel would show it, with a longest line integral of 2.
pub fn noisy_head(scan: &Scan, grid: &Grid) -> Result<Array3<f32>> {
    const PHOTONS: f64 = 1e4;
    let mut values = Phantom::shepp_logan(0.45 * grid.shape()[2] as f64)?.project(scan)?;
    let scale = 2.0 / f64::from(values.fold(0.0, |most: f32, &value| most.max(value)));
    values.as_slice_mut().unwrap_or_default().par_iter_mut().enumerate().for_each(|(index, value)| {
        let normal = (-2.0 * (1.0 - uniform(2 * index)).ln()).sqrt() * (TAU * uniform(2 * index + 1)).cos();
        let integral = scale * f64::from(*value);
        *value = (integral + normal * (integral.exp() / PHOTONS).sqrt()) as f32;
    });
    Ok(values)
}

/// Indices spread over an array, and its last one.
pub fn indices(shape: [usize; 3], count: usize) -> Vec<[usize; 3]> {
    let drawn = |sample: usize| [0, 1, 2].map(|axis| (uniform(3 * sample + axis) * shape[axis] as f64) as usize);
    (1..count).map(drawn).chain([shape.map(|side| side - 1)]).collect()
}
