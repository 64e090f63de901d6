//! A volume is right, or a doubt names the cause.

use radonite::ndarray::{Array3, s};
use radonite::{Angle, CircularScan, Detector, Ellipsoid, Phantom, Scan};
use serde_json::Value;

use crate::workspace::{Workspace, difference};

const ROD: f32 = 0.02;
const HALF_TURN: &str = "beam = 'parallel'\nangles = { start = 0, step = 1 }";

fn half_turn() -> CircularScan {
    Scan::parallel(Detector::new(2, 96), Angle::evenly(180, Angle::degrees(180.0)))
}

/// The counts behind a rod of this radius, which has thinner ones in it away from the axis.
fn counts(scan: CircularScan, radius: f64) -> Array3<f32> {
    let rods = [(0.0, 0.0, radius), (22.0, 5.0, 3.0), (-12.0, 18.0, 4.0), (-4.0, -24.0, 2.0)];
    let rods = rods.map(|(x, y, radius)| Ellipsoid::new([x, y, 0.0], [radius, radius, 1e6], ROD.into()).unwrap());
    Phantom::new(rods).project(&scan.build().unwrap()).unwrap().mapv(|sum| 100.0 + 10000.0 * (-sum).exp())
}

fn workspace(counts: &Array3<f32>, geometry: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.save("counts.npy", counts);
    workspace.save("flats.npy", &Array3::from_elem((5, counts.dim().1, 96), 10100.0));
    workspace.save("darks.npy", &Array3::from_elem((5, counts.dim().1, 96), 100.0));
    let data = "projections = 'counts.npy'\nflats = 'flats.npy'\ndarks = 'darks.npy'";
    workspace.write("scan.toml", &format!("version = 1\n[data]\n{data}\n[geometry]\n{geometry}"));
    workspace
}

fn kinds(json: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(json).unwrap();
    report["doubts"].as_array().unwrap().iter().map(|doubt| doubt["kind"].as_str().unwrap().into()).collect()
}

/// The volume, from a run that raises exactly these doubts.
#[track_caller]
fn reconstruct(workspace: &Workspace, flags: &str, doubts: &[&str]) -> Array3<f32> {
    let (json, said) = workspace.run(&format!("reconstruct scan.toml -o volume.h5 --overwrite --json {flags}"));
    assert_eq!(kinds(&json), doubts, "{flags}: {said}");
    workspace.load("volume.h5")
}

/// The mean about the axis, as a share of the truth.
fn middle(volume: &Array3<f32>) -> f32 {
    let half = volume.dim().2 / 2;
    volume.slice(s![0, half - 6..half + 6, half - 6..half + 6]).mean().unwrap() / ROD
}

#[track_caller]
fn assert_true_value(volume: &Array3<f32>, tolerance: f32) {
    assert!((middle(volume) - 1.0).abs() < tolerance, "the middle reads {} of the truth", middle(volume));
}

#[test]
fn bad_frames_are_left_out_named_and_recorded() {
    let mut counts = counts(half_turn().center(50.0), 36.0);
    let workspace = workspace(&counts, &format!("{HALF_TURN}\ncenter = 'auto'"));
    let truth = reconstruct(&workspace, "--strict --drop-views 0,70,120", &[]);
    counts.slice_mut(s![0, .., ..]).fill(101.0);
    counts.slice_mut(s![70, .., ..]).mapv_inplace(|count| 100.0 + 0.6 * (count - 100.0));
    counts.slice_mut(s![120, .., ..]).fill(10100.0);
    workspace.save("counts.npy", &counts);
    for (name, frame, level) in [("flats.npy", 1, 110.0), ("darks.npy", 4, 9000.0)] {
        let mut frames = workspace.load(name);
        frames.slice_mut(s![frame, .., ..]).fill(level);
        workspace.save(name, &frames);
    }
    assert_eq!(reconstruct(&workspace, "", &["views-left-out", "flats-left-out", "darks-left-out"]), truth);
    assert_true_value(&truth, 0.01);
    workspace.run("reconstruct --recipe volume.h5 -o again.npy");
    assert_eq!(workspace.load("again.npy"), truth);
    workspace.refuse("reconstruct scan.toml -o strict.npy --strict", "views 0,70,120 are left out");
    assert!(kinds(&workspace.run("info scan.toml --json").0).contains(&"odd-views".into()));
    workspace.run("reconstruct scan.toml -o kept.npy --keep-bad-frames --center 50 --views 1:180");
    assert!(difference(&workspace.load("kept.npy"), &truth) > 0.1);
}

