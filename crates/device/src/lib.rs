//! Where Radonite computes: the CPU or a CUDA GPU found at run time, and the arrays that live there.

mod arithmetic;
mod array;
#[cfg(feature = "cust")]
mod cust_buffers;
mod device;
mod disk;
mod error;
mod memory;
mod names;
mod own_kernel;
mod region;
mod scratch;
mod timers;
mod transfer;

#[doc(hidden)]
pub mod cuda;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod positioned;
#[doc(hidden)]
pub mod simd;

pub use array::{Array, ArrayMut, ArrayRef};
pub use device::{Device, DeviceBuilder};
pub use error::{Error, Result};
pub use timers::{Stage, Timings};

#[doc(hidden)]
pub use {
    array::{batch_size, runs},
    error::readable_size,
    memory::{HostBuffer, Usage, host_array},
    region::Transfer,
    scratch::Scratch,
};

/// How much rounding a plan may trade for speed. The bounds are relative L2 errors against `f64` arithmetic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Within 1e-3. A GPU may store half-precision copies; sums are `f32`.
    #[default]
    Fast,
    /// Within 5e-5: `f32` throughout.
    Exact,
}

named_variants!(Precision, "precision": Fast "fast", Exact "exact");

/// Whether a result replaces what its output array holds or is added to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    /// Overwrite. What the array held is never read.
    Set,
    /// Add to the array.
    Add,
}

/// Locks a list, which a panic elsewhere cannot leave half changed.
fn lock<T>(list: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    list.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
