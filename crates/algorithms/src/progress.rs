use std::ops::ControlFlow;

use radonite_device::{Error, Result};

/// How far a reconstruction has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The units of work, such as views, that are done or queued on the GPU.
    pub done: usize,
    /// The units of work in all.
    pub total: usize,
}

impl Progress {
    #[doc(hidden)]
    pub fn new(done: usize, total: usize) -> Self {
        Self { done, total }
    }

    /// The part that is done, from 0 to 1.
    #[doc(hidden)]
    pub fn share(self) -> f64 {
        self.done as f64 / self.total.max(1) as f64
    }
}

/// Tells the caller, and turns a request to stop into an error, since the output is then unfinished.
pub(crate) fn report(to: &mut dyn FnMut(Progress) -> ControlFlow<()>, done: usize, total: usize) -> Result<()> {
    to(Progress { done, total }).continue_value().ok_or(Error::Cancelled)
}
