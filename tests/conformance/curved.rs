//! Detectors that are part of a cylinder.

use radonite::ndarray::{Array3, Axis, concatenate, s};
use radonite::*;
use radonite_algorithms::reference::fbp_voxels;
use radonite_projector::reference::project_pixel;

use crate::compare::{assert_close, assert_within, mean_near, noise, norm, tabulate, widen};
use crate::scans::*;
use crate::targets;

/// A fan of 50° about the source, which sees 42 from the axis.
fn wide_fan(rows: usize, degrees: f64) -> CircularScan {
    let pixel = 200.0 * 50f64.to_radians() / 96.0;
    let scan = Scan::cone(Detector::new(rows, 96).pixel_size(pixel), evenly(degrees as usize / 2, degrees));
    scan.source_to_axis(100.0).source_to_detector(200.0).detector_radius(200.0)
}

#[test]
fn rays_are_even_in_angle_about_the_source() {
    let scan = wide_fan(1, 360.0).center(40.25).build().unwrap();
    let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 45.0, 1.0).unwrap()]).project(&scan).unwrap();
    for column in 0..90 {
        let passes_at = 100.0 * ((column as f64 - 40.25) * 50f64.to_radians() / 96.0).sin();
        assert_within(
            projections[[7, 0, column]].into(),
            2.0 * (45f64.powi(2) - passes_at.powi(2)).sqrt(),
            1e-5,
            column,
        );
    }
}

#[test]
fn fbp_of_a_wide_fan_keeps_its_values() {
    let discs = [([0.0, 0.0], 9.0, 1.0), ([30.0, 5.0], 8.0, 0.5), ([-18.0, -24.0], 8.0, 2.0)];
    let phantom = Phantom::new(
        discs.map(|([x, y], radius, value)| Ellipsoid::new([x, y, 0.0], [radius, radius, 1e3], value).unwrap()),
    );
    let cases = [
        ("full", wide_fan(1, 360.0)),
        ("short", wide_fan(1, 232.0)),
        ("offset", wide_fan(1, 360.0).center(20.3)),
        ("not about the source", wide_fan(1, 360.0).detector_radius(130.0)),
        ("rolled cone", wide_fan(12, 360.0).detector_roll(Angle::degrees(1.0))),
    ];
    for (name, scan) in cases {
        let (scan, grid) = (scan.build().unwrap(), grid([1, 90, 90], 0.9));
        for target in targets::devices() {
            let volume = target.run_fbp(&scan, &grid, &phantom.project(&scan).unwrap());
            for ([x, y], radius, value) in discs {
                println!("{name}: {:.4}", mean_near(&volume, &grid, [x, y, 0.0], 0.6 * radius) / value - 1.0);
                assert_within(mean_near(&volume, &grid, [x, y, 0.0], 0.6 * radius), value, 0.015, (target, name));
            }
        }
    }
}

/// Nothing about it is round.
fn awkward() -> (Scan, Grid) {
    let scan = Scan::cone(Detector::new(19, 37).pixel_sizes([1.7, 2.1]), evenly(9, 360.0))
        .source_to_axis(60.0)
        .source_to_detector(110.0);
    let scan = scan.detector_radius(90.0).center(16.4).central_row(7.2).detector_roll(Angle::degrees(3.0));
    (scan.build().unwrap(), grid([14, 25, 27], 1.1))
}

#[test]
fn fbp_agrees_with_double_precision_from_the_rows_of_a_slab() {
    let (scan, whole) = awkward();
    let (projections, grid) = (noise(scan.shape(), 1), whole.slices(10..13).unwrap());
    let voxels: Vec<[usize; 3]> = ndarray::indices(grid.shape()).into_iter().map(Into::into).collect();
    let truth = fbp_voxels(&scan, &grid, &Filter::default(), projections.view(), &voxels).unwrap();
    let truth = Array3::from_shape_vec(grid.shape(), truth).unwrap();
    let rows = radonite_geometry::Shadows::of_voxels(&scan, &whole).rows(&(10..13));
    assert!(rows.len() < 19, "{rows:?}");
    for target in targets::all() {
        assert_close(&target.run_fbp(&scan, &grid, &projections), &truth, target.tolerance(), target);
        let fbp = target.fbp(&scan, &grid).build().unwrap().for_rows(rows.clone()).unwrap();
        let volume = fbp.run(projections.slice(s![.., rows.clone(), ..]).as_standard_layout().view()).unwrap();
        assert_close(&volume, &truth, target.tolerance(), target);
    }
}

