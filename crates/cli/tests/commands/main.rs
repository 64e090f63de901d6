//! The built binary, run as a user runs it.

mod corrections;
mod inspect;
#[cfg(target_os = "linux")]
mod large_scans;
mod ranks;
mod real_scans;
mod reconstruct;
#[cfg(unix)]
mod resuming;
mod solvers;
mod workspace;
