//! Flat and dark correction: `−ln((counts − dark) / (flat − dark))`.

use ndarray::{Array2, Zip};
use radonite_device::Result;

use crate::error::refuse;
use crate::logarithm::ln;
use crate::repair::{STARVED, UNKNOWN};

/// An opaque area never attenuates more than a 16-bit detector can measure.
pub(crate) const MOST_OPAQUE_RATIO: f32 = 65536.0;

/// The flat less the dark. It is NaN at a dead pixel: one whose flat is not above its dark, or is not finite.
pub(crate) fn span(flat: &Array2<f32>, dark: &Array2<f32>) -> Result<Array2<f32>> {
    if flat.dim() != dark.dim() {
        let ((rows, columns), (height, width)) = (flat.dim(), dark.dim());
        refuse!("the flat is {rows} × {columns} pixels, but the dark is {height} × {width}");
    }
    let span = Zip::from(flat).and(dark).map_collect(|flat, dark| {
        let span = flat - dark;
        if span > 0.0 && span.is_finite() { span } else { f32::NAN }
    });
    if span.iter().all(|span| span.is_nan()) {
        refuse!("the flat is not brighter than the dark in any pixel; are they swapped, or was the beam off?");
    }
    Ok(span)
}

/// Plain slices let the compiler vectorise the loop.
pub(crate) fn correct_run(values: &mut [f32], dark: &[f32], span: &[f32]) {
    values.iter_mut().zip(dark).zip(span).for_each(|((value, dark), span)| correct(value, dark, span));
}

/// Written as two selections, so that it compiles without branches.
#[inline(always)]
fn correct(value: &mut f32, dark: &f32, span: &f32) {
    let transmission = (*value - dark) / span;
    let line_integral = if transmission >= f32::MIN_POSITIVE { -ln(transmission) } else { STARVED };
    *value = if transmission.abs() <= f32::MAX { line_integral } else { UNKNOWN };
}
