//! Each operation on small scans, to catch regressions. It uses the GPU if there is one.

use criterion::{Criterion, Throughput};
use radonite::{Angle, Array, Detector, Device, Fbp, Fourier, Phantom, Projector, Result, Scan, Store};

fn operations(criterion: &mut Criterion, name: &str, device: &Device, scan: &Scan) -> Result<()> {
    let grid = scan.default_grid();
    let phantom = Phantom::shepp_logan(0.45 * grid.shape()[2] as f64)?;
    let (projections, volume) =
        (Array::adopt(device, phantom.project(scan)?)?, Array::adopt(device, phantom.sample(&grid)?)?);
    let (mut new_projections, mut new_volume) =
        (Array::zeros(device, scan.shape())?, Array::zeros(device, grid.shape())?);
    let (fbp, projector) = (Fbp::new(device, scan, &grid)?, Projector::new(device, scan, &grid)?);

    let mut group = criterion.benchmark_group(name);
    let updates = scan.shape()[0] * grid.shape().iter().product::<usize>();
    group.sample_size(10).throughput(Throughput::Elements(updates as u64));
    let mut time = |name: &str, work: &mut dyn FnMut() -> Result<()>| {
        // Measuring waits for the device.
        group.bench_function(name, |bencher| bencher.iter(|| device.measure(&mut *work).expect("it runs")));
    };
    time("fbp", &mut || fbp.run_into(projections.view(), new_volume.view_mut()));
    time("forward", &mut || projector.project_into(volume.view(), new_projections.view_mut(), Store::Set));
    time("adjoint", &mut || projector.adjoint_into(projections.view(), new_volume.view_mut(), Store::Set));
    if let Ok(fourier) = Fourier::new(device, scan, &grid) {
        time("fourier", &mut || fourier.run_into(projections.view(), new_volume.view_mut()));
    }
    Ok(())
}

fn main() -> Result<()> {
    let (mut criterion, device) = (Criterion::default().configure_from_args(), Device::auto()?);
    let side = if device.is_gpu() { 512 } else { 128 };
    let angles = |degrees| Angle::evenly(side, Angle::degrees(degrees));
    let parallel = Scan::parallel(Detector::new(64, 2 * side), angles(180.0));
    let cone = Scan::cone(Detector::new(side, side).pixel_size(1.5), angles(360.0));
    let cone = cone.source_to_axis(3.0 * side as f64).source_to_detector(4.5 * side as f64);
    operations(&mut criterion, "parallel", &device, &parallel.build()?)?;
    operations(&mut criterion, "cone", &device, &cone.build()?)?;
    criterion.final_summary();
    Ok(())
}
