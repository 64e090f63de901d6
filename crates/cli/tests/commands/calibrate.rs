use radonite::{Angle, Detector, Phantom, Scan};
use serde_json::Value;

use crate::workspace::Workspace;

const FILE: &str = "version = 1\n[data]\nprojections = 'foam.npy'\nvalues = 'line-integrals'\n\
    [geometry]\nbeam = 'parallel'\nangles = { start = 0, step = 3 }\n";

#[test]
fn jitter_is_warned_of_and_the_calibrated_file_mends_it() {
    let (workspace, foam) = (Workspace::new(), Phantom::foam(20.0, 40, 1).unwrap());
    let shifts = |turns: f64| (0..120).map(move |view| 2.0 * (turns * f64::from(view % 60).powi(2)).sin());
    let scan = Scan::parallel(Detector::new(56, 56), Angle::evenly(120, Angle::degrees(360.0)));
    let shaken = scan.clone().center_shifts(shifts(1.0)).central_row_shifts(shifts(2.0)).build().unwrap();
    workspace.save("foam.npy", &foam.project(&shaken).unwrap());
    workspace.write("foam.toml", FILE);
    assert!(workspace.run("reconstruct foam.toml -o before.npy").1.contains("--per-view"));

    let found: Value =
        serde_json::from_str(&workspace.run("calibrate foam.toml --per-view -o found.toml --json").0).unwrap();
    assert!(found["errors"]["detector_yaw"].is_null() && found["mismatch"]["after"].as_f64() < Some(0.2), "{found}");
    let text = std::fs::read_to_string(workspace.path("found.toml")).unwrap();
    assert!(text.contains("center_shifts = [") && text.contains("central_row_shifts = ["), "{text}");
    assert!(!workspace.run("reconstruct found.toml -o after.npy").1.contains("warning"));
    let truth = foam.sample(&shaken.default_grid()).unwrap();
    let [before, after] = ["before.npy", "after.npy"].map(|name| (workspace.load(name) - &truth).pow2().sum());
    assert!(after < 0.5 * before, "{before} to {after}");
    workspace.refuse("calibrate foam.toml -o found.toml", "exists");
}

#[test]
fn views_with_nothing_in_them_are_refused() {
    let workspace = Workspace::new();
    workspace.save("foam.npy", &radonite::ndarray::Array3::zeros([120, 8, 32]));
    workspace.write("foam.toml", FILE);
    workspace.refuse("calibrate foam.toml -o found.toml", "no detail");
}
