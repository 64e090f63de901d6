//! Finding the axis of a scan on disk.

use std::ops::Range;

use ndarray::{Array3, Axis};
use radonite_algorithms::Fbp;
use radonite_device::{Device, Precision, host_array};
use radonite_geometry::Angle;
use radonite_io::{Frames, Input};
use radonite_preprocess::{Center, Corrections, Sweep, bytes_to_find_center, find_center_by_blocks};

use crate::crew::cpu_like;
use crate::error::refuse;
use crate::shadows::Shadows;
use crate::source::Source;
use crate::{Result, machine};

/// Finds the axis from a few of the views, and puts it in `input`. The detector's roll goes with it, where that is found
/// and moves a pixel by half of its width or more.
///
/// It uses as many threads as `device` has, but always on the CPU, so that every rank of a job finds the same column.
pub fn place_axis(device: &Device, input: &mut Input) -> Result<Center> {
    let Some(given) = input.detector_roll() else {
        refuse!("vectors or matrices place the detector in each view, so this scan has no one centre");
    };
    let found = search(device, input);
    // A job that follows counts on the whole of its budget.
    machine::return_freed_memory();
    let (found, [_, rows, columns]) = (found?, input.shape());
    input.set_center(found.column())?;
    // A smaller change gains nothing, and may cost the quickest kernels.
    let matters = |roll: &Angle| (roll.to_radians() - given.to_radians()).abs() * rows.max(columns) as f64 > 1.0;
    found.detector_roll().filter(matters).map(|roll| input.set_detector_roll(roll)).transpose()?;
    Ok(found)
}

fn search(device: &Device, input: &Input) -> Result<Center> {
    let cpu = cpu_like(device, machine::free_memory())?;
    let source = Source::open(input, &Corrections::new(), false, 0..input.shape()[1], (&cpu, cpu.available_memory()))?;
    let plan = source.plan(&cpu)?;
    let read = |views, rows| Ok(source.gather(&cpu, &plan, [views, rows])?.0);
    find_center_by_blocks(&cpu, &source.measured, window(&input.frames()?, input.shape()), read)
}

/// The `[views, rows]` that the search reads at once: whole blocks of the files, and otherwise little.
fn window(frames: &Frames, [_, rows, columns]: [usize; 3]) -> [usize; 2] {
    const VALUES: usize = 1 << 19;
    let [views, block_rows] = frames.block();
    // The rows that repairs need beyond a window cost a block at each end.
    [views, (VALUES / (views * columns)).max(16).next_multiple_of(block_rows).min(rows)]
}

/// The host memory that [`place_axis`] takes.
pub(crate) fn bytes_to_find_axis(input: &Input) -> Result<usize> {
    // The flat, the dark and the floor, and the plan's two planes with a third on its way.
    const REFERENCE_PLANES: usize = 6;
    // A window as it is read, twice as it is repaired, corrected, and twice as it is handed over.
    const WINDOWS: usize = 6;
    let (frames, shape @ [_, rows, columns]) = (input.frames()?, input.shape());
    let [window_views, window_rows] = window(&frames, shape);
    let planes = if input.mean_flat_and_dark(0..1)?.is_some() { REFERENCE_PLANES } else { 0 };
    let lines = planes * rows + WINDOWS * window_views * window_rows;
    let decoding = frames.scratch_bytes(1) as usize;
    Ok(bytes_to_find_center(&input.scan()?)? + lines * columns * size_of::<f32>() + decoding)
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
    let source = Source::open(input, &Corrections::new(), false, 0..all_rows, (device, machine::free_memory()))?;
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
