//! Plug-and-play ADMM, with a median filter on the host as its denoiser. A neural network would take the same place.

use radonite::ndarray::{Array3, s};
use radonite::{Angle, Array, Cgls, Detector, Device, Driver, Phantom, Problem, Projector, Result, Scan, Solver};

fn denoise(noisy: &Array) -> Result<Array> {
    let (values, [slices, height, width]) = (noisy.to_host()?, noisy.shape());
    let median = |(z, y, x): (usize, usize, usize)| {
        let near = values.slice(s![z, y.saturating_sub(1)..height.min(y + 2), x.saturating_sub(1)..width.min(x + 2)]);
        let mut near: Vec<f32> = near.iter().copied().collect();
        near.sort_by(f32::total_cmp);
        near[near.len() / 2].max(0.0)
    };
    Array::adopt(noisy.device(), Array3::from_shape_fn((slices, height, width), median))
}

fn plug_and_play(a: &Projector, b: &Array, penalty: f32, iterations: usize) -> Result<Array> {
    let mut fit = Cgls::new(&Problem::new(a, b))?.damping(penalty)?;
    let (mut clean, mut dual) = (fit.volume().duplicate()?, fit.volume().duplicate()?);
    for _ in 0..iterations {
        clean.add_scaled(-1.0, &dual)?;
        fit.restart(b, Some(&clean))?;
        Driver::iterations(4).run(&mut fit)?;
        dual.add_scaled(1.0, fit.volume())?;
        clean = denoise(&dual)?;
        dual.add_scaled(-1.0, &clean)?;
    }
    Ok(clean)
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let scan = Scan::parallel(Detector::new(1, 96), Angle::evenly(30, Angle::degrees(180.0))).build()?;
    let measured = Array::adopt(&device, Phantom::shepp_logan(46.0)?.project(&scan)?)?;
    let volume = plug_and_play(&Projector::new(&device, &scan, &scan.default_grid())?, &measured, 20.0, 20)?;
    let brain = volume.into_host()?.slice(s![.., 24..32, 56..64]).mean().unwrap_or(0.0);
    println!("From 30 views on {device}, the brain's 0.2 came out as {brain:.3}");
    Ok(())
}
