//! Finds a scan's geometry from its own projections.
//!
//! A quick reconstruction, projected again, explains all that is consistent in the views. What is left over shows how
//! the geometry is wrong. It is found on coarse pixels first, and then on finer ones.

mod filters;
mod fit;
mod level;
mod moments;
mod parameter;
mod sampling;
mod search;
mod shifts;

use ndarray::Array3;
use radonite_device::{Device, Error, Result};
use radonite_geometry::CircularScan;

use self::fit::{Estimate, fit};
use self::level::{Level, Treatment};
pub use self::parameter::Parameter;
pub use self::sampling::Sampling;
pub use self::shifts::Shifts;

/// What the data says of one parameter.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "in the parameter's own unit")]
pub struct Finding {
    pub parameter: Parameter,
    /// With its standard error; `None` if the data does not fix it.
    pub found: Option<[f64; 2]>,
}

/// The geometry that the projections show.
#[derive(Debug, Clone)]
pub struct Calibrated {
    /// It keeps the given values that the data agrees with, or does not fix.
    pub scan: CircularScan,
    /// For each parameter that the scan has.
    pub findings: Vec<Finding>,
    /// Whether it turns the other way, if the data shows that.
    pub is_reversed: Option<bool>,
    /// If they were asked for.
    pub shifts: Option<Shifts>,
    /// The share of the views' detail that no volume explains, with the given geometry and with the found one.
    pub mismatch: [f64; 2],
}

/// What to calibrate.
pub struct Calibrator<'a> {
    /// It does the reconstructions.
    pub device: &'a Device,
    /// With all the file's views and pixels.
    pub given: &'a CircularScan,
    /// Which of them the projections hold.
    pub sampling: &'a Sampling,
    /// A column where the axis may be, from another search.
    pub likely_center: Option<f64>,
    /// Is asked between steps whether to go on.
    pub goes_on: &'a (dyn Fn() -> bool + Sync),
}

impl Calibrator<'_> {
    /// `projections` are the line integrals that the sampling names.
    pub fn run(&self, projections: Array3<f32>) -> Result<Calibrated> {
        let pyramid = self.sampling.pyramid(self.device, projections);
        let is_per_view = self.sampling.is_per_view;
        let searched =
            pyramid.iter().position(|(_, views)| views.dim().2 >= search::COLUMNS).unwrap_or(pyramid.len() - 1);
        let level = |index: usize, scan: &CircularScan, treatment| Level::new(self, &pyramid[index], scan, treatment);

        let mut scan = search::start(self, &level(searched, self.given, Treatment::Geometry)?)?;
        let whole = shifts::treatment(&pyramid[searched].1);
        let by_moments = is_per_view && whole == Treatment::ShiftsByOutline && moments::are_needed(&scan);
        let (mut estimates, mut is_reversed, mut shifts) = (Vec::<Estimate>::new(), None, None);
        for index in if is_per_view { 0 } else { searched }..pyramid.len() {
            tracing::info!(bin = ?pyramid[index].0, "calibrating");
            let mut align = |scan: &mut CircularScan| -> Result<()> {
                if is_per_view {
                    let level = level(index, scan, whole)?;
                    shifts = Some(shifts::align(&level, scan)?);
                    for _ in 0..if by_moments { 2 } else { 0 } {
                        moments::place_axis(&level, scan)?;
                        shifts = Some(shifts::align(&level, scan)?);
                    }
                }
                Ok(())
            };
            align(&mut scan)?;
            if index < searched || by_moments {
                continue;
            }
            let level = level(index, &scan, Treatment::Geometry)?;
            if index == searched {
                is_reversed = search::settle_direction(&level, self.given, &mut scan)?;
            }
            let before = scan.clone();
            estimates = fit(&level, self.given, &mut scan, &estimates, index + 1 == pyramid.len())?;
            // Shifts have taken up some of what the other parameters now explain.
            if estimates.iter().any(|estimate| estimate.has_moved_far(&before, &scan)) {
                align(&mut scan)?;
            }
        }
        let finest = level(pyramid.len() - 1, &scan, Treatment::Geometry)?;
        let mismatch = [finest.mismatch(self.given).unwrap_or(1.0), finest.mismatch(&scan)?];
        let findings =
            estimates.iter().map(|estimate| Finding { parameter: estimate.parameter, found: estimate.found }).collect();
        Ok(Calibrated { scan, findings, is_reversed, shifts, mismatch })
    }

    fn check_wanted(&self) -> Result<()> {
        if (self.goes_on)() { Ok(()) } else { Err(Error::Cancelled) }
    }
}
