//! Forward projection, its transpose and its squared weights, against an explicit matrix in `f64`.

use radonite::ndarray::{Array3, indices, s};
use radonite::{Angle, Array, Detector, Ellipsoid, Grid, Phantom, Projector, Scan, Store, adjoint_mismatch};
use radonite_projector::reference::matrix_row;
use rayon::prelude::*;

use crate::compare::{assert_close, assert_within, for_drawn, noise, norm, widen};
use crate::scans::{any_geometry, cone, evenly, grid, parallel};
use crate::targets::{self, Target, say};

/// A x, Aᵀ y and the diagonal of A Aᵀ.
fn reference(scan: &Scan, grid: &Grid, supersampling: usize, x: &Array3<f32>, y: &Array3<f32>) -> [Array3<f64>; 3] {
    let pixels: Vec<[usize; 3]> = indices(scan.shape()).into_iter().map(Into::into).collect();
    let rows: Vec<_> = pixels.par_iter().map(|&pixel| matrix_row(scan, grid, supersampling, pixel)).collect();
    let [mut forward, mut transposed, mut squares] = [scan.shape(), grid.shape(), scan.shape()].map(Array3::zeros);
    for (&pixel, row) in pixels.iter().zip(&rows) {
        for (&voxel, weight) in row {
            forward[pixel] += weight * f64::from(x[voxel]);
            transposed[voxel] += weight * f64::from(y[pixel]);
            squares[pixel] += weight * weight;
        }
    }
    [forward, transposed, squares]
}

fn check_on(scan: &Scan, grid: &Grid, supersampling: usize, x: &Array3<f32>, chosen: impl Fn(&Target, [&str; 2])) {
    const SCALE: f64 = 2.0;
    let y = noise(scan.shape(), 2);
    let [forward, transposed, squares] = reference(scan, grid, supersampling, x, &y).map(|truth| truth * SCALE);
    for target in targets::all() {
        let projector =
            target.projector(scan, grid).detector_supersampling(supersampling).scale(SCALE as f32).build().unwrap();
        let kernels = projector.kernel_names().unwrap();
        if target.takes_named_kernels() {
            chosen(target, kernels);
        }
        for (input, truth, is_forward) in [(x, &forward, true), (&y, &transposed, false)] {
            // The second run adds to the first, which must have overwritten the NaNs.
            let mut output = Array3::from_elem(truth.dim(), f32::NAN);
            for (store, times) in [(Store::Set, 1.0), (Store::Add, 2.0)] {
                let (from, to) = (input.view().try_into().unwrap(), output.view_mut().try_into().unwrap());
                if is_forward {
                    projector.project_into(from, to, store)
                } else {
                    projector.adjoint_into(from, to, store)
                }
                .unwrap();
                assert_close(&output, &(truth * times), target.tolerance(), (target, kernels, is_forward, store));
            }
        }
        let mut sums = Array3::from_elem(scan.shape(), f32::NAN);
        projector.squared_row_norms_into(sums.view_mut().try_into().unwrap()).unwrap();
        assert_close(&sums, &(&squares * SCALE), 1e-6, (target, "squared weights"));
    }
}

/// `kernels` are the CPU's and the GPU's, forward and transposed, less any ending that names the precision.
fn check(scan: &Scan, grid: &Grid, supersampling: usize, [cpu, gpu]: [[&str; 2]; 2]) {
    check_on(scan, grid, supersampling, &noise(grid.shape(), 1), |target, kernels| {
        let exact = gpu.map(|name| match name {
            "backproject_tensor" => "backproject_16_slices",
            "project_tensor" => "project_slices",
            "project_half_turns" | "project_quarter_turns" => "project_rays",
            name => name,
        });
        let expected = target.pick(cpu, gpu, exact);
        assert!(kernels.iter().zip(expected).all(|(name, start)| name.starts_with(start)), "{target:?}: {kernels:?}");
    });
}

const SHARED_ROWS: [[&str; 2]; 2] = [["slices", "slices"], ["project_tensor", "backproject_tensor"]];
const UPRIGHT: [[&str; 2]; 2] = [["upright", "gather"], ["project_rays", "adjoint_upright"]];
const HALF_TURNS: [[&str; 2]; 2] = [UPRIGHT[0], ["project_half_turns", "adjoint_upright"]];
const QUARTER_TURNS: [[&str; 2]; 2] = [UPRIGHT[0], ["project_quarter_turns", "adjoint_upright"]];
const GENERAL: [[&str; 2]; 2] = [["bundles", "gather"], ["project_rays", "adjoint_gather"]];
const SCATTERED: [[&str; 2]; 2] = [["bundles", "scatter"], ["project_rays", "scatter_rays"]];

