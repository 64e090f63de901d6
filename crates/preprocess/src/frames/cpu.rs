use std::ops::Range;

use radonite_device::{ArrayMut, Result};
use rayon::prelude::*;

use super::{COLUMN_REACH, FrameStep, ROW_REACH, Window};
use crate::flat_field::{MOST_OPAQUE_RATIO, correct_run};
use crate::repair::{LEAST_OPAQUE_RATIO, STARVED, UNKNOWN, median};

/// Row and column within a [`Frame`].
type Pixel = (isize, isize);

const NEIGHBOURS: [Pixel; 8] = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)];

/// The cropped rows of one view that a window needs, before repairs.
struct Frame {
    values: Vec<f32>,
    /// The flat less the dark, which sets the value of an opaque pixel.
    spans: Vec<f32>,
    /// Rows of the detector.
    rows: Range<usize>,
    columns: usize,
}

pub(super) fn apply<T>(step: &FrameStep, window: &Window, frames: &[T], output: ArrayMut<'_>) -> Result<usize>
where
    T: Copy + Into<f32> + Sync,
{
    let (output, region) = (output.into_host_slice()?, &step.region);
    let planes = step.references.as_ref().map(|references| references.planes.view().host_slice()).transpose()?;
    let (rows, columns) = (step.input_rows(&window.rows), region.columns.len());
    let ([bin_rows, bin_columns], binned_columns) = (region.bin, region.binned_shape()[1]);
    let (wanted, counted) = (region.detector_rows(&window.rows), region.detector_rows(&window.counted));
    let buffers = || (Frame::new(&rows, columns, MOST_OPAQUE_RATIO), vec![0.0; columns]);
    let correct_view = |(frame, line): &mut (Frame, Vec<f32>), (index, output): (usize, &mut [f32])| {
        frame.read(step, planes, window, index, frames);
        let mut repaired = 0;
        for (row, place) in wanted.clone().zip(0..) {
            let count = frame.repair_row(row, step.zinger_threshold, line);
            repaired += if counted.contains(&row) { count } else { 0 };
            let sums = &mut output[place / bin_rows * binned_columns..][..binned_columns];
            if region.bin == [1; 2] {
                sums.copy_from_slice(line);
                continue;
            }
            for (sum, bin) in sums.iter_mut().zip(line.chunks(bin_columns)) {
                *sum = bin.iter().fold(if place % bin_rows == 0 { 0.0 } else { *sum }, |sum, value| sum + value);
            }
            if (place + 1) % bin_rows == 0 {
                sums.iter_mut().for_each(|sum| *sum /= (bin_rows * bin_columns) as f32);
            }
        }
        repaired
    };
    let views = output.par_chunks_mut(window.rows.len() * binned_columns).enumerate();
    Ok(step.device.in_threads(|| views.map_init(buffers, correct_view).sum()))
}

/// For each binned pixel, the mean of the flat less the dark, with repaired pixels as zero. Without flats that is 1.
pub(super) fn exposures<T>(step: &FrameStep, window: &Window, frames: &[T], output: ArrayMut<'_>) -> Result<()>
where
    T: Copy + Into<f32> + Sync,
{
    let (output, region) = (output.into_host_slice()?, &step.region);
    let planes = step.references.as_ref().map(|references| references.planes.view().host_slice()).transpose()?;
    let (rows, columns) = (step.input_rows(&window.rows), region.columns.len());
    let ([bin_rows, bin_columns], binned_columns) = (region.bin, region.binned_shape()[1]);
    let of_view = |frame: &mut Frame, (index, output): (usize, &mut [f32])| {
        frame.read(step, planes, window, index, frames);
        output.fill(0.0);
        for (row, place) in region.detector_rows(&window.rows).zip(0..) {
            let (sums, row) = (&mut output[place / bin_rows * binned_columns..], row - rows.start);
            for column in 0..columns {
                if !frame.needs_repair((row as isize, column as isize), step.zinger_threshold) {
                    sums[column / bin_columns] += frame.spans[row * columns + column] / (bin_rows * bin_columns) as f32;
                }
            }
        }
    };
    let views = output.par_chunks_mut(window.rows.len() * binned_columns).enumerate();
    step.device.in_threads(|| views.for_each_init(|| Frame::new(&rows, columns, 1.0), of_view));
    Ok(())
}

impl Frame {
    fn new(rows: &Range<usize>, columns: usize, span: f32) -> Self {
        let count = rows.len() * columns;
        Self { values: vec![0.0; count], spans: vec![span; count], rows: rows.clone(), columns }
    }

    /// Reads the line integrals of the window's view number `index`, with the invalid ones marked.
    fn read<T>(&mut self, step: &FrameStep, planes: Option<&[f32]>, window: &Window, index: usize, frames: &[T])
    where
        T: Copy + Into<f32>,
    {
        let (width, left) = (step.region.detector[1], step.region.columns.start);
        let lines = self.values.chunks_mut(self.columns).zip(self.spans.chunks_mut(self.columns));
        for (row, (values, spans)) in self.rows.clone().zip(lines) {
            let raw = &frames[(index * window.input_rows.len() + row - window.input_rows.start) * width + left..];
            values.iter_mut().zip(raw).for_each(|(value, &raw)| *value = raw.into());
            if let (Some(references), Some(planes)) = (&step.references, planes) {
                let blend = references.blends[window.views.start + index];
                let (height, row) = (references.rows.len(), row - references.rows.start);
                let plane = |plane: u32| &planes[(plane as usize * height + row) * width + left..];
                for ((span, before), after) in spans.iter_mut().zip(plane(blend.before)).zip(plane(blend.after)) {
                    *span = before + (after - before) * blend.share_of_after;
                }
                correct_run(values, plane(0), spans);
            }
        }
    }

    /// Copies a row of the detector into `line`, repairs it there, and counts the repairs.
    fn repair_row(&self, row: usize, zinger_threshold: f32, line: &mut [f32]) -> usize {
        let row = row - self.rows.start;
        line.copy_from_slice(&self.values[row * self.columns..][..self.columns]);
        // Most rows are clean, and a test without an early exit vectorises.
        if zinger_threshold.is_infinite() && line.iter().fold(true, |clean, value| clean & value.is_finite()) {
            return 0;
        }
        let mut repaired = 0;
        for (value, column) in line.iter_mut().zip(0..) {
            let pixel = (row as isize, column);
            if self.needs_repair(pixel, zinger_threshold) {
                *value = self.replacement(pixel);
                repaired += 1;
            }
        }
        repaired
    }

    fn needs_repair(&self, pixel: Pixel, zinger_threshold: f32) -> bool {
        !self.at(pixel).is_finite() || (zinger_threshold.is_finite() && self.is_zinger(pixel, zinger_threshold))
    }

    fn at(&self, (row, column): Pixel) -> f32 {
        let is_inside = (0..self.rows.len() as isize).contains(&row) && (0..self.columns as isize).contains(&column);
        if is_inside { self.values[row as usize * self.columns + column as usize] } else { UNKNOWN }
    }

    fn valid_neighbours(&self, (row, column): Pixel) -> impl Iterator<Item = f32> {
        NEIGHBOURS
            .iter()
            .map(move |(down, right)| self.at((row + down, column + right)))
            .filter(|near| near.is_finite())
    }

    /// Three quarters, where a median would ask for half, spares the corners of the sample.
    fn is_zinger(&self, pixel: Pixel, threshold: f32) -> bool {
        let (value, mut valid, mut above, mut below) = (self.at(pixel), 0, 0, 0);
        for near in self.valid_neighbours(pixel) {
            valid += 1;
            above += u32::from(near - value > threshold);
            below += u32::from(value - near > threshold);
            if valid - above.max(below) > 2 {
                return false;
            }
        }
        valid >= 2 && 4 * above.max(below) >= 3 * valid
    }

    fn replacement(&self, pixel @ (row, column): Pixel) -> f32 {
        // Starved pixels in thin lines and specks are faults of the detector; in wide areas they are shadows.
        let is_deep_in_shadow = |pixel| self.at(pixel) == STARVED && self.valid_neighbours(pixel).next().is_none();
        let mut block = [(0, 0)].iter().chain(&NEIGHBOURS).map(|(down, right)| (row + down, column + right));
        if self.at(pixel) == STARVED && block.any(is_deep_in_shadow) {
            let span = self.spans[row as usize * self.columns + column as usize];
            return span.clamp(LEAST_OPAQUE_RATIO, MOST_OPAQUE_RATIO).ln();
        }
        median(self.valid_neighbours(pixel))
            .or_else(|| self.bridge(pixel, (0, 1), COLUMN_REACH))
            .or_else(|| self.bridge(pixel, (1, 0), ROW_REACH))
            .unwrap_or(0.0)
    }

    /// Interpolates between the nearest valid pixels either way along a line.
    fn bridge(&self, (row, column): Pixel, (down, right): Pixel, reach: usize) -> Option<f32> {
        let nearest = |side: isize| {
            let along = |distance: isize| self.at((row + side * distance * down, column + side * distance * right));
            (2..=reach as isize).map(|distance| (along(distance), distance as f32)).find(|(value, _)| value.is_finite())
        };
        let add = |(sum, weights), (value, distance): (f32, f32)| (sum + value / distance, weights + 1.0 / distance);
        let (sum, weights) = [-1, 1].into_iter().filter_map(nearest).fold((0.0, 0.0), add);
        (weights > 0.0).then(|| sum / weights)
    }
}
