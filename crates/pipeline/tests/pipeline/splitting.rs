use ndarray::Array3;
use radonite_algorithms::{
    Cgls, Driver, Fbp, LinearOperator, Mlem, OsSart, Problem, Sirt, Solver, Tv, adjoint_mismatch,
};
use radonite_device::{Array, Device, Precision};
use radonite_geometry::{Angle, Grid, Scan};
use radonite_pipeline::{Algorithm, Method, SplitProjector};
use radonite_projector::{Projector, ProjectorModel};

use crate::support::{assert_same, cone, cpu, device_sets, parallel, phantom};

/// Each precision that the devices tell apart, with the bound on its largest error.
fn precisions(devices: &[Device], when_exact: f32) -> impl Iterator<Item = (Precision, f32)> {
    [(Precision::Exact, when_exact)].into_iter().chain(devices[0].is_gpu().then_some((Precision::Fast, 1e-3)))
}

fn run(method: &Method, devices: &[Device], scan: &Scan, grid: &Grid, projections: &Array3<f32>) -> Array3<f32> {
    let mut volume = Array3::from_elem(grid.shape(), f32::NAN);
    assert_eq!(method.run_into(devices, scan, grid, projections.view(), volume.view_mut()).unwrap().repaired, 0);
    volume
}

fn check_fbp(scan: &Scan, grid: &Grid, budgets: &[usize], gpu_extra: usize) {
    let projections = phantom().project(scan).unwrap();
    let whole =
        Fbp::builder(&cpu(), scan, grid).precision(Precision::Exact).build().unwrap().run(projections.view()).unwrap();
    for devices in device_sets(budgets, gpu_extra) {
        for (precision, tolerance) in precisions(&devices, 5e-5) {
            let split = run(&Method::default().precision(precision), &devices, scan, grid, &projections);
            assert_same(split.view(), &whole, tolerance, (precision, &devices, &scan.views()[0]));
        }
    }
}

#[test]
fn fdk_in_a_quarter_of_the_data_is_the_unsplit_one() {
    let scan = cone(360, 128, 360.0).build().unwrap();
    check_fbp(&scan, &scan.default_grid(), &[360 * 128 * 128], 36 << 20);
}

#[test]
fn unequal_workers_leave_no_seams_whatever_the_weights_and_the_pose() {
    let roll = Angle::degrees(4.0);
    let scans = [cone(40, 32, 200.0).detector_roll(roll), cone(40, 32, 360.0).center(10.0).detector_roll(roll)];
    for scan in scans.into_iter().chain([parallel(40, 32), parallel(40, 32).detector_roll(roll).central_row(12.3)]) {
        let scan = scan.build().unwrap();
        // Taller than the beam, so that some slabs see nothing.
        let grid = Grid::new([72, 32, 32], [0.2; 3]).unwrap();
        check_fbp(&scan, &grid, &[300 << 10, 700 << 10], 3 << 20);
    }
}

fn solve(operator: &dyn LinearOperator, projections: &Array3<f32>, algorithm: Algorithm) -> Array3<f32> {
    let measured = Array::from_host(operator.device(), projections.view()).unwrap();
    let problem = Problem::new(operator, &measured);
    let mut solver: Box<dyn Solver> = match algorithm {
        Algorithm::Sirt => Box::new(Sirt::new(&problem).unwrap()),
        Algorithm::OsSart => Box::new(OsSart::row_normalized(&problem, 3).unwrap()),
        Algorithm::Cgls => Box::new(Cgls::new(&problem).unwrap()),
        Algorithm::Mlem => Box::new(Mlem::new(&problem, 2).unwrap()),
        _ => Box::new(Tv::new(&problem).unwrap().strength(20.0).unwrap()),
    };
    Driver::iterations(3).run(&mut *solver).unwrap();
    solver.volume().to_host().unwrap()
}

#[test]
fn every_solver_in_a_quarter_of_the_data_is_the_unsplit_one() {
    let scan = cone(180, 64, 360.0).build().unwrap();
    let (grid, projections) = (scan.default_grid(), phantom().project(&scan).unwrap());
    let whole = Projector::builder(&cpu(), &scan, &grid).precision(Precision::Exact).build().unwrap();
    let device_sets = device_sets(&[projections.len()], 0);
    for algorithm in [Algorithm::Sirt, Algorithm::OsSart, Algorithm::Cgls, Algorithm::Mlem, Algorithm::Tv] {
        let truth = solve(&whole, &projections, algorithm);
        for devices in &device_sets {
            for (precision, tolerance) in precisions(devices, 5e-4) {
                let split = SplitProjector::builder(devices, &scan, &grid).precision(precision).build().unwrap();
                let found = solve(&split, &projections, algorithm);
                assert_same(found.view(), &truth, tolerance, (algorithm, precision, &split));
            }
        }
    }
}