#[test]
fn parallel_rows_share_their_weights() {
    check(&parallel(70, 25, 7).build().unwrap(), &grid([70, 21, 26], 1.0), 1, SHARED_ROWS);
    check(&parallel(9, 45, 201).build().unwrap(), &grid([9, 41, 36], 1.0), 1, SHARED_ROWS);
    let coarse_pixels = [SHARED_ROWS[0], ["project_slices", "backproject_tensor"]];
    check(&parallel(13, 25, 7).build().unwrap(), &grid([30, 41, 36], 0.5), 2, coarse_pixels);
    check(&parallel(20, 25, 7).build().unwrap(), &grid([15, 21, 18], 1.3), 1, SHARED_ROWS);
    let wide_hats = [["slices", "slices"], ["project_tensor", "backproject_4_slices"]];
    check(&parallel(20, 25, 7).build().unwrap(), &grid([7, 9, 8], 3.1), 1, wide_hats);
}

#[test]
fn a_single_row_is_projected_ray_by_ray() {
    let thin = [["bundles", "slices"], ["project_rays", "backproject_4_slices"]];
    for supersampling in [1, 3] {
        check(&parallel(1, 75, 9).build().unwrap(), &grid([1, 61, 70], 1.0), supersampling, thin);
        check(&cone(1, 75, 9).build().unwrap(), &grid([1, 61, 70], 1.0), supersampling, GENERAL);
    }
}

#[test]
fn an_upright_cone_is_transposed_by_gathering() {
    check(&cone(140, 19, 7).build().unwrap(), &grid([135, 17, 21], 1.0), 1, UPRIGHT);
    check(&cone(19, 11, 5).build().unwrap(), &grid([40, 23, 21], 0.5), 2, [GENERAL[0], UPRIGHT[1]]);
    check(&cone(19, 11, 5).build().unwrap(), &grid([40, 23, 21], 0.6), 2, UPRIGHT);
    check(
        &cone(80, 25, 5).build().unwrap(),
        &Grid::new([33, 9, 11], [2.5, 2.0, 1.5]).unwrap(),
        1,
        [["upright", "scatter"], UPRIGHT[1]],
    );
}

#[test]
fn views_that_are_turns_of_each_other_share_their_rays() {
    let scan = |views| cone(35, 23, views).build().unwrap();
    check(&scan(12), &grid([33, 22, 22], 1.0), 1, QUARTER_TURNS);
    check(&scan(4), &grid([33, 21, 21], 1.0), 2, QUARTER_TURNS);
    check(&scan(6), &grid([33, 22, 22], 1.0), 1, HALF_TURNS);
    check(&scan(8), &Grid::new([33, 21, 26], [1.0, 1.2, 0.9]).unwrap(), 1, HALF_TURNS);
    check(&scan(8).select([3, 0, 1, 2, 4, 5, 7, 6, 0]).unwrap(), &grid([33, 22, 22], 1.0), 1, QUARTER_TURNS);
    check(&scan(8), &grid([33, 22, 22], 1.0).with_center_xyz([0.01, 0.0, 0.0]).unwrap(), 1, UPRIGHT);
    let rolled = cone(35, 23, 8).detector_roll(Angle::degrees(3.0)).build().unwrap();
    check(&rolled, &grid([20, 22, 22], 1.0), 1, [GENERAL[0], ["project_quarter_turns", "adjoint_gather"]]);
}

#[test]
fn rounded_angles_count_as_turns_only_within_the_tolerance() {
    for (error_degrees, kernels) in [(2e-4, QUARTER_TURNS), (1e-2, UPRIGHT)] {
        let angles = (0..8).map(|view| Angle::degrees(10.0 + 45.0 * view as f64 + error_degrees * view as f64 / 7.0));
        let scan = Scan::cone(Detector::new(35, 23).pixel_size(1.5), angles).source_to_axis(300.0);
        check(&scan.source_to_detector(450.0).build().unwrap(), &grid([33, 22, 22], 1.0), 1, kernels);
    }
}

#[test]
fn rolled_helical_and_steep_scans_take_the_general_kernels() {
    let volume = grid([33, 21, 26], 1.0);
    check(&cone(35, 23, 7).detector_roll(Angle::degrees(3.0)).build().unwrap(), &volume, 1, GENERAL);
    check(&cone(9, 23, 7).rise_per_turn(20.0).build().unwrap(), &volume, 1, UPRIGHT);
    for tilt in [30.0, 70.0] {
        check(&parallel(19, 23, 7).tilt(Angle::degrees(tilt)).build().unwrap(), &volume, 2, GENERAL);
    }
}

#[test]
fn blocks_well_inside_a_rolled_detector_gather_two_or_three_pixels_each_way() {
    let rolled = cone(72, 90, 5).detector_roll(Angle::degrees(0.4)).build().unwrap();
    for size in [[0.8, 0.8, 0.8], [1.2, 0.8, 0.8], [0.8, 1.2, 1.2], [1.2, 1.2, 1.2]] {
        check(&rolled, &Grid::new([33, 34, 35], size).unwrap(), 1, GENERAL);
    }
}

