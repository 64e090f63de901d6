//! Flat and dark correction against line integrals that are known beforehand.

use ndarray::{Array2, Array3, s};
use radonite_preprocess::{CorrectionError, FlatField, repair_line_integrals};

const SHAPE: (usize, usize, usize) = (3, 12, 21);

fn frame(value: f32) -> Array2<f32> {
    Array2::from_elem((SHAPE.1, SHAPE.2), value)
}

fn even_field() -> FlatField {
    FlatField::new(frame(1100.0).view(), frame(100.0).view()).unwrap()
}

/// A slope that starts below zero, where transmission is above 1.
fn slope() -> Array3<f32> {
    Array3::from_shape_fn(SHAPE, |(view, row, column)| {
        0.3 * view as f32 + 0.02 * row as f32 + 0.05 * column as f32 - 0.2
    })
}

fn counts_of(line_integrals: &Array3<f32>) -> Array3<f32> {
    line_integrals.mapv(|value| 100.0 + 1000.0 * (-value).exp())
}

fn assert_close(found: &Array3<f32>, truth: &Array3<f32>) {
    for (index, value) in found.indexed_iter() {
        assert!((value - truth[index]).abs() < 2e-6, "{index:?}: {value} against {}", truth[index]);
    }
}

#[test]
fn uneven_flats_and_darks_cancel_in_any_memory_layout() {
    let dark = Array2::from_shape_fn((SHAPE.1, SHAPE.2), |(row, column)| (90 + row * 3 + column % 4) as f32);
    let flat = Array2::from_shape_fn(dark.dim(), |(row, column)| (2000 + row * column * 7) as f32);
    let counts = slope().mapv(|value| (-value).exp()) * (&flat - &dark) + &dark;
    let reversed = counts.t().as_standard_layout().into_owned().reversed_axes();
    for mut projections in [counts, reversed] {
        assert_eq!(FlatField::new(flat.view(), dark.view()).unwrap().apply(projections.view_mut()), Ok(0));
        assert_close(&projections, &slope());
    }
}

/// Case 19.
#[test]
fn pixels_at_or_below_the_dark_nan_and_dead_are_repaired_and_counted() {
    let mut flat = frame(1100.0);
    flat[[8, 15]] = 100.0;
    let mut projections = counts_of(&slope());
    projections[[0, 2, 3]] = 100.0;
    projections[[1, 5, 9]] = 95.0;
    projections[[2, 9, 4]] = f32::NAN;
    let field = FlatField::new(flat.view(), frame(100.0).view()).unwrap();
    assert_eq!(field.apply(projections.view_mut()), Ok(3 + SHAPE.0));
    assert_close(&projections, &slope());
}

#[test]
fn infinite_counts_and_unusable_flats_are_repaired() {
    let (mut flat, mut dark) = (frame(1100.0), frame(100.0));
    (flat[[2, 2]], flat[[2, 5]], flat[[2, 8]], dark[[2, 11]]) = (50.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
    let mut projections = counts_of(&slope());
    (projections[[0, 7, 3]], projections[[0, 7, 8]]) = (f32::INFINITY, f32::NEG_INFINITY);
    assert_eq!(FlatField::new(flat.view(), dark.view()).unwrap().apply(projections.view_mut()), Ok(2 + 4 * SHAPE.0));
    assert_close(&projections, &slope());
}

#[test]
fn two_black_columns_and_a_wide_hole_take_the_value_around_them() {
    let truth = Array3::from_elem(SHAPE, 0.7);
    let mut projections = counts_of(&truth);
    projections.slice_mut(s![0, .., 4..6]).fill(0.0);
    projections.slice_mut(s![1, .., 1..]).fill(f32::NAN);
    assert_eq!(even_field().apply(projections.view_mut()), Ok(12 * 2 + 12 * 20));
    assert_close(&projections, &truth);
}

#[test]
fn an_opaque_object_in_air_stays_opaque_to_its_rim() {
    for (span, ratio) in [(1.0, 1000.0), (5000.0, 5000.0), (1e9, 65536.0f32)] {
        let mut projections = Array3::from_elem(SHAPE, span);
        let mut truth = Array3::zeros(SHAPE);
        projections.slice_mut(s![.., 2..9, 5..12]).fill(0.0);
        projections[[0, 5, 8]] = f32::NAN;
        truth.slice_mut(s![.., 2..9, 5..12]).fill(ratio.ln());
        let field = FlatField::new(frame(span).view(), frame(0.0).view()).unwrap();
        assert_eq!(field.apply(projections.view_mut()), Ok(3 * 49));
        assert_close(&projections, &truth);
    }
}

#[test]
fn line_integrals_are_repaired_along_a_single_row() {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let row = |values: [f32; 12]| Array3::from_shape_vec((1, 1, 12), values.to_vec()).unwrap();
    let mut projections = row([nan, 1.0, inf, 3.0, -inf, 40.0, 0.0, inf, inf, inf, 0.0, -2.0]);
    assert_eq!(repair_line_integrals(projections.view_mut()), Ok(6));
    assert_eq!(projections, row([1.0, 1.0, 2.0, 3.0, 21.5, 40.0, 0.0, 40.0, 40.0, 40.0, 0.0, -2.0]));
}

#[test]
fn hopeless_data_is_refused_with_the_cause() {
    let new = |flat: Array2<f32>, dark: Array2<f32>| FlatField::new(flat.view(), dark.view()).unwrap_err();
    assert_eq!(new(frame(100.0), frame(1100.0)), CorrectionError::UnlitFlat);
    assert_eq!(new(frame(1.0), Array2::zeros((2, 3))).to_string(), "the flat is 12 × 21 pixels, but the dark is 2 × 3");

    let apply = |mut projections: Array3<f32>| even_field().apply(projections.view_mut()).unwrap_err().to_string();
    assert!(apply(Array3::ones((1, 21, 12))).ends_with("each projection is 21 × 12"));
    let mut projections = counts_of(&slope());
    projections.slice_mut(s![1.., .., ..]).fill(100.0);
    assert!(apply(projections).starts_with("view 1 has no valid pixel: all are at or below the dark"));

    let blank = repair_line_integrals(Array3::from_elem(SHAPE, f32::NAN).view_mut()).unwrap_err();
    assert_eq!(blank.to_string(), "view 0 has no valid pixel: all are NaN or infinite");
}
