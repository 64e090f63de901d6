//! The built binary, run as a user runs it.

mod inspect;
mod reconstruct;
mod workspace;
