//! Many scans in one command.

use serde_json::Value;

use crate::workspace::{SCAN_FILE, Workspace};

/// `a` and `c` are sound, `c` twice as dense, and `b` is damaged.
fn three_scans() -> Workspace {
    let workspace = Workspace::new();
    workspace.save("dense.npy", &workspace.load("counts.npy").mapv(|count| 100.0 + (count - 100.0).powi(2) / 1000.0));
    workspace.write("short.npy", "no array");
    for (name, views) in [("a", "counts"), ("b", "short"), ("c", "dense")] {
        workspace.write(&format!("{name}.toml"), &SCAN_FILE.replace("counts.npy", &format!("{views}.npy")));
    }
    workspace
}

fn scans(workspace: &Workspace, arguments: &str) -> (Vec<Value>, Option<i32>) {
    let output = workspace.command(&format!("reconstruct a.toml b.toml c.toml --json {arguments}")).output().unwrap();
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (summary["scans"].as_array().unwrap().clone(), output.status.code())
}

fn statuses(scans: &[Value]) -> Vec<&str> {
    scans.iter().map(|scan| scan["status"].as_str().unwrap()).collect()
}

#[test]
fn a_failed_scan_stops_no_other_and_resuming_passes_over_the_finished() {
    let (workspace, flags) = (three_scans(), "-o out/{name}.tif --bin 2 --overview out/{name}.png");
    let (first, status) = scans(&workspace, flags);
    assert_eq!(
        (statuses(&first), status, first[0]["center"].as_f64()),
        (vec!["done", "failed", "done"], Some(1), Some(21.0))
    );
    assert!(first[1]["error"].as_str().unwrap().contains("short.npy") && workspace.path("out/c.png").exists());
    workspace.run("reconstruct c.toml -o alone.tif --bin 2");
    assert_eq!(workspace.load("out/c.tif"), workspace.load("alone.tif"));

    workspace.write("b.toml", SCAN_FILE);
    let (second, status) = scans(&workspace, &format!("{flags} --resume"));
    assert_eq!(
        (statuses(&second), status, second[0]["center"].as_f64()),
        (vec!["skipped", "done", "skipped"], Some(0), Some(21.0))
    );
    let (other, _) = scans(&workspace, &format!("{flags} --resume --filter hann"));
    assert!(other.iter().all(|scan| scan["error"].as_str().unwrap().contains("these settings")), "{other:?}");
}

#[test]
fn one_range_holds_every_scan_and_outlasts_a_resumption() {
    let (workspace, flags) = (three_scans(), "-o {name}/z_##.tif --bits 16 --range auto --same-range");
    let (first, _) = scans(&workspace, flags);
    assert!(
        first[0]["range"] == first[2]["range"] && (0.1..0.14).contains(&first[0]["range"][1].as_f64().unwrap()),
        "{first:?}"
    );
    workspace.write("b.toml", SCAN_FILE);
    let (second, _) = scans(&workspace, &format!("{flags} --resume"));
    assert_eq!((statuses(&second), &second[1]["range"]), (vec!["skipped", "done", "skipped"], &first[0]["range"]));
}

#[test]
fn outputs_that_would_collide_are_refused_before_any_work() {
    let workspace = three_scans();
    workspace.refuse("reconstruct a.toml c.toml -o volume.tif", "{name}");
    workspace.refuse("reconstruct a.toml c.toml -o {name}.tif --preview one.png", "one.png");
    workspace.refuse("reconstruct a.toml c.toml -o {name}.tif --same-range", "--range auto");
}

#[test]
fn saved_settings_make_the_same_volume_and_replace_no_scan_file() {
    let workspace = three_scans();
    workspace.run("reconstruct a.toml -o first.npy --filter hann --region 4:30,:20 --save-recipe kept.toml");
    workspace.run("reconstruct --recipe kept.toml -o again.npy");
    assert_eq!(workspace.load("first.npy"), workspace.load("again.npy"));
    workspace.refuse("reconstruct --save-recipe a.toml --overwrite --rings", "no recipe");
}

#[test]
fn resuming_keeps_no_volume_that_was_asked_for_otherwise() {
    let workspace = three_scans();
    let again = |flags: &str| {
        scans(&workspace, &format!("-o {{name}}.h5 --resume --overwrite --bits 8 {flags}")).0[0]["status"].clone()
    };
    for flags in [
        "--range 0:9 --center 18",
        "--range 0:9",
        "--range auto",
        "--range auto --same-range",
        "--range auto --preview {name}.png",
    ] {
        assert_eq!([again(flags), again(flags)], ["done", "skipped"], "{flags}");
    }
    workspace.write("a.toml", &SCAN_FILE.replace("21.0", "21.25"));
    assert_eq!(again("--range auto"), "done");
}

#[test]
fn no_output_replaces_the_frames_of_another_scan() {
    let workspace = three_scans();
    workspace.write("dense.toml", SCAN_FILE);
    workspace.refuse("reconstruct dense.toml c.toml -o {name}.npy --overwrite", "is read for c.toml");
    workspace.refuse("reconstruct a.toml c.toml -o all/{name}_##.tif", "both be written");
    workspace.refuse("reconstruct a.toml c.toml -o {name}.tif --bits 8", "--range");
}
