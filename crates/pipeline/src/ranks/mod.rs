//! The processes that share a job.

mod launch;
#[cfg_attr(feature = "mpi", path = "with_mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod link;
mod turn;

use std::hash::{DefaultHasher, Hash, Hasher};

use radonite_device::{Array, Result};

use self::launch::Launcher;
use self::turn::{Turn, Turns};

static TURNS: Turns = Turns::new();

/// This process's place among those that `mpirun` or `srun` started; by default, a process on its own.
///
/// Every rank must plan and run the same job. One that fails must [`abort`](Self::abort), or the others wait for it.
/// Ranks serve one thread at a time, and only inside [`Self::join`]; any other use is an error.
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

impl Ranks {
    /// Runs `work` as one of the launcher's ranks, or alone if there is no launcher. It starts and ends MPI, so it can be
    /// called once.
    ///
    /// Without the `mpi` feature, the processes of `mpirun` are an error, and each task of `srun` runs alone.
    pub fn join<T>(work: impl FnOnce(Self) -> T) -> crate::Result<T> {
        match Launcher::of_this_process() {
            Some(launcher) => Ok(link::join(launcher, &TURNS, |[world, local]| work(Self { world, local }))?),
            None => Ok(work(Self::default())),
        }
    }

    /// These ranks if all name the same job. Otherwise each is alone, though it still shares its machine.
    #[doc(hidden)]
    pub fn if_all_have(self, job: impl Hash) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        job.hash(&mut hasher);
        let own = (hasher.finish() >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64;
        let is_shared = self.of_each(own)?.iter().all(|&other| other == own);
        Ok(if is_shared { self } else { Self { world: [0, 1], ..self } })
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
        if self.count() > 1 && !TURNS.has_ended() {
            link::abort();
        }
    }

    /// Keeps other threads from the ranks, for work that talks to them more than once.
    pub(crate) fn turn(&self) -> Result<Option<Turn<'static>>> {
        (self.count() > 1).then(|| TURNS.take()).transpose()
    }

    /// Replaces `values` on every rank by their sums over the ranks.
    pub(crate) fn sum<T: link::Summable>(&self, values: &mut [T]) -> Result<()> {
        match self.turn()? {
            Some(_turn) => link::sum(values),
            None => Ok(()),
        }
    }

    /// The same for an array in host memory or on disk.
    pub(crate) fn sum_array(&self, array: &mut Array) -> Result<()> {
        if self.count() == 1 {
            return Ok(());
        }
        array.device().clone().change_pieces(array.view_mut(), &mut |piece| self.sum(piece))
    }

    /// The first rank's bytes, on every rank.
    pub(crate) fn of_first(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let length = self.of_each(bytes.len() as f64)?[0] as usize;
        if self.rank() > 0 {
            bytes = vec![0; length];
        }
        self.sum(&mut bytes)?;
        Ok(bytes)
    }

    /// Swaps values with another rank, which must make the same call.
    pub(crate) fn swap(&self, other: usize, values: &mut [f32]) -> Result<()> {
        let _turn = self.turn()?;
        link::swap(other, values)
    }

    /// Every rank's own value.
    pub(crate) fn of_each(&self, own: f64) -> Result<Vec<f64>> {
        let mut all = vec![0.0; self.count()];
        all[self.rank()] = own;
        self.sum(&mut all)?;
        Ok(all)
    }

    pub(crate) fn all(&self, holds_here: bool) -> Result<bool> {
        Ok(!self.of_each(holds_here.into())?.contains(&0.0))
    }

    pub(crate) fn wait_for_all(&self) -> Result<()> {
        self.all(true).map(drop)
    }
}
