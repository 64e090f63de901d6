//! Times one row, and checks what it computed.

use std::time::Instant;

use radonite::ndarray::Array3;
use radonite::{Array, ArrayMut, ArrayRef, Device, Fbp, Filter, Precision, Timings};
use radonite_algorithms::reference;
use radonite_device::host_array;

use super::random;
use super::workloads::{Place, Task, Workload};
use crate::Result;

const REPEATS: usize = 5;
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
    let Task::Fbp = row.task;
    let input = device.in_threads(|| random::array(scan.shape()))?;
    let mut output = host_array("the workload's output", grid.shape())?;
    let fbp = Fbp::builder(device, &scan, &grid).precision(precision).build()?;
    let (seconds, stages) = time(device, row.place, &input, &mut output, |from, to| fbp.run_into(from, to))?;

    let samples = random::indices(grid.shape(), SAMPLES);
    let truth = reference::fbp_voxels(&scan, &grid, &Filter::default(), input.view(), &samples)?;
    let errors = samples.iter().zip(&truth).map(|(&index, truth)| f64::from(output[index]) - truth);
    let updates = scan.shape()[0] as f64 * output.len() as f64;
    Ok(Measurement {
        milliseconds: seconds * 1e3,
        gups: updates / seconds / 1e9,
        error: norm(errors) / norm(truth.iter().copied()),
        stages,
    })
}

fn norm(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::hypot)
}

/// The median in seconds after a warm-up, and the stages of one more run.
fn time(
    device: &Device,
    place: Place,
    input: &Array3<f32>,
    output: &mut Array3<f32>,
    work: impl Fn(ArrayRef<'_>, ArrayMut<'_>) -> radonite::Result<()>,
) -> Result<(f64, Timings)> {
    let repeat = |from: ArrayRef<'_>, mut to: ArrayMut<'_>| -> Result<(f64, Timings)> {
        let mut seconds = [0.0; 1 + REPEATS];
        for seconds in &mut seconds {
            let start = Instant::now();
            work(from, to.view_mut())?;
            device.synchronize()?;
            *seconds = start.elapsed().as_secs_f64();
        }
        seconds[1..].sort_by(f64::total_cmp);
        Ok((seconds[1 + REPEATS / 2], device.measure(|| work(from, to))?.1))
    };
    if place != Place::Gpu {
        return repeat(input.view().try_into()?, output.view_mut().try_into()?);
    }
    let (from, mut to) = (Array::from_host(device, input.view())?, Array::zeros(device, output.dim().into())?);
    let times = repeat(from.view(), to.view_mut())?;
    device.copy(to.view(), output.view_mut().try_into()?)?;
    Ok(times)
}
