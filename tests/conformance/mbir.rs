//! MBIR, against a phantom under simulated noise.

use radonite::ndarray::{Array3, Axis, s};
use radonite::*;

use crate::compare::{assert_close, assert_within, mean_near, noise, norm, tabulate, widen};
use crate::scans::{cone, evenly, parallel};
use crate::targets::{self, Target};

/// `[x, y, radius, value]` of balls, in voxels.
const BALLS: [[f64; 4]; 4] =
    [[0.0, 0.0, 21.0, 0.04], [8.0, 5.0, 6.0, 0.04], [-9.0, 3.0, 4.0, -0.04], [0.0, -11.0, 5.0, 0.02]];

struct Case {
    scan: Scan,
    grid: Grid,
    measured: Array3<f32>,
    truth: Array3<f64>,
}

impl Case {
    /// With the noise of this many photons in each pixel of the open beam.
    fn new(scan: CircularScan, photons: f32) -> Self {
        let scan = scan.center(23.8).build().unwrap();
        let phantom =
            Phantom::new(BALLS.map(|[x, y, radius, value]| Ellipsoid::ball([x, y, 0.0], radius, value).unwrap()));
        let (grid, exact) = (scan.default_grid(), phantom.project(&scan).unwrap());
        let sum = (1..=12).fold(0.0 * &exact, |sum, seed| sum + noise(scan.shape(), seed));
        let normal = (&sum - sum.mean().unwrap()) / sum.std(0.0);
        let truth = tabulate(grid.shape(), |index| {
            let [z, y, x] = [0, 1, 2].map(|axis| index[axis] as f64 - (grid.shape()[axis] - 1) as f64 / 2.0);
            let share = |ball: &[f64; 4]| (0.5 + ball[2] - (x - ball[0]).hypot(y - ball[1]).hypot(z)).clamp(0.0, 1.0);
            BALLS.iter().map(|ball| ball[3] * share(ball)).sum()
        });
        Self { measured: &exact + normal * (exact.exp() / photons).sqrt(), scan, grid, truth }
    }

    fn slice(views: usize, photons: f32) -> Self {
        Self::new(parallel(1, 48, views), photons)
    }

    fn solve(&self, target: &Target, change: impl Fn(MbirBuilder) -> MbirBuilder) -> (Array3<f32>, MbirChoices) {
        let (projector, measured) =
            (target.projector(&self.scan, &self.grid).build().unwrap(), target.upload(&self.measured));
        let mut solver =
            change(Mbir::builder(&Problem::new(&projector, &measured), &self.scan, &self.grid)).build().unwrap();
        assert_eq!(Driver::iterations(200).run(&mut solver).unwrap().stop, Stop::Converged, "{target:?}");
        (solver.volume().to_host().unwrap(), solver.choices())
    }

    fn error(&self, volume: &Array3<f32>) -> f64 {
        norm(&(widen(volume) - &self.truth)) / norm(&self.truth)
    }

    fn error_of_hann(&self, target: &Target) -> f64 {
        let fbp =
            target.fbp(&self.scan, &self.grid).filter(Window::Hann).volume_of_interest(VolumeOfInterest::FieldOfView);
        self.error(&fbp.build().unwrap().run(self.measured.view()).unwrap())
    }
}

#[test]
fn it_beats_hanns_fbp_and_keeps_the_values_at_any_dose_and_in_any_geometry() {
    let cases = [
        Case::slice(60, 300.0),
        Case::slice(16, 1e5),
        Case::slice(60, 1e4),
        Case::new(parallel(6, 48, 40), 300.0),
        Case::new(cone(46, 48, 40).detector_roll(Angle::degrees(1.0)), 300.0),
    ];
    for (target, (index, case)) in
        targets::devices().flat_map(|target| cases.iter().enumerate().map(move |case| (target, case)))
    {
        let (volume, _) = case.solve(target, |builder| builder);
        let errors = [case.error(&volume), case.error_of_hann(target)];
        assert!(errors[0] < 0.75 * errors[1], "{target:?}, {index}: {errors:?}");
        assert!(volume.iter().all(|&value| value >= 0.0));
        assert_within(mean_near(&volume, &case.grid, [-4.0, 12.0, 0.0], 5.0), 0.04, 0.05, (target, index));
    }
}

