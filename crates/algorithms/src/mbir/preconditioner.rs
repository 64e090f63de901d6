//! A cheap stand-in for the inverse of the cost's second derivative. `precondition.cu` is its twin.
//!
//! That derivative is uneven in two ways. The prior holds a voxel far more stiffly in a flat region than at an edge, so
//! the gradient is divided by each voxel's curvature. And the data holds a wave as stiffly as it is long, so part of the
//! means of a slice's cells and tiles is taken off. Dividing by the curvature's root before and after keeps it symmetric.
//! A true ramp filter in place of the means saves no passes.

use cust_core::DeviceCopy;
use radonite_device::cuda::{Launch, Pointer};
use radonite_device::{Array, Error, Result};
use rayon::prelude::*;

use crate::operator::Stencil;

/// Sides, in voxels.
const CELL: usize = 8;
const TILE: usize = 32;

/// Waves up to this long need no damping. More of it than the longest wave needs would slow those that the data does not
/// hold at all, such as the flat ends of a sample in a cone.
const UNDAMPED_LENGTH: f32 = 48.0;

/// Less would hold back waves that are only a little longer than a tile.
const LEAST_TILE_GAIN: f32 = 0.04;

/// The data's curvature for waves shorter than a cell, over the square of the sureness.
const DATA_CURVATURE: f32 = 5.0;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Preconditioning {
    gradient: Pointer<f32>,
    sureness: Pointer<f32>,
    result: Pointer<f32>,
    height: i32,
    width: i32,
    data_curvature: f32,
    shares: Shares,
}

radonite_device::twin!(Preconditioning, PRECONDITIONING);

/// Of a cell's sum and of a tile's, to take off each of their voxels.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
struct Shares {
    cell: f32,
    tile: f32,
}

impl Shares {
    fn new([_, height, width]: [usize; 3]) -> Self {
        // What is kept of the means.
        let tile_gain = (UNDAMPED_LENGTH / height.max(width) as f32).clamp(LEAST_TILE_GAIN, 1.0);
        let cell_gain = tile_gain.sqrt();
        Self { cell: (1.0 - cell_gain) / (CELL * CELL) as f32, tile: (cell_gain - tile_gain) / (TILE * TILE) as f32 }
    }
}

/// Replaces the prior's curvature in `result` by the preconditioned gradient. The arrays have one shape and device.
pub(super) fn precondition(gradient: &Array, sureness: &Array, result: &mut Array) -> Result<()> {
    let run = if result.device().is_gpu() { on_gpu } else { on_cpu };
    let each_slice = Stencil { slices: result.shape()[0], neighbours: None };
    each_slice.run(&[gradient, sureness], result, &|inputs, result| run(inputs[0], inputs[1], result))
}

fn on_gpu(gradient: &Array, sureness: &Array, result: &mut Array) -> Result<()> {
    let (device, [slices, height, width]) = (gradient.device(), gradient.shape());
    let job = Preconditioning {
        gradient: gradient.view().gpu_pointer(device)?,
        sureness: sureness.view().gpu_pointer(device)?,
        result: result.view().gpu_pointer(device)?,
        height: height as i32,
        width: width as i32,
        data_curvature: DATA_CURVATURE,
        shares: Shares::new(gradient.shape()),
    };
    let kernel = device.gpu().ok_or(Error::WrongDevice)?.kernel(radonite_kernels::PRECONDITION, "precondition")?;
    let launch = Launch::new([width.div_ceil(TILE), height.div_ceil(TILE), slices], TILE * TILE / CELL);
    // SAFETY: the arrays have one shape, and the one that is written is held exclusively.
    unsafe { kernel.launch(launch, job) }
}

fn on_cpu(gradient: &Array, sureness: &Array, result: &mut Array) -> Result<()> {
    let ([_, height, width], shares) = (gradient.shape(), Shares::new(gradient.shape()));
    let (slopes, sureness) = (gradient.view().host_slice()?, sureness.view().host_slice()?);
    let slices = result.view_mut().into_host_slice()?.par_chunks_mut(height * width).enumerate();
    gradient.device().in_threads(|| {
        slices.for_each(|(z, slice)| {
            slice.par_chunks_mut(TILE * width).enumerate().for_each(|(strip, result)| {
                let first = (z * height + strip * TILE) * width;
                precondition_strip(&slopes[first..], &sureness[first..], result, width, shares);
            });
        });
    });
    Ok(())
}

/// One row of tiles.
fn precondition_strip(gradient: &[f32], sureness: &[f32], result: &mut [f32], width: usize, shares: Shares) {
    for (scale, sureness) in result.iter_mut().zip(sureness) {
        *scale = (*scale + DATA_CURVATURE * sureness * sureness).sqrt().recip();
    }
    let (mut cell_sums, mut tile_sums) =
        (vec![[0.0; TILE / CELL]; width.div_ceil(CELL)], vec![0.0; width.div_ceil(TILE)]);
    for (y, (scales, slopes)) in result.chunks(width).zip(gradient.chunks(width)).enumerate() {
        for (cell, (scales, slopes)) in scales.chunks(CELL).zip(slopes.chunks(CELL)).enumerate() {
            let sum: f32 = scales.iter().zip(slopes).map(|(scale, slope)| scale * slope).sum();
            cell_sums[cell][y / CELL] += sum;
            tile_sums[cell * CELL / TILE] += sum;
        }
    }
    for (y, (scales, slopes)) in result.chunks_mut(width).zip(gradient.chunks(width)).enumerate() {
        for (cell, (scales, slopes)) in scales.chunks_mut(CELL).zip(slopes.chunks(CELL)).enumerate() {
            let smooth_part = shares.cell * cell_sums[cell][y / CELL] + shares.tile * tile_sums[cell * CELL / TILE];
            for (scale, slope) in scales.iter_mut().zip(slopes) {
                *scale *= *scale * slope - smooth_part;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, s};
    use radonite_device::Device;

    use super::*;

    #[test]
    fn it_takes_the_means_of_cells_and_tiles_off_the_scaled_gradient() {
        let shape = [3, 43, 75];
        let wave = |rate: f32| Array3::from_shape_fn(shape, |(z, y, x)| (rate * (z * 911 + y * 71 + x) as f32).sin());
        let (gradient, sureness, curvature) = (wave(0.7) + 0.5, wave(1.3) + 2.0, wave(2.1).abs() * 40.0);
        let scales = (&curvature + DATA_CURVATURE * &sureness * &sureness).sqrt().recip();
        let scaled = &scales * &gradient;
        let mean = |side: usize, (z, y, x): (usize, usize, usize)| {
            let (top, left) = (y - y % side, x - x % side);
            scaled.slice(s![z, top..shape[1].min(top + side), left..shape[2].min(left + side)]).sum()
                / side.pow(2) as f32
        };

        let device = Device::cpu().unwrap();
        let [gradient, sureness, mut result] =
            [gradient, sureness, curvature].map(|values| Array::adopt(&device, values).unwrap());
        precondition(&gradient, &sureness, &mut result).unwrap();
        for (at, found) in result.into_host().unwrap().indexed_iter() {
            let (cell, tile) = (mean(CELL, at), mean(TILE, at));
            let expected = scales[at] * (scaled[at] - cell + 0.8 * (cell - tile) + 0.64 * tile);
            assert!((found - expected).abs() < 1e-6, "{found} against {expected} at {at:?}");
        }
    }
}
