use std::fmt;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use radonite_algorithms::Progress;
use radonite_device::Device;
use radonite_geometry::{Grid, Scan};
use radonite_io::{Output, PartialOutput};

use crate::crew::{Shift, Worker, hire};
use crate::error::{refuse, size};
use crate::shadows::Shadows;
use crate::sink::Sink;
use crate::source::{Source, most_input_rows};
use crate::split::{Bytes, Split, share};
use crate::{Algorithm, Error, Method, Ranks, Result, Warning};

/// How the work is divided. Slabs come with one split for each worker.
pub(crate) enum Mode {
    DirectSlabs(Vec<Split>),
    SolvedSlabs(Vec<Split>),
    /// One solver, with its arrays on the only device.
    Whole,
    /// One solver on a split projector, whose workers have `spare` bytes of host memory each.
    WholeInHost {
        spare: usize,
    },
}

/// A reconstruction that has been fitted to its devices.
pub(crate) struct Work<'a> {
    pub(crate) method: Method,
    pub(crate) source: Source<'a>,
    pub(crate) workers: Vec<Worker>,
    pub(crate) grid: Grid,
    /// Those of the grid's slices that are wanted.
    pub(crate) slices: Range<usize>,
    pub(crate) shadows: Shadows,
    pub(crate) is_separable: bool,
    pub(crate) ranks: Ranks,
    mode: Mode,
    needs: Vec<Bytes>,
    overhead: usize,
    pub(crate) warnings: Vec<Warning>,
}

/// Where the slices fall, and whether a solver can take them apart.
pub(crate) fn shadows(method: &Method, scan: &Scan, grid: &Grid) -> (Shadows, bool) {
    if !method.algorithm.is_iterative() {
        return (Shadows::of_voxels(scan, grid), false);
    }
    method.own_rows(scan, grid).map_or_else(|| (Shadows::of_rays(scan, grid), false), |shadows| (shadows, true))
}

impl<'a> Work<'a> {
    pub(crate) fn new(
        method: &Method,
        source: Source<'a>,
        devices: &[Device],
        memory: usize,
        (grid, slices): (Grid, Range<usize>),
        ranks: Ranks,
    ) -> Result<Self> {
        method.check(&source.measured)?;
        let (workers, overhead) = hire(devices, memory, &source)?;
        let (device, scan) = (&devices[0], workers[0].corrections.scan());
        let (shadows, is_separable) = device.in_threads(|| shadows(method, scan, &grid));
        let mut doubts = source.measured.warnings().to_vec();
        if !method.algorithm.is_iterative() {
            method.volume_of_interest.iter().try_for_each(|interest| interest.check(&grid))?;
            let of_method = method.warnings(device, scan, &grid.slices(slices.clone())?)?;
            doubts.extend(of_method.into_iter().filter(|doubt| !source.measured.warnings().contains(doubt)));
        } else if shadows.rows(&slices).is_empty() {
            return Err(radonite_device::Error::OutsideBeam.into());
        }
        let warnings = doubts.into_iter().map(Warning::Scan).collect();
        let (method, mode, needs) = (method.clone(), Mode::Whole, Vec::new());
        let mut work = Self {
            method,
            source,
            workers,
            grid,
            slices,
            shadows,
            is_separable,
            ranks,
            mode,
            needs,
            overhead,
            warnings,
        };
        (work.mode, work.needs) = if work.method.algorithm.is_iterative() {
            work.choose_solving()?
        } else {
            let (splits, needs) = work.workers.iter().map(|worker| work.split_direct(worker)).collect::<Result<_>>()?;
            (Mode::DirectSlabs(splits), needs)
        };
        if matches!(work.mode, Mode::SolvedSlabs(_)) && !work.method.treats_slices_apart() {
            work.warnings.push(Warning::SolvedInSlabs(work.method.algorithm));
        }
        Ok(work)
    }

    /// The geometry after cropping and binning.
    pub(crate) fn scan(&self) -> &Scan {
        self.workers[0].corrections.scan()
    }

    /// The most rows of the detector that a slab of this many slices reads.
    pub(crate) fn input_rows(&self, slices: usize) -> usize {
        most_input_rows(&self.workers[0].corrections, self.shadows.most_rows(slices))
    }

    /// The detector's rows that these rising ranges of slices are made from, if any.
    fn rows_read(&self, ranges: &[Range<usize>]) -> Option<Range<usize>> {
        let slices = ranges.first()?.start..ranges.last()?.end;
        let slices = if self.method.algorithm.is_iterative() { self.solved(&slices) } else { slices };
        self.workers[0].corrections.input_rows(self.shadows.rows(&slices)).ok()
    }

