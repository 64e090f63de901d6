//! One set of test bodies, run on every device, precision and SIMD level that is present.
//!
//! Without a GPU its share is skipped, with a message. With `RADONITE_REQUIRE_GPU=1` that is a failure.

mod arrays;
mod backprojection;
mod cases;
mod compare;
mod fbp_modes;
mod filtering;
mod fourier;
mod memory;
mod operators;
mod projection;
mod real_scans;
mod scans;
mod solvers;
mod targets;
