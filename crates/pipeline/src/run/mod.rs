//! Carries a plan out: read, correct, compute and write.

mod checkpoint;
mod convergence;
mod direct;
mod findings;
mod posed;
mod solve;
mod state;

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Mutex;

use ndarray::{Array3, ArrayView3, ArrayViewMut3};
use radonite_algorithms::Progress;
use radonite_device::{ArrayRef, Device, host_array};
use radonite_geometry::lettering::rounded;
use radonite_geometry::{ErrorKind, Grid, Numbers, Scan, Setting};
use radonite_io::OpenOutputs;

use self::checkpoint::{has_checkpoints, has_own_checkpoint};
pub use self::convergence::Convergence;
use self::state::{Run, Watch};
use crate::budget::free_memory;
use crate::check::odd_views_warning;
use crate::compute::Method;
use crate::error::{Error, Result, refuse};
use crate::plan::{Means, Mode, Plan, Task, Work};
use crate::ranks::Ranks;
use crate::read::Source;
use crate::warning::{Warning, refuse_doubts};
use crate::write::Sink;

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
    /// Views that do not belong and were used, since a large compressed scan shows them only as it is read.
    pub odd_views: Vec<usize>,
    /// How the solver ended, if one ran.
    pub convergence: Option<Convergence>,
    /// How many of the voxels that this run wrote lay below the range of the integers, and how many above.
    pub clipped: [usize; 2],
    /// What to say, if that is more than was to be expected.
    clipping: Option<String>,
}

impl Summary {
    /// The doubts that the run raised, beside those of its plan.
    #[doc(hidden)]
    pub fn warnings(&self) -> Vec<Warning> {
        let clipped = self.clipping.clone().map(|message| Warning::data("clipped", message));
        odd_views_warning(&Numbers::of(self.odd_views.iter().copied())).into_iter().chain(clipped).collect()
    }

    /// What to tell people of the repairs, if there were any.
    #[doc(hidden)]
    pub fn repairs(&self) -> Option<String> {
        let at_most = if self.repaired_is_upper_bound { "up to " } else { "" };
        (self.repaired > 0).then(|| format!("repaired {at_most}{} pixels that had no valid value", self.repaired))
    }
}

fn clipping_message(share: f64, [below, above]: [usize; 2], extremes: [f64; 2]) -> String {
    let ([least, most], range) = (extremes.map(|value| rounded(value, 3)), Setting("range"));
    format!(
        "{}% of the voxels were clipped: {below} lie below {range} and {above} above; the values span {least}:{most}",
        rounded(100.0 * share, 2)
    )
}

impl Work<'_> {
    /// A warning, if the folder has checkpoints that this division of the work cannot use.
    pub(crate) fn unusable_checkpoints(&self, folder: &Path) -> Option<Warning> {
        let is_usable = self.mode.has_one_solver() && has_own_checkpoint(folder, &self.held_part().slices, self.ranks);
        (has_checkpoints(folder) && !is_usable).then_some(Warning::CheckpointUnused)
    }

    pub(crate) fn run_in_memory(&self) -> Result<Array3<f32>> {
        let (slices, mut volume) = (self.task.slices.clone(), host_array("a slice", self.task.written()?.shape())?);
        let sink = Sink::Memory(Mutex::new(volume.view_mut()), slices.start);
        self.run(&Run::new([slices].into(), self.task.units_per_slice(), sink, &|_| ControlFlow::Continue(())))?;
        Ok(volume)
    }

    fn run(&self, run: &Run<'_>) -> Result<()> {
        match &self.mode {
            Mode::DirectSlabs(splits) => {
                run.in_parallel(splits.len(), &|index| self.run_direct(&self.workers[index], splits[index], run))
            }
            Mode::SolvedSlabs(splits) => self.solve_slabs(splits, run),
            Mode::Whole { .. } | Mode::Split { .. } => self.solve_whole(run),
        }
    }
}

impl Method {
    /// Reconstructs line integrals in host memory, in pieces that fit the memory budgets of the devices.
    ///
    /// Pixels that are not finite are repaired.
    pub fn run_into(
        &self,
        devices: &[Device],
        scan: &Scan,
        grid: &Grid,
        projections: ArrayView3<'_, f32>,
        volume: ArrayViewMut3<'_, f32>,
    ) -> Result<Summary> {
        ArrayRef::try_from(projections)?.expect_shape("projections", scan.shape())?;
        ArrayRef::try_from(volume.view())?.expect_shape("volume", grid.shape())?;
        let Some(device) = devices.first() else { refuse!("a job needs at least one device") };
        let (scan, grid) = &scan.with_upright(grid);
        let task = Task::new(self, device, scan, grid, 0..grid.shape()[0])?;
        let (slices, units) = (task.slices.clone(), task.units_per_slice());
        let means = Means { devices, memory: free_memory(), ranks: Ranks::default(), folder: None, per_writer: 0 };
        let mut work = Work::new(task, Source::in_memory(scan, projections), means)?;
        work.task.findings = work.findings(means, &|_, _| Ok(Source::in_memory(scan, projections)))?;
        let run = Run::new([slices].into(), units, Sink::Memory(Mutex::new(volume), 0), &|_| ControlFlow::Continue(()));
        work.run(&run)?;
        Ok(Summary {
            resumed_slices: 0,
            repaired: run.repaired(),
            repaired_is_upper_bound: work.rereads(),
            odd_views: Vec::new(),
            convergence: run.convergence(),
            clipped: [0; 2],
            clipping: None,
        })
    }
}

