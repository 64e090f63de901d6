//! Turns detector counts into finite line integrals.
//!
//! Projections are `[view, row, column]`. Work is shared among the threads of the current rayon pool, a view each.
//!
//! ```
//! use ndarray::{Array2, Array3};
//! use radonite_preprocess::FlatField;
//!
//! let (flat, dark) = (Array2::from_elem((4, 8), 1100.0), Array2::from_elem((4, 8), 100.0));
//! let mut projections = Array3::from_elem((90, 4, 8), 600.0);
//! let repaired = FlatField::new(flat.view(), dark.view())?.apply(projections.view_mut())?;
//! assert_eq!(repaired, 0);
//! assert!((projections[[0, 0, 0]] - 2f32.ln()).abs() < 1e-6);
//! # Ok::<(), radonite_preprocess::CorrectionError>(())
//! ```

mod error;
mod flat_field;
mod logarithm;
mod repair;

pub use error::CorrectionError;
pub use flat_field::FlatField;
pub use repair::repair_line_integrals;
