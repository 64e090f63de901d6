//! The geometry of noisy phantoms, found from their projections.

use radonite::ndarray::Array3;
use radonite::*;
use radonite_algorithms::calibration::{Calibrated, Calibrator, Parameter, Sampling};

use crate::compare::noise;
use crate::scans::evenly;
use crate::targets::{self, Target};

const SIDE: usize = 64;

fn cone(rows: usize, views: usize, degrees: f64) -> CircularScan {
    Scan::cone(Detector::new(rows, SIDE).pixel_size(2.0), evenly(views, degrees))
        .source_to_axis(160.0)
        .source_to_detector(320.0)
}

/// Of a foam, with 10000 photons a pixel.
fn measured(truth: &CircularScan) -> Array3<f32> {
    let mut projections = Phantom::foam(24.0, 60, 1).unwrap().project(&truth.build().unwrap()).unwrap() / 24.0;
    add_poisson_noise(projections.view_mut(), 1e4, 2).unwrap();
    projections
}

fn calibrated(target: &Target, given: &CircularScan, truth: &CircularScan, is_per_view: bool) -> Calibrated {
    calibrated_from(target, given, &measured(truth), is_per_view)
}

fn calibrated_from(target: &Target, given: &CircularScan, projections: &Array3<f32>, is_per_view: bool) -> Calibrated {
    let (device, views): (_, Vec<_>) = (&target.device, (0..given.angles.len()).collect());
    let sampling = &Sampling::new(device, given, &views, is_per_view, 1 << 30).unwrap();
    assert_eq!(sampling.bin, [1, 1]);
    Calibrator { device, given, sampling, likely_center: None, goes_on: &|| true }
        .run(projections.select(ndarray::Axis(0), &sampling.views))
        .unwrap()
}

#[track_caller]
fn assert_found(found: &Calibrated, truth: &CircularScan, bounds: &[(Parameter, f64)]) {
    for &(parameter, bound) in bounds {
        let finding = found.findings.iter().find(|finding| finding.parameter == parameter).unwrap();
        let ([value, error], truth) =
            (finding.found.unwrap_or_else(|| panic!("{parameter:?} was left alone")), parameter.of(truth));
        assert!(
            (parameter.of(&found.scan) - truth).abs() < bound && (value - truth).abs() < 3.0 * error,
            "{parameter:?}: {value} ± {error} for {truth}"
        );
    }
}

#[test]
fn a_cones_pose_and_direction_are_found() {
    let given = cone(SIDE, 96, 360.0);
    let truth = given
        .clone()
        .reversed()
        .center(34.3)
        .central_row(28.0)
        .detector_roll(Angle::degrees(1.2))
        .detector_yaw(Angle::degrees(2.0));
    for target in targets::devices() {
        let found = calibrated(target, &given, &truth, false);
        let bounds = [
            (Parameter::Center, 0.1),
            (Parameter::CentralRow, 1.0),
            (Parameter::DetectorRoll, 0.05),
            (Parameter::DetectorYaw, 0.5),
        ];
        assert_found(&found, &truth, &bounds);
        assert_eq!((found.is_reversed, found.scan.tilt), (Some(true), Angle::default()));
    }
}

#[test]
fn a_helix_and_a_laminography_are_calibrated() {
    let helix = cone(32, 200, 900.0).rise_per_turn(22.0);
    let tilted = Scan::parallel(Detector::new(SIDE, SIDE), evenly(90, 360.0)).tilt(Angle::degrees(30.0));
    for target in targets::devices() {
        let truth = helix.clone().center(29.6).detector_roll(Angle::degrees(-1.0));
        assert_found(
            &calibrated(target, &helix, &truth, false),
            &truth,
            &[(Parameter::Center, 0.1), (Parameter::DetectorRoll, 0.05)],
        );
        let truth = tilted.clone().center(33.0).tilt(Angle::degrees(33.0));
        let found = calibrated(target, &tilted, &truth, false);
        assert_found(&found, &truth, &[(Parameter::Center, 0.1), (Parameter::Tilt, 0.2)]);
        assert!(found.findings.iter().all(|finding| finding.parameter != Parameter::DetectorYaw));
    }
}

