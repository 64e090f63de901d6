use std::path::{Path, PathBuf};

use ndarray::{Array2, Array3, ArrayViewMut3, Axis, Zip};
use radonite_geometry::{MAX_SIDE, MAX_VIEWS};
use rayon::prelude::*;

use crate::error::{Result, refuse};
use crate::formats::{self, StoredArray};
use crate::memory;

/// A file is read in at most this many batches of frames: enough for threads and progress, and few enough that finding
/// each batch's first page in a TIFF stays cheap.
const BATCHES_PER_FILE: usize = 128;
/// The most values asked of a file at once, unless its blocks are larger. It bounds each thread's scratch memory.
const VALUES_PER_READ: usize = 1 << 22;

/// Reads a `.npy`, TIFF or PNG file as `[z, y, x]`. A 2D array or a single image is one slice.
pub fn read_array(path: impl AsRef<Path>) -> Result<Array3<f32>> {
    let path = path.as_ref();
    let array = formats::open(path, None)?;
    if array.rank() < 2 {
        refuse!(path, "holds a {}D array, but a volume has two or three axes", array.rank());
    }
    Stack::new(path, vec![Part::new(path, array)])?.read(|_, _| Ok(()))
}

/// The frames of one file or dataset.
pub(crate) struct Part {
    label: PathBuf,
    array: Box<dyn StoredArray>,
    /// The stored axes that count frames, rows and columns.
    axes: [usize; 3],
}

impl Part {
    pub(crate) fn new(label: &Path, array: Box<dyn StoredArray>) -> Self {
        Self { label: label.into(), axes: array.axes(), array }
    }

    pub(crate) fn rank(&self) -> usize {
        self.array.rank()
    }

    /// Swaps the rows and columns of each frame. A 1D array is a detector row either way.
    pub(crate) fn transpose(&mut self) {
        if self.rank() > 1 {
            self.axes.swap(1, 2);
        }
    }

    /// Takes each row of a 2D array as a frame of its own.
    pub(crate) fn split_rows(&mut self) {
        if self.rank() == 2 {
            self.axes.swap(0, 1);
        }
    }

    fn shape(&self) -> [usize; 3] {
        self.axes.map(|axis| self.array.shape()[axis])
    }

    fn block(&self) -> [usize; 3] {
        self.axes.map(|axis| self.array.block()[axis].clamp(1, self.array.shape()[axis]))
    }

    /// Fills `out` from `start` on, halving it between blocks until the pieces are small.
    fn read(&self, start: [usize; 3], out: ArrayViewMut3<f32>) -> Result<()> {
        let block = self.block();
        let blocks_along = |axis: usize| out.shape()[axis].div_ceil(block[axis]);
        if let Some(axis) = (0..3).find(|&axis| out.len() > VALUES_PER_READ && blocks_along(axis) > 1) {
            let (cut, mut second_start) = (blocks_along(axis) / 2 * block[axis], start);
            second_start[axis] += cut;
            let (first, second) = out.split_at(Axis(axis), cut);
            let (first, second) = rayon::join(|| self.read(start, first), || self.read(second_start, second));
            return first.and(second);
        }
        let mut stored_order = [0; 3];
        (0..3).for_each(|axis| stored_order[self.axes[axis]] = axis);
        self.array.read(stored_order.map(|axis| start[axis]), out.permuted_axes(stored_order))
    }
}

/// Frames of one shape, from one or more files.
pub(crate) struct Stack {
    label: PathBuf,
    parts: Vec<Part>,
    shape: [usize; 3],
}

/// Frames of one part that are read together.
struct Batch<'a> {
    part: &'a Part,
    first: usize,
    count: usize,
}

impl Stack {
    /// `label` names the whole in messages. There must be at least one part.
    pub(crate) fn new(label: &Path, parts: Vec<Part>) -> Result<Self> {
        let [_, rows, columns] = parts[0].shape();
        let mut frames = 0usize;
        for part in &parts {
            let shape @ [count, height, width] = part.shape();
            if shape.contains(&0) {
                refuse!(&part.label, "is empty: it has {count} frames of {height} × {width} pixels");
            } else if height.max(width) > MAX_SIDE {
                refuse!(&part.label, "has frames of {height} × {width} pixels, past the limit of {MAX_SIDE} a side");
            } else if [height, width] != [rows, columns] {
                let first = parts[0].label.display();
                refuse!(&part.label, "is {height} × {width} pixels, but {first} is {rows} × {columns}");
            }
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

    pub(crate) fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Reads every frame. `finish` gets each batch, with the index of its first frame, on the thread that read it.
    pub(crate) fn read(&self, finish: impl Fn(usize, ArrayViewMut3<f32>) -> Result<()> + Sync) -> Result<Array3<f32>> {
        let mut frames = memory::filled(&self.label, self.shape, 0.0)?;
        let (mut rest, mut jobs) = (frames.view_mut(), Vec::new());
        for batch in self.batches() {
            let index = self.shape[0] - rest.dim().0;
            let out;
            (out, rest) = rest.split_at(Axis(0), batch.count);
            jobs.push((batch, index, out));
        }
        // Of several faults the earliest is reported, whatever the order in which the threads run.
        let outcomes = jobs.into_par_iter().map(|(batch, index, mut out)| {
            batch.part.read([batch.first, 0, 0], out.view_mut())?;
            finish(index, out)
        });
        outcomes.find_map_first(Result::err).map_or(Ok(frames), Err)
    }

    /// The mean frame, summed in the same order on any number of threads.
    pub(crate) fn mean(&self) -> Result<Array2<f32>> {
        let [frames, rows, columns] = self.shape;
        let mut sum = memory::filled(&self.label, [1, rows, columns], 0.0f64)?.remove_axis(Axis(0));
        for group in self.batches().chunks(rayon::current_num_threads()) {
            let read = |batch: &Batch| {
                let mut frames = memory::filled(&self.label, [batch.count, rows, columns], 0.0)?;
                batch.part.read([batch.first, 0, 0], frames.view_mut()).map(|()| frames)
            };
            for frames in group.par_iter().map(read).collect::<Vec<_>>() {
                for frame in frames?.outer_iter() {
                    Zip::from(&mut sum).and(frame).for_each(|sum, &value| *sum += f64::from(value));
                }
            }
        }
        Ok(sum.mapv(|sum| (sum / frames as f64) as f32))
    }

    fn batches(&self) -> Vec<Batch<'_>> {
        let mut batches = Vec::new();
        for part in &self.parts {
            let frames = part.shape()[0];
            let step = frames.div_ceil(BATCHES_PER_FILE).next_multiple_of(part.block()[0]);
            batches.extend((0..frames).step_by(step).map(|first| Batch {
                part,
                first,
                count: step.min(frames - first),
            }));
        }
        batches
    }
}
