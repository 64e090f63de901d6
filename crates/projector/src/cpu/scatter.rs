//! The transpose where gathering cannot serve. Each task owns a run of slabs, and spreads every ray through it.

use ndarray::{ArrayView3, ArrayViewMut3, Axis, s};
use radonite_device::{Device, Result};
use rayon::prelude::*;

use crate::path::{Path, Walk, dominant_axis};
use crate::rays::Problem;
use crate::sweep::{BORDER, Sweep};

/// Every task traces every ray, so runs are as long as the threads and the cache allow.
pub(super) fn run_length(slabs: usize, threads: usize) -> usize {
    slabs.div_ceil(threads).clamp(4, 64)
}

/// The most floats that all threads hold at once, whichever axis the slabs follow.
pub(super) fn most_sums(threads: usize, sides: [usize; 3]) -> usize {
    let padded: usize = sides.iter().map(|side| side + 2 * BORDER).product();
    let held = |slabs: usize| padded / (slabs + 2 * BORDER) * slabs.min(threads * run_length(slabs, threads));
    sides.map(held).into_iter().fold(0, usize::max)
}

/// Adds to the volume. All `sweeps` have the same axes.
pub(super) fn scatter(
    device: &Device,
    problem: &Problem,
    sweeps: &[Sweep],
    projections: ArrayView3<'_, f32>,
    volume: ArrayViewMut3<'_, f32>,
) -> Result<()> {
    let axes = sweeps[0].course.axes();
    let [slabs, lines, places] = axes.map(|axis| problem.sides[axis]);
    let run = run_length(slabs, device.threads());
    let runs = volume.permuted_axes(axes.map(|axis| 2 - axis)).into_axis_chunks_iter_mut(Axis(0), run);
    runs.into_par_iter().enumerate().try_for_each(|(index, mut part)| {
        let shape = (part.len_of(Axis(0)), lines + 2 * BORDER, places + 2 * BORDER);
        let mut sums = device.host_buffer("a run of slabs", shape.0 * shape.1 * shape.2)?;
        for (course, rays) in sweeps.iter().flat_map(|sweep| sweep.rays.iter().map(|rays| (sweep.course, rays))) {
            let image = projections.index_axis(Axis(0), rays.image);
            let bundles = if course.lanes_along_rows { image.reversed_axes() } else { image };
            for ((bundle, lane), &value) in bundles.indexed_iter().filter(|(_, value)| **value != 0.0) {
                let (row, column) = if course.lanes_along_rows { (lane, bundle) } else { (bundle, lane) };
                let direction = rays.direction.at(row, column);
                if dominant_axis(&direction) == course.slab {
                    let path = Path::new(problem, &rays.origin.at(row, column), &direction, axes);
                    spread(&path, value * (path.length as f32 * problem.scale), index * run, shape.into(), &mut sums);
                }
            }
        }
        let sums = ArrayView3::from_shape(shape, &sums).expect("the slice has this shape");
        part += &sums.slice(s![.., BORDER..BORDER + lines, BORDER..BORDER + places]);
        Ok(())
    })
}

fn spread(path: &Path, value: f32, first_slab: usize, [slabs, lines, places]: [usize; 3], sums: &mut [f32]) {
    let touched = path.slabs([lines - 2 * BORDER, places - 2 * BORDER]);
    let (from, to) = (touched.start.max(first_slab), touched.end.min(first_slab + slabs));
    if from >= to {
        return;
    }
    let mut walk = Walk::new(path, from);
    for slab in sums[(from - first_slab) * lines * places..].chunks_exact_mut(lines * places).take(to - from) {
        let (first, [across, along]) = walk.step([places, 1]);
        let ((near, far), second) = (slab[first..].split_at_mut(places), value * along);
        for (k, value) in [value - second, second].into_iter().enumerate() {
            near[k] += value - value * across;
            far[k] += value * across;
        }
    }
}
