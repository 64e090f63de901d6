//! An application that keeps its data in cust buffers has them reconstructed where they are.
//!
//! `cargo run --release -p radonite --features cust --example cust_buffers`

use cust::prelude::{DeviceBuffer, Stream, StreamFlags};
use radonite::ndarray::{Array3, s};
use radonite::{Angle, ArrayMut, ArrayRef, Detector, Device, Ellipsoid, Fbp, Phantom, Scan};

const ATTENUATION: f32 = 0.05;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scan = Scan::cone(Detector::new(128, 128).pixel_size(1.5), Angle::evenly(360, Angle::degrees(360.0)))
        .source_to_axis(600.0)
        .source_to_detector(900.0)
        .build()?;
    let grid = scan.default_grid();
    let measured = Phantom::new([Ellipsoid::ball([0.0; 3], 40.0, ATTENUATION.into())?]).project(&scan)?;

    let _context = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let projections = DeviceBuffer::from_slice(&measured.into_raw_vec_and_offset().0)?;
    let mut volume = DeviceBuffer::from_slice(&vec![0.0; grid.shape().iter().product()])?;

    let device = Device::cuda(0)?;
    let fdk = Fbp::new(&device, &scan, &grid)?;
    let input = ArrayRef::from_cust(&device, &projections, scan.shape())?;
    let output = ArrayMut::from_cust(&device, &mut volume, grid.shape())?;
    device.on_cust_stream(&stream, || fdk.run_into(input, output))?;

    // The application's own kernels could follow on the stream at once.
    stream.synchronize()?;
    let volume = Array3::from_shape_vec(grid.shape(), volume.as_host_vec()?)?;
    let found = volume.slice(s![56..72, 56..72, 56..72]).mean().unwrap_or(f32::NAN);
    println!("FDK on {device}: a ball of attenuation {ATTENUATION} comes out as {found:.5}");
    if (found / ATTENUATION - 1.0).abs() < 0.01 { Ok(()) } else { Err("that is more than 1% off".into()) }
}
