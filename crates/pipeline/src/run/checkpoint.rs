//! A solver's state on disk, from which a job that was cut off goes on.
//!
//! Each rank saves its own, as `FIRST-END.RANK.STEPS`, and removes the one before only when all ranks have the next.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use radonite_algorithms::Solver;
use radonite_device::{Array, Error, Result};

use crate::ranks::Ranks;
use crate::write::free_disk;

/// Saving is to take no more than one part in this many of the time.
const PARTS_OF_TIME: u32 = 20;
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
/// What is assumed of a disk until it has been timed.
const BYTES_PER_SECOND: f64 = 5e8;

/// A solver that saves itself before a step, now and then.
pub(super) struct Checkpointed<'a> {
    solver: Box<dyn Solver + Send + 'a>,
    steps: usize,
    files: Option<Files>,
}

struct Files {
    folder: PathBuf,
    prefix: String,
    ranks: Ranks,
    bytes: usize,
    due: Instant,
}

/// Whether a run has left any.
pub(super) fn has_checkpoints(folder: &Path) -> bool {
    names(folder).any(|name| !name.ends_with(UNFINISHED))
}

/// Whether one of them is of this rank and these slices.
pub(super) fn has_own_checkpoint(folder: &Path, slices: &Range<usize>, ranks: Ranks) -> bool {
    names(folder).any(|name| name.starts_with(&prefix(slices, ranks)) && !name.ends_with(UNFINISHED))
}

fn prefix(slices: &Range<usize>, ranks: Ranks) -> String {
    format!("{}-{}.{}.", slices.start, slices.end, ranks.rank())
}

const UNFINISHED: &str = "unfinished";

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name().to_string_lossy().into())
}

fn due_after(saving: Duration) -> Instant {
    Instant::now() + LEAST_INTERVAL.max(PARTS_OF_TIME * saving)
}

impl<'a> Checkpointed<'a> {
    /// From the last state in the folder that all ranks have, if any. With no folder, it saves nothing.
    pub(super) fn resume(
        mut solver: Box<dyn Solver + Send + 'a>,
        folder: Option<&Path>,
        slices: &Range<usize>,
        ranks: Ranks,
    ) -> Result<Self> {
        let Some(folder) = folder else { return Ok(Self { solver, steps: 0, files: None }) };
        let (prefix, bytes) = (prefix(slices, ranks), solver.state()?.bytes());
        let due = due_after(Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
        let files = Files { folder: folder.into(), prefix, ranks, bytes, due };
        let steps = files.last_shared()?;
        if steps > 0 {
            let path = files.path(steps);
            let mut file = File::open(&path).map_err(|cause| unusable(&path, &cause))?;
            solver.state()?.load(&mut file).map_err(|cause| unusable(&path, &cause))?;
            tracing::info!(steps, "loaded a checkpoint");
        }
        Ok(Self { solver, steps, files: Some(files) })
    }

    pub(super) fn steps(&self) -> usize {
        self.steps
    }
}

fn unusable(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::Invalid(format!("{}: {cause}; remove it to solve from the start", path.display()))
}

impl Files {
    fn path(&self, ending: impl std::fmt::Display) -> PathBuf {
        self.folder.join(format!("{}{ending}", self.prefix))
    }

    fn saved(&self) -> Vec<usize> {
        names(&self.folder).filter_map(|name| name.strip_prefix(&self.prefix)?.parse().ok()).collect()
    }

    fn last_shared(&self) -> Result<usize> {
        let saved = self.saved();
        let lasts = self.ranks.of_each(saved.iter().max().map_or(0.0, |&steps| steps as f64))?;
        let steps = lasts.into_iter().fold(f64::MAX, f64::min) as usize;
        Ok(if self.ranks.all(saved.contains(&steps))? { steps } else { 0 })
    }

    /// A job that cannot be saved can still be finished, so a failure only keeps the state before.
    fn save(&mut self, solver: &mut dyn Solver, steps: usize) -> Result<()> {
        let start = Instant::now();
        let outcome = self.write(solver, steps).inspect_err(|cause| tracing::warn!(%cause, "cannot save a checkpoint"));
        let is_saved = self.ranks.all(outcome.is_ok())?;
        let stale = self.saved().into_iter().filter(|&other| (other == steps) != is_saved);
        for path in stale.map(|other| self.path(other)).chain([self.path(UNFINISHED)]) {
            let _ = fs::remove_file(path);
        }
        self.due = due_after(start.elapsed());
        Ok(())
    }

    fn write(&self, solver: &mut dyn Solver, steps: usize) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // The output and any arrays on disk have yet to fill their files.
        if free_disk(&self.folder).is_some_and(|free| free / self.ranks.count() < 2 * self.bytes) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let mut file = File::create(self.path(UNFINISHED))?;
        solver.state().and_then(|state| state.save(&mut file)).map_err(io::Error::other)?;
        file.sync_all()?;
        fs::rename(self.path(UNFINISHED), self.path(steps))
    }
}

impl Solver for Checkpointed<'_> {
    fn step(&mut self) -> Result<f64> {
        if let Some(files) = self.files.as_mut().filter(|_| self.steps > 0)
            && files.ranks.all(Instant::now() >= files.due)?
        {
            files.save(&mut *self.solver, self.steps)?;
        }
        self.steps += 1;
        self.solver.step()
    }

    fn volume(&self) -> &Array {
        self.solver.volume()
    }

    fn into_volume(self) -> Array {
        unreachable!("a job stores the volume where it lies")
    }

    fn has_converged(&self) -> bool {
        self.solver.has_converged()
    }
}
