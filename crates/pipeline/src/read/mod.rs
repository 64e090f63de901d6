//! Frames from files or memory, corrected a window at a time.

mod files;
mod source;
mod watch;

use ndarray::Array3;

pub(crate) use self::files::{Reading, decoders};
pub(crate) use self::source::{Source, most_input_rows};
use crate::warning::Warning;

/// What [`read_line_integrals`](crate::read_line_integrals) returns.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LineIntegrals {
    /// `[view, row, column]`.
    pub projections: Array3<f32>,
    /// How many pixels, over all views, had no valid value and were repaired.
    pub repaired: usize,
    /// What the frames show of the scan's faults.
    pub warnings: Vec<Warning>,
}
