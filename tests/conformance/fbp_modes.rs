//! FBP's options: interpolation, a wandering axis, half acquisition, matrices, streaming and volumes of interest.

use radonite::ndarray::{Array3, Axis, Zip, s};
use radonite::*;
use radonite_backprojector::{BackprojectionPlan, Sampling};
use radonite_geometry::Vector;

use crate::compare::{assert_close, assert_within, mean_near, near, noise, norm, tabulate, widen};
use crate::scans::*;
use crate::targets;

fn run(builder: FbpBuilder, projections: &Array3<f32>) -> Array3<f32> {
    builder.build().unwrap().run(projections.view()).unwrap()
}

fn assert_shares_weights(builder: &FbpBuilder) {
    let kernel = builder.build().unwrap().kernel_name().to_owned();
    assert!(kernel.contains("slice") || kernel.contains("tensor"), "{kernel}");
}

#[test]
fn snapped_sampling_reads_the_nearest_step() {
    // A centre between two columns puts every voxel of the first view on a tie.
    let scan = Scan::parallel(Detector::new(20, 40), evenly(5, 180.0)).center(20.0).build().unwrap();
    let projections = noise(scan.shape(), 1);
    for (steps, slices) in [(1, 20), (4, 20), (1, 2), (4, 2)] {
        let grid = grid([slices, 22, 24], 1.0);
        let truth = tabulate(grid.shape(), |index| {
            let [x, y, _] = grid.position_xyz(index);
            let sample = |view: usize| {
                let (sin, cos) = (36.0 * view as f64).to_radians().sin_cos();
                let column = ((20.0 + x * cos + y * sin + 1.0 / 1021.0) * f64::from(steps)).round() / f64::from(steps);
                let [left, right] = [0, 1]
                    .map(|next| f64::from(projections[[view, index[0] + 10 - slices / 2, column as usize + next]]));
                left + (right - left) * column.fract()
            };
            (0..5).map(sample).sum()
        });
        for target in targets::all() {
            let plan = BackprojectionPlan::with_sampling(
                &target.device,
                (&scan, &grid),
                target.precision,
                &Sampling::Snapped(steps),
                None,
            )
            .unwrap();
            let mut volume = Array::zeros(&target.device, grid.shape()).unwrap();
            plan.apply_views(0..5, target.upload(&projections).view(), volume.view_mut(), Store::Set).unwrap();
            assert_close(&volume.to_host().unwrap(), &truth, target.tolerance(), (target, plan.kernel_name()));
            let has_tensor_cores = target.device.gpu().is_some_and(|gpu| gpu.has_tensor_cores());
            assert_eq!(
                plan.kernel_name().ends_with("tensor_snapped"),
                has_tensor_cores && target.pick(false, slices == 20, false)
            );
        }
    }
}

#[test]
fn finer_interpolation_is_more_accurate() {
    let scan = Scan::parallel(Detector::new(1, 128), evenly(200, 180.0)).build().unwrap();
    let blob = |distance: f64| (-(distance / 12.0).powi(2)).exp();
    let projections = Array3::from_shape_fn(scan.shape(), |(view, _, column)| {
        (12.0 * std::f64::consts::PI.sqrt() * blob(column as f64 - 63.5 - 9.0 * (view as f64 * 0.9).to_radians().cos()))
            as f32
    });
    let grid = grid([1, 80, 80], 1.0);
    let truth = tabulate(grid.shape(), |[_, y, x]| blob((x as f64 - 48.5).hypot(y as f64 - 39.5)));
    for target in targets::devices() {
        let errors = [Interpolation::Linear, Interpolation::OversampledNearest, Interpolation::Nearest].map(|mode| {
            norm(&(widen(&run(target.fbp(&scan, &grid).interpolation(mode), &projections)) - &truth)) / norm(&truth)
        });
        println!("linear, oversampled and nearest on {target:?}: {errors:.5?}");
        assert!(errors.is_sorted() && errors[2] < 0.01, "{target:?}: {errors:?}");
        let cone = target.fbp(&cone(4, 9, 9).build().unwrap(), &grid).interpolation(Interpolation::Nearest);
        assert!(cone.build().unwrap_err().to_string().contains("parallel beam"));
    }
}

#[test]
fn an_axis_that_wanders_by_view_or_by_row_stays_on_the_fast_path() {
    let (circle, grid) =
        (Scan::parallel(Detector::new(40, 110).pixel_size(0.05), evenly(150, 180.0)), grid([40, 68, 68], 0.05));
    let (plain, phantom) = (circle.build().unwrap(), ball_and_bead(2.0));
    let by_view =
        circle.clone().center_shifts((0..150).map(|view| 4.0 * f64::from(view * view).sin())).build().unwrap();
    let rolled = circle.clone().detector_roll(Angle::degrees(0.7)).build().unwrap();
    let shifts: Vec<f64> = (0..40).map(|row| 5.0 * (f64::from(row) / 5.0).sin()).collect();
    let mut by_row = Array3::zeros(plain.shape());
    for (row, shift) in shifts.iter().enumerate() {
        let shifted = circle.clone().center(54.5 + shift).build().unwrap();
        by_row.index_axis_mut(Axis(1), row).assign(&phantom.project(&shifted).unwrap().index_axis(Axis(1), row));
    }
    for target in targets::devices() {
        for (builder, projections) in [
            (target.fbp(&by_view, &grid), &phantom.project(&by_view).unwrap()),
            (target.fbp(&rolled, &grid), &phantom.project(&rolled).unwrap()),
            (target.fbp(&plain, &grid).row_center_shifts(shifts.clone()), &by_row),
        ] {
            assert_shares_weights(&builder);
            assert_ball_and_bead(&run(builder, projections), &grid, target);
        }
        assert!(
            target.fbp(&plain, &grid).row_center_shifts(vec![0.0]).build().unwrap_err().to_string().contains("(40)")
        );
    }
}

