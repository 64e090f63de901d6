//! Every solver, against analytic phantoms and a measured scan.

use std::ops::ControlFlow;

use radonite::ndarray::{Array3, Axis, s};
use radonite::*;

use crate::compare::{
    assert_close, assert_within, centroid_near, distance, mean_near, near, noise, pairs_in_view, widen,
};
use crate::real_scans::RealScan;
use crate::scans::*;
use crate::targets::{self, Target};

const SOLVERS: [&str; 7] = ["sirt", "os-sart", "row-normalized", "cgls", "mlem", "osem", "tv"];

/// Runs a solver for as long as a small problem needs.
fn solve(name: &str, problem: &Problem) -> Result<Array3<f32>> {
    let (mut solver, iterations): (Box<dyn Solver>, usize) = match name {
        "sirt" => (Box::new(Sirt::new(problem)?.relaxation(1.8)?), 40),
        "os-sart" => (Box::new(OsSart::new(problem, 10)?), 8),
        "row-normalized" => (Box::new(OsSart::row_normalized(problem, 10)?), 12),
        "cgls" => (Box::new(Cgls::new(problem)?), 12),
        "mlem" => (Box::new(Mlem::new(problem, 1)?), 40),
        "osem" => (Box::new(Mlem::new(problem, 10)?), 5),
        _ => (Box::new(Tv::new(problem)?), 30),
    };
    Driver::iterations(iterations).run(&mut *solver)?;
    solver.volume().to_host()
}

fn set_up(target: &Target, scan: &Scan, grid: &Grid, phantom: &Phantom) -> (Projector, Array) {
    (target.projector(scan, grid).build().unwrap(), target.upload(&phantom.project(scan).unwrap()))
}

fn small_slice(views: usize, arc: f64) -> Scan {
    Scan::parallel(Detector::new(1, 32), evenly(views, arc)).build().unwrap()
}

#[test]
fn values_do_not_depend_on_the_solver_the_view_count_or_the_arc() {
    for (views, arc) in [90, 180, 720].into_iter().flat_map(|views| [(views, 180.0), (views, 360.0)]) {
        let scan = small_slice(views, arc);
        for (target, name) in targets::devices().flat_map(|target| SOLVERS.map(|name| (target, name))) {
            let (projector, measured) = set_up(target, &scan, &scan.default_grid(), &disc(1.5, -1.0, 11.0));
            let slice = solve(name, &Problem::new(&projector, &measured)).unwrap();
            assert_within(
                mean_near(&slice, projector.grid(), [1.5, -1.0, 0.0], 8.0),
                1.0,
                0.01,
                (target, name, views, arc),
            );
        }
    }
}

#[test]
fn an_offset_axis_and_a_rolled_detector_are_honoured() {
    let scan = lab_cone(Detector::new(28, 56).pixel_size(0.5), evenly(40, 360.0)).center(27.5 + 7.3);
    let (scan, grid) = (
        scan.detector_roll(Angle::degrees(2.0)).build().unwrap(),
        grid([20; 3], 0.125).with_center_xyz([0.93, 0.55, -0.26]).unwrap(),
    );
    // MLEM rings at the edge of an object that stands in empty space, so the bead sits in a ball.
    let bead = Phantom::new(
        [(0.6, BEAD), (1.1, 2.0 * BALL)].map(|(radius, value)| Ellipsoid::ball(BEAD_XYZ, radius, value).unwrap()),
    );
    for (target, name) in targets::devices().flat_map(|target| SOLVERS.map(|name| (target, name))) {
        let (projector, measured) = set_up(target, &scan, &grid, &bead);
        let volume = solve(name, &Problem::new(&projector, &measured)).unwrap();
        let centroid = centroid_near(&volume, &grid, BEAD_XYZ, 0.8, 2.0 * BALL);
        assert!(distance(centroid, BEAD_XYZ) < 0.01, "{target:?}, {name}: {centroid:?}");
        assert_within(mean_near(&volume, &grid, BEAD_XYZ, 0.45), BEAD + 2.0 * BALL, 0.05, (target, name));
    }
}

