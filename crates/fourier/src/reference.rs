//! The same sum of waves in `f64`, with no grid.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::iter::successors;

use ndarray::Array1;
use radonite_backprojector::row_taps;
use radonite_device::Result;
use radonite_geometry::{Grid, Scan, VoxelMap};
use rayon::prelude::*;
use rustfft::num_complex::Complex64;

use crate::kernel::sinc;
use crate::layout::period;

/// The values of some `[z, y, x]` voxels. `filtered_row` gives all columns of a `[view, row]`.
pub fn invert_voxels(
    scan: &Scan,
    grid: &Grid,
    voxels: &[[usize; 3]],
    filtered_row: impl Fn([usize; 2]) -> Vec<f64> + Sync,
) -> Result<Vec<f64>> {
    let maps = scan.voxel_maps(grid);
    let period = period(&maps, scan, grid)?;
    let of_view = |(view, map): (usize, &VoxelMap)| {
        let mut spectra = BTreeMap::new();
        let value = |&[z, y, x]: &[usize; 3]| {
            let [column, row, _] = map.project([x as f64, y as f64, z as f64]);
            let turn = Complex64::cis(TAU * column / period as f64);
            let of_row = |(row, weight): (usize, f32)| {
                let spectrum = spectra.entry(row).or_insert_with(|| spectrum(&filtered_row([view, row]), period));
                f64::from(weight) * spectrum.iter().rev().fold(Complex64::ZERO, |sum, wave| sum * turn + wave).re
            };
            row_taps(row, 1.0, scan.shape()[1]).map(of_row).sum::<f64>()
        };
        voxels.iter().map(value).collect::<Array1<f64>>()
    };
    Ok(maps.par_iter().enumerate().map(of_view).reduce(|| Array1::zeros(voxels.len()), |a, b| a + b).to_vec())
}

/// The waves whose real parts add up to the row, blurred as by linear interpolation.
fn spectrum(row: &[f64], period: usize) -> Vec<Complex64> {
    let roots: Vec<Complex64> = (0..period).map(|step| Complex64::cis(-TAU * step as f64 / period as f64)).collect();
    let wave = |frequency: usize| {
        let steps =
            successors(Some(0), |step| Some(step + frequency - if step + frequency < period { 0 } else { period }));
        let sum: Complex64 = row.iter().zip(steps).map(|(value, step)| value * roots[step]).sum();
        sum * sinc(frequency as f64 / period as f64).powi(2) * if frequency == 0 { 1.0 } else { 2.0 } / period as f64
    };
    (0..period / 2).map(wave).collect()
}
