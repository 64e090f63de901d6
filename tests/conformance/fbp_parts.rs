//! FBP's transpose, its kept views, and its progress.

use std::ops::ControlFlow;

use radonite::ndarray::{Array3, s};
use radonite::*;

use crate::compare::{assert_close, noise, norm, widen};
use crate::scans::*;
use crate::targets;

fn small_cone(rows: usize, views: usize, degrees: f64) -> CircularScan {
    Scan::cone(Detector::new(rows, 30).pixel_size(2.0), evenly(views, degrees))
        .source_to_axis(70.0)
        .source_to_detector(140.0)
}

fn kinds() -> Vec<(&'static str, Scan, Grid)> {
    let (roll, flat) = (Angle::degrees(5.0), Scan::parallel(Detector::new(10, 30), evenly(24, 180.0)));
    let scans = [
        ("parallel", flat.clone()),
        ("rolled parallel", flat.detector_roll(roll).center(13.2)),
        ("cone", small_cone(12, 30, 360.0)),
        ("fan", small_cone(1, 30, 360.0)),
        ("short and rolled", small_cone(12, 30, 220.0).detector_roll(roll)),
        ("offset", small_cone(12, 40, 360.0).center(5.3)),
        ("curved", small_cone(12, 30, 360.0).detector_radius(140.0)),
        ("laminography", small_cone(20, 30, 360.0).tilt(Angle::degrees(55.0))),
        ("helix", small_cone(8, 120, 1080.0).rise_per_turn(7.0)),
    ];
    let with_grid = |(name, scan): (_, CircularScan)| {
        (name, scan.build().unwrap(), grid([if name == "fan" { 1 } else { 7 }, 21, 26], 0.9))
    };
    scans.into_iter().map(with_grid).collect()
}

fn dot(a: &Array3<f32>, b: &Array3<f32>) -> f64 {
    (widen(a) * widen(b)).sum()
}

#[test]
fn the_transpose_is_exact() {
    for (name, scan, grid) in kinds() {
        for target in targets::devices() {
            let plain = target.fbp(&scan, &grid).precision(Precision::Exact);
            let masked = plain
                .clone()
                .filter(Filter::new(Window::Hann).padding(Padding::Zero))
                .volume_of_interest(VolumeOfInterest::FieldOfView);
            for plan in [plain, masked].map(|builder| builder.build().unwrap()) {
                let (projections, volume) = (noise(scan.shape(), 1) - 0.4, noise(grid.shape(), 2) - 0.4);
                let (forward, back) = (plan.run(projections.view()).unwrap(), plan.adjoint(&volume).unwrap());
                let mismatch = (dot(&forward, &volume) - dot(&projections, &back)).abs()
                    / (norm(&widen(&forward)) * norm(&widen(&volume)));
                assert!(mismatch < 2e-6, "{name} on {target:?}: {mismatch}");
            }
        }
    }
}

#[test]
fn a_batch_is_transposed_as_its_members_are() {
    for (name, scan, grid) in kinds() {
        let ([views, rows, columns], [slices, height, width]) = (scan.shape(), grid.shape());
        let volumes = noise([9 * slices, height, width], 3);
        for target in targets::devices() {
            let (plan, mut all) =
                (target.fbp(&scan, &grid).build().unwrap(), Array3::from_elem([9 * views, rows, columns], f32::NAN));
            plan.adjoint_into(volumes.view().try_into().unwrap(), all.view_mut().try_into().unwrap()).unwrap();
            for member in [0, 7, 8] {
                let own = plan.adjoint(volumes.slice(s![member * slices..(member + 1) * slices, .., ..])).unwrap();
                assert_close(
                    &all.slice(s![member * views..(member + 1) * views, .., ..]).to_owned(),
                    &widen(&own),
                    1e-5,
                    (name, target),
                );
            }
        }
    }
}

#[test]
fn kept_views_give_what_fbp_gives_on_any_grid() {
    let turn = Isometry::turn([1.0, 2.0, 0.5], Angle::degrees(35.0)).unwrap();
    let over = Isometry::turn([0.0, 1.0, 0.0], Angle::degrees(120.0)).unwrap();
    for (name, scan, grid) in kinds() {
        let projections = balls(12.0).project(&scan).unwrap();
        let cut = grid.slices(0..1).unwrap();
        let grids =
            [grid, cut, cut.with_center_xyz([0.0; 3]).unwrap().moved(&turn).unwrap(), grid.moved(&over).unwrap()];
        for target in targets::devices() {
            let builder = |grid: &Grid| target.fbp(&scan, grid).precision(Precision::Exact);
            let filtered = builder(&cut).filter_views(projections.view().try_into().unwrap()).unwrap();
            for grid in &grids {
                let whole = builder(grid).build().unwrap().run(projections.view()).unwrap();
                assert_close(&filtered.backproject(grid).unwrap(), &widen(&whole), 1e-4, (name, target, grid));
            }
        }
    }
}

#[test]
fn kept_views_move_to_another_centre() {
    let (wrong, grid) = (Scan::parallel(Detector::new(1, 64), evenly(90, 180.0)), grid([1, 40, 40], 1.0));
    let right = wrong.clone().center(34.0).build().unwrap();
    let projections = disc(4.0, -3.0, 12.0).project(&right).unwrap();
    for target in targets::devices() {
        let filtered =
            target.fbp(&wrong.build().unwrap(), &grid).filter_views(projections.view().try_into().unwrap()).unwrap();
        let moved = filtered.with_center_shift(2.5).unwrap().backproject(&grid).unwrap();
        assert_close(&moved, &widen(&target.run_fbp(&right, &grid, &projections)), target.tolerance(), target);
        assert!(filtered.with_center_shift(f64::NAN).is_err());
    }
}

#[test]
fn a_long_batch_is_watched_and_gives_the_same_volume() {
    for (target, rise) in targets::devices().flat_map(|target| [0.0, 20.0].map(|rise| (target, rise))) {
        let side = if target.device.is_gpu() { 1024 } else { 160 };
        let scan = Scan::cone(Detector::new(64, 64).pixel_size(2.0), evenly(256, 360.0)).rise_per_turn(rise);
        let (scan, grid) = (
            scan.source_to_axis(200.0).source_to_detector(400.0).build().unwrap(),
            grid([side; 3], 40.0 / side as f64),
        );
        let (plan, projections) = (target.fbp(&scan, &grid).build().unwrap(), target.upload(&noise(scan.shape(), 1)));
        let [mut plain, mut watched] = [(); 2].map(|()| Array::zeros(&target.device, grid.shape()).unwrap());
        plan.run_into(projections.view(), plain.view_mut()).unwrap();
        let mut told = Vec::new();
        let note = |progress: Progress| {
            told.push(progress.done);
            ControlFlow::Continue(())
        };
        plan.run_watched(projections.view(), watched.view_mut(), note).unwrap();
        assert!(told.is_sorted() && told.last() == Some(&256), "{told:?}");
        watched.add_scaled(-1.0, &plain).unwrap();
        assert_eq!(watched.largest_magnitude().unwrap(), 0.0, "{target:?}");
        let cancelled = plan.run_watched(projections.view(), watched.view_mut(), |_| ControlFlow::Break(()));
        assert!(matches!(cancelled, Err(Error::Cancelled)));
    }
}
