use std::path::PathBuf;

use radonite_device::readable_size as size;
use radonite_geometry::{ErrorKind, GeometryError, Setting};

/// The result of a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be planned or finished. It displays as one whole message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] radonite_io::Error),
    /// A setting is impossible, memory is short, a device has failed, or the job was cancelled.
    #[error(transparent)]
    Compute(#[from] radonite_device::Error),
    /// The output's disk is too full for the job to start.
    #[error("not enough disk in {}: the job needs {}, and {} is free", folder.display(), size(*.needed), size(*.free))]
    #[non_exhaustive]
    DiskFull { folder: PathBuf, needed: usize, free: usize },
    /// The job stopped part of the way, and can be resumed.
    #[error("{cause}; {}", what_is_kept(*.finished, *.slices))]
    #[non_exhaustive]
    Unfinished { cause: Box<Error>, finished: usize, slices: usize },
}

fn what_is_kept(finished: usize, slices: usize) -> String {
    let resume = Setting("resume");
    if finished == 0 {
        format!("the solver's last checkpoint is kept, and {resume} goes on from it")
    } else {
        format!("{finished} of {slices} slices are kept, and {resume} goes on from them")
    }
}

impl From<GeometryError> for Error {
    fn from(error: GeometryError) -> Self {
        Self::Compute(error.into())
    }
}

impl Error {
    /// What went wrong. For a job that stopped part of the way, that is why it stopped.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::File(error) => error.kind(),
            Self::Compute(error) => error.kind(),
            Self::DiskFull { .. } => ErrorKind::DiskFull,
            Self::Unfinished { cause, .. } => cause.kind(),
        }
    }
}

/// Returns from the function with an error that says what is wrong with the caller's input.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(radonite_device::Error::Invalid(format!($($message)*)).into())
    };
}
pub(crate) use refuse;
