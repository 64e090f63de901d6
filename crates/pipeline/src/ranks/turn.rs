//! Keeps the calls to MPI to one thread at a time, and to the time for which MPI runs.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{ThreadId, current};

use radonite_device::Result;

use crate::error::refuse;

pub(super) struct Turns {
    state: Mutex<State>,
    released: Condvar,
}

struct State {
    has_ended: bool,
    /// The thread whose turn it is, and how many times it has taken it.
    holder: Option<(ThreadId, usize)>,
}

/// One thread's right to talk to the other ranks. Calls from two would reach them in any order.
pub(crate) struct Turn<'a>(&'a Turns);

impl Turns {
    pub(super) const fn new() -> Self {
        Self { state: Mutex::new(State { has_ended: false, holder: None }), released: Condvar::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state().has_ended
    }

    pub(super) fn take(&self) -> Result<Turn<'_>> {
        let (mut state, thread) = (self.state(), current().id());
        state.holder = match state.holder {
            Some((holder, depth)) if holder == thread => Some((thread, depth + 1)),
            _ if state.has_ended => refuse!("MPI has ended; ranks can be used only inside `Ranks::join`"),
            Some(_) => refuse!("another thread is using the ranks, which serve one at a time"),
            None => Some((thread, 1)),
        };
        Ok(Turn(self))
    }

    /// Gives no more turns, and waits for the one that is out.
    #[cfg(any(test, feature = "mpi"))]
    pub(super) fn end(&self) {
        let mut state = self.state();
        state.has_ended = true;
        drop(self.released.wait_while(state, |state| state.holder.is_some()));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.holder = state.holder.and_then(|(thread, depth)| (depth > 1).then_some((thread, depth - 1)));
        self.0.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_is_one_threads_and_none_is_given_after_the_end() {
        let turns = Turns::new();
        let elsewhere = || std::thread::scope(|scope| scope.spawn(|| turns.take().map(drop)).join().unwrap());
        let outer = turns.take().unwrap();
        drop(turns.take().unwrap());
        assert!(elsewhere().unwrap_err().to_string().contains("another thread"));
        drop(outer);
        elsewhere().unwrap();
        turns.end();
        assert!(elsewhere().unwrap_err().to_string().contains("MPI has ended"));
    }
}
