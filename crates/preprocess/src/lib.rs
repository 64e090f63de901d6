//! Turns detector counts into clean line integrals, and finds the axis of rotation.
//!
//! Projections are `[view, row, column]`. [`Corrections`] lists what to do, and its [`CorrectionPlan`] does it on a
//! device. [`find_center`] and [`Sweep`] look for the axis.

mod center;
mod corrections;
mod error;
mod extrapolation;
mod flat_field;
mod frames;
mod hardening;
mod logarithm;
mod phase;
mod plan;
mod region;
mod repair;
mod rings;
mod settings;
#[doc(hidden)]
pub mod survey;
mod workspace;

pub use center::{Center, Doubt, Sweep, find_center};
pub use corrections::Corrections;
pub use frames::Frames;
pub use phase::Paganin;
pub use plan::{Corrected, CorrectionPlan};
pub use rings::Rings;

#[doc(hidden)]
pub use {
    center::{
        bytes_to_find_center, center_of_sinogram, draw_sheet, find_center_by_blocks, mismatch_each_way, sharpness_of,
    },
    settings::{CorrectionSettings, Hardening, Physics, SampleWidth},
};
