//! The voxel-driven kernels against the `f64` reference.

use radonite::ndarray::{Array3, s};
use radonite::{Angle, Array, Detector, Grid, Scan, Store};
use radonite_backprojector::BackprojectionPlan;
use radonite_backprojector::reference::backproject_voxel;

use crate::compare::{assert_close, for_drawn, noise, tabulate, widen};
use crate::scans::{any_geometry, cone, evenly, grid, parallel, tilted};
use crate::targets::{self, Target};

/// Checks setting and adding on every target, and shows each target's kernel to `chosen`.
fn check_on(scan: &Scan, grid: &Grid, projections: &Array3<f32>, chosen: impl Fn(&Target, &str)) {
    let truth = tabulate(grid.shape(), |voxel| backproject_voxel(scan, grid, voxel, |pixel| projections[pixel].into()));
    let earlier = truth.mapv(|value| value as f32 / 2.0);
    for target in targets::all() {
        let plan = BackprojectionPlan::new(&target.device, scan, grid, target.precision).unwrap();
        if target.takes_named_kernels() {
            chosen(target, plan.kernel_name());
        }
        let input = Array::from_host(&target.device, projections.view()).unwrap();
        for (store, before, truth) in [
            (Store::Set, &Array3::from_elem(grid.shape(), f32::NAN), &truth),
            (Store::Add, &earlier, &(&truth + widen(&earlier))),
        ] {
            let mut volume = Array::from_host(&target.device, before.view()).unwrap();
            plan.apply_views(0..scan.shape()[0], input.view(), volume.view_mut(), store).unwrap();
            assert_close(&volume.to_host().unwrap(), truth, target.tolerance(), (target, plan.kernel_name(), store));
        }
    }
}

/// `kernels` are the CPU's, the GPU's fast one and its exact one.
fn check(scan: &Scan, grid: &Grid, [cpu, fast, exact]: [&str; 3]) {
    check_on(scan, grid, &noise(scan.shape(), 1), |target, kernel| {
        assert_eq!(kernel.trim_start_matches("backproject_"), target.pick(cpu, fast, exact), "{target:?}");
    });
}

#[test]
fn parallel_slices_take_the_kernels_that_share_weights() {
    let scan = parallel(70, 51, 21).build().unwrap();
    check(&scan, &grid([70, 45, 53], 1.0), ["slices", "tensor_40", "16_slices"]);
    check(&scan, &grid([21, 37, 35], 1.35), ["slices", "tensor_56", "16_slices"]);
    check(&scan, &grid([21, 37, 35], 0.3), ["slices", "tensor_40", "16_slices"]);
    check(&scan, &grid([21, 37, 35], 2.0), ["slices", "tensor_80", "16_slices"]);
    check(&scan, &grid([21, 17, 19], 3.0), ["slices", "tensor_120", "16_slices"]);
    check(&scan, &grid([21, 17, 19], 4.0), ["slices", "16_slices", "16_slices"]);
    check(&scan, &grid([7, 45, 53], 1.0), ["slices", "4_slices", "4_slices"]);
}

#[test]
fn a_single_slice_takes_a_thin_kernel() {
    let (scan, one_slice) = (parallel(1, 91, 70).build().unwrap(), ["any_pose_along_x", "one_slice", "one_slice"]);
    check(&scan, &grid([1, 85, 99], 1.0), one_slice);
    check(&scan, &grid([1, 45, 39], 2.7), one_slice);
    check(&scan, &grid([1, 25, 29], 3.5), ["any_pose_along_x", "4_slices", "4_slices"]);
    check(&cone(1, 91, 30).build().unwrap(), &grid([1, 85, 99], 1.0), ["any_pose_along_x", "direct", "direct"]);
}

#[test]
fn each_detector_pose_takes_its_own_kernel() {
    let volume = grid([67, 35, 41], 1.0);
    let upright = cone(61, 47, 13).build().unwrap();
    check(&upright, &volume, ["upright", "upright_tensor", "upright_f32"]);
    check(&upright, &Grid::new([40, 17, 19], [1.0, 2.5, 2.5]).unwrap(), ["upright", "upright_f16", "upright_f32"]);
    let rolled = cone(61, 47, 13).detector_roll(Angle::degrees(2.0)).build().unwrap();
    check(&rolled, &volume, ["any_pose_along_z", "rolled_f16", "rolled_f32"]);
    check(&tilted(&rolled, 10.0), &volume, ["any_pose_along_z", "tilted_f16", "tilted_f32"]);
    let laminography = tilted(&parallel(61, 47, 13).build().unwrap(), 40.0);
    check(&laminography, &volume, ["upright", "upright_f16", "upright_f32"]);
}

