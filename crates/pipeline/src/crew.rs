//! The workers of a job, and what they share while it runs.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use radonite_algorithms::Progress;
use radonite_device::Device;
use radonite_preprocess::CorrectionPlan;

use crate::error::refuse;
use crate::sink::Sink;
use crate::source::Source;
use crate::split::{Bytes, Queue, shortfall};
use crate::{Error, Result};

/// Overheads up to this much come out of the 64 MiB that a process may hold beyond its budget.
pub(crate) const ALLOWANCE: usize = 32 << 20;
/// The pinned buffers of both directions of the bus.
const PINNED_BYTES: usize = 128 << 20;

/// A device with its corrections, and the memory that is left for its work.
pub(crate) struct Worker {
    pub(crate) device: Device,
    pub(crate) corrections: CorrectionPlan,
    pub(crate) budget: Bytes,
}

/// A CPU with as many threads as `like`, whose plans size themselves to this budget.
pub(crate) fn cpu_like(like: &Device, budget: usize) -> radonite_device::Result<Device> {
    Device::builder().threads(like.in_threads(rayon::current_num_threads)).memory_budget(budget).cpu()
}

/// What a plan may count on, since a GPU's driver rounds each allocation up and has needs of its own.
pub(crate) fn usable_memory(device: &Device) -> usize {
    let available = device.available_memory();
    available - if device.is_gpu() { (available / 16).min(1 << 30) } else { 0 }
}

/// Shares `memory` among the devices, and returns their workers and the host memory that they take besides.
pub(crate) fn hire(devices: &[Device], memory: usize, source: &Source<'_>) -> Result<(Vec<Worker>, usize)> {
    if devices.is_empty() {
        refuse!("a job needs at least one device");
    } else if let Some(index) = (1..devices.len()).find(|&index| devices[..index].contains(&devices[index])) {
        refuse!("{} is named twice; open it once for each worker, with a share of its memory", devices[index]);
    }
    let [views, _, columns] = source.measured.shape();
    // Several copies of each view's vectors and weights.
    let tables = views * (1024 + columns * size_of::<f32>());
    let of_device = |device: &Device| tables + if device.is_gpu() { PINNED_BYTES } else { 0 };
    let shared = source.reference_bytes() + source.decoding_bytes();
    let overhead = (shared + devices.iter().map(of_device).sum::<usize>()).saturating_sub(ALLOWANCE);
    // A CPU's own copy of the flats comes out of its share.
    let least_share = if devices.iter().all(Device::is_gpu) { 0 } else { source.plan_bytes() };
    let share = memory.checked_sub(overhead).map(|rest| rest / devices.len());
    let Some(share) = share.filter(|&share| share >= least_share) else {
        let [needed, budget] = [overhead + devices.len() * least_share, memory].map(|host| Bytes { gpu: 0, host });
        return Err(shortfall("the flats and the buffers of files and transfers alone", needed, budget).into());
    };
    let worker = |given: &Device| {
        let device = if given.is_gpu() { given.clone() } else { cpu_like(given, share.min(given.available_memory()))? };
        let corrections = source.plan(&device)?;
        let budget = Bytes::on(&device, usable_memory(&device), if device.is_gpu() { share } else { 0 });
        Ok(Worker { device, corrections, budget })
    };
    let cpus = devices.iter().filter(|device| !device.is_gpu()).count();
    Ok((devices.iter().map(worker).collect::<Result<_>>()?, overhead + cpus * least_share))
}

pub(crate) type Watch<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// One run over some slices.
pub(crate) struct Shift<'a> {
    pub(crate) queue: Queue,
    pub(crate) sink: Sink<'a>,
    /// How many slices the queue began with.
    pub(crate) slices: usize,
    watch: Watch<'a>,
    done: Mutex<usize>,
    repaired: AtomicUsize,
    failure: Mutex<Option<Error>>,
    has_failed: OnceLock<()>,
}

impl<'a> Shift<'a> {
    pub(crate) fn new(ranges: Vec<Range<usize>>, sink: Sink<'a>, watch: Watch<'a>) -> Self {
        let (slices, (done, repaired, failure, has_failed)) = (ranges.iter().map(Range::len).sum(), Default::default());
        Self { queue: Queue::new(ranges), sink, slices, watch, done, repaired, failure, has_failed }
    }

    /// Reports work done, out of `per_slice` units for each slice. An error means that the worker must stop.
    pub(crate) fn advance(&self, units: usize, per_slice: usize) -> radonite_device::Result<()> {
        // Reporting under the lock keeps the counts rising.
        let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += units;
        let flow = (self.watch)(Progress::new(*done, self.slices.saturating_mul(per_slice)));
        if flow.is_break() || self.has_failed.get().is_some() { Err(radonite_device::Error::Cancelled) } else { Ok(()) }
    }

    pub(crate) fn count_repairs(&self, pixels: usize) {
        self.repaired.fetch_add(pixels, Relaxed);
    }

    pub(crate) fn repaired(&self) -> usize {
        self.repaired.load(Relaxed)
    }

    /// Keeps the first failure of any thread, which is the cause of the others, and stops the work.
    pub(crate) fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            self.has_failed.get_or_init(|| self.queue.clear());
        }
    }

    /// Runs `work` for each of `count` workers on a thread of its own.
    pub(crate) fn in_parallel(&self, count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        std::thread::scope(|scope| {
            for (index, work) in (0..count).zip(std::iter::repeat(&work)) {
                scope.spawn(move || self.note(work(index)));
            }
        });
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}

/// Gives each item a thread of its own, and waits for all. The error is that of the first item to have one.
pub(crate) fn on_own_threads<T: Send, E: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> std::result::Result<(), E> + Sync,
) -> std::result::Result<(), E> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
