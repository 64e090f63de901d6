//! Flats, repairs, binning, cropping and beam hardening.

use ndarray::{Array2, Array3, ArrayView3, s};
use radonite_geometry::{Angle, Detector, Ellipsoid, Grid, Phantom, Scan};
use radonite_preprocess::Corrections;

use crate::support::{assert_close, correct, cpu, devices, parallel};

#[test]
fn flats_follow_a_beam_that_changes() {
    // The beam is steady up to view 2, falls until 10.5, rises until 17, and is steady again.
    let beam = |view: f32| 1000.0 - 40.0 * (view.clamp(2.0, 10.5) - 2.0) + 90.0 * (view.clamp(10.5, 17.0) - 10.5);
    let gain = |row: usize, column: usize| 1.0 + 0.01 * ((row * 5 + column * 3) % 7) as f32;
    let flat = |view: f32| Array2::from_shape_fn((3, 9), |(row, column)| 100.0 + beam(view) * gain(row, column));
    let truth = Array3::from_shape_fn((20, 3, 9), |(view, row, column)| 0.05 * (view + row + column) as f32);
    let counts = Array3::from_shape_fn(truth.dim(), |at @ (view, row, column)| {
        100.0 + beam(view as f32) * gain(row, column) * (-truth[at]).exp()
    });
    let groups = [2.0, 10.5, 17.0].map(|view| (f64::from(view), flat(view)));
    let corrections = Corrections::new().flat_groups(groups, Array2::from_elem((3, 9), 100.0));
    for device in devices() {
        let (found, repaired) = correct(&device, &corrections, counts.view());
        assert_close(&found, &truth, 2e-6, &device);
        assert_eq!(repaired, 0);
    }
}

#[test]
fn sixteen_bit_frames_equal_floats_at_any_alignment_and_length() {
    let counts: Vec<u16> = (0..200).map(|index| 65535 - 311 * index).collect();
    let corrections = Corrections::new().flat(Array2::from_elem((3, 5), 6e4), Array2::zeros((3, 5)));
    for device in devices() {
        for (skip, views) in [(0, 3), (1, 3), (0, 4), (1, 4)] {
            let frames = ArrayView3::from_shape((views, 3, 5), &counts[skip..]).unwrap();
            let expected = frames.mapv(|count| -(f32::from(count) / 6e4).ln());
            assert_close(&correct(&device, &corrections, frames).0, &expected, 1e-6, &device);
        }
    }
}

#[test]
fn wide_holes_are_bridged_within_reach_and_are_air_beyond() {
    let truth = Array3::from_shape_fn((3, 15, 90), |(_, row, column)| 1.0 + 0.01 * column as f32 + 0.02 * row as f32);
    let mut holed = truth.clone();
    holed.slice_mut(s![0, .., 20..31]).fill(f32::NAN);
    holed.slice_mut(s![1, 6..9, ..]).fill(f32::NEG_INFINITY);
    holed.slice_mut(s![2, .., ..]).fill(f32::NAN);
    for device in devices() {
        let (found, repaired) = correct(&device, &Corrections::new(), holed.view());
        for inside in [s![0, .., 21..30], s![1, 7..8, ..]] {
            assert_close(&found.slice(inside).to_owned(), &truth.slice(inside).to_owned(), 1e-6, &device);
        }
        assert!(found.slice(s![2, .., ..]).iter().all(|&value| value == 0.0));
        assert_eq!(repaired, 15 * 11 + 3 * 90 + 15 * 90);
    }
}

#[test]
fn zingers_go_and_the_corners_of_the_sample_stay() {
    let mut truth = Array3::from_elem((2, 20, 24), 0.5f32);
    truth.slice_mut(s![.., 5..12, 6..15]).fill(2.0);
    let mut hit = truth.clone();
    for (pixel, change) in [([0, 0, 0], -0.4), ([0, 8, 9], -1.0), ([0, 8, 10], -1.2), ([1, 16, 20], 3.0)] {
        hit[pixel] += change;
    }
    for device in devices() {
        assert_eq!(correct(&device, &Corrections::new().zingers(0.3), hit.view()), (truth.clone(), 4));
        assert_eq!(correct(&device, &Corrections::new(), hit.view()), (hit.clone(), 0));
    }
}

#[test]
fn binning_moves_the_axis_from_100_to_49_75_with_an_even_or_odd_width() {
    for columns in [200, 201] {
        let scan = parallel([8, 2, columns], 180.0).center(100.0).build().unwrap();
        let plan = Corrections::new().bin([2, 2]).plan(&cpu(), &scan).unwrap();
        assert_eq!(plan.scan().shape(), [8, 1, 100]);
        for map in plan.scan().voxel_maps(&Grid::new([1; 3], [1.0; 3]).unwrap()) {
            assert!((map.project([0.0; 3])[0] - 49.75).abs() < 1e-9);
        }
    }
}

#[test]
fn cropped_and_binned_projections_are_those_of_the_new_scan() {
    let cone = Scan::cone(Detector::new(41, 64).pixel_sizes([0.3, 0.2]), Angle::evenly(6, Angle::degrees(360.0)));
    let cone = cone.source_to_axis(50.0).source_to_detector(200.0).center(29.3).detector_roll(Angle::degrees(2.0));
    let scan = cone.build().unwrap();
    // The ball overfills the detector from off its middle, so its shadow is smooth and sloping.
    let phantom = Phantom::new([Ellipsoid::ball([2.0, 1.0, 2.5], 9.0, 0.1).unwrap()]);
    for device in devices() {
        let plan = Corrections::new().crop(3..40, 10..60).bin([2, 3]).plan(&device, &scan).unwrap();
        assert_eq!(plan.scan().shape(), [6, 18, 16]);
        let found = plan.run(phantom.project(&scan).unwrap().view()).unwrap().projections.to_host().unwrap();
        // Half a pixel's slip would show as 5e-4.
        assert_close(&found, &phantom.project(plan.scan()).unwrap(), 1e-4, &device);
    }
}

#[test]
fn beam_hardening_is_a_polynomial_through_zero() {
    let values = Array3::from_shape_fn((3, 5, 70), |(view, row, column)| 0.03 * (view + row + column) as f32 - 0.2);
    let expected = values.mapv(|p| 0.9 * p + 0.2 * p * p - 0.01 * p * p * p);
    for device in devices() {
        let (found, _) = correct(&device, &Corrections::new().beam_hardening([0.9, 0.2, -0.01]), values.view());
        assert_close(&found, &expected, 1e-6, &device);
    }
}