    /// The disk for the ranks' decoded copies of their parts of the input, if they need them.
    pub(crate) fn spool_bytes(&self) -> Option<usize> {
        let (all, ranks) = (std::slice::from_ref(&self.slices), self.ranks.count());
        let rows = (0..ranks).filter_map(|rank| self.rows_read(&share(all, rank, ranks)));
        self.needs_spool().then(|| self.source.spool_bytes(rows.map(|rows| rows.len()).sum()))
    }

    /// Whether slabs would decode the same blocks of the input again.
    fn needs_spool(&self) -> bool {
        let window = |split: &Split| [split.views, self.input_rows(split.slices)];
        match &self.mode {
            Mode::DirectSlabs(splits) => splits.iter().any(|split| self.source.decodes_again(window(split))),
            // A solver's data is then gathered in bands of a few rows.
            _ if self.workers[0].corrections.needs_all_views() => self.source.decodes_again([usize::MAX, 1]),
            Mode::SolvedSlabs(splits) => splits.iter().any(|split| self.source.decodes_again(window(split))),
            _ => false,
        }
    }

    /// The units of [`Progress`] that a slice takes.
    fn units_per_slice(&self) -> usize {
        if self.method.algorithm.is_iterative() { self.method.steps() } else { self.scan().shape()[0] }
    }

    /// Those of the missing slices that this rank writes.
    fn own_part(&self, gaps: &[Range<usize>]) -> Vec<Range<usize>> {
        match (&self.mode, self.own_slab()) {
            (Mode::WholeInHost { .. }, Some(own)) => {
                gaps.iter().map(|gap| gap.start.max(own.start)..gap.end.min(own.end)).collect()
            }
            _ => share(gaps, self.ranks.rank(), self.ranks.count()),
        }
    }

    /// Whether some pixels are corrected for more than one slab.
    pub(crate) fn rereads(&self) -> bool {
        match &self.mode {
            Mode::DirectSlabs(splits) | Mode::SolvedSlabs(splits) => {
                let is_split = self.ranks.count() > 1 || splits.iter().any(|split| split.slices < self.slices.len());
                is_split && (self.shadows.most_rows(1) > 1 || self.method.algorithm == Algorithm::Tv)
            }
            _ => false,
        }
    }

    pub(crate) fn run(&self, shift: &Shift<'_>) -> Result<()> {
        match &self.mode {
            Mode::DirectSlabs(splits) => {
                shift.in_parallel(splits.len(), |index| self.run_direct(&self.workers[index], splits[index], shift))
            }
            Mode::SolvedSlabs(splits) => self.solve_slabs(splits, shift),
            Mode::Whole => self.solve_whole(None, shift),
            Mode::WholeInHost { spare } => self.solve_whole(Some(*spare), shift),
        }
    }
}

/// A [`Job`](crate::Job) that is known to fit. It displays as the memory and the disk that it needs.
pub struct Plan {
    pub(crate) work: Work<'static>,
    pub(crate) outputs: Vec<Output>,
    /// What a partial output must have been made from, to be resumed.
    pub(crate) identity: Vec<(&'static str, String)>,
    pub(crate) resume: bool,
    pub(crate) folder: PathBuf,
    pub(crate) disk_bytes: usize,
}

/// What a finished job did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The slices that an earlier run had finished.
    pub resumed_slices: usize,
    /// How many pixels, over all the views and rows that were read, were invalid or zingers.
    pub repaired: usize,
    /// Whether slabs shared rows, so that a pixel may have been counted more than once.
    pub repaired_is_upper_bound: bool,
}

impl Plan {
    /// The shape of the volume that is written.
    pub fn shape(&self) -> [usize; 3] {
        let [_, height, width] = self.work.grid.shape();
        [self.work.slices.len(), height, width]
    }

    /// What may spoil the result.
    pub fn warnings(&self) -> &[Warning] {
        &self.work.warnings
    }

    /// Does the work.
    ///
    /// The output takes its name only when it is whole. After a failure, finished slabs are kept to be resumed.
    pub fn run(self) -> Result<Summary> {
        self.run_watched(|_| ControlFlow::Continue(()))
    }

