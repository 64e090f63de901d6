//! The built binary, run as a user runs it.

mod batches;
mod calibrate;
mod choices;
mod corrections;
mod imperfect_scans;
mod inspect;
#[cfg(target_os = "linux")]
mod large_scans;
#[cfg(unix)]
mod nothing_lost;
mod ranks;
mod real_scans;
mod recipes;
mod reconstruct;
mod released;
#[cfg(unix)]
mod resuming;
mod solvers;
mod workspace;
