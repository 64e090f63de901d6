//! A job's geometry after cropping and binning.

use std::ops::Range;

use radonite_device::Device;
use radonite_geometry::{Grid, Scan, Vector, VoxelRegion};
use radonite_preprocess::CorrectionPlan;

use super::request::Request;
use crate::error::Result;

pub(crate) struct Geometry {
    /// Without the input's flats.
    pub(crate) corrections: CorrectionPlan,
    pub(crate) grid: Grid,
    /// Those of the grid's slices that are wanted.
    pub(crate) slices: Range<usize>,
    /// The `[y, x]` of each that is, if not all.
    pub(crate) region: Option<[Range<usize>; 2]>,
}

impl Geometry {
    /// It reads no frames. `device` lends its threads.
    pub(crate) fn new(request: &Request<'_>, device: &Device) -> Result<Self> {
        Self::on(request, device, None)
    }

    /// With a grid and slices in place of the request's own.
    pub(crate) fn on(request: &Request<'_>, device: &Device, given: Option<(Grid, Range<usize>)>) -> Result<Self> {
        let measured = request.input.scan()?;
        let corrections = request.corrections.plan(&device.cpu_with_budget(usize::MAX), &measured)?;
        let grid = follow(request.input.grid()?, &measured, corrections.measured_scan())?;
        let (grid, slices) = given.unwrap_or_else(|| (grid, request.slices.within(grid.shape()[0])));
        grid.slices(slices.clone())?;
        let region = request.region.map(|VoxelRegion([y, x])| [y.within(grid.shape()[1]), x.within(grid.shape()[2])]);
        region.clone().map(|[y, x]| grid.region([slices.clone(), y, x])).transpose()?;
        Ok(Self { corrections, grid, slices, region })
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
