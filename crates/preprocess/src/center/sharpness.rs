//! Figures for how well a slice is focused.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView2};
use radonite_geometry::{Coverage, Orbit, Scan};

/// The figure that suits the scan, for each of its slices. The sharpest has the greatest.
pub fn sharpness_of(scan: &Scan, slices: &[Array2<f32>]) -> Vec<f64> {
    let is_full_turn = Coverage::new(&Orbit::fit(scan).angles, TAU).arc.is_none();
    slices
        .iter()
        .map(|slice| if is_full_turn { of_full_turn(slice.view()) } else { of_half_turn(slice.view()) })
        .collect()
}

/// The means of the gradient's size and of its square, within the ellipse that the slice holds.
fn gradient_means(slice: ArrayView2<f32>) -> [f64; 2] {
    let (rows, columns) = slice.dim();
    let (mut count, mut sums) = (0.0, [0.0; 2]);
    for ((row, column), _) in slice.indexed_iter() {
        let from_middle = |at: usize, count: usize| (2.0 * at as f64 + 1.0) / count as f64 - 1.0;
        // The edge of the field of view is no part of the sample.
        let is_inside = from_middle(row, rows).powi(2) + from_middle(column, columns).powi(2) < 0.9 * 0.9;
        if is_inside && (1..rows - 1).contains(&row) && (1..columns - 1).contains(&column) {
            let at = |down: usize, right: usize| f64::from(slice[[row + down - 1, column + right - 1]]);
            // Averaging across each difference damps the noise, which itself varies with the centre's fraction.
            let across = |[a, b, c]: [f64; 3]| (a + 2.0 * b + c).powi(2);
            let square =
                across([0, 1, 2].map(|k| at(2, k) - at(0, k))) + across([0, 1, 2].map(|k| at(k, 2) - at(k, 0)));
            (count, sums) = (count + 1.0, [sums[0] + square.sqrt(), sums[1] + square]);
        }
    }
    sums.map(|sum| sum / f64::max(count, 1.0))
}

/// A wrong centre blurs the slice of a full turn, which makes its edges less steep.
fn of_full_turn(slice: ArrayView2<f32>) -> f64 {
    gradient_means(slice)[1]
}

/// A wrong centre draws the edges of half a turn out into arcs: as steep in sum, but spread over more pixels.
pub(super) fn of_half_turn(slice: ArrayView2<f32>) -> f64 {
    let [size, square] = gradient_means(slice);
    if size > 0.0 { square / (size * size) } else { 0.0 }
}
