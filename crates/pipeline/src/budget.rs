//! The memory that a job may use.

use radonite_device::host::{Swap, free_host_memory};
use radonite_device::{Device, Error};
use radonite_geometry::Setting;

/// Overheads up to this much come out of the 64 MiB that a process may hold beyond its budget.
pub(crate) const ALLOWANCE: usize = 32 << 20;

/// Bytes on a GPU and in host memory. A CPU's worker has only the latter.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Bytes {
    pub(crate) gpu: usize,
    pub(crate) host: usize,
}

impl Bytes {
    /// What a worker on this device takes, if it holds so much on the device and so much more in host memory.
    pub(crate) fn on(device: &Device, resident: usize, host: usize) -> Self {
        if device.is_gpu() { Self { gpu: resident, host } } else { Self { gpu: 0, host: resident + host } }
    }

    pub(crate) fn in_host(host: usize) -> Self {
        Self { gpu: 0, host }
    }

    pub(crate) fn fits(self, budget: Self) -> bool {
        self.gpu <= budget.gpu && self.host <= budget.host
    }
}

/// The host memory that can be used without swapping or passing a limit.
pub(crate) fn free_memory() -> usize {
    /// For systems that do not say.
    const ASSUMED: usize = 4 << 30;
    free_host_memory(Swap::IsLeftOut).unwrap_or(ASSUMED)
}

/// The budget of one machine when none is given.
pub(crate) fn default_budget() -> usize {
    free_memory() / 5 * 4
}

/// What a plan may count on, since a GPU's driver rounds each allocation up and has needs of its own.
pub(crate) fn usable_memory(device: &Device) -> usize {
    let available = device.available_memory();
    available - if device.is_gpu() { (available / 16).min(1 << 30) } else { 0 }
}

pub(crate) fn shortfall(purpose: &str, needed: Bytes, budget: Bytes) -> Error {
    if needed.host > budget.host {
        Error::not_enough(format_args!("memory ({}) for {purpose}", Setting("memory")), needed.host, budget.host)
    } else {
        Error::not_enough(format_args!("GPU memory for {purpose}"), needed.gpu, budget.gpu)
    }
}

/// Refuses a step that takes more host memory than the budget and the allowance together.
pub(crate) fn check_room(purpose: &str, bytes: usize, budget: usize) -> Result<(), Error> {
    let [needed, budget] = [bytes.saturating_sub(ALLOWANCE), budget].map(Bytes::in_host);
    if needed.fits(budget) { Ok(()) } else { Err(shortfall(purpose, needed, budget)) }
}
