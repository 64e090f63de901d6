//! Smoothing and sharpening of single views.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

/// The mean over `radius` pixels each way along an axis, this many times over. The edges go on for ever.
fn blur(mut image: ArrayViewMut2<'_, f32>, axis: Axis, radius: usize, passes: usize) {
    let (count, mut sums) = (image.len_of(axis), Vec::new());
    for mut line in image.lanes_mut(axis) {
        for _ in 0..passes {
            sums.clear();
            sums.push(0.0);
            for place in 0..count + 2 * radius {
                sums.push(sums[place] + f64::from(line[place.saturating_sub(radius).min(count - 1)]));
            }
            let per_pixel = ((2 * radius + 1) as f64).recip();
            for (value, (before, after)) in line.iter_mut().zip(sums.iter().zip(&sums[2 * radius + 1..])) {
                *value = ((after - before) * per_pixel) as f32;
            }
        }
    }
}

/// Takes out what is smooth over about these `[rows, columns]` each way.
pub(super) fn keep_detail(mut image: ArrayViewMut2<'_, f32>, radii: [usize; 2]) {
    let mut smooth = image.to_owned();
    for (axis, radius) in radii.into_iter().enumerate().filter(|&(_, radius)| radius > 0) {
        blur(smooth.view_mut(), Axis(axis), radius, 3);
    }
    image -= &smooth;
}

/// The same after `passes` means of 3 × 3 pixels, since the finest detail is mostly noise and aliasing.
pub(super) fn keep_band(mut image: ArrayViewMut2<'_, f32>, passes: usize, radii: [usize; 2]) {
    (0..2).for_each(|axis| blur(image.view_mut(), Axis(axis), 1, passes));
    keep_detail(image, radii);
}

/// Falls to zero towards the detector's edges, whose rays cross what few others do.
pub(super) fn window([rows, columns]: [usize; 2]) -> Array2<f32> {
    let taper = |place: usize, count: usize| {
        let from_edge = place.min(count - 1 - place) as f32 / count as f32;
        if count < super::parameter::FEWEST_ROWS { 1.0 } else { (10.0 * from_edge - 0.3).clamp(0.0, 1.0) }
    };
    Array2::from_shape_fn([rows, columns], |(row, column)| taper(row, rows) * taper(column, columns))
}

/// The slope at a pixel, down the rows and along the columns.
#[inline]
pub(super) fn slopes(image: ArrayView2<'_, f32>, [row, column]: [usize; 2]) -> [f32; 2] {
    let (rows, columns) = image.dim();
    let down = image[[(row + 1).min(rows - 1), column]] - image[[row.saturating_sub(1), column]];
    let along = image[[row, (column + 1).min(columns - 1)]] - image[[row, column.saturating_sub(1)]];
    [down / 2.0, along / 2.0]
}
