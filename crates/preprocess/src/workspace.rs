//! Working memory that a step keeps between windows, because allocating and freeing on a GPU stalls all its streams.

use std::ops::DerefMut;

use radonite_device::{Result, Scratch};

/// Threads in a block, for the kernels that run over pixels.
pub(crate) const THREADS: usize = 256;

/// A buffer that is remade whenever a window needs a larger one.
pub(crate) struct Growing<T>(Scratch<Option<(usize, T)>>);

impl<T> Default for Growing<T> {
    fn default() -> Self {
        Self(Scratch::default())
    }
}

impl<T> Growing<T> {
    /// Lends `work` a buffer of at least `size`, from `make` if need be.
    pub(crate) fn with<R>(
        &self,
        size: usize,
        make: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let mut loan = self.0.take(|| Ok(None))?;
        let slot = loan.deref_mut();
        // The old one goes first, so that the two never count against the budget together.
        let kept = slot.take().filter(|(capacity, _)| *capacity >= size);
        let (_, buffer) = slot.insert(match kept {
            Some(kept) => kept,
            None => (size, make()?),
        });
        work(buffer)
    }
}
