//! The same sums of waves in `f64`, with no grid.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::iter::successors;

use ndarray::{Array1, ArrayView3, Axis};
use radonite_backprojector::row_taps;
use radonite_device::Result;
use radonite_geometry::{Grid, Scan, VoxelMap};
use rayon::prelude::*;
use rustfft::num_complex::Complex64;

use crate::kernel::sinc;
use crate::layout::{Purpose, period};

/// The values of some `[z, y, x]` voxels. `filtered_row` gives all columns of a `[view, row]`.
pub fn invert_voxels(
    scan: &Scan,
    grid: &Grid,
    voxels: &[[usize; 3]],
    filtered_row: impl Fn([usize; 2]) -> Vec<f64> + Sync,
) -> Result<Vec<f64>> {
    backproject(scan, grid, Purpose::Inversion, voxels, &filtered_row)
}

/// Some `[z, y, x]` voxels of the pair's Aᵀ y.
pub fn transpose_voxels(
    scan: &Scan,
    grid: &Grid,
    projections: ArrayView3<'_, f32>,
    voxels: &[[usize; 3]],
) -> Result<Vec<f64>> {
    let row_of = |[view, row]: [usize; 2]| {
        projections.slice(ndarray::s![view, row, ..]).iter().map(|&pixel| pixel.into()).collect()
    };
    backproject(scan, grid, Purpose::Adjoint(1.0), voxels, &row_of)
}

/// All columns of one `[view, row]` of the pair's A x.
pub fn project_row(scan: &Scan, grid: &Grid, volume: ArrayView3<'_, f32>, [view, row]: [usize; 2]) -> Result<Vec<f64>> {
    let maps = scan.voxel_maps(grid);
    let (period, map, [_, rows, columns]) = (period(&maps, scan, grid, "the reference")?, &maps[view], scan.shape());
    let (row_reach, widths, gain) = Purpose::Adjoint(1.0).footprint(map, grid);
    let mut image = ndarray::Array2::<f64>::zeros((grid.shape()[1], grid.shape()[2]));
    for (z, slice) in volume.axis_iter(Axis(0)).enumerate() {
        for (_, weight) in row_taps(map.project([0.0, 0.0, z as f64])[1], row_reach, rows).filter(|tap| tap.0 == row) {
            image.zip_mut_with(&slice, |sum, &voxel| *sum += f64::from(weight) * f64::from(voxel));
        }
    }
    let wave = |frequency: usize| {
        let phase = |column: f64| Complex64::cis(TAU * frequency as f64 * column / period as f64);
        let along_x = Array1::from_shape_fn(image.ncols(), |x| phase(map.column[0] * x as f64));
        let [cosines, sines] = [along_x.mapv(|turn| turn.re), along_x.mapv(|turn| turn.im)];
        let lines = image.outer_iter().map(|line| Complex64::new(line.dot(&cosines), line.dot(&sines)));
        let sum: Complex64 =
            lines.enumerate().map(|(y, sum)| sum * phase(map.column[1] * y as f64 + map.column[3])).sum();
        sum * gain * response(frequency, period, widths, Purpose::Adjoint(1.0))
    };
    let waves: Vec<Complex64> = (0..period / 2).into_par_iter().map(wave).collect();
    Ok((0..columns).map(|column| sum_at(&waves, -(column as f64), period)).collect())
}

fn backproject(
    scan: &Scan,
    grid: &Grid,
    purpose: Purpose,
    voxels: &[[usize; 3]],
    row_of: &(dyn Fn([usize; 2]) -> Vec<f64> + Sync),
) -> Result<Vec<f64>> {
    let maps = scan.voxel_maps(grid);
    let period = period(&maps, scan, grid, "the reference")?;
    let of_view = |(view, map): (usize, &VoxelMap)| {
        let (mut spectra, (row_reach, widths, gain)) = (BTreeMap::new(), purpose.footprint(map, grid));
        let value = |&[z, y, x]: &[usize; 3]| {
            let [column, row, _] = map.project([x as f64, y as f64, z as f64]);
            let of_row = |(row, weight): (usize, f32)| {
                let waves =
                    spectra.entry(row).or_insert_with(|| spectrum(&row_of([view, row]), period, widths, purpose));
                f64::from(weight) * sum_at(waves, column, period)
            };
            gain * row_taps(row, row_reach, scan.shape()[1]).map(of_row).sum::<f64>()
        };
        voxels.iter().map(value).collect::<Array1<f64>>()
    };
    Ok(maps.par_iter().enumerate().map(of_view).reduce(|| Array1::zeros(voxels.len()), |a, b| a + b).to_vec())
}

/// The waves whose real parts add up to the row, once it is blurred.
fn spectrum(row: &[f64], period: usize, widths: [f64; 2], purpose: Purpose) -> Vec<Complex64> {
    let roots: Vec<Complex64> = (0..period).map(|step| Complex64::cis(-TAU * step as f64 / period as f64)).collect();
    let wave = |frequency: usize| {
        let steps =
            successors(Some(0), |step| Some(step + frequency - if step + frequency < period { 0 } else { period }));
        row.iter().zip(steps).map(|(value, step)| value * roots[step]).sum::<Complex64>()
            * response(frequency, period, widths, purpose)
    };
    (0..period / 2).map(wave).collect()
}

/// The blur of a pixel and two more boxes. Each wave but the first also stands for that of the opposite frequency.
fn response(frequency: usize, period: usize, widths: [f64; 2], purpose: Purpose) -> f64 {
    let cycles = frequency as f64 / period as f64;
    let of_box = |width: f64| sinc(width * cycles) * (1.0 + purpose.sharpening() * (PI * width * cycles).sin().powi(2));
    let blur = sinc(cycles) * of_box(widths[0]) * of_box(widths[1]);
    blur * if frequency == 0 { 1.0 } else { 2.0 } / period as f64
}

fn sum_at(waves: &[Complex64], column: f64, period: usize) -> f64 {
    let turn = Complex64::cis(TAU * column / period as f64);
    waves.iter().rev().fold(Complex64::ZERO, |sum, wave| sum * turn + wave).re
}
