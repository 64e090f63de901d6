use std::fmt::Debug;
use std::io::Write;

use ndarray::{Array3, ArrayView3};
use radonite_device::Device;
use radonite_geometry::{Angle, CircularScan, Detector, Ellipsoid, Phantom, Scan};

/// The test harness hides what `eprintln!` prints.
pub fn say(line: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("{test} {line}\n").as_bytes()).unwrap();
}

pub fn cpu() -> Device {
    Device::cpu().unwrap()
}

/// A worker for each budget on the CPU, then on the GPU if there is one, which gets `gpu_extra` more for its FFTs.
pub fn device_sets(budgets: &[usize], gpu_extra: usize) -> Vec<Vec<Device>> {
    let with = |bytes: usize| Device::builder().threads(2).memory_budget(bytes);
    let cpus = budgets.iter().map(|&bytes| with(bytes).cpu().unwrap()).collect();
    match budgets.iter().map(|&bytes| with(bytes + gpu_extra).cuda(0)).collect() {
        Ok(gpus) => vec![cpus, gpus],
        Err(reason) => {
            assert!(std::env::var("RADONITE_REQUIRE_GPU").as_deref() != Ok("1"), "a GPU is required: {reason}");
            say(&format!("ran on the CPU only: {reason}"));
            vec![cpus]
        }
    }
}

/// A field of view of 6.4 mm, magnified four times, in this many views and pixels on a side.
pub fn cone(views: usize, side: usize, degrees: f64) -> CircularScan {
    let detector = Detector::new(side, side).pixel_size(25.6 / side as f64);
    Scan::cone(detector, Angle::evenly(views, Angle::degrees(degrees))).source_to_axis(50.0).source_to_detector(200.0)
}

pub fn parallel(views: usize, side: usize) -> CircularScan {
    Scan::parallel(Detector::new(side, side).pixel_size(6.4 / side as f64), Angle::evenly(views, Angle::degrees(180.0)))
}

/// A ball, a dense bead off its centre, and a rod through every slice.
pub fn phantom() -> Phantom {
    let (ball, bead) = (Ellipsoid::ball([0.0; 3], 2.0, 0.05), Ellipsoid::ball([1.0, 0.5, -0.3], 0.3, 0.5));
    Phantom::new([ball, bead, Ellipsoid::new([-1.5, 1.0, 0.0], [0.5, 0.5, 3.5], 0.1)].map(Result::unwrap))
}

/// The largest difference anywhere, so that a seam shows, as a share of the largest value.
#[track_caller]
pub fn assert_same(found: ArrayView3<f32>, truth: &Array3<f32>, tolerance: f32, context: impl Debug) {
    let largest = |values: &Array3<f32>| values.fold(0.0f32, |most, value| most.max(value.abs()));
    assert!(found.iter().all(|value| value.is_finite()), "{context:?}");
    let error = largest(&(&found - truth)) / largest(truth);
    assert!(error <= tolerance, "{context:?}: {error}");
}
