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