    /// [`Self::run`], calling `watch` from any thread, one call at a time. If that breaks, the job is cancelled.
    pub fn run_watched(mut self, watch: impl Fn(Progress) -> ControlFlow<()> + Sync) -> Result<Summary> {
        let (ranks, slices) = (self.work.ranks, self.work.slices.clone());
        // The first rank lays the outputs out, and no rank writes before all have seen what is missing.
        let first = (ranks.rank() == 0).then(|| self.open(self.resume)).transpose()?;
        ranks.wait_for_all();
        let partials = first.map_or_else(|| self.open(true), Ok)?;
        let gaps = missing(&partials, &slices)?;
        let to_do: usize = gaps.iter().map(Range::len).sum();
        if ranks.total(to_do as f64) != (to_do * ranks.count()) as f64 {
            refuse!("the ranks see different outputs; they need a file system that they share");
        }
        let own = self.work.own_part(&gaps);
        let rows = self.work.rows_read(&own);
        let shift = Shift::new(own, Sink::Files(&partials, slices.start), &watch);
        let outcome = if to_do > 0 { self.spool(rows, &shift).and_then(|()| self.work.run(&shift)) } else { Ok(()) };
        let repaired = shift.repaired();
        drop(shift);
        if let Err(cause) = outcome {
            let left = missing(&partials, &slices).map_or(slices.len(), |gaps| gaps.iter().map(Range::len).sum());
            if left < slices.len() {
                return Err(Error::Unfinished {
                    cause: cause.into(),
                    finished: slices.len() - left,
                    slices: slices.len(),
                });
            } else if ranks.count() == 1 {
                // The first failure is the one to report.
                partials.into_iter().for_each(|partial| drop(partial.discard()));
            }
            return Err(cause);
        }
        let partials = (ranks.rank() == 0).then_some(partials);
        let repaired = ranks.total(repaired as f64) as usize;
        // The main output comes last, so that its name means that the whole job is done.
        partials.into_iter().flatten().rev().try_for_each(PartialOutput::commit)?;
        Ok(Summary { resumed_slices: slices.len() - to_do, repaired, repaired_is_upper_bound: self.work.rereads() })
    }

    fn open(&self, resume: bool) -> Result<Vec<PartialOutput>> {
        let (shape, voxel_size) = (self.shape(), self.work.grid.voxel_size());
        let open = |(index, output): (usize, &Output)| {
            let kept = if resume { output.reopen_partial(shape, voxel_size, &self.identity) } else { Ok(None) };
            // Another job's preview is one slice of work, and must not stop this one from resuming.
            let is_preview = index > 0 && output.is_picture() && self.work.ranks.rank() == 0;
            match if is_preview { kept.unwrap_or(None) } else { kept? } {
                Some(kept) => Ok(kept),
                None if self.work.ranks.rank() == 0 => Ok(output.create_partial(shape, voxel_size, &self.identity)?),
                None => refuse!("{} is not on a file system that the ranks share", self.folder.display()),
            }
        };
        self.outputs.iter().enumerate().map(open).collect()
    }

    fn spool(&mut self, rows: Option<Range<usize>>, shift: &Shift<'_>) -> Result<()> {
        let Some(rows) = rows.filter(|_| self.work.needs_spool()) else { return Ok(()) };
        let per_slice = self.work.units_per_slice();
        let goes_on = || shift.advance(0, per_slice).is_ok();
        self.work.source.spool(rows, &self.folder, &goes_on)
    }
}

/// The ranges of the grid's `slices` that any output lacks.
fn missing(outputs: &[PartialOutput], slices: &Range<usize>) -> Result<Vec<Range<usize>>> {
    let mut lacking = Vec::new();
    for output in outputs {
        lacking.extend(output.missing()?.into_iter().flatten().map(|slice| slices.start + slice));
    }
    lacking.sort_unstable();
    lacking.dedup();
    Ok(lacking.chunk_by(|slice, next| slice + 1 == *next).map(|run| run[0]..run[0] + run.len()).collect())
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Work { needs, overhead, mode, .. } = &self.work;
        write!(f, "needs {} of memory", size(overhead + needs.iter().map(|needs| needs.host).sum::<usize>()))?;
        for needs in needs.iter().filter(|needs| needs.gpu > 0) {
            write!(f, ", {} on a GPU", size(needs.gpu))?;
        }
        write!(f, " and {} of disk", size(self.disk_bytes))?;
        if let Some(bytes) = self.work.spool_bytes() {
            write!(f, " ({} of it for a decoded copy of the input)", size(bytes))?;
        }
        match mode {
            Mode::DirectSlabs(splits) | Mode::SolvedSlabs(splits) => {
                let thicknesses: Vec<_> = splits.iter().map(|split| split.slices.to_string()).collect();
                write!(f, ", in slabs of {} slices", thicknesses.join(" and "))
            }
            Mode::Whole => Ok(()),
            Mode::WholeInHost { .. } => f.write_str(", with a split projector"),
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a plan that {self}")
    }
}
