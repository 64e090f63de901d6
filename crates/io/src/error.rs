use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use radonite_geometry::{ErrorKind, GeometryError, Setting};

/// A file that could not be read or written. It displays as one whole message, with the file and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`path` is the file at fault, and the other field is the cause")]
pub enum Error {
    /// The system refused to read a file.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read { path: PathBuf, cause: io::Error },
    /// The system refused to write a file.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Write { path: PathBuf, cause: io::Error },
    /// The output exists, and overwriting was not asked for.
    #[error("{} exists already; give {} to replace it", path.display(), Setting("overwrite"))]
    #[non_exhaustive]
    Exists { path: PathBuf },
    /// A file is damaged, of a kind that is not supported, or at odds with the rest of the scan; or an output's name
    /// cannot be used. [`Error::kind`] tells which.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    Invalid {
        path: PathBuf,
        problem: String,
        #[doc(hidden)]
        kind: ErrorKind,
    },
    /// The data does not fit in memory.
    #[error("{}: reading it needs {:.1} GiB of memory, which is not available", path.display(), *bytes as f64 / GIB)]
    #[non_exhaustive]
    OutOfMemory { path: PathBuf, bytes: u64 },
    /// A file describes an impossible geometry.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Geometry { path: PathBuf, cause: GeometryError },
}

const GIB: f64 = (1u64 << 30) as f64;

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Write { cause, .. }
                if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
            {
                ErrorKind::DiskFull
            }
            Self::Read { .. } | Self::Write { .. } => ErrorKind::Io,
            Self::Exists { .. } => ErrorKind::Exists,
            Self::Invalid { kind, .. } => *kind,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Geometry { cause, .. } => cause.kind(),
        }
    }

    #[doc(hidden)]
    pub fn invalid(path: &Path, problem: impl Display) -> Self {
        Self::of_kind(ErrorKind::Invalid, path, problem)
    }

    pub(crate) fn unsupported(path: &Path, problem: impl Display) -> Self {
        Self::of_kind(ErrorKind::Unsupported, path, problem)
    }

    pub(crate) fn of_kind(kind: ErrorKind, path: &Path, problem: impl Display) -> Self {
        Self::Invalid { path: path.into(), problem: problem.to_string(), kind }
    }

    #[doc(hidden)]
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Read { path: path.into(), cause }
    }

    #[doc(hidden)]
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Write { path: path.into(), cause }
    }

    pub(crate) fn impossible(path: &Path) -> impl Fn(GeometryError) -> Self {
        |cause| Self::Geometry { path: path.into(), cause }
    }

    pub(crate) fn undecodable<E: Display>(path: &Path, format: &str) -> impl Fn(E) -> Self {
        move |cause| Self::invalid(path, format!("is cut short, damaged or not a supported {format} file ({cause})"))
    }
}

/// Returns [`Error::Invalid`] for a path, with a problem written as for `format!`. A kind may come first, as in
/// `refuse!(Unsupported: path, "…")`.
macro_rules! refuse {
    ($kind:ident: $path:expr, $($problem:tt)+) => {
        return Err($crate::Error::of_kind(radonite_geometry::ErrorKind::$kind, $path, format!($($problem)+)))
    };
    ($path:expr, $($problem:tt)+) => {
        return Err($crate::Error::invalid($path, format!($($problem)+)))
    };
}
pub(crate) use refuse;