#[test]
fn half_acquisition_doubles_the_field_of_view_even_when_rolled() {
    let detector = Detector::new(101, 96);
    for (scan, scale) in [
        (Scan::parallel(detector.pixel_size(0.05), evenly(400, 360.0)), 0.05),
        (lab_cone(detector.pixel_size(0.2), evenly(400, 360.0)), 0.05),
    ] {
        let scan = scan.center(12.3).detector_roll(Angle::degrees(3.0)).build().unwrap();
        assert_eq!(scan.default_grid().shape(), [101, 166, 166]);
        let (grid, projections) =
            (scan.default_grid().slices(85..86).unwrap(), disc(0.2, 0.0, 70.0 * scale).project(&scan).unwrap());
        for target in targets::devices() {
            for (position, value) in
                near(&run(target.fbp(&scan, &grid), &projections), &grid, grid.center_xyz(), 55.0 * scale)
            {
                assert_within(value, 1.0, 0.02, (target, scan.beam(), position));
            }
            let unblended = run(target.fbp(&scan, &grid).half_acquisition(HalfAcquisition::Off), &projections);
            assert!((mean_near(&unblended, &grid, [2.0, 0.0, grid.center_xyz()[2]], 0.3) - 1.0).abs() > 0.1);
        }
    }
}

#[test]
fn half_acquisition_bears_a_gap_in_its_turn_and_a_narrow_overlap_about_a_fraction() {
    // Far from the axis, a gap leaves rays that were never measured.
    for (degrees, center, radius) in [(350.0, 12.0, 25.0), (360.0, 3.3, 50.0), (360.0, 5.8, 50.0)] {
        let scan = Scan::parallel(Detector::new(1, 96), evenly(400, degrees)).center(center).build().unwrap();
        let (grid, projections) = (scan.default_grid(), disc(4.0, -3.0, 70.0).project(&scan).unwrap());
        for target in targets::devices() {
            let slice = run(target.fbp(&scan, &grid), &projections);
            for (position, value) in near(&slice, &grid, [0.0; 3], radius) {
                assert_within(value, 1.0, 0.03, (target, degrees, center, position));
            }
        }
    }
}

#[test]
fn half_acquisition_can_be_forced_on_a_full_turn_only() {
    let scan = |arc| Scan::parallel(Detector::new(1, 64), evenly(120, arc)).center(30.5).build().unwrap();
    let (grid, projections) = (grid([1, 64, 64], 1.0), disc(0.0, 0.0, 20.0).project(&scan(360.0)).unwrap());
    for target in targets::devices() {
        let slice = run(target.fbp(&scan(360.0), &grid).half_acquisition(HalfAcquisition::On), &projections);
        assert_within(mean_near(&slice, &grid, [0.0; 3], 15.0), 1.0, 0.01, target);
        assert_ne!(slice, target.run_fbp(&scan(360.0), &grid, &projections));
        let half_turn = target.fbp(&scan(180.0), &grid).half_acquisition(HalfAcquisition::On);
        assert!(half_turn.build().unwrap_err().to_string().contains("full turn"));
    }
}

#[test]
fn a_wobbling_c_arm_is_sharp_from_its_matrices_and_blurred_from_the_circle() {
    let ideal = Scan::cone(Detector::new(96, 128).pixel_size(1.2), evenly(210, 210.0))
        .source_to_axis(750.0)
        .source_to_detector(1200.0);
    let ideal = ideal.build().unwrap();
    let wobble = |view: usize, phase: f64| [0.05, 0.08, 0.11].map(|rate| 2.0 * (rate * view as f64 + phase).sin());
    let real = moved(&ideal, |view, [source, detector, u, v]| {
        [source + Vector::from(wobble(view, 0.0)), detector + Vector::from(wobble(view, 1.0)), u, v]
    });
    let scaled = real
        .matrices()
        .enumerate()
        .map(|(view, matrix)| matrix.map(|row| row.map(|entry| entry * (view as f64 - 99.5))));
    let (calibrated, grid, bead) =
        (Scan::from_matrices([96, 128], scaled).unwrap(), grid([30, 50, 50], 0.75), [8.0, -5.0, 3.0]);
    let phantom =
        Phantom::new([Ellipsoid::ball([0.0; 3], 25.0, 0.02).unwrap(), Ellipsoid::ball(bead, 2.0, 0.1).unwrap()]);
    for target in targets::devices() {
        let [sharp, blurred] =
            [&calibrated, &ideal].map(|scan| target.run_fbp(scan, &grid, &phantom.project(&real).unwrap()));
        assert_within(mean_near(&sharp, &grid, [-6.0, 4.0, 0.0], 7.0), 0.02, 0.01, target);
        assert_within(mean_near(&sharp, &grid, bead, 1.0), 0.12, 0.02, target);
        println!(
            "the bead of 0.12 on {target:?}: {:.4?}",
            [&sharp, &blurred].map(|volume| mean_near(volume, &grid, bead, 1.0))
        );
        assert!(mean_near(&blurred, &grid, bead, 1.0) < 0.09, "{target:?}");
    }
}

