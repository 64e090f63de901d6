//! What the algorithms should give, in `f64` and one voxel at a time.

use ndarray::ArrayView3;
use radonite_backprojector::reference::backproject_voxel;
use radonite_device::Result;
use radonite_filter::Filter;
use radonite_filter::reference::ReferenceFilter;
use radonite_fourier::reference::invert_voxels;
use radonite_geometry::{Grid, Scan};
use rayon::prelude::*;

/// Filtered backprojection at these `[z, y, x]` indices.
pub fn fbp_voxels(
    scan: &Scan,
    grid: &Grid,
    filter: &Filter,
    projections: ArrayView3<'_, f32>,
    voxels: &[[usize; 3]],
) -> Result<Vec<f64>> {
    let filter = ReferenceFilter::new(scan, grid, filter)?;
    let pixel = |[view, row, column]: [usize; 3]| {
        filter.filtered_pixel(&filter.padded_row(projections, view, row), row, column)
    };
    Ok(voxels.par_iter().map(|&voxel| backproject_voxel(filter.filtered_scan(), grid, voxel, pixel)).collect())
}

/// Fourier inversion at these `[z, y, x]` indices. Each slice that they touch is slow; more voxels in it are quick.
pub fn fourier_voxels(
    scan: &Scan,
    grid: &Grid,
    filter: &Filter,
    projections: ArrayView3<'_, f32>,
    voxels: &[[usize; 3]],
) -> Result<Vec<f64>> {
    let filter = ReferenceFilter::new(scan, grid, filter)?;
    invert_voxels(filter.filtered_scan(), grid, voxels, |[view, row]| filter.filtered_row(projections, view, row))
}
