//! The planes model and the Fourier pair: against their `f64` references, and beside Joseph's against analytic truth.

use radonite::ndarray::{Array3, indices, s};
use radonite::*;
use radonite_fourier::reference::{project_row, transpose_voxels};
use radonite_projector::PlanesMatrix;
use rayon::prelude::*;

use crate::compare::{assert_close, assert_within, for_drawn, mean_near, noise, norm, widen};
use crate::scans::{any_geometry, cone, evenly, grid, moved, parallel, tilted};
use crate::targets::{self, Target};

use ProjectorModel::{Auto, Fourier, Joseph, Planes};

/// A x and Aᵀ y.
fn of_planes(scan: &Scan, grid: &Grid, x: &Array3<f32>, y: &Array3<f32>) -> [Array3<f64>; 2] {
    let matrix = PlanesMatrix::new(scan, grid).unwrap();
    let pixels: Vec<[usize; 3]> = indices(scan.shape()).into_iter().map(Into::into).collect();
    let zeros = || [scan.shape(), grid.shape()].map(Array3::zeros);
    let add_row = |[mut forward, mut transposed]: [Array3<f64>; 2], &pixel: &[usize; 3]| {
        matrix.visit_row(pixel, |voxel, weight| {
            forward[pixel] += weight * f64::from(x[voxel]);
            transposed[voxel] += weight * f64::from(y[pixel]);
        });
        [forward, transposed]
    };
    pixels.par_iter().with_min_len(1024).fold(zeros, add_row).reduce(zeros, |[a, b], [c, d]| [a + c, b + d])
}

fn of_fourier(scan: &Scan, grid: &Grid, x: &Array3<f32>, y: &Array3<f32>) -> [Array3<f64>; 2] {
    let [views, rows, _] = scan.shape();
    let lines =
        indices([views, rows]).into_iter().flat_map(|line| project_row(scan, grid, x.view(), line.into()).unwrap());
    let voxels: Vec<[usize; 3]> = indices(grid.shape()).into_iter().map(Into::into).collect();
    let transposed = transpose_voxels(scan, grid, y.view(), &voxels).unwrap();
    [Array3::from_shape_vec(scan.shape(), lines.collect()), Array3::from_shape_vec(grid.shape(), transposed)]
        .map(Result::unwrap)
}

#[track_caller]
fn check_with(model: ProjectorModel, scan: &Scan, grid: &Grid, magnitude: f32) {
    const SCALE: f64 = 2.0;
    let (x, y) = (noise(grid.shape(), 1) * magnitude, noise(scan.shape(), 2) * magnitude);
    let reference = if model == Planes { of_planes } else { of_fourier };
    let [forward, transposed] = reference(scan, grid, &x, &y).map(|truth| truth * SCALE);
    for target in targets::all() {
        let projector = target.projector(scan, grid).model(model).scale(SCALE as f32).batch(20).build().unwrap();
        let (mut projections, mut volume) =
            (Array3::from_elem(y.dim(), f32::NAN), Array3::from_elem(x.dim(), f32::NAN));
        for (store, times) in [(Store::Set, 1.0), (Store::Add, 2.0)] {
            projector
                .project_into(x.view().try_into().unwrap(), projections.view_mut().try_into().unwrap(), store)
                .unwrap();
            projector.adjoint_into(y.view().try_into().unwrap(), volume.view_mut().try_into().unwrap(), store).unwrap();
            assert_close(&projections, &(&forward * times), target.tolerance(), (target, "forward", store, grid));
            assert_close(&volume, &(&transposed * times), target.tolerance(), (target, "adjoint", store, grid));
        }
    }
}

#[track_caller]
fn check(model: ProjectorModel, scan: CircularScan, grid: Grid) {
    check_with(model, &scan.build().unwrap(), &grid, 1.0);
}

fn near_cone(rows: usize, columns: usize, views: usize, distance: f64) -> CircularScan {
    let scan = Scan::cone(Detector::new(rows, columns).pixel_size(2.0), evenly(views, 360.0));
    scan.source_to_axis(distance).source_to_detector(2.0 * distance)
}