#[test]
fn it_stops_within_forty_passes_and_near_its_minimum() {
    let case = Case::new(parallel(6, 48, 48), 3e3);
    for target in targets::devices() {
        let (projector, measured) =
            (target.projector(&case.scan, &case.grid).build().unwrap(), target.upload(&case.measured));
        let mut solver = Mbir::builder(&Problem::new(&projector, &measured), &case.scan, &case.grid).build().unwrap();
        assert_eq!(Driver::iterations(40).run(&mut solver).unwrap().stop, Stop::Converged, "{target:?}");
        let settled = solver.volume().to_host().unwrap();
        for _ in 0..150 {
            solver.step().unwrap();
        }
        assert_close(&settled, &widen(&solver.volume().to_host().unwrap()), 1e-2, target);
    }
}

#[test]
fn every_device_takes_the_same_steps_on_a_grid_of_odd_sides() {
    let (case, grid) = (Case::new(parallel(5, 48, 40), 3e3), Grid::new([5, 43, 101], [1.0; 3]).unwrap());
    let cpu = Target { device: Device::cpu().unwrap(), precision: Precision::Exact };
    let (_, choices) = case.solve(&cpu, |builder| builder);
    let after_steps = |target: &Target| {
        let (projector, measured) =
            (target.projector(&case.scan, &grid).build().unwrap(), target.upload(&case.measured));
        let problem = Problem::new(&projector, &measured).bounds(0.0, 0.045);
        let mut solver = Mbir::builder(&problem, &case.scan, &grid).choices(choices).build().unwrap();
        Driver::iterations(4).run(&mut solver).unwrap();
        solver.volume().to_host().unwrap()
    };
    let expected = widen(&after_steps(&cpu));
    for target in targets::devices() {
        assert_close(&after_steps(target), &expected, 1e-3, target);
    }
}

#[test]
fn voxels_at_the_edge_of_a_tilted_beam_stay_dimmer_than_the_sample() {
    let scan = Scan::parallel(Detector::new(48, 64), evenly(60, 360.0)).tilt(Angle::degrees(30.0)).build().unwrap();
    let (grid, phantom) = (Grid::new([64; 3], [1.0; 3]).unwrap(), Phantom::shepp_logan(29.44).unwrap());
    let mut projections = phantom.project(&scan).unwrap() / 8.0;
    add_poisson_noise(projections.view_mut(), 5e3, 1).unwrap();
    for target in targets::devices() {
        let projector = target.projector(&scan, &grid).model(ProjectorModel::Planes).build().unwrap();
        let measured = target.upload(&projections);
        let mut solver = Mbir::builder(&Problem::new(&projector, &measured), &scan, &grid).build().unwrap();
        Driver::iterations(60).run(&mut solver).unwrap();
        let volume = solver.volume().to_host().unwrap();
        let brightest =
            [0..4, 4..60, 60..64].map(|z| volume.slice(s![z, .., ..]).fold(0.0, |most: f32, &own| most.max(own)));
        assert!(brightest[0].max(brightest[2]) < brightest[1], "{target:?}: {brightest:?}");
    }
}

#[test]
fn it_finds_the_noise_and_a_greater_strength_smooths_more() {
    for target in targets::devices() {
        let case = Case::slice(60, 100.0);
        let [weak, usual, strong] =
            [0.25, 1.0, 4.0].map(|factor| case.solve(target, |builder| builder.strength(factor)));
        // A usual ray has a line integral of about 1.55.
        assert_within(usual.1.noise(), (1.55f64.exp() / 100.0).sqrt(), 0.2, target);
        let roughness = [&weak, &usual, &strong].map(|(volume, _)| volume.diff(1, Axis(2)).abs().sum());
        assert!(roughness.is_sorted_by(|weaker, stronger| weaker > stronger), "{roughness:?}");
        assert!(case.error(&usual.0) < case.error(&weak.0).min(case.error(&strong.0)), "{target:?}");
    }
}

