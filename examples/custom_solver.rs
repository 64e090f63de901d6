//! A new algorithm that runs unchanged on the CPU or wholly on a GPU: projected gradient descent with momentum.

use radonite::ndarray::s;
use radonite::{
    Angle, Array, Detector, Device, LinearOperator, Phantom, Projector, Result, Scan, Store, estimate_norm,
};

fn heavy_ball(a: &dyn LinearOperator, b: &Array, iterations: usize) -> Result<Array> {
    let step = estimate_norm(a, 10)?.powi(-2) as f32;
    let (mut x, mut velocity) = (Array::zeros(a.device(), a.domain())?, Array::zeros(a.device(), a.domain())?);
    let mut residual = Array::zeros(a.device(), a.range())?;
    for _ in 0..iterations {
        a.apply(&x, &mut residual, Store::Set)?;
        residual.combine(-step, step, b)?;
        velocity.scale(0.8)?;
        a.apply_adjoint(&residual, &mut velocity, Store::Add)?;
        x.add_scaled(1.0, &velocity)?;
        x.clamp(0.0, f32::INFINITY)?;
    }
    Ok(x)
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let scan = Scan::parallel(Detector::new(16, 96), Angle::evenly(120, Angle::degrees(180.0))).build()?;
    let (grid, head) = (scan.default_grid(), Phantom::shepp_logan(46.0)?);
    let measured = Array::adopt(&device, head.project(&scan)?)?;
    let volume = heavy_ball(&Projector::new(&device, &scan, &grid)?, &measured, 60)?.into_host()?;
    let brain = volume.slice(s![.., 24..32, 56..64]).mean().unwrap_or(0.0);
    println!("On {device}, the brain's 0.2 came out as {brain:.3}");
    Ok(())
}
