//! What the algorithms should give, in `f64` and one voxel at a time.

use ndarray::ArrayView3;
use radonite_backprojector::reference::{backproject_voxel, backproject_wedges};
use radonite_device::{Device, Result};
use radonite_filter::reference::ReferenceFilter;
use radonite_filter::{Filter, Rebinning};
use radonite_fourier::reference::invert_voxels;
use radonite_geometry::{Grid, Scan};
use rayon::prelude::*;

use crate::fbp::{Fbp, Wedges};

/// Filtered backprojection at these `[z, y, x]` indices.
pub fn fbp_voxels(
    scan: &Scan,
    grid: &Grid,
    filter: &Filter,
    projections: ArrayView3<'_, f32>,
    voxels: &[[usize; 3]],
) -> Result<Vec<f64>> {
    if let Some(wedges) = Fbp::builder(&Device::cpu()?, scan, grid).wedges()? {
        return helical_voxels(scan, grid, (&wedges, filter), projections, voxels);
    }
    let filter = ReferenceFilter::new(scan, grid, filter)?;
    let pixel = |[view, row, column]: [usize; 3]| {
        filter.filtered_pixel(&filter.padded_row(projections, view, row), row, column)
    };
    Ok(voxels.par_iter().map(|&voxel| backproject_voxel(filter.filtered_scan(), grid, voxel, pixel)).collect())
}

fn helical_voxels(
    scan: &Scan,
    grid: &Grid,
    (wedges, filter): (&Wedges, &Filter),
    projections: ArrayView3<'_, f32>,
    voxels: &[[usize; 3]],
) -> Result<Vec<f64>> {
    let (rebinning, first) = (Rebinning::wedges(scan, &wedges.wedge), wedges.views.start);
    let filter = ReferenceFilter::of_rows(&wedges.shape(scan), filter, wedges.weights())?;
    let rebinned = |[view, row, column]: [usize; 3]| {
        rebinning.sample([first + view, row, column], |index| projections[index].into())
    };
    let value = |&voxel: &[usize; 3]| {
        let mut kept = (None, Vec::new());
        backproject_wedges(&wedges.wedge, grid, (wedges.wedge.views.clone(), voxel), |[view, row, column]| {
            if kept.0 != Some([view, row]) {
                kept = (Some([view, row]), filter.padded_row_of(&rebinned, view - first, row));
            }
            filter.filtered_pixel(&kept.1, row, column)
        })
    };
    Ok(voxels.par_iter().map(value).collect())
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
