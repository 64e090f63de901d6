use radonite::io::{IfExists, Input, Output};
use radonite::ndarray::{Array3, s};
use radonite::{Angle, Detector, Scan};

use crate::workspace::{AS_CONE, ATTENUATION, SCAN_FILE, Workspace, difference};

#[test]
fn counts_become_attenuation_in_every_format() {
    let workspace = Workspace::new();
    let (_, notes) = workspace.run("reconstruct scan.toml -o a.npy --preview a.png");
    assert!(notes.contains("device: CPU") && notes.contains("not a GPU") && notes.contains("repaired 1 "), "{notes}");
    let volume = workspace.load("a.npy");
    assert!((volume.slice(s![.., 16..24, 18..26]).mean().unwrap() / ATTENUATION - 1.0).abs() < 0.01);
    assert_eq!(workspace.load("a.png").dim(), (1, 40, 40));
    workspace.run("reconstruct scan.toml -o a.tif");
    assert_eq!(workspace.load("a.tif"), volume);
}

#[test]
fn slices_and_center_mean_what_the_scan_file_means() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o whole.npy");
    workspace.write("other.toml", &SCAN_FILE.replace("21.0", "5.0"));
    workspace.run("reconstruct other.toml -o part.npy --center 21 --slices 4:");
    let difference = workspace.load("part.npy") - workspace.load("whole.npy").slice(s![4.., .., ..]);
    assert!(difference.iter().all(|value| value.abs() < 1e-6));
}

#[test]
fn each_filter_flag_changes_the_result() {
    let workspace = Workspace::new();
    workspace.write("scan.toml", &SCAN_FILE.replace("1100", "1200"));
    workspace.run("reconstruct scan.toml -o plain.npy");
    for flag in ["--filter hann", "--cutoff 0.5", "--padding zero"] {
        workspace.run(&format!("reconstruct scan.toml -o other.npy --overwrite {flag}"));
        assert_ne!(workspace.load("other.npy"), workspace.load("plain.npy"), "{flag}");
    }
}

#[test]
fn bad_requests_name_their_cause_and_write_nothing() {
    let workspace = Workspace::new();
    workspace.write("earlier.npy", "");
    for (arguments, cause) in [
        ("missing.toml -o a.npy", "missing.toml"),
        ("scan.toml -o earlier.npy", "--overwrite"),
        ("scan.toml -o counts.npy --overwrite", "counts.npy: is an input"),
        ("scan.toml -o a.npy --center 500", "off the detector"),
        ("scan.toml -o a.npy --crop-columns 25:", "off the detector"),
        ("scan.toml -o a.jpg", ".npy"),
        ("scan.toml -o a.npy --preview b.npy", ".png"),
        ("scan.toml -o a.npy --device cuda", "CUDA device 0"),
        ("scan.toml -o a.npy --device tpu", "cuda:N"),
        ("scan.toml -o a.npy --threads 0", "threads"),
        ("scan.toml -o a.npy --slices 4:9", "0:6"),
        ("scan.toml -o a.npy --slices 4", "FIRST:END"),
        ("scan.toml -o a.npy --center nan", "center"),
        ("scan.toml -o a.npy --cutoff 2", "cutoff"),
        ("scan.toml -o a.npy --filter gauss", "shepp-logan"),
    ] {
        workspace.refuse(&format!("reconstruct {arguments}"), cause);
    }
}

#[test]
fn fourier_and_the_modes_of_fbp_keep_their_meaning_in_slabs() {
    let workspace = Workspace::new();
    workspace.write("turn.toml", &SCAN_FILE.replace("step = 2", "step = 4"));
    let run = |flags: &str| {
        workspace.run(&format!("reconstruct {flags} -o a.npy --overwrite"));
        workspace.load("a.npy")
    };
    for (input, flags, memory) in [
        ("scan.toml", "--algorithm fourier", 1000),
        ("scan.toml", "--interpolation nearest", 1150),
        ("scan.toml", "--interpolation oversampled-nearest", 1150),
        ("scan.toml", "--field-of-view", 150),
        ("scan.toml", "--row-center-shifts -1,0,0.5,1,2,3", 150),
        ("turn.toml", "--half-acquisition on", 150),
    ] {
        let whole = run(&format!("{input} {flags}"));
        assert!(difference(&whole, &run(input)) > 1e-4, "{flags}");
        assert!(
            difference(&run(&format!("{input} {flags} --memory {}KiB --device cpu,cpu", 2 * memory)), &whole) < 1e-5,
            "{flags}"
        );
    }
    // Single voxels of so small a ball ring by a hundredth.
    let mean = run("scan.toml --algorithm fourier").slice(s![.., 16..24, 18..26]).mean().unwrap();
    assert!((mean / ATTENUATION - 1.0).abs() < 0.002, "{mean}");
    assert_eq!(run("scan.toml --field-of-view")[[3, 0, 0]], 0.0);
    workspace.refuse(&format!("reconstruct scan.toml -o b.npy --algorithm fourier {AS_CONE}"), "parallel beam");
    workspace
        .refuse("reconstruct scan.toml -o b.npy --algorithm fourier --field-of-view", "no use for --field-of-view");
}

