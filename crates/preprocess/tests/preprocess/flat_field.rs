//! Flat and dark correction against line integrals that are known beforehand.

use ndarray::{Array2, Array3, s};
use radonite_preprocess::Corrections;

use crate::support::{assert_close, correct, cpu, devices, half_turn};

const SHAPE: (usize, usize, usize) = (3, 12, 21);

fn frame(value: f32) -> Array2<f32> {
    Array2::from_elem((SHAPE.1, SHAPE.2), value)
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

#[track_caller]
fn check([flat, dark]: [Array2<f32>; 2], counts: &Array3<f32>, truth: &Array3<f32>, repairs: usize) {
    let corrections = Corrections::new().flat(flat, dark);
    for device in devices() {
        let (found, repaired) = correct(&device, &corrections, counts.view());
        assert_close(&found, truth, 2e-6, &device);
        assert_eq!(repaired, repairs);
    }
}

#[test]
fn uneven_flats_and_darks_cancel_in_any_memory_layout() {
    let dark = Array2::from_shape_fn((SHAPE.1, SHAPE.2), |(row, column)| (90 + row * 3 + column % 4) as f32);
    let flat = Array2::from_shape_fn(dark.dim(), |(row, column)| (2000 + row * column * 7) as f32);
    let counts = slope().mapv(|value| (-value).exp()) * (&flat - &dark) + &dark;
    let reversed = |frame: &Array2<f32>| frame.t().as_standard_layout().into_owned().reversed_axes();
    check([reversed(&flat), reversed(&dark)], &counts, &slope(), 0);
    check([flat, dark], &counts, &slope(), 0);
}

#[test]
fn pixels_at_or_below_the_dark_nan_and_dead_are_repaired_and_counted() {
    let (mut flat, mut counts) = (frame(1100.0), counts_of(&slope()));
    flat[[8, 15]] = 100.0;
    (counts[[0, 2, 3]], counts[[1, 5, 9]], counts[[2, 9, 4]]) = (100.0, 95.0, f32::NAN);
    check([flat, frame(100.0)], &counts, &slope(), 3 + SHAPE.0);
}

#[test]
fn infinite_counts_and_unusable_flats_are_repaired() {
    let (mut flat, mut dark, mut counts) = (frame(1100.0), frame(100.0), counts_of(&slope()));
    (flat[[2, 2]], flat[[2, 5]], flat[[2, 8]], dark[[2, 11]]) = (50.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
    (counts[[0, 7, 3]], counts[[0, 7, 8]]) = (f32::INFINITY, f32::NEG_INFINITY);
    check([flat, dark], &counts, &slope(), 2 + 4 * SHAPE.0);
}

#[test]
fn two_black_columns_take_the_value_around_them() {
    let truth = Array3::from_elem(SHAPE, 0.7);
    let mut counts = counts_of(&truth);
    counts.slice_mut(s![0, .., 4..6]).fill(0.0);
    check([frame(1100.0), frame(100.0)], &counts, &truth, 12 * 2);
}

#[test]
fn an_opaque_object_in_air_stays_opaque_to_its_rim() {
    for (span, ratio) in [(1.0, 1000.0), (5000.0, 5000.0), (1e9, 65536.0f32)] {
        let (mut counts, mut truth) = (Array3::from_elem(SHAPE, span), Array3::zeros(SHAPE));
        counts.slice_mut(s![.., 2..9, 5..12]).fill(0.0);
        truth.slice_mut(s![.., 2..9, 5..12]).fill(ratio.ln());
        check([frame(span), frame(0.0)], &counts, &truth, 3 * 49);
    }
}

#[test]
fn hopeless_flats_are_refused_with_the_cause() {
    let refusal = |flat, dark| Corrections::new().flat(flat, dark).plan(&cpu(), &half_turn(SHAPE.into())).unwrap_err();
    assert!(refusal(frame(100.0), frame(1100.0)).to_string().contains("not brighter than the dark"));
    assert_eq!(
        refusal(Array2::ones((2, 3)), frame(0.0)).to_string(),
        "the flat is 2 × 3 pixels, but the dark is 12 × 21"
    );
}
