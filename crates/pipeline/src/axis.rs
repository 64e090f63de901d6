//! Finding the axis of a scan on disk.

use std::ops::Range;

use ndarray::{Array3, Axis};
use radonite_algorithms::Fbp;
use radonite_device::{Device, Precision, host_array};
use radonite_io::Input;
use radonite_preprocess::{Center, Corrections, Sweep, find_center};

use crate::crew::cpu_like;
use crate::error::refuse;
use crate::shadows::Shadows;
use crate::source::Source;
use crate::{Result, machine};

/// Finds the axis from a few of the views. It uses as many threads as `device` has, but always on the CPU, so that every
/// rank of a job and every resumed run finds the same column.
pub fn find_axis(device: &Device, input: &Input) -> Result<Center> {
    let cpu = cpu_like(device, machine::free_memory())?;
    let source = cpu.in_threads(|| Source::open(input, &Corrections::new(), false, 0..input.shape()[1]))?;
    let plan = source.plan(&cpu)?;
    let read = |view: usize, rows| Ok(source.gather(&cpu, &plan, [view..view + 1, rows])?.0.remove_axis(Axis(0)));
    find_center(&cpu, &source.measured, read)
}

/// Reconstructs one slice, by default the middle one, by FBP with the axis at each of these columns.
pub fn sweep_centers(
    device: &Device,
    input: &Input,
    centers: impl IntoIterator<Item = f64>,
    slice: Option<usize>,
    precision: Precision,
) -> Result<Sweep> {
    let (whole, [views, all_rows, _]) = (input.grid()?, input.shape());
    let slice = slice.unwrap_or(whole.shape()[0] / 2);
    let grid = whole.slices(slice..slice.saturating_add(1))?;
    let source = device.in_threads(|| Source::open(input, &Corrections::new(), false, 0..all_rows))?;
    let (plan, mut read) = (source.plan(device)?, None::<(Range<usize>, Array3<f32>)>);
    Sweep::run(&source.measured, centers, |scan| {
        let needed = Shadows::of_voxels(scan, &grid).rows(&(0..1));
        if needed.is_empty() {
            refuse!("slice {slice} lies outside the beam");
        }
        let kept = read.take().filter(|(rows, _)| rows.start <= needed.start && needed.end <= rows.end);
        let gather =
            || source.gather(device, &plan, [0..views, needed.clone()]).map(|(values, _)| (needed.clone(), values));
        let (rows, projections) = read.insert(kept.map_or_else(gather, Ok)?);
        let fbp = Fbp::builder(device, scan, &grid).precision(precision).build()?.for_rows(rows.clone())?;
        let mut slice = host_array("a slice", grid.shape())?;
        fbp.run_into(projections.view().try_into()?, slice.view_mut().try_into()?)?;
        Ok(slice.remove_axis(Axis(0)))
    })
}