#[test]
fn an_offset_detector_is_flat_across_the_edge_of_the_overlap() {
    for center in [63.5 - 51.2, 63.5 + 51.2] {
        let scan = lab_cone(Detector::new(1, 128).pixel_size(0.2), evenly(360, 360.0)).center(center).build().unwrap();
        let (grid, ball) = (grid([1, 176, 176], 0.05), Phantom::new([Ellipsoid::ball([0.0; 3], 4.0, BALL).unwrap()]));
        for target in targets::devices() {
            let (projector, measured) = set_up(target, &scan, &grid, &ball);
            let problem = Problem::new(&projector, &measured);
            let solvers: [(Box<dyn Solver>, usize); 2] = [
                (Box::new(Sirt::new(&problem).unwrap().relaxation(1.8).unwrap()), 60),
                (Box::new(Cgls::new(&problem).unwrap()), 25),
            ];
            for (mut solver, iterations) in solvers {
                Driver::iterations(iterations).run(&mut *solver).unwrap();
                let slice = solver.volume().to_host().unwrap();
                // The overlap ends 0.62 mm from the axis.
                let rings = [0.3, 0.5, 0.6, 0.7, 0.8, 1.0, 1.5].map(|radius| near(&slice, &grid, [0.0; 3], radius));
                for pair in rings.windows(2) {
                    let [inner, outer] =
                        [&pair[0], &pair[1]].map(|disc| disc.iter().map(|(_, value)| value).sum::<f64>());
                    assert_within(
                        (outer - inner) / (pair[1].len() - pair[0].len()) as f64,
                        BALL,
                        0.02,
                        (target, iterations),
                    );
                }
            }
        }
    }
}

#[test]
fn a_helix_is_solved_by_cgls() {
    let scan = lab_cone(Detector::new(8, 32).pixel_size(0.6), evenly(120, 1440.0)).rise_per_turn(1.0).build().unwrap();
    let (grid, ball) = (scan.default_grid(), Phantom::new([Ellipsoid::ball([0.3, 0.0, 0.4], 1.4, BALL).unwrap()]));
    assert_eq!(grid.shape(), [34, 32, 32]);
    for target in targets::devices() {
        let (projector, measured) = set_up(target, &scan, &grid, &ball);
        let volume = solve("cgls", &Problem::new(&projector, &measured)).unwrap();
        assert_within(mean_near(&volume, &grid, [0.3, 0.0, 0.4], 1.0), BALL, 0.01, target);
    }
}

#[test]
fn the_residual_of_cgls_never_rises_and_is_the_true_one() {
    for (scan, size) in
        [parallel(4, 14, 9), cone(4, 14, 9)].iter().flat_map(|scan| [0.5, 1.0, 2.0].map(|size| (scan, size)))
    {
        let scan = scan.build().unwrap();
        for target in targets::devices() {
            let projector = target.projector(&scan, &grid([3, 8, 8], size)).build().unwrap();
            let mut measured = target.upload(&noise(scan.shape(), 1));
            let mut cgls = Cgls::new(&Problem::new(&projector, &measured)).unwrap();
            let residuals = Driver::iterations(200).run(&mut cgls).unwrap().residuals;
            assert!(residuals.windows(2).all(|pair| pair[1] <= pair[0] * (1.0 + 1e-7)), "{target:?}: {residuals:?}");
            let (mut volume, length) = (cgls.into_volume(), measured.norm().unwrap());
            volume.scale(-1.0).and(projector.apply(&volume, &mut measured, Store::Add)).unwrap();
            assert_within(measured.norm().unwrap() / length, residuals[199], 0.01, target);
        }
    }
}

#[test]
fn results_follow_the_scale_of_the_data() {
    let scan = small_slice(30, 180.0);
    for (target, name) in targets::devices().flat_map(|target| SOLVERS.map(|name| (target, name))) {
        let (projector, mut measured) = set_up(target, &scan, &scan.default_grid(), &disc(1.5, -1.0, 11.0));
        let plain = solve(name, &Problem::new(&projector, &measured)).unwrap();
        measured.scale(2f32.powi(-40)).unwrap();
        let tiny = solve(name, &Problem::new(&projector, &measured)).unwrap();
        assert_close(&(tiny * 2f32.powi(40)), &widen(&plain), 1e-5, (target, name));
    }
}

