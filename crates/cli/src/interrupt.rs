//! Ctrl-C, and the signal that a batch system sends before it kills.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::console;

/// How long a job may take to stop by itself.
const GRACE: Duration = Duration::from_secs(1);

static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

pub fn is_asked_to_stop() -> bool {
    IS_ASKED_TO_STOP.load(Relaxed)
}

/// From now on the first such signal sets a flag, and ends the process if that has not stopped it soon. A second one
/// ends it at once.
pub fn catch() {
    if thread::Builder::new().stack_size(64 << 10).spawn(end_if_overdue).is_err() {
        return;
    }
    #[cfg(unix)]
    for signal in [libc::SIGINT, libc::SIGTERM] {
        extern "C" fn note(signal: libc::c_int) {
            IS_ASKED_TO_STOP.store(true, Relaxed);
            // SAFETY: `signal` may be called from a handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        // SAFETY: the handler only stores an atomic and resets itself.
        unsafe { libc::signal(signal, note as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
}

/// One step of a solver can take minutes. Ending in the middle of it loses nothing that has been written.
fn end_if_overdue() {
    while !is_asked_to_stop() {
        thread::sleep(GRACE / 10);
    }
    thread::sleep(GRACE);
    console::note("error: cancelled; any finished slices and checkpoints are kept, and --resume goes on from them");
    #[cfg(unix)]
    // SAFETY: it runs no exit handler, such as the GPU driver's, under the threads that are still at work.
    unsafe {
        libc::_exit(1)
    }
}
