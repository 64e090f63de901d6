//! The memory budget, and host allocations that fail with an error instead of an abort.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndarray::Array3;

use crate::host::{self, Swap};
use crate::{Error, Result};

/// The bytes that a device may still allocate.
#[derive(Debug, Clone)]
pub(crate) struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    whole: usize,
    available: AtomicUsize,
    least_available: AtomicUsize,
    allocations: AtomicUsize,
}

/// What a budget has been used for since it was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    /// The most that was held at once.
    pub peak_bytes: usize,
    /// How many there were, freed or not.
    pub allocations: usize,
}

/// A share of a budget, given back on drop.
#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self(Arc::new(Account {
            whole: bytes,
            available: bytes.into(),
            least_available: bytes.into(),
            allocations: 0.into(),
        }))
    }

    pub(crate) fn available(&self) -> usize {
        self.0.available.load(Relaxed)
    }

    pub(crate) fn usage(&self) -> Usage {
        let peak_bytes = self.0.whole - self.0.least_available.load(Relaxed);
        Usage { peak_bytes, allocations: self.0.allocations.load(Relaxed) }
    }

    pub(crate) fn reserve(&self, purpose: &str, bytes: usize) -> Result<Reservation> {
        let taken = self.0.available.fetch_update(Relaxed, Relaxed, |available| available.checked_sub(bytes));
        let before = taken.map_err(|available| out_of_memory(purpose, bytes, available))?;
        self.0.least_available.fetch_min(before - bytes, Relaxed);
        self.0.allocations.fetch_add(1, Relaxed);
        Ok(Reservation { budget: self.clone(), bytes })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.0.available.fetch_add(self.bytes, Relaxed);
    }
}

pub(crate) fn out_of_memory(purpose: &str, needed: usize, available: usize) -> Error {
    Error::OutOfMemory { purpose: purpose.into(), needed, available }
}

/// Saturates, so that an absurd shape is refused for its size.
pub(crate) fn element_count(shape: [usize; 3]) -> usize {
    shape.into_iter().fold(1, usize::saturating_mul)
}

/// What the system could give without killing a process; unlimited where it does not say.
pub(crate) fn free_host_memory() -> usize {
    host::free_host_memory(Swap::Counts).unwrap_or(usize::MAX)
}

/// A zeroed array in host memory that belongs to the caller, outside any budget.
pub fn host_array(purpose: &str, shape: [usize; 3]) -> Result<Array3<f32>> {
    let count = element_count(shape);
    // Asking the system takes longer than making a small array.
    if count > 1 << 20 {
        Budget::new(free_host_memory()).reserve(purpose, count.saturating_mul(size_of::<f32>()))?;
    }
    Array3::from_shape_vec(shape, zeroed(purpose, count)?).map_err(|error| Error::Invalid(error.to_string()))
}

fn zeroed(purpose: &str, count: usize) -> Result<Vec<f32>> {
    let refused = || out_of_memory(purpose, count.saturating_mul(size_of::<f32>()), free_host_memory());
    let layout = Layout::array::<f32>(count).map_err(|_| refused())?;
    if count == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout is not empty.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(refused());
    }
    prefer_huge_pages(start, layout.size());
    // SAFETY: the global allocator made this block for `count` floats, and zero bits are a float.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), count, count) })
}

/// Huge pages make the first touch, and strided reads after it, several times faster.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skip = start.align_offset(HUGE_PAGE);
    if bytes >= skip + HUGE_PAGE {
        // SAFETY: the range lies within our allocation, and the advice does not change its contents.
        unsafe { libc::madvise(start.add(skip).cast(), (bytes - skip) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}

/// Zeroed floats in host memory that start on a cache line and count against a budget.
#[derive(Debug)]
pub struct HostBuffer {
    floats: Vec<f32>,
    start: usize,
    _reservation: Reservation,
}

impl HostBuffer {
    pub(crate) fn new(budget: &Budget, purpose: &str, count: usize) -> Result<Self> {
        const LINE: usize = 64;
        let reservation = budget.reserve(purpose, count.saturating_mul(size_of::<f32>()))?;
        let mut floats = zeroed(purpose, count.saturating_add(LINE / size_of::<f32>()))?;
        let start = floats.as_ptr().align_offset(LINE);
        floats.truncate(start + count);
        Ok(Self { floats, start, _reservation: reservation })
    }

    /// `count` of the caller's floats from `start` on, aligned as they are.
    pub(crate) fn adopt(budget: &Budget, mut floats: Vec<f32>, start: usize, count: usize) -> Result<Self> {
        floats.truncate(start + count);
        Ok(Self { floats, start, _reservation: budget.reserve("an array", count * size_of::<f32>())? })
    }

    pub(crate) fn into_vec(mut self) -> Vec<f32> {
        self.floats.drain(..self.start);
        self.floats
    }
}

impl Deref for HostBuffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.floats[self.start..]
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.floats[self.start..]
    }
}