#[test]
fn the_unit_of_length_and_the_scale_of_the_weights_play_no_part() {
    for target in targets::devices() {
        let case = Case::slice(40, 1e3);
        let (in_pixels, _) = case.solve(target, |builder| builder);
        let scan =
            Scan::parallel(Detector::new(1, 48).pixel_size(1e-6), evenly(40, 180.0)).center(23.8).build().unwrap();
        let (projector, measured) =
            (target.projector(&scan, &scan.default_grid()).build().unwrap(), target.upload(&case.measured));
        let weights = target.upload(&Array3::from_elem(scan.shape(), 6e4));
        let problem = Problem::new(&projector, &measured).weights(&weights);
        let mut solver = Mbir::builder(&problem, &scan, projector.grid()).build().unwrap();
        Driver::iterations(200).run(&mut solver).unwrap();
        assert_close(&(solver.volume().to_host().unwrap() * 1e-6), &widen(&in_pixels), 5e-3, target);
    }
}

#[test]
fn the_robust_term_ignores_zingers_and_offsets_take_up_stripes() {
    for target in targets::devices() {
        let [clean, mut struck, mut striped] = [(); 3].map(|()| Case::slice(60, 1e4));
        struck.measured.iter_mut().step_by(97).for_each(|value| *value -= 1.5);
        for (column, offset) in [(9, 0.15), (20, -0.1), (30, 0.1)] {
            striped.measured.slice_mut(s![.., .., column]).mapv_inplace(|value| value + offset);
        }
        let least = clean.error(&clean.solve(target, |builder| builder).0);
        let errors = [false, true].map(|is_on| struck.error(&struck.solve(target, |builder| builder.robust(is_on)).0));
        assert!(errors[1] < (0.5 * errors[0]).min(1.5 * least), "{target:?}: {errors:?}, {least}");
        let errors =
            [false, true].map(|is_on| striped.error(&striped.solve(target, |builder| builder.ring_offsets(is_on)).0));
        assert!(errors[1] < errors[0].min(1.5 * least), "{target:?}: {errors:?}, {least}");
    }
}

#[test]
fn a_scan_of_nothing_gives_an_empty_volume() {
    for target in targets::devices() {
        let case = Case::slice(20, 1e3);
        let (volume, _) = Case { measured: 0.0 * &case.measured, ..case }.solve(target, |builder| builder);
        assert!(volume.iter().all(|&value| value == 0.0));
    }
}

#[test]
fn the_default_of_tv_follows_the_noise() {
    for target in targets::devices() {
        let case = Case::slice(60, 200.0);
        let (projector, measured) =
            (target.projector(&case.scan, &case.grid).build().unwrap(), target.upload(&case.measured));
        let mut solver = Tv::new(&Problem::new(&projector, &measured).bounds(0.0, f32::INFINITY)).unwrap();
        Driver::iterations(100).run(&mut solver).unwrap();
        assert!(case.error(&solver.volume().to_host().unwrap()) < 0.75 * case.error_of_hann(target));
    }
}

#[test]
fn the_noise_is_found_between_dead_columns_and_views_and_not_in_rays_that_count_little() {
    let case = Case::slice(60, 100.0);
    let patterns: [fn(usize, usize) -> f32; 4] = [
        |_, _| 1.0,
        |view, _| (view % 2) as f32,
        |_, column| (column % 8).min(1) as f32,
        |_, column| if column < 14 { 0.01 } else { 1.0 },
    ];
    for target in targets::devices() {
        let projector = target.projector(&case.scan, &case.grid).build().unwrap();
        let noises = patterns.map(|pattern| {
            let weights = Array3::from_shape_fn(case.scan.shape(), |(view, _, column)| pattern(view, column));
            let measured = &case.measured * weights.floor() + 0.7 * (1.0 - weights.floor());
            let [measured, weights] = [&measured, &weights].map(|values| target.upload(values));
            let problem = Problem::new(&projector, &measured).weights(&weights);
            Mbir::builder(&problem, &case.scan, &case.grid).build().unwrap().choices().noise()
        });
        noises.iter().for_each(|&noise| assert_within(noise, noises[0], 0.3, (target, noises)));
    }
}
