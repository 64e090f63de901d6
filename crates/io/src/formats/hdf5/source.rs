//! Reads the numbers of a dataset.
//!
//! The library reads a source of a virtual dataset that it cannot open as a fill value, and keeps every source open. So
//! it is given only the datasets that hold numbers, one at a time.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis, Zip};
use rust_hdf5::{H5Dataset, Hdf5Error, ReadNumeric};

use super::lattice::{Lattice, at_places};
use super::{Dataset, Hdf5File, damaged};
use crate::error::{Error, Result, refuse};
use crate::formats::kept_open::{KeptOpen, Ticket};
use crate::formats::samples::{Kind, Pixel, Sample};
use crate::pattern::folder_of;

static FILES: KeptOpen<Arc<Hdf5File>> = KeptOpen::new(8);
/// Each caches 1 MiB of chunks.
static DATASETS: KeptOpen<Arc<H5Dataset>> = KeptOpen::new(8);

/// Where a dataset's numbers are.
pub(in crate::formats) struct Source {
    pub(super) label: PathBuf,
    pub(super) sides: Vec<usize>,
    pub(super) content: Content,
}

pub(super) enum Content {
    Stored(Stored),
    Virtual(Vec<Piece>),
}

/// A part of a virtual dataset, and a part of its source with the same long sides.
pub(super) struct Piece {
    pub(super) to: Lattice,
    pub(super) from: Lattice,
    pub(super) source: Arc<Source>,
}

impl Source {
    /// Fills `out` with the box of its shape that begins at `start`. The dataset has at most three axes.
    pub(in crate::formats) fn read<T: Pixel>(&self, start: &[usize], out: ArrayViewMut3<T>) -> Result<()> {
        let sides = &out.shape()[3 - start.len()..];
        let window: Vec<_> = start.iter().zip(sides).map(|(&first, side)| first..first + side).collect();
        self.read_window(&window, out)
    }

    /// Refuses a window of a virtual dataset with values that have no source.
    pub(in crate::formats) fn check_present(&self, window: &[Range<usize>]) -> Result<()> {
        let Content::Virtual(pieces) = &self.content else { return Ok(()) };
        let size = |ranges: &[Range<usize>]| ranges.iter().map(Range::len).fold(1, usize::saturating_mul);
        let (mut mapped, all) = (0usize, size(window));
        for piece in pieces {
            for [to, from] in piece.boxes_in(window) {
                piece.source.check_present(&from)?;
                mapped = mapped.saturating_add(size(&to));
            }
        }
        if mapped < all {
            refuse!(
                &self.label,
                "is a virtual dataset with sources for only {mapped} of its {all} values in {window:?}"
            );
        }
        Ok(())
    }

    /// All the values in C order, of which there must be no more than `most`.
    pub(super) fn read_all(&self, most: usize) -> Result<Vec<f64>> {
        let mut sides: Vec<usize> = self.sides.iter().copied().filter(|&side| side != 1).collect();
        if sides.len() > 3 || sides.iter().copied().fold(1, usize::saturating_mul) > most {
            refuse!(&self.label, "has shape {:?}, past the limit of {most} values on three axes", self.sides);
        }
        sides.resize(3, 1);
        let mut values = Array3::zeros([sides[0], sides[1], sides[2]]);
        if !values.is_empty() {
            self.read_window(&self.sides.iter().map(|&side| 0..side).collect::<Vec<_>>(), values.view_mut())?;
        }
        Ok(values.into_raw_vec_and_offset().0)
    }

    /// `out` has the window's sides, in their order, apart from those of 1.
    fn read_window<T: Pixel>(&self, window: &[Range<usize>], mut out: ArrayViewMut3<T>) -> Result<()> {
        let pieces = match &self.content {
            Content::Stored(stored) => return stored.read(self, window, out),
            Content::Virtual(pieces) => pieces,
        };
        let long_axes = (0..window.len()).filter(|&axis| window[axis].len() > 1);
        let axes_of_out: Vec<_> = long_axes.zip((0..3).filter(|&axis| out.shape()[axis] > 1)).collect();
        let mut filled = 0;
        for piece in pieces {
            for [to, from] in piece.boxes_in(window) {
                let mut part = out.view_mut();
                for &(axis, of_out) in &axes_of_out {
                    let first = to[axis].start - window[axis].start;
                    part.slice_axis_inplace(Axis(of_out), (first..first + to[axis].len()).into());
                }
                filled += part.len();
                piece.source.read_window(&from, part)?;
            }
        }
        if filled < out.len() {
            refuse!(&self.label, "is a virtual dataset with no source for some of its values in {window:?}");
        }
        Ok(())
    }
}

impl Piece {
    /// Its part within a window, as pairs of boxes: in the virtual dataset, and in the source.
    fn boxes_in(&self, window: &[Range<usize>]) -> Vec<[Vec<Range<usize>>; 2]> {
        let meets = |(runs, window): (&Vec<Range<usize>>, &Range<usize>)| {
            runs[0].start < window.end && window.start < runs[runs.len() - 1].end
        };
        if !self.to.0.iter().zip(window).all(meets) {
            return Vec::new();
        }
        let first_box = |lattice: &Lattice| lattice.0.iter().map(|runs| runs[0].clone()).collect::<Vec<_>>();
        let mut boxes = vec![[first_box(&self.to), first_box(&self.from)]];
        for (to_axis, from_axis) in self.to.long_axes().into_iter().zip(self.from.long_axes()) {
            let runs = matching_runs(&self.to.0[to_axis], &self.from.0[from_axis], &window[to_axis]);
            let with_run = |pair: &[Vec<Range<usize>>; 2], run: &[Range<usize>; 2]| {
                let [mut to, mut from] = pair.clone();
                [to[to_axis], from[from_axis]] = run.clone();
                [to, from]
            };
            boxes = boxes.iter().flat_map(|pair| runs.iter().map(move |run| with_run(pair, run))).collect();
        }
        boxes
    }
}

