//! Uses every documented item of version 0.1 as a program could have, so it compiles only while none is broken.
//!
//! The modules never change. They have a block for each item, and a line for each of its functions.

#![allow(
    dead_code,
    dropping_copy_types,
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    reason = "nothing here runs, and the signatures are as released"
)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{ControlFlow, Range, RangeBounds};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use radonite::*;

#[rustfmt::skip]
mod core_items;
#[rustfmt::skip]
mod io_items;
#[rustfmt::skip]
mod pipeline_items;
#[rustfmt::skip]
mod preprocess_items;

/// A generic argument would compile above, but break programs that take a pointer to the call or pass it `.into()`.
mod plain_arguments {
    use radonite::ndarray::{Array3, ArrayView3};
    use radonite::*;

    type Call<Plan> = fn(&Plan, ArrayView3<'_, f32>) -> Result<Array3<f32>>;

    const FBP: Call<Fbp> = Fbp::run;
    const FOURIER: Call<Fourier> = Fourier::run;
    const PROJECTOR: [Call<Projector>; 3] = [Projector::project, Projector::adjoint, Projector::backproject];
    const FROM_HOST: fn(&Device, ArrayView3<'_, f32>) -> Result<Array> = Array::from_host;
    const WRITE: fn(&io::Output, ArrayView3<'_, f32>, [f64; 3]) -> std::result::Result<(), io::Error> =
        io::Output::write;
}
