//! What a pipeline needs to reconstruct one slab from batches of the rows that it falls on.

use std::ops::Range;

use radonite_device::{ArrayMut, ArrayRef, Result};

use super::Fbp;

#[doc(hidden)]
impl Fbp {
    /// The same plan for projections that hold only these rows.
    pub fn for_rows(mut self, rows: Range<usize>) -> Result<Self> {
        self.projection_shape[1] = rows.len();
        self.filter = self.filter.for_rows(rows)?;
        Ok(self)
    }

    /// Adds the views from `first_view` on; view 0 overwrites instead. Both arrays are on the plan's device.
    pub fn add_run(&self, first_view: usize, projections: ArrayRef<'_>, mut volume: ArrayMut<'_>) -> Result<()> {
        let mut filtered = self.filtered.take(|| self.allocate())?;
        self.device.for_each_batch(projections, self.backprojection.batch(), |part, projections| {
            let views = first_view + part.start..first_view + part.end;
            self.add_batch(views, projections, filtered.view_mut(), volume.view_mut())
        })?;
        let is_last = first_view + projections.shape()[0] == self.projection_shape[0];
        if is_last { self.backprojection.clear_outside(volume) } else { Ok(()) }
    }
}
