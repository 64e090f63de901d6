//! FBP of tilted scans, against a phantom without the frequencies that they miss.

use std::f64::consts::{PI, TAU};

use radonite::*;

use crate::compare::{assert_within, mean_near};
use crate::scans::*;
use crate::targets;

fn tilted_scans(degrees: f64, span: f64) -> [Scan; 2] {
    let (detector, angles) = (Detector::new(64, 64), evenly(180, span));
    let cone = Scan::cone(detector.pixel_size(2.0), angles.clone()).source_to_axis(600.0).source_to_detector(1200.0);
    [Scan::parallel(detector, angles), cone]
        .map(|scan| scan.tilt(Angle::degrees(degrees)).center(33.4).build().unwrap())
}

/// The value within an ellipsoid of revolution, once the frequencies within `tilt` of the axis are gone. Stretching it to
/// a ball widens that cone, and each direction of a ball's frequencies adds alike to its whole inside.
fn without_missing_cone(tilt: f64, radius: f64, half_height: f64) -> f64 {
    (tilt.tan() * radius / half_height).atan().cos()
}

#[test]
fn values_are_those_of_the_phantom_without_its_missing_cone() {
    for degrees in [20.0, 30.0, -45.0] {
        for (radius, half_height) in [(10.0, 10.0), (12.0, 6.0)] {
            let phantom = Phantom::new([Ellipsoid::new([6.0, -3.0, 1.0], [radius, radius, half_height], 1.0).unwrap()]);
            let truth = without_missing_cone(degrees * PI / 180.0, radius, half_height);
            for (scan, target) in tilted_scans(degrees, 360.0)
                .iter()
                .flat_map(|scan| targets::devices().map(move |target| (scan, target)))
            {
                let grid = scan.flat_sample_grid();
                let found = mean_near(
                    &target.run_fbp(scan, &grid, &phantom.project(scan).unwrap()),
                    &grid,
                    [6.0, -3.0, 1.0],
                    3.0,
                );
                println!("{} at {degrees}: {:.4}", scan.beam(), found / truth - 1.0);
                assert_within(found, truth, 0.015, (target, scan.beam(), degrees, half_height));
            }
        }
    }
}

#[test]
fn the_grid_of_a_flat_sample_is_what_every_view_sees() {
    for scan in tilted_scans(30.0, 360.0) {
        // (64 − 64 sin 30°) / cos 30°
        assert_eq!(scan.flat_sample_grid().shape(), [37, 64, 64]);
        assert_eq!(scan.default_grid().shape(), [64; 3]);
    }
    let upright = parallel(20, 64, 90).build().unwrap();
    assert_eq!(upright.flat_sample_grid(), upright.default_grid());
}

#[test]
fn half_a_turn_is_too_short() {
    for scan in tilted_scans(30.0, 200.0) {
        let fbp = Fbp::new(&Device::cpu().unwrap(), &scan, &scan.flat_sample_grid()).unwrap();
        let needs_a_turn = |warning: &Warning| matches!(warning, Warning::ShortArc { needed_degrees, .. } if *needed_degrees == TAU.to_degrees());
        assert!(fbp.warnings().iter().any(needs_a_turn), "{:?}", fbp.warnings());
    }
}
