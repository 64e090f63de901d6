//! The first half of filtered backprojection: weighting projections and filtering their rows.

mod cpu;
mod cuda;
mod fft;
mod layout;
mod plan;
mod rebin;
mod redundancy;
mod response;
#[cfg(feature = "serde")]
mod stored;
mod weights;

#[doc(hidden)]
pub mod reference;

pub use redundancy::HalfAcquisition;
pub use response::{Filter, Padding, Window};
#[doc(hidden)]
pub use {
    fft::{complex_fft, real_ffts},
    layout::Weighting,
    plan::{FilterOutline, FilterPlan},
    rebin::{Rebinning, RebinningPlan},
    weights::{tilt_warning, wedges_of},
};
