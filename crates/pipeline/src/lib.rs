//! Scans of any size, from an instrument's files to a volume on disk.
//!
//! A [`Job`] reads, corrects, reconstructs and writes slab by slab within a memory budget, on one or more devices and
//! machines, and can be resumed. A [`Recipe`] holds its settings as plain data, which every output records.
//! [`Method::run_into`] splits a scan that is in host memory among devices, and [`SplitProjector`] lets any solver do
//! the same.

// The stages of a job.
mod check;
mod compute;
mod plan;
mod read;
mod recipe;
mod resolve;
mod run;
mod write;

mod budget;
mod error;
mod job;
mod queue;
mod ranks;
mod split;
mod threads;
mod warning;

pub use compute::{Method, SplitProjector, SplitProjectorBuilder};
pub use error::{Error, Result};
pub use job::{Batch, Event, Job, Outcome, Trials};
pub use plan::Plan;
pub use radonite_algorithms::Algorithm;
pub use ranks::Ranks;
pub use read::LineIntegrals;
pub use recipe::Recipe;
pub use resolve::{Calibration, CalibrationBuilder, check_scan, place_axis, read_line_integrals, sweep_centers};
pub use run::{Convergence, Summary};
pub use warning::Warning;

#[doc(hidden)]
pub use {
    check::Normalization,
    recipe::{GreyRange, Settings},
    resolve::{FoundAxis, Inspection},
    warning::refuse_doubts,
    write::free_disk,
};
