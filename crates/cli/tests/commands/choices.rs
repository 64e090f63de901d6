//! Settings that come from the data, sweeps, and the forms of outputs.

use radonite::io::read_record;
use radonite::ndarray::s;
use radonite::{Angle, Detector, Ellipsoid, Phantom, Scan};
use serde_json::Value;

use crate::workspace::{AS_CONE, ATTENUATION, Workspace, difference};

fn json(workspace: &Workspace, arguments: &str) -> Value {
    serde_json::from_str(&workspace.run(&format!("{arguments} --json")).0).unwrap()
}

#[test]
fn an_automatic_range_holds_the_sample_and_a_narrow_one_is_warned_of() {
    let workspace = Workspace::new();
    let facts = json(&workspace, "reconstruct scan.toml -o auto.tif --bits 16 --range auto");
    assert!((1.0..1.3).contains(&(facts["range"][1].as_f64().unwrap() / f64::from(ATTENUATION))), "{facts}");
    assert!(
        facts["doubts"] == Value::Array(Vec::new())
            && read_record(&workspace.path("auto.tif")).unwrap()["recipe"]["range"] == facts["range"]
    );

    workspace.run("reconstruct scan.toml -o floats.npy");
    let above = workspace.load("floats.npy").iter().filter(|&&value| value > 0.04 + 0.52 / 255.0).count();
    let facts = json(&workspace, "reconstruct scan.toml -o narrow.tif --bits 8 --range -1:0.04 --strict");
    assert_eq!((&facts["clipped"][1], &facts["doubts"][0]["kind"]), (&above.into(), &"clipped".into()));
}

#[test]
fn cupping_is_fitted_away() {
    let workspace = Workspace::new();
    let scan = Scan::parallel(Detector::new(4, 128), Angle::evenly(180, Angle::degrees(180.0))).build().unwrap();
    let parts = [([0.0, 50.0], 1.0), ([25.0, 8.0], -1.0)]
        .map(|([x, radius], value)| Ellipsoid::new([x, 0.0, 0.0], [radius, radius, 1e4], value).unwrap());
    // Two energies, of which one is absorbed three times as strongly.
    let mut hardened = Phantom::new(parts)
        .project(&scan)
        .unwrap()
        .mapv(|length| -(0.5 * (-0.008 * length).exp() + 0.5 * (-0.024 * length).exp()).ln());
    radonite::add_poisson_noise(hardened.view_mut(), 1e5, 1).unwrap();
    workspace.save("hard.npy", &hardened);
    workspace.write("hard.toml", "version = 1\n[data]\nprojections = 'hard.npy'\nvalues = 'line-integrals'\n[geometry]\nbeam = 'parallel'\nangles = { start = 0, step = 1 }");
    let cupping = |flags: &str| {
        let facts = json(&workspace, &format!("reconstruct hard.toml -o v.h5 --overwrite {flags}"));
        let volume = workspace.load("v.h5");
        let [middle, rim] =
            [s![.., 58..70, 58..70], s![.., 58..70, 17..20]].map(|part| volume.slice(part).mean().unwrap());
        (1.0 - middle / rim, rim, facts)
    };
    let ((before, ..), (after, rim, facts)) = (cupping(""), cupping("--beam-hardening auto"));
    assert!(
        before > 0.13 && after.abs() < 0.01 && (rim / 0.016 - 1.0).abs() < 0.03,
        "{before} to {after}, at {rim}: {facts}"
    );
    assert!(read_record(&workspace.path("v.h5")).unwrap()["recipe"]["beam_hardening"][1].as_f64() > Some(0.1));
    workspace.refuse("reconstruct hard.toml -o w.h5 --beam-hardening auto,1", "--beam-hardening");
}

