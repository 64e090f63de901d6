//! A temporary folder with a simulated scan in it.

use std::path::PathBuf;
use std::process::{Command, Output};

use radonite::io::{self, read_array};
use radonite::ndarray::Array3;
use radonite::{Angle, Detector, Ellipsoid, Phantom, Scan};
use tempfile::TempDir;

pub const ATTENUATION: f32 = 0.05;

pub const SCAN_FILE: &str = r#"version = 1
[data]
projections = "counts.npy"
flats = 1100
darks = 100
[geometry]
beam = "parallel"
angles = { start = 0, step = 2 }
pixel_size = 0.5
center = 21.0
"#;

pub struct Workspace(TempDir);

impl Workspace {
    /// `scan.toml` describes 90 views of 6 × 40 pixels of a ball, one pixel of which is NaN.
    pub fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        let scan = Scan::parallel(Detector::new(6, 40).pixel_size(0.5), Angle::evenly(90, Angle::degrees(180.0)));
        let ball = Phantom::new([Ellipsoid::ball([1.0, 0.0, 0.0], 6.0, ATTENUATION.into()).unwrap()]);
        let mut counts =
            ball.project(&scan.center(21.0).build().unwrap()).unwrap().mapv(|sum| 100.0 + 1000.0 * (-sum).exp());
        counts[[5, 0, 3]] = f32::NAN;
        workspace.save("counts.npy", &counts);
        workspace.write("scan.toml", SCAN_FILE);
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn save(&self, name: &str, values: &Array3<f32>) {
        io::Output::new(self.path(name), io::IfExists::Overwrite).unwrap().write(values.view(), [1.0; 3]).unwrap();
    }

    pub fn load(&self, name: &str) -> Array3<f32> {
        read_array(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// No GPU is visible to the command, so the tests mean the same on every machine.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_under("", arguments)
    }

    /// The same, started by another program.
    pub fn command_under(&self, starter: &str, arguments: &str) -> Command {
        let mut words = starter.split_whitespace().chain([env!("CARGO_BIN_EXE_radonite")]);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    /// Standard output and standard error of a run that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert!(status.success(), "{arguments}: {stderr}");
        (stdout, stderr)
    }

    /// The run must fail, name `cause`, and leave the folder as it was.
    #[track_caller]
    pub fn refuse(&self, arguments: &str, cause: &str) {
        let before = self.names();
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{arguments}: {status}, {stderr}");
        assert!(stderr.contains(cause), "{arguments}: {stderr}");
        assert_eq!(self.names(), before);
    }
}

/// The largest difference, as a share of the largest true value.
pub fn difference(found: &Array3<f32>, truth: &Array3<f32>) -> f32 {
    let largest = |values: &Array3<f32>| values.fold(0.0f32, |most, value| most.max(value.abs()));
    assert_eq!(found.dim(), truth.dim());
    largest(&(found - truth)) / largest(truth)
}

/// The flags that make the workspace's scan a cone.
pub const AS_CONE: &str = "--source-to-axis 200 --source-to-detector 300";