#[test]
fn long_runs_of_bad_views_and_lone_extreme_flats_and_darks_are_told_from_the_good() {
    let sound = counts(half_turn(), 36.0);
    for (views, level, named) in [(170..180, 10100.0, "views 170:180 are"), (40..180, 101.0, "views 40:180 are")] {
        let mut counts = sound.clone();
        counts.slice_mut(s![views, .., ..]).fill(level);
        workspace(&counts, HALF_TURN).refuse("reconstruct scan.toml -o strict.npy --strict", named);
    }
    let workspace = workspace(&(sound.mapv(|count| 400.0 + 0.3 * (count - 100.0))), HALF_TURN);
    for (name, usual, odd) in [("flats.npy", 3400.0, 65535.0), ("darks.npy", 400.0, 0.0)] {
        workspace.save(name, &Array3::from_shape_fn((5, 2, 96), |(frame, ..)| if frame == 0 { odd } else { usual }));
    }
    assert_true_value(&reconstruct(&workspace, "", &["flats-left-out", "darks-left-out"]), 0.01);
    assert_eq!(kinds(&workspace.run("reconstruct --recipe volume.h5 -o again.npy --center 47.5 --json").0).len(), 2);
}

#[test]
fn a_dense_pin_hides_no_fault_and_the_inside_of_a_wide_sample_does_not_pass_for_air() {
    let pinned = |radius: f64, beam: f32| {
        let rods = [(0.0, radius, 0.002), (10.0, 3.0, 0.5)];
        let rods = rods.map(|(x, radius, value)| Ellipsoid::new([x, 0.0, 0.0], [radius, radius, 1e6], value).unwrap());
        let sums = Phantom::new(rods).project(&half_turn().build().unwrap()).unwrap();
        workspace(&sums.mapv(|sum| 100.0 + 10000.0 * beam * (-sum).exp()), HALF_TURN)
    };
    reconstruct(&pinned(36.0, 1.0), "", &[]);
    reconstruct(&pinned(56.0, 1.0), "", &["truncated"]);
    reconstruct(&pinned(36.0, 0.84), "", &["beam-differs"]);

    let inside = workspace(&Array3::from_elem((180, 2, 96), 6000.0), HALF_TURN);
    reconstruct(&inside, "--normalize air", &["air-assumed"]);
    reconstruct(&inside, "--extrapolate 8", &[]);
}

#[test]
fn a_solver_is_right_on_slices_that_lie_between_the_rows() {
    let tall = Scan::parallel(Detector::new(16, 96), Angle::evenly(180, Angle::degrees(180.0)));
    for slices in [1, 3] {
        let workspace =
            workspace(&counts(tall.clone(), 36.0), &format!("{HALF_TURN}\n[volume]\nshape = [{slices}, 96, 96]"));
        for algorithm in ["cgls", "os-sart"] {
            assert_true_value(&reconstruct(&workspace, &format!("--algorithm {algorithm}"), &[]), 0.02);
        }
    }
}

#[test]
fn chosen_views_keep_their_angles_and_lengths_can_be_converted() {
    let workspace = workspace(&counts(half_turn(), 36.0), &format!("{HALF_TURN}\nlength_unit = 'mm'"));
    let even = reconstruct(&workspace, "--views 0:180:2", &[]);
    assert_true_value(&even, 0.01);
    assert_eq!(reconstruct(&workspace, "--drop-views 1:180:2", &[]), even);
    assert!(difference(&reconstruct(&workspace, "--views 0:180:2 --output-unit cm", &[]), &(even * 10.0)) < 1e-4);
    workspace.refuse("reconstruct scan.toml -o none.npy --views 170:190", "180");
    workspace.refuse("info scan.toml --output-unit cm -o copy.toml", "--output-unit when reconstructing");
}