#[test]
fn the_roll_is_found_of_a_nearly_symmetric_sample_and_from_half_a_turn() {
    const COLUMNS: usize = 96;
    for (target, degrees) in targets::devices().flat_map(|target| [180.0, 360.0].map(|degrees| (target, degrees))) {
        let given = Scan::parallel(Detector::new(COLUMNS, COLUMNS), evenly(144, degrees));
        let truth = given.clone().center(49.8).detector_roll(Angle::degrees(1.2));
        let mut projections = Phantom::shepp_logan(43.2).unwrap().project(&truth.build().unwrap()).unwrap() / 12.0;
        add_poisson_noise(projections.view_mut(), 1e4, 2).unwrap();
        let found = calibrated_from(target, &given, &projections, false);
        assert_found(&found, &truth, &[(Parameter::Center, 0.1), (Parameter::DetectorRoll, 0.05)]);
    }
}

#[test]
fn a_sample_far_wider_than_the_detector_gives_its_centre_and_no_false_yaw() {
    let given = cone(48, 90, 360.0);
    let truth = given.clone().center(32.8);
    let mut projections = Phantom::foam(60.0, 100, 1).unwrap().project(&truth.build().unwrap()).unwrap() / 60.0;
    add_poisson_noise(projections.view_mut(), 1e4, 2).unwrap();
    for target in targets::devices() {
        let found = calibrated_from(target, &given, &projections, false);
        assert_found(&found, &truth, &[(Parameter::Center, 0.1)]);
        assert_eq!(found.scan.detector_yaw, Angle::default(), "{target:?}");
    }
}

#[test]
fn jitter_is_brought_under_a_tenth_of_itself() {
    let (given, random) = (cone(SIDE, 90, 360.0), noise([2, 1, 45], 5));
    // Opposite views with the same shift, of no mean, are no move of the sample.
    let [rows, columns] = [0, 1].map(|axis| {
        let half = random.index_axis(ndarray::Axis(0), axis).mapv(f64::from);
        let half = (&half - half.mean().unwrap()) * 1.5 / half.std(0.0);
        half.iter().chain(&half).copied().collect::<Vec<_>>()
    });
    let truth = given.clone().central_row_shifts(rows.clone()).center_shifts(columns.clone());
    for target in targets::devices() {
        let found = calibrated(target, &given, &truth, true).scan;
        for (own, truth) in [(found.central_row_shifts, &rows), (found.center_shifts, &columns)] {
            let squares: f64 = own.unwrap().iter().zip(truth).map(|(own, truth)| (own - truth).powi(2)).sum();
            assert!((squares / 90.0).sqrt() < 0.15, "{target:?}: {}", (squares / 90.0).sqrt());
        }
    }
}

#[test]
fn a_short_arc_about_a_needle_gets_its_axis_from_the_centres_of_mass() {
    let given =
        Scan::parallel(Detector::new(SIDE, SIDE), (0..47).map(|view| Angle::degrees(3.0 * f64::from(view) - 69.0)));
    let truth = given.clone().center(36.5).detector_roll(Angle::degrees(3.0));
    let parts = [([3.0, -2.0, 0.0], [9.0, 9.0, 26.0]), ([3.0, -2.0, 8.0], [7.0, 7.0, 3.0])];
    let needle = Phantom::new(parts.map(|(middle, half_axes)| Ellipsoid::new(middle, half_axes, 0.05).unwrap()));
    let mut projections = needle.project(&truth.build().unwrap()).unwrap();
    add_poisson_noise(projections.view_mut(), 1e4, 2).unwrap();
    for target in targets::devices() {
        assert_found(
            &calibrated_from(target, &given, &projections, false),
            &truth,
            &[(Parameter::Center, 0.1), (Parameter::DetectorRoll, 0.2)],
        );
    }
}
