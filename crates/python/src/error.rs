//! Radonite's errors and warnings as Python's.

use std::ffi::CString;
use std::fmt::Display;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use radonite::{Error, GeometryError, io, pipeline};

/// An exception that `?` can make from any of Radonite's errors.
pub struct Exception(PyErr);

pub type Result<T> = std::result::Result<T, Exception>;

pub fn invalid(message: impl Display) -> Exception {
    Exception(PyValueError::new_err(message.to_string()))
}

/// `level` 1 blames the Python line that called this module, and 2 the line that called that.
pub fn warn(py: Python<'_>, level: i32, warnings: impl IntoIterator<Item = impl Display>) -> PyResult<()> {
    let category = py.get_type::<PyUserWarning>();
    warnings.into_iter().try_for_each(|text| PyErr::warn(py, &category, &CString::new(text.to_string())?, level))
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
        match error {
            Error::OutOfMemory { .. } => Self(PyMemoryError::new_err(error.to_string())),
            Error::Device(message) => Self(PyRuntimeError::new_err(message)),
            _ => invalid(error),
        }
    }
}

impl From<io::Error> for Exception {
    fn from(error: io::Error) -> Self {
        match &error {
            io::Error::Read { cause, .. } => Self(std::io::Error::new(cause.kind(), error.to_string()).into()),
            io::Error::OutOfMemory { .. } => Self(PyMemoryError::new_err(error.to_string())),
            _ => invalid(error),
        }
    }
}

impl From<pipeline::Error> for Exception {
    fn from(error: pipeline::Error) -> Self {
        match error {
            pipeline::Error::File(error) => error.into(),
            pipeline::Error::Compute(error) => error.into(),
            _ => Self(PyRuntimeError::new_err(error.to_string())),
        }
    }
}
