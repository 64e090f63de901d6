//! Finding the axis of a scan on disk.

use std::ops::Range;

use ndarray::{Array3, Axis, s};
use radonite_device::Device;
use radonite_device::host::return_freed_memory;
use radonite_geometry::Angle;
use radonite_io::{Frames, Input};
use radonite_preprocess::survey::move_row;
use radonite_preprocess::{Center, bytes_to_find_center, find_center_by_blocks};

use crate::budget::{ALLOWANCE, free_memory};
use crate::error::{Result, refuse};
use crate::read::{Reading, Source};
use crate::threads::bytes_per_thread;

/// The axis, and the roll to take in place of the input's.
pub(super) fn search(device: &Device, input: &Input, memory: usize) -> Result<(Center, Option<Angle>)> {
    let Some(given) = input.detector_roll() else {
        refuse!("vectors or matrices place the detector in each view, so this scan has no one centre");
    };
    let found = read_and_search(device, input, memory);
    // A job that follows counts on the whole of its budget.
    return_freed_memory();
    let (found, [_, rows, columns]) = (found?, input.shape());
    // A smaller change gains nothing, and may cost the quickest kernels.
    let matters = |roll: &Angle| (roll.to_radians() - given.to_radians()).abs() * rows.max(columns) as f64 > 1.0;
    // In degrees, as it is recorded.
    Ok((found, found.detector_roll().filter(matters).map(|roll| Angle::degrees(roll.to_degrees()))))
}

fn read_and_search(device: &Device, input: &Input, memory: usize) -> Result<Center> {
    let affordable = ((ALLOWANCE / 4).max(memory / 8) / bytes_per_thread()).max(1);
    let cpu = if affordable < device.threads() {
        Device::builder().threads(affordable).simd(device.simd()).cpu()?
    } else {
        device.cpu_with_budget(free_memory())
    };
    let source = Source::open(input, Reading::plain(0..input.shape()[1]), &cpu, memory)?;
    let plan = source.plan(&cpu)?;
    let (scan, shifts) = input.steady_scan()?;
    let read = |views, rows| Ok(source.gather(&cpu, &plan, [views, rows])?.0);
    let read_steady = |views, rows| match &shifts {
        Some(shifts) => without_shifts(&read, shifts, [views, rows], input.shape()[1]),
        None => read(views, rows),
    };
    find_center_by_blocks(&cpu, &scan, window(&input.frames()?, input.shape()), read_steady)
}

type Read<'a> = &'a dyn Fn(Range<usize>, Range<usize>) -> Result<Array3<f32>>;

/// A window as it would be if the axis had kept still, to the nearest of the detector's `all_rows`.
fn without_shifts(
    read: Read<'_>,
    shifts: &[[f64; 2]],
    [views, rows]: [Range<usize>; 2],
    all_rows: usize,
) -> Result<Array3<f32>> {
    let moved = |view: usize, row: usize| ((row as f64 + shifts[view][0]).round() as usize).min(all_rows - 1);
    let first = views.clone().map(|view| moved(view, rows.start)).min().unwrap_or(0);
    let last = views.clone().map(|view| moved(view, rows.end - 1)).max().unwrap_or(0);
    let measured = read(views.clone(), first..last + 1)?;
    let mut steady = Array3::zeros([views.len(), rows.len(), measured.dim().2]);
    for (index, view) in views.enumerate() {
        for (mut line, row) in steady.index_axis_mut(Axis(0), index).outer_iter_mut().zip(rows.clone()) {
            line.assign(&measured.slice(s![index, moved(view, row) - first, ..]));
            move_row(line, shifts[view][1]);
        }
    }
    Ok(steady)
}

/// The `[views, rows]` that the search reads at once: whole blocks of the files, and otherwise little.
fn window(frames: &Frames, [_, rows, columns]: [usize; 3]) -> [usize; 2] {
    const VALUES: usize = 1 << 19;
    let [views, block_rows] = frames.block();
    // The rows that repairs need beyond a window cost a block at each end.
    [views, (VALUES / (views * columns)).max(16).next_multiple_of(block_rows).min(rows)]
}

/// The host memory that a search takes.
pub(crate) fn bytes_to_find_axis(input: &Input) -> Result<usize> {
    // The flat, the dark and the floor, and the plan's two planes with a third on its way.
    const REFERENCE_PLANES: usize = 6;
    // A window as it is read, twice as it is repaired, corrected, and twice as it is handed over.
    const WINDOWS: usize = 6;
    let (frames, shape @ [_, rows, columns]) = (input.frames()?, input.shape());
    let [window_views, window_rows] = window(&frames, shape);
    let planes = if input.has_flats()? { REFERENCE_PLANES } else { 0 };
    let lines = planes * rows + WINDOWS * window_views * window_rows;
    let decoding = frames.scratch_bytes(1) as usize;
    Ok(bytes_to_find_center(&input.steady_scan()?.0)? + lines * columns * size_of::<f32>() + decoding)
}