#[test]
fn a_box_or_a_mask_keeps_its_own_voxels_in_any_slab() {
    let workspace = Workspace::new();
    let run = |flags: &str| {
        workspace.run(&format!("reconstruct scan.toml -o a.npy --overwrite --device cpu,cpu {flags}"));
        workspace.load("a.npy")
    };
    let mut mask = Array3::zeros((6, 40, 40));
    mask.slice_mut(s![1..4, 10..25, 18..30]).fill(1.0);
    workspace.save("mask.npy", &mask);
    let thresholded = Output::new(workspace.path("mask.tif"), IfExists::Refuse).unwrap().integers(8, [0.4, 0.6]);
    thresholded.unwrap().write(mask.view(), [1.0; 3]).unwrap();
    let truth = run("") * &mask;
    for flags in ["--box 1:4,10:25,18:30", "--mask mask.npy", "--mask mask.tif"] {
        assert!(difference(&run(flags), &truth) < 1e-5, "{flags}");
        assert!(difference(&run(&format!("{flags} --slices 3:")), &truth.slice(s![3.., .., ..]).to_owned()) < 1e-5);
    }
    mask[[5, 1, 2]] = f32::NAN;
    workspace.save("spoilt.npy", &mask);
    for (flags, cause) in [
        ("--box 1:7,0:9,0:9", "0:6"),
        ("--box 1:4,0:9", "three ranges"),
        ("--mask spoilt.npy", "NaN"),
        ("--mask mask.npy --bin 2", "must be [3, 20, 20]"),
        ("--mask mask.npy --field-of-view", "cannot be used with"),
    ] {
        workspace.refuse(&format!("reconstruct scan.toml -o b.npy {flags}"), cause);
    }
}

#[test]
fn gridding_row_centres_and_row_norms_reach_their_algorithms() {
    let workspace = Workspace::new();
    let run = |flags: &str| {
        workspace.run(&format!("reconstruct scan.toml -o a.npy --overwrite --algorithm {flags}"));
        workspace.load("a.npy")
    };
    for flags in ["--gridding hamming-sinc", "--oversampling 1.125", "--kernel-width 4", "--table-length 16"] {
        let change = difference(&run(&format!("fourier {flags}")), &run("fourier"));
        assert!((1e-4..0.05).contains(&change), "{flags}: {change}");
        let flag = flags.split(' ').next().unwrap();
        workspace.refuse(&format!("reconstruct scan.toml -o b.npy {flags}"), &format!("no use for {flag}"));
    }
    workspace.refuse("reconstruct scan.toml -o b.npy --algorithm fourier --kernel-width 40", "width");
    for algorithm in ["fbp", "fourier"] {
        let [shifted, truth] = ["--center 19 --row-center-shifts 2,2,2,2,2,2", ""]
            .map(|flags| run(&format!("{algorithm} {flags}")).slice_move(s![.., 8..32, 8..32]));
        assert!(difference(&shifted, &truth) < 0.01, "{algorithm}");
    }
    workspace.refuse("reconstruct scan.toml -o b.npy --row-center-shifts 1,2", "one value per row");
    let by_norms = run("os-sart --row-normalized");
    assert!(difference(&by_norms, &run("os-sart")) > 1e-4);
    assert!((by_norms.slice(s![.., 16..24, 18..26]).mean().unwrap() / ATTENUATION - 1.0).abs() < 0.01);
}

#[test]
fn a_scan_file_describes_a_helix_and_a_laminography() {
    let workspace = Workspace::new();
    workspace.write("helix.toml", &format!("{SCAN_FILE}rise_per_turn = 8\ntilt = 20"));
    workspace.run("info helix.toml -o again.toml");
    let scan =
        Scan::parallel(Detector::new(6, 40).pixel_size(0.5), (0..90).map(|view| Angle::degrees(f64::from(2 * view))));
    let scan = scan.center(21.0).rise_per_turn(8.0).tilt(Angle::degrees(20.0)).build().unwrap();
    assert_eq!(Input::open(workspace.path("again.toml")).unwrap().scan().unwrap(), scan);
    workspace.refuse("reconstruct helix.toml -o a.npy", "FBP cannot invert");
}

#[test]
fn a_faulty_setting_is_refused_before_the_axis_is_sought() {
    let workspace = Workspace::new();
    // The search fails on an even picture, so any other message comes from before it.
    workspace.save("counts.npy", &workspace.load("counts.npy").mapv(|_| 500.0));
    for (flags, cause) in [
        ("", "nothing to match"),
        ("--slices 4:9", "0:6"),
        ("--iterations 3", "no use for"),
        ("--bin 0", "binning"),
        ("--algorithm cgls --tolerance nan", "--tolerance"),
        ("--algorithm tv --tv-strength inf", "--tv-strength"),
        ("--algorithm os-sart --subsets 0", "--subsets"),
        ("--algorithm sirt --supersampling 0", "--supersampling"),
        ("--algorithm mlem --max -1", "--max"),
    ] {
        workspace.refuse(&format!("reconstruct scan.toml -o a.npy --center auto {flags}"), cause);
    }
}

#[test]
fn a_picture_alone_takes_one_slice() {
    let workspace = Workspace::new();
    workspace.run("reconstruct scan.toml -o a.npy --preview a.png --slices 1:");
    assert!(workspace.run("reconstruct scan.toml -o b.png --slices 1:").0.contains("1 × 40 × 40"));
    assert!(difference(&workspace.load("b.png"), &workspace.load("a.png")) < 0.005);
}

#[test]
fn a_unit_that_renames_the_lengths_of_the_input_is_pointed_out() {
    let workspace = Workspace::new();
    workspace.write("scan.toml", &format!("{SCAN_FILE}length_unit = 'mm'"));
    let warns = |flags: &str| workspace.run(&format!("info scan.toml {flags}")).1.contains("does not convert");
    assert!(warns("--length-unit um") && !warns("--length-unit mm") && !warns("--length-unit um --pixel-size 500"));
}
