//! The conventions, checked against numbers worked out by hand.

use approx::assert_abs_diff_eq;
use radonite_geometry::{Angle, Beam, CircularScan, Detector, Ellipsoid, GeometryError, Grid, Phantom, Scan};

fn cone(degrees: &[f64]) -> CircularScan {
    let angles = degrees.iter().copied().map(Angle::degrees);
    Scan::cone(Detector::new(5, 9).pixel_sizes([0.3, 0.2]), angles).source_to_axis(50.0).source_to_detector(200.0)
}

#[track_caller]
fn assert_vectors(scan: &Scan, expected: impl IntoIterator<Item = [f64; 12]>) {
    let [found, expected]: [Vec<f64>; 2] =
        [scan.vectors().flatten().collect(), expected.into_iter().flatten().collect()];
    assert_abs_diff_eq!(found[..], expected[..], epsilon = 1e-6);
}

/// `[column, row]` of a point in each view.
fn shadows(scan: &Scan, [x, y, z]: [f64; 3]) -> Vec<f64> {
    let homogeneous = scan.matrices().map(|matrix| matrix.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3]));
    homogeneous.flat_map(|[column, row, w]| [column / w, row / w]).collect()
}

#[test]
fn a_circle_has_astras_vectors() {
    assert_vectors(
        &cone(&[0.0, 90.0]).build().unwrap(),
        [
            [0., -50., 0., 0., 150., 0., 0.2, 0., 0., 0., 0., 0.3],
            [50., 0., 0., -150., 0., 0., 0., 0.2, 0., 0., 0., 0.3],
        ],
    );
}

#[test]
fn the_origin_falls_on_the_stated_pixel_whatever_the_roll() {
    let scan = cone(&[0.0, 33.0]).center(2.25).central_row(3.5).detector_roll(Angle::degrees(30.0)).build().unwrap();
    assert_abs_diff_eq!(shadows(&scan, [0.0; 3])[..], [2.25, 3.5, 2.25, 3.5][..], epsilon = 1e-9);
    // One unit up the axis is four on the detector, of which half lies along the rolled columns.
    assert_abs_diff_eq!(shadows(&scan, [0.0, 0.0, 1.0])[0], 2.25 + 2.0 / 0.2, epsilon = 1e-9);
}

#[test]
fn tigres_circle_is_a_quarter_turn_on() {
    let angles = [10.0, 75.0].map(|alpha| [alpha, 0.0, 0.0].map(Angle::degrees));
    let scan = Scan::tigre(Detector::new(5, 9).pixel_sizes([0.3, 0.2]), angles);
    let scan = scan.source_to_axis([50.0]).source_to_detector([200.0]).build().unwrap();
    assert_vectors(&scan, cone(&[100.0, 165.0]).build().unwrap().vectors());
}

#[test]
fn tigres_settings_apply_in_its_order() {
    let scan = Scan::tigre(Detector::new(5, 9).pixel_sizes([0.3, 0.2]), [[90.0, 90.0, 0.0].map(Angle::degrees)])
        .source_to_axis([50.0])
        .source_to_detector([200.0])
        .origin_offset_xyz([[1.0, 2.0, 3.0]])
        .detector_offset_uv([[5.0, 7.0]])
        .detector_rotation([[90.0, 0.0, 0.0].map(Angle::degrees)])
        .center_of_rotation([0.5]);
    // The gantry takes x, y, z to −z, −x, y; the roll takes u to z and v to −y; all then moves by (−1.5, −2, −3).
    assert_vectors(&scan.build().unwrap(), [[-1.5, -2., -53., -6.5, 5., 147., 0., 0.2, 0., 0.3, 0., 0.]]);
}

