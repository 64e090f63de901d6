//! A simulated scan in files.

use std::path::PathBuf;

use ndarray::{Array2, Array3};
use radonite_algorithms::Fbp;
use radonite_device::{Device, Precision};
use radonite_geometry::Scan;
use radonite_io::{IfExists, Input, Output, read_array};
use radonite_pipeline::{Job, Method};
use radonite_preprocess::Corrections;

use crate::support::{cpu, parallel, phantom};

pub const PARALLEL: &str = "beam = 'parallel'\nangles = { start = 0, step = 3 }\npixel_size = 0.2";

/// 16-bit counts in a temporary folder, with a flat of 60100 and a dark of 100.
pub struct OnDisk {
    pub folder: tempfile::TempDir,
    pub input: Input,
    pub counts: Array3<f32>,
}

impl OnDisk {
    pub fn new(scan: &Scan, geometry: &str, name: &str) -> Self {
        let counts = phantom().project(scan).unwrap().mapv(|sum| (100.0 + 6e4 * (-sum).exp()).round());
        let folder = tempfile::tempdir().unwrap();
        let output =
            Output::new(folder.path().join(name), IfExists::Refuse).unwrap().integers(16, [0.0, 65535.0]).unwrap();
        output.write(counts.view(), [1.0; 3]).unwrap();
        Self::describe(folder, counts, &name.replace("###", "*"), geometry)
    }

    pub fn describe(folder: tempfile::TempDir, counts: Array3<f32>, name: &str, geometry: &str) -> Self {
        let text =
            format!("version = 1\n[data]\nprojections = '{name}'\nflats = 60100\ndarks = 100\n[geometry]\n{geometry}");
        std::fs::write(folder.path().join("scan.toml"), text).unwrap();
        Self { input: Input::open(folder.path().join("scan.toml")).unwrap(), folder, counts }
    }

    pub fn parallel() -> Self {
        Self::new(&parallel(60, 32).build().unwrap(), PARALLEL, "counts.npy")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn job(&self, devices: &[Device], method: Method) -> Job<'_> {
        let output = Output::new(self.path("volume.npy"), IfExists::Overwrite).unwrap();
        Job::new(devices, &self.input, output).method(method.precision(Precision::Exact))
    }

    pub fn run(&self, job: &Job<'_>) -> Array3<f32> {
        job.plan().unwrap().run().unwrap();
        read_array(self.path("volume.npy")).unwrap()
    }

    /// With no help from the pipeline.
    pub fn unsplit(&self, corrections: Corrections) -> Array3<f32> {
        let ([_, rows, columns], device) = (self.input.shape(), cpu());
        let [flat, dark] = [60100.0, 100.0].map(|level| Array2::from_elem((rows, columns), level));
        let plan = corrections.flat(flat, dark).plan(&device, &self.input.scan().unwrap()).unwrap();
        let projections = plan.run(self.counts.view()).unwrap().projections.to_host().unwrap();
        let fbp = Fbp::builder(&device, plan.scan(), &plan.scan().default_grid()).precision(Precision::Exact);
        fbp.build().unwrap().run(projections.view()).unwrap()
    }
}
