//! Reconstructs 24 views by FBP and by total variation, and writes the two side by side.

use radonite::io::{IfExists, Output};
use radonite::ndarray::{Axis, concatenate};
use radonite::{Angle, Array, Detector, Device, Driver, Fbp, Phantom, Problem, Projector, Scan, Solver, Tv};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const PICTURE: &str = "sparse_view_tv.png";
    let (picture, device) = (Output::new(PICTURE, IfExists::Overwrite)?, Device::auto()?);
    let scan = Scan::parallel(Detector::new(1, 256), Angle::evenly(24, Angle::degrees(180.0))).build()?;
    let (grid, projections) = (scan.default_grid(), Phantom::shepp_logan(124.0)?.project(&scan)?);
    let fbp = Fbp::new(&device, &scan, &grid)?.run(projections.view())?;

    let (projector, measured) = (Projector::new(&device, &scan, &grid)?, Array::adopt(&device, projections)?);
    let mut tv = Tv::new(&Problem::new(&projector, &measured).bounds(0.0, f32::INFINITY))?;
    Driver::iterations(200).run(&mut tv)?;

    let pair = concatenate![Axis(2), fbp, tv.into_volume().into_host()?].clamp(0.0, 0.5);
    picture.write(pair.view(), grid.voxel_size())?;
    println!("{PICTURE}: FBP on the left, TV on the right");
    Ok(())
}
