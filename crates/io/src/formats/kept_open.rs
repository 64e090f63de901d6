//! Files that stay open between reads. There are few at a time, since a scan may have more than a process can hold.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;

/// The handles of one kind that were used last, in the whole process.
pub(super) struct KeptOpen<T> {
    most: usize,
    handles: Mutex<VecDeque<(u64, T)>>,
}

impl<T> KeptOpen<T> {
    pub(super) const fn new(most: usize) -> Self {
        Self { most, handles: Mutex::new(VecDeque::new()) }
    }

    pub(super) fn ticket(&'static self) -> Ticket<T> {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Ticket { kept: self, number: ISSUED.fetch_add(1, Relaxed) }
    }
}

/// One file's claim on a [`KeptOpen`]. Dropping it closes the file.
pub(super) struct Ticket<T: 'static> {
    kept: &'static KeptOpen<T>,
    number: u64,
}

impl<T> Ticket<T> {
    fn handles(&self) -> MutexGuard<'_, VecDeque<(u64, T)>> {
        self.kept.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A handle for the caller alone, if one is still open.
    pub(super) fn take(&self) -> Option<T> {
        let mut handles = self.handles();
        let place = handles.iter().rposition(|(number, _)| *number == self.number)?;
        handles.remove(place).map(|(_, handle)| handle)
    }

    /// Keeps a handle, in place of the one that has been idle longest.
    pub(super) fn keep(&self, handle: T) {
        let mut handles = self.handles();
        handles.push_back((self.number, handle));
        if handles.len() > self.kept.most {
            handles.pop_front();
        }
    }
}

impl<T: Clone> Ticket<T> {
    /// A handle that threads share.
    pub(super) fn share(&self, open: impl FnOnce() -> Result<T>) -> Result<T> {
        let kept = self.handles().iter().find(|(number, _)| *number == self.number).map(|(_, handle)| handle.clone());
        if let Some(handle) = kept {
            return Ok(handle);
        }
        let handle = open()?;
        // Another thread may have opened it meanwhile.
        self.take();
        self.keep(handle.clone());
        Ok(handle)
    }
}

impl<T> Drop for Ticket<T> {
    fn drop(&mut self) {
        self.handles().retain(|(number, _)| *number != self.number);
    }
}
