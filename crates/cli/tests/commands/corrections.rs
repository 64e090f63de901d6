use radonite::ndarray::{Array3, s};
use radonite::{Angle, Detector, Ellipsoid, Phantom, Scan};
use serde_json::Value;

use crate::workspace::{ATTENUATION, SCAN_FILE, Workspace, difference};

#[test]
fn each_correction_and_override_changes_the_result() {
    let workspace = Workspace::new();
    let mut counts = workspace.load("counts.npy");
    counts[[9, 2, 20]] = 5000.0;
    counts.slice_mut(s![.., .., 26]).mapv_inplace(|count| 0.9 * count);
    workspace.save("counts.npy", &counts);
    workspace.run("reconstruct scan.toml -o plain.npy");
    for flags in [
        "--rings",
        "--zingers 0.5",
        "--beam-hardening 1,-0.2",
        "--paganin 100 --energy 20 --propagation-distance 0.01 --length-unit um",
        "--central-row 3.5",
        "--detector-roll -3",
        "--pixel-size 0.4",
    ] {
        workspace.run(&format!("reconstruct scan.toml -o other.npy --overwrite {flags}"));
        assert!(difference(&workspace.load("other.npy"), &workspace.load("plain.npy")) > 0.01, "{flags}");
    }
}

#[test]
fn binning_and_cropping_carry_the_geometry_along() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o a.npy --bin 2 --crop-columns 3: --crop-rows 1:5");
    let volume = workspace.load("a.npy");
    assert_eq!(volume.dim(), (2, 18, 18));
    let centroid = volume.indexed_iter().map(|((_, _, x), value)| (x as f32 - 8.5) * value).sum::<f32>() / volume.sum();
    assert!((volume[[0, 9, 9]] / ATTENUATION - 1.0).abs() < 0.02 && (centroid - 1.0).abs() < 0.05, "{centroid}");
}

#[test]
fn interpolated_flats_follow_a_fading_beam() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o steady.npy");
    let mut counts = workspace.load("counts.npy");
    counts
        .indexed_iter_mut()
        .for_each(|((view, ..), count)| *count = 100.0 + (*count - 100.0) * (1.0 - view as f32 / 180.0));
    workspace.save("counts.npy", &counts);
    workspace.save("first.npy", &Array3::from_elem((1, 6, 40), 1100.0));
    workspace.save("last.npy", &Array3::from_elem((1, 6, 40), 600.0));
    workspace.write("scan.toml", &SCAN_FILE.replace("1100", "['first.npy', 'last.npy']\nflat_positions = [0, 90]"));
    workspace.run("reconstruct scan.toml -o fading.npy --interpolate-flats");
    assert!(difference(&workspace.load("fading.npy"), &workspace.load("steady.npy")) < 1e-4);
}

#[test]
fn integers_span_the_range_and_the_options_are_recorded() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o a.tif --bits 8 --range -0.05:0.15 --filter hann --rings --memory 1GiB");
    assert!((workspace.load("a.tif")[[3, 20, 22]] - ATTENUATION).abs() < 2.0 * 0.2 / 255.0);
    let text = String::from_utf8_lossy(&std::fs::read(workspace.path("a.tif")).unwrap()).into_owned();
    assert!(
        [r#"["filter","hann"]"#, r#"["rings","true"]"#, r#"["input","scan.toml"]"#]
            .iter()
            .all(|pair| text.contains(pair))
    );
    assert!(!text.contains("1GiB"));
    assert!(workspace.run("reconstruct scan.toml -o a.npy --bits 8 --range 0:1").1.contains("no place for --range"));
}

#[test]
fn the_axis_is_found_and_the_sweep_is_sharpest_there() {
    let workspace = Workspace::new();
    let scan = Scan::parallel(Detector::new(2, 128).pixel_size(0.5), Angle::evenly(90, Angle::degrees(180.0)));
    let balls = [([3.0, -2.0, 0.0], 18.0), ([8.0, 5.0, 0.0], 3.0)]
        .map(|(at, radius)| Ellipsoid::ball(at, radius, 0.03).unwrap());
    let counts = Phantom::new(balls)
        .project(&scan.center(70.5).build().unwrap())
        .unwrap()
        .mapv(|sum| 100.0 + 1000.0 * (-sum).exp());
    workspace.save("counts.npy", &counts);
    let found: Value = serde_json::from_str(&workspace.run("center scan.toml --json --sweep sheet.png").0).unwrap();
    assert!((found["center"].as_f64().unwrap() - 70.5).abs() < 0.15 && found["sharpest"] == 70.5, "{found}");
    assert!(workspace.load("sheet.png").len() > 13 * 128 * 128);
    assert!(
        workspace.run("center scan.toml --sweep other.png --trials 68.5:71.5:1").0.contains("sharpest       70.50")
    );

    assert!(workspace.run("reconstruct scan.toml -o found.npy --center auto").1.contains("found at column 70."));
    assert!(!workspace.run("reconstruct scan.toml -o told.npy --center 70.5").1.contains("center: found"));
    assert!(difference(&workspace.load("found.npy"), &workspace.load("told.npy")) < 0.1);
}

#[test]
fn info_writes_a_scan_file_with_the_overrides() {
    let workspace = Workspace::new();
    assert!(workspace.run("info scan.toml -o edited.toml --center 19.5 --length-unit mm").0.contains("0.5 mm"));
    let info: Value = serde_json::from_str(&workspace.run("info edited.toml --json").0).unwrap();
    assert!(info["center"] == 19.5 && info["length_unit"] == "mm", "{info}");
    workspace.refuse("info scan.toml -o edited.toml", "--overwrite");
}

#[test]
fn impossible_corrections_name_their_cause() {
    let workspace = Workspace::new();
    for (flags, cause) in [
        ("--paganin 100", "--energy"),
        ("--energy 20", "--paganin"),
        ("--paganin 100 --energy 20 --propagation-distance 1", "--length-unit"),
        ("--interpolate-flats", "two or more groups"),
        ("--bin 7", "binning"),
        ("--crop-columns 5:41", "0:40"),
        ("--bits 16", "--range"),
        ("--bits 12 --range 0:1", "8 or 16"),
        ("--memory lots", "2GiB"),
        ("--memory 20KiB", "(--memory) for even one slice at a time: it needs"),
        ("--gpu-memory 1GiB", "without a GPU"),
    ] {
        workspace.refuse(&format!("reconstruct scan.toml -o a.npy {flags}"), cause);
    }
    workspace.refuse("center scan.toml --center 3", "--sweep");
    workspace.refuse("center scan.toml --sweep a.png --trials 1:9:0", "STEP");
    workspace.write("scan.toml", &SCAN_FILE.replace("1100", "90"));
    workspace.refuse("reconstruct scan.toml -o a.npy", "not brighter than the dark");
}

#[test]
fn one_number_bins_only_the_columns_of_a_single_row() {
    let workspace = Workspace::new();
    workspace.refuse("reconstruct scan.toml -o a.npy --crop-rows 3:4 --bin 2,2", "binning of the rows");
    workspace.run("reconstruct scan.toml -o a.npy --crop-rows 3:4 --bin 2");
    workspace.run("reconstruct scan.toml -o b.npy --crop-rows 3:4 --bin 1,2");
    assert_eq!(workspace.load("a.npy"), workspace.load("b.npy"));
}