#[test]
fn rays_exactly_on_a_diagonal() {
    let (detector, diagonals) = (Detector::new(33, 21), [45.0, 135.0, 225.0, 315.0].map(Angle::degrees));
    let cone = Scan::cone(detector, diagonals).source_to_axis(60.0).source_to_detector(60.0);
    check(&cone.build().unwrap(), &grid([33, 21, 21], 1.0), 1, QUARTER_TURNS);
    check(&Scan::parallel(detector, diagonals).build().unwrap(), &grid([33, 21, 21], 1.0), 1, SHARED_ROWS);
    let through_the_corners = Scan::parallel(detector, diagonals).tilt(Angle::radians(0.5f64.sqrt().atan()));
    check(&through_the_corners.build().unwrap(), &grid([21; 3], 1.0), 1, GENERAL);
}

#[test]
fn a_source_close_to_the_volume_or_inside_it() {
    for distance in [15.3, 4.3] {
        let scan = Scan::cone(Detector::new(31, 33).pixel_size(3.0), evenly(7, 360.0));
        let scan = scan.source_to_axis(distance).source_to_detector(30.0).build().unwrap();
        check(&scan, &grid([33, 23, 24], 1.0), 1, SCATTERED);
    }
}

#[test]
fn drawn_geometries_match_the_matrix() {
    for_drawn(24, any_geometry(), |(scan, grid)| {
        let scan = scan.select(0..scan.shape()[0].min(4)).unwrap();
        check_on(&scan, &grid, 1, &noise(grid.shape(), 1), |_, _| {});
    });
}

#[test]
fn any_magnitude_and_a_hot_voxel_keep_the_tolerance() {
    let grid = grid([20; 3], 1.0);
    let mut hot = noise(grid.shape(), 3);
    hot[[7, 11, 5]] = 1e6;
    for scan in [parallel(12, 20, 5), cone(12, 20, 5)].map(|scan| scan.build().unwrap()) {
        for volume in [noise(grid.shape(), 3) * 1e-25, noise(grid.shape(), 3) * 1e25, hot.clone()] {
            check_on(&scan, &grid, 1, &volume, |_, _| {});
        }
    }
}

#[test]
fn long_rays_and_many_views_keep_their_precision() {
    let long = grid([2, 6000, 12], 1.0);
    let along_y = Scan::parallel(Detector::new(9, 12), [0.0, 0.07].map(Angle::degrees)).build().unwrap();
    check_on(&along_y, &long, 1, &noise(long.shape(), 1), |_, _| {});
    check_on(&cone(2, 3, 70_000).center(1.0).build().unwrap(), &grid([2; 3], 1.0), 1, &noise([2; 3], 1), |_, _| {});
}

#[test]
fn the_adjoint_is_exact_for_voxels_of_half_one_and_two_pixels() {
    for (scan, size) in
        [parallel(40, 40, 30), cone(40, 40, 30)].iter().flat_map(|scan| [0.5, 1.0, 2.0].map(|size| (scan, size)))
    {
        for target in targets::devices() {
            let projector = target.projector(&scan.build().unwrap(), &grid([32; 3], size)).build().unwrap();
            let mismatch = adjoint_mismatch(&projector).unwrap();
            assert!(mismatch < target.pick(1e-4, 3e-3, 1e-4), "{target:?}, {size}: {mismatch}");
        }
    }
}

#[test]
fn a_sampled_ellipsoid_projects_close_to_its_chords() {
    let phantom = Phantom::new([Ellipsoid::new([3.0, -2.0, 1.0], [14.0, 11.0, 9.0], 0.5).unwrap()]);
    let grid = Grid::new([60, 64, 80], [0.4, 0.5, 0.45]).unwrap();
    for scan in [parallel(24, 40, 5), cone(24, 40, 5).rise_per_turn(4.0), cone(24, 40, 5).tilt(Angle::degrees(55.0))] {
        let scan = scan.build().unwrap();
        let truth = widen(&phantom.project(&scan).unwrap());
        for target in targets::devices() {
            let found =
                target.projector(&scan, &grid).build().unwrap().project(phantom.sample(&grid).unwrap().view()).unwrap();
            assert!(norm(&(widen(&found) - &truth)) < 0.025 * norm(&truth), "{target:?}");
            assert_within(widen(&found).sum(), truth.sum(), 0.005, target);
        }
    }
}