#[test]
fn planes_take_any_pose_and_trajectory() {
    let (volume, roll) = (grid([21, 26, 23], 1.0), Angle::degrees);
    check(Planes, cone(25, 27, 7).detector_roll(roll(3.0)).rise_per_turn(9.0), volume);
    check(Planes, cone(25, 17, 3).detector_roll(roll(50.0)), volume);
    check(Planes, cone(15, 27, 3).detector_roll(roll(-170.0)), volume);
    check(Planes, parallel(19, 23, 5), volume);
    for tilt in [30.0, 70.0] {
        check(Planes, parallel(19, 23, 5).tilt(roll(tilt)), volume);
    }
    let about_x = moved(&near_cone(19, 23, 5, 70.0).build().unwrap(), |_, vectors| vectors.map(|vector| vector.zxy()));
    check_with(Planes, &about_x, &volume, 1.0);
}

#[test]
fn planes_take_several_tiles_and_runs() {
    check(Planes, near_cone(71, 75, 2, 150.0).detector_roll(Angle::degrees(1.0)), grid([70, 30, 73], 1.0));
    check(Planes, parallel(3, 9, 3).tilt(Angle::degrees(1.0)), grid([5, 300, 270], 1.0));
}

#[test]
fn planes_take_dense_sparse_and_unsorted_views() {
    let scan = near_cone(4, 21, 190, 90.0).build().unwrap();
    check_with(Planes, &scan, &grid([3, 20, 21], 1.0), 1.0);
    check_with(Planes, &scan.select([77, 3, 150, 3, 12, 189]).unwrap(), &grid([3, 20, 21], 1.0), 1.0);
}

#[test]
fn planes_take_any_voxel_shape_and_cone_angle() {
    check(Planes, cone(12, 11, 5), grid([40, 37, 35], 0.3));
    check(Planes, cone(40, 45, 5), grid([6, 5, 7], 7.0));
    check(Planes, cone(25, 27, 5), Grid::new([9, 40, 21], [2.5, 0.6, 1.2]).unwrap());
    check(Planes, near_cone(31, 33, 8, 24.0), grid([21, 22, 23], 1.0));
    check(Planes, cone(1, 45, 9), grid([1, 37, 41], 1.3));
    check(Planes, cone(2, 3, 3).center(1.0), grid([1; 3], 1.0));
}

#[test]
fn planes_keep_their_precision_at_any_magnitude_and_far_along_a_detector() {
    for magnitude in [1e-25, 1e25] {
        check_with(Planes, &cone(12, 20, 5).build().unwrap(), &grid([20; 3], 1.0), magnitude);
    }
    let wide = Scan::cone(Detector::new(3, 9000), [Angle::degrees(7.0)]).source_to_axis(30e3).source_to_detector(31e3);
    check(Planes, wide, grid([3, 2, 8800], 1.0));
}

#[test]
fn planes_match_their_reference_in_drawn_geometries_or_say_why_not() {
    let served = std::cell::Cell::new(0);
    for_drawn(24, any_geometry(), |(scan, grid)| {
        let scan = scan.select(0..scan.shape()[0].min(2)).unwrap();
        match targets::all().next().unwrap().projector(&scan, &grid).model(Planes).build() {
            Ok(_) => {
                check_with(Planes, &scan, &grid, 1.0);
                served.set(served.get() + 1);
            }
            Err(refusal) => assert_eq!(refusal.kind(), ErrorKind::Unsupported),
        }
    });
    assert!(served.get() >= 20, "{}", served.get());
}

#[test]
fn the_fourier_pair_matches_its_reference() {
    check(Fourier, parallel(1, 45, 13), grid([1, 37, 41], 1.0));
    check(Fourier, parallel(23, 25, 7), grid([23, 21, 26], 1.0));
    check(Fourier, parallel(13, 25, 7), Grid::new([5, 9, 30], [2.3, 2.6, 0.7]).unwrap());
    check(Fourier, parallel(5, 25, 7), grid([12, 21, 18], 0.4).with_center_xyz([3.0, -2.0, 0.1]).unwrap());
    let shaken = moved(&parallel(9, 20, 6).build().unwrap(), |view, [source, detector, u, v]| {
        [source, detector + 0.3 * view as f64 * v, u, v]
    });
    check_with(Fourier, &shaken, &grid([9, 15, 17], 1.0), 1.0);
}

