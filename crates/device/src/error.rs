use radonite_geometry::GeometryError;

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
    #[error("not enough memory for {purpose}: it needs {}, and {} is available", size(*.needed), size(*.available))]
    #[non_exhaustive]
    OutOfMemory { purpose: String, needed: usize, available: usize },
    /// A setting is out of range, or the method cannot handle this scan.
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

fn size(bytes: usize) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(4) as usize;
    format!("{:.1} {}", bytes as f64 / (1u64 << (10 * step)) as f64, ["B", "KiB", "MiB", "GiB", "TiB"][step])
}
