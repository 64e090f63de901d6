//! Frames from files or memory, corrected a window at a time.

mod files;
mod source;

use ndarray::Array3;
use radonite_device::Device;
use radonite_io::Input;

pub(crate) use self::files::Reading;
pub(crate) use self::source::{Source, most_input_rows};
use crate::budget::free_memory;
use crate::error::Result;

/// What [`read_line_integrals`] returns.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LineIntegrals {
    /// `[view, row, column]`.
    pub projections: Array3<f32>,
    /// How many pixels, over all views, had no valid value and were repaired.
    pub repaired: usize,
}

/// Reads all projections into host memory as line integrals, corrected with the mean flat and the mean dark.
pub fn read_line_integrals(device: &Device, input: &Input) -> Result<LineIntegrals> {
    let [views, rows, _] = input.shape();
    let source = Source::open(input, Reading::plain(0..rows), device, free_memory())?;
    let (projections, repaired) = source.gather(device, &source.plan(device)?, [0..views, 0..rows])?;
    Ok(LineIntegrals { projections, repaired })
}
