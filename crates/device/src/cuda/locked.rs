//! Host memory that a GPU reads in place, which saves the copy through the staging buffers.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys;

use super::Context;
use crate::{Array, Device, Result, lock};

/// Floats in host memory, whose pages can be locked for a GPU.
pub struct Lockable {
    lock: Option<(Arc<Context>, Range<usize>)>,
    floats: Array,
}

impl Lockable {
    /// Zeros that count against the budget of `host`.
    pub fn new(host: &Device, purpose: &str, count: usize) -> Result<Self> {
        Ok(Self { lock: None, floats: Array::zeros_for(host, purpose, [1, 1, count])? })
    }

    /// The floats.
    pub fn values(&mut self) -> Result<&mut [f32]> {
        self.floats.view_mut().into_host_slice()
    }

    /// Quickest once threads have touched the pages. If the system refuses, uploads are staged as any others.
    pub fn lock_for(&mut self, device: &Device) -> Result<()> {
        const LEAST_BYTES: usize = 1 << 20;
        let (start, bytes) = self.values().map(|values| (values.as_mut_ptr(), size_of_val(values)))?;
        let Some(gpu) = device.gpu().filter(|_| self.lock.is_none() && bytes >= LEAST_BYTES) else { return Ok(()) };
        // SAFETY: the memory is ours, and stays where it is until the drop has unlocked it.
        if gpu.context.call("locking memory", || unsafe { sys::cuMemHostRegister_v2(start.cast(), bytes, 0) }).is_ok() {
            let addresses = start.addr()..start.addr() + bytes;
            lock(&gpu.context.locked).push(addresses.clone());
            self.lock = Some((gpu.context.clone(), addresses));
        }
        Ok(())
    }
}

impl Drop for Lockable {
    fn drop(&mut self) {
        let Some((context, addresses)) = self.lock.take() else { return };
        lock(&context.locked).retain(|other| *other != addresses);
        // SAFETY: this is the start of what was registered, and no copy is still using it.
        context.release_when_idle(|| unsafe { sys::cuMemHostUnregister(addresses.start as _) });
    }
}

impl Context {
    pub(super) fn has_locked(&self, values: &[f32]) -> bool {
        let Range { start, end } = values.as_ptr_range();
        lock(&self.locked).iter().any(|addresses| addresses.start <= start.addr() && end.addr() <= addresses.end)
    }
}