impl Plan {
    /// Does the work.
    ///
    /// The output takes its name only when it is whole. After a failure, finished slabs and a solver's last checkpoint
    /// are kept to be resumed.
    pub fn run(self) -> Result<Summary> {
        self.run_watched(|_| ControlFlow::Continue(()))
    }

    /// [`Self::run`], calling `watch` from any thread, one call at a time. If that breaks, the job is cancelled.
    pub fn run_watched(mut self, watch: impl Fn(Progress) -> ControlFlow<()> + Sync) -> Result<Summary> {
        self.run_to_the_end(&watch)
    }

    fn run_to_the_end(&mut self, watch: Watch<'_>) -> Result<Summary> {
        let (ranks, slices) = (self.work.ranks, self.shape()[0]);
        let _turn = ranks.turn()?;
        let outputs = self.open()?;
        let gaps = outputs.missing()?;
        let to_do: usize = gaps.iter().map(Range::len).sum();
        if ranks.of_each(to_do as f64)?.iter().any(|&other| other != to_do as f64) {
            refuse!("the ranks see different outputs; they need a file system that they share");
        }
        tracing::info!(to_do, of = slices, "reconstructing slices");
        let (repaired, convergence) = match self.fill(&outputs, gaps, watch) {
            Ok(facts) => facts,
            Err(cause) => return Err(self.after_failure(cause, outputs)),
        };
        let (resumed_slices, odd_views) = (slices - to_do, self.work.source.odd_views());
        let summary = Summary {
            resumed_slices,
            repaired,
            repaired_is_upper_bound: self.work.rereads(),
            odd_views,
            convergence,
            clipped: outputs.clipped().counts,
            clipping: None,
        };
        let [least, most] = outputs.clipped().extremes.map(|value| ranks.of_each(value.into()));
        let extremes = [least?.into_iter().fold(f64::MAX, f64::min), most?.into_iter().fold(f64::MIN, f64::max)];
        if self.is_strict
            && let Err(doubts) = refuse_doubts(&summary.warnings())
        {
            // Resuming would publish them unchecked.
            drop({ outputs }.discard());
            return Err(doubts);
        }
        // The others close their files before the first publishes them.
        let outputs = (ranks.rank() == 0).then_some(outputs);
        let of_all = |own: usize| -> Result<usize> { Ok(ranks.of_each(own as f64)?.iter().sum::<f64>() as usize) };
        let (repaired, clipped) = (of_all(repaired)?, [of_all(summary.clipped[0])?, of_all(summary.clipped[1])?]);
        let written = to_do * self.shape()[1] * self.shape()[2];
        let share = (clipped[0] + clipped[1]) as f64 / written.max(1) as f64;
        let clipping = (share > self.tolerated_clipping).then(|| clipping_message(share, clipped, extremes));
        if let Some(mut outputs) = outputs {
            outputs.commit()?;
            tracing::info!("published the outputs");
        }
        Ok(Summary { repaired, clipped, clipping, ..summary })
    }

    /// The first rank lays the outputs out, once all have checked them, and the others then join it.
    fn open(&self) -> Result<OpenOutputs> {
        let (ranks, shape, voxel_size) = (self.work.ranks, self.shape(), self.work.task.grid.voxel_size());
        ranks.wait_for_all()?;
        let started = (ranks.rank() == 0).then(|| self.outputs.start(shape, voxel_size, &self.key)).transpose()?;
        ranks.wait_for_all()?;
        Ok(started.map_or_else(|| self.outputs.join(shape, voxel_size, &self.key), Ok)?)
    }

    /// Computes this rank's part of the outputs' gaps, and counts the repairs.
    fn fill(
        &mut self,
        outputs: &OpenOutputs,
        gaps: Vec<Range<usize>>,
        watch: Watch<'_>,
    ) -> Result<(usize, Option<Convergence>)> {
        if gaps.is_empty() {
            return Ok((0, None));
        }
        let (work, first) = (&self.work, self.work.task.slices.start);
        let own = work.own_part(&gaps.iter().map(|gap| first + gap.start..first + gap.end).collect::<Vec<_>>());
        let spooled_rows = work.rows_read(&own).filter(|_| work.needs_spool());
        let mut run = Run::new(own, work.task.units_per_slice(), Sink::Files(outputs, first), watch);
        run.kept = self.kept.clone();
        if work.mode.has_one_solver() {
            run.checkpoints = Some(self.outputs.main().checkpoint_folder());
        }
        if let Some((rows, folder)) = spooled_rows.zip(self.work.folder.as_ref()) {
            tracing::info!(?rows, "decoding a copy of the input");
            self.work.source.spool(rows, folder, &|| run.advance(0).is_ok())?;
        }
        self.work.run(&run)?;
        Ok((run.repaired(), run.convergence()))
    }

    /// The outputs are removed only if they are known to hold nothing. The first failure is the one to report.
    fn after_failure(&self, cause: Error, mut outputs: OpenOutputs) -> Error {
        // A solver that has diverged would only do so again.
        let can_go_on =
            cause.kind() != ErrorKind::NotFinite && has_checkpoints(&self.outputs.main().checkpoint_folder());
        match outputs.finished_slices() {
            Ok(0) if can_go_on => {
                return Error::Unfinished { cause: cause.into(), finished: 0, slices: self.shape()[0] };
            }
            Ok(0) if self.work.ranks.count() == 1 => drop(outputs.discard()),
            Ok(0) | Err(_) => {}
            Ok(finished) => return Error::Unfinished { cause: cause.into(), finished, slices: self.shape()[0] },
        }
        cause
    }
}
