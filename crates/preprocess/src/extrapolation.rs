//! Continues the rows of a sample that is wider than the detector, with the outline of a cylinder about the axis.

use ndarray::{Array3, s};
use radonite_device::{Array, ArrayMut, Device, Error, Result, host_array};
use radonite_geometry::{MAX_SIDE, Orbit, Scan, Setting, View};
use rayon::prelude::*;

use crate::error::refuse;
use crate::region::axis_column;
use crate::workspace::Growing;

const WIDEST_SAMPLE: f64 = 16.0;
/// The last columns of a row, whose mean is continued. Its last value fades into that over as many.
const EDGE_COLUMNS: usize = 4;
/// What a pixel that is made up counts for, beside a measured one.
const TRUST: f32 = 0.01;
/// The floats of the widened rows that pass through host memory at once.
const FLOATS_PER_PASS: usize = 1 << 20;

pub(crate) struct ExtrapolationStep {
    device: Device,
    widened: Scan,
    columns: usize,
    /// For the columns before the first and after the last, outwards: their share of the edge's value.
    outlines: [Vec<f32>; 2],
    measured: Growing<Array>,
}

impl ExtrapolationStep {
    pub(crate) fn new(device: &Device, scan: &Scan, sample_width: f64) -> Result<Self> {
        let (setting, detector @ [rows, columns]) = (Setting("extrapolate"), scan.detector_shape());
        if !(sample_width > 1.0 && sample_width <= WIDEST_SAMPLE) {
            refuse!(
                "{setting} must be above 1 and at most {WIDEST_SAMPLE} times the field of view, but is {sample_width}"
            );
        }
        let axis = axis_column(scan);
        let reaches = [axis, (columns - 1) as f64 - axis];
        if !reaches.iter().all(|&reach| reach >= 0.0) {
            refuse!("{setting} needs the axis on the detector, but it is at column {axis:.1} of {columns}");
        }
        let radius = sample_width * (reaches[0].max(reaches[1]) + 0.5);
        // What lies past the near edge of a half acquisition is measured half a turn later.
        let is_blended = Orbit::fit(scan).overlap(scan).is_some_and(|overlap| overlap.is_offset(columns));
        let outlines = [0, 1].map(|side| {
            let (edge, is_near) = (reaches[side], reaches[side] < reaches[1 - side]);
            let chord = |at: f64| (radius * radius - at * at).max(0.0).sqrt();
            let count = if is_blended && is_near { 0 } else { (radius - edge).ceil() as usize };
            (1..=count).map(|step| (chord(edge + step as f64) / chord(edge)) as f32).collect::<Vec<_>>()
        });
        let [before, after] = outlines.each_ref().map(Vec::len);
        let width = before + columns + after;
        if width > MAX_SIDE {
            refuse!("{setting} would make rows of {width} columns, past the limit of {MAX_SIDE}; bin them");
        }
        let [middle_row, middle_column] = [(rows - 1) as f64 / 2.0, (width - 1) as f64 / 2.0 - before as f64];
        let recentred = |view: &View| view.centred_on(detector, middle_row, middle_column);
        let widened = scan.with_views([rows, width], scan.views().iter().map(recentred).collect());
        if let Some(radius) = scan.detector_radius().filter(|&radius| widened.with_detector_radius(radius).is_err()) {
            refuse!(
                "{setting} would widen the detector of radius {radius} to a fan of over 140°; give a smaller factor"
            );
        }
        Ok(Self { device: device.clone(), widened, columns, outlines, measured: Growing::default() })
    }

    pub(crate) fn scan(&self) -> &Scan {
        &self.widened
    }

    pub(crate) fn columns_before(&self) -> usize {
        self.outlines[0].len()
    }

    fn lines_per_pass(&self, lines: usize) -> usize {
        (FLOATS_PER_PASS / self.widened.shape()[2]).min(lines)
    }

    pub(crate) fn working_memory(&self, lines: usize) -> usize {
        let in_host = self.lines_per_pass(lines) * (self.columns + self.widened.shape()[2]);
        size_of::<f32>() * (lines * self.columns + in_host)
    }

    /// `fill` makes the measured part of the rows, which are then widened into `output`.
    pub(crate) fn apply<R>(&self, output: ArrayMut<'_>, fill: impl FnOnce(ArrayMut<'_>) -> Result<R>) -> Result<R> {
        let ([views, rows, width], columns) = (output.shape(), self.columns);
        let (lines, most, mut output) = (views * rows, self.lines_per_pass(views * rows), output.flat());
        let make = || Array::zeros_for(&self.device, "the rows to extrapolate", [lines, 1, columns]);
        self.measured.with(lines, make, |measured| {
            let outcome = fill(measured.view_mut().part(0..lines).reshaped([views, rows, columns]))?;
            let (mut narrow, mut wide) = (Array3::zeros([most, 1, columns]), Array3::zeros([most * width, 1, 1]));
            for first in (0..lines).step_by(most) {
                let count = most.min(lines - first);
                let mut narrow = narrow.slice_mut(s![..count, .., ..]);
                self.device.copy(measured.view().part(first..first + count), narrow.view_mut().try_into()?)?;
                let (from, to) = narrow.as_slice().zip(wide.as_slice_mut()).ok_or(Error::NotContiguous)?;
                let pairs = from.par_chunks(columns).zip(to.par_chunks_mut(width));
                self.device.in_threads(|| pairs.for_each(|(row, widened)| self.widen(row, widened)));
                let place = output.view_mut().part(first * width..(first + count) * width);
                self.device.copy(wide.slice(s![..count * width, .., ..]).try_into()?, place)?;
            }
            Ok(outcome)
        })
    }

    pub(crate) fn widen_exposures(&self, measured: &Array3<f32>) -> Result<Array3<f32>> {
        let ((views, rows, columns), before) = (measured.dim(), self.columns_before());
        let mut widened = host_array("the exposures", [views, rows, self.widened.shape()[2]])?;
        for (mut wide, narrow) in widened.rows_mut().into_iter().zip(measured.rows()) {
            wide.fill(TRUST * narrow.sum() / columns as f32);
            wide.slice_mut(s![before..before + columns]).assign(&narrow);
        }
        Ok(widened)
    }

    fn widen(&self, row: &[f32], widened: &mut [f32]) {
        let (before, rest) = widened.split_at_mut(self.outlines[0].len());
        let (middle, after) = rest.split_at_mut(row.len());
        middle.copy_from_slice(row);
        let few = EDGE_COLUMNS.min(row.len());
        continue_edge(row[0], &row[..few], &self.outlines[0], before.iter_mut().rev());
        continue_edge(row[row.len() - 1], &row[row.len() - few..], &self.outlines[1], after.iter_mut());
    }
}

fn continue_edge<'a>(last: f32, edge: &[f32], outline: &[f32], outwards: impl Iterator<Item = &'a mut f32>) {
    let mean = edge.iter().sum::<f32>() / edge.len() as f32;
    for (step, (value, share)) in outwards.zip(outline).enumerate() {
        let of_last = (1.0 - step as f32 / EDGE_COLUMNS as f32).max(0.0);
        *value = share * (mean + of_last * (last - mean));
    }
}
