//! Chambolle and Pock's method for ½ ‖A x − b‖² + λ Σ |∇x| with x ≥ 0. On a GPU, its loop moves nothing to the host.

use radonite::ndarray::s;
use radonite::{
    Angle, Array, Detector, Device, Gradient, LinearOperator, Phantom, Projector, Result, Scan, Store, estimate_norm,
};

fn chambolle_pock(a: &Projector, b: &Array, weight: f32, iterations: usize) -> Result<Array> {
    let (zeros, gradient) = (|shape| Array::zeros(a.device(), shape), Gradient::new(a.device(), a.grid()));
    // Each of the two duals takes half of what the steps may be together.
    let primal_step = 0.01;
    let ray_step = 0.5 / (primal_step * estimate_norm(a, 10)?.powi(2) as f32);
    let slope_step = 0.5 / (primal_step * gradient.squared_norm_bound());
    let (mut x, mut ahead, mut descent) = (zeros(a.domain())?, zeros(a.domain())?, zeros(a.domain())?);
    let (mut rays, mut ray_dual, mut slope_dual) = (zeros(a.range())?, zeros(a.range())?, zeros(gradient.range())?);
    for _ in 0..iterations {
        a.apply(&ahead, &mut rays, Store::Set)?;
        rays.add_scaled(-1.0, b)?;
        ray_dual.combine(1.0 / (1.0 + ray_step), ray_step / (1.0 + ray_step), &rays)?;
        ahead.scale(slope_step)?;
        gradient.apply(&ahead, &mut slope_dual, Store::Add)?;
        gradient.limit_lengths(&mut slope_dual, weight)?;

        a.apply_adjoint(&ray_dual, &mut descent, Store::Set)?;
        gradient.apply_adjoint(&slope_dual, &mut descent, Store::Add)?;
        ahead.assign(&x)?;
        x.add_scaled(-primal_step, &descent)?;
        x.clamp(0.0, f32::INFINITY)?;
        ahead.combine(-1.0, 2.0, &x)?;
    }
    Ok(x)
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let scan = Scan::parallel(Detector::new(4, 96), Angle::evenly(24, Angle::degrees(180.0))).build()?;
    let measured = Array::adopt(&device, Phantom::shepp_logan(46.0)?.project(&scan)?)?;
    let projector = Projector::new(&device, &scan, &scan.default_grid())?;
    let volume = chambolle_pock(&projector, &measured, 0.5, 200)?.into_host()?;
    let brain = volume.slice(s![.., 24..32, 56..64]).mean().unwrap_or(0.0);
    println!("From 24 views on {device}, the brain's 0.2 came out as {brain:.3}");
    Ok(())
}
