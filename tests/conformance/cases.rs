//! Physical values from analytic phantoms, in the situations where reconstructions commonly go wrong.

use radonite::ndarray::{Array3, Axis};
use radonite::{Angle, Detector, Grid, Phantom, Scan, Warning, Window};

use crate::compare::{assert_close, assert_within, centroid_near, distance, mean_near, near, widen};
use crate::scans::*;
use crate::targets::{self, Target};

fn check_ball_and_bead(scan: &Scan, grid: &Grid) {
    let projections = ball_and_bead(2.0).project(scan).unwrap();
    for target in targets::devices() {
        let fbp = target.fbp(scan, grid).build().unwrap();
        assert_eq!(fbp.warnings(), []);
        assert_ball_and_bead(&fbp.run(projections.view()).unwrap(), grid, target);
    }
}

fn reconstruct(target: &Target, scan: &Scan, grid: &Grid, phantom: &Phantom) -> Array3<f32> {
    target.run_fbp(scan, grid, &phantom.project(scan).unwrap())
}

fn parallel_slice(columns: usize, angles: impl IntoIterator<Item = Angle>) -> Scan {
    Scan::parallel(Detector::new(1, columns), angles).build().unwrap()
}

#[test]
fn values_do_not_depend_on_the_voxel_size() {
    let scan = lab_scan().build().unwrap();
    scan.default_grid().voxel_size().iter().for_each(|&size| assert_within(size, 0.05, 1e-12, "the default voxel"));
    check_ball_and_bead(&scan, &scan.default_grid().region([38..86, 32..102, 32..102]).unwrap());
    check_ball_and_bead(&scan, &grid([64; 3], 0.1));
    check_ball_and_bead(&scan, &Grid::new([20, 70, 70], [0.125, 0.05, 0.05]).unwrap());
}

#[test]
fn values_do_not_depend_on_the_view_count_the_arc_or_the_filter() {
    for (views, arc) in [90, 180, 720].into_iter().flat_map(|views| [(views, 180.0), (views, 360.0)]) {
        let scan = parallel_slice(64, evenly(views, arc));
        let (grid, projections) = (scan.default_grid(), disc(3.0, -2.0, 20.0).project(&scan).unwrap());
        for (target, &window) in targets::devices().flat_map(|target| Window::ALL.iter().map(move |w| (target, w))) {
            let slice = target.fbp(&scan, &grid).filter(window).build().unwrap().run(projections.view()).unwrap();
            assert_within(mean_near(&slice, &grid, [3.0, -2.0, 0.0], 15.0), 1.0, 0.01, (target, views, arc, window));
        }
    }
}

#[test]
fn the_default_centre_is_the_middle_for_even_and_odd_widths() {
    for scan in [64, 65].map(|columns| parallel_slice(columns, evenly(180, 180.0))) {
        for target in targets::all() {
            let slice = reconstruct(target, &scan, &scan.default_grid(), &disc(0.0, 0.0, 20.0));
            let centroid = centroid_near(&slice, &scan.default_grid(), [0.0; 3], 28.0, 0.0);
            assert!(distance(centroid, [0.0; 3]) < 0.01, "{target:?}: {centroid:?}");
        }
    }
}

#[test]
fn every_device_and_the_fan_agree_on_the_bead() {
    // The bead sits in the middle row's plane here, so that the fan sees it too.
    let [x, y, _] = BEAD_XYZ;
    let bead = Phantom::new([radonite::Ellipsoid::ball([x, y, 0.0], 0.35, BEAD).unwrap()]);
    let cone = lab_scan().build().unwrap();
    let fan = lab_cone(Detector::new(1, 128).pixel_size(0.2), evenly(360, 360.0)).build().unwrap();
    for (scan, slices) in [(cone, 21), (fan, 1)] {
        let (grid, projections) = (grid([slices, 60, 60], 0.05), bead.project(&scan).unwrap());
        for target in targets::all() {
            let volume = target.run_fbp(&scan, &grid, &projections);
            let centroid = centroid_near(&volume, &grid, [x, y, 0.0], 0.45, 0.0);
            assert!(distance(centroid, [x, y, 0.0]) < 0.002, "{target:?}: {centroid:?}");
            assert_within(mean_near(&volume, &grid, [x, y, 0.0], 0.2), BEAD, 0.01, target);
        }
    }
}

#[test]
fn unequal_sides_and_pixels_in_a_short_scan() {
    let scan = lab_cone(Detector::new(48, 80).pixel_sizes([0.3, 0.2]), evenly(200, 200.0)).build().unwrap();
    let grid = Grid::new([30, 40, 50], [0.075, 0.07, 0.065]).unwrap();
    for target in targets::devices() {
        assert_ball_and_bead(&reconstruct(target, &scan, &grid, &ball_and_bead(1.8)), &grid, target);
    }
}

#[test]
fn an_offset_axis_and_a_rolled_detector_are_honoured() {
    let detector = Detector::new(128, 128);
    let parallel = Scan::parallel(detector.pixel_size(0.05), evenly(180, 180.0));
    for scan in [lab_scan(), lab_cone(detector.pixel_size(0.2), evenly(200, 200.0)), parallel] {
        let scan = scan.center(63.5 + 7.3).detector_roll(Angle::degrees(2.0)).build().unwrap();
        check_ball_and_bead(&scan, &grid([40, 68, 68], 0.05));
    }
}