/// A scan that each can serve, with this many rays along each side of a pixel.
fn scan_for(model: ProjectorModel, rays: usize) -> Scan {
    let (detector, angles) = (Detector::new(40 * rays, 64 * rays), evenly(96, 360.0));
    let scan = match model {
        Fourier => Scan::parallel(detector.pixel_size(1.0 / rays as f64), evenly(96, 180.0)),
        _ => Scan::cone(detector.pixel_size(1.5 / rays as f64), angles)
            .source_to_axis(190.0)
            .source_to_detector(285.0)
            .detector_roll(Angle::degrees(2.0)),
    };
    scan.build().unwrap()
}

fn beads() -> Phantom {
    let ball = |centre, radius, value| Ellipsoid::ball(centre, radius, value).unwrap();
    let body = Ellipsoid::new([1.0, -2.0, 0.3], [25.0, 21.0, 14.0], 0.5).unwrap();
    Phantom::new([
        body,
        ball([9.3, 4.1, 2.2], 3.0, 1.0),
        ball([-12.6, -7.4, -4.5], 2.2, 1.0),
        ball([-3.2, 9.9, 1.4], 5.0, -0.4),
    ])
}

/// The means of cubes of `side`, or of squares within each image.
fn binned(fine: &Array3<f32>, [deep, side]: [usize; 2]) -> Array3<f32> {
    radonite::ndarray::Zip::from(fine.exact_chunks((deep, side, side))).map_collect(|cell| cell.mean().unwrap())
}

/// The beads with their partial volumes, and their chords averaged over each pixel.
fn truth_for(model: ProjectorModel, voxel: f64) -> (Grid, Array3<f32>, Array3<f32>) {
    let shape = [36.0, 60.0, 60.0].map(|side: f64| (side / voxel).round() as usize);
    let fine = beads().sample(&grid(shape.map(|side| 3 * side), voxel / 3.0)).unwrap();
    (grid(shape, voxel), binned(&fine, [3, 3]), binned(&beads().project(&scan_for(model, 3)).unwrap(), [1, 3]))
}

fn error(found: &Array3<f32>, truth: &Array3<f32>) -> f64 {
    norm(&widen(&(found - truth))) / norm(&widen(truth))
}

fn build(target: &Target, model: ProjectorModel, scan: &Scan, grid: &Grid) -> Projector {
    target.projector(scan, grid).model(model).build().unwrap()
}

#[test]
fn each_model_is_as_close_to_analytic_truth_as_josephs() {
    for (model, voxel) in [Planes, Fourier].into_iter().flat_map(|model| [0.6, 1.0, 1.5].map(|voxel| (model, voxel))) {
        let (scan, (grid, volume, chords)) = (scan_for(model, 1), truth_for(model, voxel));
        for target in targets::devices() {
            let [own, josephs] = [model, Joseph].map(|model| {
                let (projector, measured) = (build(target, model, &scan, &grid), target.upload(&chords));
                let mut cgls = Cgls::new(&Problem::new(&projector, &measured)).unwrap();
                Driver::iterations(20).run(&mut cgls).unwrap();
                let projected = projector.project(volume.view()).unwrap();
                assert_within(widen(&projected).sum(), widen(&chords).sum(), 0.002, (target, model));
                [error(&projected, &chords), error(&cgls.volume().to_host().unwrap(), &volume)]
            });
            println!("{model}, voxels of {voxel}, {target:?}: projection and CGLS {own:.4?}; Joseph's {josephs:.4?}");
            // Joseph's rays are thin, which matches a pixel's mean by chance where the voxels are finer.
            assert!(own[0] < (1.15 * josephs[0]).max(0.01) && own[1] < 1.15 * josephs[1]);
        }
    }
}

#[test]
fn coarse_pixels_do_not_alias_fine_stripes() {
    let (scan, grid) = (cone(8, 8, 1).center(3.5).build().unwrap(), grid([120, 4, 120], 0.11));
    let stripes = Array3::from_shape_fn(grid.shape(), |(z, _, x)| 1.0 + [1.0, -1.0][x % 2] + [1.0, -0.5, -0.5][z % 3]);
    for target in targets::devices() {
        let ripple = |model| {
            let projections = build(target, model, &scan, &grid).project(stripes.view()).unwrap();
            error(&projections, &Array3::from_elem(scan.shape(), 4.0 * 0.11))
        };
        assert!(ripple(Planes) < 0.2 * ripple(Joseph), "{} against {}", ripple(Planes), ripple(Joseph));
    }
}

