//! What the workers share while they run.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use radonite_algorithms::Progress;

use super::convergence::Convergence;
use crate::compute::KeptPlan;
use crate::error::{Error, Result};
use crate::queue::Queue;
use crate::write::Sink;

pub(super) type Watch<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// One run over some slices.
pub(super) struct Run<'a> {
    pub(super) queue: Queue,
    pub(super) sink: Sink<'a>,
    /// Where a solver of the whole volume saves its state.
    pub(super) checkpoints: Option<PathBuf>,
    pub(super) kept: Option<Arc<KeptPlan>>,
    convergence: Mutex<Option<Convergence>>,
    watch: Watch<'a>,
    total: usize,
    done: Mutex<usize>,
    repaired: AtomicUsize,
    failure: Mutex<Option<Error>>,
    has_failed: AtomicBool,
}

impl<'a> Run<'a> {
    pub(super) fn new(ranges: Vec<Range<usize>>, units_per_slice: usize, sink: Sink<'a>, watch: Watch<'a>) -> Self {
        let total = ranges.iter().map(Range::len).sum::<usize>().saturating_mul(units_per_slice);
        let (checkpoints, convergence, done, repaired, failure, has_failed) = Default::default();
        Self {
            queue: Queue::new(ranges),
            sink,
            checkpoints,
            kept: None,
            convergence,
            watch,
            total,
            done,
            repaired,
            failure,
            has_failed,
        }
    }

    /// Reports work done. An error means that the worker must stop.
    pub(super) fn advance(&self, units: usize) -> radonite_device::Result<()> {
        // Reporting under the lock keeps the counts rising.
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done = done.saturating_add(units);
        let flow = (self.watch)(Progress::new(*done, self.total));
        if flow.is_break() || self.has_failed.load(Relaxed) { Err(radonite_device::Error::Cancelled) } else { Ok(()) }
    }

    pub(super) fn count_repairs(&self, pixels: usize) {
        self.repaired.fetch_add(pixels, Relaxed);
    }

    pub(super) fn repaired(&self) -> usize {
        self.repaired.load(Relaxed)
    }

    pub(super) fn note_convergence(&self, own: Convergence) {
        let mut worst = self.convergence.lock().unwrap_or_else(PoisonError::into_inner);
        *worst = Some(worst.map_or(own, |other| own.worst(other)));
    }

    pub(super) fn convergence(&self) -> Option<Convergence> {
        *self.convergence.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the first failure of any thread, which is the cause of the others, and stops the work.
    pub(super) fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            self.has_failed.store(true, Relaxed);
            self.queue.clear();
        }
    }

    /// Runs `work` for each of `count` workers on a thread of its own.
    pub(super) fn in_parallel(&self, count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        std::thread::scope(|scope| {
            for index in 0..count {
                scope.spawn(move || self.note(work(index)));
            }
        });
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}
