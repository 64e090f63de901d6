//! Transfers of pageable memory at the bus's speed: threads fill or empty one pinned buffer while the other is in flight.

use std::ops::DerefMut;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::{Context, Event, Pointer, Stream};
use crate::{Result, Scratch};

/// Floats in a pinned buffer: 32 MiB.
const PINNED_FLOATS: usize = 8 << 20;

/// One direction of the bus.
pub(crate) struct Staging {
    pub(crate) stream: Stream,
    /// Pinning is slow, so it waits for the first transfer.
    buffers: Scratch<[Pinned; 2]>,
}

pub(super) struct Pinned {
    start: *mut f32,
    floats: usize,
    in_flight: Option<Event>,
    context: Arc<Context>,
}

// SAFETY: the memory is owned, and tied to no thread.
unsafe impl Send for Pinned {}

impl Staging {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { stream: Stream::new(context)?, buffers: Scratch::default() })
    }

    /// Returns once `from` has been read; the last copy may still be queued.
    ///
    /// # Safety
    /// `to` must have room for `from`, and stay allocated until the stream has caught up.
    pub(crate) unsafe fn upload(&self, threads: &ThreadPool, from: &[f32], to: Pointer<f32>) -> Result<()> {
        if self.stream.context.has_locked(from) {
            // SAFETY: the caller's promise; `from` is borrowed until the copy has ended.
            self.stream.context.call("uploading", || unsafe {
                sys::cuMemcpyHtoDAsync_v2(to.0, from.as_ptr().cast(), size_of_val(from), self.stream.handle)
            })?;
            return self.stream.mark()?.wait();
        }
        let mut buffers = self.buffers()?;
        for (index, chunk) in from.chunks(PINNED_FLOATS).enumerate() {
            let (buffer, to) = (&mut buffers[index % 2], to.offset(index * PINNED_FLOATS));
            copy_in_threads(threads, chunk, buffer.wait(chunk.len())?);
            // SAFETY: the caller's promise; the pinned buffer is not touched again before its event.
            self.stream.context.call("uploading", || unsafe {
                sys::cuMemcpyHtoDAsync_v2(to.0, buffer.start.cast(), size_of_val(chunk), self.stream.handle)
            })?;
            buffer.in_flight = Some(self.stream.mark()?);
        }
        Ok(())
    }

    /// Returns once `to` is filled.
    ///
    /// # Safety
    /// `from` must hold as many floats as `to`.
    pub(crate) unsafe fn download(&self, threads: &ThreadPool, from: Pointer<f32>, to: &mut [f32]) -> Result<()> {
        let (mut buffers, total) = (self.buffers()?, to.len());
        let request = |buffers: &mut [Pinned], index: usize| {
            let start = index * PINNED_FLOATS;
            let count = total.saturating_sub(start).min(PINNED_FLOATS);
            if count > 0 {
                // SAFETY: the caller's promise.
                unsafe { buffers[index % 2].request(&self.stream, from.offset(start), count) }
            } else {
                Ok(())
            }
        };
        request(&mut buffers[..], 0)?;
        for (index, chunk) in to.chunks_mut(PINNED_FLOATS).enumerate() {
            request(&mut buffers[..], index + 1)?;
            copy_in_threads(threads, buffers[index % 2].wait(chunk.len())?, chunk);
        }
        Ok(())
    }

    fn buffers(&self) -> Result<impl DerefMut<Target = [Pinned; 2]>> {
        let pin = || Pinned::new(&self.stream.context, PINNED_FLOATS);
        self.buffers.take(move || Ok([pin()?, pin()?]))
    }
}

impl Pinned {
    /// Ordinary cached memory: cudarc's own pinned buffers are write-combined, which is slow to read.
    pub(super) fn new(context: &Arc<Context>, floats: usize) -> Result<Self> {
        let (mut start, bytes) = (null_mut(), floats * size_of::<f32>());
        // SAFETY: writes one address.
        context.call("pinning host memory", || unsafe { sys::cuMemHostAlloc(&mut start, bytes, 0) })?;
        // SAFETY: the block is ours and this long.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { start: start.cast(), floats, in_flight: None, context: context.clone() })
    }

    /// Starts a download, which [`Self::wait`] ends.
    ///
    /// # Safety
    /// `from` must hold `count` floats until then.
    pub(super) unsafe fn request(&mut self, stream: &Stream, from: Pointer<f32>, count: usize) -> Result<()> {
        assert!(count <= self.floats, "a download is larger than its buffer");
        // SAFETY: the caller's promise; the block is not read before the event.
        self.context.call("downloading", || unsafe {
            sys::cuMemcpyDtoHAsync_v2(self.start.cast(), from.0, count * size_of::<f32>(), stream.handle)
        })?;
        self.in_flight = Some(stream.mark()?);
        Ok(())
    }

    /// The first `count` floats, once the GPU is done with them.
    pub(super) fn wait(&mut self, count: usize) -> Result<&mut [f32]> {
        self.in_flight.take().map_or(Ok(()), |event| event.wait())?;
        // SAFETY: the block is initialised, this long, and no copy is using it.
        Ok(&mut unsafe { std::slice::from_raw_parts_mut(self.start, self.floats) }[..count])
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the block is ours, and no copy is using it.
        self.context.release_when_idle(|| unsafe { sys::cuMemFreeHost(self.start.cast()) });
    }
}

/// One thread copies at a fraction of the bus's speed.
pub(crate) fn copy_in_threads(threads: &ThreadPool, from: &[f32], to: &mut [f32]) {
    const FLOATS_PER_TASK: usize = 1 << 17;
    threads.install(|| {
        to.par_chunks_mut(FLOATS_PER_TASK)
            .zip(from.par_chunks(FLOATS_PER_TASK))
            .for_each(|(to, from)| to.copy_from_slice(from));
    });
}
