use std::ops::Range;

use radonite_device::Result;

use super::Fourier;

impl Fourier {
    /// The same plan for projections that hold only these rows.
    #[doc(hidden)]
    pub fn for_rows(mut self, rows: Range<usize>) -> Result<Self> {
        self.projection_shape[1] = rows.len();
        Ok(Self { filter: self.filter.for_rows(rows)?, ..self })
    }
}
