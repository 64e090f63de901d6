//! Split and streamed reconstructions against unsplit ones.

mod jobs;
mod on_disk;
mod real_scans;
mod recipes;
mod solving;
mod splitting;
mod support;
