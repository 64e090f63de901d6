//! One set of test bodies, run on every device, precision and SIMD level that is present.
//!
//! Without a GPU its share is skipped, with a message. With `RADONITE_REQUIRE_GPU=1` that is a failure. With
//! `RADONITE_TEST_CARD=7.0`, `7.5` or `8.6` it is used as a card of that compute capability would be.

mod arrays;
mod backprojection;
mod batches;
mod calibration;
mod cases;
mod compare;
mod curved;
mod fbp_modes;
mod fbp_parts;
mod filtering;
mod fourier;
mod helices;
mod laminography;
mod mbir;
mod memory;
mod models;
mod operators;
mod poses;
mod priors;
mod projection;
mod real_scans;
mod scans;
mod solvers;
mod targets;