#[test]
fn a_region_is_that_part_of_the_whole_and_lies_where_it_did() {
    let workspace = Workspace::new();
    for flags in ["", AS_CONE, "--algorithm fourier", "--algorithm sirt --iterations 3"] {
        workspace.run(&format!("reconstruct scan.toml -o whole.npy --overwrite {flags}"));
        workspace.run(&format!("reconstruct scan.toml -o part.h5 --overwrite --slices 1:4 --region 10:30,24: {flags}"));
        let truth = workspace.load("whole.npy").slice(s![1..4, 10..30, 24..]).to_owned();
        assert!(
            difference(&workspace.load("part.h5"), &truth) < if flags.contains("fourier") { 0.02 } else { 1e-4 },
            "{flags}"
        );
    }
    assert_eq!(read_record(&workspace.path("part.h5")).unwrap()["center_xyz"], serde_json::json!([6.0, 0.0, -0.25]));
    workspace.refuse("reconstruct scan.toml -o v.npy --region 10:99,:", "10:99");
}

#[test]
fn slices_take_their_numbers_in_the_volume_on_request() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o z/z_##.tif --slices 3:5 --number-in-volume");
    assert_eq!(
        ["z/z_00.tif", "z/z_03.tif", "z/z_04.tif"].map(|name| workspace.path(name).exists()),
        [false, true, true]
    );
    workspace.refuse("reconstruct scan.toml -o v.tif --number-in-volume", "numbered files");
    workspace.refuse("reconstruct scan.toml -o v.tif --pyramid", ".zarr");
}

#[test]
fn a_sweep_has_the_slices_of_single_runs_and_finds_the_centre() {
    let workspace = Workspace::new();
    let facts = json(&workspace, "sweep scan.toml --vary center=19:23:0.5 -o sheet.png");
    assert_eq!(
        (facts["sharpest"].as_f64(), facts["scores"][4].as_f64(), facts["doubts"].as_array().unwrap().len()),
        (Some(21.0), Some(100.0), 0)
    );
    assert_eq!(
        json(&workspace, "sweep scan.toml --vary center=17:20:1 -o end.png")["doubts"][0]["kind"],
        "sweep-at-end"
    );
    for (vary, flag) in [
        ("beam-hardening=0,0.3", "--beam-hardening 1,0.3"),
        ("cutoff=1,0.5", "--cutoff 0.5"),
        ("ring_width=2,3", "--rings --ring-width 3"),
    ] {
        workspace.run(&format!(
            "sweep scan.toml --vary {vary} --slice 2 --region 5:25,: --zingers 0.5 -o stack.tif --overwrite"
        ));
        workspace.run(&format!(
            "reconstruct scan.toml {flag} --slices 2:3 --region 5:25,: --zingers 0.5 -o one.tif --overwrite"
        ));
        assert_eq!(workspace.load("stack.tif").slice(s![1.., .., ..]), workspace.load("one.tif"), "{vary}");
    }
    workspace.refuse("sweep scan.toml --vary filter=1,2 -o s.png", "--filter");
    workspace.refuse("sweep scan.toml --vary center=1:1e9:1 -o s.png", "at most");
    workspace.refuse("sweep scan.toml --vary center=20,21 --center 21 -o s.png", "no use");
}

#[test]
fn a_scan_draws_itself() {
    let workspace = Workspace::new();
    workspace.run("info scan.toml --draw scan.svg");
    let picture = std::fs::read_to_string(workspace.path("scan.svg")).unwrap();
    assert!(picture.contains("90 views of 6 × 40 pixels") && !picture.contains("NaN"), "{picture}");
}

#[test]
fn two_materials_are_not_taken_for_hardening() {
    let workspace = Workspace::new();
    let scan = Scan::parallel(Detector::new(1, 64), Angle::evenly(90, Angle::degrees(180.0))).build().unwrap();
    let parts = [(26.0, 0.02), (16.0, 0.006)].map(|(radius, value)| Ellipsoid::ball([0.0; 3], radius, value).unwrap());
    workspace.save("core.npy", &Phantom::new(parts).project(&scan).unwrap());
    workspace.write("core.toml", "version = 1\n[data]\nprojections = 'core.npy'\nvalues = 'line-integrals'\n[geometry]\nbeam = 'parallel'\nangles = { start = 0, step = 2 }");
    workspace.refuse("reconstruct core.toml -o v.npy --beam-hardening auto", "no one material");
}
