use ndarray::{Array2, ArrayView2, ArrayViewMut3, Zip};

use crate::CorrectionError;
use crate::logarithm::ln;
use crate::repair::{self, LEAST_OPAQUE_RATIO, STARVED, UNKNOWN};

/// An opaque area never attenuates more than a 16-bit detector can measure.
pub(crate) const MOST_OPAQUE_RATIO: f32 = 65536.0;

/// Flat and dark correction: `−ln((counts − dark) / (flat − dark))`. Built once, used for any number of views.
#[derive(Debug, Clone)]
pub struct FlatField {
    pub(crate) dark: Array2<f32>,
    /// Flat minus dark; NaN for a dead pixel.
    pub(crate) span: Array2<f32>,
}

impl FlatField {
    /// Plans the correction from one flat and one dark frame, each usually a mean of several.
    ///
    /// A pixel is dead when its flat is not above its dark, or either is not finite. It is an error if all are.
    pub fn new(flat: ArrayView2<f32>, dark: ArrayView2<f32>) -> Result<Self, CorrectionError> {
        check_shape(flat.dim(), "the dark", dark.dim())?;
        let dark = dark.as_standard_layout().into_owned();
        let span = Zip::from(&flat.as_standard_layout()).and(&dark).map_collect(|flat, dark| {
            let span = flat - dark;
            if span > 0.0 && span.is_finite() { span } else { f32::NAN }
        });
        if span.iter().all(|span| span.is_nan()) {
            return Err(CorrectionError::UnlitFlat);
        }
        Ok(Self { dark, span })
    }

    /// Replaces counts by line integrals, all finite, and returns how many pixels of all views were repaired.
    ///
    /// Pixels that are dead, not finite, or at or below the dark take the median of their valid neighbours. An area
    /// at or below the dark that is three or more pixels across is opaque instead: it reads as one count above the
    /// dark, within transmissions of 1/1000 to 1/65536. Transmission above 1 is kept, as a negative line integral.
    ///
    /// A view with no valid pixel is an error, after which `projections` holds nothing of use.
    pub fn apply(&self, projections: ArrayViewMut3<f32>) -> Result<usize, CorrectionError> {
        let (_, rows, columns) = projections.dim();
        check_shape(self.span.dim(), "each projection", (rows, columns))?;
        repair::each_view(projections, "at or below the dark, dead or not finite", |mut frame| {
            match (frame.as_slice_mut(), self.dark.as_slice(), self.span.as_slice()) {
                (Some(values), Some(dark), Some(span)) => correct_run(values, dark, span),
                _ => Zip::from(&mut frame).and(&self.dark).and(&self.span).for_each(correct),
            }
            let damaged = repair::find_damage(frame.view());
            repair::mend(frame, &damaged, |pixel| self.span[pixel].clamp(LEAST_OPAQUE_RATIO, MOST_OPAQUE_RATIO).ln())
        })
    }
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

fn check_shape(flat: (usize, usize), other: &'static str, shape: (usize, usize)) -> Result<(), CorrectionError> {
    if flat == shape {
        Ok(())
    } else {
        Err(CorrectionError::ShapeMismatch { flat: flat.into(), other, shape: shape.into() })
    }
}
