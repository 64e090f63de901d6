//! Weighting and filtering, alone and within FBP, against the `f64` reference.

use radonite::ndarray::Array3;
use radonite::{Angle, Array, Detector, Device, Filter, Grid, Padding, Scan, Window};
use radonite_algorithms::reference::fbp_voxels;
use radonite_filter::FilterPlan;
use radonite_filter::reference::ReferenceFilter;

use crate::compare::{assert_close, for_drawn, noise, tabulate, widen};
use crate::scans::{cone, evenly, lab_cone};
use crate::targets;

/// One scan for each way of weighting: even, Parker's, an offset detector, and rows that are levelled.
fn scans(rows: usize, columns: usize) -> Vec<Scan> {
    let detector = Detector::new(rows, columns).pixel_sizes([0.3, 0.2]);
    let (half, full, short) = (evenly(13, 180.0), evenly(24, 360.0), evenly(17, 220.0));
    let scans = [
        Scan::parallel(detector, half.clone()),
        Scan::parallel(detector, full.clone()).center(0.2 * columns as f64),
        Scan::parallel(detector, half).detector_roll(Angle::degrees(3.0)),
        lab_cone(detector, full.clone()),
        lab_cone(detector, full).center(0.8 * columns as f64),
        lab_cone(detector, short).detector_roll(Angle::degrees(-2.0)),
    ];
    scans.iter().map(|scan| scan.build().unwrap()).collect()
}

fn check_filter(scan: &Scan, grid: &Grid, filter: &Filter) {
    let projections = noise(scan.shape(), 1) + 0.5;
    let reference = ReferenceFilter::new(scan, grid, filter).unwrap();
    let shape = reference.filtered_scan().shape();
    let truth = tabulate(shape, |[view, row, column]| {
        reference.filtered_pixel(&reference.padded_row(projections.view(), view, row), row, column)
    });
    for target in targets::devices() {
        let plan = FilterPlan::new(&target.device, scan, grid, filter).unwrap();
        let input = Array::from_host(&target.device, projections.view()).unwrap();
        let mut filtered = Array::from_host(&target.device, Array3::from_elem(shape, f32::NAN).view()).unwrap();
        for views in [0..5, 5..shape[0]] {
            plan.apply(views.clone(), input.view().part(views.clone()), filtered.view_mut().part(views)).unwrap();
        }
        assert_close(&filtered.to_host().unwrap(), &truth, 1e-5, (target, filter));
    }
}

#[test]
fn filtered_rows_match_a_plain_convolution() {
    for_drawn(4, (2..12usize, 20..140usize), |(rows, columns)| {
        for scan in scans(rows, columns) {
            check_filter(&scan, &scan.default_grid(), &Filter::default());
            let smooth = Filter::new(Window::Hann).cutoff(0.7).padding(Padding::Zero);
            check_filter(&scan, &scan.default_grid().slices(1..2).unwrap(), &smooth);
        }
    });
}

#[test]
fn every_kind_of_transform_length_matches_the_cpu() {
    let cpu = Device::cpu().unwrap();
    for columns in [250, 500, 600, 1024, 2048, 2560, 3000, 4096, 20_000] {
        let scan = Scan::parallel(Detector::new(2, columns), evenly(3, 180.0)).detector_roll(Angle::degrees(1e-3));
        let (scan, filter) = (scan.build().unwrap(), Filter::default());
        let run = |device: &Device| {
            let plan = FilterPlan::new(device, &scan, &scan.default_grid(), &filter).unwrap();
            let input = Array::from_host(device, noise(scan.shape(), 3).view()).unwrap();
            let mut filtered = Array::zeros(device, plan.filtered_scan().shape()).unwrap();
            plan.apply(0..3, input.view(), filtered.view_mut()).unwrap();
            (filtered.to_host().unwrap(), plan.kernel_name().to_owned())
        };
        let truth = widen(&run(&cpu).0);
        for target in targets::devices() {
            let (filtered, kernel) = run(&target.device);
            let on_gpu = if columns > 4096 { "cufft" } else { "filter_row_pairs" };
            assert!(kernel == target.pick("realfft", on_gpu, on_gpu) || !target.takes_named_kernels(), "{kernel}");
            assert_close(&filtered, &truth, 1e-5, (target, columns));
        }
    }
}

#[test]
fn a_rolled_cone_is_made_upright() {
    let scan = cone(40, 50, 12).detector_roll(Angle::degrees(2.0)).build().unwrap();
    for target in targets::devices() {
        let fbp = target.fbp(&scan, &scan.default_grid()).build().unwrap();
        assert!(fbp.kernel_name().contains("upright"), "{target:?}: {}", fbp.kernel_name());
    }
}

#[test]
fn fbp_matches_the_reference() {
    for scan in scans(18, 25) {
        let (grid, projections) = (scan.default_grid().region([0..18, 2..13, 9..20]).unwrap(), noise(scan.shape(), 2));
        let voxels: Vec<[usize; 3]> = radonite::ndarray::indices(grid.shape()).into_iter().map(Into::into).collect();
        let truth = fbp_voxels(&scan, &grid, &Filter::default(), projections.view(), &voxels).unwrap();
        let truth = Array3::from_shape_vec(grid.shape(), truth).unwrap();
        for target in targets::all() {
            assert_close(&target.run_fbp(&scan, &grid, &projections), &truth, target.tolerance(), target);
        }
    }
}
