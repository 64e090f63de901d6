//! A job's devices, each with its share of the memory and as many threads as that has room for.

use radonite_device::Device;
use radonite_preprocess::CorrectionPlan;

use super::work::Means;
use crate::budget::{ALLOWANCE, Bytes, shortfall, usable_memory};
use crate::compute::Outline;
use crate::error::{Result, refuse};
use crate::read::Source;
use crate::threads::bytes_per_thread;

/// The pinned buffers of both directions of the bus.
pub(crate) const PINNED_BYTES: usize = 128 << 20;

/// A device with its corrections, and the memory that is left for its work.
pub(crate) struct Worker {
    pub(crate) device: Device,
    pub(crate) corrections: CorrectionPlan,
    pub(crate) outline: Outline,
    /// The threads that write its slabs.
    pub(crate) writers: usize,
    pub(crate) budget: Bytes,
}

type Outliner<'a> = &'a dyn Fn(&Device) -> Result<Outline>;

/// A device's threads, and the method's outline on that many.
struct Threads {
    device: Device,
    outline: Outline,
    writers: usize,
    per_writer: usize,
}

impl Threads {
    /// All that the device has, or as many as `room` is enough for.
    fn within(given: &Device, room: usize, per_writer: usize, outline_on: Outliner<'_>) -> Result<Self> {
        let all = Self { device: given.clone(), outline: outline_on(given)?, writers: given.threads(), per_writer };
        if all.host_bytes() <= room || given.threads() == 1 {
            return Ok(all);
        } else if given.is_gpu() {
            return Ok(Self { writers: (room / per_writer).clamp(1, all.writers), ..all });
        }
        let on_cpu = |count: usize| -> Result<Self> {
            let device =
                Device::builder().threads(count).simd(given.simd()).memory_budget(given.available_memory()).cpu()?;
            Ok(Self { outline: outline_on(&device)?, device, writers: count, per_writer })
        };
        let per_thread = all.host_bytes().saturating_sub(on_cpu(1)?.host_bytes()).div_ceil(given.threads() - 1);
        let count = (room / per_thread.max(1)).clamp(1, given.threads());
        tracing::info!(of = given.threads(), "the memory has room for {count} threads");
        on_cpu(count)
    }

    fn host_bytes(&self) -> usize {
        let computing = if self.device.is_gpu() { 0 } else { self.device.threads() * bytes_per_thread() };
        self.outline.on_host() + computing + self.writers * self.per_writer
    }
}

/// Shares `memory` among the devices, and returns their workers and the host memory that they take besides.
pub(super) fn workers(
    Means { devices, memory, per_writer, .. }: Means<'_>,
    source: &Source<'_>,
    outline_on: Outliner<'_>,
) -> Result<(Vec<Worker>, usize)> {
    if let Some(index) = (1..devices.len()).find(|&index| devices[..index].contains(&devices[index])) {
        refuse!("{} is named twice; open it once for each worker, with a share of its memory", devices[index]);
    }
    let room = (ALLOWANCE / 2).max(memory / 8) / devices.len();
    let threads: Vec<_> = devices
        .iter()
        .map(|given| Threads::within(given, room, bytes_per_thread() + per_writer, outline_on))
        .collect::<Result<_>>()?;
    // Several copies of each view's vectors.
    let tables = 1024 * source.measured.shape()[0];
    let of_worker = |own: &Threads| tables + own.host_bytes() + if own.device.is_gpu() { PINNED_BYTES } else { 0 };
    let [flats, flats_of_plan] = source.reference_bytes();
    let overhead =
        (flats + source.decoding_bytes() + threads.iter().map(of_worker).sum::<usize>()).saturating_sub(ALLOWANCE);

    // A CPU's own copy of the flats comes out of its share.
    let cpus = devices.iter().filter(|device| !device.is_gpu()).count();
    let least_share = if cpus == 0 { 0 } else { flats_of_plan };
    let share = memory.checked_sub(overhead).map(|rest| rest / devices.len());
    let Some(share) = share.filter(|&share| share >= least_share) else {
        let [needed, budget] = [overhead + devices.len() * least_share, memory].map(Bytes::in_host);
        return Err(shortfall("the flats and the buffers of files and transfers alone", needed, budget).into());
    };
    let worker = |Threads { device, outline, writers, .. }| {
        let device =
            if device.is_gpu() { device } else { device.cpu_with_budget(share.min(device.available_memory())) };
        let corrections = source.plan(&device)?;
        let budget = Bytes::on(&device, usable_memory(&device), if device.is_gpu() { share } else { 0 });
        Ok(Worker { device, corrections, outline, writers, budget })
    };
    Ok((threads.into_iter().map(worker).collect::<Result<_>>()?, overhead + cpus * least_share))
}