/// The indices of `to` within a window, each run with the run of `from` that is at the same places.
fn matching_runs(to: &[Range<usize>], from: &[Range<usize>], window: &Range<usize>) -> Vec<[Range<usize>; 2]> {
    let place = |index: usize| to.iter().map(|run| index.saturating_sub(run.start).min(run.len())).sum::<usize>();
    let places = place(window.start)..place(window.end);
    let (mut sources, mut pairs) = (at_places(from, places.clone()), Vec::new());
    sources.reverse();
    for mut run in at_places(to, places) {
        while let Some(source) = sources.pop_if(|_| !run.is_empty()) {
            let length = run.len().min(source.len());
            pairs.push([run.start..run.start + length, source.start..source.start + length]);
            run.start += length;
            sources.extend(Some(source.start + length..source.end).filter(|rest| !rest.is_empty()));
        }
    }
    pairs
}

/// An HDF5 file that is opened whenever it is needed.
pub(super) struct ClosedFile {
    path: PathBuf,
    open: Ticket<Arc<Hdf5File>>,
}

impl ClosedFile {
    pub(super) fn new(path: &Path) -> Result<Self> {
        // The working folder may change before it is read.
        Ok(Self { path: std::path::absolute(path).map_err(Error::reading(path))?, open: FILES.ticket() })
    }
}

/// A dataset that holds its own numbers, in its file or in raw files beside it.
pub(super) struct Stored {
    file: Arc<ClosedFile>,
    name: String,
    sample: Sample,
    /// Each with the length that it must have.
    pub(super) raw_files: Vec<(PathBuf, u64)>,
    open: Ticket<Arc<H5Dataset>>,
}

impl Stored {
    pub(super) fn new(found: Dataset, file: Arc<ClosedFile>) -> Result<Self> {
        let mut left = (found.len() as u64).saturating_mul(found.dataset.element_size() as u64);
        let mut raw_files = Vec::new();
        for segment in found.dataset.external_files().map_err(damaged(&found.label))? {
            let taken = segment.size.min(left);
            raw_files.push((folder_of(&found.holder).join(&segment.name), segment.offset.saturating_add(taken)));
            left -= taken;
        }
        let stored =
            Self { file, sample: found.sample()?, name: found.name_in_holder, raw_files, open: DATASETS.ticket() };
        stored.check_raw_files(&found.label)?;
        stored.open.keep(found.dataset);
        Ok(stored)
    }

    /// HDF5 reads zeros past the end of one.
    fn check_raw_files(&self, label: &Path) -> Result<()> {
        for (path, needed) in &self.raw_files {
            if path.metadata().map_err(Error::reading(path))?.len() < *needed {
                refuse!(path, "is cut short: {} takes {needed} bytes from it", label.display());
            }
        }
        Ok(())
    }

    fn reopen(&self, source: &Source) -> Result<Arc<H5Dataset>> {
        let file = self.file.open.share(|| Hdf5File::open(&self.file.path).map(Arc::new))?;
        let found = file.require(&self.name)?;
        if found.sides != source.sides || found.sample()? != self.sample || found.is_virtual()? {
            refuse!(&source.label, "has changed its shape or its type since it was opened");
        }
        Ok(found.dataset)
    }

    fn read<T: Pixel>(&self, source: &Source, window: &[Range<usize>], mut out: ArrayViewMut3<T>) -> Result<()> {
        let dataset = self.open.share(|| self.reopen(source))?;
        let (start, count): (Vec<_>, Vec<_>) = window.iter().map(|run| (run.start as u64, run.len() as u64)).unzip();
        let outcome = match (out.as_slice_mut(), self.sample.kind()) {
            (Some(values), _) if self.sample == T::SAMPLE && !window.is_empty() => {
                dataset.read_slice_into(values, &start, &count)
            }
            // The library never turns integers into floats, or narrows a float.
            _ if self.sample.fits_u16() => convert(&dataset, &start, &count, out, |value: u16| value.into()),
            (_, Kind::Unsigned) => convert(&dataset, &start, &count, out, |value: u64| value as f64),
            (_, Kind::Signed) => convert(&dataset, &start, &count, out, |value: i64| value as f64),
            (_, Kind::Float) => convert(&dataset, &start, &count, out, |value: f64| value),
        };
        self.check_raw_files(&source.label)?;
        outcome.map_err(damaged(&source.label))
    }
}

fn convert<S: ReadNumeric, T: Pixel>(
    dataset: &H5Dataset,
    start: &[u64],
    count: &[u64],
    out: ArrayViewMut3<T>,
    widen: impl Fn(S) -> f64,
) -> rust_hdf5::Result<()> {
    // A scalar takes no selection.
    let values =
        if start.is_empty() { dataset.read_numeric_as::<S>() } else { dataset.read_numeric_slice_as(start, count) }?;
    let values =
        ArrayView3::from_shape(out.dim(), &values).map_err(|cause| Hdf5Error::InvalidState(cause.to_string()))?;
    Zip::from(out).and(values).for_each(|out, &value| *out = T::narrow(widen(value)));
    Ok(())
}
