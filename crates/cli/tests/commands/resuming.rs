//! Partial outputs as the first release leaves them, which every later one must resume. The manifests never change.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use radonite::io::{IfExists, Output};
use radonite::ndarray::s;

use crate::workspace::{Workspace, difference};

const KEPT: f32 = 7.0;

/// Leaves `a.npy.partial` with its first slice finished, behind a longer header than a new run would write.
fn interrupted(manifest: &str, [slices, height, width]: [usize; 3]) -> Workspace {
    let workspace = Workspace::new();
    let counts = File::options().write(true).open(workspace.path("counts.npy")).unwrap();
    counts.set_modified(UNIX_EPOCH + Duration::from_secs(1_700_000_000)).unwrap();
    fs::create_dir_all(workspace.path("a.npy.partial/finished")).unwrap();
    workspace.write("a.npy.partial/finished/0-1", "");
    let folder = workspace.path("").canonicalize().unwrap();
    workspace.write("a.npy.partial/radonite-job.json", &manifest.replace("FOLDER", folder.to_str().unwrap()));
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({slices}, {height}, {width})}}");
    let voxels = KEPT.to_le_bytes().repeat(slices * height * width);
    let file = [b"\x93NUMPY\x01\x00\xf6\x00", format!("{header:245}\n").as_bytes(), &voxels].concat();
    fs::write(workspace.path("a.npy.partial/result"), file).unwrap();
    workspace
}

fn assert_resumes(manifest: &str, shape: [usize; 3], flags: &str, center: &str) {
    let workspace = interrupted(manifest, shape);
    let (_, notes) = workspace.run(&format!("reconstruct scan.toml -o a.npy --resume {flags}"));
    assert!(notes.contains("resumed: 1 of") && notes.contains(center), "{notes}");
    workspace.run(&format!("reconstruct scan.toml -o b.npy {}", flags.replace("auto", center)));
    let [resumed, whole] = ["a.npy", "b.npy"].map(|name| workspace.load(name));
    assert!(resumed.slice(s![0, .., ..]).iter().all(|&value| value == KEPT));
    let [resumed, whole] = [resumed, whole].map(|volume| volume.slice_move(s![1.., .., ..]));
    assert!(difference(&resumed, &whole) < 1e-5);
}

#[test]
fn fbp_with_every_correction_keeps_the_axis_that_was_found() {
    let flags = "--center auto --filter hann --cutoff 0.9 --padding zero --interpolation nearest --half-acquisition off \
                 --box 0:5,2:18,1:19 --crop-rows 1: --bin 1,2 --zingers 0.5 --rings --ring-width 3 --paganin 10 --energy 20 \
                 --propagation-distance 0.1 --length-unit mm --beam-hardening 1,0.1";
    assert_resumes(include_str!("manifests/fbp.json"), [5, 20, 20], flags, "20.625");
}

#[test]
fn fourier_inversion() {
    let flags = "--algorithm fourier --gridding hamming-sinc --oversampling 2.5 --kernel-width 7 --table-length 500 \
                 --row-center-shifts 0,0.1,0.2,0.3,0.4,0.5 --precision exact";
    assert_resumes(include_str!("manifests/fourier.json"), [6, 40, 40], flags, "");
}

#[test]
fn a_solver_on_a_cone() {
    let flags = "--algorithm os-sart --iterations 2 --tolerance 1e-9 --subsets 3 --row-normalized --min 0 --supersampling 2 \
                 --slices 2:5 --source-to-axis 200 --source-to-detector 300";
    assert_resumes(include_str!("manifests/solver.json"), [3, 40, 40], flags, "");
}

#[test]
fn a_preview_that_another_job_left_is_made_again() {
    let workspace = Workspace::new();
    let preview = Output::new(workspace.path("a.png"), IfExists::Refuse).unwrap();
    drop(preview.create_partial([1, 2, 2], [1.0; 3], &[]).unwrap());
    workspace.refuse("reconstruct scan.toml -o a.png --resume", "cannot be resumed");
    workspace.run("reconstruct scan.toml -o a.npy --resume --preview a.png");
    assert_eq!(workspace.load("a.png").dim(), (1, 40, 40));
}

#[test]
fn a_manifest_that_is_damaged_or_from_a_later_release_is_named_and_left() {
    for (manifest, cause) in [(r#"{"version": 2}"#, "a later release"), (r#"{"version": 1, "fir"#, "cut short")] {
        interrupted(manifest, [6, 40, 40]).refuse("reconstruct scan.toml -o a.npy --resume", cause);
    }
}
