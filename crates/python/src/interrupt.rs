//! Work without the GIL that Ctrl-C can still stop.

use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::Result;

/// Lets work that runs without the GIL call Python, and keeps what that raises.
pub struct Watch(Option<PyErr>);

impl Watch {
    /// Runs Python's signal handlers.
    pub fn signals(&mut self) -> ControlFlow<()> {
        self.call(|_| Ok(()))
    }

    /// Runs the signal handlers, and then `python`.
    pub fn call(&mut self, python: impl FnOnce(Python<'_>) -> PyResult<()>) -> ControlFlow<()> {
        self.0 = self.0.take().or_else(|| Python::attach(|py| py.check_signals().and_then(|()| python(py)).err()));
        if self.0.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// For work that has places at which it can stop.
pub fn watched<T: Send>(py: Python<'_>, work: impl FnOnce(&mut Watch) -> Result<T> + Send) -> Result<T> {
    let mut watch = Watch(None);
    let result = py.detach(|| work(&mut watch));
    watch.0.map_or(result, |raised| Err(raised.into()))
}

/// For work that cannot stop but borrows nothing. After Ctrl-C it ends in the background, and its result is dropped.
pub fn abandonable<T: Send + 'static>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(PyErr::from)?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(RecvTimeoutError::Disconnected) => Err(PyRuntimeError::new_err("the working thread failed"))?,
            }
        }
    })
}
