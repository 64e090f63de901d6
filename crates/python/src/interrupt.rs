//! Work without the GIL that Ctrl-C can still stop.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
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
    thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(PyErr::from)?;
    py.detach(move || wait_for(&receiver))
}

/// For work whose own threads ask whether to stop. Only Python's main thread hears of signals, so this one waits.
pub fn stoppable<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> Result<T> + Send,
) -> Result<T> {
    let must_stop = &AtomicBool::new(false);
    py.detach(|| {
        thread::scope(|scope| {
            let (sender, receiver) = channel();
            let worker = move || drop(sender.send(work(&|| must_stop.load(Relaxed))));
            thread::Builder::new().spawn_scoped(scope, worker).map_err(PyErr::from)?;
            wait_for(&receiver).inspect_err(|_| must_stop.store(true, Relaxed))
        })
    })
}

/// The result, or what a signal's handler raises before it comes.
fn wait_for<T>(receiver: &Receiver<Result<T>>) -> Result<T> {
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
            Err(RecvTimeoutError::Disconnected) => Err(PyRuntimeError::new_err("the working thread failed"))?,
        }
    }
}
