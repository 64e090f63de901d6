use crate::error::{self, Result};

/// A detector's pixel counts and pixel size.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Detector {
    #[doc(hidden)]
    pub shape: [usize; 2],
    #[doc(hidden)]
    pub pixel_size: [f64; 2],
}

impl Detector {
    /// A detector with pixels of size 1. One row makes a 2D scan, or a fan from a cone.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { shape: [rows, columns], pixel_size: [1.0; 2] }
    }

    /// Square pixels of this size.
    pub fn pixel_size(self, size: f64) -> Self {
        self.pixel_sizes([size; 2])
    }

    /// The steps from one row to the next and from one column to the next.
    pub fn pixel_sizes(self, row_and_column: [f64; 2]) -> Self {
        Self { pixel_size: row_and_column, ..self }
    }

    /// The `[row, column]` of its middle.
    #[doc(hidden)]
    pub fn middle(&self) -> [f64; 2] {
        self.shape.map(middle)
    }

    pub(crate) fn check(&self) -> Result<()> {
        error::sides("detector_shape", &self.shape)?;
        self.pixel_size.iter().try_for_each(|&size| error::length("pixel_size", size).map(drop))
    }
}

/// The index halfway between the first and the last of `count` pixels or voxels.
pub(crate) fn middle(count: usize) -> f64 {
    (count as f64 - 1.0) / 2.0
}
