//! Work without the GIL that Ctrl-C can still stop.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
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
    py.detach(move || wait_for(&receiver, |_| Ok(())))
}

/// For work whose own threads tell what share of it is done, and are told whether to go on. Only Python's main thread
/// hears of signals, so this one waits, and passes the share on to `progress` as it grows.
pub fn stoppable<T: Send>(
    py: Python<'_>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&(dyn Fn(f64) -> ControlFlow<()> + Sync)) -> Result<T> + Send,
) -> Result<T> {
    let (must_stop, done, mut told) = (&AtomicBool::new(false), &AtomicU64::new(0), 0.0);
    let tell = |share: f64| {
        // The bits of positive floats rise as they do.
        done.fetch_max(share.to_bits(), Relaxed);
        if must_stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut pass_on = |py: Python<'_>, share: f64| {
        let is_news = share > std::mem::replace(&mut told, share);
        progress.filter(|_| is_news).map_or(Ok(()), |progress| progress.call1(py, (share,)).map(drop))
    };
    let result = py.detach(|| {
        thread::scope(|scope| {
            let (sender, receiver) = channel();
            thread::Builder::new().spawn_scoped(scope, move || drop(sender.send(work(&tell)))).map_err(PyErr::from)?;
            wait_for(&receiver, |py| pass_on(py, f64::from_bits(done.load(Relaxed))))
                .inspect_err(|_| must_stop.store(true, Relaxed))
        })
    })?;
    pass_on(py, 1.0)?;
    Ok(result)
}

/// The result, or what a signal's handler or `meanwhile` raises before it comes.
fn wait_for<T>(receiver: &Receiver<Result<T>>, mut meanwhile: impl FnMut(Python<'_>) -> PyResult<()>) -> Result<T> {
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals().and_then(|()| meanwhile(py)))?,
            Err(RecvTimeoutError::Disconnected) => Err(PyRuntimeError::new_err("the working thread failed"))?,
        }
    }
}