#[test]
fn a_stream_in_any_order_from_two_threads_ends_as_the_batch_does() {
    let (scan, grid) = (lab_cone(Detector::new(12, 20), evenly(300, 220.0)).build().unwrap(), grid([10, 18, 17], 0.25));
    let projections = noise(scan.shape(), 1);
    let mut first_ten = projections.clone();
    first_ten.slice_mut(s![10.., .., ..]).fill(0.0);
    for target in targets::devices() {
        let stream = target.fbp(&scan, &grid).build().unwrap().stream(4).unwrap();
        let push = |view: usize| stream.push(view, projections.index_axis(Axis(0), view % 300));
        (0..10).rev().try_for_each(push).unwrap();
        assert_close(
            &stream.snapshot().unwrap(),
            &widen(&target.run_fbp(&scan, &grid, &first_ten)),
            target.tolerance(),
            target,
        );
        assert!(stream.finish().unwrap_err().to_string().contains("290 of 300"));
        assert!(push(3).is_err() && push(300).is_err() && stream.push(10, projections.slice(s![0, 1.., ..])).is_err());
        std::thread::scope(|threads| {
            for first in [0, 1] {
                threads.spawn(move || (first..290).step_by(2).try_for_each(|step| push(10 + step * 77 % 290)).unwrap());
            }
        });
        assert_close(
            &stream.finish().unwrap(),
            &widen(&target.run_fbp(&scan, &grid, &projections)),
            target.tolerance(),
            target,
        );
    }
}

#[test]
fn a_volume_of_interest_keeps_its_voxels_and_zeroes_the_rest() {
    for scan in [parallel(70, 60, 9), cone(70, 60, 9)].map(|scan| scan.center(29.5).build().unwrap()) {
        let (grid, projections) = (grid([70, 75, 100], 1.0), noise(scan.shape(), 1));
        let mask = |is_inside: &dyn Fn([usize; 3]) -> bool| {
            Array3::from_shape_fn(grid.shape(), |index| is_inside(index.into()))
        };
        let radius = if scan.beam() == Beam::Cone { 300.0 * 0.1f64.atan().sin() } else { 30.0 };
        let speckles = mask(&|[z, y, x]| z > 64 && (y + x) % 7 == 0 && x < 40);
        let interests = [
            (
                VolumeOfInterest::Box([33..40, 2..30, 50..99]),
                mask(&|[z, y, x]| (33..40).contains(&z) && (2..30).contains(&y) && (50..99).contains(&x)),
            ),
            (VolumeOfInterest::FieldOfView, mask(&|[_, y, x]| (y as f64 - 37.0).hypot(x as f64 - 49.5) <= radius)),
            (VolumeOfInterest::Mask(speckles.clone()), speckles),
        ];
        for target in targets::devices() {
            let whole = target.run_fbp(&scan, &grid, &projections);
            for (interest, mask) in &interests {
                let fbp = target.fbp(&scan, &grid).volume_of_interest(interest.clone()).build().unwrap();
                let mut volume = target.upload(&Array3::from_elem(grid.shape(), f32::NAN));
                fbp.run_into(projections.view().try_into().unwrap(), volume.view_mut()).unwrap();
                let truth =
                    Zip::from(&whole).and(mask).map_collect(|&value, &is_inside| if is_inside { value } else { 0.0 });
                assert!(volume.into_host().unwrap() == truth, "{target:?}");
            }
        }
    }
}

#[test]
fn blocks_outside_the_region_are_never_written() {
    let (scan, grid) = (cone(20, 20, 3).build().unwrap(), grid([20, 20, 100], 0.2));
    let mask = Array3::from_shape_fn([1, 20, 100], |(_, _, x)| x < 3);
    for target in targets::devices() {
        let plan = BackprojectionPlan::new(&target.device, &scan, &grid, target.precision).unwrap();
        let plan = plan.within(radonite_backprojector::Region { slices: 0..20, mask: mask.clone() }).unwrap();
        let mut volume = target.upload(&Array3::from_elem(grid.shape(), 7.0));
        plan.apply_views(0..3, target.upload(&noise(scan.shape(), 1)).view(), volume.view_mut(), Store::Set).unwrap();
        let volume = volume.into_host().unwrap();
        assert!(volume[[9, 9, 0]] != 7.0 && volume.slice(s![.., .., 32..]).iter().all(|&value| value == 7.0));
    }
}