#[test]
fn voxel_driven_backprojection_approximates_the_transpose() {
    let wide_cone = Scan::cone(Detector::new(70, 70), evenly(24, 360.0)).source_to_axis(40.0).source_to_detector(60.0);
    for scan in [parallel(50, 50, 24), wide_cone].map(|scan| scan.build().unwrap()) {
        let grid = Grid::new([12, 10, 14], [1.9, 2.1, 1.7]).unwrap();
        let smooth = Array3::from_shape_fn(scan.shape(), |(view, row, column)| 50.0 + (view + row + column) as f32);
        let rough = noise(scan.shape(), 1);
        for target in targets::devices() {
            let distance = |supersampling, projections: &Array3<f32>| {
                // With one ray for each pixel, the exact transpose of a smooth image has a ripple of its own.
                let projector = target
                    .projector(&scan, &grid)
                    .detector_supersampling(2)
                    .voxel_supersampling(supersampling)
                    .scale(3.0)
                    .build()
                    .unwrap();
                let exact = widen(&projector.adjoint(projections.view()).unwrap());
                norm(&(widen(&projector.backproject(projections.view()).unwrap()) - &exact)) / norm(&exact)
            };
            assert!(distance(1, &smooth) < 0.01 && distance(2, &smooth) < 0.01, "{target:?}: {}", distance(1, &smooth));
            assert!(distance(3, &rough) < 0.5 * distance(1, &rough), "{target:?}");
        }
    }
}

#[test]
fn a_single_slice_is_backprojected_at_the_scale_of_the_adjoint_whatever_its_thickness() {
    let fan = Scan::cone(Detector::new(1, 90), evenly(60, 360.0)).source_to_axis(200.0).source_to_detector(300.0);
    for scan in [parallel(1, 70, 60), fan].map(|scan| scan.build().unwrap()) {
        let ones = Array3::ones(scan.shape());
        for (size, target) in [0.5, 2.0].into_iter().flat_map(|size| std::iter::repeat(size).zip(targets::devices())) {
            let projector = target.projector(&scan, &grid([1, 20, 20], size)).build().unwrap();
            let ratio =
                projector.backproject(ones.view()).unwrap().sum() / projector.adjoint(ones.view()).unwrap().sum();
            assert!((ratio - 1.0).abs() < 0.01, "{target:?}, voxels of {size}: {ratio}");
        }
    }
}

#[test]
fn selected_views_match_those_of_the_whole() {
    let (views, grid) = ([6, 1, 4], grid([34, 15, 17], 1.0));
    let (x, y) = (noise(grid.shape(), 1), noise([3, 30, 20], 2));
    for scan in [parallel(30, 20, 8), cone(30, 20, 9)].map(|scan| scan.build().unwrap()) {
        for target in targets::devices() {
            let build = |scan: &Scan| {
                target.projector(scan, &grid).detector_supersampling(2).voxel_supersampling(2).build().unwrap()
            };
            let results = |projector: Projector| {
                [projector.project(x.view()), projector.adjoint(y.view()), projector.backproject(y.view())]
                    .map(Result::unwrap)
            };
            for (found, truth) in
                results(build(&scan).select(views).unwrap()).iter().zip(results(build(&scan.select(views).unwrap())))
            {
                assert_close(found, &widen(&truth), 1e-5, target);
            }
        }
    }
}

/// Run with `--ignored`, on a GPU with 40 GiB free.
#[test]
#[ignore = "needs a large GPU"]
fn volumes_past_32_bit_offsets_are_right_to_the_last_row() {
    let Some(target) = targets::all().find(|target| target.device.is_gpu()) else {
        return say("no GPU for the large volumes");
    };
    for shape in [[1300, 1300, 1300], [1700, 1600, 1600]] {
        let (grid, detector) = (grid(shape, 1.0), Detector::new(shape[0], shape[2]));
        let mut ones = Array::zeros(&target.device, shape).unwrap();
        let far_cone = Scan::cone(detector, evenly(2, 180.0)).source_to_axis(1e10).source_to_detector(1e10);
        for scan in [Scan::parallel(detector, evenly(2, 180.0)), far_cone].map(|scan| scan.build().unwrap()) {
            ones.fill(1.0).unwrap();
            let (projector, mut sums) = (target.projector(&scan, &grid).build().unwrap(), Array3::zeros(scan.shape()));
            projector.project_into(ones.view(), sums.view_mut().try_into().unwrap(), Store::Set).unwrap();
            assert_close(&sums, &Array3::from_elem(scan.shape(), shape[1] as f64), 1e-4, shape);
            sums.slice_mut(s![.., ..-1, ..]).fill(0.0);
            projector.adjoint_into(sums.view().try_into().unwrap(), ones.view_mut(), Store::Set).unwrap();
            let mut last = Array3::zeros([1, shape[1], shape[2]]);
            target.device.copy(ones.view().part(shape[0] - 1..shape[0]), last.view_mut().try_into().unwrap()).unwrap();
            assert_close(&last, &Array3::from_elem(last.dim(), 2.0 * shape[1] as f64), 1e-3, shape);
        }
    }
}
