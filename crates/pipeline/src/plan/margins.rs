//! The voxels that a solver has beyond the volume, and drops.

use std::ops::Range;

use ndarray::{Array3, ArrayView3, s};
use radonite_geometry::{Grid, Scan};

use crate::compute::Interest;
use crate::error::Result;

pub(crate) struct Margins {
    /// On each side, `[z, y, x]`.
    pub(crate) voxels: [usize; 3],
    /// The grid that was asked for, and the part of it that is not to be zero.
    pub(crate) grid: Grid,
    pub(crate) interest: Option<Interest>,
}

impl Margins {
    pub(crate) fn solved_grid(&self) -> Result<Grid> {
        let shape = std::array::from_fn(|axis| self.grid.shape()[axis] + 2 * self.voxels[axis]);
        Ok(Grid::new(shape, self.grid.voxel_size())?.with_center_xyz(self.grid.center_xyz())?)
    }

    /// What is written of the solved grid's slices, given their values.
    pub(crate) fn trim(&self, scan: &Scan, slices: &Range<usize>, solved: ArrayView3<'_, f32>) -> Result<Array3<f32>> {
        let ([z, y, x], [_, height, width]) = (self.voxels, self.grid.shape());
        let mut kept = solved.slice(s![.., y..y + height, x..x + width]).as_standard_layout().into_owned();
        if let Some(interest) = &self.interest {
            let ones = interest.as_ones(scan, &self.grid, &(slices.start - z..slices.end - z))?;
            kept.zip_mut_with(&ones, |value, &one| *value = if one > 0.0 { *value } else { 0.0 });
        }
        Ok(kept)
    }
}