#[test]
fn weights_masks_bounds_and_a_start_are_honoured() {
    let (scan, phantom) = (small_slice(60, 180.0), disc(0.0, 0.0, 10.0));
    let (grid, mut spoilt, mut weights) =
        (scan.default_grid(), phantom.project(&scan).unwrap(), Array3::ones(scan.shape()));
    spoilt.slice_mut(s![..;7, .., 10..20]).fill(500.0);
    weights.slice_mut(s![..;7, .., 10..20]).fill(0.0);
    let support = disc(0.0, 0.0, 13.0).sample(&grid).unwrap();
    for (target, name) in targets::devices().flat_map(|target| SOLVERS.map(|name| (target, name))) {
        let projector = target.projector(&scan, &grid).build().unwrap();
        let [measured, weights, mask, start] =
            [&spoilt, &weights, &support, &(&support * 0.7)].map(|values| target.upload(values));
        let problem = Problem::new(&projector, &measured).weights(&weights).mask(&mask).start(&start).exact_adjoint();
        let slice = solve(name, &problem).unwrap();
        assert_within(mean_near(&slice, &grid, [0.0; 3], 7.0), 1.0, 0.02, (target, name));
        assert_eq!(&slice * &support, slice);
        match solve(name, &problem.bounds(0.0, 0.9)) {
            Ok(slice) => assert!(slice.iter().all(|value| (0.0..=0.9).contains(value)) && slice[[0, 16, 16]] == 0.9),
            Err(refusal) => assert!(name == "cgls" && refusal.to_string().contains("bounds")),
        }
    }
}

#[test]
fn impossible_problems_are_refused() {
    let scan = small_slice(20, 180.0);
    for (target, name) in targets::devices().flat_map(|target| SOLVERS.map(|name| (target, name))) {
        let (projector, measured) = set_up(target, &scan, &scan.default_grid(), &disc(0.0, 0.0, 9.0));
        let far =
            target.projector(&scan, &grid([1, 4, 4], 1.0).with_center_xyz([0.0, 0.0, 9.0]).unwrap()).build().unwrap();
        let [nans, signed, grey] =
            [Array3::from_elem(scan.shape(), f32::NAN), noise(scan.shape(), 1), noise([1, 32, 32], 1)]
                .map(|values| target.upload(&values));
        for (problem, cause) in [
            (Problem::new(&projector, &nans), "finite"),
            (Problem::new(&projector, &grey), "shape"),
            (Problem::new(&projector, &measured).weights(&signed), "negative"),
            (Problem::new(&projector, &measured).mask(&grey), "ones and zeros"),
            (Problem::new(&projector, &measured).bounds(2.0, 1.0), "bound"),
            (Problem::new(&far, &measured), "no ray"),
        ] {
            let refusal = solve(name, &problem).unwrap_err().to_string();
            assert!(refusal.contains(cause), "{target:?}, {name}: {refusal}");
        }
    }
}

#[test]
fn the_driver_says_why_it_stopped() {
    let scan = small_slice(20, 180.0);
    let (projector, measured) =
        set_up(targets::all().next().unwrap(), &scan, &scan.default_grid(), &disc(0.0, 0.0, 9.0));
    let mut sirt = Sirt::new(&Problem::new(&projector, &measured)).unwrap();
    let first = Driver::iterations(2).run(&mut sirt).unwrap();
    assert_eq!((first.stop, first.residuals.len(), first.residuals[0]), (Stop::Iterations, 2, 1.0));
    let cancelled = Driver::iterations(9).run_watched(&mut sirt, |_, _| ControlFlow::Break(())).unwrap();
    assert_eq!((cancelled.stop, cancelled.residuals.len()), (Stop::Cancelled, 1));
    let rest = Driver::iterations(99).tolerance(0.05).run(&mut sirt).unwrap();
    assert!(
        rest.stop == Stop::Tolerance
            && matches!(rest.residuals[..], [.., before, last] if before >= 0.05 && last < 0.05)
    );
}

#[test]
fn tv_beats_fbp_on_every_twelfth_view_of_the_disc() {
    let Some(disc) = RealScan::open("disc/scan.toml", None) else { return };
    let views: Vec<usize> = (0..720).step_by(12).collect();
    let (scan, projections) = (disc.scan.select(views.clone()).unwrap(), disc.projections.select(Axis(0), &views));
    let published = disc.published_disc();
    let error = |slice: Array3<f32>| {
        let pairs = pairs_in_view(slice.index_axis(Axis(0), 0), published.view());
        (pairs.iter().map(|[a, b]| (a - b).powi(2)).sum::<f64>() / pairs.iter().map(|[_, b]| b * b).sum::<f64>()).sqrt()
    };
    for target in targets::devices() {
        let (projector, measured) = (target.projector(&scan, &disc.grid).build().unwrap(), target.upload(&projections));
        let mut tv = Tv::new(&Problem::new(&projector, &measured)).unwrap();
        Driver::iterations(50).run(&mut tv).unwrap();
        let (tv, fbp) = (error(tv.volume().to_host().unwrap()), error(target.run_fbp(&scan, &disc.grid, &projections)));
        println!("the disc from 60 views on {target:?}: TV is {tv:.4} from the published slice, FBP {fbp:.4}");
        assert!(tv < 0.5 * fbp, "{target:?}: {tv} against {fbp}");
    }
}
