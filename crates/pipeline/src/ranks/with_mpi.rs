//! The calls to MPI.

use std::sync::OnceLock;
use std::thread::{ThreadId, current};

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_replace_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence};
use radonite_device::{Error, Result};

use super::launch::Launcher;
use super::turn::Turns;

pub(crate) trait Summable: Equivalence + Copy {}
impl<T: Equivalence + Copy> Summable for T {}

/// The thread that started MPI, if no other may call it.
static ONLY_THREAD: OnceLock<ThreadId> = OnceLock::new();

/// `work` is given the rank and the number of ranks: in the job, and on this machine.
pub(super) fn join<T>(launcher: Launcher, turns: &Turns, work: impl FnOnce([[usize; 2]; 2]) -> T) -> Result<T> {
    let Some((universe, granted)) = mpi::initialize_with_threading(Threading::Serialized) else {
        return Err(Error::Invalid("MPI has been started already".into()));
    };
    match granted {
        Threading::Single => return Err(Error::unsupported("this MPI allows no threads; use one built with them")),
        Threading::Funneled => drop(ONLY_THREAD.set(current().id())),
        Threading::Serialized | Threading::Multiple => {}
    }
    let place = |group: &SimpleCommunicator| [group.rank() as usize, group.size() as usize];
    let places = [place(&universe.world()), place(&universe.world().split_shared(0))];
    if places[0][1] == 1 && launcher == Launcher::Mpirun {
        let problem =
            "several processes were started, but MPI sees one; use the launcher of the MPI that this was built with";
        return Err(Error::Invalid(problem.into()));
    }
    // Unwinding would end MPI in the orderly way, which waits for ranks that are waiting for this one.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(places)));
    let outcome = outcome.unwrap_or_else(|_| universe.world().abort(1));
    turns.end();
    Ok(outcome)
}

pub(super) fn abort() {
    // Launchers drop what a rank has printed if they hear of the abort first.
    std::thread::sleep(std::time::Duration::from_millis(200));
    SimpleCommunicator::world().abort(1)
}

/// MPI counts in 32 bits, and each piece needs a copy.
const PIECE: usize = 1 << 20;

fn world() -> Result<SimpleCommunicator> {
    if ONLY_THREAD.get().is_some_and(|&only| only != current().id()) {
        return Err(Error::unsupported("this MPI can be used only by the thread that called `Ranks::join`"));
    }
    Ok(SimpleCommunicator::world())
}

pub(super) fn sum<T: Summable>(values: &mut [T]) -> Result<()> {
    let world = world()?;
    for piece in values.chunks_mut(PIECE) {
        let own = piece.to_vec();
        world.all_reduce_into(&own[..], piece, SystemOperation::sum());
    }
    Ok(())
}

pub(super) fn swap(other: usize, values: &mut [f32]) -> Result<()> {
    let world = world()?;
    let other = world.process_at_rank(other as i32);
    for piece in values.chunks_mut(PIECE) {
        send_receive_replace_into(piece, &other, &other);
    }
    Ok(())
}
