//! Bad settings and bad data give errors that name the cause.

use ndarray::{Array2, Array3, s};
use radonite_device::{Array, Error};
use radonite_geometry::{Beam, Scan};
use radonite_preprocess::{Corrections, Paganin, Rings, Sweep, find_center};

use crate::phase::paganin;
use crate::support::{assert_refused, center_of, cpu, devices, half_turn, parallel};

#[test]
fn bad_settings_are_named() {
    let (new, frame) = (Corrections::new, |value: f32| Array2::from_elem((8, 32), value));
    for (corrections, words) in [
        (new().crop(0..9, 0..32), "rows 0:9"),
        (new().crop(0..8, 5..5), "columns 5:5"),
        (new().bin([0, 1]), "binning of the rows"),
        (new().crop(0..8, 0..4).bin([1, 5]), "1 to 4"),
        (new().flat(frame(1.0), frame(5.0)), "swapped"),
        (new().flat(frame(5.0), Array2::zeros((8, 31))), "the dark is 8 × 31"),
        (new().flat(Array2::ones((7, 32)), frame(0.0)), "the flat is 7 × 32"),
        (new().flat_groups([], frame(0.0)), "one or more groups"),
        (new().flat_groups([(9.0, frame(5.0)), (2.0, frame(5.0))], frame(0.0)), "rising"),
        (new().flat_groups([(0.0, frame(5.0)), (7.5, frame(0.0))], frame(0.0)), "at view 7.5"),
        (new().zingers(f32::NAN), "zinger threshold"),
        (new().rings(Rings::new().widest_columns(9)), "1 to 8 columns"),
        (new().bin([1, 4]).rings(Rings::new()), "has 60 of 8"),
        (new().paganin(Paganin::new()), "needs energy_kev"),
        (new().paganin(paganin().propagation_distance_m(-1.0)), "positive propagation_distance_m"),
        (new().paganin(paganin().length_unit_m(1.0)), "check length_unit_m"),
        (new().beam_hardening([]), "1 to 8"),
        (new().beam_hardening([1.0, f32::INFINITY]), "finite"),
    ] {
        assert_refused(corrections.plan(&cpu(), &half_turn([60, 8, 32])), words);
    }
}

#[test]
fn bad_windows_are_named() {
    let frames = Array3::<u16>::ones((60, 8, 32));
    for device in devices() {
        let plan = Corrections::new().rings(Rings::new()).plan(&device, &half_turn([60, 8, 32])).unwrap();
        let mut output = Array::zeros(&device, [60, 2, 32]).unwrap();
        let mut apply = |views, rows, frames| plan.apply(views, rows, frames, output.view_mut());
        assert_refused(apply(0..30, 0..2, frames.view()), "all 60 views");
        assert_refused(apply(0..61, 0..2, frames.view()), "views 0:61");
        assert_refused(apply(0..60, 7..9, frames.view()), "rows 7:9");
        assert_refused(apply(0..60, 0..3, frames.view()), "corrected projections");
        assert_refused(apply(0..60, 0..2, frames.view()), "must be [60, 4, 32]");
        assert_refused(apply(0..60, 0..2, frames.slice(s![.., ..4, ..])), "not contiguous");
    }
}

#[test]
fn scans_without_a_centre_to_find_are_refused() {
    let filled = |scan: &Scan, value: f32| center_of(scan, &Array3::from_elem(scan.shape(), value));
    let scan = half_turn([90, 2, 64]);
    assert_refused(filled(&scan, 1.0), "nothing to match");
    assert_refused(filled(&scan, f32::NAN), "not finite");
    assert_refused(filled(&parallel([120, 2, 64], 120.0).build().unwrap(), 1.0), "span only 119.0°");
    assert_refused(filled(&half_turn([90, 2, 8]), 1.0), "16 columns");
    assert_refused(filled(&half_turn([2, 2, 64]), 1.0), "4 different angles");
    let rising = scan.vectors().zip(0..).map(|(mut vector, view)| {
        vector[5] += f64::from(view);
        vector
    });
    assert_refused(filled(&Scan::from_vectors(Beam::Parallel, [2, 64], rising).unwrap(), 1.0), "circular");
    assert_refused(find_center(&cpu(), &scan, |_, _| Ok(Array2::zeros((2, 63)))), "[2, 63]");
    assert_refused(find_center(&cpu(), &scan, |_, _| Err(Error::Cancelled)), "cancelled");
}

#[test]
fn bad_sweeps_are_named() {
    let (scan, blank) = (half_turn([90, 2, 64]), |_: &Scan| Ok(Array2::zeros((4, 4))));
    assert_refused(Sweep::run(&scan, [], blank), "1 to 400");
    assert_refused(Sweep::run(&scan, std::iter::repeat(1.0), blank), "1 to 400");
    assert_refused(Sweep::run(&scan, [f64::NAN], blank), "NaN");
    assert_refused(Sweep::run(&scan, [1.0], |_| Ok(Array2::zeros((0, 4)))), "one grid");
}