#[test]
fn a_drifting_beam_is_noticed_and_made_up_for() {
    let mut counts = counts(half_turn(), 36.0);
    let workspace = workspace(&counts, HALF_TURN);
    let truth = reconstruct(&workspace, "", &[]);
    workspace.refuse("reconstruct scan.toml -o none.npy --normalize monitor", "has none");
    let beam: Vec<f32> = (0..180).map(|view| 1.0 - view as f32 / 500.0).collect();
    for (mut view, share) in counts.outer_iter_mut().zip(&beam) {
        view.mapv_inplace(|count| 100.0 + share * (count - 100.0));
    }
    workspace.save("counts.npy", &counts);
    let scan_file = std::fs::read_to_string(workspace.path("scan.toml")).unwrap();
    workspace.write("scan.toml", &scan_file.replace("[data]", &format!("[data]\nmonitor = {beam:?}")));
    reconstruct(&workspace, "", &["beam-differs"]);
    for by in ["air", "0:8,90:96", "monitor"] {
        let found = reconstruct(&workspace, &format!("--normalize {by} --memory 2MiB"), &[]);
        assert!(difference(&found, &truth) < 1e-3, "{by}");
    }
}

#[test]
fn a_sample_wider_than_the_detector_is_noticed_and_continued() {
    let workspace = workspace(&counts(half_turn(), 72.0), HALF_TURN);
    assert!(middle(&reconstruct(&workspace, "", &["truncated"])) < 0.9);
    assert_true_value(&reconstruct(&workspace, "--extrapolate 1.5", &[]), 0.02);
    assert_true_value(&reconstruct(&workspace, "--extrapolate auto", &["width-estimated"]), 0.06);
    let solved = reconstruct(&workspace, "--extrapolate 1.5 --algorithm cgls", &[]);
    assert_eq!(solved.dim(), (2, 96, 96));
    assert_true_value(&solved, 0.02);
}

#[test]
fn a_solver_accounts_for_what_lies_outside_its_volume() {
    let workspace = workspace(&counts(half_turn(), 36.0), HALF_TURN);
    let boxed = reconstruct(&workspace, "--algorithm cgls --box 0:2,36:60,36:60", &[]);
    assert_true_value(&boxed, 0.02);
    assert_eq!(boxed[[0, 30, 48]], 0.0);

    let scan_file = std::fs::read_to_string(workspace.path("scan.toml")).unwrap();
    workspace.write("scan.toml", &format!("{scan_file}\n[volume]\nshape = [2, 24, 24]"));
    let small = reconstruct(&workspace, "--algorithm cgls", &[]);
    assert_true_value(&small, 0.02);
    workspace.save("start.npy", &small);
    reconstruct(&workspace, "--algorithm cgls --start start.npy", &["outside-volume"]);
}

#[test]
fn geometry_that_cannot_be_right_is_noticed() {
    let cone = Scan::cone(Detector::new(2, 96).pixel_size(2.0), Angle::evenly(180, Angle::degrees(360.0)));
    let counts = counts(cone.source_to_axis(120.0).source_to_detector(240.0), 36.0);
    let geometry = |step: f64| {
        format!(
            "beam = 'cone'\npixel_size = 2\nsource_to_axis = 120\nsource_to_detector = 240\nangles = {{ start = 0, step = {step} }}"
        )
    };
    let (right, reversed) = (workspace(&counts, &geometry(2.0)), workspace(&counts, &geometry(-2.0)));
    reconstruct(&reversed, "", &["turns-the-other-way"]);
    assert!(difference(&reconstruct(&reversed, "--reverse-rotation", &[]), &reconstruct(&right, "", &[])) < 1e-4);
    reconstruct(&right, "--center 44", &["axis-differs"]);

    let doubts =
        |workspace: &Workspace, flags: &str| kinds(&workspace.run(&format!("info scan.toml --json {flags}")).0);
    assert!(doubts(&right, "--pixel-size 200").contains(&"source-inside-volume".into()));
    right.write(
        "scan.toml",
        &format!("version = 1\n[geometry]\nbeam = 'parallel'\ndetector_shape = [2, 9]\nangles = {:?}", [5; 9]),
    );
    assert_eq!(doubts(&right, ""), ["angles-all-alike"]);
}
