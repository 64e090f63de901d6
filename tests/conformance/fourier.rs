//! Fourier inversion, against its sum of waves in `f64`, against FBP, and against phantoms.

use radonite::ndarray::{Array3, Axis, indices};
use radonite::*;
use radonite_algorithms::reference::fourier_voxels;

use crate::compare::{
    assert_close, assert_within, correlation, for_drawn, mean_near, noise, norm, pairs_in_view, widen,
};
use crate::real_scans::RealScan;
use crate::scans::*;
use crate::targets::{self, Target};

fn builder(target: &Target, scan: &Scan, grid: &Grid) -> FourierBuilder {
    Fourier::builder(&target.device, scan, grid).precision(target.precision)
}

fn run(builder: FourierBuilder, projections: &Array3<f32>) -> Array3<f32> {
    builder.build().unwrap().run(projections.view()).unwrap()
}

fn reference(scan: &Scan, grid: &Grid, projections: &Array3<f32>) -> Array3<f64> {
    let voxels: Vec<[usize; 3]> = indices(grid.shape()).into_iter().map(Into::into).collect();
    let values = fourier_voxels(scan, grid, &Filter::default(), projections.view(), &voxels).unwrap();
    Array3::from_shape_vec(grid.shape(), values).unwrap()
}

fn check(scan: &Scan, grid: &Grid) {
    let projections = noise(scan.shape(), 1);
    let truth = reference(scan, grid, &projections);
    for target in targets::all() {
        assert_close(&run(builder(target, scan, grid), &projections), &truth, target.tolerance(), target);
    }
}

#[test]
fn drawn_geometries_match_the_sum_of_waves() {
    let angles = proptest::collection::vec(0.0..360.0, 3..12);
    for_drawn(
        12,
        (5..70usize, [1..12usize, 1..50, 1..50], [0.4..2.6, 0.4..2.6, 0.4..2.6], angles),
        |(columns, shape, size, angles)| {
            let scan = Scan::parallel(Detector::new(9, columns), angles.into_iter().map(Angle::degrees))
                .center(columns as f64 * 0.49);
            check(&scan.build().unwrap(), &Grid::new(shape, size).unwrap().with_center_xyz([3.3, -5.0, 0.2]).unwrap());
        },
    );
}

#[test]
fn more_slices_than_share_their_weights_and_rays_along_the_axes() {
    check(&parallel(71, 20, 4).build().unwrap(), &grid([71, 12, 13], 1.0));
    check(&parallel(1, 110, 8).build().unwrap(), &grid([1, 100, 90], 1.0));
}

#[test]
fn kaiser_bessel_is_more_accurate_than_the_sinc_and_options_count() {
    let (scan, grid) = (parallel(1, 64, 50).build().unwrap(), grid([1, 64, 64], 1.0));
    let projections = noise(scan.shape(), 1);
    let truth = reference(&scan, &grid, &projections);
    for target in targets::devices() {
        let error = |gridding: Gridding| {
            let error = norm(&(widen(&run(builder(target, &scan, &grid).gridding(gridding), &projections)) - &truth))
                / norm(&truth);
            println!("{gridding:?} on {target:?}: {error:.1e}");
            error
        };
        let (bessel, sinc) = (Gridding::default().width(6), Gridding::new(GriddingKernel::HammingSinc));
        assert!(error(sinc) < 0.01 && error(bessel) < 0.2 * error(sinc));
        for worse in [bessel.width(4), bessel.oversampling(1.125), bessel.table_length(16)] {
            assert!((2.0 * error(bessel)..0.05).contains(&error(worse)));
        }
        for (bad, cause) in [
            (bessel.width(40), "width"),
            (bessel.oversampling(f64::NAN), "oversampling"),
            (bessel.table_length(1), "table"),
        ] {
            assert!(builder(target, &scan, &grid).gridding(bad).build().unwrap_err().to_string().contains(cause));
        }
    }
}

#[test]
fn a_smooth_phantom_comes_out_as_from_fbp() {
    let scan = Scan::parallel(Detector::new(1, 128).pixel_size(0.5), evenly(200, 180.0)).center(61.3).build().unwrap();
    let blobs = [([6.0, -4.0], 7.0), ([-10.0, 8.0], 3.0)];
    let projections = Array3::from_shape_fn(scan.shape(), |(view, _, column)| {
        let (sin, cos) = (view as f64 * 0.9).to_radians().sin_cos();
        let gaussian = |([x, y], width): ([f64; 2], f64)| {
            width * (-(((column as f64 - 61.3) * 0.5 - x * cos - y * sin) / width).powi(2)).exp()
        };
        blobs.map(gaussian).iter().sum::<f64>() as f32
    });
    let whole = scan.default_grid();
    for (target, grid) in targets::devices()
        .flat_map(|target| [whole, whole.region([0..1, 70..110, 20..55]).unwrap()].map(|grid| (target, grid)))
    {
        let (fourier, fbp) =
            (run(builder(target, &scan, &grid), &projections), widen(&target.run_fbp(&scan, &grid, &projections)));
        println!("Fourier against FBP on {target:?}: {:.1e}", norm(&(widen(&fourier) - &fbp)) / norm(&fbp));
        assert_close(&fourier, &fbp, 0.01, target);
    }
}

#[test]
fn values_do_not_depend_on_the_view_count_the_arc_or_the_filter() {
    for (views, arc) in [90, 180, 720].into_iter().flat_map(|views| [(views, 180.0), (views, 360.0)]) {
        let scan = Scan::parallel(Detector::new(1, 64), evenly(views, arc)).build().unwrap();
        let (grid, projections) = (scan.default_grid(), disc(3.0, -2.0, 20.0).project(&scan).unwrap());
        for (target, &window) in
            targets::devices().flat_map(|target| Window::ALL.iter().map(move |window| (target, window)))
        {
            let slice = run(builder(target, &scan, &grid).filter(window), &projections);
            assert_within(mean_near(&slice, &grid, [3.0, -2.0, 0.0], 15.0), 1.0, 0.01, (target, views, arc, window));
        }
    }
}

#[test]
fn an_offset_axis_and_a_rolled_detector_are_honoured_and_a_cone_is_refused() {
    let scan = Scan::parallel(Detector::new(128, 128).pixel_size(0.05), evenly(180, 180.0)).center(63.5 + 7.3);
    let (scan, grid) = (scan.detector_roll(Angle::degrees(2.0)).build().unwrap(), grid([40, 68, 68], 0.05));
    for target in targets::devices() {
        assert_ball_and_bead(
            &run(builder(target, &scan, &grid), &ball_and_bead(2.0).project(&scan).unwrap()),
            &grid,
            target,
        );
        for other in [lab_scan(), parallel(9, 9, 9).tilt(Angle::degrees(20.0))] {
            assert!(
                builder(target, &other.build().unwrap(), &grid).build().unwrap_err().to_string().contains("use FBP")
            );
        }
    }
}

#[test]
fn tooth() {
    let Some(tooth) = RealScan::open("tooth/tooth.h5", Some(295.75)) else { return };
    for target in targets::devices() {
        let volume = run(builder(target, &tooth.scan, &tooth.grid), &tooth.projections);
        let correlation =
            correlation(&pairs_in_view(volume.index_axis(Axis(0), 0), tooth.expected("expected_slice_0.npy").view()));
        println!("the tooth by Fourier inversion on {target:?}: correlation {correlation:.5}");
        assert!(correlation >= 0.97, "{target:?}: {correlation}");
    }
}
