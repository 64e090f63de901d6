//! Turns detector counts into clean line integrals, and finds the axis of rotation.
//!
//! Projections are `[view, row, column]`. [`Corrections`] lists what to do, and its [`CorrectionPlan`] does it on a
//! device, to a whole scan or to one window of it after another. [`find_center`] and [`Sweep`] look for the axis.
//!
//! ```
//! use ndarray::{Array2, Array3};
//! use radonite_device::Device;
//! use radonite_geometry::{Angle, Detector, Scan};
//! use radonite_preprocess::{Corrections, Rings};
//!
//! let scan = Scan::parallel(Detector::new(4, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
//! let (flat, dark) = (Array2::from_elem((4, 64), 1100.0), Array2::from_elem((4, 64), 100.0));
//! let counts = Array3::from_elem(scan.shape(), 600u16);
//!
//! let corrections = Corrections::new().flat(flat, dark).bin([2, 2]).rings(Rings::new());
//! let plan = corrections.plan(&Device::cpu()?, &scan)?;
//! let corrected = plan.run(counts.view())?;
//! assert_eq!(plan.scan().shape(), [90, 2, 32]);
//! assert!((corrected.projections.to_host()?[[0, 0, 0]] - 2f32.ln()).abs() < 1e-6);
//! # Ok::<(), radonite_device::Error>(())
//! ```

mod center;
mod error;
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
mod workspace;

pub use center::{Center, Doubt, Sweep, find_center};
pub use frames::Frames;
pub use phase::Paganin;
pub use plan::{Corrected, CorrectionPlan};
pub use rings::Rings;
pub use settings::Corrections;

#[doc(hidden)]
pub use center::{bytes_to_find_center, find_center_by_blocks};
