//! A job's geometry after cropping and binning.

use std::ops::Range;

use radonite_device::Device;
use radonite_geometry::{Grid, Scan, Vector};
use radonite_preprocess::CorrectionPlan;

use super::request::Request;
use crate::error::Result;

pub(crate) struct Geometry {
    /// Without the input's flats.
    pub(crate) corrections: CorrectionPlan,
    pub(crate) grid: Grid,
    /// Those of the grid's slices that are wanted.
    pub(crate) slices: Range<usize>,
}

impl Geometry {
    /// It reads no frames. `device` lends its threads.
    pub(crate) fn new(request: &Request<'_>, device: &Device) -> Result<Self> {
        let measured = request.input.scan()?;
        let corrections = request.corrections.plan(&device.cpu_with_budget(usize::MAX), &measured)?;
        let grid = follow(request.input.grid()?, &measured, corrections.measured_scan())?;
        let slices = request.slices.within(grid.shape()[0]);
        grid.slices(slices.clone())?;
        Ok(Self { corrections, grid, slices })
    }

    pub(crate) fn middle_slice_alone(self) -> Self {
        let middle = self.slices.start + self.slices.len() / 2;
        Self { slices: middle..middle + 1, ..self }
    }
}

/// The grid after the detector has been cropped and binned. The default grid follows the detector; one that the input
/// states keeps its extent.
fn follow(grid: Grid, measured: &Scan, corrected: &Scan) -> Result<Grid> {
    if corrected.shape() == measured.shape() {
        return Ok(grid);
    }
    let (before, after) = (&measured.views()[0], &corrected.views()[0]);
    if grid == measured.default_grid() {
        let rise = (after.detector - before.detector).dot(&before.v) / before.v.norm_squared() * before.v.z;
        return Ok(corrected.default_grid().with_center_xyz([
            0.0,
            0.0,
            rise * measured.scale_at(before, Vector::zeros()),
        ])?);
    }
    let [rows, columns] = [after.v.norm() / before.v.norm(), after.u.norm() / before.u.norm()].map(f64::round);
    let bins = [rows, columns, columns];
    let shape = [0, 1, 2].map(|axis| (grid.shape()[axis] / bins[axis] as usize).max(1));
    Ok(Grid::new(shape, [0, 1, 2].map(|axis| grid.voxel_size()[axis] * bins[axis]))?
        .with_center_xyz(grid.center_xyz())?)
}
