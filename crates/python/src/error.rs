//! Radonite's errors and warnings as Python's.

use std::ffi::CString;
use std::fmt::Display;

use pyo3::exceptions::{PyFileExistsError, PyMemoryError, PyOSError, PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use radonite::{Error, ErrorKind, GeometryError, io, pipeline};
use radonite_geometry::Setting;

/// An exception that `?` can make from any of Radonite's errors.
pub struct Exception(PyErr);

pub type Result<T> = std::result::Result<T, Exception>;

pub fn invalid(message: impl Display) -> Exception {
    Exception(PyValueError::new_err(with_keywords(message)))
}

/// A message of the library's, with keywords in place of its settings.
pub fn with_keywords(message: impl Display) -> String {
    Setting::respell(&message.to_string(), str::to_owned)
}

/// `level` 1 blames the Python line that called this module, and 2 the line that called that.
pub fn warn(py: Python<'_>, level: i32, warnings: impl IntoIterator<Item = impl Display>) -> PyResult<()> {
    let category = py.get_type::<PyUserWarning>();
    warnings.into_iter().try_for_each(|text| PyErr::warn(py, &category, &CString::new(with_keywords(text))?, level))
}

/// Tells the logger `radonite`, at the level INFO.
pub fn log(py: Python<'_>, lines: impl IntoIterator<Item = impl Display>) -> PyResult<()> {
    let logger = py.import("logging")?.call_method1("getLogger", ("radonite",))?;
    lines.into_iter().try_for_each(|line| logger.call_method1("info", (line.to_string(),)).map(drop))
}

/// The same for doubts, each with its kind as the warning's attribute `kind`.
pub fn warn_of(py: Python<'_>, level: i32, doubts: &[pipeline::Warning], keyword: fn(&str) -> String) -> PyResult<()> {
    for doubt in doubts {
        let warning = PyUserWarning::new_err(Setting::respell(&doubt.to_string(), keyword)).into_value(py);
        warning.setattr(py, "kind", doubt.kind())?;
        py.import("warnings")?.call_method1("warn", (warning, py.None(), level))?;
    }
    Ok(())
}

impl Exception {
    fn of_kind(kind: ErrorKind, message: impl Display) -> Self {
        let message = with_keywords(message);
        Self(match kind {
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Exists => PyFileExistsError::new_err(message),
            ErrorKind::Io | ErrorKind::DiskFull | ErrorKind::Busy => PyOSError::new_err(message),
            ErrorKind::Device => PyRuntimeError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<GeometryError> for Exception {
    fn from(error: GeometryError) -> Self {
        invalid(error)
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        Self::of_kind(error.kind(), error)
    }
}

impl From<io::Error> for Exception {
    fn from(error: io::Error) -> Self {
        match &error {
            // Python has a class for each of the system's reasons.
            io::Error::Read { cause, .. } | io::Error::Write { cause, .. } => {
                Self(std::io::Error::new(cause.kind(), with_keywords(&error)).into())
            }
            _ => Self::of_kind(error.kind(), error),
        }
    }
}

impl From<pipeline::Error> for Exception {
    fn from(error: pipeline::Error) -> Self {
        match error {
            pipeline::Error::File(error) => error.into(),
            _ => Self::of_kind(error.kind(), error),
        }
    }
}