#[test]
fn each_adjoint_is_exact_and_subsets_keep_their_weights() {
    for (model, target) in
        [Planes, Fourier].into_iter().flat_map(|model| targets::devices().map(move |target| (model, target)))
    {
        let (scan, grid, views) = (scan_for(model, 1), grid([30, 44, 41], 1.1), [60, 1, 17]);
        let whole = build(target, model, &scan, &grid);
        let mismatch = adjoint_mismatch(&whole).unwrap();
        println!("{model}, {target:?}: the adjoint's mismatch is {mismatch:.1e}");
        assert!(mismatch < target.pick(1e-4, 3e-3, 1e-4));

        let (part, x, mut y) = (whole.select(views).unwrap(), noise(grid.shape(), 1), Array3::zeros(scan.shape()));
        let all = widen(&whole.project(x.view()).unwrap());
        let own = part.project(x.view()).unwrap();
        assert_close(&own, &all.select(radonite::ndarray::Axis(0), &views), target.tolerance(), (target, model));
        views.iter().zip(own.outer_iter()).for_each(|(&view, image)| y.slice_mut(s![view, .., ..]).assign(&image));
        assert_close(
            &part.adjoint(own.view()).unwrap(),
            &widen(&whole.adjoint(y.view()).unwrap()),
            target.tolerance(),
            (target, model),
        );
    }
}

#[test]
fn every_solver_finds_the_attenuation_with_each_model() {
    use radonite_algorithms::{Algorithm, SolverSettings};
    for model in [Planes, Fourier] {
        let (scan, (grid, volume, chords)) = (scan_for(model, 1), truth_for(model, 1.0));
        for (target, &algorithm) in
            targets::devices().flat_map(|target| Algorithm::ALL.iter().map(move |name| (target, name)))
        {
            if !algorithm.is_iterative() || matches!(algorithm, Algorithm::Mlem | Algorithm::Mbir) {
                continue;
            }
            let (settings, measured) = (SolverSettings::default(), target.upload(&chords));
            let [own, josephs] = [model, Joseph].map(|model| {
                let projector = build(target, model, &scan, &grid);
                // Like with like: the others have no approximate adjoint, which smooths.
                let problem = Problem::new(&projector, &measured).exact_adjoint();
                let mut solver = settings.solver((algorithm, None), problem, (&scan, &grid)).unwrap();
                // Their fixed steps are a fifth shorter.
                let fourths = if model == Joseph || algorithm == Algorithm::Cgls { 4 } else { 5 };
                Driver::iterations((settings.steps(algorithm).min(40) * fourths).div_ceil(4))
                    .run(&mut *solver)
                    .unwrap();
                solver.volume().to_host().unwrap()
            });
            let errors = [&own, &josephs].map(|found| error(found, &volume));
            println!("{model}, {algorithm}, {target:?}: {errors:.4?}");
            assert_within(mean_near(&own, &grid, [5.0, -9.0, 0.0], 5.0), 0.5, 0.02, (target, model, algorithm));
            assert!(errors[0] < 1.15 * errors[1], "{model}, {algorithm}, {target:?}");
        }
    }
}

/// On noise, which holds every pattern that a solver could blow up.
fn check_stability(target: &Target, projector: &Projector) {
    let truth = noise(projector.grid().shape(), 1);
    let measured = target.upload(&projector.project(truth.view()).unwrap());
    let (problem, views) = (Problem::new(projector, &measured), projector.scan().shape()[0]);
    let solvers: [Result<Box<dyn Solver>>; 3] = [
        Sirt::new(&problem).map(|sirt| Box::new(sirt.relaxation(1.9).unwrap()) as _),
        OsSart::new(&problem, views).map(|sart| Box::new(sart.relaxation(1.9).unwrap()) as _),
        Tv::new(&problem).map(|tv| Box::new(tv) as _),
    ];
    for (index, solver) in solvers.into_iter().enumerate() {
        let mut solver = solver.unwrap();
        let context = format!("solver {index}, {target:?}, {projector:?}");
        let residuals = Driver::iterations(40).run(&mut *solver).expect(&context).residuals;
        let miss = error(&solver.volume().to_host().unwrap(), &truth);
        assert!(miss < 1.1 && residuals[39] < 1.001 * residuals[9].max(0.02), "{context}: {miss}, {residuals:.3?}");
    }
}

