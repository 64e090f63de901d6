//! The processes that share a job.

use crate::Result;

/// This process's place among those that `mpirun` or `srun` started; by default, a process on its own.
///
/// Every rank must plan and run the same job. One that fails must [`abort`](Self::abort), or the others wait for it.
#[derive(Debug, Clone, Copy)]
pub struct Ranks {
    /// The rank and the number of ranks: in the job, and on this machine.
    world: [usize; 2],
    local: [usize; 2],
}

impl Default for Ranks {
    fn default() -> Self {
        Self { world: [0, 1], local: [0, 1] }
    }
}

/// Whether an MPI launcher says that it started several processes.
fn is_launched() -> bool {
    let count = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter().any(|name| count(name) > Some(1))
}

impl Ranks {
    /// Runs `work` as one of the launcher's ranks, or alone if there is no launcher. It starts and ends MPI, so it can be
    /// called once. Several ranks are an error without the `mpi` feature.
    pub fn join<T>(work: impl FnOnce(Self) -> T) -> Result<T> {
        if is_launched() { link::join(work) } else { Ok(work(Self::default())) }
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.world[0]
    }

    /// How many processes share the job.
    pub fn count(&self) -> usize {
        self.world[1]
    }

    /// This process's number among those on its machine.
    pub fn local_rank(&self) -> usize {
        self.local[0]
    }

    /// How many of the processes are on this one's machine.
    pub fn local_count(&self) -> usize {
        self.local[1]
    }

    /// Ends every rank with a status of 1. It does nothing in a process on its own.
    pub fn abort(&self) {
        if self.count() > 1 {
            link::abort();
        }
    }

    /// Replaces `values` on every rank by their sums over the ranks.
    pub(crate) fn sum<T: link::Summable>(&self, values: &mut [T]) {
        if self.count() > 1 {
            link::sum(values);
        }
    }

    pub(crate) fn total(&self, value: f64) -> f64 {
        let mut values = [value];
        self.sum(&mut values);
        values[0]
    }

    pub(crate) fn wait_for_all(&self) {
        self.total(0.0);
    }
}

#[cfg(feature = "mpi")]
mod link {
    use mpi::collective::SystemOperation;
    use mpi::topology::SimpleCommunicator;
    use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence};

    use super::{Ranks, Result};
    use crate::error::refuse;

    pub(crate) trait Summable: Equivalence + Copy {}
    impl<T: Equivalence + Copy> Summable for T {}

    pub(super) fn join<T>(work: impl FnOnce(Ranks) -> T) -> Result<T> {
        let Some((universe, _)) = mpi::initialize_with_threading(mpi::Threading::Serialized) else {
            refuse!("MPI has been started already");
        };
        let place = |group: &SimpleCommunicator| [group.rank() as usize, group.size() as usize];
        let ranks = Ranks { world: place(&universe.world()), local: place(&universe.world().split_shared(0)) };
        if ranks.count() == 1 {
            refuse!(
                "several processes were started, but MPI sees one; use the launcher of the MPI that this was built with"
            );
        }
        // Unwinding would end MPI in the orderly way, which waits for ranks that are waiting for this one.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(ranks)));
        Ok(outcome.unwrap_or_else(|_| universe.world().abort(1)))
    }

    pub(super) fn abort() {
        // Launchers drop what a rank has printed if they hear of the abort first.
        std::thread::sleep(std::time::Duration::from_millis(200));
        SimpleCommunicator::world().abort(1)
    }

    pub(super) fn sum<T: Summable>(values: &mut [T]) {
        // In pieces, since MPI counts in 32 bits and each needs a copy.
        for piece in values.chunks_mut(1 << 20) {
            let own = piece.to_vec();
            SimpleCommunicator::world().all_reduce_into(&own[..], piece, SystemOperation::sum());
        }
    }
}

/// Without MPI there is never a second rank to end or to add to.
#[cfg(not(feature = "mpi"))]
mod link {
    use super::{Ranks, Result};
    use crate::error::refuse;

    pub(crate) trait Summable {}
    impl<T> Summable for T {}

    pub(super) fn join<T>(_: impl FnOnce(Ranks) -> T) -> Result<T> {
        refuse!("several processes were started, but this build has no MPI; build it with `--features mpi`")
    }

    pub(super) fn abort() {}

    pub(super) fn sum<T>(_: &mut [T]) {}
}
