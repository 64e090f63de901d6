use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use radonite_device::{Error, Result};

/// Lets another thread watch one pass over the volume on the CPU, and cut it short.
#[derive(Debug, Default)]
pub struct Pulse {
    voxels: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Pulse {
    /// Those that the pass has reached.
    pub fn voxels(&self) -> usize {
        self.voxels.load(Relaxed)
    }

    /// The pass then skips what is left.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    /// [`Error::Cancelled`], once it has been stopped.
    pub fn check(&self) -> Result<()> {
        if self.is_stopped.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Counts some more voxels, and says whether to compute them.
    pub fn goes_on_with(&self, voxels: usize) -> bool {
        self.voxels.fetch_add(voxels, Relaxed);
        !self.is_stopped.load(Relaxed)
    }
}
