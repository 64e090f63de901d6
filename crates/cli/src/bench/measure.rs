//! Times one row, and checks what it computed.

use std::cell::Cell;
use std::time::Instant;

use radonite::ndarray::{Array3, s};
use radonite::{
    Array, ArrayMut, ArrayRef, Cgls, Device, Driver, Fbp, Fourier, Mbir, Precision, Problem, Projector,
    ProjectorBuilder, Sirt, Solver, Store, Timings,
};
use radonite_device::host_array;

use super::workloads::{Place, Task, Workload};
use super::{random, truth};
use crate::Result;

const REPEATS: usize = 3;
/// A GPU's runs that are longer than this vary too little to be worth repeating.
const STEADY_SECONDS: f64 = 1.0;
const ITERATIONS: usize = 20;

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
    let stacked = |[length, rows, columns]: [usize; 3]| [row.members * length, rows, columns];
    // How long MBIR takes depends on the data.
    let make = || if row.task == Task::Mbir { random::noisy_head(&scan, &grid) } else { random::array(stacked(from)) };
    let (input, steps) = (device.in_threads(make)?, Cell::new(0));
    let mut output = host_array("the workload's output", stacked(to))?;
    let builder = Projector::builder(device, &scan, &grid).model(row.model).precision(precision);
    let mut time = |work: &dyn Fn(ArrayRef<'_>, ArrayMut<'_>) -> radonite::Result<()>| {
        time(device, row.place, &input, &mut output, work)
    };
    let (seconds, stages) = match row.task {
        Task::Fourier => {
            let fourier = Fourier::builder(device, &scan, &grid).precision(precision).build()?;
            time(&|from, to| fourier.run_into(from, to))?
        }
        Task::Fbp(interpolation) => {
            let fbp = Fbp::builder(device, &scan, &grid).interpolation(interpolation).precision(precision).build()?;
            time(&|from, to| fbp.run_batch_into(from, to))?
        }
        Task::Forward => {
            let projector = builder.build()?;
            time(&|from, to| projector.project_batch_into(from, to, Store::Set))?
        }
        Task::Adjoint => {
            let projector = builder.build()?;
            time(&|from, to| projector.adjoint_batch_into(from, to, Store::Set))?
        }
        Task::Sirt | Task::Cgls | Task::Mbir => {
            time(&|from, to| solve(row.task, &builder, from, to).map(|count| steps.set(count)))?
        }
    };

    // The last member stands for a batch.
    let last = row.members - 1;
    let (input, output) = (input.slice(s![last * from[0].., .., ..]), output.slice(s![last * to[0].., .., ..]));
    let (samples, iterates) = (truth::samples(row, to), steps.get() > 0);
    let truth: Vec<f64> = if iterates {
        // Twenty iterations in `f64` would take days, so exact precision stands in for it.
        let mut exact = host_array("the exact result", to)?;
        solve(row.task, &builder.precision(Precision::Exact), input.try_into()?, exact.view_mut().try_into()?)?;
        samples.iter().map(|&voxel| exact[voxel].into()).collect()
    } else {
        truth::at(&samples, row, (&scan, &grid), input)?
    };
    let errors = samples.iter().zip(&truth).map(|(&index, truth)| f64::from(output[index]) - truth);
    let passes = if iterates { 2 * steps.get() } else { row.members };
    let updates = (passes * scan.shape()[0]) as f64 * grid.shape().iter().product::<usize>() as f64;
    Ok(Measurement {
        milliseconds: seconds * 1e3,
        gups: updates / seconds / 1e9,
        error: norm(errors) / norm(truth.iter().copied()),
        stages,
    })
}

/// With all of its set-up. Returns the count of its steps.
fn solve(
    task: Task,
    builder: &ProjectorBuilder,
    projections: ArrayRef<'_>,
    volume: ArrayMut<'_>,
) -> radonite::Result<usize> {
    let projector = builder.build()?;
    let (device, mut measured) = (projector.device(), Array::zeros(projector.device(), projections.shape())?);
    device.copy(projections, measured.view_mut())?;
    let problem = Problem::new(&projector, &measured);
    let (mut solver, most): (Box<dyn Solver>, _) = match task {
        Task::Sirt => (Box::new(Sirt::new(&problem)?), ITERATIONS),
        Task::Mbir => (Box::new(Mbir::builder(&problem, projector.scan(), projector.grid()).build()?), 200),
        _ => (Box::new(Cgls::new(&problem)?), ITERATIONS),
    };
    let outcome = Driver::iterations(most).run(&mut *solver)?;
    device.copy(solver.volume().view(), volume)?;
    Ok(outcome.residuals.len())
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
