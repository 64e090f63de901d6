//! The devices and precisions under test.

use std::io::Write;
use std::sync::LazyLock;

use radonite::ndarray::Array3;
use radonite::{Array, Device, Fbp, FbpBuilder, Grid, Precision, Projector, ProjectorBuilder, Scan};
use radonite_device::cuda::Card;
use radonite_device::simd::SimdLevel;

#[derive(Debug, Clone)]
pub struct Target {
    pub device: Device,
    pub precision: Precision,
}

static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| {
    // The CPU computes alike in both precisions, so each SIMD level is held to the tighter one.
    let cpu = |level| Target { device: Device::builder().simd(level).cpu().unwrap(), precision: Precision::Exact };
    let mut targets: Vec<Target> = SimdLevel::available().into_iter().map(cpu).collect();
    match gpu() {
        Ok(gpu) => targets
            .extend([Precision::Fast, Precision::Exact].map(|precision| Target { device: gpu.clone(), precision })),
        Err(reason) if std::env::var("RADONITE_REQUIRE_GPU").is_ok_and(|value| value == "1") => panic!("{reason}"),
        Err(reason) => say(&format!("the GPU tests did not run: {reason}")),
    }
    targets
});

/// The card that the GPU is to stand in for. The 7.5 one also drives a display, and has no cuFFT.
fn lesser_card() -> Option<Card> {
    let card = |major_version, kibibytes: usize| Card {
        major_version,
        shared_bytes: kibibytes << 10,
        updates_per_launch: usize::MAX,
        may_use_cufft: true,
    };
    std::env::var("RADONITE_TEST_CARD").ok().map(|name| match &*name {
        "7.0" => card(7, 96),
        "7.5" => Card { updates_per_launch: 1 << 18, may_use_cufft: false, ..card(7, 64) },
        "8.6" => card(8, 99),
        _ => panic!("RADONITE_TEST_CARD must be 7.0, 7.5 or 8.6, but is {name}"),
    })
}

/// With a budget of its own.
pub fn gpu() -> radonite::Result<Device> {
    lesser_card().into_iter().fold(Device::builder(), |builder, card| builder.pretend(card)).cuda(0)
}

/// Writes past the test harness, which hides what `eprintln!` prints.
pub fn say(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Every SIMD level and the GPU in both precisions: for tests of kernels.
pub fn all() -> impl Iterator<Item = &'static Target> {
    TARGETS.iter()
}

/// The best SIMD level and the GPU in both precisions: for tests of what is built on the kernels.
pub fn devices() -> impl Iterator<Item = &'static Target> {
    all().enumerate().filter(|(index, target)| *index == 0 || target.device.is_gpu()).map(|(_, target)| target)
}

impl Target {
    /// The promised relative L2 error.
    pub fn tolerance(&self) -> f64 {
        if self.precision == Precision::Exact { 5e-5 } else { 1e-3 }
    }

    /// Whether it takes the kernels that the tests name. A lesser card takes others, with the same results.
    pub fn takes_named_kernels(&self) -> bool {
        self.device.gpu().is_none_or(|gpu| gpu.has_tensor_cores() && gpu.max_shared_bytes() > 160 << 10)
    }

    /// Picks what is expected of this target.
    pub fn pick<T>(&self, cpu: T, gpu_fast: T, gpu_exact: T) -> T {
        match (self.device.is_gpu(), self.precision) {
            (false, _) => cpu,
            (true, Precision::Exact) => gpu_exact,
            (true, _) => gpu_fast,
        }
    }

    pub fn fbp(&self, scan: &Scan, grid: &Grid) -> FbpBuilder {
        Fbp::builder(&self.device, scan, grid).precision(self.precision)
    }

    pub fn projector(&self, scan: &Scan, grid: &Grid) -> ProjectorBuilder {
        Projector::builder(&self.device, scan, grid).precision(self.precision)
    }

    pub fn upload(&self, values: &Array3<f32>) -> Array {
        Array::from_host(&self.device, values.as_standard_layout().view()).unwrap()
    }

    pub fn run_fbp(&self, scan: &Scan, grid: &Grid, projections: &Array3<f32>) -> Array3<f32> {
        self.fbp(scan, grid).build().unwrap().run(projections.view()).unwrap()
    }
}
