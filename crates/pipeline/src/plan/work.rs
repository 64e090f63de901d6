//! A task that has been fitted to its devices.

use std::ops::Range;
use std::path::{Path, PathBuf};

use radonite_algorithms::Algorithm;
use radonite_device::Device;

use super::task::Task;
use super::workers::{Worker, workers};
use crate::budget::Bytes;
use crate::compute::Outline;
use crate::error::Result;
use crate::queue::share;
use crate::ranks::Ranks;
use crate::read::{Source, most_input_rows};
use crate::split::Split;
use crate::warning::Warning;

/// How the work is divided. Slabs come with one split for each worker.
#[derive(Debug)]
pub(crate) enum Mode {
    DirectSlabs(Vec<Split>),
    SolvedSlabs(Vec<Split>),
    /// One solver, with its arrays on the only device and this many views in its projector's batches.
    Whole {
        batch: usize,
    },
    /// One solver on a split projector, whose workers have `spare` bytes of host memory each.
    Split {
        spare: usize,
        is_on_disk: bool,
    },
}

impl Mode {
    pub(crate) fn has_one_solver(&self) -> bool {
        matches!(self, Self::Whole { .. } | Self::Split { .. })
    }
}

pub(crate) struct Work<'a> {
    pub(crate) task: Task,
    pub(crate) source: Source<'a>,
    pub(crate) workers: Vec<Worker>,
    pub(crate) ranks: Ranks,
    /// Where a solver's arrays and a decoded copy of the input may lie.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) mode: Mode,
    /// What each worker holds.
    pub(super) needs: Vec<Bytes>,
    /// The host memory that they take besides.
    pub(crate) overhead: usize,
}

/// What a task may use.
#[derive(Clone, Copy)]
pub(crate) struct Means<'a> {
    /// One or more.
    pub(crate) devices: &'a [Device],
    pub(crate) memory: usize,
    pub(crate) ranks: Ranks,
    pub(crate) folder: Option<&'a Path>,
    /// The host memory that each thread takes to write the outputs.
    pub(crate) per_writer: usize,
}

impl<'a> Work<'a> {
    pub(crate) fn new(task: Task, source: Source<'a>, means: Means<'_>) -> Result<Self> {
        let (Means { ranks, .. }, folder) = (means, means.folder.map(PathBuf::from));
        let outline_on = |device: &Device| Outline::new(&task.method, device, &task.scan, &task.grid, &task.slices);
        let (workers, overhead) = workers(means, &source, &outline_on)?;
        task.check_in_beam()?;
        let mut work = Self {
            task,
            source,
            workers,
            ranks,
            folder,
            mode: Mode::DirectSlabs(Vec::new()),
            needs: Vec::new(),
            overhead,
        };
        (work.mode, work.needs) = if work.task.iterates() { work.choose_solving()? } else { work.choose_direct()? };
        tracing::info!(mode = ?work.mode, needs = ?work.needs, overhead, "divided the work");
        Ok(work)
    }

    /// Whether one worker does it in so little of its memory that a plan may stay beside the next.
    pub(crate) fn has_room_to_spare(&self) -> bool {
        let ([worker], [needs]) = (&self.workers[..], &self.needs[..]) else { return false };
        4 * needs.gpu <= worker.budget.gpu && 4 * needs.host <= worker.budget.host
    }

    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let mut of_scan = self.source.measured.warnings().to_vec();
        let grid = self.task.margins.as_ref().map_or(&self.task.grid, |margins| &margins.grid);
        let of_vectors =
            radonite_geometry::Warning::angles_all_alike(&self.task.scan).filter(|alike| !of_scan.contains(alike));
        of_scan.extend(
            of_vectors.into_iter().chain(radonite_geometry::Warning::source_inside_volume(&self.task.scan, grid)),
        );
        let of_method = self.workers[0].outline.warnings().iter().filter(|doubt| !of_scan.contains(doubt));
        of_scan.iter().chain(of_method).cloned().map(Warning::Scan).chain(self.difference_from_whole()).collect()
    }

    /// How the slices differ from those of one solver on the whole volume, if they do.
    fn difference_from_whole(&self) -> Option<Warning> {
        let (task, algorithm) = (&self.task, self.task.method.algorithm);
        let (solved, of) = (task.part(&task.slices).slices.len(), task.grid.shape()[0]);
        // Its steps' lengths depend on all the slices that it is given.
        let is_cgls_apart = algorithm == Algorithm::Cgls && solved < of;
        match self.mode {
            Mode::SolvedSlabs(_) if !task.treats_slices_apart() && algorithm != Algorithm::Mbir => {
                Some(Warning::SolvedInSlabs(algorithm))
            }
            _ if task.local.is_some() || is_cgls_apart => Some(Warning::SolvedInPart { solved, of }),
            _ => None,
        }
    }

    /// The most rows of the detector that a slab of this many slices reads.
    pub(super) fn input_rows(&self, slices: usize) -> usize {
        most_input_rows(&self.workers[0].corrections, self.task.shadows.most_rows(slices))
    }

    /// The detector's rows that these rising ranges of slices are made from, if any.
    pub(crate) fn rows_read(&self, ranges: &[Range<usize>]) -> Option<Range<usize>> {
        let slices = ranges.first()?.start..ranges.last()?.end;
        self.workers[0].corrections.input_rows(self.task.rows(&slices)).ok()
    }

    /// The disk for the ranks' decoded copies of their parts of the input, if they need them.
    pub(crate) fn spool_bytes(&self) -> Option<usize> {
        let (all, ranks) = (std::slice::from_ref(&self.task.slices), self.ranks.count());
        let rows = (0..ranks).filter_map(|rank| self.rows_read(&share(all, rank, ranks)));
        self.needs_spool().then(|| self.source.spool_bytes(rows.map(|rows| rows.len()).sum()))
    }

    /// Whether slabs would decode the same blocks of the input again.
    pub(crate) fn needs_spool(&self) -> bool {
        let decodes_again = |split: &Split| self.source.decodes_again([split.views, self.input_rows(split.slices)]);
        match &self.mode {
            Mode::DirectSlabs(splits) => splits.iter().any(decodes_again),
            // A solver's data is then gathered in bands of a few rows.
            _ if self.workers[0].corrections.needs_all_views() => self.source.decodes_again([usize::MAX, 1]),
            Mode::SolvedSlabs(splits) => splits.iter().any(decodes_again),
            Mode::Whole { .. } | Mode::Split { .. } => false,
        }
    }

    /// Those of the missing slices that this rank writes.
    pub(crate) fn own_part(&self, gaps: &[Range<usize>]) -> Vec<Range<usize>> {
        match (&self.mode, self.own_slab()) {
            (Mode::Split { .. }, Some(own)) => {
                gaps.iter().map(|gap| gap.start.max(own.start)..gap.end.min(own.end)).collect()
            }
            _ => share(gaps, self.ranks.rank(), self.ranks.count()),
        }
    }

    /// Whether some pixels are corrected for more than one slab.
    pub(crate) fn rereads(&self) -> bool {
        let (Mode::DirectSlabs(splits) | Mode::SolvedSlabs(splits)) = &self.mode else { return false };
        let is_split = self.ranks.count() > 1 || splits.iter().any(|split| split.slices < self.task.slices.len());
        is_split && (self.task.shadows.most_rows(1) > 1 || self.task.halo() > 0)
    }
}