#[test]
fn a_split_projector_is_the_whole_one_and_has_its_adjoint() {
    for scan in
        [cone(12, 24, 360.0).detector_roll(Angle::degrees(5.0)), parallel(12, 24).central_row(9.6), parallel(12, 24)]
    {
        let (scan, grid) = (scan.build().unwrap(), Grid::new([31, 20, 22], [0.3; 3]).unwrap());
        let volume = phantom().sample(&grid).unwrap();
        let whole = Projector::builder(&cpu(), &scan, &grid).precision(Precision::Exact).detector_supersampling(2);
        let truth = whole.build().unwrap().project(volume.view()).unwrap();
        for devices in device_sets(&[500 << 10, 600 << 10], 0) {
            let builder = SplitProjector::builder(&devices, &scan, &grid).precision(Precision::Exact);
            let split = builder.detector_supersampling(2).build().unwrap();
            let [from, mut to] =
                [&volume, &truth].map(|values| Array::from_host(split.device(), values.view()).unwrap());
            split.apply(&from, &mut to, radonite_device::Store::Add).unwrap();
            assert_same(to.view().as_host().unwrap(), &(2.0 * &truth), 5e-5, &split);
            assert!(adjoint_mismatch(&split).unwrap() < 1e-4, "{split:?}");
        }
    }
}

#[test]
fn the_other_models_keep_their_weights_in_slabs_on_unequal_workers() {
    let scans = [
        (ProjectorModel::Planes, cone(12, 24, 360.0).detector_roll(Angle::degrees(5.0)).rise_per_turn(3.0)),
        (ProjectorModel::Planes, cone(12, 24, 360.0).tilt(Angle::degrees(65.0))),
        (ProjectorModel::Planes, parallel(12, 24).tilt(Angle::degrees(30.0))),
        (ProjectorModel::Fourier, parallel(12, 24).central_row(9.6)),
    ];
    for (model, scan) in scans {
        let (scan, grid) = (scan.build().unwrap(), Grid::new([91, 20, 22], [0.1, 0.2, 0.2]).unwrap());
        let volume = phantom().sample(&grid).unwrap();
        let whole = Projector::builder(&cpu(), &scan, &grid).model(model).precision(Precision::Exact).build().unwrap();
        let truth = whole.project(volume.view()).unwrap();
        for devices in device_sets(&[700 << 10, 900 << 10], 1 << 20) {
            let split = SplitProjector::builder(&devices, &scan, &grid)
                .model(model)
                .precision(Precision::Exact)
                .build()
                .unwrap();
            let [from, mut to] =
                [&volume, &truth].map(|values| Array::from_host(split.device(), values.view()).unwrap());
            split.apply(&from, &mut to, radonite_device::Store::Add).unwrap();
            assert_same(to.view().as_host().unwrap(), &(2.0 * &truth), 5e-5, (model, &split));
            assert!(adjoint_mismatch(&split).unwrap() < 1e-4, "{model}: {split:?}");
        }
    }
}

#[test]
fn thick_slabs_that_overlap_on_one_gpu_leave_no_seams() {
    let scan = cone(12, 96, 360.0).build().unwrap();
    let (grid, projections) = (scan.default_grid(), phantom().project(&scan).unwrap());
    let whole = Projector::builder(&cpu(), &scan, &grid).precision(Precision::Exact).build().unwrap();
    let truth = solve(&whole, &projections, Algorithm::Cgls);
    for devices in device_sets(&[24 << 20], 0) {
        let split = SplitProjector::builder(&devices, &scan, &grid).precision(Precision::Exact).build().unwrap();
        assert_eq!(format!("{split:?}").ends_with(", 2)]"), devices[0].is_gpu(), "{split:?}");
        assert_same(solve(&split, &projections, Algorithm::Cgls).view(), &truth, 5e-4, &split);
    }
}

#[test]
fn two_workers_solve_as_one_does() {
    for scan in [cone(20, 24, 360.0), parallel(20, 24)] {
        let scan = scan.build().unwrap();
        let (grid, projections) = (scan.default_grid(), phantom().project(&scan).unwrap());
        for algorithm in [Algorithm::OsSart, Algorithm::Tv] {
            let method = Method::new(algorithm).iterations(3).precision(Precision::Exact);
            let truth = run(&method, &[cpu()], &scan, &grid, &projections);
            for devices in device_sets(&[8 << 20, 8 << 20], 0) {
                for (precision, tolerance) in precisions(&devices, 5e-4) {
                    let found = run(&method.clone().precision(precision), &devices, &scan, &grid, &projections);
                    assert_same(found.view(), &truth, tolerance, (algorithm, precision, &devices));
                }
            }
        }
    }
}
