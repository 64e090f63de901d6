use std::fmt::Display;

use radonite_geometry::{ErrorKind, GeometryError};

/// The result of anything that computes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a plan could not be built or run.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum Error {
    /// The geometry is impossible.
    #[error(transparent)]
    Geometry(#[from] GeometryError),
    /// An array has another shape than the plan was built for.
    #[error("the shape of the {array} is {found:?}, but must be {expected:?}")]
    #[non_exhaustive]
    Shape { array: String, expected: [usize; 3], found: [usize; 3] },
    /// An ndarray view has gaps or another axis order. Radonite never copies one silently.
    #[error("the array is not contiguous with its last index fastest; copy it with `as_standard_layout()` first")]
    NotContiguous,
    /// An array lives on another device than the plan.
    #[error("the array lives on another device than the plan that was given it")]
    WrongDevice,
    /// The memory budget, or the memory itself, does not allow an allocation.
    #[error("not enough memory for {purpose}: it needs {}, and {} is available", readable_size(*.needed), readable_size(*.available))]
    #[non_exhaustive]
    OutOfMemory { purpose: String, needed: usize, available: usize },
    /// A setting is out of range, or the method cannot handle this scan. [`Error::kind`] tells which.
    #[error("{0}")]
    Invalid(String),
    /// No ray passes through the volume.
    #[error("the volume lies outside the beam; check central_row and the volume's position")]
    OutsideBeam,
    /// The GPU is missing or has failed, or threads could not be started.
    #[error("{0}")]
    Device(String),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

/// Programs match on [`Error::Invalid`], which holds nothing but a text. So the text's first words carry its kind.
const UNSUPPORTED: &str = "unsupported: ";
const NOT_FINITE: &str = "not finite: ";
const NOT_ENOUGH: &str = "not enough ";

impl Error {
    /// What went wrong.
    ///
    /// ```
    /// # use {radonite_device::{Array, Device}, radonite_geometry::ErrorKind};
    /// let device = Device::builder().memory_budget(1 << 20).cpu()?;
    /// assert_eq!(Array::zeros(&device, [128; 3]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    /// # Ok::<(), radonite_device::Error>(())
    /// ```
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(text) if text.starts_with(UNSUPPORTED) => ErrorKind::Unsupported,
            Self::Invalid(text) if text.starts_with(NOT_FINITE) => ErrorKind::NotFinite,
            Self::Invalid(text) if text.starts_with(NOT_ENOUGH) => ErrorKind::OutOfMemory,
            Self::Invalid(_) | Self::Geometry(_) | Self::Shape { .. } | Self::OutsideBeam => ErrorKind::Invalid,
            Self::NotContiguous | Self::WrongDevice => ErrorKind::Invalid,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Device(_) => ErrorKind::Device,
            Self::Cancelled => ErrorKind::Cancelled,
        }
    }

    #[doc(hidden)]
    pub fn unsupported(problem: impl Display) -> Self {
        Self::Invalid(format!("{UNSUPPORTED}{problem}"))
    }

    #[doc(hidden)]
    pub fn not_finite(problem: impl Display) -> Self {
        Self::Invalid(format!("{NOT_FINITE}{problem}"))
    }

    /// For a job that is refused because it would not fit. `memory` says which, and for what.
    #[doc(hidden)]
    pub fn not_enough(memory: impl Display, needed: usize, available: usize) -> Self {
        let [needed, available] = [needed, available].map(readable_size);
        Self::Invalid(format!("{NOT_ENOUGH}{memory}: it needs {needed}, and {available} is available"))
    }
}

/// Such as `1.5 GiB`.
pub fn readable_size(bytes: usize) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(4) as usize;
    format!("{:.1} {}", bytes as f64 / (1u64 << (10 * step)) as f64, ["B", "KiB", "MiB", "GiB", "TiB"][step])
}
