//! Corrections and centre finding, on every device present.

mod center;
mod extrapolation;
mod flat_field;
mod frames;
mod phase;
mod real_scans;
mod refusals;
mod rings;
mod splitting;
mod support;
mod sweep;