#[test]
fn tensor_cores_take_wide_cones_and_coarse_voxels_in_quarters() {
    let kernels = ["upright", "upright_tensor", "upright_f32"];
    check(&cone(150, 47, 9).build().unwrap(), &grid([155, 21, 19], 1.0), kernels);
    check(&cone(61, 47, 9).build().unwrap(), &grid([40, 21, 19], 1.45), kernels);
    check(&cone(20, 27, 9).build().unwrap(), &grid([130, 35, 33], 0.3), kernels);
    let magnified = Scan::cone(Detector::new(50, 40).pixel_size(900.0), evenly(9, 360.0));
    check(
        &magnified.source_to_axis(200.0).source_to_detector(180e3).build().unwrap(),
        &grid([50, 20, 20], 1.0),
        kernels,
    );
}

#[test]
fn voxels_many_pixels_wide_take_the_direct_kernel() {
    check(&cone(200, 200, 5).build().unwrap(), &grid([20, 9, 9], 12.0), ["any_pose_along_z", "direct", "direct"]);
}

#[test]
fn slices_many_rows_apart_keep_their_precision() {
    let grid = Grid::new([126, 9, 11], [20.0, 1.0, 1.0]).unwrap().with_center_xyz([0.0, 0.0, 30.7]).unwrap();
    let scan = cone(5, 20, 7).detector_roll(Angle::degrees(0.01)).build().unwrap();
    check_on(&scan, &grid, &noise(scan.shape(), 1), |_, _| {});
}

#[test]
fn voxels_behind_the_source_get_nothing() {
    let scan = Scan::cone(Detector::new(30, 40), evenly(4, 360.0)).source_to_axis(10.0).source_to_detector(30.0);
    check(&scan.build().unwrap(), &grid([20, 30, 30], 1.0), ["any_pose_along_z", "direct", "direct"]);
}

#[test]
fn drawn_geometries_match_the_reference() {
    for_drawn(60, any_geometry(), |(scan, grid)| check_on(&scan, &grid, &noise(scan.shape(), 2), |_, _| {}));
}

#[test]
fn far_columns_of_a_wide_detector_keep_their_precision() {
    let far = grid([40, 20, 20], 1.0).with_center_xyz([9000.3, -7000.7, 0.0]).unwrap();
    let wide = Detector::new(24, 30_000);
    let cone = Scan::cone(wide, evenly(7, 360.0)).source_to_axis(90_000.0).source_to_detector(100_000.0);
    for scan in [Scan::parallel(wide, evenly(7, 180.0)), cone] {
        let scan = scan.build().unwrap();
        check_on(&scan, &far, &noise(scan.shape(), 3), |_, _| {});
    }
}

#[test]
fn any_magnitude_and_a_hot_pixel_keep_the_tolerance() {
    for scan in [parallel(20, 30, 9), cone(20, 30, 9)].map(|scan| scan.build().unwrap()) {
        for magnitude in [1e-25, 1e-6, 1e6, 1e25] {
            check_on(&scan, &grid([20; 3], 1.0), &(noise(scan.shape(), 4) * magnitude), |_, _| {});
        }
        // The volume does not see the hot pixel, so its error is measured against the ordinary ones.
        let mut projections = noise(scan.shape(), 5);
        projections.slice_mut(s![3, 19, 29]).fill(1e6);
        check_on(&scan, &grid([12; 3], 1.0), &projections, |_, _| {});
        check_on(&scan, &grid([30; 3], 1.0), &projections, |_, _| {});
    }
}

#[test]
fn more_views_or_slices_than_a_texture_has_layers() {
    for (views, slices) in [(2500, 9), (3, 2500)] {
        for scan in [parallel(slices, 8, views), cone(slices, 8, views)].map(|scan| scan.build().unwrap()) {
            check_on(&scan, &grid([slices, 5, 5], 1.0), &noise(scan.shape(), 6), |_, _| {});
        }
    }
}
