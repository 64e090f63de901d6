use ndarray::{ArrayView2, ArrayViewMut2, ArrayViewMut3};
use rayon::prelude::*;

use crate::CorrectionError;

/// Marks a pixel that no photon reached.
pub(crate) const STARVED: f32 = f32::INFINITY;
/// Marks a pixel that says nothing about its ray.
pub(crate) const UNKNOWN: f32 = f32::NAN;
/// An opaque area weakens the beam at least this many times.
pub(crate) const LEAST_OPAQUE_RATIO: f32 = 1000.0;

type Pixel = (usize, usize);

/// Makes line integrals finite, and returns how many pixels of all views were repaired.
///
/// A pixel that is not finite takes the median of its finite neighbours. An area of +∞, which is the logarithm of no
/// counts, that is three or more pixels across takes its view's largest finite value instead, and at least ln 1000.
///
/// A view with no finite pixel is an error.
pub fn repair_line_integrals(projections: ArrayViewMut3<f32>) -> Result<usize, CorrectionError> {
    each_view(projections, "NaN or infinite", |frame| {
        let damaged = find_damage(frame.view());
        if damaged.is_empty() {
            return Some(0);
        }
        let opaque =
            frame.fold(LEAST_OPAQUE_RATIO.ln(), |most, &value| if value.is_finite() { most.max(value) } else { most });
        mend(frame, &damaged, |_| opaque)
    })
}

/// Sums what `correct` counts in each view. It answers `None` for a view that is blank for the reason `cause`.
pub(crate) fn each_view(
    mut projections: ArrayViewMut3<f32>,
    cause: &'static str,
    correct: impl Fn(ArrayViewMut2<f32>) -> Option<usize> + Send + Sync,
) -> Result<usize, CorrectionError> {
    let counts: Vec<_> = projections.outer_iter_mut().into_par_iter().map(correct).collect();
    counts.iter().enumerate().map(|(view, count)| count.ok_or(CorrectionError::BlankView { view, cause })).sum()
}

/// The pixels that are not finite.
pub(crate) fn find_damage(frame: ArrayView2<f32>) -> Vec<Pixel> {
    let mut damaged = Vec::new();
    for (row, values) in frame.outer_iter().enumerate() {
        // Most rows are clean, and a test without an early exit vectorises.
        if values.fold(0u32, |found, value| found | u32::from(!value.is_finite())) != 0 {
            damaged.extend((0..values.len()).map(|column| (row, column)).filter(|&pixel| !frame[pixel].is_finite()));
        }
    }
    damaged
}

/// Gives every damaged pixel a finite value and counts them; `None` if there is no other pixel.
pub(crate) fn mend(mut frame: ArrayViewMut2<f32>, damaged: &[Pixel], opaque: impl Fn(Pixel) -> f32) -> Option<usize> {
    if damaged.len() == frame.len() {
        return None;
    }
    // Starved pixels in thin lines and specks are faults of the detector. In wide areas they are shadows, whose rim
    // must not take the value of the air beside it.
    let shape = frame.dim();
    let is_deep_in_shadow =
        |&pixel: &Pixel| frame[pixel] == STARVED && block_around(pixel, shape).all(|near| !frame[near].is_finite());
    let deep: Vec<Pixel> = damaged.iter().copied().filter(is_deep_in_shadow).collect();
    for pixel in deep.into_iter().flat_map(|pixel| block_around(pixel, shape)) {
        if frame[pixel] == STARVED {
            frame[pixel] = opaque(pixel);
        }
    }
    fill_inwards(frame, damaged);
    Some(damaged.len())
}

/// Fills holes from their edges, a whole layer at a time so that no direction is favoured.
fn fill_inwards(mut frame: ArrayViewMut2<f32>, damaged: &[Pixel]) {
    let shape = frame.dim();
    let mut layer: Vec<Pixel> = damaged.iter().copied().filter(|&pixel| !frame[pixel].is_finite()).collect();
    while !layer.is_empty() {
        let filled: Vec<(Pixel, f32)> =
            layer.iter().filter_map(|&pixel| Some((pixel, median_around(frame.view(), pixel)?))).collect();
        for &(pixel, value) in &filled {
            frame[pixel] = value;
        }
        layer.clear();
        let next = filled.iter().flat_map(|&(pixel, _)| block_around(pixel, shape));
        layer.extend(next.filter(|&pixel| !frame[pixel].is_finite()));
        layer.sort_unstable();
        layer.dedup();
    }
}

fn median_around(frame: ArrayView2<f32>, pixel: Pixel) -> Option<f32> {
    median(block_around(pixel, frame.dim()).map(|near| frame[near]).filter(|value| value.is_finite()))
}

/// The median of up to nine values.
pub(crate) fn median(block: impl Iterator<Item = f32>) -> Option<f32> {
    let (mut values, mut count) = ([0.0; 9], 0);
    for value in block {
        values[count] = value;
        count += 1;
    }
    values[..count].sort_unstable_by(f32::total_cmp);
    (count > 0).then(|| values[(count - 1) / 2].midpoint(values[count / 2]))
}

/// The 3 × 3 pixels about one, as far as the frame has them.
fn block_around((row, column): Pixel, (rows, columns): (usize, usize)) -> impl Iterator<Item = Pixel> {
    let near = |index: usize, count: usize| index.saturating_sub(1)..count.min(index + 2);
    near(row, rows).flat_map(move |row| near(column, columns).map(move |column| (row, column)))
}
