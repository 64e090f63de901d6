use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cuda::{Card, Gpu};
use crate::memory::{Budget, free_host_memory};
use crate::simd::SimdLevel;
use crate::timers::Timers;
use crate::{Error, HostBuffer, Result, Usage, host};

/// The CPU or one CUDA GPU, with its threads, streams and memory budget. Clones share them.
///
/// ```
/// # use radonite_device::{Array, Device};
/// let device = Device::builder().threads(2).memory_budget(1 << 20).cpu()?;
/// assert!(Array::zeros(&device, [32; 3]).is_ok());
/// assert!(Array::zeros(&device, [128; 3]).is_err());
/// # Ok::<(), radonite_device::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) threads: Arc<ThreadPool>,
    pub(crate) timers: Timers,
    pub(crate) budget: Budget,
    simd: SimdLevel,
    gpu: Option<Gpu>,
    why_no_gpu: Option<String>,
    /// Where its arrays lie, if that is on disk.
    pub(crate) folder: Option<PathBuf>,
}

/// Settings for a [`Device`]. Made by [`Device::builder`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct DeviceBuilder {
    threads: Option<usize>,
    memory_budget: Option<usize>,
    simd: Option<SimdLevel>,
    card: Option<Card>,
}

impl DeviceBuilder {
    /// How many threads compute on the CPU, or fill a GPU's staging buffers. Default: one per core.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// The most bytes that the device's arrays and plans may hold at once. Default: the memory that is free, within
    /// the process's control groups and `ulimit`.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory_budget: Some(bytes), ..self }
    }

    #[doc(hidden)]
    pub fn simd(self, level: SimdLevel) -> Self {
        Self { simd: Some(level), ..self }
    }

    /// Uses no more of a GPU's abilities than these.
    #[doc(hidden)]
    pub fn pretend(self, card: Card) -> Self {
        Self { card: Some(card), ..self }
    }

    /// The first GPU if it can be used, and otherwise the CPU; [`Device::why_no_gpu`] then gives the reason.
    pub fn auto(&self) -> Result<Device> {
        match Gpu::open(0, self.memory_budget, self.card) {
            Ok(gpu) => self.build(Some(gpu), None),
            Err(reason) => self.build(None, Some(reason.to_string())),
        }
    }

    /// The CPU.
    pub fn cpu(&self) -> Result<Device> {
        self.build(None, None)
    }

    /// The CUDA GPU with this number. Never falls back to the CPU.
    pub fn cuda(&self, ordinal: usize) -> Result<Device> {
        let gpu = Gpu::open(ordinal, self.memory_budget, self.card)
            .map_err(|reason| Error::Device(format!("cannot use CUDA device {ordinal}: {reason}")))?;
        self.build(Some(gpu), None)
    }

    fn build(&self, gpu: Option<Gpu>, why_no_gpu: Option<String>) -> Result<Device> {
        const MAX_THREADS: usize = 4096;
        if self.threads.is_some_and(|count| !(1..=MAX_THREADS).contains(&count)) {
            return Err(Error::Invalid(format!("threads must be 1 to {MAX_THREADS}")));
        }
        host::spare_address_space();
        let threads = ThreadPoolBuilder::new()
            .num_threads(self.threads.unwrap_or(0))
            .thread_name(|index| format!("radonite-{index}"))
            .build()
            .map(Arc::new)
            .map_err(|error| Error::Device(format!("cannot start threads: {error}")))?;
        let budget = match &gpu {
            Some(gpu) => gpu.budget.clone(),
            None => Budget::new(self.memory_budget.unwrap_or_else(free_host_memory)),
        };
        let simd = self.simd.unwrap_or_else(SimdLevel::best);
        let timers = Timers::default();
        let device = Device(Arc::new(Shared { threads, timers, budget, simd, gpu, why_no_gpu, folder: None }));
        tracing::debug!(%device, budget = device.available_memory(), why_no_gpu = device.why_no_gpu(), "opened a device");
        Ok(device)
    }
}

impl Device {
    /// Starts a device with its own thread count or memory budget.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }

    /// The first GPU if it can be used, and otherwise the CPU.
    pub fn auto() -> Result<Self> {
        Self::builder().auto()
    }

    /// The CPU, with one thread per core.
    pub fn cpu() -> Result<Self> {
        Self::builder().cpu()
    }

    /// The CUDA GPU with this number. Never falls back to the CPU.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::builder().cuda(ordinal)
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.0.gpu.is_some()
    }

    /// Why [`Device::auto`] chose the CPU, if it did.
    pub fn why_no_gpu(&self) -> Option<&str> {
        self.0.why_no_gpu.as_deref()
    }

    /// The bytes left in the memory budget.
    pub fn available_memory(&self) -> usize {
        self.0.budget.available()
    }

    /// Waits for queued work, and reports a failure in it. Only calls that write to a GPU array return early.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), Gpu::synchronize)
    }

    #[doc(hidden)]
    pub fn gpu(&self) -> Option<&Gpu> {
        self.0.gpu.as_ref()
    }

    #[doc(hidden)]
    pub fn simd(&self) -> SimdLevel {
        self.0.simd
    }

    #[doc(hidden)]
    pub fn threads(&self) -> usize {
        self.0.threads.current_num_threads()
    }

    #[doc(hidden)]
    pub fn memory_usage(&self) -> Usage {
        self.0.budget.usage()
    }

    /// The CPU with a budget of its own, on this device's threads.
    #[doc(hidden)]
    pub fn cpu_with_budget(&self, bytes: usize) -> Self {
        self.other_cpu(bytes, None)
    }

    /// The CPU on this device's threads, with its arrays in nameless files in this folder. No plan can run on it.
    #[doc(hidden)]
    pub fn cpu_on_disk(&self, folder: &Path) -> Self {
        self.other_cpu(usize::MAX, Some(folder.into()))
    }

    #[doc(hidden)]
    pub fn is_on_disk(&self) -> bool {
        self.0.folder.is_some()
    }

    /// Where pieces of this device's arrays can be worked on: itself, unless they are on disk.
    #[doc(hidden)]
    pub fn in_memory(&self) -> Self {
        if self.is_on_disk() { self.cpu_with_budget(usize::MAX) } else { self.clone() }
    }

    fn other_cpu(&self, bytes: usize, folder: Option<PathBuf>) -> Self {
        let (threads, simd, budget) = (self.0.threads.clone(), self.0.simd, Budget::new(bytes));
        Self(Arc::new(Shared { threads, timers: Timers::default(), budget, simd, gpu: None, why_no_gpu: None, folder }))
    }

    /// Runs `work` with this device's threads as rayon's pool.
    #[doc(hidden)]
    pub fn in_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.threads.install(work)
    }

    #[doc(hidden)]
    pub fn host_buffer(&self, purpose: &str, count: usize) -> Result<HostBuffer> {
        HostBuffer::new(&self.0.budget, purpose, count)
    }
}

/// Two handles are equal when one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.gpu(), self.threads()) {
            (Some(gpu), _) => f.write_str(&gpu.name),
            (None, 1) => write!(f, "CPU (1 thread, {})", self.0.simd),
            (None, threads) => write!(f, "CPU ({threads} threads, {})", self.0.simd),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
