//! Ctrl-C, and the signal that a batch system sends before it kills.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

pub fn is_asked_to_stop() -> bool {
    IS_ASKED_TO_STOP.load(Relaxed)
}

/// From now on the first such signal only sets a flag. A second one ends the process at once.
pub fn catch() {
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