#[test]
fn matrices_of_any_scale_or_sign_give_the_same_rays() {
    let angles = [0.0, 40.0, 100.0, 210.0];
    let parallel = Scan::parallel(Detector::new(5, 9).pixel_size(0.05), angles.map(Angle::degrees));
    for scan in [cone(&angles), parallel] {
        let scan = scan.center(2.25).detector_roll(Angle::degrees(3.0)).build().unwrap();
        let scaled =
            scan.matrices().zip([1e-9, -3.0, 7e8, -1.0]).map(|(matrix, by)| matrix.map(|row| row.map(|x| x * by)));
        let again = Scan::from_matrices([5, 9], scaled).unwrap();
        assert_eq!(again.beam(), scan.beam());
        assert_abs_diff_eq!(
            shadows(&again, [1.0, -2.0, 0.5])[..],
            shadows(&scan, [1.0, -2.0, 0.5])[..],
            epsilon = 1e-6
        );
        let ball = Phantom::new([Ellipsoid::ball([0.1, 0.0, 0.0], 0.2, 1.0).unwrap()]);
        assert!(
            (ball.project(&again).unwrap() - ball.project(&scan).unwrap())
                .iter()
                .all(|difference| difference.abs() < 1e-5)
        );
        assert_abs_diff_eq!(again.default_grid().voxel_size()[2], 0.05, epsilon = 1e-6);
    }
}

#[test]
fn a_region_keeps_its_voxels_in_place() {
    let grid = Grid::new([4, 5, 6], [3.0, 2.0, 1.0]).unwrap().with_center_xyz([10.0, 20.0, 30.0]).unwrap();
    assert_eq!(grid.position_xyz([0, 0, 0]), [7.5, 16.0, 25.5]);
    assert_eq!(grid.region([1..3, 4..5, 2..6]).unwrap().position_xyz([1, 0, 1]), grid.position_xyz([2, 4, 3]));
}

#[test]
fn a_ball_projects_to_its_chords() {
    let scan = Scan::parallel(Detector::new(1, 7), [Angle::degrees(90.0)]).build().unwrap();
    let chords = Phantom::new([Ellipsoid::ball([9.0, 3.0, 0.0], 5.0, 0.5).unwrap()]).project(&scan).unwrap();
    assert_abs_diff_eq!(chords.as_slice().unwrap()[..4], [0.0, 0.0, 3.0, 4.0][..], epsilon = 1e-5);
}

#[test]
fn impossible_geometry_names_its_field() {
    let field = |result: Result<Scan, GeometryError>| result.unwrap_err().field().to_owned();
    let one = [Angle::degrees(0.0)];
    assert_eq!(field(cone(&[]).build()), "angles");
    assert_eq!(field(cone(&[f64::NAN]).build()), "angles");
    assert_eq!(field(cone(&[0.0]).source_to_detector(20.0).build()), "source_to_detector");
    assert_eq!(field(cone(&[0.0]).source_to_axis(-1.0).build()), "source_to_axis");
    assert_eq!(field(cone(&[0.0]).center(f64::INFINITY).build()), "center");
    assert_eq!(field(Scan::cone(Detector::new(1, 1), one).build()), "source_to_axis");
    assert_eq!(field(Scan::parallel(Detector::new(0, 1), one).build()), "detector_shape");
    assert_eq!(field(Scan::parallel(Detector::new(1, 1).pixel_size(0.0), one).build()), "pixel_size");
    assert_eq!(field(Scan::parallel(Detector::new(1, 1), std::iter::repeat(one[0])).build()), "angles");
    assert_eq!(field(Scan::from_vectors(Beam::Cone, [1, 1], [[0.0; 12]])), "vectors");
    assert_eq!(field(Scan::from_matrices([1, 1], [[[1.0; 4]; 3]])), "matrices");
    assert_eq!(
        field(Scan::tigre(Detector::new(1, 1), [[one[0]; 3]]).source_to_axis([1.0, 2.0]).build()),
        "source_to_axis"
    );
    assert_eq!(Phantom::default().sample(&Grid::new([1 << 15; 3], [1.0; 3]).unwrap()).unwrap_err().field(), "grid");
    assert_eq!(Grid::new([1, 1, 1], [1.0, -1.0, 1.0]).unwrap_err().field(), "voxel_size");
}
