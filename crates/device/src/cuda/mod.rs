//! The CUDA driver and cuFFT, loaded at run time. Every kernel runs on one stream, so kernels need no other ordering.

mod buffer;
mod card;
mod context;
mod cufft;
mod fft;
mod foreign;
mod kernel;
mod landing;
mod locked;
mod plain_fft;
mod raw_upload;
mod staging;
mod stream;
mod vector;

use std::sync::{Arc, Mutex};

use cudarc::driver::sys;

pub use buffer::{Buffer, Pointer};
pub use card::Card;
pub use cufft::{has_missed_cufft, look_for_cufft_in};
pub use cust_core::DeviceCopy;
pub use fft::{ComplexFft, RowFft};
pub use kernel::{Kernel, Launch, Twin};
pub use landing::Landing;
pub use locked::Lockable;
pub use raw_upload::RawUpload;
pub(crate) use staging::copy_in_threads;
pub(crate) use stream::{Event, Stream};
pub use vector::HalfScale;

use self::context::Context;
use self::kernel::Module;
use self::staging::Staging;
use crate::memory::Budget;
use crate::{Error, Result, Scratch};

/// One GPU.
pub struct Gpu {
    pub(crate) name: String,
    pub(crate) budget: Budget,
    pub(crate) compute: Arc<Stream>,
    pub(crate) upload: Staging,
    pub(crate) download: Staging,
    modules: Mutex<Vec<Arc<Module>>>,
    partial_sums: Scratch<Buffer<f64>>,
    half_scale: Scratch<HalfScale>,
    context: Arc<Context>,
    card: Card,
}

impl Gpu {
    pub(crate) fn open(ordinal: usize, memory_budget: Option<usize>, pretended: Option<Card>) -> Result<Self> {
        let context = Arc::new(Context::open(ordinal)?);
        let name = context.name()?;
        let card = pretended.into_iter().fold(Card::read(&context)?, Card::no_better_than);
        if card.major_version < 7 {
            return Err(Error::Device(format!("{name} is older than compute capability 7.0")));
        }
        Ok(Self {
            name: format!("CUDA {ordinal} ({name})"),
            budget: Budget::new(memory_budget.map_or_else(|| context.free_memory(), Ok)?),
            compute: Arc::new(Stream::new(&context)?),
            upload: Staging::new(&context)?,
            download: Staging::new(&context)?,
            modules: Mutex::default(),
            partial_sums: Scratch::default(),
            half_scale: Scratch::default(),
            card,
            context,
        })
    }

    /// Whether kernels built for `compute_80` run here.
    pub fn has_tensor_cores(&self) -> bool {
        self.card.major_version >= 8
    }

    /// The bytes left in the memory budget.
    pub fn available_memory(&self) -> usize {
        self.budget.available()
    }

    /// The most shared memory that one block can have.
    pub fn max_shared_bytes(&self) -> usize {
        self.card.shared_bytes
    }

    /// How many views one launch may take, if each costs as much as this many voxel updates.
    pub fn views_per_launch(&self, updates_per_view: usize) -> usize {
        (self.card.updates_per_launch / updates_per_view.max(1)).max(1)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.context.call("waiting for the GPU", || unsafe { sys::cuStreamSynchronize(self.compute.handle) })
    }
}
