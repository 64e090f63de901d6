//! Projects a voxel phantom, and reconstructs it by FDK and by OS-SART.

use radonite::ndarray::Array3;
use radonite::{
    Angle, Array, Detector, Device, Driver, Fbp, OsSart, Phantom, Problem, Projector, Result, Scan, Solver,
};

fn main() -> Result<()> {
    let device = Device::auto()?;
    let scan = Scan::cone(Detector::new(64, 64).pixel_size(1.5), Angle::evenly(90, Angle::degrees(360.0)))
        .source_to_axis(300.0)
        .source_to_detector(450.0)
        .build()?;
    let grid = scan.default_grid();
    let head = Phantom::shepp_logan(30.0)?.sample(&grid)?;
    let error = |volume: Array3<f32>| (volume - &head).pow2().mean().unwrap_or(0.0).sqrt();

    let projector = Projector::new(&device, &scan, &grid)?;
    let projections = projector.project(head.view())?;
    println!("FDK on {device}: RMS error {:.4}", error(Fbp::new(&device, &scan, &grid)?.run(projections.view())?));

    let measured = Array::adopt(&device, projections)?;
    let mut solver = OsSart::new(&Problem::new(&projector, &measured).bounds(0.0, f32::INFINITY), 15)?;
    let outcome = Driver::iterations(20).tolerance(0.005).run(&mut solver)?;
    println!("OS-SART, {} steps: RMS error {:.4}", outcome.residuals.len(), error(solver.into_volume().into_host()?));
    Ok(())
}
