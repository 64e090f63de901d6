//! Without MPI there is never a second rank to end or to add to.

use radonite_device::{Error, Result};

use super::launch::Launcher;
use super::turn::Turns;

pub(crate) trait Summable {}
impl<T> Summable for T {}

pub(super) fn join<T>(launcher: Launcher, _: &Turns, work: impl FnOnce([[usize; 2]; 2]) -> T) -> Result<T> {
    match launcher {
        Launcher::Srun => Ok(work([[0, 1]; 2])),
        Launcher::Mpirun => Err(Error::unsupported(
            "several processes were started, but this build has no MPI; build it with `--features mpi`",
        )),
    }
}

pub(super) fn abort() {}

pub(super) fn sum<T>(_: &mut [T]) -> Result<()> {
    Ok(())
}

pub(super) fn swap(_: usize, _: &mut [f32]) -> Result<()> {
    Ok(())
}
