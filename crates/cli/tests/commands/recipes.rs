//! Flags, recipe files and records as views of the same settings.

use radonite::io::read_record;
use radonite::ndarray::Array3;
use serde_json::json;

use crate::workspace::{SCAN_FILE, Workspace, difference};

#[test]
fn every_format_with_a_record_gives_its_volume_again() {
    let workspace = Workspace::new();
    let flags = "--center auto --filter hann --cutoff 0.9 --bin 1,2 --rings --zingers 0.3 --box 0:6,2:18,1:19 \
                 --slices 1:4 --detector-roll 1.5 --pixel-size 0.3 --beam-hardening 1,0.1 --precision exact";
    workspace.run(&format!("reconstruct scan.toml -o truth.npy {flags} --preview a.png"));
    for name in ["a.h5", "a.tif", "a.zarr", "a.vol", "a/z_##.tif"] {
        workspace.run(&format!("reconstruct scan.toml -o {name} {flags}"));
    }
    for name in ["a.h5", "a.tif", "a.zarr", "a.vol", "a/z_##.tif", "a", "a/z_01.tif", "a.png"] {
        let (_, notes) = workspace.run(&format!("reconstruct --recipe {name} -o again.npy --overwrite"));
        assert!(notes.contains("where the recorded run found it") && !notes.contains("changed"), "{notes}");
        assert_eq!(workspace.load("again.npy"), workspace.load("truth.npy"), "{name}");
    }
    workspace.refuse("reconstruct --recipe truth.npy -o b.npy", "no place for a record");
}

#[test]
fn the_record_holds_the_geometry_the_input_the_date_and_the_doubts() {
    let workspace = Workspace::new();
    workspace.write("other.toml", &SCAN_FILE.replace("21.0", "20.0").replace("step = 2", "step = 1"));
    let [one, other] = ["scan", "other"].map(|name| {
        workspace.run(&format!("reconstruct {name}.toml -o {name}.h5"));
        read_record(&workspace.path(&format!("{name}.h5"))).unwrap()
    });
    assert_eq!([&one["scan"]["geometry"]["center"], &other["scan"]["geometry"]["center"]], [21.0, 20.0]);
    assert_eq!(one["input"]["path"], json!(workspace.path("scan.toml").canonicalize().unwrap()));
    assert_ne!(one["input"]["fingerprints"]["geometry"], other["input"]["fingerprints"]["geometry"]);
    assert!(one["date"].as_str().unwrap() > "2025" && one["recipe"]["filter"] == "ramp", "{one}");
    assert!(
        one["doubts"] == json!([]) && other["doubts"][0]["message"].as_str().unwrap().contains("needs 180.0°"),
        "{other}"
    );
}

#[test]
fn a_record_keeps_its_geometry_and_tells_of_files_that_have_changed() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o a.h5");
    workspace.write("scan.toml", &SCAN_FILE.replace("21.0", "18.0"));
    assert!(workspace.run("reconstruct --recipe a.h5 -o b.h5").1.contains("another geometry than the record"));
    assert_eq!(workspace.load("b.h5"), workspace.load("a.h5"));
    workspace.run("reconstruct scan.toml --recipe a.h5 -o c.h5");
    assert!(difference(&workspace.load("c.h5"), &workspace.load("a.h5")) > 0.1);
    workspace.save("counts.npy", &(workspace.load("counts.npy") * 0.9));
    assert!(workspace.run("reconstruct --recipe a.h5 -o d.h5").1.contains("changed since the record was made"));
}

#[test]
fn a_recipe_file_means_what_the_flags_do_and_gives_way_to_them() {
    let workspace = Workspace::new();
    let run = |flags: &str| {
        let (_, notes) = workspace.run(&format!("reconstruct -o a.npy --overwrite {flags}"));
        (workspace.load("a.npy"), notes)
    };
    workspace.save("start.npy", &Array3::from_elem((6, 40, 40), 0.01));
    workspace.save("weights.npy", &Array3::from_shape_fn((90, 6, 40), |(view, ..)| (view % 3) as f32));
    std::fs::create_dir(workspace.path("recipes")).unwrap();
    let recipe = "\u{feff}version = 1\r\ninput = '../scan.toml'\r\nalgorithm = 'sirt'\r\niterations = 2\r\n\
                  relaxation = 1.5\r\nfield-of-view = true\r\nstart = '../start.npy'\r\nweights = '../weights.npy'\r\n";
    workspace.write("recipes/r.toml", recipe);
    let parts = ["--relaxation 1.5", "--field-of-view", "--start start.npy", "--weights weights.npy"];
    let typed = |parts: &[&str]| run(&format!("scan.toml --algorithm sirt --iterations 2 {}", parts.join(" "))).0;
    assert_eq!(run("--recipe recipes/r.toml").0, typed(&parts));
    for left_out in parts {
        let name = left_out[2..].split(' ').next().unwrap();
        let without = run(&format!("--recipe recipes/r.toml --unset {name}")).0;
        assert_eq!(without, typed(&parts.map(|part| if part == left_out { "" } else { part })));
        assert!(difference(&without, &typed(&parts)) > 1e-4, "{name}");
    }
    let (by_fbp, notes) = run("--recipe recipes/r.toml --algorithm fbp");
    assert!(
        by_fbp == run("scan.toml --field-of-view").0 && notes.contains("--iterations, which is left out"),
        "{notes}"
    );
}

#[test]
fn a_faulty_recipe_names_its_fault() {
    let workspace = Workspace::new();
    for (text, cause) in [
        ("filter = 'hann'", "version = 1"),
        ("version = 2", "version 2"),
        ("version = 1\nfiltre = 'hann'", "no setting `filtre`"),
        ("version = 1\nfilter = 'gauss'", "shepp-logan"),
        ("version = 1\ncutoff = '0,5'", "`cutoff`"),
        ("version = 1\niterations = 3", "no use for --iterations"),
        ("version = 1\nbin = [1, 2, 3]", "`bin`"),
        ("version = 1\nring-width = 2\nring_width = 2", "twice"),
        (SCAN_FILE, "is a scan file"),
    ] {
        workspace.write("r.toml", text);
        workspace.refuse("reconstruct scan.toml --recipe r.toml -o a.npy", cause);
    }
    workspace.write("r.toml", "version = 1");
    workspace.refuse("reconstruct --recipe r.toml -o a.npy", "give INPUT");
}

#[test]
fn the_detectors_tilt_and_yaw_mean_what_the_scan_files_keys_do() {
    let workspace = Workspace::new();
    workspace.write("leaning.toml", &format!("{SCAN_FILE}detector_tilt = 8\ndetector_yaw = -12"));
    for (name, input) in
        [("a", "scan.toml --detector-tilt 8 --detector-yaw -12"), ("b", "leaning.toml"), ("c", "scan.toml")]
    {
        workspace.run(&format!("reconstruct {input} -o {name}.npy"));
    }
    assert_eq!(workspace.load("a.npy"), workspace.load("b.npy"));
    assert!(difference(&workspace.load("a.npy"), &workspace.load("c.npy")) > 0.01);
}