#[test]
fn uneven_repeated_and_shuffled_angles_weigh_as_even_ones() {
    let phantom = Phantom::new([radonite::Ellipsoid::new([5.0, -3.0, 0.0], [22.0, 9.0, 1e6], 1.0).unwrap()]);
    let uneven = (0..360).map(|step| f64::from(step) / 4.0).chain((90..180).map(f64::from));
    let shuffled = (0..180).map(|step| f64::from(step * 77 % 180));
    let lists: [Vec<f64>; 3] = [uneven.collect(), (0..=180).map(f64::from).collect(), shuffled.collect()];
    let grid = grid([1, 44, 44], 1.0);
    for target in targets::devices() {
        let even = widen(&reconstruct(target, &parallel_slice(64, evenly(180, 180.0)), &grid, &phantom));
        for angles in &lists {
            let scan = parallel_slice(64, angles.iter().copied().map(Angle::degrees));
            assert_close(&reconstruct(target, &scan, &grid, &phantom), &even, 0.01, target);
        }
    }
}

#[test]
fn a_short_scan_gives_the_same_volume_backwards() {
    let scan = lab_cone(Detector::new(128, 128).pixel_size(0.2), evenly(200, 200.0)).build().unwrap();
    let (reversed, grid) = (scan.select((0..200).rev()).unwrap(), grid([24, 36, 36], 0.1));
    for target in targets::devices() {
        let [forwards, backwards] =
            [&scan, &reversed].map(|scan| reconstruct(target, scan, &grid, &ball_and_bead(2.0)));
        assert_ball_and_bead(&forwards, &grid, target);
        assert_close(&backwards, &widen(&forwards), target.tolerance(), target);
    }
}

#[test]
fn degrees_given_as_radians_get_a_warning() {
    let scan = parallel_slice(16, (0..720).map(|step| Angle::radians(f64::from(step) / 2.0)));
    let fbp = targets::all().next().unwrap().fbp(&scan, &scan.default_grid()).build().unwrap();
    assert!(
        matches!(fbp.warnings(), [warning @ Warning::AnglesLookLikeDegrees { .. }] if warning.to_string().contains("degrees"))
    );
}

#[test]
fn a_few_jittered_views_are_still_a_full_turn() {
    let fan = |jitter: f64| {
        let angles =
            (0..22).map(|view| Angle::degrees(f64::from(view) * 360.0 / 22.0 + jitter * f64::from(view * view).sin()));
        lab_cone(Detector::new(1, 128).pixel_size(0.2), angles).build().unwrap()
    };
    let (grid, phantom) = (grid([1, 64, 64], 0.05), ball_and_bead(2.0));
    for target in targets::devices() {
        assert_eq!(target.fbp(&fan(0.01), &grid).build().unwrap().warnings(), []);
        let [jittered, even] = [0.01, 0.0].map(|jitter| reconstruct(target, &fan(jitter), &grid, &phantom));
        assert_close(&jittered, &widen(&even), 0.01, target);
    }
}

#[test]
fn a_fan_over_half_a_turn_is_finite_and_gets_a_warning() {
    let scan = lab_cone(Detector::new(1, 128).pixel_size(0.2), evenly(180, 180.0)).build().unwrap();
    for target in targets::devices() {
        let fbp = target.fbp(&scan, &scan.default_grid()).build().unwrap();
        assert!(matches!(fbp.warnings(), [Warning::ShortArc { .. }]));
        let slice = fbp.run(ball_and_bead(2.0).project(&scan).unwrap().view()).unwrap();
        assert!(slice.iter().all(|value| value.is_finite()));
        assert_within(mean_near(&slice, &scan.default_grid(), [-0.5, 0.0, 0.0], 0.8), BALL, 0.05, target);
    }
}

#[test]
fn an_offset_detector_is_flat_across_the_edge_of_the_overlap() {
    for center in [63.5 - 51.2, 63.5 + 51.2] {
        let scan = lab_scan().center(center).build().unwrap();
        assert_eq!(scan.default_grid().shape(), [128, 230, 230]);
        let grid = scan.default_grid().slices(80..81).unwrap();
        let projections =
            Phantom::new([radonite::Ellipsoid::ball([0.0; 3], 4.0, BALL).unwrap()]).project(&scan).unwrap();
        for target in targets::devices() {
            let slice = target.run_fbp(&scan, &grid, &projections);
            for (position, value) in near(&slice, &grid, grid.center_xyz(), 3.0) {
                assert_within(value, BALL, 0.02, (target, position));
            }
        }
    }
}

#[test]
fn the_head_phantom_comes_back_from_an_orbit_about_another_axis() {
    let upright = lab_cone(Detector::new(96, 96).pixel_size(0.2), evenly(150, 360.0)).build().unwrap();
    let scan = moved(&upright, |_, vectors| vectors.map(|vector| vector.zxy()));
    let (grid, head) = (grid([48; 3], 0.1), Phantom::shepp_logan(2.2).unwrap());
    let truth = head.sample(&grid).unwrap();
    for target in targets::devices() {
        let errors = (reconstruct(target, &scan, &grid, &head) - &truth).mapv(f32::abs);
        let mut middle: Vec<f32> = errors.index_axis(Axis(0), 24).iter().copied().collect();
        middle.sort_by(f32::total_cmp);
        assert!(middle[middle.len() / 2] < 0.01, "{target:?}: the median error is {}", middle[middle.len() / 2]);
        assert_within(
            mean_near(&reconstruct(target, &scan, &grid, &head), &grid, [0.0, -0.8, 0.8], 0.25),
            0.2,
            0.02,
            target,
        );
    }
}
