use std::process::Stdio;

use serde_json::{Value, json};

use crate::workspace::Workspace;

#[test]
fn info_prints_the_agreed_keys() {
    let info: Value = serde_json::from_str(&Workspace::new().run("info scan.toml --json").0).unwrap();
    let found = ["views", "rows", "columns", "flats", "darks", "beam"].map(|key| &info[key]);
    assert_eq!(json!(found), json!([90, 6, 40, 0, 0, "parallel"]));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (workspace, (reader, writer)) = (Workspace::new(), std::io::pipe().unwrap());
    drop(reader);
    assert!(workspace.command("info scan.toml").stdout(writer).stderr(Stdio::null()).status().unwrap().success());
}

#[test]
fn the_demo_is_accurate_and_keeps_an_earlier_picture() {
    let workspace = Workspace::new();
    workspace.write("slice.png", "mine");
    let (report, _) = workspace.run("demo -o .");
    let error: f64 = report.split("error:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(error < 0.03, "{report}");
    assert_eq!(workspace.load("slice-2.png").dim(), (1, 192, 192));
    assert_eq!(std::fs::read(workspace.path("slice.png")).unwrap(), b"mine");
}

#[test]
fn bench_refuses_an_unknown_row() {
    Workspace::new().refuse("bench Q-fbp", "K-fbp");
}
