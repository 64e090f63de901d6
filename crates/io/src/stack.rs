use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayViewMut3, Axis, Zip};
use radonite_geometry::{MAX_SIDE, MAX_VIEWS};
use rayon::prelude::*;

use crate::error::{Result, refuse};
use crate::formats::samples::Pixel;
use crate::part::{Part, cut};
use crate::{formats, memory};

/// The values held at once while frames are averaged, unless the file's blocks are larger.
const VALUES_PER_SUM: usize = 1 << 22;

/// Opens files in parallel. Of several faults the earliest is reported.
pub(crate) fn open_parts(paths: &[PathBuf], dataset: Option<&str>, transpose: bool) -> Result<Vec<Part>> {
    let open = |path: &PathBuf| {
        let mut part = Part::new(formats::open(path, dataset)?);
        if transpose {
            part.transpose();
        }
        Ok(part)
    };
    paths.par_iter().map(open).collect::<Vec<_>>().into_iter().collect()
}

/// The files of a series of views hold one type of number and as many frames each, though the last may have fewer.
pub(crate) fn check_alike(parts: Vec<Part>) -> Result<Vec<Part>> {
    let Some(usual) = parts.get(parts.len().saturating_sub(1) / 2) else { return Ok(parts) };
    let (name, sample, frames) = (usual.array.label(), usual.array.sample, usual.frames.len());
    for (index, part) in parts.iter().enumerate() {
        let (own, count) = (part.array.sample, part.frames.len());
        if !own.is_like(sample) {
            refuse!(&part.array.label(), "holds {own}, but {} of the same series holds {sample}", name.display());
        } else if count > frames || count < frames && index + 1 < parts.len() {
            refuse!(
                &part.array.label(),
                "has {count} frames, but {} of the same series has {frames}; if that is meant, list the files by name",
                name.display()
            );
        }
    }
    Ok(parts)
}

/// Frames of one shape, from one or more files.
#[derive(Clone)]
pub(crate) struct Stack {
    label: PathBuf,
    parts: Vec<Part>,
    shape: [usize; 3],
}

/// Frames of one part.
pub(crate) struct Batch<'a> {
    pub(crate) part: &'a Part,
    /// Counted in the part's array.
    pub(crate) frames: Range<usize>,
    /// The index of the first frame in the stack.
    pub(crate) index: usize,
}

impl Stack {
    /// `label` names the whole in messages.
    pub(crate) fn new(label: &Path, parts: Vec<Part>) -> Result<Self> {
        let Some([_, rows, columns]) = parts.first().map(Part::shape) else { refuse!(label, "has no frames") };
        let mut frames = 0usize;
        for part in &parts {
            let (shape @ [count, height, width], label) = (part.shape(), &part.array.label());
            if shape.contains(&0) {
                refuse!(label, "is empty: it has {count} frames of {height} × {width} pixels");
            } else if height.max(width) > MAX_SIDE {
                refuse!(label, "has frames of {height} × {width} pixels, past the limit of {MAX_SIDE} a side");
            } else if [height, width] != [rows, columns] {
                let first = parts[0].array.label();
                refuse!(label, "is {height} × {width} pixels, but {} is {rows} × {columns}", first.display());
            }
            part.check_present()?;
            frames = frames.saturating_add(count);
        }
        if frames > MAX_VIEWS {
            refuse!(label, "has {frames} frames, past the limit of {MAX_VIEWS}");
        }
        Ok(Self { label: label.into(), parts, shape: [frames, rows, columns] })
    }

    pub(crate) fn label(&self) -> &Path {
        &self.label
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Only these frames, which rise and are at least one.
    pub(crate) fn select(&self, frames: &[usize]) -> Self {
        let (mut parts, mut rest, mut part_start) = (Vec::new(), frames, 0);
        for part in &self.parts {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|&frame| frame < part_start + part.frames.len()));
            for run in own.chunk_by(|frame, next| frame + 1 == *next) {
                let first = part.frames.start + run[0] - part_start;
                parts.push(part.select(first..first + run.len()));
            }
            part_start += part.frames.len();
        }
        Self { label: self.label.clone(), parts, shape: [frames.len(), self.shape[1], self.shape[2]] }
    }

    pub(crate) fn flip(&mut self, flips: [bool; 2]) {
        self.parts.iter_mut().for_each(|part| part.flips = flips);
    }

    /// Divides a range of the stack's frames, cutting each part at the multiples of its `step`.
    pub(crate) fn batches(&self, frames: Range<usize>, step: impl Fn(&Part) -> usize) -> Vec<Batch<'_>> {
        let (mut batches, mut part_start) = (Vec::new(), 0);
        for part in &self.parts {
            let part_end = part_start + part.frames.len();
            let [first, end] =
                [frames.start, frames.end].map(|at| at.clamp(part_start, part_end) - part_start + part.frames.start);
            if first < end {
                let index = |frame: usize| frame - part.frames.start + part_start;
                batches.extend(cut(first..end, step(part)).map(|frames| Batch {
                    part,
                    index: index(frames.start),
                    frames,
                }));
            }
            part_start = part_end;
        }
        batches
    }

    /// Fills `out` with the window that begins at this frame and row, in threads.
    pub(crate) fn read<T: Pixel>(&self, frame: usize, row: usize, mut out: ArrayViewMut3<T>) -> Result<()> {
        let (frames, rows, _) = out.dim();
        let mut pieces = Vec::new();
        for batch in self.batches(frame..frame + frames, |part| part.piece(rows)[0]) {
            let mut rest;
            (rest, out) = out.split_at(Axis(0), batch.frames.len());
            for band in cut(row..row + rows, batch.part.piece(rows)[1]) {
                let piece;
                (piece, rest) = rest.split_at(Axis(1), band.len());
                pieces.push((batch.part, batch.frames.start, band.start, piece));
            }
        }
        earliest_fault(pieces.into_par_iter().map(|(part, frame, row, out)| part.read(frame, row, out)))
    }

    /// The mean of these rows over these frames, summed in the same order however the work is split.
    pub(crate) fn mean(&self, frames: Range<usize>, rows: Range<usize>) -> Result<Array2<f32>> {
        let columns = self.shape[2];
        let mut sum = memory::filled(&self.label, [1, rows.len(), columns], 0.0f64)?.remove_axis(Axis(0));
        let fitting = (VALUES_PER_SUM / sum.len().max(1)).max(1);
        for batch in self.batches(frames.clone(), |part| fitting.next_multiple_of(part.block()[0])) {
            let mut values = memory::filled(&self.label, [batch.frames.len(), rows.len(), columns], 0.0f32)?;
            self.read(batch.index, rows.start, values.view_mut())?;
            Zip::from(sum.rows_mut()).and(values.axis_iter(Axis(1))).par_for_each(|mut sum, rows| {
                rows.outer_iter().for_each(|row| sum.zip_mut_with(&row, |sum, &value| *sum += f64::from(value)));
            });
        }
        Ok(sum.mapv(|sum| (sum / frames.len() as f64) as f32))
    }
}

/// The same fault is reported whatever the order in which the threads run.
pub(crate) fn earliest_fault(outcomes: impl ParallelIterator<Item = Result<()>>) -> Result<()> {
    outcomes.find_map_first(Result::err).map_or(Ok(()), Err)
}
