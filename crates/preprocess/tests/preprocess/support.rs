use std::fmt::Debug;
use std::io::Write;
use std::path::Path;

use ndarray::{Array, Array2, Array3, ArrayView2, Axis, Dimension, s};
use radonite_algorithms::Fbp;
use radonite_device::{Device, Error};
use radonite_geometry::{Angle, CircularScan, Detector, Grid, Scan};
use radonite_preprocess::{Center, Corrections, Frames, find_center};

/// The test harness hides what `eprintln!` prints.
pub fn say(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

pub fn cpu() -> Device {
    Device::cpu().unwrap()
}

/// The CPU, then the GPU if there is one.
pub fn devices() -> Vec<Device> {
    match Device::cuda(0) {
        Ok(gpu) => vec![cpu(), gpu],
        Err(reason) => {
            assert!(std::env::var("RADONITE_REQUIRE_GPU").as_deref() != Ok("1"), "a GPU is required: {reason}");
            say(&format!("{} ran on the CPU only: {reason}", std::thread::current().name().unwrap_or("a test")));
            vec![cpu()]
        }
    }
}

pub fn parallel([views, rows, columns]: [usize; 3], degrees: f64) -> CircularScan {
    Scan::parallel(Detector::new(rows, columns), Angle::evenly(views, Angle::degrees(degrees)))
}

pub fn half_turn(shape: [usize; 3]) -> Scan {
    parallel(shape, 180.0).build().unwrap()
}

/// The line integrals and the count of repairs.
pub fn correct<'a>(device: &Device, corrections: &Corrections, frames: impl Into<Frames<'a>>) -> (Array3<f32>, usize) {
    let frames = frames.into();
    let shape = match frames {
        Frames::U16(frames) => frames.dim(),
        Frames::F32(frames) => frames.dim(),
        _ => unreachable!(),
    };
    let corrected = corrections.plan(device, &half_turn(shape.into())).unwrap().run(frames).unwrap();
    (corrected.projections.to_host().unwrap(), corrected.repaired)
}

pub fn center_of(scan: &Scan, projections: &Array3<f32>) -> Result<Center, Error> {
    find_center(&cpu(), scan, |view, rows| Ok(projections.slice(s![view, rows, ..]).to_owned()))
}

/// `grid` has one slice.
pub fn slice_of(scan: &Scan, grid: &Grid, projections: &Array3<f32>) -> Array2<f32> {
    Fbp::new(&cpu(), scan, grid).unwrap().run(projections.view()).unwrap().remove_axis(Axis(0))
}

/// Repeatable noise with a standard deviation of 1.
pub fn noise(seed: u64) -> impl FnMut() -> f32 {
    let mut state = seed;
    move || {
        let mut uniform = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 40) as f32 / (1 << 23) as f32 - 1.0
        };
        uniform() + uniform() + uniform()
    }
}

pub fn rms<D: Dimension>(values: &Array<f32, D>) -> f64 {
    (values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}

#[track_caller]
pub fn assert_close<D: Dimension>(found: &Array<f32, D>, expected: &Array<f32, D>, tolerance: f32, device: &Device) {
    assert_eq!(found.shape(), expected.shape());
    for ((at, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "{found} against {expected} at {at:?} on {device}");
    }
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} does not mention {words:?}");
}

/// Leaves a picture to look at in cargo's folder for tests.
pub fn save_picture(name: &str, picture: ArrayView2<u8>) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(folder).unwrap();
    let file = std::fs::File::create(folder.join(format!("{name}.png"))).unwrap();
    let mut writer = png::Encoder::new(file, picture.ncols() as u32, picture.nrows() as u32).write_header().unwrap();
    writer.write_image_data(&picture.iter().copied().collect::<Vec<u8>>()).unwrap();
}