#[test]
fn solvers_stay_stable_at_the_edge_of_a_beam_and_with_coarse_voxels() {
    let arc = |rows, columns| Scan::parallel(Detector::new(rows, columns), evenly(24, 90.0));
    let raised = grid([10, 24, 24], 1.0).with_center_xyz([0.0, 0.0, 0.3]).unwrap();
    for (model, scan, grid) in [
        (Planes, near_cone(8, 24, 20, 100.0), grid([24; 3], 1.0)),
        (Planes, near_cone(24, 24, 20, 100.0), grid([8; 3], 3.0)),
        (Planes, parallel(4, 24, 20), raised),
        (Planes, arc(1, 16), grid([1, 40, 40], 1.0)),
        (Fourier, arc(1, 16), grid([1, 40, 40], 1.0)),
        (Fourier, arc(5, 40), grid([2, 12, 12], 3.0)),
        (Fourier, parallel(4, 24, 2), raised),
    ] {
        let scan = scan.build().unwrap();
        targets::devices().for_each(|target| check_stability(target, &build(target, model, &scan, &grid)));
    }
}

#[test]
fn solvers_stay_stable_in_drawn_geometries() {
    let target = targets::all().next().unwrap();
    for_drawn(12, any_geometry(), |(scan, grid)| {
        let built = [Planes, Fourier].map(|model| target.projector(&scan, &grid).model(model).build());
        built.iter().flatten().for_each(|projector| check_stability(target, projector));
    });
}

#[test]
fn auto_takes_the_quickest_that_can_serve_and_asking_for_another_says_why_not() {
    let target = targets::all().next().unwrap();
    let (rolled, cube) = (scan_for(Planes, 1), grid([40; 3], 1.0));
    let inside = near_cone(40, 40, 96, 15.0).build().unwrap();
    let (wide, many) = (grid([1, 256, 256], 1.0), parallel(1, 256, 800).build().unwrap());
    for (scan, grid, model) in [
        (&rolled, &cube, Planes),
        (&tilted(&scan_for(Fourier, 1), 30.0), &cube, Planes),
        (&many, &wide, Fourier),
        (&scan_for(Fourier, 1), &cube, Joseph),
        (&inside, &cube, Joseph),
    ] {
        assert_eq!(build(target, Auto, scan, grid).model(), model);
    }
    assert_eq!(target.projector(&rolled, &cube).build().unwrap().model(), Joseph);
    assert_eq!(target.projector(&rolled, &cube).model(Auto).detector_supersampling(2).build().unwrap().model(), Joseph);

    let refusals = [
        (target.projector(&near_cone(9, 9, 4, 15.0).build().unwrap(), &cube).model(Planes), "source is too close"),
        (target.projector(&near_cone(9, 200, 8, 45.0).build().unwrap(), &cube).model(Planes), "cone is so wide"),
        (target.projector(&rolled, &grid([2; 3], 50.0)).model(Planes), "better binned"),
        (target.projector(&rolled, &cube).model(Fourier), "needs a parallel beam"),
        (target.projector(&rolled, &cube).model(Planes).detector_supersampling(2), "no use for"),
    ];
    for (builder, cause) in refusals {
        let refusal = builder.build().unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let measured = target.upload(&noise(rolled.shape(), 1));
    let refusal = Mlem::new(&Problem::new(&build(target, Planes, &rolled, &cube), &measured), 1).err().unwrap();
    assert!(refusal.to_string().contains("never negative"), "{refusal}");
    let mut norms = Array::zeros(&target.device, rolled.shape()).unwrap();
    let refusal = build(target, Planes, &rolled, &cube).squared_row_norms(&mut norms).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
}