#[test]
fn facets_follow_the_cylinder_to_a_hundredth_of_a_pixel() {
    let (scan, grid) = awkward();
    // A hundredth of a pixel changes a wave of 20 pixels by 0.3% at most.
    let volume =
        Array3::from_shape_fn(grid.shape(), |(z, y, x)| (0.2 * z as f32 + 0.15 * y as f32 - 0.2 * x as f32).sin());
    let truth = tabulate(scan.shape(), |pixel| project_pixel(&scan, &grid, volume.view(), pixel));
    for target in targets::all() {
        let found = target.projector(&scan, &grid).build().unwrap().project(volume.view()).unwrap();
        assert!(norm(&(widen(&found) - &truth)) < 3e-3 * norm(&truth), "{target:?}");
    }
}

#[test]
fn every_model_has_its_transpose_its_subsets_and_its_batches() {
    let (scan, grid) = awkward();
    let volume = noise(grid.shape(), 3);
    for (target, model) in targets::devices()
        .flat_map(|target| [ProjectorModel::Joseph, ProjectorModel::Planes].map(|model| (target, model)))
    {
        let projector = target.projector(&scan, &grid).model(model).build().unwrap();
        assert!(adjoint_mismatch(&projector).unwrap() < target.tolerance(), "{target:?}, {model}");
        let subset = projector.select([7, 2]).unwrap().project(volume.view()).unwrap();
        let whole = projector.project(volume.view()).unwrap();
        assert_close(&subset, &widen(&whole.select(Axis(0), &[7, 2])), 2.0 * target.tolerance(), (target, model));
        let (volumes, mut both) = (concatenate![Axis(0), volume, volume], concatenate![Axis(0), whole, whole]);
        projector
            .project_batch_into(volumes.view().try_into().unwrap(), both.view_mut().try_into().unwrap(), Store::Add)
            .unwrap();
        assert_close(&both, &(2.0 * widen(&concatenate![Axis(0), whole, whole])), target.tolerance(), (target, model));
    }
}

#[test]
fn solvers_find_the_balls() {
    let (scan, grid) =
        (wide_fan(72, 360.0).build().unwrap().select((0..180).step_by(4)).unwrap(), grid([24, 40, 40], 2.0));
    let projections = balls(36.0).project(&scan).unwrap();
    for target in targets::devices() {
        let [joseph, planes] = [ProjectorModel::Joseph, ProjectorModel::Planes]
            .map(|model| target.projector(&scan, &grid).model(model).build().unwrap());
        let measured = target.upload(&projections);
        let solvers: [(Box<dyn Solver>, usize); 2] = [
            (Box::new(Cgls::new(&Problem::new(&planes, &measured)).unwrap()), 15),
            (Box::new(Mlem::new(&Problem::new(&joseph, &measured), 5).unwrap()), 3),
        ];
        for (mut solver, steps) in solvers {
            Driver::iterations(steps).run(&mut *solver).unwrap();
            let error = error_in_balls(&solver.volume().to_host().unwrap(), &grid, 36.0);
            assert!(error < 0.03, "{target:?}, {steps} steps: {error}");
        }
    }
}

#[test]
fn what_cannot_be_curved_is_refused() {
    let refusal = |scan: CircularScan| scan.build().unwrap_err().to_string();
    assert!(refusal(parallel(4, 32, 8).detector_radius(100.0)).contains("needs a cone beam"));
    assert!(refusal(wide_fan(1, 360.0).detector_radius(0.2)).contains("same unit"));
    assert!(refusal(wide_fan(1, 360.0).detector_radius(f64::NAN)).contains("detector_radius"));
    assert!(refusal(cone(1, 900, 8).detector_radius(450.0)).contains("70°"));
    let scan = wide_fan(1, 360.0).build().unwrap();
    assert!(Scan::from_matrices([1, 96], scan.matrices()).is_err());
}
