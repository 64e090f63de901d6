//! The first half of filtered backprojection: weighting projections and filtering their rows.

mod cpu;
mod cuda;
mod layout;
mod plan;
mod redundancy;
mod response;
mod weights;

#[doc(hidden)]
pub mod reference;

#[doc(hidden)]
pub use plan::FilterPlan;
pub use response::{Filter, Padding, Window};
