//! Split and streamed reconstructions against unsplit ones.

mod jobs;
mod real_scans;
mod splitting;
mod support;
