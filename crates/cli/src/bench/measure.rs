//! Times one row, and checks what it computed.

use std::time::Instant;

use radonite::ndarray::Array3;
use radonite::{
    Array, ArrayMut, ArrayRef, Device, Driver, Fbp, Filter, Fourier, Precision, Problem, Projector, ProjectorBuilder,
    Sirt, Solver, Store, Timings,
};
use radonite_algorithms::reference::{fbp_voxels, fourier_voxels};
use radonite_device::host_array;
use radonite_projector::reference::{project_pixel, transpose_voxel};
use rayon::prelude::*;

use super::random;
use super::workloads::{Place, Task, Workload};
use crate::Result;

const REPEATS: usize = 3;
/// A GPU's runs that are longer than this vary too little to be worth repeating.
const STEADY_SECONDS: f64 = 1.0;
const SIRT_ITERATIONS: usize = 20;
const SAMPLES: usize = 128;

pub struct Measurement {
    pub milliseconds: f64,
    pub gups: f64,
    /// Relative L2, against the `f64` reference on sampled outputs.
    pub error: f64,
    pub stages: Timings,
}

pub fn measure(device: &Device, row: &Workload, precision: Precision) -> Result<Measurement> {
    let (scan, grid) = row.geometry()?;
    let (from, to) =
        if row.task == Task::Forward { (grid.shape(), scan.shape()) } else { (scan.shape(), grid.shape()) };
    let (input, mut output) = (device.in_threads(|| random::array(from))?, host_array("the workload's output", to)?);
    let (mut samples, builder) =
        (random::indices(to, SAMPLES), Projector::builder(device, &scan, &grid).precision(precision));
    if row.task == Task::Fourier {
        // Its reference transforms every view anew for each slice.
        samples.iter_mut().for_each(|[z, ..]| *z = to[0] - 1);
    }
    let mut time = |work: &dyn Fn(ArrayRef<'_>, ArrayMut<'_>) -> radonite::Result<()>| {
        time(device, row.place, &input, &mut output, work)
    };
    let at_samples =
        |truth: &(dyn Fn([usize; 3]) -> f64 + Sync)| samples.par_iter().map(|&index| truth(index)).collect();
    let ((seconds, stages), truth): (_, Vec<f64>) = match row.task {
        Task::Fourier => {
            let fourier = Fourier::builder(device, &scan, &grid).precision(precision).build()?;
            (
                time(&|from, to| fourier.run_into(from, to))?,
                fourier_voxels(&scan, &grid, &Filter::default(), input.view(), &samples)?,
            )
        }
        Task::Fbp(interpolation) => {
            let fbp = Fbp::builder(device, &scan, &grid).interpolation(interpolation).precision(precision).build()?;
            (
                time(&|from, to| fbp.run_into(from, to))?,
                fbp_voxels(&scan, &grid, &Filter::default(), input.view(), &samples)?,
            )
        }
        Task::Forward => {
            let projector = builder.build()?;
            let times = time(&|from, to| projector.project_into(from, to, Store::Set))?;
            (times, at_samples(&|pixel| project_pixel(&scan, &grid, input.view(), pixel)))
        }
        Task::Adjoint => {
            let projector = builder.build()?;
            let times = time(&|from, to| projector.adjoint_into(from, to, Store::Set))?;
            (times, at_samples(&|voxel| transpose_voxel(&scan, &grid, input.view(), voxel)))
        }
        // Twenty iterations in `f64` would take days, so exact precision stands in for it.
        Task::Sirt => {
            let (times, mut exact) = (time(&|from, to| sirt(&builder, from, to))?, host_array("the exact result", to)?);
            sirt(&builder.precision(Precision::Exact), input.view().try_into()?, exact.view_mut().try_into()?)?;
            (times, at_samples(&|voxel| exact[voxel].into()))
        }
    };
    let errors = samples.iter().zip(&truth).map(|(&index, truth)| f64::from(output[index]) - truth);
    let passes = if row.task == Task::Sirt { 2 * SIRT_ITERATIONS } else { 1 };
    let updates = (passes * scan.shape()[0]) as f64 * grid.shape().iter().product::<usize>() as f64;
    Ok(Measurement {
        milliseconds: seconds * 1e3,
        gups: updates / seconds / 1e9,
        error: norm(errors) / norm(truth.iter().copied()),
        stages,
    })
}

/// From host memory to host memory, with all of its set-up.
fn sirt(builder: &ProjectorBuilder, projections: ArrayRef<'_>, volume: ArrayMut<'_>) -> radonite::Result<()> {
    let projector = builder.build()?;
    let measured = Array::from_host(projector.device(), projections.as_host()?)?;
    let mut solver = Sirt::new(&Problem::new(&projector, &measured))?;
    Driver::iterations(SIRT_ITERATIONS).run(&mut solver)?;
    projector.device().copy(solver.volume().view(), volume)
}

fn norm(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::hypot)
}

/// The seconds and the stages of the median run, after a warm-up.
fn time(
    device: &Device,
    place: Place,
    input: &Array3<f32>,
    output: &mut Array3<f32>,
    work: impl Fn(ArrayRef<'_>, ArrayMut<'_>) -> radonite::Result<()>,
) -> Result<(f64, Timings)> {
    let repeat = |from: ArrayRef<'_>, mut to: ArrayMut<'_>| -> Result<(f64, Timings)> {
        let mut once = || {
            let start = Instant::now();
            device.measure(|| work(from, to.view_mut())).map(|((), stages)| (start.elapsed().as_secs_f64(), stages))
        };
        once()?;
        let mut runs = vec![once()?];
        while runs.len() < REPEATS && !(device.is_gpu() && runs[0].0 > STEADY_SECONDS) {
            runs.push(once()?);
        }
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(runs.swap_remove(runs.len() / 2))
    };
    if place != Place::Gpu {
        return repeat(input.view().try_into()?, output.view_mut().try_into()?);
    }
    let (from, mut to) = (Array::from_host(device, input.view())?, Array::zeros(device, output.dim().into())?);
    let times = repeat(from.view(), to.view_mut())?;
    device.copy(to.view(), output.view_mut().try_into()?)?;
    Ok(times)
}
