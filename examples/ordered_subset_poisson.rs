//! Ordered subsets of separable surrogates for photon counts in transmission, after Erdoğan and Fessler (1999). On a
//! GPU, its loop moves nothing to the host.

use radonite::{Angle, Array, Detector, Device, Ellipsoid, LinearOperator, Phantom, Projector, Result, Scan, Store};

const OPEN_BEAM: f32 = 1000.0;
const SUBSETS: usize = 10;

fn maximum_likelihood(a: &Projector, counts: &Array, passes: usize) -> Result<Array> {
    let zeros = |shape| Array::zeros(a.device(), shape);
    // The surrogates' curvature is Aᵀ (counts · A 1).
    let (mut curvature, mut rays) = (zeros(a.domain())?, zeros(a.range())?);
    curvature.fill(1.0)?;
    a.apply(&curvature, &mut rays, Store::Set)?;
    rays.multiply(counts)?;
    a.apply_adjoint(&rays, &mut curvature, Store::Set)?;

    let mut subsets = Vec::new();
    for first in 0..SUBSETS {
        let views: Vec<usize> = (first..a.range()[0]).step_by(SUBSETS).collect();
        subsets.push((a.select_views(&views)?, counts.select_views(&views)?, rays.select_views(&views)?));
    }
    let (mut x, mut update) = (zeros(a.domain())?, zeros(a.domain())?);
    for _ in 0..passes {
        for (a, counts, excess) in &mut subsets {
            a.apply(&x, excess, Store::Set)?;
            excess.scale(-1.0)?;
            excess.exp()?;
            excess.combine(OPEN_BEAM, -1.0, counts)?;
            a.apply_adjoint(excess, &mut update, Store::Set)?;
            update.divide(&curvature)?;
            x.add_scaled(SUBSETS as f32, &update)?;
            x.clamp(0.0, f32::INFINITY)?;
        }
    }
    Ok(x)
}

fn main() -> Result<()> {
    let device = Device::auto()?;
    let scan = Scan::parallel(Detector::new(4, 96), Angle::evenly(120, Angle::degrees(180.0))).build()?;
    let integrals = Phantom::new([Ellipsoid::ball([0.0; 3], 40.0, 0.03)?]).project(&scan)?;
    let counts = Array::adopt(&device, integrals.mapv(|integral| (OPEN_BEAM * (-integral).exp()).round()))?;
    let volume = maximum_likelihood(&Projector::new(&device, &scan, &scan.default_grid())?, &counts, 10)?;
    let middle = volume.region([0..4, 40..56, 40..56])?.sum()? / (4 * 16 * 16) as f64;
    println!("On {device}, the ball's 0.03 came out as {middle:.4}");
    Ok(())
}
