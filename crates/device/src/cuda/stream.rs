use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys;

use super::Context;
use crate::Result;

/// A queue of GPU work that runs beside other queues.
pub(crate) struct Stream {
    pub(super) handle: sys::CUstream,
    pub(super) context: Arc<Context>,
}

/// A place in a stream.
pub(crate) struct Event {
    handle: sys::CUevent,
    context: Arc<Context>,
}

// SAFETY: streams and events belong to a context, not a thread, and the driver's calls are thread-safe.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}
// SAFETY: as above.
unsafe impl Send for Event {}

impl Stream {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let (mut handle, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: writes one handle.
        context.call("creating a stream", || unsafe { sys::cuStreamCreate(&mut handle, flags) })?;
        Ok(Self { handle, context: context.clone() })
    }

    /// The moment at which everything queued so far is done.
    pub(crate) fn mark(&self) -> Result<Event> {
        // SAFETY: our own stream is alive.
        unsafe { self.mark_on(self.handle) }
    }

    /// Holds back what is queued from now on until `other` has done what it holds now.
    ///
    /// # Safety
    /// `other` must be a live stream of this context.
    pub(super) unsafe fn follow(&self, other: sys::CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.wait_for(&unsafe { self.mark_on(other) }?)
    }

    /// The reverse of [`Self::follow`].
    ///
    /// # Safety
    /// `other` must be a live stream of this context.
    pub(super) unsafe fn lead(&self, other: sys::CUstream) -> Result<()> {
        let event = self.mark()?;
        // SAFETY: the caller's promise; the event is alive.
        self.context.call("ordering streams", || unsafe { sys::cuStreamWaitEvent(other, event.handle, 0) })
    }

    /// # Safety
    /// `stream` must be a live stream of this context.
    unsafe fn mark_on(&self, stream: sys::CUstream) -> Result<Event> {
        let mut handle = null_mut();
        // SAFETY: writes one handle.
        self.context.call("creating an event", || unsafe { sys::cuEventCreate(&mut handle, 0) })?;
        let event = Event { handle, context: self.context.clone() };
        // SAFETY: both handles are alive.
        self.context.call("recording an event", || unsafe { sys::cuEventRecord(handle, stream) })?;
        Ok(event)
    }

    /// Holds back what is queued from now on until `event` has happened.
    pub(crate) fn wait_for(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are alive, and the driver allows destroying an event that is still waited for.
        self.context.call("ordering streams", || unsafe { sys::cuStreamWaitEvent(self.handle, event.handle, 0) })
    }
}

impl Event {
    /// Blocks this thread until the event has happened.
    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        self.context.call("waiting for the GPU", || unsafe { sys::cuEventSynchronize(self.handle) })
    }

    pub(crate) fn since(&self, start: &Event) -> Result<Duration> {
        self.wait()?;
        let mut milliseconds = 0.0;
        // SAFETY: both handles are alive; writes one float.
        let elapsed = || unsafe { sys::cuEventElapsedTime(&mut milliseconds, start.handle, self.handle) };
        self.context.call("timing", elapsed)?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is ours; the driver lets queued work finish.
        let _ = self.context.call("destroying a stream", || unsafe { sys::cuStreamDestroy_v2(self.handle) });
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        let _ = self.context.call("destroying an event", || unsafe { sys::cuEventDestroy_v2(self.handle) });
    }
}
